/* SPDX-License-Identifier: GPL-2.0 */
/* What some connections have under way at one moment. It starts as zeros. */
#ifndef PROTO_RIO_LOAD_H
#define PROTO_RIO_LOAD_H

#include "proto/rio/flow.h"

/* Kinds of work request. <uapi/kio.h> has the same numbers. */
enum rio_work {
	RIO_WORK_NONE,
	RIO_WORK_SEND,
	RIO_WORK_READ,
	RIO_WORK_WRITE,
	RIO_WORK_KEY, /* a registration or an invalidation */
	RIO_NR_WORKS,
};

struct rio_load {
	u32 nr_conns;
	u32 nr_local; /* of those: through shared memory */
	u32 credits; /* of the one that has the fewest */
	u32 queued; /* messages that wait for a credit, a slot or a key */
	u32 acks_pending; /* acks that we owe, and loans to return */
	u32 acks_awaited; /* the same, owed to us */
	enum rio_work oldest_work; /* whose completion is awaited */
	u32 oldest_work_ms;
};

void rio_load_add(struct rio_load *sum, const struct rio_load *load);
void rio_load_add_flow(struct rio_load *sum, const struct rio_flow *flow,
		       bool local);
void rio_load_add_work(struct rio_load *sum, enum rio_work work, u32 age_ms);

#endif
