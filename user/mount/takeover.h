/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Taking a mount over from the keeper of a dead daemon. Up to takeover_commit()
 * the keeper stays in charge: a failure leaves the mount to the next try, which
 * will use the same sequences. So no mutation may go to a server before then.
 */
#ifndef USER_MOUNT_TAKEOVER_H
#define USER_MOUNT_TAKEOVER_H

#include "user/mount/fs.h"
#include "user/mount/keeper.h"

struct takeover {
	int keeper; /* the socket */
	int fds[KEPT_FDS]; /* whoever keeps one sets it to -1 */
};

void takeover_init(struct takeover *takeover);

/* Gets the descriptors, and fills the head of @fs's ledger from the old one. */
int takeover_begin(struct takeover *takeover, struct fs *fs,
		   const char *mountpoint, struct error *err);

/* Copies the nodes, and takes their holds. */
int takeover_nodes(struct takeover *takeover, struct fs *fs);

/* Returns once the old keeper has stopped reading requests. */
int takeover_commit(struct takeover *takeover, struct fs *fs);

/* Catches up, and has all unanswered requests sent again. May wait for servers. */
int takeover_resume(struct takeover *takeover, struct fs *fs);

/* At any point after takeover_init(). Can be repeated. */
void takeover_end(struct takeover *takeover);

#endif
