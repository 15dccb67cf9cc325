// SPDX-License-Identifier: GPL-2.0
/* Requests about an inode or the whole mount: references and attributes. */
#include "user/mount/counters.h"
#include "user/mount/extent.h"
#include "user/mount/file.h"
#include "user/mount/ledger.h"
#include "user/mount/ops.h"
#include "user/mount/reaper.h"
#include "user/mount/setid.h"
#include "user/util/clock.h"

#define STAT_BLOCK 4096
#define PREFERRED_IO_SIZE (128 << 10)

struct node *request_node(fuse_req_t req, fuse_ino_t ino)
{
	struct fs *fs = fuse_req_userdata(req);
	struct node *node = node_find(&fs->nodes, ino);

	if (node)
		node_put(&fs->nodes, node);
	else
		fuse_reply_err(req, ESTALE);
	return node;
}

static void fill_stat(const struct meta_inode *inode, struct stat *st)
{
	u64 size = S_ISDIR(inode->mode) ? STAT_BLOCK : inode->size;
	u64 blocks = S_ISDIR(inode->mode) ? 1 : inode->blocks;

	*st = (struct stat){
		.st_ino = inode->ino,
		.st_mode = inode->mode,
		.st_nlink = inode->nlink,
		.st_uid = inode->uid,
		.st_gid = inode->gid,
		.st_rdev = inode->rdev,
		.st_size = size,
		.st_blksize = PREFERRED_IO_SIZE,
		.st_blocks = blocks * (META_BLOCK / 512),
		.st_atim = inode->atime,
		.st_mtim = inode->mtime,
		.st_ctim = inode->ctime,
	};
}

static double to_seconds(u32 ms)
{
	return (double)ms / MSEC_PER_SEC;
}

/*
 * On the slow path FUSE appends at the size that it has cached, and OPEN cannot
 * correct that. With no lifetime, the open's permission check fetches it.
 */
static double attr_lifetime(const struct fs *fs, const struct meta_inode *inode)
{
	if (S_ISREG(inode->mode) && !fs->path->fast)
		return 0;
	return to_seconds(fs->config->mount.attr_timeout_ms);
}

static void give_entry(struct fs *fs, struct node *node,
		       const struct meta_inode *inode,
		       struct fuse_entry_param *entry)
{
	node->lookups++;
	*entry = (struct fuse_entry_param){
		.ino = inode->ino,
		.attr_timeout = attr_lifetime(fs, inode),
		.entry_timeout = to_seconds(fs->config->mount.entry_timeout_ms),
	};
	fill_stat(inode, &entry->attr);
}

int entry_prepare(struct fs *fs, u64 ino, struct fuse_entry_param *entry)
{
	struct node *node = node_find_or_add(&fs->nodes, ino);
	struct meta_inode inode;
	int ret;

	if (!node)
		return -ENOMEM;
	ret = file_getattr(fs, node, &inode);
	if (!ret)
		give_entry(fs, node, &inode, entry);
	node_put(&fs->nodes, node);
	return ret;
}

/* A new node's attr_version is 0, and so is a new inode's data version. */
int entry_prepare_new(struct fs *fs, const struct meta_inode *inode,
		      struct fuse_entry_param *entry)
{
	struct node *node = node_find_or_add(&fs->nodes, inode->ino);

	if (!node)
		return -ENOMEM;
	give_entry(fs, node, inode, entry);
	node_put(&fs->nodes, node);
	return 0;
}

void entry_forget(struct fs *fs, u64 ino, u64 count)
{
	struct node *node = node_find(&fs->nodes, ino);

	if (!node)
		return;
	reaper_forget(fs, node, count);
	node_put(&fs->nodes, node);
}

static void op_forget(fuse_req_t req, fuse_ino_t ino, uint64_t count)
{
	entry_forget(fuse_req_userdata(req), ino, count);
	fuse_reply_none(req);
}

static void reply_attr(fuse_req_t req, struct node *node, bool for_io)
{
	struct fs *fs = fuse_req_userdata(req);
	struct meta_inode inode;
	struct stat st;
	int ret = (for_io ? file_getattr_for_io : file_getattr)(fs, node,
								&inode);

	if (ret) {
		fuse_reply_err(req, -ret);
		return;
	}
	if (!for_io)
		file_follow(fs, node, &inode);
	fill_stat(&inode, &st);
	if (inode.ino == META_ROOT)
		ledger_note_root(fs->ledger, &st);
	fuse_reply_attr(req, &st, attr_lifetime(fs, &inode));
}

static void op_getattr(fuse_req_t req, fuse_ino_t ino,
		       struct fuse_file_info *fi)
{
	struct node *node = request_node(req, ino);

	/* Only a read or a seek names its open file. */
	if (node)
		reply_attr(req, node, fi);
}

static struct meta_change to_change(const struct stat *st, int valid)
{
	struct timespec now = meta_now();
	struct meta_change change = {
		.mode = st->st_mode,
		.uid = st->st_uid,
		.gid = st->st_gid,
		.atime = valid & FUSE_SET_ATTR_ATIME_NOW ? now : st->st_atim,
		.mtime = valid & FUSE_SET_ATTR_MTIME_NOW ? now : st->st_mtim,
	};

	if (valid & FUSE_SET_ATTR_MODE)
		change.what |= META_SET_MODE;
	if (valid & FUSE_SET_ATTR_UID)
		change.what |= META_SET_UID;
	if (valid & FUSE_SET_ATTR_GID)
		change.what |= META_SET_GID;
	if (valid & FUSE_SET_ATTR_ATIME)
		change.what |= META_SET_ATIME;
	/* A truncate sets the time by itself, without a writeback. */
	if (valid & FUSE_SET_ATTR_MTIME &&
	    !(valid & FUSE_SET_ATTR_SIZE && valid & FUSE_SET_ATTR_MTIME_NOW))
		change.what |= META_SET_MTIME;
	return change;
}

static void op_setattr(fuse_req_t req, fuse_ino_t ino, struct stat *st,
		       int valid, struct fuse_file_info *fi)
{
	struct meta_change change = to_change(st, valid);
	struct fs *fs = fuse_req_userdata(req);
	struct node *node = request_node(req, ino);
	int ret;

	if (!node)
		return;
	ret = setid_on_setattr(req, node, valid, &change);
	if (!ret && valid & FUSE_SET_ATTR_SIZE)
		ret = file_truncate(fs, node, st->st_size);
	if (!ret && (change.what || !valid))
		ret = file_setattr(fs, node, &change);
	if (ret)
		fuse_reply_err(req, -ret);
	else
		reply_attr(req, node, false);
}

static void op_readlink(fuse_req_t req, fuse_ino_t ino)
{
	struct fs *fs = fuse_req_userdata(req);
	char target[META_TARGET_MAX + 1];
	int ret = meta_readlink(fs->meta, ino, target);

	if (ret)
		fuse_reply_err(req, -ret);
	else
		fuse_reply_readlink(req, target);
}

/* There is no fixed number of inodes, which zeros say. */
static void op_statfs(fuse_req_t req, fuse_ino_t ino)
{
	struct fs *fs = fuse_req_userdata(req);
	struct client_usage usage;
	struct statvfs st = {
		.f_bsize = STAT_BLOCK,
		.f_frsize = STAT_BLOCK,
		.f_namemax = META_NAME_MAX,
	};

	/* umount asks too, and must work with every server down. */
	if (!client_usage(fs->client, &usage)) {
		st.f_blocks = usage.total_bytes / fs->replicas / STAT_BLOCK;
		st.f_bfree = usage.free_bytes / fs->replicas / STAT_BLOCK;
		st.f_bavail = st.f_bfree;
	}
	ledger_note_usage(fs->ledger, &st);
	fuse_reply_statfs(req, &st);
}

static void op_ioctl(fuse_req_t req, fuse_ino_t ino, unsigned int cmd,
		     void *arg, struct fuse_file_info *fi, unsigned int flags,
		     const void *in, size_t in_size, size_t out_size)
{
	struct mount_counters counters;
	int ret = -ENOTTY;

	if (cmd == MOUNT_IOC_COUNTERS && out_size == sizeof(counters))
		ret = counters_gather(fuse_req_userdata(req), &counters);
	if (ret)
		fuse_reply_err(req, -ret);
	else
		fuse_reply_ioctl(req, 0, &counters, sizeof(counters));
}

void ops_add_inode(struct fuse_lowlevel_ops *ops)
{
	ops->forget = op_forget;
	ops->getattr = op_getattr;
	ops->setattr = op_setattr;
	ops->readlink = op_readlink;
	ops->statfs = op_statfs;
	ops->ioctl = op_ioctl;
}
