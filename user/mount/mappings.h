/* SPDX-License-Identifier: GPL-2.0 */
/*
 * On the fast path a mapping outlives FUSE's open file, and its end is not
 * announced. So a file that is mapped at its last close gets another hold, which
 * lasts until a look finds it unmapped.
 */
#ifndef USER_MOUNT_MAPPINGS_H
#define USER_MOUNT_MAPPINGS_H

#include "user/mount/node.h"

struct fs;

struct mappings {
	pthread_mutex_t lock; /* outside a node's lock */
	struct list_head held; /* has a reference to each node, and a hold */
};

void mappings_init(struct mappings *mappings);

/* Takes over one of the caller's holds on @node, if it returns true. */
bool mappings_adopt(struct fs *fs, struct node *node);

bool mappings_have(struct fs *fs, struct node *node);
void mappings_drop_ended(struct fs *fs);

#endif
