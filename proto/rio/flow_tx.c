// SPDX-License-Identifier: GPL-2.0
/* A flow's output: which frame goes next, and what it holds. */
#include "proto/rio/jobs.h"
#include "proto/rio/loan.h"

/* A PART has no counter. */
static const enum rio_stat rio_sent_stat[RIO_NR_FRAME_TYPES] = {
	[RIO_IMMEDIATE] = RIO_STAT_IMMEDIATES_SENT,
	[RIO_NOOP] = RIO_STAT_NOOPS_SENT,
	[RIO_READ_REQ] = RIO_STAT_READ_REQS_SENT,
	[RIO_READ_ACK] = RIO_STAT_READ_ACKS_SENT,
	[RIO_BATCH] = RIO_STAT_BATCHES_SENT,
	[RIO_MEDIUM] = RIO_STAT_MEDIUMS_SENT,
	[RIO_LOAN] = RIO_STAT_LOANS_SENT,
	[RIO_REPLY] = RIO_STAT_REPLIES_SENT,
	[RIO_RETURN] = RIO_STAT_RETURNS_SENT,
	[RIO_BUSY] = RIO_STAT_BUSY_SENT,
	[RIO_GRANT] = RIO_STAT_GRANTS_SENT,
	[RIO_PROBE] = RIO_STAT_PROBES_SENT,
	[RIO_ECHO] = RIO_STAT_ECHOES_SENT,
};

void rio_flow_queue(struct rio_flow *flow, struct rio_job *job, u32 head_len,
		    u32 len)
{
	if (len <= rio_terms_payload(&flow->terms))
		rio_job_queue(flow, job, RIO_IMMEDIATE, len, 0);
	else if (len <= flow->terms.medium_max)
		rio_job_queue(flow, job, RIO_MEDIUM, len, 0);
	else
		rio_job_queue(flow, job, RIO_READ_REQ, len, len - head_len);
}

static struct rio_job *rio_job_behind(const struct rio_job *job)
{
	return list_entry(job->link.next, struct rio_job, link);
}

/* How many whole messages, from @job on, fit in one frame. */
static u32 rio_flow_batch_len(const struct rio_flow *flow,
			      const struct rio_job *job)
{
	u32 room = rio_terms_payload(&flow->terms);
	u32 nr = 0;

	if (!(flow->terms.features & RIO_FEATURE_BATCH))
		return 1;
	while (job->type == RIO_IMMEDIATE &&
	       rio_batch_padded(job->len) <= room) {
		room -= rio_batch_padded(job->len);
		nr++;
		if (job->link.next == &flow->small)
			break;
		job = rio_job_behind(job);
	}
	return nr;
}

/* A medium message starts only with the credits for all of its frames. */
static struct rio_job *rio_flow_next_small(const struct rio_flow *flow)
{
	struct rio_job *job = rio_first_job(&flow->small);

	if (job && job->type == RIO_MEDIUM &&
	    job->len > flow->credits.ours * rio_terms_payload(&flow->terms))
		return NULL;
	return job;
}

static struct rio_job *rio_older_job(struct rio_job *a, struct rio_job *b)
{
	return !a || (b && b->turn < a->turn) ? b : a;
}

/*
 * A job passes an older one only while that is short of something which the
 * younger does not need, or it could starve it.
 */
static struct rio_job *rio_flow_next_job(const struct rio_flow *flow,
					 u32 free_keys)
{
	struct rio_job *large = rio_first_job(&flow->large);
	struct rio_job *loan = rio_first_job(&flow->loans);
	struct rio_job *small = rio_first_job(&flow->small);
	struct rio_job *lends;

	if (loan && !rio_flow_may_lend(flow, loan))
		loan = NULL;
	lends = rio_older_job(large, loan);
	if (!flow->large_slots ||
	    free_keys < (lends == loan ? RIO_LOAN_RANGES_MAX : 1))
		lends = NULL;
	if (rio_older_job(small, lends) == lends)
		return lends;
	return rio_flow_next_small(flow);
}

static bool rio_flow_next_paid(const struct rio_flow *flow, u32 free_keys,
			       struct rio_tx *tx)
{
	struct rio_job *job = rio_first_job(&flow->small);
	bool started = job && job->state == RIO_JOB_STARTED;

	if (!flow->credits.ours)
		return false;
	if (!started && flow->borrower.grant_due) {
		tx->type = RIO_GRANT;
		return true;
	}
	if (!started)
		job = rio_flow_next_job(flow, free_keys);
	if (!job)
		return false;

	tx->type = started ? RIO_PART : job->type;
	tx->job = job;
	tx->nr_jobs = 1;
	tx->loan = job->answers;
	if (tx->type == RIO_IMMEDIATE)
		tx->nr_jobs = rio_flow_batch_len(flow, job);
	if (tx->nr_jobs > 1)
		tx->type = RIO_BATCH;
	return true;
}

bool rio_flow_next_tx(const struct rio_flow *flow, u32 free_keys,
		      struct rio_tx *tx)
{
	const struct list_head *returning = &flow->borrower.returning;

	tx->type = RIO_NOOP;
	tx->job = NULL;
	tx->nr_jobs = 0;
	tx->loan = NULL;

	if (flow->muted)
		return false;
	if (rio_ack_ring_ready(&flow->acks)) {
		tx->type = RIO_READ_ACK;
		return true;
	}
	if (!list_empty(returning)) {
		tx->loan = list_entry(returning->next, struct rio_loan, link);
		tx->type = tx->loan->wait_us ? RIO_BUSY : RIO_RETURN;
		return true;
	}
	if (flow->echo_due || (flow->probe_due && !flow->probe_out)) {
		tx->type = flow->echo_due ? RIO_ECHO : RIO_PROBE;
		return true;
	}
	return rio_flow_next_paid(flow, free_keys, tx) ||
	       rio_credits_need_noop(&flow->credits);
}

bool rio_tx_next_piece(const struct rio_flow *flow, const struct rio_tx *tx,
		       struct rio_piece *piece)
{
	struct rio_job *job = tx->job;

	if (piece->number == tx->nr_jobs)
		return false;
	if (piece->number++) {
		job = rio_job_behind(piece->job);
		piece->at += rio_batch_padded(piece->len);
	} else if (tx->type == RIO_LOAN) {
		piece->at = rio_loan_fixed_size(rio_ranges_count(&tx->ranges));
	} else {
		piece->at = rio_frame_fixed_size(tx->type);
	}
	piece->job = job;
	piece->offset = job->sent;
	piece->len = min_t(u32, job->len - job->remote_len - job->sent,
			   rio_terms_payload(&flow->terms));
	return true;
}

/* Pads each message, and returns the bytes behind the frame's header. */
static u32 rio_flow_emit_batch(struct rio_flow *flow, u32 nr_jobs, void *at)
{
	u32 len = 0;

	flow->stats.count[RIO_STAT_IMMEDIATES_SENT] += nr_jobs;
	while (nr_jobs--) {
		struct rio_job *job = rio_first_job(&flow->small);
		u32 padded = rio_batch_padded(job->len);

		if (padded != job->len)
			memset(at + len + job->len, 0, padded - job->len);
		len += padded;
		rio_job_move(job, RIO_JOB_COPIED, &flow->copied);
	}
	return len;
}

static void rio_flow_emit_job(struct rio_flow *flow, const struct rio_tx *tx,
			      struct rio_frame *frame)
{
	struct rio_job *job = tx->job;
	struct rio_piece piece = {};

	rio_tx_next_piece(flow, tx, &piece);
	frame->head_len = piece.len;

	switch (tx->type) {
	case RIO_READ_REQ:
		frame->remote = tx->remote;
		frame->xid = ++flow->last_xid;
		job->xid = frame->xid;
		break;
	case RIO_LOAN:
		rio_flow_emit_loan(flow, tx, frame);
		break;
	default:
		frame->rest = job->remote_len;
		job->sent += piece.len;
		if (job->sent + job->remote_len == job->len)
			rio_job_move(job, RIO_JOB_COPIED, &flow->copied);
		else
			job->state = RIO_JOB_STARTED;
		return;
	}
	flow->large_slots--;
	rio_job_move(job, RIO_JOB_LENT, &flow->lent);
}

static void rio_flow_emit_probe(struct rio_flow *flow)
{
	flow->probe_due = false;
	flow->probe_out = true;
}

u32 rio_flow_emit(struct rio_flow *flow, const struct rio_tx *tx, void *buf)
{
	struct rio_frame frame = {
		.type = tx->type,
		.credits = rio_credits_hand_back(&flow->credits),
		.window = flow->borrower.window,
	};

	flow->credits.ours -= rio_type_costs_credit(tx->type);
	if (tx->type == RIO_BATCH)
		frame.head_len =
			rio_flow_emit_batch(flow, tx->nr_jobs,
					    buf + sizeof(struct rio_wire_hdr));
	else if (tx->job)
		rio_flow_emit_job(flow, tx, &frame);
	else if (tx->type == RIO_READ_ACK)
		frame.xid = rio_ack_ring_pop(&flow->acks);
	else if (tx->type == RIO_GRANT)
		flow->borrower.grant_due = false;
	else if (tx->type == RIO_ECHO)
		flow->echo_due = false;
	else if (tx->type == RIO_PROBE)
		rio_flow_emit_probe(flow);
	if (tx->loan)
		rio_flow_emit_return(flow, tx->loan, &frame);

	if (tx->type != RIO_PART)
		flow->stats.count[rio_sent_stat[tx->type]]++;
	return rio_frame_encode(buf, &frame);
}

struct rio_job *rio_flow_take_copied(struct rio_flow *flow)
{
	struct rio_job *job = rio_first_job(&flow->copied);

	if (job)
		rio_job_release(job);
	return job;
}
