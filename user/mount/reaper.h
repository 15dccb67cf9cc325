/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The thread that retires forgotten files. A FORGET must not wait for a server:
 * libfuse starts no other worker while one handles it.
 */
#ifndef USER_MOUNT_REAPER_H
#define USER_MOUNT_REAPER_H

#include "user/mount/fs.h"

int reaper_start(struct fs *fs);

/* Drops @count of the kernel's references to @node. */
void reaper_forget(struct fs *fs, struct node *node, u64 count);

/*
 * Retires every node, once requests have ended. -EIO if writes may have been
 * lost, now or at an earlier FORGET.
 */
int reaper_stop(struct fs *fs);

#endif
