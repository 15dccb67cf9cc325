/* SPDX-License-Identifier: GPL-2.0 */
/*
 * This mount's claims in the metadata: one on each file that it has open for
 * writing. A claim lingers after the close, so that dropping it shares a commit
 * with many others, and another open costs none.
 */
#ifndef USER_MOUNT_CLAIMS_H
#define USER_MOUNT_CLAIMS_H

#include "user/mount/node.h"

struct fs;

struct claims {
	pthread_mutex_t lock; /* inside a node's io_lock */
	struct list_head idle; /* has a reference to each node */
};

void claims_init(struct claims *claims);

/*
 * The claim is stable on return, and so is the file. The caller holds the
 * io_lock, and calls claim_release() whatever the result. @recorded says that
 * the file was created with its claim.
 */
int claim_take(struct fs *fs, struct node *node, bool recorded);

/* Unless all is @committed, the claim stays for whoever outlives this mount. */
void claim_release(struct fs *fs, struct node *node, bool committed);

void claims_drop_idle(struct fs *fs);

#endif
