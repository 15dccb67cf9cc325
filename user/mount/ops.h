/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The FUSE requests. A node id is the inode number. The kernel has checked
 * permissions. A request that has no handler gets ENOSYS, after which the kernel
 * stops asking: that is the right answer for copy_file_range and poll.
 */
#ifndef USER_MOUNT_OPS_H
#define USER_MOUNT_OPS_H

#include "user/mount/fs.h"
#include "user/mount/libfuse.h"

/* Each fills in its share of the handlers. */
void ops_add_inode(struct fuse_lowlevel_ops *ops);
void ops_add_names(struct fuse_lowlevel_ops *ops);
void ops_add_data(struct fuse_lowlevel_ops *ops);
void ops_add_locks(struct fuse_lowlevel_ops *ops);
void ops_add_xattr(struct fuse_lowlevel_ops *ops);

/*
 * The node that a request names, or NULL after replying. The kernel keeps its
 * reference until the reply, so the node may be used until then.
 */
struct node *request_node(fuse_req_t req, fuse_ino_t ino);

/* Fills @entry, and counts the reference that it will give the kernel. */
int entry_prepare(struct fs *fs, u64 ino, struct fuse_entry_param *entry);

/* The same for an inode that was just made, and so has no writes to merge. */
int entry_prepare_new(struct fs *fs, const struct meta_inode *inode,
		      struct fuse_entry_param *entry);

/* Takes references back: on FORGET, or when a reply did not arrive. */
void entry_forget(struct fs *fs, u64 ino, u64 count);

/* The rest of a FLUSH, and of a RELEASE, that has had its answer. */
void handle_flush(struct fs *fs, u64 ino, u64 handle, u64 owner);
void handle_release(struct fs *fs, u64 ino, u64 handle);

/*
 * Makes an inode that the caller of @req owns, and prepares its entry. Without a
 * @name it is a temporary file.
 */
int entry_create(fuse_req_t req, u64 dir, const char *name,
		 struct meta_new *spec, struct fuse_entry_param *entry);

#endif
