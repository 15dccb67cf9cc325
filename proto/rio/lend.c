// SPDX-License-Identifier: GPL-2.0
/* The lender's side of loans: window, flow slot, backoff and returns. */
#include "proto/rio/jobs.h"
#include "proto/rio/loan.h"

/* From the least first pause, this many reach RIO_WAIT_MAX_US. */
#define RIO_BACKOFF_DOUBLINGS_MAX 15U

static u32 rio_job_loan_bytes(const struct rio_job *job)
{
	return job->remote_len + job->sink_len;
}

void rio_flow_queue_request(struct rio_flow *flow, struct rio_job *job,
			    const struct rio_request_shape *shape)
{
	u32 copied_max = rio_terms_copied_max(&flow->terms);
	u32 inline_max = flow->terms.frame_size -
			 rio_loan_fixed_size(RIO_LOAN_RANGES_MAX);
	u32 body_len = shape->len - shape->head_len;
	bool spared = rio_flow_spares_copy(flow, body_len);
	bool long_reply = rio_flow_spares_copy(flow, shape->reply_body_len) ||
			  (shape->reply_body_len &&
			   shape->reply_head_len + shape->reply_body_len >
				   copied_max);

	if (!flow->terms.window || shape->head_len > inline_max ||
	    (!long_reply && !spared && shape->len <= copied_max)) {
		rio_flow_queue(flow, job, shape->head_len, shape->len);
		return;
	}
	rio_job_queue(flow, job, RIO_LOAN, shape->len,
		      spared || shape->len > inline_max ? body_len : 0);
	job->sink_len = long_reply ? shape->reply_body_len : 0;
}

void rio_flow_requeue(struct rio_flow *flow, struct rio_job *job)
{
	struct list_head *before = flow->loans.next;

	while (before != &flow->loans &&
	       list_entry(before, struct rio_job, link)->turn < job->turn)
		before = before->next;
	list_add_tail(&job->link, before);
	job->state = RIO_JOB_QUEUED;
	job->invalidated = -1;
	job->busy = false;
}

u32 rio_flow_pause_us(const struct rio_flow *flow, u32 random)
{
	const u32 choices = RIO_BACKOFF_FIRST_MAX_US - RIO_BACKOFF_LEAST_US + 1;
	const struct rio_lender *lender = &flow->lender;
	u32 us = RIO_BACKOFF_LEAST_US + random % choices;

	us <<= min_t(u32, lender->refusals - 1, RIO_BACKOFF_DOUBLINGS_MAX);
	return min_t(u32, max_t(u32, us, lender->wait_us), RIO_WAIT_MAX_US);
}

void rio_flow_resume(struct rio_flow *flow)
{
	flow->lender.paused = false;
}

static bool rio_flow_holds_slot(const struct rio_flow *flow)
{
	return flow->lender.tag.generation != RIO_GENERATION_NONE;
}

static bool rio_flow_wants_slot(const struct rio_flow *flow)
{
	return !list_empty(&flow->loans) && !flow->lender.paused;
}

static bool rio_flow_turn_is_over(const struct rio_flow *flow)
{
	const struct rio_lender *lender = &flow->lender;

	return lender->contended && !lender->nr_loans &&
	       (!lender->turn_left || !rio_flow_wants_slot(flow));
}

bool rio_flow_slot_due(const struct rio_flow *flow)
{
	if (rio_flow_holds_slot(flow))
		return rio_flow_turn_is_over(flow);
	/* A waiter may have been given a slot, wanted or not. */
	return rio_flow_wants_slot(flow) || flow->lender.waits;
}

struct rio_claim *rio_flow_settle_slot(struct rio_flow *flow,
				       struct rio_slots *table,
				       struct rio_claim *claim)
{
	struct rio_lender *lender = &flow->lender;
	struct rio_claim *heir = NULL;
	bool wanted = rio_flow_wants_slot(flow);

	lender->contended = rio_slots_contended(table);
	if (rio_flow_holds_slot(flow) && !rio_flow_turn_is_over(flow))
		return NULL;
	if (rio_flow_holds_slot(flow) || !wanted) {
		heir = rio_slots_release(table, claim);
		lender->tag.generation = RIO_GENERATION_NONE;
	}
	if (wanted && rio_slots_acquire(table, claim)) {
		lender->tag = (struct rio_tag){
			.slot = claim->slot,
			.generation = claim->generation,
		};
		lender->turn_left = RIO_TURN_LOANS;
	}
	if (claim->state == RIO_CLAIM_WAITING && !lender->waits)
		flow->stats.count[RIO_STAT_SLOT_WAITS]++;
	lender->waits = claim->state == RIO_CLAIM_WAITING;
	lender->contended = rio_slots_contended(table);
	return heir;
}

/* One loan may go whatever its size, or a small window would stop it for good. */
bool rio_flow_may_lend(const struct rio_flow *flow, const struct rio_job *job)
{
	const struct rio_lender *lender = &flow->lender;

	return rio_flow_holds_slot(flow) && !lender->paused &&
	       (lender->turn_left || !lender->contended) &&
	       (!lender->nr_loans ||
		lender->bytes + rio_job_loan_bytes(job) <= lender->window);
}

void rio_flow_emit_loan(struct rio_flow *flow, const struct rio_tx *tx,
			struct rio_frame *frame)
{
	struct rio_lender *lender = &flow->lender;
	struct rio_job *job = tx->job;

	job->xid = ++lender->tag.sequence;
	job->nr_keys = rio_ranges_count(&tx->ranges);
	for (u32 i = 0; i < job->nr_keys; i++)
		job->keys[i] = tx->ranges.range[i].rkey;
	job->may_invalidate = tx->ranges.may_invalidate &&
			      flow->terms.features & RIO_FEATURE_INVALIDATE;

	frame->tag = lender->tag;
	frame->ranges = tx->ranges;
	frame->ranges.may_invalidate = job->may_invalidate;
	lender->nr_loans++;
	lender->bytes += rio_job_loan_bytes(job);
	lender->turn_left -= !!lender->turn_left;
}

void rio_flow_take_window(struct rio_flow *flow, u32 window)
{
	if (flow->terms.features & RIO_FEATURE_GRANTS)
		flow->lender.window = window;
}

static struct rio_job *rio_flow_find_loan(struct rio_flow *flow,
					  const struct rio_tag *tag)
{
	struct rio_job *job;

	if (tag->slot != flow->lender.tag.slot ||
	    tag->generation != flow->lender.tag.generation)
		return NULL;
	list_for_each_entry(job, &flow->lent, link)
		if (job->type == RIO_LOAN && job->xid == tag->sequence)
			return job;
	return NULL;
}

static int rio_job_find_key(const struct rio_job *job, u32 key)
{
	for (u32 i = 0; job->may_invalidate && i < job->nr_keys; i++)
		if (job->keys[i] == key)
			return i;
	return -1;
}

/* Those that come back busy together count as one refusal. */
static void rio_lender_pause(struct rio_lender *lender, u32 wait_us)
{
	if (!lender->paused && lender->refusals <= RIO_BACKOFF_DOUBLINGS_MAX)
		lender->refusals++;
	lender->paused = true;
	lender->wait_us = wait_us;
}

enum rio_refusal rio_flow_take_return(struct rio_flow *flow,
				      struct rio_input *in,
				      const u32 *invalidated)
{
	struct rio_job *job = rio_flow_find_loan(flow, &in->frame.tag);
	struct rio_lender *lender = &flow->lender;
	int key;

	if (!job)
		return RIO_BAD_STALE;
	if (in->frame.rest > job->sink_len)
		return RIO_BAD_PLACED;
	key = invalidated ? rio_job_find_key(job, *invalidated) : -1;
	if (invalidated && key < 0)
		return RIO_BAD_INVALIDATION;

	job->invalidated = key;
	job->busy = in->frame.type == RIO_BUSY;
	if (job->busy)
		rio_lender_pause(lender, in->frame.wait_us);
	else if (!lender->paused)
		lender->refusals = 0;
	rio_flow_take_window(flow, in->frame.window);
	lender->nr_loans--;
	lender->bytes -= rio_job_loan_bytes(job);
	flow->large_slots++;

	if (in->frame.type == RIO_REPLY)
		rio_job_move(job, RIO_JOB_ANSWERED, &flow->answered);
	else
		rio_job_release(job);
	in->acked = job;
	return RIO_ACCEPTED;
}
