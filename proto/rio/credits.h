/* SPDX-License-Identifier: GPL-2.0 */
/* Send credits: one per message, so that a SEND always finds a receive. */
#ifndef PROTO_RIO_CREDITS_H
#define PROTO_RIO_CREDITS_H

#include "proto/base.h"

struct rio_credits {
	u32 depth;
	u32 ours; /* messages that we may send */
	u32 theirs; /* messages that the peer may send, or has on the way */
	u32 owed; /* receives reposted, and not yet told to the peer */
};

static inline u32 rio_noop_threshold(u32 depth)
{
	return depth / 2;
}

/* Receives to keep posted: messages, acks, and the NOOPs that can fly. */
static inline u32 rio_recv_depth(u32 depth, u32 slots)
{
	return depth + slots + depth / rio_noop_threshold(depth);
}

static inline void rio_credits_init(struct rio_credits *credits, u32 depth)
{
	*credits = (struct rio_credits){
		.depth = depth,
		.ours = depth,
		.theirs = depth,
	};
}

static inline bool rio_credits_were_spent(const struct rio_credits *credits,
					  u32 returned)
{
	return returned <= credits->depth - credits->ours;
}

static inline bool rio_credits_need_noop(const struct rio_credits *credits)
{
	return credits->owed >= rio_noop_threshold(credits->depth);
}

/* Every outgoing frame carries all that is owed. */
static inline u32 rio_credits_hand_back(struct rio_credits *credits)
{
	u32 owed = credits->owed;

	credits->theirs += owed;
	credits->owed = 0;
	return owed;
}

#endif
