/* SPDX-License-Identifier: GPL-2.0 */
/* One mount: what the parts of the daemon share. fs.c opens it. */
#ifndef USER_MOUNT_FS_H
#define USER_MOUNT_FS_H

#include "user/client/client.h"
#include "user/config/config.h"
#include "user/meta/meta.h"
#include "user/mount/claims.h"
#include "user/mount/datapath.h"
#include "user/mount/mappings.h"
#include "user/mount/node.h"
#include "user/servers/follower.h"

struct collector;
struct fuse_session;
struct lock_queue;
struct monitor;
struct reaper;
struct takeover;

struct fs {
	const struct config *config;
	struct ledger *ledger;
	struct meta *meta;
	struct client *client;
	struct servers *servers; /* servers.c has it */
	struct datapath *path;
	struct collector *collector;
	struct lock_queue *lock_queue;
	struct monitor *monitor;
	struct reaper *reaper;
	struct fuse_session *session;
	struct node_table nodes;
	struct claims claims;
	struct mappings mappings;
	struct follower follower;
	u32 replicas;
	u64 mount_id;
	u64 origin; /* the daemon's, on the servers */
	atomic_ullong ended_ms; /* 0 while it is mounted */
	bool passthrough; /* the kernel agreed to it */
	bool warn_on_stderr; /* since the log goes elsewhere */

	_Atomic u64 daemon_read_bytes;
	_Atomic u64 daemon_write_bytes;
	_Atomic u64 slowpath_opens;
	_Atomic u64 xattr_requests;
};

/*
 * With @takeover, this goes on from the dead daemon of @mountpoint. fs_close()
 * undoes any part of it.
 */
int fs_open(struct fs *fs, struct takeover *takeover, const char *mountpoint,
	    struct error *err);
void fs_close(struct fs *fs);

/* Puts the mount on the roll. If it has been expelled, only the log is told. */
int fs_enrol(struct fs *fs);

/* Changes to the slow path, if that is allowed. @err has the reason for @code. */
int fs_fall_back(struct fs *fs, int code, struct error *err);

#endif
