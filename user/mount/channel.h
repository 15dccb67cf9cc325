/* SPDX-License-Identifier: GPL-2.0 */
/* /dev/fuse below libfuse, for what a takeover needs and libfuse does not tell. */
#ifndef USER_MOUNT_CHANNEL_H
#define USER_MOUNT_CHANNEL_H

#include "user/mount/fs.h"

/* The session reads and writes @fd through us from now on, and owns it. */
int channel_attach(struct fs *fs, int fd);

/* Answers INIT, the first request. Says whether the kernel can resend requests. */
int channel_negotiate(struct fs *fs, bool *resends);

/* Gives libfuse the INIT in the ledger, whose answer goes nowhere. */
int channel_renegotiate(struct fs *fs);

#endif
