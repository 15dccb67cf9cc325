// SPDX-License-Identifier: GPL-2.0
/* The borrower's side of loans: taking one in, and the ways to return it. */
#include "proto/rio/jobs.h"
#include "proto/rio/loan.h"

/* With several keys the lender would wait for its own invalidations as well. */
static bool rio_ranges_have_one_key(const struct rio_ranges *ranges)
{
	for (u32 i = 1; i < rio_ranges_count(ranges); i++)
		if (ranges->range[i].rkey != ranges->range[0].rkey)
			return false;
	return true;
}

enum rio_refusal rio_flow_take_loan(struct rio_flow *flow, struct rio_input *in)
{
	const struct rio_ranges *ranges = &in->frame.ranges;
	u32 bytes = rio_ranges_len(ranges, 0, rio_ranges_count(ranges));
	struct rio_borrower *borrower = &flow->borrower;
	u32 features = flow->terms.features;
	struct rio_loan *loan;

	if (rio_flow_peer_is_full(flow))
		return RIO_BAD_NO_SLOT;
	if (!borrower->window)
		return RIO_BAD_NO_WINDOW;
	/* A window that changes may have shrunk since the peer last heard. */
	if (!(features & RIO_FEATURE_GRANTS) && borrower->nr_loans &&
	    borrower->bytes + bytes > borrower->window)
		return RIO_BAD_NO_WINDOW;

	loan = list_entry(borrower->free.next, struct rio_loan, link);
	list_del_init(&loan->link);
	loan->flow = flow;
	loan->tag = in->frame.tag;
	loan->ranges = *ranges;
	loan->bytes = bytes;
	loan->sink_len = bytes - in->frame.rest;
	loan->wait_us = 0;
	loan->invalidate = features & RIO_FEATURE_INVALIDATE &&
			   borrower->can_invalidate && ranges->may_invalidate &&
			   rio_ranges_have_one_key(ranges);
	borrower->nr_loans++;
	borrower->bytes += bytes;
	in->loan = loan;
	return RIO_ACCEPTED;
}

void rio_flow_give_back(struct rio_flow *flow, struct rio_loan *loan)
{
	list_add_tail(&loan->link, &flow->borrower.returning);
}

void rio_flow_refuse(struct rio_flow *flow, struct rio_loan *loan, u32 wait_us)
{
	loan->wait_us = max_t(u32, wait_us, 1);
	rio_flow_give_back(flow, loan);
}

void rio_flow_queue_reply(struct rio_flow *flow, struct rio_job *job,
			  u32 head_len, u32 len, struct rio_loan *loan)
{
	u32 placed = len - head_len;

	if (len <= flow->terms.frame_size - sizeof(struct rio_wire_return) &&
	    !(rio_flow_spares_copy(flow, placed) && placed <= loan->sink_len))
		placed = 0;
	if (placed > loan->sink_len) {
		rio_flow_give_back(flow, loan);
		rio_flow_queue(flow, job, head_len, len);
		return;
	}
	rio_job_queue(flow, job, RIO_REPLY, len, placed);
	job->answers = loan;
}

void rio_flow_emit_return(struct rio_flow *flow, struct rio_loan *loan,
			  struct rio_frame *frame)
{
	struct rio_borrower *borrower = &flow->borrower;

	frame->tag = loan->tag;
	frame->wait_us = loan->wait_us;
	borrower->nr_loans--;
	borrower->bytes -= loan->bytes;
	list_del_init(&loan->link);
	list_add(&loan->link, &borrower->free);
}
