/* SPDX-License-Identifier: GPL-2.0 */
/* File locks, for all mounts to see. This process must be on the roll. */
#ifndef USER_META_LOCKS_H
#define USER_META_LOCKS_H

#include "user/meta/lock_list.h"
#include "user/meta/meta.h"

/* On one file. More give -ENOLCK, and so does a store that is full. */
#define META_LOCKS_MAX 16384

/*
 * Both return 0, or 1 and *@found, which is in the way. As on Linux, a flock
 * that cannot change its type is lost. -EIO once this mount is expelled. After
 * the first has succeeded, *@found is one that the owner had there, or F_UNLCK.
 */
int meta_set_lock(struct meta *meta, u64 ino, const struct meta_lock *want,
		  struct meta_lock *found);
int meta_test_lock(struct meta *meta, u64 ino, const struct meta_lock *want,
		   struct meta_lock *found);

/* Drops @owner's byte ranges, and marks what is left of @handle's as closing. */
int meta_close_locks(struct meta *meta, u64 ino, u64 owner, u64 handle);

/* Takes that mark from @lock, and from the others of its handle. */
int meta_confirm_locks(struct meta *meta, u64 ino,
		       const struct meta_lock *lock);

/* Drops those that @mount took through @handle or, if that is 0, at all. */
int meta_drop_locks(struct meta *meta, u64 ino, u64 mount, u64 handle);

/* The lowest inode above @after on which @mount has a lock, or -ENOENT. */
int meta_next_locked(struct meta *meta, u64 mount, u64 after, u64 *ino);

#endif
