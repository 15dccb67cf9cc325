// SPDX-License-Identifier: GPL-2.0
/*
 * The data path runs ahead of the metadata by this mount's writes, until a
 * commit. The metadata runs ahead by other mounts' commits, until a refresh.
 */
#include "user/mount/file.h"

#include "user/mount/intents.h"
#include "user/util/clock.h"
#include "user/util/log.h"

static bool read_flag(struct node *node, const bool *flag)
{
	bool value;

	pthread_mutex_lock(&node->lock);
	value = *flag;
	pthread_mutex_unlock(&node->lock);
	return value;
}

static void write_flag(struct node *node, bool *flag, bool value)
{
	pthread_mutex_lock(&node->lock);
	*flag = value;
	pthread_mutex_unlock(&node->lock);
}

static void defer_error(struct node *node, int error)
{
	pthread_mutex_lock(&node->lock);
	if (!node->error)
		node->error = error;
	pthread_mutex_unlock(&node->lock);
}

static bool has_uncommitted(const struct node *node,
			    const struct data_state *state)
{
	return state->writes != node->committed_writes ||
	       state->mtime_ns != node->committed_mtime_ns;
}

static struct timespec write_time(const struct node *node,
				  const struct data_state *state)
{
	s64 ns = max_t(s64, state->mtime_ns, node->resized_ns);

	if (ns <= 0)
		return meta_now();
	return (struct timespec){ ns / NSEC_PER_SEC, ns % NSEC_PER_SEC };
}

static int merge_state(struct fs *fs, struct node *node,
		       struct meta_inode *inode)
{
	struct data_state state;
	int ret = fs->path->ops->state(fs->path, node, &state);

	if (ret)
		return ret;
	if (state.generation == inode->generation && !inode->cutting)
		inode->size = max_t(u64, inode->size, state.size);
	if (has_uncommitted(node, &state))
		meta_stamp_write(inode, write_time(node, &state));
	return 0;
}

int file_getattr(struct fs *fs, struct node *node, struct meta_inode *inode)
{
	int ret;

	pthread_mutex_lock(&node->lock);
	ret = meta_get(fs->meta, node->ino, inode);
	if (!ret && node->attached)
		ret = merge_state(fs, node, inode);
	if (!ret)
		node->attr_version = inode->data_version;
	pthread_mutex_unlock(&node->lock);
	return ret;
}

/* The data path has seen our own change, but not one made just before it. */
static void note_own_change(struct node *node, const struct meta_inode *inode)
{
	if (node->path_version + 1 == inode->data_version)
		node->path_version++;
}

static int commit_locked(struct fs *fs, struct node *node)
{
	struct meta_inode inode;
	struct data_state state;
	int ret = fs->path->ops->state(fs->path, node, &state);

	if (ret || !has_uncommitted(node, &state))
		return ret;
	node->written = true;
	ret = meta_commit_writes(fs->meta, node->ino, state.generation,
				 state.written_end, write_time(node, &state),
				 &inode);
	if (ret)
		return ret;
	node->committed_writes = state.writes;
	node->committed_mtime_ns = state.mtime_ns;
	note_own_change(node, &inode);
	return 0;
}

int file_commit(struct fs *fs, struct node *node)
{
	int ret;

	pthread_mutex_lock(&node->lock);
	ret = node->attached ? commit_locked(fs, node) : 0;
	pthread_mutex_unlock(&node->lock);
	return ret;
}

/*
 * Reads the inode and finishes a cut that it finds. One that we are making is
 * left alone: our writes behind it may not have ended yet.
 */
static int load(struct fs *fs, struct node *node, struct meta_inode *inode)
{
	int ret = meta_get(fs->meta, node->ino, inode);

	while (!ret && inode->cutting && !read_flag(node, &node->cutting))
		ret = intent_finish_cut(fs, inode, NULL);
	return ret;
}

static int refresh(struct fs *fs, struct node *node,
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
	ret = fs->path->ops->refresh(fs->path, node, inode, changed);
	if (ret || !changed)
		return ret;
	pthread_mutex_lock(&node->lock);
	node->path_version = max_t(u64, node->path_version,
				   inode->data_version);
	node->pages_stale = true;
	pthread_mutex_unlock(&node->lock);
	return 0;
}

int file_refresh(struct fs *fs, struct node *node)
{
	struct meta_inode inode;

	return load(fs, node, &inode) ?: refresh(fs, node, &inode);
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

/* What was acknowledged is committed, also if the rest has failed. */
static int write_back(struct fs *fs, struct node *node, enum data_sync how)
{
	int error, ret;

	if (!read_flag(node, &node->attached))
		return 0;
	if (read_flag(node, &node->cut_failed)) {
		ret = file_refresh(fs, node);
		if (ret)
			return ret;
		write_flag(node, &node->cut_failed, false);
	}
	error = fs->path->ops->sync(fs->path, node, how);
	ret = file_commit(fs, node);
	return error ?: ret;
}

int file_sync(struct fs *fs, struct node *node, enum data_sync how)
{
	int ret = write_back(fs, node, how);

	if (how == DATA_STABLE) {
		int synced = meta_sync(fs->meta);

		ret = ret ?: synced;
	}
	pthread_mutex_lock(&node->lock);
	ret = node->error ?: ret;
	node->error = 0;
	pthread_mutex_unlock(&node->lock);
	return ret;
}

int file_setattr(struct fs *fs, struct node *node,
		 const struct meta_change *change)
{
	struct meta_inode inode;

	/* Or the commit of earlier writes would undo the new time. */
	if (change->what & META_SET_MTIME)
		defer_error(node, write_back(fs, node, DATA_WRITEBACK));
	return meta_change(fs->meta, node->ino, change, &inode);
}

/* Records a new size. @how is META_GROW or META_CUT. */
static int record_size(struct fs *fs, struct node *node, u32 how, u64 size,
		       struct meta_inode *inode)
{
	struct meta_change change = { .what = how, .size = size };
	int ret;

	do {
		ret = load(fs, node, inode);
		if (ret)
			return ret;
		pthread_mutex_lock(&node->lock);
		ret = meta_change(fs->meta, node->ino, &change, inode);
		if (!ret) {
			node->cutting = inode->cutting;
			node->resized_ns = inode->mtime.tv_sec * NSEC_PER_SEC +
					   inode->mtime.tv_nsec;
			note_own_change(node, inode);
		}
		pthread_mutex_unlock(&node->lock);
	} while (ret == -EINPROGRESS);
	return ret;
}

static int grow(struct fs *fs, struct node *node, u64 size)
{
	struct meta_inode inode;

	return record_size(fs, node, META_GROW, size, &inode) ?:
		       refresh(fs, node, &inode);
}

static int cut(struct fs *fs, struct node *node, u64 size)
{
	struct meta_inode inode;
	int ret = record_size(fs, node, META_CUT, size, &inode);

	if (ret)
		return ret;
	if (node->attached)
		ret = fs->path->ops->cut(fs->path, node, size);
	if (!ret)
		ret = intent_finish_cut(fs, &inode, NULL);
	if (!ret)
		ret = refresh(fs, node, &inode);
	pthread_mutex_lock(&node->lock);
	node->cutting = false;
	/* Whoever finishes the intent drops what is written until then. */
	if (ret && node->opens) {
		node->cut_failed = true;
		node->error = -EIO;
	}
	pthread_mutex_unlock(&node->lock);
	return ret;
}

int file_truncate(struct fs *fs, struct node *node, u64 size)
{
	struct meta_inode inode;
	int ret = meta_hold(fs->meta, node->ino);

	if (ret)
		return ret;
	pthread_mutex_lock(&node->io_lock);
	ret = file_getattr(fs, node, &inode);
	/* The same size is cut too: a dead writer may have left more. */
	if (!ret)
		ret = size > inode.size ? grow(fs, node, size) :
					  cut(fs, node, size);
	pthread_mutex_unlock(&node->io_lock);
	meta_release(fs->meta, node->ino);
	return ret;
}

static bool lacks_space(struct fs *fs, u64 bytes)
{
	struct client_usage usage;

	return !client_usage(fs->client, &usage) &&
	       usage.nr_answered == usage.nr_stores && bytes > usage.free_bytes;
}

int file_allocate(struct fs *fs, struct node *node, u64 pos, u64 len)
{
	struct meta_inode inode;
	u64 end = pos + len;
	int ret;

	if (end > LAYOUT_FILE_SIZE_MAX)
		return -EFBIG;
	pthread_mutex_lock(&node->io_lock);
	ret = file_getattr(fs, node, &inode);
	if (!ret && end > inode.size)
		ret = lacks_space(fs, min_t(u64, len, end - inode.size)) ?
			      -ENOSPC :
			      grow(fs, node, end);
	pthread_mutex_unlock(&node->io_lock);
	return ret;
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
	node->committed_writes = state.writes;
	node->committed_mtime_ns = state.mtime_ns;
	pthread_mutex_unlock(&node->lock);
	return 0;
}

/* A nameless inode that we did not hold may be half deleted. */
static bool is_gone(struct node *node, const struct meta_inode *inode)
{
	bool gone;

	pthread_mutex_lock(&node->lock);
	gone = !inode->nlink && !node->opens && !node->orphan;
	pthread_mutex_unlock(&node->lock);
	return gone;
}

static int open_held(struct fs *fs, struct node *node,
		     struct file_staleness *stale)
{
	struct meta_inode inode;
	int ret = load(fs, node, &inode);

	if (ret || is_gone(node, &inode))
		return ret ?: -ESTALE;
	ret = node->attached ? refresh(fs, node, &inode) :
			       attach(fs, node, &inode);
	if (ret)
		return ret;
	pthread_mutex_lock(&node->lock);
	node->opens++;
	node->pages_dropping |= node->pages_stale;
	node->pages_stale = false;
	stale->pages = node->pages_dropping;
	stale->attributes = node->attr_version != inode.data_version;
	pthread_mutex_unlock(&node->lock);
	return 0;
}

int file_open(struct fs *fs, struct node *node, struct file_staleness *stale)
{
	int ret = meta_hold(fs->meta, node->ino);

	if (ret)
		return ret;
	pthread_mutex_lock(&node->io_lock);
	ret = open_held(fs, node, stale);
	pthread_mutex_unlock(&node->io_lock);
	if (ret)
		meta_release(fs->meta, node->ino);
	return ret;
}

void file_release(struct fs *fs, struct node *node, bool writable)
{
	/* A mapping or an asynchronous write may have outlived the close. */
	if (writable)
		defer_error(node, write_back(fs, node, DATA_WRITEBACK));
	pthread_mutex_lock(&node->lock);
	if (!--node->opens)
		node->pages_dropping = false;
	pthread_mutex_unlock(&node->lock);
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

/* Nobody is left to be told of a failure, except the log. */
static int save(struct fs *fs, struct node *node, bool flush)
{
	int ret = write_back(fs, node, DATA_WRITEBACK);

	if (!ret && flush && read_flag(node, &node->written))
		ret = fs->path->ops->sync(fs->path, node, DATA_STABLE);
	if (!ret || ret == -ESTALE)
		return 0;
	log_error_ratelimited("inode %llu: its last writes may be lost: %s",
			      node->ino, strerror(-ret));
	return ret;
}

static int retire(struct fs *fs, struct node *node, bool flush)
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
		write_flag(node, &node->attached, false);
		fs->path->ops->detach(fs->path, node);
	}
	if (orphan)
		release_orphan(fs, node->ino);
	return ret;
}

void file_forget(struct fs *fs, struct node *node, u64 count)
{
	if (atomic_fetch_sub(&node->lookups, count) != count)
		return;
	pthread_mutex_lock(&node->io_lock);
	if (!node->lookups)
		retire(fs, node, true);
	pthread_mutex_unlock(&node->io_lock);
}

struct farewell {
	struct fs *fs;
	bool failed;
};

/* After one failure, a dead server is not waited for again for clean files. */
static void retire_last(struct node *node, void *arg)
{
	struct farewell *farewell = arg;

	if (retire(farewell->fs, node, !farewell->failed))
		farewell->failed = true;
}

int file_forget_all(struct fs *fs)
{
	struct farewell farewell = { .fs = fs };

	node_for_each(&fs->nodes, retire_last, &farewell);
	return meta_sync(fs->meta) ?: farewell.failed ? -EIO : 0;
}
