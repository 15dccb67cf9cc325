/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a mount shows riofs top, riofs metrics and Prometheus. It uses neither
 * FUSE, whose threads may all be stuck, nor the metadata store, nor any server.
 */
#ifndef USER_MOUNT_MONITOR_H
#define USER_MOUNT_MONITOR_H

#define MONITOR_SOCKET "monitor"

struct error;
struct fs;

/* Takes the port of the option "metrics", before there is a mount to undo. */
int monitor_open(struct fs *fs, const char *mountpoint, struct error *err);

/* Once it is mounted, and its data path is settled. */
int monitor_start(struct fs *fs);

/* Undoes both. A client can delay it, so it comes after the last flush. */
void monitor_close(struct fs *fs);

#endif
