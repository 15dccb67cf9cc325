/* SPDX-License-Identifier: GPL-2.0 */
/* A file handle: these flags, below the number of the request that opened it. */
#ifndef USER_MOUNT_HANDLE_H
#define USER_MOUNT_HANDLE_H

#define HANDLE_WRITABLE 1U
#define HANDLE_DIRECT 2U /* FUSE leaves O_SYNC and set-id bits to us */
#define HANDLE_FLAG_BITS 2

#endif
