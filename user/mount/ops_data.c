// SPDX-License-Identifier: GPL-2.0
/* Requests about open files. */
#include <stdlib.h>
#include <unistd.h>

#include "user/mount/extent.h"
#include "user/mount/file.h"
#include "user/mount/handle.h"
#include "user/mount/locks.h"
#include "user/mount/ops.h"
#include "user/mount/patience.h"
#include "user/mount/reaper.h"
#include "user/mount/setid.h"
#include "user/util/task.h"

static bool shares_appends(const struct fs *fs, const struct fuse_file_info *fi)
{
	return fi->flags & O_APPEND && !fi->writepage &&
	       !fs->config->mount.local_append;
}

static int open_handle(struct fs *fs, struct node *node,
		       struct fuse_file_info *fi, enum file_access access)
{
	bool writable = (fi->flags & O_ACCMODE) != O_RDONLY;
	struct file_staleness stale;
	int ret = file_open(fs, node, writable ? access : FILE_READ, &stale);

	if (ret)
		return ret;
	if (stale.attributes)
		fuse_lowlevel_notify_inval_inode(fs->session, node->ino, -1, 0);
	fi->fh = meta_operation() << HANDLE_FLAG_BITS |
		 (writable ? HANDLE_WRITABLE : 0);
	if (fs->path->fast) {
		libfuse_set_recent(fi->backing_id, node->backing_id);
		return 0;
	}
	fs->slowpath_opens++;
	fi->keep_cache = !stale.pages;
	/* Through its cache, FUSE would cut a record at the end of a page. */
	if (fi->flags & O_DIRECT || (writable && shares_appends(fs, fi))) {
		fi->fh |= HANDLE_DIRECT;
		fi->direct_io = 1;
		libfuse_set_recent(fi->parallel_direct_writes, 1);
	}
	return 0;
}

/* The kernel may forget the inode as soon as a reply has failed. */
static void op_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *fi)
{
	struct fs *fs = fuse_req_userdata(req);
	struct node *node = node_find(&fs->nodes, ino);
	int ret = node ? open_handle(fs, node, fi, FILE_WRITE) : -ESTALE;

	if (ret)
		fuse_reply_err(req, -ret);
	else if (fuse_reply_open(req, fi))
		file_release(fs, node, fi->fh & HANDLE_WRITABLE);
	if (node)
		node_put(&fs->nodes, node);
}

static void op_create(fuse_req_t req, fuse_ino_t dir, const char *name,
		      mode_t mode, struct fuse_file_info *fi)
{
	struct meta_new spec = {
		.mode = S_IFREG | (mode & 07777),
		.claimed = (fi->flags & O_ACCMODE) != O_RDONLY,
	};
	struct fs *fs = fuse_req_userdata(req);
	struct fuse_entry_param entry;
	struct node *node;
	int ret = entry_create(req, dir, name, &spec, &entry);

	/* Another mount was first: ESTALE has the kernel look it up again. */
	if (ret == -EEXIST && !(fi->flags & O_EXCL))
		ret = -ESTALE;
	if (ret) {
		fuse_reply_err(req, -ret);
		return;
	}
	node = node_find(&fs->nodes, entry.ino);
	ret = open_handle(fs, node, fi, FILE_WRITE_NEW);
	if (ret) {
		fuse_reply_err(req, -ret);
	} else {
		ret = fuse_reply_create(req, &entry, fi);
		if (ret)
			file_release(fs, node, fi->fh & HANDLE_WRITABLE);
	}
	if (ret)
		reaper_forget(fs, node, 1);
	node_put(&fs->nodes, node);
}

static void op_tmpfile(fuse_req_t req, fuse_ino_t dir, mode_t mode,
		       struct fuse_file_info *fi)
{
	op_create(req, dir, NULL, mode, fi);
}

/* The task is gone, but another may keep the open file and so its locks. */
static void flush_behind_reply(fuse_req_t req, fuse_ino_t ino,
			       const struct fuse_file_info *fi, int error)
{
	struct fs *fs = fuse_req_userdata(req);
	struct node *node = node_find(&fs->nodes, ino);

	node->late_flushes++;
	fuse_reply_err(req, -error);
	patience_of_mount(fs);
	locks_flush(fs, node, fi->lock_owner, fi->fh);
	node->late_flushes--;
	node_put(&fs->nodes, node);
}

/* Closing any descriptor ends its process's fcntl locks, a reader's too. */
static void op_flush(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *fi)
{
	struct fs *fs = fuse_req_userdata(req);
	struct node *node = request_node(req, ino);
	int error = 0, ret = -EINTR;

	if (!node)
		return;
	if (fi->fh & HANDLE_WRITABLE)
		error = file_sync(fs, node, DATA_WRITEBACK);
	if (error != -EINTR)
		ret = locks_flush(fs, node, fi->lock_owner, fi->fh);
	if (ret == -EINTR)
		flush_behind_reply(req, ino, fi, error ?: ret);
	else
		fuse_reply_err(req, -(error ?: ret));
}

static void op_fsync(fuse_req_t req, fuse_ino_t ino, int datasync,
		     struct fuse_file_info *fi)
{
	struct node *node = request_node(req, ino);

	if (node)
		fuse_reply_err(req, -file_sync(fuse_req_userdata(req), node,
					       DATA_STABLE));
}

/* The open ends after the reply: a request that is sent again must find it. */
static void release(struct fs *fs, fuse_req_t req, u64 ino, u64 handle)
{
	struct node *node = node_find(&fs->nodes, ino);

	if (node)
		locks_release(fs, node, handle);
	if (node && handle & HANDLE_WRITABLE)
		file_end_writes(fs, node);
	if (req)
		fuse_reply_err(req, 0);
	if (!node)
		return;
	file_release(fs, node, handle & HANDLE_WRITABLE);
	node_put(&fs->nodes, node);
}

void handle_release(struct fs *fs, u64 ino, u64 handle)
{
	release(fs, NULL, ino, handle);
}

void handle_flush(struct fs *fs, u64 ino, u64 handle, u64 owner)
{
	struct node *node = node_find(&fs->nodes, ino);

	if (!node)
		return;
	locks_flush(fs, node, owner, handle);
	node_put(&fs->nodes, node);
}

static void op_release(fuse_req_t req, fuse_ino_t ino,
		       struct fuse_file_info *fi)
{
	release(fuse_req_userdata(req), req, ino, fi->fh);
}

static void op_fallocate(fuse_req_t req, fuse_ino_t ino, int mode, off_t pos,
			 off_t len, struct fuse_file_info *fi)
{
	struct node *node = request_node(req, ino);

	if (node)
		fuse_reply_err(req, -file_allocate(fuse_req_userdata(req), node,
						   mode, pos, len));
}

static void op_lseek(fuse_req_t req, fuse_ino_t ino, off_t pos, int whence,
		     struct fuse_file_info *fi)
{
	struct fs *fs = fuse_req_userdata(req);
	struct node *node = request_node(req, ino);

	if (!node)
		return;
	pos = file_seek(fs, node, pos, whence == SEEK_HOLE);
	if (pos < 0)
		fuse_reply_err(req, -pos);
	else
		fuse_reply_lseek(req, pos);
}

/* Programs do not expect EINTR from a file, so other signals are ignored. */
static void on_interrupt(fuse_req_t req, void *cancel)
{
	struct fs *fs = fuse_req_userdata(req);

	if (task_is_dying(fuse_req_ctx(req)->pid))
		client_cancel(fs->client, cancel);
}

static ssize_t read_bytes(fuse_req_t req, struct node *node, void *buf,
			  size_t len, u64 pos)
{
	struct fs *fs = fuse_req_userdata(req);
	struct client_cancel cancel = {};
	ssize_t ret;

	/* Readahead on FUSE's own cache. A short reply would shrink the file. */
	if (!fs->path->ops->read)
		return -EIO;
	fuse_req_interrupt_func(req, on_interrupt, &cancel);
	ret = fs->path->ops->read(fs->path, node, buf, len, pos, &cancel);
	fuse_req_interrupt_func(req, NULL, NULL);
	if (ret > 0)
		fs->daemon_read_bytes += ret;
	return ret;
}

static void op_read(fuse_req_t req, fuse_ino_t ino, size_t len, off_t pos,
		    struct fuse_file_info *fi)
{
	struct node *node = request_node(req, ino);
	ssize_t ret;
	void *buf;

	if (!node)
		return;
	buf = malloc(len);
	ret = buf ? read_bytes(req, node, buf, len, pos) : -ENOMEM;
	if (ret < 0)
		fuse_reply_err(req, -ret);
	else
		fuse_reply_buf(req, buf, ret);
	free(buf);
}

/* An append moves *@pos to where the bytes have gone. */
static int write_bytes(struct fs *fs, struct node *node, const void *buf,
		       size_t len, u64 *pos, const struct fuse_file_info *fi,
		       struct client_cancel *cancel)
{
	const struct datapath_ops *ops = fs->path->ops;
	u64 deadline_ms = 0;
	int ret;

	do {
		if (shares_appends(fs, fi))
			ret = ops->append(fs->path, node, buf, len, pos,
					  fi->flags & O_DIRECT, cancel);
		else
			ret = ops->write(fs->path, node, buf, len, *pos,
					 cancel);
		if (ret != CLIENT_STALE)
			return ret;
		ret = file_outlast_cut(fs, node, &deadline_ms);
	} while (!ret);
	return ret;
}

static void op_write(fuse_req_t req, fuse_ino_t ino, const char *buf,
		     size_t len, off_t pos, struct fuse_file_info *fi)
{
	bool direct = fi->fh & HANDLE_DIRECT && !fi->writepage;
	struct fs *fs = fuse_req_userdata(req);
	struct node *node = request_node(req, ino);
	struct client_cancel cancel = {};
	int ret = fs->path->ops->write ? 0 : -EIO;
	u64 start = pos;

	if (!node)
		return;
	if (!ret && direct)
		ret = setid_on_direct_write(req, node);
	if (!ret) {
		fuse_req_interrupt_func(req, on_interrupt, &cancel);
		ret = write_bytes(fs, node, buf, len, &start, fi, &cancel);
		fuse_req_interrupt_func(req, NULL, NULL);
	}
	if (!ret && direct && fi->flags & O_DSYNC)
		ret = file_sync(fs, node, DATA_STABLE);
	if (ret) {
		fuse_reply_err(req, -ret);
		return;
	}
	fs->daemon_write_bytes += len;
	fuse_reply_write(req, len);
	/* FUSE has cached them at @pos, and keeps a page locked until the reply. */
	if (start != (u64)pos && !direct)
		fuse_lowlevel_notify_inval_inode(fs->session, ino,
						 min_t(u64, start, pos), 0);
}

void ops_add_data(struct fuse_lowlevel_ops *ops)
{
	ops->open = op_open;
	ops->create = op_create;
	libfuse_set_recent(ops->tmpfile, op_tmpfile);
	ops->flush = op_flush;
	ops->fsync = op_fsync;
	ops->release = op_release;
	ops->fallocate = op_fallocate;
	ops->lseek = op_lseek;
	ops->read = op_read;
	ops->write = op_write;
}
