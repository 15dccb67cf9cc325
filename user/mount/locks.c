// SPDX-License-Identifier: GPL-2.0
#include "user/mount/locks.h"

#include <unistd.h>

#include "user/meta/kv.h"
#include "user/mount/file.h"
#include "user/mount/intents.h"
#include "user/mount/lock_queue.h"
#include "user/util/clock.h"
#include "user/util/log.h"

/* The kernel sends the RELEASE of a file only after close() has returned. */
#define RELEASE_GRACE_MS 500
#define RELEASE_POLL_US 2000
#define LATE_FLUSH_POLL_US 20000

typedef int lock_fn(struct fs *fs, struct node *node,
		    const struct meta_lock *want, struct meta_lock *found);

/* Returns whether the mount may have had a lock on it. */
static bool note_locking(struct node *node, bool takes)
{
	bool had;

	pthread_mutex_lock(&node->lock);
	had = node->has_locks;
	node->has_locks |= takes;
	pthread_mutex_unlock(&node->lock);
	return had;
}

static int revalidate(struct fs *fs, struct node *node)
{
	struct file_staleness stale;
	int ret = file_revalidate(fs, node, &stale);

	if (ret)
		return ret;
	if (stale.pages && !fs->path->fast) {
		fuse_lowlevel_notify_inval_inode(fs->session, node->ino, 0, 0);
		file_note_dropped(node, &stale);
	} else if (stale.attributes) {
		fuse_lowlevel_notify_inval_inode(fs->session, node->ino, -1, 0);
	}
	return 0;
}

static void take_back(struct fs *fs, struct node *node, struct meta_lock lock)
{
	struct meta_lock found;

	lock.type = F_UNLCK;
	meta_set_lock(fs->meta, node->ino, &lock, &found);
	lock_queue_wake(fs, node);
}

/* A new process can have the owner's id of one whose locks are about to go. */
static int outlast_late_flushes(struct node *node)
{
	int ret = 0;

	while (!ret && node->late_flushes) {
		usleep(LATE_FLUSH_POLL_US);
		ret = kv_check_patience();
	}
	return ret;
}

static int note_blocker(struct fs *fs, int ret, const struct meta_lock *found)
{
	if (ret > 0 && found->mount != fs->mount_id)
		collector_suspect(fs, found->mount);
	return ret;
}

int lock_look(struct fs *fs, struct node *node, const struct meta_lock *want,
	      struct meta_lock *found)
{
	return note_blocker(fs,
			    meta_test_lock(fs->meta, node->ino, want, found),
			    found);
}

int lock_try(struct fs *fs, struct node *node, const struct meta_lock *want,
	     struct meta_lock *found)
{
	bool had = note_locking(node, want->type != F_UNLCK);
	bool yields = had && (want->type != F_WRLCK || want->flock);
	int ret;

	if (!had && want->type == F_UNLCK)
		return 0;
	/* Also before taking one, since a dirty page cannot be dropped. */
	ret = outlast_late_flushes(node) ?: file_publish(fs, node);
	ret = ret ?: meta_set_lock(fs->meta, node->ino, want, found);
	if (ret)
		return note_blocker(fs, ret, found);
	if (yields)
		lock_queue_wake(fs, node);
	ret = want->type == F_UNLCK ? 0 : revalidate(fs, node);
	/* After -EINTR the caller tries again, or has been killed. */
	if (ret && ret != -EINTR && found->type == F_UNLCK)
		take_back(fs, node, *want);
	return ret;
}

/* A lock must not be in the way once its last descriptor has been closed. */
static int outlast_closes(struct fs *fs, struct node *node, lock_fn *try,
			  const struct meta_lock *want, struct meta_lock *found)
{
	int ret = try(fs, node, want, found);
	u64 deadline_ms = clock_now_ms() + RELEASE_GRACE_MS;

	while (ret > 0 && found->closing) {
		if (!clock_ms_until(deadline_ms))
			return meta_confirm_locks(fs->meta, node->ino, found) ?:
				       try(fs, node, want, found);
		usleep(RELEASE_POLL_US);
		ret = try(fs, node, want, found);
	}
	return ret;
}

int lock_take(struct fs *fs, struct node *node, const struct meta_lock *want,
	      struct meta_lock *found)
{
	return outlast_closes(fs, node, lock_try, want, found);
}

int lock_test(struct fs *fs, struct node *node, const struct meta_lock *want,
	      struct meta_lock *found)
{
	return outlast_closes(fs, node, lock_look, want, found);
}

int locks_flush(struct fs *fs, struct node *node, u64 owner, u64 handle)
{
	int ret;

	if (!note_locking(node, false))
		return 0;
	ret = file_publish(fs, node) ?:
		      meta_close_locks(fs->meta, node->ino, owner, handle);
	lock_queue_wake(fs, node);
	return ret;
}

/* FUSE does not tell us to unlock an OFD lock, nor which locks are such. */
void locks_release(struct fs *fs, struct node *node, u64 handle)
{
	int ret;

	if (!note_locking(node, false))
		return;
	ret = file_publish(fs, node) ?:
		      meta_drop_locks(fs->meta, node->ino, fs->mount_id,
				      handle);
	if (ret)
		log_warn_ratelimited(
			"inode %llu: a closed file may keep its locks until this mount ends: %s",
			node->ino, strerror(-ret));
	lock_queue_wake(fs, node);
}
