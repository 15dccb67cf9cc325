/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel's FUSE protocol, as of 7.40. The kernel that runs the program may be
 * newer than the headers that built it.
 */
#ifndef USER_MOUNT_FUSE_ABI_H
#define USER_MOUNT_FUSE_ABI_H

#include <linux/fuse.h>
#include <sys/ioctl.h>

#ifndef FUSE_HAS_RESEND
#define FUSE_HAS_RESEND (1ULL << 39)
#define FUSE_UNIQUE_RESEND (1ULL << 63)
#define FUSE_NOTIFY_RESEND 7
#endif

#ifndef FUSE_DEV_IOC_BACKING_OPEN
struct fuse_backing_map {
	int32_t fd;
	uint32_t flags;
	uint64_t padding;
};

#define FUSE_DEV_IOC_BACKING_OPEN \
	_IOW(FUSE_DEV_IOC_MAGIC, 1, struct fuse_backing_map)
#define FUSE_DEV_IOC_BACKING_CLOSE _IOW(FUSE_DEV_IOC_MAGIC, 2, uint32_t)
#endif

#endif
