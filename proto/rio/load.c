// SPDX-License-Identifier: GPL-2.0
#include "proto/rio/load.h"

void rio_load_add_work(struct rio_load *sum, enum rio_work work, u32 age_ms)
{
	if (!work || (sum->oldest_work && sum->oldest_work_ms >= age_ms))
		return;
	sum->oldest_work = work;
	sum->oldest_work_ms = age_ms;
}

void rio_load_add(struct rio_load *sum, const struct rio_load *load)
{
	if (!load->nr_conns)
		return;
	if (!sum->nr_conns || load->credits < sum->credits)
		sum->credits = load->credits;
	sum->nr_conns += load->nr_conns;
	sum->nr_local += load->nr_local;
	sum->queued += load->queued;
	sum->acks_pending += load->acks_pending;
	sum->acks_awaited += load->acks_awaited;
	rio_load_add_work(sum, load->oldest_work, load->oldest_work_ms);
}

static u32 rio_count_jobs(const struct list_head *queue)
{
	u32 nr = 0;

	for (const struct list_head *at = queue->next; at != queue;
	     at = at->next)
		nr++;
	return nr;
}

void rio_load_add_flow(struct rio_load *sum, const struct rio_flow *flow,
		       bool local)
{
	const struct rio_ack_ring *acks = &flow->acks;
	const struct rio_load load = {
		.nr_conns = 1,
		.nr_local = local,
		.credits = flow->credits.ours,
		.queued = rio_count_jobs(&flow->small) +
			  rio_count_jobs(&flow->large) +
			  rio_count_jobs(&flow->loans),
		.acks_pending = acks->depth - acks->count[RIO_ACK_FREE] +
				flow->borrower.nr_loans,
		.acks_awaited = rio_count_jobs(&flow->lent),
	};

	rio_load_add(sum, &load);
}
