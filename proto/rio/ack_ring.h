/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The acks that we owe. Every READ_REQ takes an entry on arrival, and acks
 * leave from the head only. So each is acked once, in arrival order, after its
 * READs, whatever became of its message. No READ waits for an ack.
 */
#ifndef PROTO_RIO_ACK_RING_H
#define PROTO_RIO_ACK_RING_H

#include "proto/rio/wire.h"

enum rio_ack_state {
	RIO_ACK_FREE,
	RIO_ACK_ARRIVED, /* the client has not answered its header yet */
	RIO_ACK_READING,
	RIO_ACK_PENDING, /* waits for its turn */
	RIO_NR_ACK_STATES,
};

struct rio_ack_ring {
	u32 depth;
	u32 head;
	u32 count[RIO_NR_ACK_STATES]; /* entries in each state */
	u8 state[RIO_DEPTH_MAX];
	u64 xid[RIO_DEPTH_MAX];
};

void rio_ack_ring_init(struct rio_ack_ring *ring, u32 depth);

static inline bool rio_ack_ring_empty(const struct rio_ack_ring *ring)
{
	return ring->count[RIO_ACK_FREE] == ring->depth;
}

static inline bool rio_ack_ring_ready(const struct rio_ack_ring *ring)
{
	return ring->state[ring->head] == RIO_ACK_PENDING;
}

/* Needs room. The slot, below the depth, is the request's until its ack. */
u32 rio_ack_ring_push(struct rio_ack_ring *ring, u64 xid);

void rio_ack_ring_move(struct rio_ack_ring *ring, u32 slot,
		       enum rio_ack_state state);

/* Needs rio_ack_ring_ready(). Returns the xid to ack. */
u64 rio_ack_ring_pop(struct rio_ack_ring *ring);

#endif
