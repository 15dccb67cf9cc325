/* SPDX-License-Identifier: GPL-2.0 */
/* A cluster in one directory of this host: its files, processes and mount. */
#ifndef USER_CLI_LOCAL_H
#define USER_CLI_LOCAL_H

#include <limits.h>

#include "user/util/process.h"

#define LOCAL_SERVERS_MAX 64

struct local_path {
	char text[PATH_MAX];
};

enum local_mount_state {
	LOCAL_UNMOUNTED,
	LOCAL_MOUNTED,
	LOCAL_KEPT, /* its daemon has died, and another can take over */
	LOCAL_STALE, /* still in the mount table, with nothing behind it */
};

/* The manager, or etcd. */
struct local_service {
	const char *name;
	struct local_path pid_file, log;
	struct process process;
};

struct local {
	char *dir; /* with no symbolic link in it */
	int lock_fd;
	struct local_path config, mountpoint, mount_pid, mount_log;
	struct local_path etcd_dir;
	struct local_service manager, etcd;
	/* Those that run. */
	struct process servers[LOCAL_SERVERS_MAX];
	struct process daemon;
	struct process keeper; /* only for LOCAL_KEPT */
	struct error daemon_error; /* that it ended with, or empty */
	enum local_mount_state mount;
};

/*
 * Waits until no other "riofs local" works on @dir, and finds what is running.
 * Call local_close() whether or not it succeeds.
 */
int local_open(struct local *local, const char *dir, struct error *err);
void local_close(struct local *local);

/* "DIR/csd<@index><@suffix>", valid until the enclosing block ends. */
#define local_server_path(local, index, suffix) \
	local_format_server_path(local, index, suffix, &(struct local_path){})

const char *local_format_server_path(const struct local *local, u32 index,
				     const char *suffix,
				     struct local_path *out);

/* Updates @local->daemon, @local->keeper and @local->mount. */
int local_find_mount(struct local *local, struct error *err);

/* Unmounts, and waits for the daemon to exit. */
int local_unmount(struct local *local, struct error *err);

/* Stops the servers whose bits are set in @which, and waits for them. */
int local_stop_servers(struct local *local, u64 which, struct error *err);

/* The same for @service, if it runs. */
int local_stop_service(struct local_service *service, struct error *err);

/* All of them. If the unmount fails, the rest keeps running. */
int local_stop(struct local *local, struct error *err);

/* Returns a descriptor that appends to @path. */
int local_open_log(const char *path, struct error *err);
int local_write_pid(const struct process *process, const char *pid_file,
		    struct error *err);

#endif
