/* SPDX-License-Identifier: GPL-2.0 */
/* The daemon's side of riofs stats. */
#ifndef USER_MOUNT_COUNTERS_H
#define USER_MOUNT_COUNTERS_H

#include <sys/ioctl.h>

#include "uapi/kio.h"
#include "user/mount/fs.h"
#include "user/mount/mount.h"

/* On any directory of a mount. */
#define MOUNT_IOC_COUNTERS _IOR(KIO_IOC_MAGIC, 0x60, struct mount_counters)

int counters_gather(struct fs *fs, struct mount_counters *counters);
/* The same, but for those that would wait for the metadata store. */
int counters_gather_own(struct fs *fs, struct mount_counters *counters);
/* Only kio.ko's share, which outlives a daemon. */
int counters_add_kernel(struct fs *fs, struct mount_counters *counters);

#endif
