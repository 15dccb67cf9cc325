// SPDX-License-Identifier: GPL-2.0

#include "scripts/rig.d/switch/shaper.h"

/* The idle time that a link may make up for, since the host wakes us late. */
#define BURST_NS (NSEC_PER_SEC / 100)

/* Where an IPv4 packet without options has its addresses and ports. */
#define FLOW_START 26
#define FLOW_END 38

static bool is_ipv4(const struct frame *frame)
{
	return frame->len >= FLOW_END && frame->data[12] == 0x08 &&
	       frame->data[13] == 0x00;
}

static u32 flow_of(const struct frame *frame)
{
	u32 hash = frame->from;

	for (int i = FLOW_START; is_ipv4(frame) && i < FLOW_END; i++)
		hash = hash * 31 + frame->data[i];
	return hash % SHAPER_FLOWS;
}

void shaper_init(struct shaper *shaper)
{
	INIT_LIST_HEAD(&shaper->turns);
	for (int i = 0; i < SHAPER_FLOWS; i++)
		INIT_LIST_HEAD(&shaper->flows[i].frames);
}

/* A frame sent at the old rate must not hold the link at the new one. */
void shaper_set_rate(struct shaper *shaper, u64 rate)
{
	shaper->rate = rate;
	shaper->free_ns = 0;
}

void shaper_put(struct shaper *shaper, struct frame *frame)
{
	struct flow *flow = &shaper->flows[flow_of(frame)];

	if (list_empty(&flow->frames))
		list_add_tail(&flow->turn, &shaper->turns);
	list_add_tail(&frame->link, &flow->frames);
}

u64 shaper_due(const struct shaper *shaper)
{
	if (list_empty(&shaper->turns))
		return NEVER;
	return shaper->rate ? shaper->free_ns : 0;
}

struct frame *shaper_take(struct shaper *shaper, u64 now_ns)
{
	struct frame *frame;
	struct flow *flow;

	if (shaper_due(shaper) > now_ns)
		return NULL;
	flow = list_entry(shaper->turns.next, struct flow, turn);
	frame = list_entry(flow->frames.next, struct frame, link);
	list_del_init(&frame->link);
	list_del_init(&flow->turn);
	if (!list_empty(&flow->frames))
		list_add_tail(&flow->turn, &shaper->turns);
	if (shaper->rate)
		shaper->free_ns = max_t(u64, shaper->free_ns,
					now_ns - BURST_NS) +
				  frame->len * NSEC_PER_SEC / shaper->rate;
	return frame;
}
