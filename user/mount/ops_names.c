// SPDX-License-Identifier: GPL-2.0
/* Requests about directories and the names in them. */
#include <stdlib.h>

#include "user/mount/file.h"
#include "user/mount/ops.h"

static void reply_entry(fuse_req_t req, int error,
			const struct fuse_entry_param *entry)
{
	struct fs *fs = fuse_req_userdata(req);

	if (error)
		fuse_reply_err(req, -error);
	else if (fuse_reply_entry(req, entry))
		entry_forget(fs, entry->ino, 1);
}

/* A missing name is not cached: another mount may make it at any time. */
static void op_lookup(fuse_req_t req, fuse_ino_t dir, const char *name)
{
	struct fs *fs = fuse_req_userdata(req);
	struct fuse_entry_param entry;
	struct meta_inode inode;
	u64 ino;
	int ret = meta_lookup_ino(fs->meta, dir, name, &ino) ?:
			  entry_prepare(fs, ino, &entry);

	/* Only a transaction can tell another mount's removal from damage. */
	if (ret == -ESTALE)
		ret = meta_lookup(fs->meta, dir, name, &inode) ?:
			      entry_prepare(fs, inode.ino, &entry);
	reply_entry(req, ret, &entry);
}

static int create_nameless(struct fs *fs, u64 dir, const struct meta_new *spec,
			   struct fuse_entry_param *entry)
{
	struct meta_inode inode;
	int ret = meta_tmpfile(fs->meta, dir, spec, &inode);

	if (ret)
		return ret;
	ret = entry_prepare_new(fs, &inode, entry);
	file_adopt_orphan(fs, inode.ino);
	return ret;
}

int entry_create(fuse_req_t req, u64 dir, const char *name,
		 struct meta_new *spec, struct fuse_entry_param *entry)
{
	struct fs *fs = fuse_req_userdata(req);
	struct meta_inode inode;

	spec->uid = fuse_req_ctx(req)->uid;
	spec->gid = fuse_req_ctx(req)->gid;
	spec->umask = fuse_req_ctx(req)->umask;
	if (!name)
		return create_nameless(fs, dir, spec, entry);
	return meta_create(fs->meta, dir, name, spec, &inode) ?:
		       entry_prepare_new(fs, &inode, entry);
}

static void make(fuse_req_t req, u64 dir, const char *name,
		 struct meta_new spec)
{
	struct fuse_entry_param entry;

	reply_entry(req, entry_create(req, dir, name, &spec, &entry), &entry);
}

static void op_mknod(fuse_req_t req, fuse_ino_t dir, const char *name,
		     mode_t mode, dev_t rdev)
{
	make(req, dir, name, (struct meta_new){ .mode = mode, .rdev = rdev });
}

static void op_mkdir(fuse_req_t req, fuse_ino_t dir, const char *name,
		     mode_t mode)
{
	make(req, dir, name, (struct meta_new){ .mode = S_IFDIR | mode });
}

static void op_symlink(fuse_req_t req, const char *target, fuse_ino_t dir,
		       const char *name)
{
	make(req, dir, name,
	     (struct meta_new){ .mode = S_IFLNK | 0777, .target = target });
}

static void op_link(fuse_req_t req, fuse_ino_t ino, fuse_ino_t dir,
		    const char *name)
{
	struct fs *fs = fuse_req_userdata(req);
	struct fuse_entry_param entry;
	struct meta_inode inode;
	int ret = meta_link(fs->meta, ino, dir, name, &inode);

	if (!ret)
		file_disown_orphan(fs, ino);
	reply_entry(req, ret ?: entry_prepare(fs, ino, &entry), &entry);
}

static void reply_removal(fuse_req_t req, int error, u64 orphan)
{
	if (orphan)
		file_adopt_orphan(fuse_req_userdata(req), orphan);
	fuse_reply_err(req, -error);
}

static void op_unlink(fuse_req_t req, fuse_ino_t dir, const char *name)
{
	struct fs *fs = fuse_req_userdata(req);
	u64 orphan;
	int ret = meta_unlink(fs->meta, dir, name, &orphan);

	reply_removal(req, ret, orphan);
}

static void op_rmdir(fuse_req_t req, fuse_ino_t dir, const char *name)
{
	struct fs *fs = fuse_req_userdata(req);
	u64 orphan;
	int ret = meta_rmdir(fs->meta, dir, name, &orphan);

	reply_removal(req, ret, orphan);
}

static void op_rename(fuse_req_t req, fuse_ino_t dir, const char *name,
		      fuse_ino_t new_dir, const char *new_name,
		      unsigned int flags)
{
	struct meta_move move = {
		.dir = dir,
		.name = name,
		.new_dir = new_dir,
		.new_name = new_name,
		.flags = flags,
		.uid = fuse_req_ctx(req)->uid,
		.gid = fuse_req_ctx(req)->gid,
	};
	struct fs *fs = fuse_req_userdata(req);
	u64 orphan;
	int ret = meta_rename(fs->meta, &move, &orphan);

	reply_removal(req, ret, orphan);
}

struct listing {
	fuse_req_t req;
	char *buf;
	size_t size;
	size_t used;
};

static bool take_entry(void *arg, const struct meta_entry *entry)
{
	struct stat st = { .st_ino = entry->ino, .st_mode = entry->type };
	struct listing *listing = arg;
	size_t room = listing->size - listing->used;
	size_t len = fuse_add_direntry(listing->req,
				       listing->buf + listing->used, room,
				       entry->name, &st, entry->cookie);

	if (len > room)
		return false;
	listing->used += len;
	return true;
}

static void op_readdir(fuse_req_t req, fuse_ino_t dir, size_t size, off_t pos,
		       struct fuse_file_info *fi)
{
	struct listing listing = { req, malloc(size), size, 0 };
	struct fs *fs = fuse_req_userdata(req);
	int ret = -ENOMEM;

	if (listing.buf)
		ret = meta_readdir(fs->meta, dir, pos, take_entry, &listing);
	if (ret)
		fuse_reply_err(req, -ret);
	else
		fuse_reply_buf(req, listing.buf, listing.used);
	free(listing.buf);
}

/* The entries that fit in a reply. Their inodes are read after the listing. */
struct plus_listing {
	struct listing reply;
	size_t promised;
	u32 nr;
	struct meta_entry entries[];
};

static size_t plus_size(fuse_req_t req, const char *name)
{
	return fuse_add_direntry_plus(req, NULL, 0, name, NULL, 0);
}

static bool take_plus_entry(void *arg, const struct meta_entry *entry)
{
	struct plus_listing *plus = arg;

	plus->promised += plus_size(plus->reply.req, entry->name);
	if (plus->promised > plus->reply.size)
		return false;
	plus->entries[plus->nr++] = *entry;
	return true;
}

/*
 * Clears @entry->ino unless it has counted a reference. The kernel takes none
 * for "." and "..", nor for a name without attributes.
 */
static void add_plus_entry(struct listing *reply, struct meta_entry *entry)
{
	struct fs *fs = fuse_req_userdata(reply->req);
	struct fuse_entry_param param = {
		.attr = { .st_ino = entry->ino, .st_mode = entry->type },
	};

	if (!strcmp(entry->name, ".") || !strcmp(entry->name, "..") ||
	    entry_prepare(fs, entry->ino, &param))
		entry->ino = 0;
	reply->used +=
		fuse_add_direntry_plus(reply->req, reply->buf + reply->used,
				       reply->size - reply->used, entry->name,
				       &param, entry->cookie);
}

static void reply_plus(struct fs *fs, struct plus_listing *plus)
{
	for (u32 i = 0; i < plus->nr; i++)
		add_plus_entry(&plus->reply, &plus->entries[i]);
	if (!fuse_reply_buf(plus->reply.req, plus->reply.buf, plus->reply.used))
		return;
	for (u32 i = 0; i < plus->nr; i++)
		if (plus->entries[i].ino)
			entry_forget(fs, plus->entries[i].ino, 1);
}

static void op_readdirplus(fuse_req_t req, fuse_ino_t dir, size_t size,
			   off_t pos, struct fuse_file_info *fi)
{
	size_t most = size / plus_size(req, "");
	struct plus_listing *plus =
		malloc(sizeof(*plus) + most * sizeof(*plus->entries));
	struct fs *fs = fuse_req_userdata(req);
	char *buf = malloc(size);
	int ret = -ENOMEM;

	if (plus && buf) {
		*plus = (struct plus_listing){ .reply = { req, buf, size, 0 } };
		ret = meta_readdir(fs->meta, dir, pos, take_plus_entry, plus);
	}
	if (ret)
		fuse_reply_err(req, -ret);
	else
		reply_plus(fs, plus);
	free(buf);
	free(plus);
}

static void op_fsyncdir(fuse_req_t req, fuse_ino_t dir, int datasync,
			struct fuse_file_info *fi)
{
	struct fs *fs = fuse_req_userdata(req);

	fuse_reply_err(req, -meta_sync(fs->meta));
}

void ops_add_names(struct fuse_lowlevel_ops *ops)
{
	ops->lookup = op_lookup;
	ops->mknod = op_mknod;
	ops->mkdir = op_mkdir;
	ops->symlink = op_symlink;
	ops->link = op_link;
	ops->unlink = op_unlink;
	ops->rmdir = op_rmdir;
	ops->rename = op_rename;
	ops->readdir = op_readdir;
	ops->readdirplus = op_readdirplus;
	ops->fsyncdir = op_fsyncdir;
}
