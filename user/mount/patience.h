/* SPDX-License-Identifier: GPL-2.0 */
/* How long the daemon's threads wait for a metadata store that is away. */
#ifndef USER_MOUNT_PATIENCE_H
#define USER_MOUNT_PATIENCE_H

#include "user/mount/fs.h"

/* This thread waits until the mount has ended, and its timeout has passed. */
void patience_of_mount(struct fs *fs);

/* The same, or until the task @pid is killed. */
void patience_of_caller(struct fs *fs, pid_t pid);

#endif
