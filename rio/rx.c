// SPDX-License-Identifier: GPL-2.0
/*
 * Receiving: frames in, the client's verdict, and the READs of large bodies.
 *
 * A receive buffer is reposted as soon as its inline part is copied out, and
 * only then is its credit owed. A large message completes when its last READ
 * has; its ack leaves through the flow's ring, in its turn. So does the ack of
 * one that is discarded or cancelled, or whose pages cannot be mapped.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/export.h>

#include "rio/chan.h"
#include "rio/trace.h"

/* Messages delivered in one go, before credits and completions get a turn. */
static u32 rio_rx_budget(const struct rio_chan *chan)
{
	return max(chan->flow.terms.depth, RIO_DEPTH_DEFAULT) / 2;
}

static bool rio_rx_repost(struct rio_chan *chan, struct rio_input *input)
{
	int err;

	if (rio_chan_aborted(chan))
		return false;
	err = rcore_recv_post(chan->link, input - chan->inputs);
	if (err)
		rio_chan_abort(chan, err, "cannot post a receive");
	return !err;
}

static void rio_rx_account(struct rio_chan *chan, struct rio_input *input,
			   const void *data, u32 len, const u32 *invalidated,
			   struct list_head *done)
{
	enum rio_refusal refusal;

	refusal = rio_flow_receive(&chan->flow, input, data, len, invalidated);
	if (refusal) {
		pr_warn_ratelimited("refused a frame from %pISpc: %s\n",
				    &chan->peer, rio_refusal_text(refusal));
		rio_chan_abort(chan, -EPROTO, rio_refusal_text(refusal));
		return;
	}
	trace_rio_frame_receive(chan, data);
	chan->heard_at = get_jiffies_64();

	if (input->acked)
		rio_lend_end(chan, input, done);
	if (!rio_frame_has_msg(&input->frame))
		rio_rx_repost(chan, input);
}

void rio_rx_frame(void *owner, u32 index, const void *data, u32 len,
		  const u32 *invalidated)
{
	struct rio_chan *chan = owner;
	LIST_HEAD(done);

	spin_lock_bh(&chan->lock);
	if (!rio_chan_aborted(chan))
		rio_rx_account(chan, &chan->inputs[index], data, len,
			       invalidated, &done);
	rio_chan_run_unlock(chan, &done);
}

/*
 * Runs unlocked. Returns the verdict, with @in->msg set if there is a message
 * to complete, and @rest where its remote part goes.
 */
static enum rio_verdict rio_rx_ask(struct rio_chan *chan,
				   const struct rio_input *input,
				   struct rio_incoming *in,
				   struct rio_buf *rest)
{
	const struct rio_input *part;
	enum rio_verdict verdict;
	struct rio_msg *msg;

	verdict = chan->attr.ops->incoming(chan, chan->attr.priv, in);
	trace_rio_msg_incoming(chan, in, verdict);
	if (verdict != RIO_RECEIVE) {
		in->msg = NULL;
		return verdict;
	}

	msg = in->msg;
	if (!msg)
		return in->head_len + in->placed == in->len ? RIO_RECEIVE :
							      RIO_DISCARD;
	rio_msg_init_private(msg);
	if (msg->head_len > in->head_len ||
	    rio_msg_len(msg) != in->len - in->placed) {
		msg->err = -EINVAL;
		return RIO_DISCARD;
	}
	*rest = msg->body;
	rio_buf_write(rest, in->head + msg->head_len,
		      in->head_len - msg->head_len);
	list_for_each_entry(part, &input->parts, link)
		rio_buf_write(rest, part->frame.head, part->frame.head_len);
	return RIO_RECEIVE;
}

static void rio_rx_queue_pull(struct rio_chan *chan, struct rio_input *input,
			      const struct rio_incoming *in,
			      const struct rio_buf *rest)
{
	struct rio_loan *loan = input->loan;
	struct rio_pull *pull;

	pull = &chan->slots[loan ? chan->flow.terms.slots +
					    (loan - chan->flow.borrower.loans) :
				   input->slot];
	pull->msg = in->msg;
	pull->returns = in->keep_loan ? NULL : loan;
	pull->len = rest->iter.bi_size;
	pull->cursor = (struct rcore_transfer){
		.vec = rest->vec,
		.iter = rest->iter,
		.cookie = pull,
	};
	if (loan)
		rio_transfer_aim(&pull->cursor, loan->ranges.range,
				 loan->ranges.nr_sources);
	else
		rio_transfer_aim(&pull->cursor, &input->frame.remote, 1);
	list_add_tail(&pull->node, &chan->pulls);
}

static void rio_rx_recycle(struct rio_chan *chan, struct rio_input *input)
{
	struct rio_input *part;

	list_for_each_entry(part, &input->parts, link)
		if (rio_rx_repost(chan, part))
			rio_flow_reposted(&chan->flow);
	if (rio_rx_repost(chan, input))
		rio_flow_reposted(&chan->flow);
}

static void rio_rx_deliver_one(struct rio_chan *chan, struct rio_input *input,
			       struct list_head *done)
{
	struct rio_incoming in = {
		.head = input->frame.head,
		.head_len = input->frame.head_len,
		.len = rio_frame_msg_len(&input->frame),
		.loan = input->loan,
	};
	enum rio_verdict verdict;
	struct rio_buf rest;

	if (input->acked) {
		in.request = rio_job_msg(input->acked);
		in.placed = input->frame.rest;
	}
	chan->resumed = false;
	spin_unlock_bh(&chan->lock);
	verdict = rio_rx_ask(chan, input, &in, &rest);
	spin_lock_bh(&chan->lock);

	if (verdict == RIO_HOLD) {
		/* An unthrottle that raced with the verdict must not be lost. */
		if (!chan->resumed)
			chan->flow.throttled = true;
		return;
	}
	if (verdict == RIO_REFUSE)
		rio_chan_abort(chan, -EPROTO, "the peer sent a bad message");

	if (rio_flow_consume(&chan->flow, input, verdict != RIO_RECEIVE)) {
		rio_rx_queue_pull(chan, input, &in, &rest);
	} else {
		if (in.msg)
			rio_msg_end(in.msg, in.msg->err, done);
		if (input->loan && !in.keep_loan)
			rio_flow_give_back(&chan->flow, input->loan);
	}
	if (input->acked)
		rio_lend_settle(chan, rio_job_msg(input->acked), done);
	if (rio_input_spent(input))
		rio_rx_recycle(chan, input);
}

/* Drops the lock around each callback. */
void rio_rx_deliver(struct rio_chan *chan, struct list_head *done)
{
	u32 budget = rio_rx_budget(chan);
	struct rio_input *input;

	lockdep_assert_held(&chan->lock);

	if (chan->delivering)
		return;
	chan->delivering = true;
	while (rio_chan_usable(chan) && !chan->input_fences &&
	       (input = rio_flow_next_input(&chan->flow))) {
		if (!budget--) {
			queue_work(rio_wq, &chan->work);
			break;
		}
		rio_rx_deliver_one(chan, input, done);
	}
	chan->delivering = false;
}

void rio_rx_stage_pulls(struct rio_chan *chan)
{
	struct rio_pull *pull, *next;

	if (!rio_chan_usable(chan))
		return;

	list_for_each_entry_safe(pull, next, &chan->pulls, node) {
		int err = rcore_transfer_stage(chan->link, &pull->cursor);

		if (err == -EAGAIN)
			break;
		list_del(&pull->node);
		if (err) {
			pull->msg->err = err;
			pull->mark = rio_mark_request(chan);
			list_add_tail(&pull->node, &chan->failed_pulls);
			chan->flow.stats.count[RIO_STAT_RECEIVES_FAILED]++;
		}
	}
}

/* No READ of @pull is left, so its ack or its loan may leave. */
static struct rio_msg *rio_rx_release(struct rio_chan *chan,
				      struct rio_pull *pull)
{
	struct rio_msg *msg = pull->msg;

	if (pull - chan->slots < chan->flow.terms.slots)
		rio_flow_read_done(&chan->flow, pull - chan->slots);
	else if (pull->returns)
		rio_flow_give_back(&chan->flow, pull->returns);
	pull->msg = NULL;
	return msg;
}

void rio_rx_pulled(struct rio_chan *chan, struct rio_pull *pull,
		   struct list_head *done)
{
	rio_msg_end(rio_rx_release(chan, pull), 0, done);
}

void rio_rx_marked(struct rio_chan *chan, struct list_head *done)
{
	struct rio_pull *pull, *next;

	list_for_each_entry_safe(pull, next, &chan->failed_pulls, node) {
		struct rio_msg *msg;

		if (pull->mark > chan->marks_done)
			break;
		list_del(&pull->node);
		msg = rio_rx_release(chan, pull);
		rio_msg_end(msg, msg->err, done);
	}
}

/* A pull waits only behind other work, whose end will also send this ack. */
int rio_rx_cancel(struct rio_chan *chan, struct rio_msg *msg)
{
	struct rio_pull *pull;

	if (!rio_chan_usable(chan))
		return -EBUSY;

	list_for_each_entry(pull, &chan->pulls, node) {
		if (pull->msg != msg || pull->cursor.iter.bi_size != pull->len)
			continue;
		list_del(&pull->node);
		rio_rx_release(chan, pull);
		chan->flow.stats.count[RIO_STAT_READ_REQS_DISCARDED]++;
		return 0;
	}
	return -EBUSY;
}

/**
 * rio_chan_throttle() - stop offering incoming messages
 * @chan: the channel
 *
 * Messages wait with their credits, which stops the peer. Acks, credits and our
 * own sends go on. A call of &rio_chan_ops.incoming may still be under way.
 *
 * Context: Process or softirq.
 */
void rio_chan_throttle(struct rio_chan *chan)
{
	spin_lock_bh(&chan->lock);
	chan->flow.throttled = true;
	spin_unlock_bh(&chan->lock);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_throttle, RIOFS_RIO);

/**
 * rio_chan_unthrottle() - offer the waiting messages, oldest first
 * @chan: the channel; nothing happens unless it is throttled
 *
 * Context: Process or softirq. Calls no callback.
 */
void rio_chan_unthrottle(struct rio_chan *chan)
{
	spin_lock_bh(&chan->lock);
	chan->resumed = true;
	if (chan->flow.throttled && !rio_chan_aborted(chan))
		queue_work(rio_wq, &chan->work);
	chan->flow.throttled = false;
	spin_unlock_bh(&chan->lock);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_unthrottle, RIOFS_RIO);
