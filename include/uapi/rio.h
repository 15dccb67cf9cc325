/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * /dev/rio: a listener's end of one local link with a client in the kernel.
 *
 * Anybody may open it. RIO_IOC_ATTACH needs the ticket that the kernel has sent to
 * the listener's socket. After that the descriptor does this:
 *
 *   mmap()        the rings: struct rio_shared
 *   poll()        readable unless we have asked for the bell in our ring, and
 *                 the kernel has not rung it since
 *   RIO_IOC_BELL  rings the kernel's bell
 *   pread()       from lent memory, at RIO_KEY_POSITION(); all or nothing
 *   pwrite()      to lent memory, likewise
 *
 * Beyond what a key lends, the last two give EACCES.
 */
#ifndef _UAPI_RIO_LOCAL_H
#define _UAPI_RIO_LOCAL_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define RIO_DEVICE "/dev/rio"

/* Keys are below 2^31, and a range's address is its offset. */
#define RIO_KEY_POSITION(key, offset) ((__s64)(key) << 32 | (__u32)(offset))

struct rio_attach {
	__u8 ticket[16];
};

#define RIO_IOC_MAGIC 0xbb

/* ENOENT if no link waits with that ticket; EBUSY for a second attach. */
#define RIO_IOC_ATTACH _IOW(RIO_IOC_MAGIC, 0x60, struct rio_attach)
#define RIO_IOC_BELL _IO(RIO_IOC_MAGIC, 0x61)

#endif
