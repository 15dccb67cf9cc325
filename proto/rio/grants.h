/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a server shares its memory among those who lend to it.
 *
 * A connection is served while it holds a flow slot of the server's table. The
 * holders divide a budget into windows. Any other loan goes back busy, with an
 * estimate from its connection's place in line; a GRANT ends that wait.
 *
 * It takes no lock. Its host serialises all calls on a table and its flows.
 */
#ifndef PROTO_RIO_GRANTS_H
#define PROTO_RIO_GRANTS_H

#include "proto/rio/loan.h"

/* A slot that was granted, and is not used while others wait, is taken back. */
#define RIO_GRANT_IDLE_US 5000000U

struct rio_grants {
	u32 budget; /* bytes, for all windows together */
	u32 least; /* of one window, which wins over the budget */
	u32 most;
	struct rio_slots table;
};

/* One connection's part. It starts zeroed, with @flow set. */
struct rio_grant {
	struct rio_claim claim;
	struct rio_flow *flow;
	u32 turn_left;
	bool unused; /* the peer has waited for its slot, and not come back yet */
	u64 granted_us; /* if it has waited, or else 0 */
};

/*
 * Judge the loan of @in, before its message is offered. False if it has been
 * consumed, and goes back busy.
 */
bool rio_grants_admit(struct rio_grants *grants, struct rio_grant *grant,
		      struct rio_input *in);

/* It holds a slot for nothing: the host calls rio_grants_release(). */
bool rio_grant_is_spent(const struct rio_grant *grant);

/* Returns the waiter that has got the slot, and now has a GRANT to send. */
struct rio_grant *rio_grants_release(struct rio_grants *grants,
				     struct rio_grant *grant, u64 now_us);

/* A holder to release because of RIO_GRANT_IDLE_US, or NULL. It has no loan. */
struct rio_grant *rio_grants_find_idle(struct rio_grants *grants, u64 now_us);

#endif
