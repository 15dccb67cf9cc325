/* SPDX-License-Identifier: GPL-2.0 */
/* The FUSE daemon, as the command line sees it. Every failure fills @err. */
#ifndef USER_MOUNT_MOUNT_H
#define USER_MOUNT_MOUNT_H

#include <sys/types.h>

#include "proto/base.h"

#define MOUNT_TYPE "fuse.riofs"

/* From mount_run(): the mount has ended as asked, and its last flush failed. */
#define EUNFLUSHED 4097

struct config;
struct error;

struct mount_args {
	const char *mountpoint;
	bool foreground;
	/* Written before the mount is reported, removed at exit; or NULL. */
	const char *pid_file;
	/* Appended to. NULL means syslog, or stderr in the foreground. */
	const char *log_file;
};

/*
 * Forks the daemon and returns once it has mounted, or with its error. Its
 * warnings up to then go to stderr too. The caller must have no other thread,
 * and descriptors 0 to 2 must be open.
 * In the foreground there is no fork, and it returns when the mount has ended.
 * A mount whose daemon has died is taken over, or replaced if it has no keeper.
 *
 * The daemon ends after an unmount, or unmounts on SIGTERM, SIGINT or SIGHUP.
 * When it has exited, all data is flushed and /dev/kio is closed.
 */
int mount_run(const struct config *config, const struct mount_args *args,
	      struct error *err);

/* The keeper of the mount at @path, if that is waiting for a daemon; or 0. */
pid_t mount_waiting_keeper(const char *path);

#define MOUNT_COUNTERS_MAX 128

struct mount_counter {
	char name[40]; /* terminated; of a-z, 0-9 and _ */
	u64 value;
};

struct mount_counters {
	u32 nr;
	u32 reserved;
	struct mount_counter counter[MOUNT_COUNTERS_MAX];
};

/*
 * Asks the daemon of the mount at @path. -ENOTTY: that is no riofs mount.
 * -EHOSTDOWN: it waits to be taken over. -ENOTCONN: it has died for good.
 */
int mount_counters_fetch(const char *path, struct mount_counters *counters,
			 struct error *err);

/* Puts @code into words, with those three meanings, and returns it. */
int mount_explain(const char *path, int code, struct error *err);

#endif
