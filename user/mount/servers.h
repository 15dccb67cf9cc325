/* SPDX-License-Identifier: GPL-2.0 */
/* The mount's view of the chunk servers. */
#ifndef USER_MOUNT_SERVERS_H
#define USER_MOUNT_SERVERS_H

#include "user/mount/fs.h"

/* Greets them all, fills @fs->stores, and announces those that are unusable. */
int servers_greet(struct fs *fs, struct error *err);

/* Gives the current chains to the client and to the data path. */
int servers_publish(struct fs *fs);

/*
 * Asks the servers. Returns, for the caller to free, whether each chain is out
 * of reach now; or NULL if none is known to be.
 */
bool *servers_dead_chains(struct fs *fs);

#endif
