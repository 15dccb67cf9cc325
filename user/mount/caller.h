/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What FUSE does not tell of a request's sender. It comes from /proc, so ask
 * only when the answer matters. If /proc cannot say, root has every capability,
 * and nobody has a second group.
 */
#ifndef USER_MOUNT_CALLER_H
#define USER_MOUNT_CALLER_H

#include <linux/capability.h>

#include "user/mount/ops.h"

bool caller_capable(fuse_req_t req, int capability);

/* Whether the caller may leave the set-group-id bit on a file of group @gid. */
bool caller_keeps_sgid(fuse_req_t req, u32 gid);

#endif
