/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One direction of a link with a limited rate. Flows take turns, as an adapter's
 * queue pairs do, and each keeps its order.
 */
#ifndef RIG_SWITCH_SHAPER_H
#define RIG_SWITCH_SHAPER_H

#include <stdint.h>

#include "proto/base.h"

#define NSEC_PER_SEC 1000000000ULL
#define NEVER UINT64_MAX

#define SHAPER_FLOWS 251

struct frame {
	struct list_head link;
	u32 from;
	u32 to;
	u32 len;
	/* The socket's framing, which @data follows at once. */
	u32 big_endian_len;
	u8 data[];
};

struct flow {
	struct list_head frames;
	struct list_head turn;
};

struct shaper {
	/* Bytes a second; 0 is no limit. */
	u64 rate;
	/* When the link has finished sending what it was given. */
	u64 free_ns;
	struct list_head turns;
	struct flow flows[SHAPER_FLOWS];
};

void shaper_init(struct shaper *shaper);
void shaper_set_rate(struct shaper *shaper, u64 rate);
void shaper_put(struct shaper *shaper, struct frame *frame);

/* NULL if no frame may leave yet. */
struct frame *shaper_take(struct shaper *shaper, u64 now_ns);

/* When the next frame may leave, or NEVER. */
u64 shaper_due(const struct shaper *shaper);

#endif
