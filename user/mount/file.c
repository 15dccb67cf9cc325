// SPDX-License-Identifier: GPL-2.0
/*
 * The data path runs ahead of the metadata by this mount's writes, until a
 * commit. The metadata runs ahead by other mounts' commits, until a refresh.
 */
#include "user/mount/file.h"

#include <stdlib.h>
#include <unistd.h>

#include "user/meta/kv.h"
#include "user/mount/file_parts.h"
#include "user/mount/intents.h"
#include "user/util/clock.h"
#include "user/util/log.h"

#define CUT_POLL_US 2000
#define RECOUNT_INTERVAL_MS 1000

static bool read_flag(struct node *node, const bool *flag)
{
	bool value;

	pthread_mutex_lock(&node->lock);
	value = *flag;
	pthread_mutex_unlock(&node->lock);
	return value;
}

void file_defer_error(struct node *node, int error)
{
	pthread_mutex_lock(&node->lock);
	/* A commit that was given up is made later. */
	if (error && error != -EINTR) {
		node->error = error;
		node->error_seen = false;
	}
	pthread_mutex_unlock(&node->lock);
}

bool file_has_uncommitted(const struct node *node,
			  const struct data_state *state)
{
	return state->writes != node->committed_writes ||
	       state->mtime_ns != node->committed_mtime_ns;
}

struct timespec file_write_time(const struct node *node,
				const struct data_state *state)
{
	s64 ns = max_t(s64, state->mtime_ns, node->resized_ns);

	if (ns <= 0)
		return meta_now();
	return (struct timespec){ ns / NSEC_PER_SEC, ns % NSEC_PER_SEC };
}

void file_note_own_change(struct node *node, const struct meta_inode *inode)
{
	if (node->path_version + 1 == inode->data_version)
		node->path_version++;
}

static void note_committed(struct node *node, const struct data_state *state)
{
	node->committed_writes = state->writes;
	node->committed_blocks = state->written_blocks;
	node->committed_mtime_ns = state->mtime_ns;
}

/* Returns 1 if there is anything to commit. */
static int describe_writes(struct fs *fs, struct node *node,
			   struct data_state *state, struct meta_writes *writes)
{
	int ret = node->attached ? fs->path->ops->state(fs->path, node, state) :
				   0;

	if (ret || !node->attached || !file_has_uncommitted(node, state))
		return ret;
	*writes = (struct meta_writes){
		.generation = state->generation,
		.end = state->written_end,
		.blocks = state->written_blocks - node->committed_blocks,
		.mtime = file_write_time(node, state),
	};
	node->unflushed = true;
	return 1;
}

/* The caller holds the record_lock. */
static int commit_locked(struct fs *fs, struct node *node)
{
	struct meta_writes writes;
	struct meta_inode inode;
	struct data_state state;
	int ret;

	pthread_mutex_lock(&node->lock);
	ret = describe_writes(fs, node, &state, &writes);
	pthread_mutex_unlock(&node->lock);
	if (ret <= 0)
		return ret;
	ret = meta_commit_writes(fs->meta, node->ino, &writes, &inode);
	if (ret)
		return ret;
	pthread_mutex_lock(&node->lock);
	/* A block that was written twice, or again, was counted twice. */
	node->blocks_guessed |= writes.blocks && inode.blocks > 1;
	note_committed(node, &state);
	file_note_own_change(node, &inode);
	file_remember(node, &inode);
	pthread_mutex_unlock(&node->lock);
	return 0;
}

/*
 * A cut that its mount gave up must not swallow later writes in silence. The
 * writes before one that our last daemon died in were meant to go.
 */
static void check_doomed(struct fs *fs, struct node *node,
			 const struct meta_inode *cut)
{
	u64 start = cut->hole_end ? cut->hole_start : cut->size;
	struct data_state state;
	bool doomed;

	pthread_mutex_lock(&node->lock);
	doomed = node->attached &&
		 !fs->path->ops->state(fs->path, node, &state) &&
		 (node->own_cut != cut->generation ||
		  state.mtime_ns > node->resized_ns) &&
		 state.generation == cut->generation &&
		 state.written_end > start &&
		 file_has_uncommitted(node, &state);
	pthread_mutex_unlock(&node->lock);
	if (!doomed)
		return;
	log_error_ratelimited(
		"inode %llu: writes behind byte %llu are lost to an unfinished %s; write them again",
		node->ino, start, cut->hole_end ? "punch" : "truncate");
	file_defer_error(node, -EIO);
}

static int finish_abandoned_cut(struct fs *fs, struct node *node,
				struct meta_inode *inode)
{
	struct meta_inode cut = *inode;
	int ret = meta_get(fs->meta, node->ino, inode);

	/* Its mount may have let go because it had finished. */
	if (ret || inode->generation != cut.generation)
		return ret;
	check_doomed(fs, node, &cut);
	ret = intent_finish_cut(fs, inode, NULL);
	check_doomed(fs, node, &cut);
	return ret;
}

/* A mount that is at work on a cut may have writes behind it under way. */
int file_load(struct fs *fs, struct node *node, struct meta_inode *inode)
{
	u64 deadline = clock_now_ms() + fs->config->mount.timeout_ms;
	int ret = file_read_record(fs, node, inode);

	while (!ret && inode->cutting && !read_flag(node, &node->cutting)) {
		if (!meta_held(fs->meta, meta_cutter(node->ino))) {
			ret = finish_abandoned_cut(fs, node, inode);
		} else if (clock_ms_until(deadline)) {
			usleep(CUT_POLL_US);
			ret = kv_check_patience() ?:
				      file_read_record(fs, node, inode);
		} else {
			ret = -EIO;
		}
	}
	return ret;
}

static bool needs_commit(struct fs *fs, struct node *node)
{
	struct data_state state;
	bool needed;

	pthread_mutex_lock(&node->lock);
	needed = node->attached &&
		 (fs->path->ops->state(fs->path, node, &state) ||
		  file_has_uncommitted(node, &state));
	pthread_mutex_unlock(&node->lock);
	return needed;
}

/* Records the writes that the servers have acknowledged so far. */
static int commit(struct fs *fs, struct node *node)
{
	struct meta_inode inode;
	int ret;

	if (!needs_commit(fs, node))
		return 0;
	ret = file_load(fs, node, &inode) ?:
					    kv_lock_patiently(&node->record_lock);
	if (ret)
		return ret;
	ret = commit_locked(fs, node);
	pthread_mutex_unlock(&node->record_lock);
	return ret;
}

int file_refresh_to(struct fs *fs, struct node *node,
		    const struct meta_inode *inode)
{
	bool attached, changed;
	int ret;

	pthread_mutex_lock(&node->lock);
	attached = node->attached;
	changed = inode->data_version > node->path_version;
	pthread_mutex_unlock(&node->lock);
	if (!attached)
		return 0;
	ret = fs->path->ops->refresh(fs->path, node, inode,
				     changed ? DATA_DROP_PAGES :
					       DATA_KEEP_PAGES);
	if (ret || !changed)
		return ret;
	pthread_mutex_lock(&node->lock);
	node->path_version = max_t(u64, node->path_version,
				   inode->data_version);
	node->foreign_version = node->path_version;
	node->pages_stale = true;
	pthread_mutex_unlock(&node->lock);
	return 0;
}

int file_refresh(struct fs *fs, struct node *node)
{
	struct meta_inode inode;

	return file_load(fs, node, &inode) ?: file_refresh_to(fs, node, &inode);
}

int file_unblock_writes(struct fs *fs, struct node *node)
{
	struct meta_inode inode;

	return meta_get(fs->meta, node->ino, &inode) ?:
		       fs->path->ops->refresh(fs->path, node, &inode,
					      DATA_NOWAIT);
}

void file_follow(struct fs *fs, struct node *node,
		 const struct meta_inode *inode)
{
	bool behind;

	pthread_mutex_lock(&node->lock);
	behind = node->opens && inode->data_version > node->path_version;
	pthread_mutex_unlock(&node->lock);
	if (behind && !inode->cutting)
		file_refresh(fs, node);
}

int file_write_back(struct fs *fs, struct node *node, enum data_sync how)
{
	int error, ret;

	if (!read_flag(node, &node->attached))
		return 0;
	error = fs->path->ops->sync(fs->path, node, how);
	/* At once, or a kill during the commit would lose it. */
	file_defer_error(node, error);
	ret = commit(fs, node);
	return error ?: ret;
}

int file_publish(struct fs *fs, struct node *node)
{
	int ret = file_write_back(fs, node, DATA_WRITEBACK);

	return ret == -EINTR ? ret : 0;
}

/* Ends a close or a sync whose own result is @error. */
static int report(struct fs *fs, struct node *node, enum data_sync how,
		  int error)
{
	if (error == -EINTR)
		return error;
	file_defer_error(node, error);
	if (how == DATA_STABLE)
		file_defer_error(node, meta_sync(fs->meta));
	pthread_mutex_lock(&node->lock);
	error = node->error;
	if (!error && meta_operation() && node->told_to == meta_operation())
		error = node->told_error;
	node->error_seen = true;
	if (how == DATA_STABLE && error) {
		node->told_error = error;
		node->told_to = meta_operation();
	}
	if (how == DATA_STABLE) {
		node->error = 0;
		node->unflushed &= !!error;
	}
	pthread_mutex_unlock(&node->lock);
	return error;
}

/* Unless it is @last, not so often that it slows a run of fsyncs down. */
static void settle_blocks(struct fs *fs, struct node *node, bool last)
{
	u64 now = clock_now_ms();
	struct meta_inode inode;
	bool due;

	pthread_mutex_lock(&node->lock);
	due = node->blocks_guessed &&
	      (last || now >= node->blocks_counted_ms + RECOUNT_INTERVAL_MS);
	if (due) {
		node->blocks_guessed = false;
		node->blocks_counted_ms = now;
	}
	pthread_mutex_unlock(&node->lock);
	if (due && !meta_get(fs->meta, node->ino, &inode))
		recount_blocks(fs, &inode);
}

int file_sync(struct fs *fs, struct node *node, enum data_sync how)
{
	int error = file_write_back(fs, node, how);

	if (!error && how == DATA_STABLE)
		settle_blocks(fs, node, false);
	return report(fs, node, how, error);
}

int file_outlast_cut(struct fs *fs, struct node *node, u64 *deadline_ms)
{
	/* At a second refusal, a cut of our own is still at work. */
	if (!*deadline_ms)
		*deadline_ms = clock_now_ms() + fs->config->mount.timeout_ms;
	else if (clock_ms_until(*deadline_ms))
		usleep(CUT_POLL_US);
	else
		return -EIO;
	return file_refresh(fs, node);
}

int file_commit_flushed(struct fs *fs, struct node *node)
{
	return report(fs, node, DATA_STABLE, commit(fs, node));
}

static int attach(struct fs *fs, struct node *node,
		  const struct meta_inode *inode)
{
	struct data_state state;
	int ret = fs->path->ops->attach(fs->path, node, inode);

	if (ret)
		return ret;
	/* kio.ko may remember writes from before the last FORGET. */
	ret = fs->path->ops->state(fs->path, node, &state);
	if (ret) {
		fs->path->ops->detach(fs->path, node);
		return ret;
	}
	pthread_mutex_lock(&node->lock);
	node->attached = true;
	node->path_version = inode->data_version;
	note_committed(node, &state);
	file_remember(node, inode);
	pthread_mutex_unlock(&node->lock);
	return 0;
}

/* A nameless inode that we did not hold may be half deleted. */
static bool is_gone(struct fs *fs, struct node *node,
		    const struct meta_inode *inode)
{
	bool gone;

	pthread_mutex_lock(&node->lock);
	gone = !inode->nlink && !node->opens && !node->orphan;
	pthread_mutex_unlock(&node->lock);
	return gone && !mappings_have(fs, node);
}

static int open_held(struct fs *fs, struct node *node, bool writable,
		     struct file_staleness *stale)
{
	struct meta_inode inode;
	int ret = file_load(fs, node, &inode);

	if (ret || is_gone(fs, node, &inode))
		return ret ?: -ESTALE;
	ret = node->attached ? file_refresh_to(fs, node, &inode) :
			       attach(fs, node, &inode);
	if (ret)
		return ret;
	pthread_mutex_lock(&node->lock);
	node->opens++;
	node->writers += writable;
	node->pages_dropping |= node->pages_stale;
	node->pages_stale = false;
	stale->pages = node->pages_dropping;
	stale->attributes = node->attr_version != inode.data_version;
	pthread_mutex_unlock(&node->lock);
	return 0;
}

int file_open(struct fs *fs, struct node *node, enum file_access access,
	      struct file_staleness *stale)
{
	bool writable = access != FILE_READ;
	int ret = meta_hold(fs->meta, node->ino);

	if (ret)
		return ret;
	ret = kv_lock_patiently(&node->io_lock);
	if (ret) {
		meta_release(fs->meta, node->ino);
		return ret;
	}
	if (writable)
		ret = claim_take(fs, node, access == FILE_WRITE_NEW);
	if (!ret)
		ret = open_held(fs, node, writable, stale);
	pthread_mutex_unlock(&node->io_lock);
	if (ret && writable)
		claim_release(fs, node, true);
	if (ret)
		meta_release(fs->meta, node->ino);
	return ret;
}

int file_revalidate(struct fs *fs, struct node *node,
		    struct file_staleness *stale)
{
	struct meta_inode inode;
	int ret = file_load(fs, node, &inode) ?:
						file_refresh_to(fs, node, &inode);

	if (ret)
		return ret;
	pthread_mutex_lock(&node->lock);
	stale->pages = node->dropped_version < node->foreign_version;
	stale->version = node->foreign_version;
	stale->attributes = node->attr_version != inode.data_version;
	pthread_mutex_unlock(&node->lock);
	return 0;
}

void file_note_dropped(struct node *node, const struct file_staleness *stale)
{
	pthread_mutex_lock(&node->lock);
	node->dropped_version = max_t(u64, node->dropped_version,
				      stale->version);
	pthread_mutex_unlock(&node->lock);
}

bool file_has_writers(struct node *node)
{
	bool any;

	pthread_mutex_lock(&node->lock);
	any = node->writers;
	pthread_mutex_unlock(&node->lock);
	return any;
}

/* A mapping or an asynchronous write may have outlived the close. */
void file_end_writes(struct fs *fs, struct node *node)
{
	int error = file_write_back(fs, node, DATA_WRITEBACK);

	file_defer_error(node, error);
	if (!error)
		settle_blocks(fs, node, true);
}

void file_release(struct fs *fs, struct node *node, bool writable)
{
	bool last;

	if (writable)
		claim_release(fs, node, !needs_commit(fs, node));
	pthread_mutex_lock(&node->lock);
	node->writers -= writable;
	if (!node->writers && node->error_seen)
		node->error = 0;
	last = !--node->opens;
	node->pages_dropping &= !last;
	node->has_locks &= !last;
	pthread_mutex_unlock(&node->lock);
	if (!last || !mappings_adopt(fs, node))
		meta_release(fs->meta, node->ino);
}

static void release_orphan(struct fs *fs, u64 ino)
{
	meta_release(fs->meta, ino);
	collector_wake(fs);
}

void file_adopt_orphan(struct fs *fs, u64 ino)
{
	struct node *node = node_find(&fs->nodes, ino);
	bool adopted = false;

	if (node) {
		pthread_mutex_lock(&node->lock);
		adopted = node->lookups;
		node->orphan |= adopted;
		pthread_mutex_unlock(&node->lock);
		node_put(&fs->nodes, node);
	}
	if (!adopted)
		release_orphan(fs, ino);
}

void file_disown_orphan(struct fs *fs, u64 ino)
{
	struct node *node = node_find(&fs->nodes, ino);
	bool adopted;

	if (!node)
		return;
	pthread_mutex_lock(&node->lock);
	adopted = node->orphan;
	node->orphan = false;
	pthread_mutex_unlock(&node->lock);
	node_put(&fs->nodes, node);
	if (adopted)
		meta_release(fs->meta, ino);
}

/* Nobody is left to be told of a failure, except the log. */
static int save(struct fs *fs, struct node *node, bool flush)
{
	int ret = file_write_back(fs, node, DATA_WRITEBACK);

	if (!ret && flush && read_flag(node, &node->unflushed))
		ret = fs->path->ops->sync(fs->path, node, DATA_STABLE);
	if (!ret || ret == -ESTALE)
		return 0;
	log_error_ratelimited("inode %llu: its last writes may be lost: %s",
			      node->ino, strerror(-ret));
	return ret;
}

static void detach(struct fs *fs, struct node *node)
{
	pthread_mutex_lock(&node->record_lock);
	pthread_mutex_lock(&node->lock);
	node->attached = false;
	free(node->seen);
	node->seen = NULL;
	pthread_mutex_unlock(&node->lock);
	pthread_mutex_unlock(&node->record_lock);
	fs->path->ops->detach(fs->path, node);
}

int file_retire(struct fs *fs, struct node *node, bool flush)
{
	bool orphan;
	int ret = 0;

	pthread_mutex_lock(&node->lock);
	orphan = node->orphan;
	node->orphan = false;
	pthread_mutex_unlock(&node->lock);
	if (node->attached) {
		if (orphan)
			fs->path->ops->cut(fs->path, node, 0);
		else
			ret = save(fs, node, flush);
		detach(fs, node);
	}
	if (orphan)
		release_orphan(fs, node->ino);
	return ret;
}
