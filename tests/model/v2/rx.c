// SPDX-License-Identifier: GPL-2.0
/* A model host's receiving and borrowing. */
#include <stdlib.h>

#include "tests/model/v2/world.h"

static void post_recv(struct end *end, struct link_wr *wr)
{
	free(wr->frame);
	wr->frame = NULL;
	link_post(&end->qp, wr, LINK_RECV);
}

static void receive(struct end *end, struct recv *recv)
{
	struct rio_input *in = &recv->input;
	struct link_wr *wr = &recv->wr;
	enum rio_refusal refusal;

	refusal = rio_flow_receive(&end->flow, in, wr->frame, wr->len,
				   wr->invalidates ? &wr->invalidates : NULL);
	require(!refusal, end->name, "refuses a good frame: %s",
		rio_refusal_text(refusal));
	rules_received(end, in, wr->data[0]);
	if (!rio_frame_has_msg(&in->frame))
		post_recv(end, wr);
	if (in->frame.type == RIO_BUSY)
		end->resume_us = world.now_us +
				 rio_flow_pause_us(&end->flow, random_u64());
	if (in->acked)
		tx_take_back(end, job_msg(in->acked));
	end->awake = true;
}

bool rx_poll(struct end *end)
{
	struct link_wr *wr = link_take(&end->qp.recv_cq);

	if (!wr)
		return false;
	if (wr->flushed) {
		conn_abort(end);
		/* Only flushed ones follow, and they say no more. */
		INIT_LIST_HEAD(&end->qp.recv_cq);
	} else if (end_is_live(end)) {
		receive(end, container_of(wr, struct recv, wr));
	}
	return true;
}

bool rx_throttle(struct end *end, bool throttled)
{
	if (!end_is_live(end) || end->flow.throttled == throttled)
		return false;
	report_trace(end->name, throttled ? "throttles" : "unthrottles");
	end->flow.throttled = throttled;
	return true;
}

/* Returns the offset behind the bytes that a reply has put into the sinks. */
static u32 check_sinks(struct end *end, const struct msg *reply, u32 offset)
{
	const struct msg *request = reply->answers;
	const struct rio_ranges *ranges = &request->ranges;

	for (u32 i = ranges->nr_sources; offset < reply->shape.len; i++) {
		require(i < rio_ranges_count(ranges) &&
				request->memory[i] == msg_word(reply, offset),
			end->name, "wrong bytes: reply %u is not in its sinks",
			reply->id);
		offset += ranges->range[i].len;
	}
	return offset;
}

/* All that is not left to READ. */
static void check_contents(struct end *end, const struct msg *msg,
			   const struct rio_input *in)
{
	u32 offset = in->frame.head_len;
	const struct rio_input *part;

	require(rio_frame_msg_len(&in->frame) == msg->shape.len &&
			msg_matches(msg, 0, in->frame.head, offset),
		end->name, "wrong bytes: the head of message %u", msg->id);
	list_for_each_entry(part, &in->parts, link) {
		require(msg_matches(msg, offset, part->frame.head,
				    part->frame.head_len),
			end->name, "wrong bytes: a part of message %u",
			msg->id);
		offset += part->frame.head_len;
	}
	if (in->frame.type == RIO_REPLY) {
		require(msg->answers && in->acked == &msg->answers->job,
			end->name, "reply %u answers another request", msg->id);
		offset = check_sinks(end, msg, offset);
	}
	require(offset >= msg->shape.len || rio_type_lends(in->frame.type),
		end->name, "wrong bytes: message %u is offered in part",
		msg->id);
}

static void deliver(struct end *end, struct msg *msg)
{
	report_event(end->name, "delivers message", msg->id);
	if (msg->is_request)
		list_add_tail(&msg->node, &end->requests);
}

static void post_reads(struct end *end, struct msg *msg,
		       const struct rio_input *in)
{
	const struct rio_remote *range = in->loan ? in->loan->ranges.range :
						    &in->frame.remote;
	u32 offset = in->frame.head_len;

	msg->ack_slot = in->slot;
	msg->nr_reads = in->loan ? in->loan->ranges.nr_sources : 1;
	for (u32 i = 0; i < msg->nr_reads; i++) {
		struct transfer *read = &msg->transfers[i];

		read->msg = msg;
		read->offset = offset;
		read->wr.remote = range[i];
		link_post(&end->qp, &read->wr, LINK_READ);
		offset += range[i].len;
	}
	if (msg->loan && world.flaw == FLAW_RETURNS_EARLY) {
		rio_flow_give_back(&end->flow, msg->loan);
		msg->is_request = false;
	}
}

void rx_read_done(struct end *end, struct transfer *read)
{
	struct msg *msg = read->msg;

	require(read->wr.data[0] == msg_word(msg, read->offset), end->name,
		"wrong bytes: a range of message %u", msg->id);
	if (--msg->nr_reads)
		return;
	if (!msg->loan)
		rio_flow_read_done(&end->flow, msg->ack_slot);
	deliver(end, msg);
}

static void release(struct end *end, struct rio_input *in)
{
	struct rio_input *part;

	list_for_each_entry(part, &in->parts, link)
		list_add_tail(&container_of(part, struct recv, input)->wr.node,
			      &end->consumed);
	list_add_tail(&container_of(in, struct recv, input)->wr.node,
		      &end->consumed);
}

static void note_offer(struct end *end, struct msg *msg)
{
	require(!msg->offered, end->name, "message %u is delivered twice",
		msg->id);
	require(!msg->cancelled, end->name,
		"message %u is delivered, though cancelled", msg->id);
	msg->offered = true;
}

static void consume(struct end *end, struct msg *msg, struct rio_input *in,
		    bool discard)
{
	bool has_rest = rio_type_lends(in->frame.type) &&
			in->frame.head_len < msg->shape.len;
	bool must_read;

	check_contents(end, msg, in);
	note_offer(end, msg);
	msg->loan = in->loan;
	must_read = rio_flow_consume(&end->flow, in, discard);
	require(must_read == (has_rest && !discard), end->name,
		"message %u is %s", msg->id,
		must_read ? "read in vain" : "not read");

	if (must_read) {
		post_reads(end, msg, in);
	} else if (!discard) {
		deliver(end, msg);
	} else if (in->loan) {
		report_event(end->name, "discards lent message", msg->id);
		if (world.flaw != FLAW_KEEPS_LOANS)
			rio_flow_give_back(&end->flow, in->loan);
	}
	if (in->acked)
		tx_settle(job_msg(in->acked));
	if (rio_input_spent(in))
		release(end, in);
}

bool rx_offer(struct end *end, enum verdict verdict)
{
	struct rio_input *in;
	struct msg *msg;

	in = end->state == END_UP ? rio_flow_next_input(&end->flow) : NULL;
	if (!in)
		return false;
	require(!end->flow.throttled, end->name,
		"offers input while throttled");
	msg = msg_of_head(end, in->frame.head);
	end->awake = true;

	if (in->loan && !msg->admitted) {
		if (!sharing_admit(end, in)) {
			if (world.flaw == FLAW_SERVES_BUSY)
				note_offer(end, msg);
			release(end, in);
			return true;
		}
		rules_admitted(end, msg);
		msg->admitted = true;
	}
	if (verdict != VERDICT_HOLD) {
		consume(end, msg, in, verdict == VERDICT_DISCARD);
		return true;
	}
	if (in->frame.type == RIO_BATCH)
		report_event(end->name, "holds, in a batch, message", msg->id);
	return rx_throttle(end, true);
}

bool rx_repost(struct end *end)
{
	if (end->state != END_UP || list_empty(&end->consumed))
		return false;
	post_recv(end, link_take(&end->consumed));
	rio_flow_reposted(&end->flow);
	end->books.nr_held--;
	end->awake = true;
	return true;
}
