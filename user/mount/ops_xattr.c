// SPDX-License-Identifier: GPL-2.0
/* Requests about extended attributes, among them ACLs. */
#include <stdlib.h>
#include <sys/xattr.h>

#include "user/meta/acl.h"
#include "user/mount/caller.h"
#include "user/mount/file.h"

#define TRUSTED_PREFIX "trusted."

static struct meta *count_request(fuse_req_t req)
{
	struct fs *fs = fuse_req_userdata(req);

	fs->xattr_requests++;
	return fs->meta;
}

/* A @size of 0 asks only for the length. */
static void reply_bytes(fuse_req_t req, const char *buf, size_t size, int len)
{
	if (len < 0)
		fuse_reply_err(req, -len);
	else if (size)
		fuse_reply_buf(req, buf, len);
	else
		fuse_reply_xattr(req, len);
}

/* The kernel asks before a write, which must go on while the store is away. */
static bool lacks_capabilities(struct fs *fs, u64 ino)
{
	struct node *node = node_find(&fs->nodes, ino);
	struct meta_inode inode;
	bool lacks;

	if (!node)
		return false;
	lacks = file_has_writers(node) && !file_peek(fs, node, &inode) &&
		!inode.has_xattrs;
	node_put(&fs->nodes, node);
	return lacks;
}

static void op_getxattr(fuse_req_t req, fuse_ino_t ino, const char *name,
			size_t size)
{
	struct meta *meta = count_request(req);
	char *buf;

	if (!strcmp(name, "security.capability") &&
	    lacks_capabilities(fuse_req_userdata(req), ino)) {
		fuse_reply_err(req, ENODATA);
		return;
	}
	buf = malloc(size ?: 1);
	reply_bytes(req, buf, size,
		    buf ? meta_get_xattr(meta, ino, name, buf, size) : -ENOMEM);
	free(buf);
}

struct name_list {
	fuse_req_t req;
	char *buf;
	size_t size;
	size_t used;
	bool asked; /* then the next is valid */
	bool sees_trusted;
};

static bool is_visible(struct name_list *list, const char *name)
{
	if (strncmp(name, TRUSTED_PREFIX, strlen(TRUSTED_PREFIX)))
		return true;
	if (!list->asked)
		list->sees_trusted = caller_capable(list->req, CAP_SYS_ADMIN);
	list->asked = true;
	return list->sees_trusted;
}

static int add_name(void *arg, const struct meta_xattr *xattr)
{
	size_t len = strlen(xattr->name) + 1;
	struct name_list *list = arg;

	if (!is_visible(list, xattr->name))
		return 0;
	if (list->size && len > list->size - list->used)
		return -ERANGE;
	if (list->size)
		memcpy(list->buf + list->used, xattr->name, len);
	list->used += len;
	return 0;
}

static void op_listxattr(fuse_req_t req, fuse_ino_t ino, size_t size)
{
	struct name_list list = {
		.req = req,
		.buf = malloc(size ?: 1),
		.size = size,
	};
	struct meta *meta = count_request(req);
	int ret = -ENOMEM;

	if (list.buf)
		ret = meta_list_xattrs(meta, ino, add_name, &list);
	reply_bytes(req, list.buf, size, ret ?: (int)list.used);
	free(list.buf);
}

static void op_setxattr(fuse_req_t req, fuse_ino_t ino, const char *name,
			const char *value, size_t size, int flags)
{
	u32 how = (flags & XATTR_CREATE ? META_XATTR_CREATE : 0) |
		  (flags & XATTR_REPLACE ? META_XATTR_REPLACE : 0);
	struct meta_xattr xattr = { name, value, size };
	struct meta *meta = count_request(req);
	struct meta_inode inode;
	int ret = 0;

	/* The kernel knows whether the bit must go, but libfuse drops its flag. */
	if (!strcmp(name, ACL_ACCESS_NAME)) {
		ret = meta_get(meta, ino, &inode);
		if (!ret && inode.mode & S_ISGID &&
		    !caller_keeps_sgid(req, inode.gid))
			how |= META_XATTR_DROP_SGID;
	}
	ret = ret ?: meta_set_xattr(meta, ino, &xattr, how);
	file_note_xattr(fuse_req_userdata(req), ino);
	fuse_reply_err(req, -ret);
}

static void op_removexattr(fuse_req_t req, fuse_ino_t ino, const char *name)
{
	fuse_reply_err(req, -meta_remove_xattr(count_request(req), ino, name));
}

void ops_add_xattr(struct fuse_lowlevel_ops *ops)
{
	ops->getxattr = op_getxattr;
	ops->listxattr = op_listxattr;
	ops->setxattr = op_setxattr;
	ops->removexattr = op_removexattr;
}
