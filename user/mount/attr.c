// SPDX-License-Identifier: GPL-2.0
/* An inode's attributes: its record, with this mount's writes on top. */
#include <stdlib.h>

#include "user/meta/kv.h"
#include "user/mount/file_parts.h"

/* How long a read or a write waits to learn that the store is away. */
#define IO_PATIENCE_MS 1000

void file_remember(struct node *node, const struct meta_inode *inode)
{
	if (node->attached && !node->seen)
		node->seen = malloc(sizeof(*node->seen));
	if (node->seen)
		*node->seen = *inode;
}

static int merge_state(struct fs *fs, struct node *node,
		       struct meta_inode *inode)
{
	struct data_state state;
	int ret = fs->path->ops->state(fs->path, node, &state);

	if (ret)
		return ret;
	if (meta_size_follows(inode, state.generation))
		inode->size = max_t(u64, inode->size, state.size);
	meta_add_blocks(inode, state.written_blocks - node->committed_blocks +
				       state.dirty_blocks);
	if (file_has_uncommitted(node, &state))
		meta_stamp_write(inode, file_write_time(node, &state));
	return 0;
}

/* The caller holds the node's lock. */
static int finish_attributes(struct fs *fs, struct node *node,
			     struct meta_inode *inode)
{
	int ret = node->attached ? merge_state(fs, node, inode) : 0;

	if (!ret)
		node->attr_version = inode->data_version;
	return ret;
}

static int fetch(struct fs *fs, struct node *node, struct meta_inode *inode,
		 bool merges)
{
	int ret = kv_lock_patiently(&node->record_lock);

	if (ret)
		return ret;
	ret = meta_get(fs->meta, node->ino, inode);
	pthread_mutex_lock(&node->lock);
	if (!ret)
		file_remember(node, inode);
	if (!ret && merges)
		ret = finish_attributes(fs, node, inode);
	pthread_mutex_unlock(&node->lock);
	pthread_mutex_unlock(&node->record_lock);
	return ret;
}

int file_read_record(struct fs *fs, struct node *node, struct meta_inode *inode)
{
	return fetch(fs, node, inode, false);
}

int file_getattr(struct fs *fs, struct node *node, struct meta_inode *inode)
{
	return fetch(fs, node, inode, true);
}

static int fetch_briefly(struct fs *fs, struct node *node,
			 struct meta_inode *inode, bool merges)
{
	struct kv_patience old = kv_limit_wait(IO_PATIENCE_MS);
	int ret = merges ? file_getattr(fs, node, inode) :
			   meta_get(fs->meta, node->ino, inode);

	if (!ret && merges)
		file_follow(fs, node, inode);
	kv_set_patience(old);
	return ret;
}

static int fetch_or_recall(struct fs *fs, struct node *node,
			   struct meta_inode *inode, bool merges)
{
	int ret = meta_is_silent(fs->meta) ?
			  -ETIMEDOUT :
			  fetch_briefly(fs, node, inode, merges);

	if (ret != -ETIMEDOUT)
		return ret;
	pthread_mutex_lock(&node->lock);
	if (node->seen) {
		*inode = *node->seen;
		ret = merges ? finish_attributes(fs, node, inode) : 0;
	}
	pthread_mutex_unlock(&node->lock);
	return ret == -ETIMEDOUT ? fetch(fs, node, inode, merges) : ret;
}

int file_getattr_for_io(struct fs *fs, struct node *node,
			struct meta_inode *inode)
{
	return fetch_or_recall(fs, node, inode, true);
}

int file_peek(struct fs *fs, struct node *node, struct meta_inode *inode)
{
	return fetch_or_recall(fs, node, inode, false);
}

void file_note_xattr(struct fs *fs, u64 ino)
{
	struct node *node = node_find(&fs->nodes, ino);

	if (!node)
		return;
	pthread_mutex_lock(&node->lock);
	if (node->seen)
		node->seen->has_xattrs = true;
	pthread_mutex_unlock(&node->lock);
	node_put(&fs->nodes, node);
}

int file_setattr(struct fs *fs, struct node *node,
		 const struct meta_change *change)
{
	struct meta_inode inode;

	/* Or the commit of earlier writes would undo the new time. */
	if (change->what & META_SET_MTIME) {
		int ret = kv_lock_patiently(&node->io_lock);

		if (ret)
			return ret;
		file_defer_error(node,
				 file_write_back(fs, node, DATA_WRITEBACK));
		pthread_mutex_unlock(&node->io_lock);
	}
	return meta_change(fs->meta, node->ino, change, &inode);
}
