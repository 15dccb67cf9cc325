/* SPDX-License-Identifier: GPL-2.0 */
#ifndef USER_MOUNT_PASSTHROUGH_H
#define USER_MOUNT_PASSTHROUGH_H

#include "user/util/error.h"

/*
 * Fails if the kernel or libfuse is too old for FUSE passthrough, so that loading
 * kio.ko would not help. A kernel that is only built without it says so at INIT.
 */
int passthrough_check(struct error *err);

/*
 * Fails if the kernel's release or its config in /boot rules the fast path out. That
 * is hearsay, so a mount asks only once kio.ko has failed to load.
 */
int passthrough_check_release(struct error *err);

#endif
