// SPDX-License-Identifier: GPL-2.0
/* A model host's sending. */
#include <stdlib.h>

#include "tests/model/paths/world.h"

struct msg msgs[WORLD_MSGS_MAX];

struct msg *tx_new(struct side *side, u32 len, bool ordered)
{
	struct msg *msg = &msgs[world.nr_msgs];

	if (world.nr_msgs == WORLD_MSGS_MAX)
		return NULL;
	*msg = (struct msg){
		.parcel = { .len = len,
			    .ordered = ordered,
			    .unhurried = one_in(2) },
		.number = world.nr_msgs++,
		.side = side,
	};
	return msg;
}

void tx_submit(struct msg *msg)
{
	struct side *side = msg->side;

	if (msg->parcel.ordered) {
		msg->follows = side->last_ordered;
		side->last_ordered = msg;
	}
	msg->parcel.home = msg->loan ? msg->loan->flow : NULL;
	side->nr_incomplete++;
	rio_outbox_add(&side->paths, &msg->parcel);
}

void tx_give_back(struct rio_loan *loan)
{
	if (loan &&
	    container_of(loan->flow, struct conn, flow)->state == CONN_OPEN)
		rio_flow_give_back(loan->flow, loan);
}

static void drop_loan(struct msg *msg)
{
	tx_give_back(msg->loan);
	msg->loan = NULL;
}

void tx_withdraw(struct msg *msg, bool even_if_sent)
{
	struct rio_parcel *parcel = &msg->parcel;
	struct side *side = msg->side;

	if (!rio_outbox_may_drop(parcel, even_if_sent) ||
	    (parcel->state == RIO_PARCEL_POSTED &&
	     rio_flow_cancel(&side->conns[parcel->path]->flow, &msg->job)))
		return;
	rio_outbox_drop(&side->paths, parcel);
	drop_loan(msg);
	if (even_if_sent)
		report_event(side->name, "forgets message", msg->number);
	else
		report_event(side->name, "cancels message", msg->number);
	msg->forgotten = even_if_sent;
	msg->cancelled = !even_if_sent;
	rules_completed(msg);
}

void tx_settle(struct msg *msg, enum rio_fate fate)
{
	list_del_init(&msg->job.link);
	msg->lent_on = NULL;
	msg->pushing = false;
	rio_outbox_settle(&msg->side->paths, &msg->parcel, fate);
}

static void queue(struct conn *conn, struct msg *msg)
{
	struct rio_parcel *parcel = &msg->parcel;
	struct rio_request_shape shape = {
		.head_len = RIO_ENVELOPE_SIZE + HEAD_LEN,
		.len = RIO_ENVELOPE_SIZE + parcel->len,
		.reply_head_len = RIO_ENVELOPE_SIZE + HEAD_LEN,
		.reply_body_len = parcel->moved ? 0 : parcel->reply_len,
	};

	if (parcel->moved)
		report_event(conn->side->name, "moves message", msg->number);
	else if (!parcel->id)
		report_event(conn->side->name, "wraps its ids with message",
			     msg->number);
	if (world.flaw == FLAW_NO_FENCE)
		parcel->envelope.flags = 0;
	if (world.flaw == FLAW_NO_ORDER)
		parcel->envelope.after = 0;

	if (msg->loan && msg->loan->flow == &conn->flow) {
		rio_flow_queue_reply(&conn->flow, &msg->job, shape.head_len,
				     shape.len, msg->loan);
		msg->loan = NULL;
		return;
	}
	if (msg->loan)
		report_event(conn->side->name, "has lost the loan of reply",
			     msg->number);
	drop_loan(msg);
	if (msg->is_request)
		rio_flow_queue_request(&conn->flow, &msg->job, &shape);
	else
		rio_flow_queue(&conn->flow, &msg->job, shape.head_len,
			       shape.len);
}

static void lend(struct conn *conn, struct rio_tx *tx)
{
	const struct rio_job *job = tx->job;
	struct rio_ranges *ranges = &tx->ranges;

	*ranges = (struct rio_ranges){ .nr_sources = !!job->remote_len,
				       .nr_sinks = !!job->sink_len };
	ranges->range[0].len = job->remote_len;
	ranges->range[ranges->nr_sources].len = job->sink_len;
	tx->remote = ranges->range[0];
	job_msg(tx->job)->lent_on = conn;
}

static void copy_heads(struct conn *conn, const struct rio_tx *tx, void *frame)
{
	struct rio_piece piece = {};

	while (rio_tx_next_piece(&conn->flow, tx, &piece)) {
		const struct msg *msg = job_msg(piece.job);
		u32 head[] = { cpu_to_le32(msg->parcel.len), msg->number };

		rules_touched(msg, "copied");
		if (!piece.offset)
			memcpy(mempcpy(frame + piece.at, &msg->parcel.envelope,
				       RIO_ENVELOPE_SIZE),
			       head, sizeof(head));
	}
}

static void post(struct conn *conn, struct rio_tx *tx)
{
	static u64 bytes[RIO_FRAME_SIZE_MAX / sizeof(u64)];
	struct msg *pushed = NULL;
	struct frame *frame;
	u32 len;

	if (rio_type_lends(tx->type))
		lend(conn, tx);
	if (tx->job && rio_job_pushes(tx->job)) {
		pushed = job_msg(tx->job);
		pushed->pushing = true;
		pushed->written_to = conn->peer;
	}
	copy_heads(conn, tx, bytes);
	if (rio_type_probes(tx->type))
		rio_paths_fill_probe(&conn->side->paths, conn->path, bytes);
	len = rio_flow_emit(&conn->flow, tx, bytes);
	if (!conn->peer || conn->peer->state == CONN_DOWN)
		return;

	frame = malloc(sizeof(*frame) + len);
	frame->pushed = pushed;
	frame->due_ms = world.now_ms + world.routes[conn->path].latency_ms;
	frame->len = len;
	memcpy(frame->bytes, bytes, len);
	list_add_tail(&frame->node, &conn->peer->coming);
}

static void send_frames(struct conn *conn)
{
	u32 room = world.routes[conn->path].frames_per_step;
	struct rio_flow *flow = &conn->flow;
	struct msg *msg, *next;
	struct rio_job *job;
	struct rio_tx tx;

	if (rio_flow_slot_due(flow))
		rio_flow_settle_slot(flow, &conn->side->slots, &conn->claim);
	while (room-- && rio_flow_next_tx(flow, RIO_LOAN_RANGES_MAX, &tx))
		post(conn, &tx);
	while ((job = rio_flow_take_copied(flow)))
		list_add_tail(&job->link, &conn->pushes);
	list_for_each_entry_safe(msg, next, &conn->pushes, job.link)
		if (!msg->pushing)
			tx_settle(msg, RIO_FATE_SENT);
}

static struct msg *parcel_msg(struct rio_parcel *parcel)
{
	return container_of(parcel, struct msg, parcel);
}

void tx_serve(struct side *side)
{
	struct rio_parcel *parcel;

	while ((parcel = rio_outbox_next(&side->paths))) {
		rules_routed(side, parcel_msg(parcel));
		queue(side->conns[parcel->path], parcel_msg(parcel));
	}
	rules_routed(side, NULL);
	while (world.flaw != FLAW_NO_RELEASE &&
	       (parcel = rio_outbox_take_stalled(&side->paths))) {
		report_event(side->name, "gives back the loan of waiting reply",
			     parcel_msg(parcel)->number);
		drop_loan(parcel_msg(parcel));
	}
	for_each_conn(conn, side)
		if (conn->state == CONN_OPEN)
			send_frames(conn);
	while ((parcel = rio_outbox_take_finished(&side->paths)))
		rules_completed(parcel_msg(parcel));
}
