/* SPDX-License-Identifier: GPL-2.0 */
/* What the other side may send. */
#ifndef PEER_JUDGE_H
#define PEER_JUDGE_H

#include <stdbool.h>
#include <stdint.h>

/* The connection, just before the frame arrived. */
struct ledger {
	int64_t depth;
	/* Below zero only for a side that cheats. */
	int64_t our_credits, our_slots;
	int64_t their_credits, their_slots;
	/* Of our oldest unacked request, if our_slots is below depth. */
	uint64_t oldest_xid;
};

/* Returns whether the frame is good; if not, there is a verdict. */
bool judge_frame(const struct ledger *ledger, const uint8_t *frame,
		 uint32_t received, bool plain);

#endif
