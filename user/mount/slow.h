/* SPDX-License-Identifier: GPL-2.0 */
/* The slow path: the daemon reads and writes through user/client. */
#ifndef USER_MOUNT_SLOW_H
#define USER_MOUNT_SLOW_H

#include "user/mount/datapath.h"

/* Returns NULL without memory. */
struct datapath *slow_create(struct client *client);

#endif
