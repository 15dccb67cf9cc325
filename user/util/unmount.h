/* SPDX-License-Identifier: GPL-2.0 */
#ifndef USER_UTIL_UNMOUNT_H
#define USER_UTIL_UNMOUNT_H

#include <stdbool.h>

/* For root, or the user who mounted it. Returns 0 or a negative errno. */
int unmount_fuse(const char *path, bool lazy);

#endif
