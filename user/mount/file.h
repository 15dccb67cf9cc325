/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Keeps the metadata and the data path in step, the same way on both paths.
 * The caller has a reference to the node, and holds none of its locks.
 */
#ifndef USER_MOUNT_FILE_H
#define USER_MOUNT_FILE_H

#include "user/mount/fs.h"

/* For any kind of inode. Includes this mount's uncommitted writes. */
int file_getattr(struct fs *fs, struct node *node, struct meta_inode *inode);

/* Anything but the size. */
int file_setattr(struct fs *fs, struct node *node,
		 const struct meta_change *change);

int file_truncate(struct fs *fs, struct node *node, u64 size);

/* Never shrinks. -ENOSPC if the servers could not hold @len more bytes. */
int file_allocate(struct fs *fs, struct node *node, u64 pos, u64 len);

/* What the kernel has cached from before another mount's changes. */
struct file_staleness {
	bool attributes;
	bool pages;
};

int file_open(struct fs *fs, struct node *node, bool writable,
	      struct file_staleness *stale);

bool file_has_writers(struct node *node);

void file_release(struct fs *fs, struct node *node, bool writable);

/*
 * close and fsync. Every close reports a lost write, until an fsync has, or the
 * last writer has gone: the close of a copy must not hide it from its writer.
 */
int file_sync(struct fs *fs, struct node *node, enum data_sync how);

/* The rest of an fsync, when the data path has flushed by itself. */
int file_commit_flushed(struct fs *fs, struct node *node);

/* Tells the data path what the metadata says now. */
int file_refresh(struct fs *fs, struct node *node);

/* Only the generation, and without waiting. */
int file_unblock_writes(struct fs *fs, struct node *node);

/* A refresh, if the file is open and @inode shows another mount's commit. */
void file_follow(struct fs *fs, struct node *node,
		 const struct meta_inode *inode);

/* Takes over the hold on an inode that has lost its last name. */
void file_adopt_orphan(struct fs *fs, u64 ino);

/* Ends that, if the inode was adopted: it has been given a name. */
void file_disown_orphan(struct fs *fs, u64 ino);

/*
 * Writes back, flushes if @flush, and detaches. The caller holds the io_lock.
 * It waits for servers only if the node is attached.
 */
int file_retire(struct fs *fs, struct node *node, bool flush);

#endif
