/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Clearing up after dead mounts, in the collector's thread. A mount that only
 * seems dead may still write. So it is fenced on a file's servers before that
 * file's size is recovered, or its locks are released.
 */
#ifndef USER_MOUNT_RECOVERY_H
#define USER_MOUNT_RECOVERY_H

#include "user/mount/fs.h"

/* Returns false if it lives. What fails is logged, and left for the next time. */
bool recover_if_dead(struct fs *fs, u64 mount);

void recover_dead_mounts(struct fs *fs);

/* Only those that follow ours in the ring of ids, up to one that lives. */
void recover_dead_neighbours(struct fs *fs);

#endif
