/* SPDX-License-Identifier: GPL-2.0 */
/* The threads that serve kio.ko's upcalls, on the fast path. */
#ifndef USER_MOUNT_UPCALLS_H
#define USER_MOUNT_UPCALLS_H

#include "user/mount/fs.h"

struct upcalls;

int upcalls_start(struct fs *fs, struct upcalls **upcalls);

/* Writeback may wait for an upcall, so stop them after the last one. */
void upcalls_stop(struct upcalls *upcalls);

#endif
