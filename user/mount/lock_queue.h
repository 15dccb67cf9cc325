/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The requests that wait for a lock. One thread tries them again, so that any
 * number of them leaves FUSE's threads free for the unlock.
 */
#ifndef USER_MOUNT_LOCK_QUEUE_H
#define USER_MOUNT_LOCK_QUEUE_H

#include "user/meta/locks.h"
#include "user/mount/ops.h"

int lock_queue_start(struct fs *fs);

/* Answers those that are left. No request may be under way. */
void lock_queue_stop(struct fs *fs);

/* Takes over @req, and answers it: with the lock, or after any signal. */
void lock_queue_add(fuse_req_t req, struct node *node,
		    const struct meta_lock *want);

/* This mount has released something on @node. */
void lock_queue_wake(struct fs *fs, struct node *node);

#endif
