// SPDX-License-Identifier: GPL-2.0
/* A flow's input: frames become messages, and those are consumed in order. */
#include "proto/rio/jobs.h"
#include "proto/rio/loan.h"

/* A PART has no counter. */
static const enum rio_stat rio_received_stat[RIO_NR_FRAME_TYPES] = {
	[RIO_IMMEDIATE] = RIO_STAT_IMMEDIATES_RECEIVED,
	[RIO_NOOP] = RIO_STAT_NOOPS_RECEIVED,
	[RIO_READ_REQ] = RIO_STAT_READ_REQS_RECEIVED,
	[RIO_READ_ACK] = RIO_STAT_READ_ACKS_RECEIVED,
	[RIO_BATCH] = RIO_STAT_BATCHES_RECEIVED,
	[RIO_MEDIUM] = RIO_STAT_MEDIUMS_RECEIVED,
	[RIO_LOAN] = RIO_STAT_LOANS_RECEIVED,
	[RIO_REPLY] = RIO_STAT_REPLIES_RECEIVED,
	[RIO_RETURN] = RIO_STAT_RETURNS_RECEIVED,
	[RIO_BUSY] = RIO_STAT_BUSY_RECEIVED,
	[RIO_GRANT] = RIO_STAT_GRANTS_RECEIVED,
	[RIO_PROBE] = RIO_STAT_PROBES_RECEIVED,
	[RIO_ECHO] = RIO_STAT_ECHOES_RECEIVED,
};

/* Deployed peers reorder their own acks, so match by xid. */
static enum rio_refusal rio_flow_take_ack(struct rio_flow *flow,
					  struct rio_input *in)
{
	bool oldest = true;
	struct rio_job *job;

	list_for_each_entry(job, &flow->lent, link) {
		if (job->type != RIO_READ_REQ)
			continue;
		if (job->xid != in->frame.xid) {
			oldest = false;
			continue;
		}
		if (!oldest) {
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

static enum rio_refusal rio_flow_take_part(struct rio_flow *flow,
					   struct rio_input *in)
{
	if (in->frame.head_len !=
	    min_t(u32, flow->medium_lacks, rio_terms_payload(&flow->terms)))
		return RIO_BAD_PART;

	list_add_tail(&in->link, &flow->medium->parts);
	flow->medium_lacks -= in->frame.head_len;
	if (!flow->medium_lacks) {
		list_add_tail(&flow->medium->link, &flow->input);
		flow->medium = NULL;
	}
	return RIO_ACCEPTED;
}

static enum rio_refusal rio_flow_take_msg(struct rio_flow *flow,
					  struct rio_input *in,
					  const u32 *invalidated)
{
	enum rio_refusal refusal = RIO_ACCEPTED;

	if ((in->frame.type == RIO_PART) != !!flow->medium)
		return RIO_BAD_PART;

	switch (in->frame.type) {
	case RIO_MEDIUM:
		flow->medium = in;
		flow->medium_lacks = in->frame.rest;
		return RIO_ACCEPTED;
	case RIO_PART:
		return rio_flow_take_part(flow, in);
	case RIO_READ_REQ:
		if (rio_flow_peer_is_full(flow))
			return RIO_BAD_NO_SLOT;
		in->slot = rio_ack_ring_push(&flow->acks, in->frame.xid);
		break;
	case RIO_LOAN:
		refusal = rio_flow_take_loan(flow, in);
		break;
	case RIO_REPLY:
		refusal = rio_flow_take_return(flow, in, invalidated);
		break;
	default:
		break;
	}
	if (!refusal)
		list_add_tail(&in->link, &flow->input);
	return refusal;
}

static enum rio_refusal rio_flow_take(struct rio_flow *flow,
				      struct rio_input *in,
				      const u32 *invalidated)
{
	enum rio_frame_type type = in->frame.type;

	if (!rio_credits_were_spent(&flow->credits, in->frame.credits))
		return RIO_BAD_CREDITS;
	if (invalidated && !rio_type_ends_loan(type))
		return RIO_BAD_INVALIDATION;
	if (rio_type_costs_credit(type) && !flow->credits.theirs)
		return RIO_BAD_NO_CREDIT;

	switch (type) {
	case RIO_NOOP:
		return RIO_ACCEPTED;
	case RIO_READ_ACK:
		return rio_flow_take_ack(flow, in);
	case RIO_RETURN:
	case RIO_BUSY:
		return rio_flow_take_return(flow, in, invalidated);
	case RIO_GRANT:
		rio_flow_take_window(flow, in->frame.window);
		rio_flow_resume(flow);
		rio_flow_reposted(flow);
		return RIO_ACCEPTED;
	case RIO_PROBE:
		if (flow->echo_due)
			return RIO_BAD_PROBE;
		flow->echo_due = true;
		return RIO_ACCEPTED;
	case RIO_ECHO:
		if (!flow->probe_out)
			return RIO_BAD_PROBE;
		flow->probe_out = false;
		return RIO_ACCEPTED;
	default:
		return rio_flow_take_msg(flow, in, invalidated);
	}
}

enum rio_refusal rio_flow_receive(struct rio_flow *flow, struct rio_input *in,
				  const void *buf, u32 received,
				  const u32 *invalidated)
{
	enum rio_refusal refusal;

	in->acked = NULL;
	in->loan = NULL;
	INIT_LIST_HEAD(&in->parts);
	refusal = rio_frame_parse(buf, received, &flow->terms, &in->frame);
	if (!refusal)
		refusal = rio_flow_take(flow, in, invalidated);
	if (refusal) {
		flow->stats.count[RIO_STAT_STALE_REPLIES] += refusal ==
							     RIO_BAD_STALE;
		flow->stats.count[RIO_STAT_FRAMES_REFUSED]++;
		return refusal;
	}
	flow->heard = true;
	flow->muted = false;
	flow->credits.ours += in->frame.credits;
	flow->credits.theirs -= rio_type_costs_credit(in->frame.type);
	if (in->frame.type != RIO_PART)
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

	if (in->frame.type != RIO_BATCH || !rio_frame_next_msg(&in->frame))
		list_del_init(&in->link);

	switch (in->frame.type) {
	case RIO_READ_REQ:
		flow->stats.count[RIO_STAT_READ_REQS_DISCARDED] += discard;
		rio_ack_ring_move(&flow->acks, in->slot,
				  must_read ? RIO_ACK_READING :
					      RIO_ACK_PENDING);
		return must_read;
	case RIO_LOAN:
		return !discard && in->frame.rest;
	case RIO_REPLY:
		rio_job_release(in->acked);
		return false;
	case RIO_BATCH:
		flow->stats.count[RIO_STAT_IMMEDIATES_RECEIVED]++;
		break;
	default:
		break;
	}
	flow->stats.count[RIO_STAT_IMMEDIATES_DISCARDED] += discard;
	return false;
}

void rio_flow_reposted(struct rio_flow *flow)
{
	flow->credits.owed++;
}

void rio_flow_read_done(struct rio_flow *flow, u32 slot)
{
	rio_ack_ring_move(&flow->acks, slot, RIO_ACK_PENDING);
}
