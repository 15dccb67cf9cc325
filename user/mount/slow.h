/* SPDX-License-Identifier: GPL-2.0 */
/* The slow path: the daemon reads and writes through user/client. */
#ifndef USER_MOUNT_SLOW_H
#define USER_MOUNT_SLOW_H

#include "user/mount/datapath.h"

/* Returns NULL without memory. */
struct datapath *slow_create(struct client *client, struct ledger *ledger);

/* Attaches @nodes as a dead daemon's ledger had them. */
int slow_inherit(struct datapath *path, struct node_table *nodes,
		 int ledger_fd);

#endif
