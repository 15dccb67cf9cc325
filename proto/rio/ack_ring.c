// SPDX-License-Identifier: GPL-2.0
#include "proto/rio/ack_ring.h"

void rio_ack_ring_init(struct rio_ack_ring *ring, u32 depth)
{
	memset(ring, 0, sizeof(*ring));
	ring->depth = depth;
	ring->count[RIO_ACK_FREE] = depth;
}

void rio_ack_ring_move(struct rio_ack_ring *ring, u32 slot,
		       enum rio_ack_state state)
{
	ring->count[ring->state[slot]]--;
	ring->count[state]++;
	ring->state[slot] = state;
}

u32 rio_ack_ring_push(struct rio_ack_ring *ring, u64 xid)
{
	u32 used = ring->depth - ring->count[RIO_ACK_FREE];
	u32 slot = (ring->head + used) % ring->depth;

	ring->xid[slot] = xid;
	rio_ack_ring_move(ring, slot, RIO_ACK_ARRIVED);
	return slot;
}

u64 rio_ack_ring_pop(struct rio_ack_ring *ring)
{
	u32 slot = ring->head;

	rio_ack_ring_move(ring, slot, RIO_ACK_FREE);
	ring->head = (slot + 1) % ring->depth;
	return ring->xid[slot];
}
