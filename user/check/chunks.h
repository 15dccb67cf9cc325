/* SPDX-License-Identifier: GPL-2.0 */
/* The metadata against what the servers have. */
#ifndef USER_CHECK_CHUNKS_H
#define USER_CHECK_CHUNKS_H

#include "user/check/fleet.h"

/*
 * Needs @audit's inventory, taken after @fleet was opened. Repairs destroy data
 * that nothing leads to only with @may_delete, and are safe beside mounts
 * without it. They settle loaded metadata, unless a server is down.
 */
int chunks_check(struct audit *audit, struct fleet *fleet, bool may_delete);

/* For struct audit. */
int chunks_recover(struct fleet *fleet, struct meta_inode *inode);

#endif
