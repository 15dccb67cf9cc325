// SPDX-License-Identifier: GPL-2.0
#include "proto/rio/flow.h"

static const enum rio_stat rio_sent_stat[] = {
	[RIO_IMMEDIATE] = RIO_STAT_IMMEDIATES_SENT,
	[RIO_NOOP] = RIO_STAT_NOOPS_SENT,
	[RIO_READ_REQ] = RIO_STAT_READ_REQS_SENT,
	[RIO_READ_ACK] = RIO_STAT_READ_ACKS_SENT,
};

static const enum rio_stat rio_received_stat[] = {
	[RIO_IMMEDIATE] = RIO_STAT_IMMEDIATES_RECEIVED,
	[RIO_NOOP] = RIO_STAT_NOOPS_RECEIVED,
	[RIO_READ_REQ] = RIO_STAT_READ_REQS_RECEIVED,
	[RIO_READ_ACK] = RIO_STAT_READ_ACKS_RECEIVED,
};

void rio_flow_init(struct rio_flow *flow, u32 depth)
{
	memset(flow, 0, sizeof(*flow));
	rio_credits_init(&flow->credits, depth);
	rio_ack_ring_init(&flow->acks, depth);
	INIT_LIST_HEAD(&flow->small);
	INIT_LIST_HEAD(&flow->large);
	INIT_LIST_HEAD(&flow->lent);
	INIT_LIST_HEAD(&flow->input);
	flow->large_slots = depth;
}

static struct rio_job *rio_first_job(const struct list_head *queue)
{
	if (list_empty(queue))
		return NULL;
	return list_entry(queue->next, struct rio_job, link);
}

static void rio_job_release(struct rio_job *job)
{
	list_del_init(&job->link);
	job->state = RIO_JOB_IDLE;
}

struct rio_job *rio_flow_oldest_lent(const struct rio_flow *flow)
{
	return rio_first_job(&flow->lent);
}

/* Deployed peers reorder their own acks, so match by xid. */
static enum rio_refusal rio_flow_take_ack(struct rio_flow *flow,
					  struct rio_input *in)
{
	struct rio_job *job;

	list_for_each_entry(job, &flow->lent, link) {
		if (job->xid != in->frame.xid)
			continue;
		if (job != rio_flow_oldest_lent(flow)) {
			flow->stats.count[RIO_STAT_READ_ACKS_OUT_OF_ORDER]++;
			if (flow->strict_acks)
				return RIO_BAD_ACK_ORDER;
		}
		rio_job_release(job);
		flow->large_slots++;
		in->acked = job;
		return RIO_ACCEPTED;
	}
	return RIO_BAD_ACK_UNKNOWN;
}

static enum rio_refusal rio_flow_take_msg(struct rio_flow *flow,
					  struct rio_input *in)
{
	if (!flow->credits.theirs)
		return RIO_BAD_NO_CREDIT;
	if (in->frame.type == RIO_READ_REQ) {
		if (rio_ack_ring_full(&flow->acks))
			return RIO_BAD_NO_SLOT;
		in->slot = rio_ack_ring_push(&flow->acks, in->frame.xid);
	}
	flow->credits.theirs--;
	list_add_tail(&in->link, &flow->input);
	return RIO_ACCEPTED;
}

static enum rio_refusal rio_flow_take(struct rio_flow *flow,
				      struct rio_input *in)
{
	if (!rio_credits_were_spent(&flow->credits, in->frame.credits))
		return RIO_BAD_CREDITS;
	if (rio_frame_has_msg(&in->frame))
		return rio_flow_take_msg(flow, in);
	if (in->frame.type == RIO_READ_ACK)
		return rio_flow_take_ack(flow, in);
	return RIO_ACCEPTED;
}

enum rio_refusal rio_flow_receive(struct rio_flow *flow, struct rio_input *in,
				  const void *buf, u32 received)
{
	enum rio_refusal refusal;

	in->acked = NULL;
	refusal = rio_frame_parse(buf, received, &in->frame);
	if (!refusal)
		refusal = rio_flow_take(flow, in);
	if (refusal) {
		flow->stats.count[RIO_STAT_FRAMES_REFUSED]++;
		return refusal;
	}
	flow->credits.ours += in->frame.credits;
	flow->stats.count[rio_received_stat[in->frame.type]]++;
	return RIO_ACCEPTED;
}

struct rio_input *rio_flow_next_input(struct rio_flow *flow)
{
	if (flow->throttled)
		return NULL;
	return list_first_entry_or_null(&flow->input, struct rio_input, link);
}

bool rio_flow_consume(struct rio_flow *flow, struct rio_input *in, bool discard)
{
	bool must_read = !discard && in->frame.remote.len;

	list_del_init(&in->link);
	if (in->frame.type == RIO_IMMEDIATE) {
		flow->stats.count[RIO_STAT_IMMEDIATES_DISCARDED] += discard;
		return false;
	}
	flow->stats.count[RIO_STAT_READ_REQS_DISCARDED] += discard;
	rio_ack_ring_move(&flow->acks, in->slot,
			  must_read ? RIO_ACK_READING : RIO_ACK_PENDING);
	return must_read;
}

void rio_flow_reposted(struct rio_flow *flow)
{
	flow->credits.owed++;
}

void rio_flow_read_done(struct rio_flow *flow, u32 slot)
{
	rio_ack_ring_move(&flow->acks, slot, RIO_ACK_PENDING);
}

void rio_flow_queue(struct rio_flow *flow, struct rio_job *job, u32 len)
{
	job->state = RIO_JOB_QUEUED;
	job->turn = ++flow->last_turn;
	list_add_tail(&job->link,
		      len > RIO_IMMEDIATE_MAX ? &flow->large : &flow->small);
}

int rio_flow_cancel(struct rio_flow *flow, struct rio_job *job)
{
	if (job->state != RIO_JOB_QUEUED)
		return -EBUSY;
	rio_job_release(job);
	return 0;
}

/* A small job passes a large one only while that one is blocked. */
static bool rio_flow_next_job(const struct rio_flow *flow, bool can_lend,
			      struct rio_tx *tx)
{
	struct rio_job *small = rio_first_job(&flow->small);
	struct rio_job *large = rio_first_job(&flow->large);

	if (!flow->credits.ours)
		return false;
	if (large && can_lend && flow->large_slots &&
	    (!small || large->turn < small->turn)) {
		tx->type = RIO_READ_REQ;
		tx->job = large;
	} else if (small) {
		tx->type = RIO_IMMEDIATE;
		tx->job = small;
	}
	return tx->job;
}

bool rio_flow_next_tx(const struct rio_flow *flow, bool can_lend,
		      struct rio_tx *tx)
{
	*tx = (struct rio_tx){ .type = RIO_NOOP };

	if (rio_ack_ring_ready(&flow->acks)) {
		tx->type = RIO_READ_ACK;
		return true;
	}
	return rio_flow_next_job(flow, can_lend, tx) ||
	       rio_credits_need_noop(&flow->credits);
}

u32 rio_flow_emit(struct rio_flow *flow, const struct rio_tx *tx, void *buf)
{
	struct rio_frame frame = {
		.type = tx->type,
		.credits = rio_credits_hand_back(&flow->credits),
		.head_len = tx->head_len,
		.remote = tx->remote,
	};

	switch (tx->type) {
	case RIO_IMMEDIATE:
		flow->credits.ours--;
		rio_job_release(tx->job);
		break;
	case RIO_READ_REQ:
		flow->credits.ours--;
		flow->large_slots--;
		frame.xid = ++flow->last_xid;
		tx->job->xid = frame.xid;
		tx->job->state = RIO_JOB_LENT;
		list_move_tail(&tx->job->link, &flow->lent);
		break;
	case RIO_READ_ACK:
		frame.xid = rio_ack_ring_pop(&flow->acks);
		break;
	case RIO_NOOP:
		break;
	}
	flow->stats.count[rio_sent_stat[tx->type]]++;
	return rio_frame_encode(buf, &frame);
}

bool rio_flow_idle(const struct rio_flow *flow)
{
	return list_empty(&flow->small) && list_empty(&flow->large) &&
	       list_empty(&flow->lent) && rio_ack_ring_empty(&flow->acks);
}

struct rio_job *rio_flow_reclaim(struct rio_flow *flow)
{
	struct rio_job *job = rio_first_job(&flow->lent);

	if (!job)
		job = rio_first_job(&flow->large);
	if (!job)
		job = rio_first_job(&flow->small);
	if (job)
		rio_job_release(job);
	return job;
}
