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

#include "rio/link.h"
#include "rio/trace.h"

/* Messages delivered in one go, before credits and completions get a turn. */
static u32 rio_rx_budget(const struct rio_chan *chan)
{
	return max(chan->terms.depth, RIO_DEPTH_DEFAULT) / 2;
}

static bool rio_rx_repost(struct rio_conn *conn, struct rio_input *input)
{
	int err;

	if (rio_conn_aborted(conn))
		return false;
	err = rio_link_recv_post(conn, input - conn->inputs);
	if (err)
		rio_conn_abort(conn, err, "cannot post a receive");
	return !err;
}

static void rio_rx_refuse(struct rio_conn *conn, enum rio_refusal refusal)
{
	pr_warn_ratelimited("refused a frame from %pISpc: %s\n", &conn->peer,
			    rio_refusal_text(refusal));
	rio_conn_abort(conn, -EPROTO, rio_refusal_text(refusal));
}

void rio_rx_frame(struct rio_conn *conn, u32 index, const void *data, u32 len,
		  const u32 *invalidated, struct list_head *done)
{
	struct rio_input *input = &conn->inputs[index];
	struct rio_paths *paths = &conn->chan->paths;
	enum rio_refusal refusal;

	refusal = rio_flow_receive(&conn->flow, input, data, len, invalidated);
	/* We cannot read a process's memory. */
	if (!refusal && conn->local && input->frame.type == RIO_READ_REQ)
		refusal = RIO_BAD_TYPE;
	if (refusal) {
		rio_rx_refuse(conn, refusal);
		return;
	}
	trace_rio_frame_receive(conn, data);
	paths->path[conn->path].heard = true;
	if (rio_type_probes(input->frame.type))
		rio_paths_take_probe(paths, conn->path, data);
	conn->chan->heard_at = get_jiffies_64();

	if (input->acked)
		rio_lend_end(conn, input, done);
	if (!rio_frame_has_msg(&input->frame))
		rio_rx_repost(conn, input);
}

/*
 * Runs unlocked. Returns the verdict, with @in->msg set if there is a message
 * to complete, and @rest where its remote part goes. @parts follow the head.
 */
static enum rio_verdict rio_rx_ask(struct rio_chan *chan,
				   const struct list_head *parts,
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
	msg->parcel.state = RIO_PARCEL_IDLE;
	if (msg->head_len > in->head_len ||
	    rio_msg_len(msg) != in->len - in->placed) {
		msg->err = -EINVAL;
		return RIO_DISCARD;
	}
	*rest = msg->body;
	rio_buf_write(rest, in->head + msg->head_len,
		      in->head_len - msg->head_len);
	list_for_each_entry(part, parts, link)
		rio_buf_write(rest, part->frame.head, part->frame.head_len);
	return RIO_RECEIVE;
}

/* Drops the lock around the callback. */
static enum rio_verdict rio_rx_offer(struct rio_chan *chan,
				     const struct list_head *parts,
				     struct rio_incoming *in,
				     struct rio_buf *rest)
{
	enum rio_verdict verdict;

	chan->resumed = false;
	spin_unlock_bh(&chan->lock);
	verdict = rio_rx_ask(chan, parts, in, rest);
	spin_lock_bh(&chan->lock);
	/* An unthrottle that raced with the verdict must not be lost. */
	if (verdict == RIO_HOLD && !chan->resumed)
		chan->throttled = true;
	if (verdict == RIO_REFUSE)
		rio_chan_abort(chan, -EPROTO, "the peer sent a bad message");
	return verdict;
}

static void rio_rx_taken(struct rio_chan *chan, u32 id)
{
	if (chan->numbered)
		rio_inbox_done(&chan->paths, id);
}

static void rio_rx_queue_pull(struct rio_conn *conn, struct rio_input *input,
			      const struct rio_incoming *in,
			      const struct rio_buf *rest, u32 id)
{
	struct rio_loan *loan = input->loan;
	struct rio_pull *pull;

	pull = &conn->slots[loan ? conn->flow.terms.slots +
					    (loan - conn->flow.borrower.loans) :
				   input->slot];
	pull->msg = in->msg;
	pull->id = id;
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
	list_add_tail(&pull->node, &conn->pulls);
}

static void rio_rx_recycle(struct rio_conn *conn, struct rio_input *input)
{
	struct rio_input *part;

	list_for_each_entry(part, &input->parts, link)
		if (rio_rx_repost(conn, part))
			rio_flow_reposted(&conn->flow);
	if (rio_rx_repost(conn, input))
		rio_flow_reposted(&conn->flow);
}

/* A message that is refused waits, for the end of its connection. */
static enum rio_admission rio_rx_admit(struct rio_conn *conn,
				       const struct rio_frame *frame,
				       struct rio_letter *letter)
{
	enum rio_admission admission;
	enum rio_refusal refusal;

	if (!conn->chan->numbered) {
		*letter = rio_letter_plain(frame);
		return RIO_ADMIT_OFFER;
	}
	refusal = rio_inbox_admit(&conn->chan->paths, conn->path, frame, letter,
				  &admission);
	if (!refusal)
		return admission;
	conn->flow.stats.count[RIO_STAT_FRAMES_REFUSED]++;
	rio_rx_refuse(conn, refusal);
	return RIO_ADMIT_WAIT;
}

static void rio_rx_deliver_one(struct rio_conn *conn, struct rio_input *input,
			       struct list_head *done)
{
	enum rio_verdict verdict = RIO_DISCARD;
	struct rio_incoming in = { .loan = input->loan };
	enum rio_admission admission;
	struct rio_letter letter;
	struct rio_buf rest;

	admission = rio_rx_admit(conn, &input->frame, &letter);
	if (admission == RIO_ADMIT_WAIT)
		return;
	in.head = letter.head;
	in.head_len = letter.head_len;
	in.len = letter.len;
	if (input->acked) {
		in.request = rio_job_msg(input->acked);
		in.placed = input->frame.rest;
	}
	if (admission == RIO_ADMIT_OFFER)
		verdict = rio_rx_offer(conn->chan, &input->parts, &in, &rest);
	if (verdict == RIO_HOLD)
		return;

	conn->nr_kept += input->loan && in.keep_loan;
	if (rio_flow_consume(&conn->flow, input, verdict != RIO_RECEIVE)) {
		rio_rx_queue_pull(conn, input, &in, &rest, letter.id);
	} else {
		if (admission == RIO_ADMIT_OFFER)
			rio_rx_taken(conn->chan, letter.id);
		if (in.msg)
			rio_msg_end(in.msg, in.msg->err, done);
		if (input->loan && !in.keep_loan)
			rio_flow_give_back(&conn->flow, input->loan);
	}
	if (input->acked)
		rio_lend_settle(conn, rio_job_msg(input->acked), done);
	if (rio_input_spent(input))
		rio_rx_recycle(conn, input);
}

static bool rio_rx_deliver_early(struct rio_chan *chan, struct list_head *done)
{
	struct rio_incoming in = {};
	struct rio_letter letter;
	struct rio_buf rest;
	LIST_HEAD(parts);

	if (!rio_inbox_next_early(&chan->paths, &letter))
		return false;
	in.head = letter.head;
	in.head_len = letter.head_len;
	in.len = letter.len;
	if (rio_rx_offer(chan, &parts, &in, &rest) == RIO_HOLD)
		return true;
	rio_rx_taken(chan, letter.id);
	if (in.msg)
		rio_msg_end(in.msg, in.msg->err, done);
	return true;
}

static struct rio_input *rio_rx_next_input(struct rio_conn *conn)
{
	if (!conn || !rio_conn_usable(conn) || conn->input_fences ||
	    conn->chan->paths.path[conn->path].fenced)
		return NULL;
	return rio_flow_next_input(&conn->flow);
}

/* The paths take turns. Returns false if none has a message. */
static bool rio_rx_deliver_next(struct rio_chan *chan, struct list_head *done)
{
	struct rio_conn *conn = chan->only;
	struct rio_input *input = rio_rx_next_input(conn);

	if (chan->numbered && rio_rx_deliver_early(chan, done))
		return true;
	for (u32 i = 0; chan->numbered && !input && i < RIO_PATHS_MAX; i++) {
		conn = chan->conns[chan->next_input++ % RIO_PATHS_MAX];
		input = rio_rx_next_input(conn);
	}
	if (!input)
		return false;
	chan->offering_from = conn;
	rio_rx_deliver_one(conn, input, done);
	chan->offering_from = NULL;
	if (conn->state == RIO_CHAN_CLOSING)
		wake_up_all(&chan->wait);
	return true;
}

void rio_rx_deliver(struct rio_chan *chan, struct list_head *done)
{
	u32 budget = rio_rx_budget(chan);

	lockdep_assert_held(&chan->lock);
	if (chan->offering)
		return;
	chan->offering = true;
	while (!chan->throttled && !rio_chan_aborted(chan) &&
	       rio_rx_deliver_next(chan, done)) {
		if (!--budget) {
			rio_chan_kick(chan);
			break;
		}
	}
	chan->offering = false;
}

void rio_rx_stage_pulls(struct rio_conn *conn)
{
	struct rio_pull *pull, *next;

	if (!rio_conn_usable(conn))
		return;

	list_for_each_entry_safe(pull, next, &conn->pulls, node) {
		int err = rcore_transfer_stage(conn->link, &pull->cursor);

		if (err == -EAGAIN)
			break;
		list_del(&pull->node);
		if (err) {
			pull->msg->err = err;
			pull->mark = rio_mark_request(conn);
			list_add_tail(&pull->node, &conn->failed_pulls);
			conn->flow.stats.count[RIO_STAT_RECEIVES_FAILED]++;
		}
	}
}

/* No READ of @pull is left, so its ack or its loan may leave. */
static struct rio_msg *rio_rx_release(struct rio_conn *conn,
				      struct rio_pull *pull)
{
	struct rio_msg *msg = pull->msg;

	if (pull - conn->slots < conn->flow.terms.slots)
		rio_flow_read_done(&conn->flow, pull - conn->slots);
	else if (pull->returns)
		rio_flow_give_back(&conn->flow, pull->returns);
	rio_rx_taken(conn->chan, pull->id);
	pull->msg = NULL;
	return msg;
}

void rio_rx_pulled(struct rio_conn *conn, struct rio_pull *pull,
		   struct list_head *done)
{
	rio_msg_end(rio_rx_release(conn, pull), 0, done);
}

void rio_rx_marked(struct rio_conn *conn, struct list_head *done)
{
	struct rio_pull *pull, *next;

	list_for_each_entry_safe(pull, next, &conn->failed_pulls, node) {
		struct rio_msg *msg;

		if (pull->mark > rio_conn_marks(conn)->done)
			break;
		list_del(&pull->node);
		msg = rio_rx_release(conn, pull);
		rio_msg_end(msg, msg->err, done);
	}
}

/* A pull waits only behind other work, whose end will also send this ack. */
int rio_rx_cancel(struct rio_conn *conn, struct rio_msg *msg)
{
	struct rio_pull *pull;

	if (!rio_conn_usable(conn))
		return -EBUSY;

	list_for_each_entry(pull, &conn->pulls, node) {
		if (pull->msg != msg || pull->cursor.iter.bi_size != pull->len)
			continue;
		list_del(&pull->node);
		rio_rx_release(conn, pull);
		conn->flow.stats.count[RIO_STAT_READ_REQS_DISCARDED]++;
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
	chan->throttled = true;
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
	if (chan->throttled && !rio_chan_aborted(chan))
		rio_chan_kick(chan);
	chan->throttled = false;
	spin_unlock_bh(&chan->lock);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_unthrottle, RIOFS_RIO);
