/* SPDX-License-Identifier: GPL-2.0 */
/* Asking a mount's monitor. Even a failure is explained without a FUSE request. */
#ifndef USER_MOUNT_MONITOR_CLIENT_H
#define USER_MOUNT_MONITOR_CLIENT_H

#include "user/metrics/snapshot.h"

/*
 * Gets a snapshot of the mount at @path that was taken during the call.
 * @snapshot is as in snapshot_read().
 */
int monitor_fetch(const char *path, struct snapshot *snapshot,
		  struct error *err);

#endif
