/* SPDX-License-Identifier: GPL-2.0 */
/*
 * When a file loses its set-id bits and its capabilities. The kernel decides
 * most of it, and removes security.capability by a request of its own.
 */
#ifndef USER_MOUNT_SETID_H
#define USER_MOUNT_SETID_H

#include "user/mount/ops.h"

/* Adds to @change what a SETATTR with the bits @valid takes away. */
int setid_on_setattr(fuse_req_t req, struct node *node, int valid,
		     struct meta_change *change);

/* For the writes that the kernel sends without a look at the file's mode. */
int setid_on_direct_write(fuse_req_t req, struct node *node);

#endif
