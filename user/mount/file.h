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

/*
 * For what a read or a write asks on its way. While the store is away, these
 * give the inode as it was last seen. The first includes the writes.
 */
int file_getattr_for_io(struct fs *fs, struct node *node,
			struct meta_inode *inode);
int file_peek(struct fs *fs, struct node *node, struct meta_inode *inode);

/* This mount has set an extended attribute, which file_peek() must not hide. */
void file_note_xattr(struct fs *fs, u64 ino);

/* Anything but the size. */
int file_setattr(struct fs *fs, struct node *node,
		 const struct meta_change *change);

/* What the kernel has cached from before another mount's changes. */
struct file_staleness {
	bool attributes;
	bool pages;
	u64 version; /* for file_note_dropped() */
};

enum file_access {
	FILE_READ,
	FILE_WRITE,
	FILE_WRITE_NEW, /* it was just created, with its claim */
};

int file_open(struct fs *fs, struct node *node, enum file_access access,
	      struct file_staleness *stale);

/* The same check of an open file. The caller drops stale pages, and says so. */
int file_revalidate(struct fs *fs, struct node *node,
		    struct file_staleness *stale);
void file_note_dropped(struct node *node, const struct file_staleness *stale);

/* Shows other mounts the writes so far. A lost one is left for the next close. */
int file_publish(struct fs *fs, struct node *node);

bool file_has_writers(struct node *node);

/* A writer's end: the first can be repeated, and the second is quick. */
void file_end_writes(struct fs *fs, struct node *node);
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

/* After CLIENT_STALE: 0 if the write is to be sent again. *@deadline_ms starts at 0. */
int file_outlast_cut(struct fs *fs, struct node *node, u64 *deadline_ms);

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
