/* SPDX-License-Identifier: GPL-2.0 */
/* The flow slots of a loop's connections on one device. */
#ifndef USER_RIO_SHARING_H
#define USER_RIO_SHARING_H

#include "proto/rio/grants.h"
#include "user/rio/rio.h"

struct rio_sharing {
	struct rio_slots lending;
	struct rio_grants grants;
	struct rio_loop *loop;
	struct rio_timer review; /* runs while a borrower waits for a slot */
	u64 exhausted_ms; /* since when one has */
};

void rio_sharing_init(struct rio_sharing *sharing, struct rio_loop *loop);
void rio_sharing_destroy(struct rio_sharing *sharing);

#endif
