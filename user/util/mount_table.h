/* SPDX-License-Identifier: GPL-2.0 */
/* What is mounted where. It asks no file system, so none can hang it. */
#ifndef USER_UTIL_MOUNT_TABLE_H
#define USER_UTIL_MOUNT_TABLE_H

#define MOUNT_TABLE "/proc/self/mounts"

struct mount_type {
	char text[64];
};

/*
 * Returns 1 and the type of the topmost mount at the real path @path, 0 if there
 * is none, or a negative errno.
 */
int mount_table_find(const char *path, struct mount_type *type);

#endif
