// SPDX-License-Identifier: GPL-2.0
#include "tests/unit/flow_model.h"

#include <stdlib.h>

#include "proto/rpc/rpc.h"
#include "tests/unit/property.h"

struct model_recv {
	struct list_head link;
	struct rio_input input;
	u32 len;
	u64 bytes[RIO_FRAME_SIZE / sizeof(u64)];
};

static struct model_recv *take_first(struct list_head *list)
{
	struct model_recv *recv =
		list_first_entry_or_null(list, struct model_recv, link);

	if (recv)
		list_del_init(&recv->link);
	return recv;
}

static void end_init(struct model_end *end, struct model_end *peer, u32 depth)
{
	rio_flow_init(&end->flow, depth);
	end->flow.strict_acks = true;
	end->peer = peer;
	end->can_lend = true;
	INIT_LIST_HEAD(&end->posted);
	INIT_LIST_HEAD(&end->arrived);
	INIT_LIST_HEAD(&end->consumed);
	INIT_LIST_HEAD(&end->reads);
	end->recvs = calloc(rio_recv_depth(depth), sizeof(*end->recvs));
	assert_non_null(end->recvs);
	for (u32 i = 0; i < rio_recv_depth(depth); i++)
		list_add_tail(&end->recvs[i].link, &end->posted);
}

struct model *model_new(u32 depth)
{
	struct model *model = calloc(1, sizeof(*model));

	assert_non_null(model);
	end_init(&model->a, &model->b, depth);
	end_init(&model->b, &model->a, depth);
	return model;
}

void model_free(struct model *model)
{
	free(model->a.recvs);
	free(model->b.recvs);
	free(model);
}

static void check_credits_of(const struct model_end *end)
{
	assert_int_equal(end->flow.credits.ours + end->peer->credits_held +
				 end->peer->flow.credits.owed +
				 end->credits_arrived,
			 end->flow.credits.depth);
}

static void check_credits(const struct model_end *end)
{
	check_credits_of(end);
	check_credits_of(end->peer);
}

struct model_msg *model_submit_split(struct model_end *end, u32 len,
				     u32 head_len, bool large)
{
	struct model_msg *msg;

	assert_true(end->nr_msgs < MODEL_MSGS_MAX);
	msg = &end->msgs[end->nr_msgs++];
	msg->len = len;
	msg->head_len = head_len;
	msg->large = large;
	rio_flow_queue(&end->flow, &msg->job,
		       large ? max_t(u32, len, RIO_IMMEDIATE_MAX + 1) : len);
	return msg;
}

struct model_msg *model_submit(struct model_end *end, u32 len)
{
	bool large = len > RIO_IMMEDIATE_MAX;

	return model_submit_split(end, len, large ? RIO_MSG_HDR_SIZE : len,
				  large);
}

void model_cancel(struct model_end *end, struct model_msg *msg)
{
	bool queued = msg->fate == MODEL_QUEUED;

	assert_int_equal(rio_flow_cancel(&end->flow, &msg->job),
			 queued ? 0 : -EBUSY);
	if (queued) {
		msg->fate = MODEL_CANCELLED;
		msg->completed = true;
	}
}

static bool is_finished(const struct model_msg *msg)
{
	return msg->fate == MODEL_DELIVERED || msg->fate == MODEL_DISCARDED;
}

/* The message that @end must ack next, if its ack may leave. */
static struct model_msg *ack_due(const struct model_end *end)
{
	const struct model_end *peer = end->peer;
	struct model_msg *oldest;

	if (peer->nr_acked == peer->nr_lent)
		return NULL;
	oldest = peer->lent[peer->nr_acked];
	return is_finished(oldest) ? oldest : NULL;
}

static void fill_msg(struct model_end *end, struct rio_tx *tx, void *frame)
{
	struct model_msg *msg = container_of(tx->job, struct model_msg, job);

	assert_int_equal(msg->fate, MODEL_QUEUED);
	assert_int_equal(tx->type, msg->large ? RIO_READ_REQ : RIO_IMMEDIATE);
	assert_true(end->can_lend || !msg->large);
	tx->head_len = msg->head_len;
	tx->remote.len = msg->len - msg->head_len;
	rpc_hdr_encode(frame + rio_frame_fixed_size(tx->type), RPC_ECHO,
		       msg->len, 1, msg - end->msgs);
	msg->fate = MODEL_SENT;
	msg->completed = !msg->large;
	end->sent[end->nr_sent++] = msg;
	if (msg->large)
		end->lent[end->nr_lent++] = msg;
	end->peer->credits_held++;
}

static void observe_frame(struct model_end *end, const struct model_recv *recv)
{
	struct model_msg *due = ack_due(end);
	struct rio_frame frame;

	assert_int_equal(rio_frame_parse(recv->bytes, recv->len, &frame), 0);
	end->peer->credits_arrived += frame.credits;
	assert_int_equal(end->flow.credits.owed, 0);

	/* An ack leaves when it is due: never before, and behind nothing. */
	assert_int_equal(frame.type == RIO_READ_ACK, !!due);
	if (due) {
		assert_int_equal(frame.xid, due->xid);
		due->ack_sent = true;
		end->peer->nr_acked++;
	}
	if (frame.type == RIO_NOOP)
		assert_true(frame.credits >= end->flow.credits.depth / 2);
	if (frame.type == RIO_READ_REQ)
		end->lent[end->nr_lent - 1]->xid = frame.xid;
}

bool model_send(struct model_end *end)
{
	struct model_recv *recv;
	struct rio_tx tx;

	if (!rio_flow_next_tx(&end->flow, end->can_lend, &tx)) {
		assert_null(ack_due(end));
		assert_true(end->flow.credits.owed <
			    end->flow.credits.depth / 2);
		return false;
	}
	recv = take_first(&end->peer->posted);
	if (!recv)
		fail_msg("a SEND of type %d found no receive", tx.type);
	if (tx.job)
		fill_msg(end, &tx, recv->bytes);
	recv->len = rio_flow_emit(&end->flow, &tx, recv->bytes);
	observe_frame(end, recv);
	list_add_tail(&recv->link, &end->peer->arrived);
	check_credits(end);
	return true;
}

bool model_poll(struct model_end *end)
{
	struct model_recv *recv = take_first(&end->arrived);
	struct rio_input *in;

	if (!recv)
		return false;
	in = &recv->input;
	assert_int_equal(rio_flow_receive(&end->flow, in, recv->bytes,
					  recv->len),
			 RIO_ACCEPTED);
	end->credits_arrived -= in->frame.credits;
	if (rio_frame_has_msg(&in->frame))
		end->peer->nr_polled++;
	else
		list_add_tail(&recv->link, &end->posted);

	assert_int_equal(!!in->acked, in->frame.type == RIO_READ_ACK);
	if (in->acked) {
		struct model_msg *msg = container_of(in->acked,
						     struct model_msg, job);

		assert_true(msg->ack_sent);
		assert_false(msg->completed);
		msg->completed = true;
	}
	check_credits(end);
	return true;
}

struct model_msg *model_handle(struct model_end *end, bool discard)
{
	struct rio_input *in = rio_flow_next_input(&end->flow);
	const struct rpc_hdr *hdr;
	struct model_msg *msg;
	bool must_read;

	/* Nothing but the throttle holds input back. */
	assert_int_equal(!in,
			 end->flow.throttled ||
				 end->peer->nr_handled == end->peer->nr_polled);
	if (!in)
		return NULL;
	hdr = in->frame.head;
	msg = &end->peer->msgs[le64_to_cpu(hdr->xid)];
	assert_ptr_equal(msg, end->peer->sent[end->peer->nr_handled++]);
	assert_int_equal(msg->fate, MODEL_SENT);
	assert_int_equal(rio_frame_msg_len(&in->frame), msg->len);

	/* A READ starts at once, whatever acks are waiting. */
	must_read = !discard && msg->len > msg->head_len;
	assert_int_equal(rio_flow_consume(&end->flow, in, discard), must_read);
	msg->fate = discard ? MODEL_DISCARDED : MODEL_DELIVERED;
	if (must_read) {
		msg->fate = MODEL_READING;
		msg->slot = in->slot;
		list_add_tail(&msg->link, &end->reads);
	}
	list_add_tail(&container_of(in, struct model_recv, input)->link,
		      &end->consumed);
	check_credits(end);
	return msg;
}

bool model_repost(struct model_end *end)
{
	struct model_recv *recv = take_first(&end->consumed);

	if (!recv)
		return false;
	list_add_tail(&recv->link, &end->posted);
	end->credits_held--;
	rio_flow_reposted(&end->flow);
	check_credits(end);
	return true;
}

void model_finish_read(struct model_end *end, struct model_msg *msg)
{
	assert_int_equal(msg->fate, MODEL_READING);
	assert_false(msg->completed);
	list_del_init(&msg->link);
	msg->fate = MODEL_DELIVERED;
	rio_flow_read_done(&end->flow, msg->slot);
}

u32 model_transfer(struct model_end *from)
{
	u32 frames = 0;

	while (model_send(from))
		frames++;
	while (model_poll(from->peer))
		;
	return frames;
}

static bool step(struct model_end *end)
{
	struct model_msg *reading =
		list_first_entry_or_null(&end->reads, struct model_msg, link);

	if (reading)
		model_finish_read(end, reading);
	return reading || model_poll(end) || model_handle(end, false) ||
	       model_repost(end) || model_send(end);
}

static void check_finished(const struct model_end *end)
{
	const u64 *ours = end->flow.stats.count;
	const u64 *theirs = end->peer->flow.stats.count;
	u32 discarded[2] = {};

	assert_true(rio_flow_idle(&end->flow));
	for (u32 i = 0; i < end->nr_msgs; i++) {
		const struct model_msg *msg = &end->msgs[i];

		assert_true(msg->completed);
		assert_true(is_finished(msg) || msg->fate == MODEL_CANCELLED);
		discarded[msg->large] += msg->fate == MODEL_DISCARDED;
	}
	assert_int_equal(end->flow.large_slots, end->flow.credits.depth);
	assert_int_equal(ours[RIO_STAT_READ_REQS_SENT], end->nr_lent);
	assert_int_equal(theirs[RIO_STAT_READ_REQS_RECEIVED], end->nr_lent);
	assert_int_equal(theirs[RIO_STAT_READ_ACKS_SENT], end->nr_lent);
	assert_int_equal(ours[RIO_STAT_READ_ACKS_RECEIVED], end->nr_lent);
	assert_int_equal(theirs[RIO_STAT_IMMEDIATES_RECEIVED],
			 end->nr_sent - end->nr_lent);
	assert_int_equal(theirs[RIO_STAT_IMMEDIATES_DISCARDED], discarded[0]);
	assert_int_equal(theirs[RIO_STAT_READ_REQS_DISCARDED], discarded[1]);
}

void model_settle(struct model *model)
{
	/* A message takes at most nine steps, its ack and a NOOP included. */
	u32 steps_left = 9 * (model->a.nr_msgs + model->b.nr_msgs);

	model->a.can_lend = true;
	model->b.can_lend = true;
	model->a.flow.throttled = false;
	model->b.flow.throttled = false;
	while (step(&model->a) || step(&model->b))
		assert_true(steps_left--);
	check_finished(&model->a);
	check_finished(&model->b);
}
