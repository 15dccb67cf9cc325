/* SPDX-License-Identifier: GPL-2.0 */
/*
 * flock and fcntl locks. They live in the metadata alone, so a takeover has
 * nothing to copy. Data follows a lock as in NFS: writes are committed before any
 * change to one, and caches are checked after one is taken.
 */
#ifndef USER_MOUNT_LOCKS_H
#define USER_MOUNT_LOCKS_H

#include "user/meta/locks.h"
#include "user/mount/fs.h"

/* Does not wait. Returns 0, or 1 and *@found, or an error. */
int lock_try(struct fs *fs, struct node *node, const struct meta_lock *want,
	     struct meta_lock *found);

/* The same result, but it takes nothing, and so waits for no server. */
int lock_look(struct fs *fs, struct node *node, const struct meta_lock *want,
	      struct meta_lock *found);

/* Those two, for callers who will not try again. */
int lock_take(struct fs *fs, struct node *node, const struct meta_lock *want,
	      struct meta_lock *found);
int lock_test(struct fs *fs, struct node *node, const struct meta_lock *want,
	      struct meta_lock *found);

/* @owner has closed a descriptor of @handle. */
int locks_flush(struct fs *fs, struct node *node, u64 owner, u64 handle);

/* @handle has no descriptor left. */
void locks_release(struct fs *fs, struct node *node, u64 handle);

#endif
