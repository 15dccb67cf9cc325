// SPDX-License-Identifier: GPL-2.0
#include "user/mount/setid.h"

#include "user/mount/caller.h"
#include "user/mount/file.h"

/* Without group execution, the set-group-id bit stays for the group's own. */
static u32 drops(fuse_req_t req, const struct meta_inode *inode)
{
	u32 what = inode->mode & S_ISUID ? META_DROP_SUID : 0;

	if (S_ISDIR(inode->mode))
		return 0;
	if (inode->mode & S_ISGID &&
	    (inode->mode & 0010 || !caller_keeps_sgid(req, inode->gid)))
		what |= META_DROP_SGID;
	return what;
}

/* The kernel lets anybody's chown(-1, -1) through, and it looks like a write. */
static bool may_drop(fuse_req_t req, struct node *node,
		     const struct meta_inode *inode)
{
	return file_has_writers(node) || fuse_req_ctx(req)->uid == inode->uid ||
	       caller_capable(req, CAP_FOWNER);
}

int setid_on_setattr(fuse_req_t req, struct node *node, int valid,
		     struct meta_change *change)
{
	struct fs *fs = fuse_req_userdata(req);
	struct meta_inode inode;
	u32 what;
	int ret;

	/* An empty request comes before a write to a set-id file. */
	if (valid && !(valid & (FUSE_SET_ATTR_KILL_SUID | FUSE_SET_ATTR_UID |
				FUSE_SET_ATTR_GID)))
		return 0;
	ret = meta_get(fs->meta, node->ino, &inode);
	if (ret)
		return ret;
	what = drops(req, &inode);
	if (what && !valid && !may_drop(req, node, &inode))
		return -EPERM;
	change->what |= what;
	return 0;
}

int setid_on_direct_write(fuse_req_t req, struct node *node)
{
	struct fs *fs = fuse_req_userdata(req);
	struct meta_change change = {};
	struct meta_inode inode;
	int ret = file_peek(fs, node, &inode);

	if (!ret && inode.has_xattrs)
		ret = meta_remove_xattr(fs->meta, node->ino,
					"security.capability");
	if (ret && ret != -ENODATA)
		return ret;
	change.what = drops(req, &inode);
	if (!change.what || caller_capable(req, CAP_FSETID))
		return 0;
	return file_setattr(fs, node, &change);
}
