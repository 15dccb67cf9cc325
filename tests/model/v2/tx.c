// SPDX-License-Identifier: GPL-2.0
/* A model host's sending and lending. */
#include <stdlib.h>

#include "tests/model/v2/world.h"

bool tx_submit(struct end *end, const struct rio_request_shape *shape,
	       bool is_request)
{
	struct msg *msg = end_is_live(end) ? msg_new(end, 0, 0) : NULL;

	if (!msg)
		return false;
	msg->shape = *shape;
	msg->is_request = is_request;
	if (is_request)
		rio_flow_queue_request(&end->flow, &msg->job, shape);
	else
		rio_flow_queue(&end->flow, &msg->job, shape->head_len,
			       shape->len);
	if (end->state == END_CONNECTING)
		report_event(end->name, "queues, ahead of its terms, message",
			     msg->id);
	else
		report_event(end->name, "queues message", msg->id);
	return true;
}

bool tx_answer(struct end *end, struct msg *request, u32 head_len, u32 len)
{
	struct msg *reply = len ? msg_new(end, head_len, len) : NULL;

	list_del_init(&request->node);
	end->awake = true;
	if (!reply) {
		report_event(end->name, "has no reply to message", request->id);
		if (request->loan)
			rio_flow_give_back(&end->flow, request->loan);
	} else if (request->loan) {
		reply->answers = request;
		rio_flow_queue_reply(&end->flow, &reply->job, head_len, len,
				     request->loan);
		if (reply->job.type != RIO_REPLY)
			report_event(end->name, "has no sink for reply",
				     reply->id);
	} else {
		rio_flow_queue(&end->flow, &reply->job, head_len, len);
	}
	return true;
}

bool tx_cancel(struct msg *msg)
{
	struct end *end = msg->end;

	if (msg->completed || !end_is_live(end))
		return false;
	end->awake = true;
	if (rio_flow_cancel(&end->flow, &msg->job)) {
		report_event(end->name, "is too late to cancel message",
			     msg->id);
		return true;
	}
	if (msg->job.type == RIO_REPLY)
		report_event(end->name, "cancels reply", msg->id);
	else if (msg->job.nr_keys)
		report_event(end->name, "cancels, after a BUSY, message",
			     msg->id);
	else
		report_event(end->name, "cancels message", msg->id);
	require(!msg->offered && !msg->lent, end->name,
		"cancels message %u, which has left", msg->id);
	msg->cancelled = true;
	msg_complete(msg);
	return true;
}

/* Adds up to @most ranges, with a key for each, and returns how many. */
static u32 lend_ranges(struct msg *msg, u32 len, u32 most, bool sink)
{
	u32 first = rio_ranges_count(&msg->ranges), nr = 0;
	struct end *end = msg->end;

	for (; len; nr++) {
		struct rio_remote *range = &msg->ranges.range[first + nr];
		u64 *word = &msg->memory[first + nr];

		range->addr = (uintptr_t)word;
		range->len = nr + 1 < most && one_in(3) ? random_edgy(1, len) :
							  len;
		*word = sink ? 0 : msg_word(msg, msg->shape.len - len);
		require(end->free_keys, end->name, "lends without a key");
		end->free_keys--;
		link_register(&end->qp, range, sink ? LINK_WRITE : LINK_READ);
		len -= range->len;
	}
	return nr;
}

static void lend(struct msg *msg, struct rio_tx *tx)
{
	struct rio_ranges *ranges = &msg->ranges;
	const struct rio_job *job = &msg->job;
	u32 most = tx->type == RIO_LOAN ? RIO_LOAN_RANGES_MAX : 1;

	*ranges = (struct rio_ranges){ .may_invalidate = !one_in(4) };
	ranges->nr_sources = lend_ranges(msg, job->remote_len,
					 most - !!job->sink_len, false);
	ranges->nr_sinks = lend_ranges(msg, job->sink_len,
				       most - ranges->nr_sources, true);
	tx->remote = ranges->range[0];
	tx->ranges = *ranges;
}

static void post_writes(struct msg *msg, const struct rio_ranges *ranges)
{
	u32 offset = msg->shape.len - msg->job.remote_len;

	for (u32 i = ranges->nr_sources; offset < msg->shape.len; i++) {
		struct transfer *write = &msg->transfers[msg->nr_pending++];

		require(i < rio_ranges_count(ranges), msg->end->name,
			"reply %u overruns its sinks", msg->id);
		write->msg = msg;
		write->wr.remote = ranges->range[i];
		write->wr.remote.len = min_t(u32, ranges->range[i].len,
					     msg->shape.len - offset);
		write->wr.data[0] = msg_word(msg, offset);
		link_post(&msg->end->qp, &write->wr, LINK_WRITE);
		offset += write->wr.remote.len;
	}
}

static void copy_pieces(struct end *end, const struct rio_tx *tx, void *frame)
{
	struct rio_piece piece = {};

	while (rio_tx_next_piece(&end->flow, tx, &piece)) {
		bool slips = piece.offset && world.flaw == FLAW_MISPLACES_PARTS;

		msg_write(job_msg(piece.job), piece.offset - slips,
			  frame + piece.at, piece.len);
	}
}

static void post_frame(struct end *end, struct rio_tx *tx)
{
	struct link_wr *send = link_take(&end->free_sends);

	send->frame = malloc(end->agreed.frame_size);
	send->invalidates = 0;
	if (rio_type_lends(tx->type))
		lend(job_msg(tx->job), tx);
	if (tx->type == RIO_REPLY)
		post_writes(job_msg(tx->job), &tx->loan->ranges);
	copy_pieces(end, tx, send->frame);
	send->len = rio_flow_emit(&end->flow, tx, send->frame);
	if (tx->loan && tx->loan->invalidate)
		send->invalidates = tx->loan->ranges.range[0].rkey;
	if (tx->loan && *borrowed_msg(end, tx->loan))
		send->data[0] = (*borrowed_msg(end, tx->loan))->id;
	rules_emitted(end, tx, send);
	link_post(&end->qp, send, LINK_SEND);
}

bool tx_send(struct end *end)
{
	struct rio_job *job;
	struct rio_tx tx;

	if (end->state != END_UP || !end->awake)
		return false;
	sharing_settle_lender(end);
	if (!list_empty(&end->free_sends) &&
	    rio_flow_next_tx(&end->flow, end->free_keys, &tx))
		post_frame(end, &tx);
	else
		end->awake = false;
	sharing_settle_borrower(end);
	while ((job = rio_flow_take_copied(&end->flow)))
		tx_settle(job_msg(job));
	return true;
}

void tx_take_back(struct end *end, struct msg *msg)
{
	for (int i = 0; i < (int)rio_ranges_count(&msg->ranges); i++) {
		struct transfer *invalidation = &msg->invalidations[i];

		if (i == msg->job.invalidated) {
			end->free_keys++;
			continue;
		}
		invalidation->msg = msg;
		invalidation->wr.remote = msg->ranges.range[i];
		link_post(&end->qp, &invalidation->wr, LINK_INVALIDATE);
		msg->nr_pending += world.flaw != FLAW_COMPLETES_EARLY;
	}
	tx_settle(msg);
}

void tx_settle(struct msg *msg)
{
	if (msg->nr_pending || msg->job.state != RIO_JOB_IDLE)
		return;
	if (msg->job.busy)
		rio_flow_requeue(&msg->end->flow, &msg->job);
	else
		msg_complete(msg);
}

bool tx_poll(struct end *end)
{
	struct link_wr *wr = link_take(&end->qp.send_cq);
	struct transfer *transfer;

	if (!wr)
		return false;
	if (wr->flushed)
		conn_abort(end);
	end->awake = true;
	if (wr->op == LINK_SEND) {
		list_add_tail(&wr->node, &end->free_sends);
		return true;
	}

	transfer = container_of(wr, struct transfer, wr);
	if (wr->op == LINK_READ) {
		if (end_is_live(end))
			rx_read_done(end, transfer);
		return true;
	}
	end->free_keys += wr->op == LINK_INVALIDATE;
	if (transfer->msg->nr_pending) {
		transfer->msg->nr_pending--;
		tx_settle(transfer->msg);
	}
	return true;
}
