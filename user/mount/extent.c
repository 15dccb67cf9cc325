// SPDX-License-Identifier: GPL-2.0
#include "user/mount/extent.h"

#include <linux/falloc.h>

#include "user/meta/kv.h"
#include "user/mount/file_parts.h"
#include "user/mount/intents.h"
#include "user/util/clock.h"

#define FALLOC_FL_ZEROS (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)

static int change_and_note(struct fs *fs, struct node *node,
			   const struct meta_change *change,
			   struct meta_inode *inode)
{
	int ret = kv_lock_patiently(&node->record_lock);

	if (ret)
		return ret;
	ret = meta_change(fs->meta, node->ino, change, inode);
	pthread_mutex_lock(&node->lock);
	if (!ret) {
		node->cutting = inode->cutting;
		node->own_cut = inode->cutting ? inode->generation : 0;
		node->resized_ns = inode->mtime.tv_sec * NSEC_PER_SEC +
				   inode->mtime.tv_nsec;
		file_note_own_change(node, inode);
		file_remember(node, inode);
	}
	pthread_mutex_unlock(&node->lock);
	pthread_mutex_unlock(&node->record_lock);
	return ret;
}

/* A recorded cut comes with the cutter's hold. */
static int record(struct fs *fs, struct node *node,
		  const struct meta_change *change, struct meta_inode *inode)
{
	int ret;

	do {
		ret = file_load(fs, node, inode) ?:
			      meta_hold(fs->meta, meta_cutter(node->ino));
		if (ret)
			return ret;
		ret = change_and_note(fs, node, change, inode);
		if (ret || !inode->cutting)
			meta_release(fs->meta, meta_cutter(node->ino));
	} while (ret == -EINPROGRESS);
	return ret;
}

/* Sets the times even if the file is large enough. */
static int grow(struct fs *fs, struct node *node, u64 size)
{
	struct meta_change change = { .what = META_GROW, .size = size };
	struct meta_inode inode;

	return record(fs, node, &change, &inode) ?:
		       file_refresh_to(fs, node, &inode);
}

static int cut(struct fs *fs, struct node *node,
	       const struct meta_change *change)
{
	const struct datapath_ops *ops = fs->path->ops;
	struct meta_inode inode;
	int ret = record(fs, node, change, &inode);

	if (ret)
		return ret;
	if (node->attached)
		ret = inode.hole_end ? ops->punch(fs->path, node, &inode) :
				       ops->cut(fs->path, node, inode.size);
	if (!ret)
		ret = intent_finish_cut(fs, &inode, NULL);
	if (!ret)
		ret = file_refresh_to(fs, node, &inode);
	pthread_mutex_lock(&node->lock);
	node->cutting = false;
	node->own_cut = 0;
	/* After a failure, the kernel has kept the pages that were to go. */
	if (ret)
		node->path_version = 0;
	pthread_mutex_unlock(&node->lock);
	meta_release(fs->meta, meta_cutter(node->ino));
	return ret;
}

int file_truncate(struct fs *fs, struct node *node, u64 size)
{
	struct meta_change change = { .what = META_CUT, .size = size };
	struct meta_inode inode;
	int ret = meta_hold(fs->meta, node->ino);

	if (ret)
		return ret;
	ret = kv_lock_patiently(&node->io_lock);
	if (ret)
		goto release;
	ret = file_getattr(fs, node, &inode);
	/* The same size is cut too: another mount may have written more. */
	if (!ret)
		ret = size > inode.size ? grow(fs, node, size) :
					  cut(fs, node, &change);
	pthread_mutex_unlock(&node->io_lock);
release:
	meta_release(fs->meta, node->ino);
	return ret;
}

static int seek(struct fs *fs, const struct meta_inode *inode, u64 pos,
		bool hole, u64 *found)
{
	struct client_file file = {
		.inode = inode->ino,
		.generation = inode->generation,
		.layout = &inode->layout,
	};

	return client_seek(fs->client, &file, pos, hole, found, NULL);
}

/* Zeroes a part of one block, unless that is a hole already. */
static int zero_edge(struct fs *fs, struct node *node,
		     const struct meta_inode *inode, u64 start, u64 end)
{
	u64 deadline_ms = 0, data;
	int ret;

	end = min_t(u64, end, inode->size);
	if (start >= end)
		return 0;
	ret = seek(fs, inode, start, false, &data);
	if (ret || data >= end)
		return ret;
	do {
		ret = fs->path->ops->zero(fs->path, node, inode, start,
					  end - start);
		if (ret != CLIENT_STALE)
			return ret;
		ret = file_outlast_cut(fs, node, &deadline_ms);
	} while (!ret);
	return ret;
}

/* Whole blocks go first, since that makes room for the edges on a full disk. */
static int punch(struct fs *fs, struct node *node, u64 start, u64 end)
{
	struct meta_change change = {
		.what = META_PUNCH,
		.start = DIV_ROUND_UP(start, META_BLOCK) * META_BLOCK,
	};
	struct meta_inode inode;
	int ret;

	file_defer_error(node, file_write_back(fs, node, DATA_WRITEBACK));
	ret = file_load(fs, node, &inode) ?: file_refresh_to(fs, node, &inode);
	if (ret)
		return ret;
	if (end >= inode.size)
		end = DIV_ROUND_UP(inode.size, META_BLOCK) * META_BLOCK;
	change.size = end - end % META_BLOCK;
	ret = change.start < change.size ? cut(fs, node, &change) :
					   grow(fs, node, 0);
	if (!ret)
		ret = zero_edge(fs, node, &inode, start,
				min_t(u64, change.start, end));
	if (!ret && change.start <= change.size)
		ret = zero_edge(fs, node, &inode, change.size, end);
	if (ret)
		return ret;
	ret = file_write_back(fs, node, DATA_WRITEBACK);
	file_defer_error(node, ret);
	return ret;
}

static bool lacks_space(struct fs *fs, u64 bytes)
{
	struct client_usage usage;

	return !client_usage(fs->client, &usage) &&
	       usage.nr_answered == usage.nr_stores &&
	       bytes > usage.free_bytes / fs->replicas;
}

static int allocate_locked(struct fs *fs, struct node *node, int mode, u64 pos,
			   u64 end)
{
	struct meta_inode inode;
	bool grows;
	int ret = file_getattr(fs, node, &inode);

	if (ret)
		return ret;
	grows = !(mode & FALLOC_FL_KEEP_SIZE) && end > inode.size;
	if (grows && lacks_space(fs, end - max_t(u64, pos, inode.size)))
		return -ENOSPC;
	if (mode & FALLOC_FL_ZEROS)
		ret = punch(fs, node, pos, end);
	if (!ret && (grows || !(mode & FALLOC_FL_ZEROS)))
		ret = grow(fs, node, grows ? end : 0);
	return ret;
}

int file_allocate(struct fs *fs, struct node *node, int mode, u64 pos, u64 len)
{
	int ret;

	if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_ZEROS))
		return -EOPNOTSUPP;
	if (pos + len > LAYOUT_FILE_SIZE_MAX && !(mode & FALLOC_FL_PUNCH_HOLE))
		return -EFBIG;
	if (pos >= LAYOUT_FILE_SIZE_MAX)
		return 0;
	ret = kv_lock_patiently(&node->io_lock);
	if (ret)
		return ret;
	ret = allocate_locked(fs, node, mode, pos, pos + len);
	pthread_mutex_unlock(&node->io_lock);
	return ret;
}

off_t file_seek(struct fs *fs, struct node *node, off_t pos, bool hole)
{
	struct meta_inode inode;
	u64 found;
	int ret;

	/* Only the servers know the holes. */
	file_defer_error(node,
			 fs->path->ops->sync(fs->path, node, DATA_WRITEBACK));
	ret = file_getattr(fs, node, &inode);
	if (ret || pos < 0 || (u64)pos >= inode.size)
		return ret ?: -ENXIO;
	/* FUSE does not send us what a mapping has stored, so all may be data. */
	if (!fs->path->fast && file_has_writers(node))
		return hole ? (off_t)inode.size : pos;
	ret = seek(fs, &inode, pos, hole, &found);
	if (ret)
		return ret;
	if (found < inode.size)
		return found;
	return hole ? (off_t)inode.size : -ENXIO;
}
