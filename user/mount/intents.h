/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Carrying out the metadata's intents on the servers. The collector is a thread
 * that finishes those on inodes that no mount holds, whoever recorded them.
 * It also does the work of recovery.h.
 */
#ifndef USER_MOUNT_INTENTS_H
#define USER_MOUNT_INTENTS_H

#include "user/mount/fs.h"

/* Replaces the guess at @inode's blocks, unless a server is slow to answer. */
void recount_blocks(struct fs *fs, const struct meta_inode *inode);

/* @inode is cutting, and is read again afterwards. @cancel may be NULL. */
int intent_finish_cut(struct fs *fs, struct meta_inode *inode,
		      struct client_cancel *cancel);

/* Returns when the claims of dead mounts have had their first round. */
int collector_start(struct fs *fs);
void collector_wake(struct fs *fs);

/* Has it see soon whether @mount, which is in somebody's way, still lives. */
void collector_suspect(struct fs *fs, u64 mount);

/* For its own thread. What the servers have said holds for one round. */
struct client_cancel *collector_cancel(struct fs *fs);
bool collector_misses_servers(struct fs *fs);

/* Drops the stripes that would only time out. Returns whether there were any. */
bool drop_dead_stripes(struct fs *fs, struct layout *layout);

/* Gives it a few seconds for a last round; any mount can do the rest. */
void collector_stop(struct fs *fs);

#endif
