/* SPDX-License-Identifier: GPL-2.0 */
#ifndef USER_MOUNT_PASSTHROUGH_H
#define USER_MOUNT_PASSTHROUGH_H

#include "user/util/error.h"

/*
 * Fails if the kernel or libfuse is too old for FUSE passthrough, so that loading
 * kio.ko would not help. A kernel that is only built without it says so at INIT.
 */
int passthrough_check(struct error *err);

#endif
