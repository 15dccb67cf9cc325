/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Flow slots. A connection needs one while it lends memory, and on a server
 * while it borrows. Those that find the table full wait first in, first out,
 * and a holder then has one turn before it lets go.
 *
 * It takes no lock. Its host serialises all calls on a table.
 */
#ifndef PROTO_RIO_SLOTS_H
#define PROTO_RIO_SLOTS_H

#include "proto/base.h"

#define RIO_FLOW_SLOTS_MAX 4096U
#define RIO_FLOW_SLOTS_DEFAULT 1024U

/* No slot ever has this generation, so a tag that has it matches nothing. */
#define RIO_GENERATION_NONE 0xffffffffU

/* The loans that a holder may start, however many others wait. */
#define RIO_TURN_LOANS 16U

#define RIO_WAIT_MAX_US 1000000U

enum rio_claim_state {
	RIO_CLAIM_IDLE,
	RIO_CLAIM_WAITING,
	RIO_CLAIM_HOLDING,
};

/* A connection's place in a table. It starts zeroed. */
struct rio_claim {
	struct list_head link; /* unless idle */
	enum rio_claim_state state;
	u32 slot; /* held now, or last */
	u32 generation;
};

struct rio_slots {
	u32 nr_slots;
	u32 nr_holders;
	u32 mean_turn_us;
	struct list_head holders;
	struct list_head waiters; /* oldest first */
	u32 used[RIO_FLOW_SLOTS_MAX / 32];
	u32 generation[RIO_FLOW_SLOTS_MAX];
};

/* @nr_slots is 1 to RIO_FLOW_SLOTS_MAX. The generations start from @random. */
void rio_slots_init(struct rio_slots *table, u32 nr_slots, u32 random);

static inline bool rio_slots_contended(const struct rio_slots *table)
{
	return !list_empty(&table->waiters);
}

/* True if @claim holds a slot now; otherwise it waits, and keeps its place. */
bool rio_slots_acquire(struct rio_slots *table, struct rio_claim *claim);

/* Lets go of a slot, or of a place. Returns the waiter that has got the slot. */
struct rio_claim *rio_slots_release(struct rio_slots *table,
				    struct rio_claim *claim);

/* How long a holder has kept others waiting: what the estimates go by. */
void rio_slots_note_turn(struct rio_slots *table, u64 us);

/* A waiter's estimated wait: 1 to RIO_WAIT_MAX_US. */
u32 rio_slots_wait_us(const struct rio_slots *table,
		      const struct rio_claim *claim);

#endif
