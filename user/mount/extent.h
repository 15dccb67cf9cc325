/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which parts of a file have data: its size and its holes. The caller has a
 * reference to the node, and holds none of its locks.
 */
#ifndef USER_MOUNT_EXTENT_H
#define USER_MOUNT_EXTENT_H

#include "user/mount/fs.h"

int file_truncate(struct fs *fs, struct node *node, u64 size);

/*
 * fallocate(2) on an open file. It reserves nothing, and gives -ENOSPC if the
 * servers could not hold what the file grows by.
 */
int file_allocate(struct fs *fs, struct node *node, int mode, u64 pos, u64 len);

/* lseek(2) to data or to a hole, on an open file. */
off_t file_seek(struct fs *fs, struct node *node, off_t pos, bool hole);

#endif
