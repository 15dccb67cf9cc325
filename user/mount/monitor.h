/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a mount shows riofs top, riofs metrics and Prometheus. It uses neither
 * FUSE, whose threads may all be stuck, nor the metadata store, nor any server.
 */
#ifndef USER_MOUNT_MONITOR_H
#define USER_MOUNT_MONITOR_H

#include "user/metrics/snapshot.h"

struct fs;

/* Takes the port of the option "metrics", before there is a mount to undo. */
int monitor_open(struct fs *fs, const char *mountpoint, struct error *err);

/* Once it is mounted, and its data path is settled. */
int monitor_start(struct fs *fs);

/* Undoes both, and can be repeated. */
void monitor_close(struct fs *fs);

/* Asks the daemon of the mount at @path. @snapshot is as in snapshot_read(). */
int monitor_fetch(const char *path, struct snapshot *snapshot,
		  struct error *err);

#endif
