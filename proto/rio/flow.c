// SPDX-License-Identifier: GPL-2.0
/* A flow's start and end. */
#include "proto/rio/jobs.h"
#include "proto/rio/loan.h"

static void rio_flow_set_terms(struct rio_flow *flow,
			       const struct rio_terms *terms)
{
	flow->terms = *terms;
	rio_credits_init(&flow->credits, terms->depth);
	rio_ack_ring_init(&flow->acks, terms->slots);
	flow->large_slots = terms->slots;
}

void rio_flow_init(struct rio_flow *flow, u32 depth)
{
	memset(flow, 0, offsetof(struct rio_flow, borrower.loans));
	rio_flow_set_terms(flow, &RIO_TERMS_V1(depth));
	INIT_LIST_HEAD(&flow->small);
	INIT_LIST_HEAD(&flow->large);
	INIT_LIST_HEAD(&flow->loans);
	INIT_LIST_HEAD(&flow->copied);
	INIT_LIST_HEAD(&flow->lent);
	INIT_LIST_HEAD(&flow->answered);
	INIT_LIST_HEAD(&flow->input);
	INIT_LIST_HEAD(&flow->borrower.free);
	INIT_LIST_HEAD(&flow->borrower.returning);
	flow->lender.tag.generation = RIO_GENERATION_NONE;
}

/*
 * A frame can overtake the accept, and the connector would not know its terms.
 * So the listener waits for the GRANT with which the connector opens.
 */
enum rio_refusal rio_flow_agree(struct rio_flow *flow,
				const struct rio_terms *agreed, u32 own_window,
				bool connector)
{
	struct rio_borrower *borrower = &flow->borrower;

	if (!rio_terms_extended(agreed))
		return RIO_ACCEPTED;
	if (flow->heard) {
		flow->stats.count[RIO_STAT_FRAMES_REFUSED]++;
		return RIO_BAD_EARLY_FRAME;
	}
	rio_flow_set_terms(flow, agreed);
	flow->lender.window = agreed->window;
	flow->muted = !connector;
	borrower->grant_due = connector;
	borrower->window = own_window;
	for (u32 i = 0; i < agreed->slots; i++)
		list_add_tail(&borrower->loans[i].link, &borrower->free);
	return RIO_ACCEPTED;
}

int rio_flow_cancel(struct rio_flow *flow, struct rio_job *job)
{
	if (job->state != RIO_JOB_QUEUED)
		return -EBUSY;
	if (job->type == RIO_REPLY)
		rio_flow_give_back(flow, job->answers);
	rio_job_release(job);
	return 0;
}

struct rio_job *rio_flow_oldest_lent(const struct rio_flow *flow)
{
	return rio_first_job(&flow->lent);
}

bool rio_flow_has_queued(const struct rio_flow *flow)
{
	return !list_empty(&flow->small) || !list_empty(&flow->large) ||
	       !list_empty(&flow->loans);
}

bool rio_flow_idle(const struct rio_flow *flow)
{
	return !rio_flow_has_queued(flow) && list_empty(&flow->lent) &&
	       list_empty(&flow->answered) && !flow->borrower.nr_loans &&
	       rio_ack_ring_empty(&flow->acks);
}

struct rio_job *rio_flow_reclaim(struct rio_flow *flow)
{
	const struct list_head *queues[] = {
		&flow->copied, &flow->answered, &flow->lent,
		&flow->loans,  &flow->large,	&flow->small,
	};

	for (u32 i = 0; i < ARRAY_SIZE(queues); i++) {
		struct rio_job *job = rio_first_job(queues[i]);

		if (job) {
			rio_job_release(job);
			return job;
		}
	}
	return NULL;
}
