// SPDX-License-Identifier: GPL-2.0
/* A model host's receiving, and a client that holds, discards and answers. */
#include <stdlib.h>

#include "tests/model/paths/world.h"

static struct frame *input_frame(struct rio_input *in)
{
	return container_of(in, struct frame, input);
}

static void repost(struct conn *conn, struct frame *frame)
{
	if (rio_frame_has_msg(&frame->input.frame))
		rio_flow_reposted(&conn->flow);
	conn->free_recvs++;
	list_del_init(&frame->node);
	free(frame);
}

static void release(struct conn *conn, struct frame *frame)
{
	struct rio_input *part, *next;

	if (--frame->holds)
		return;
	list_for_each_entry_safe(part, next, &frame->input.parts, link)
		repost(conn, input_frame(part));
	repost(conn, frame);
}

static void receive(struct conn *conn, struct frame *frame)
{
	struct rio_input *in = &frame->input;
	enum rio_refusal refusal;

	refusal = rio_flow_receive(&conn->flow, in, frame->bytes, frame->len,
				   NULL);
	require(!refusal, conn->side->name, "refuses a good frame: %s",
		rio_refusal_text(refusal));
	conn->silent_ms = 0;
	conn->busy_silent_ms = 0;
	conn_path(conn)->heard = true;
	if (rio_type_probes(in->frame.type))
		rio_paths_take_probe(&conn->side->paths, conn->path,
				     frame->bytes);
	frame->holds = 1;
	list_move_tail(&frame->node, &conn->held);
	if (rio_frame_has_msg(&in->frame))
		return;
	if (in->acked)
		tx_settle(job_msg(in->acked), RIO_FATE_TAKEN);
	repost(conn, frame);
}

static u64 due_after_delay(void)
{
	if (world.calm || !one_in(world.slow_one_in))
		return world.now_ms;
	return world.now_ms + random_in(0, one_in(4) ? 4000 : 300);
}

static bool client_holds(struct side *side)
{
	if (world.calm || !one_in(300))
		return false;
	side->throttled_until_ms = world.now_ms + random_in(1, 300);
	return true;
}

static struct msg *letter_msg(const struct side *side,
			      const struct rio_letter *letter)
{
	u32 number = ((const u32 *)letter->head)[1];

	require(number < world.nr_msgs && msgs[number].side == side->peer &&
			msgs[number].parcel.len == letter->len,
		side->name, "wrong bytes: a message that its peer never sent");
	msgs[number].id = letter->id;
	return &msgs[number];
}

static void take(struct side *side, struct msg *msg, bool answers)
{
	report_event(side->name, "takes message", msg->number);
	msg->under_way = false;
	msg->taken = true;
	rio_inbox_done(&side->paths, msg->id);
	msg->due_ms = due_after_delay();
	if (answers && msg->is_request)
		list_add_tail(&msg->node, &side->requests);
	else
		tx_give_back(msg->borrowed);
}

static void begin_fetch(struct side *side, struct msg *msg, struct conn *conn)
{
	msg->fetched_on = conn;
	msg->due_ms = due_after_delay();
	if (msg->reads)
		msg->due_ms += 2 * world.routes[conn->path].latency_ms;
	list_add_tail(&msg->node, &side->fetches);
}

static void note_kind(const char *who, const struct rio_frame *frame,
		      u32 number)
{
	if (frame->type == RIO_BATCH)
		report_event(who, "is offered, in a batch, message", number);
	else if (frame->type == RIO_MEDIUM)
		report_event(who, "is offered medium message", number);
	else if (frame->type == RIO_READ_REQ)
		report_event(who, "is offered large message", number);
	else if (frame->type == RIO_LOAN)
		report_event(who, "is offered lent message", number);
	else if (frame->type == RIO_REPLY && frame->rest)
		report_event(who, "is offered written reply", number);
}

static void consume(struct conn *conn, struct rio_input *in, struct msg *msg)
{
	struct side *side = conn->side;
	bool discard = one_in(10);

	note_kind(side->name, &in->frame, msg->number);
	rules_offered(msg, conn);
	msg->borrowed = in->loan;
	msg->ack_slot = in->slot;
	msg->held = NULL;
	msg->reads = rio_flow_consume(&conn->flow, in, discard);
	if (discard)
		report_event(side->name, "discards message", msg->number);
	if (discard || (!msg->reads && !one_in(8))) {
		take(side, msg, !discard);
		return;
	}
	if (!msg->reads) {
		msg->held = input_frame(in);
		msg->held->holds++;
	}
	begin_fetch(side, msg, conn);
}

static void drop(struct conn *conn, struct rio_input *in, struct msg *msg)
{
	const char *who = conn->side->name;

	require(msg->taken || msg->forgotten || msg->parcel.ordered, who,
		"unordered message %u is not offered", msg->number);
	if (msg->taken)
		report_event(who, "drops a duplicate of message", msg->number);
	if (conn->side->paths.inbox.nr_early == RIO_EARLY_SLOTS)
		report_event(who, "has its early slots full, at message",
			     msg->number);
	rio_flow_consume(&conn->flow, in, true);
	tx_give_back(in->loan);
}

static void offer(struct conn *conn, struct rio_input *in)
{
	struct side *side = conn->side;
	enum rio_admission admission;
	enum rio_refusal refusal;
	struct rio_letter letter;
	struct msg *msg;

	refusal = rio_inbox_admit(&side->paths, conn->path, &in->frame, &letter,
				  &admission);
	require(!refusal, side->name, "refuses a good message: %s",
		rio_refusal_text(refusal));
	msg = letter_msg(side, &letter);
	if (admission == RIO_ADMIT_WAIT) {
		report_event(side->name, "fences message", msg->number);
		return;
	}
	if (world.flaw == FLAW_NO_DEDUP && msg->taken)
		admission = RIO_ADMIT_OFFER;
	if (admission == RIO_ADMIT_OFFER && client_holds(side)) {
		report_event(side->name, "holds message", msg->number);
		return;
	}
	if (admission == RIO_ADMIT_OFFER)
		consume(conn, in, msg);
	else
		drop(conn, in, msg);
	world.progress_ms = world.now_ms;
	if (in->acked)
		tx_settle(job_msg(in->acked), RIO_FATE_TAKEN);
	if (rio_input_spent(in))
		release(conn, input_frame(in));
}

static void offer_early(struct side *side)
{
	struct rio_letter letter;

	while (!is_ahead(side->throttled_until_ms) &&
	       rio_inbox_next_early(&side->paths, &letter) &&
	       !client_holds(side)) {
		struct msg *msg = letter_msg(side, &letter);

		report_event(side->name, "is offered early message",
			     msg->number);
		rules_offered(msg, NULL);
		msg->borrowed = NULL;
		msg->held = NULL;
		msg->reads = false;
		if (one_in(4)) {
			rio_inbox_offered(&side->paths, letter.id);
			begin_fetch(side, msg, NULL);
		} else {
			take(side, msg, true);
		}
	}
}

static bool finish_reads(struct conn *conn, struct msg *msg)
{
	if (route_is_cut(conn->path) || conn->peer->state == CONN_DOWN)
		return false;
	rules_touched(msg, "read");
	require(msg->lent_on == conn->peer, conn->side->name,
		"remote access error: message %u has no key", msg->number);
	if (!msg->borrowed)
		rio_flow_read_done(&conn->flow, msg->ack_slot);
	return true;
}

static void finish_fetches(struct side *side)
{
	struct msg *msg, *next;

	list_for_each_entry_safe(msg, next, &side->fetches, node) {
		struct conn *conn = msg->fetched_on;

		if (is_ahead(msg->due_ms) ||
		    (conn && conn->state != CONN_OPEN) ||
		    (msg->reads && !finish_reads(conn, msg)))
			continue;
		if (msg->held)
			release(conn, msg->held);
		list_del_init(&msg->node);
		take(side, msg, true);
	}
}

void rx_fail_fetches(struct conn *conn)
{
	struct msg *msg, *next;

	list_for_each_entry_safe(msg, next, &conn->side->fetches, node) {
		if (msg->fetched_on != conn)
			continue;
		report_event(conn->side->name, "loses the body of message",
			     msg->number);
		list_del_init(&msg->node);
		msg->under_way = false;
	}
}

static void answer_requests(struct side *side)
{
	struct msg *request, *next, *reply;

	list_for_each_entry_safe(request, next, &side->requests, node) {
		u32 len = HEAD_LEN + random_edgy(0, request->parcel.reply_len);

		if (is_ahead(request->due_ms))
			continue;
		list_del_init(&request->node);
		reply = tx_new(side, len,
			       random_in(0, 199) < world.ordered_percent);
		if (!reply) {
			tx_give_back(request->borrowed);
			continue;
		}
		reply->answers = request;
		reply->loan = request->borrowed;
		tx_submit(reply);
	}
}

static void serve_conn(struct conn *conn)
{
	struct frame *frame, *next;
	struct rio_input *in;

	list_for_each_entry_safe(frame, next, &conn->arrived, node)
		receive(conn, frame);
	while (!is_ahead(conn->side->throttled_until_ms) &&
	       !conn_path(conn)->fenced &&
	       (in = rio_flow_next_input(&conn->flow)))
		offer(conn, in);
}

void rx_serve(struct side *side)
{
	u32 first = random_in(0, RIO_PATHS_MAX - 1);

	for (u32 i = 0; i < RIO_PATHS_MAX; i++) {
		struct conn *conn = side->conns[(first + i) % RIO_PATHS_MAX];

		/* A host may come to one connection later than to another. */
		if (conn && conn->state == CONN_OPEN && !one_in(4))
			serve_conn(conn);
	}
	finish_fetches(side);
	offer_early(side);
	answer_requests(side);
}
