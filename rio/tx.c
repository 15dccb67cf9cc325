// SPDX-License-Identifier: GPL-2.0
/*
 * Sending: the tx job queue, turned into work requests.
 *
 * A small message is copied into its frame and is complete at once. A large one
 * lends its pages through a window; it completes when the peer has acked and
 * the window's invalidation has finished, or when the link is gone.
 */
#include <linux/export.h>
#include <linux/unaligned.h>

#include "rio/chan.h"
#include "rio/trace.h"

static void rio_tx_fill_immediate(struct rio_msg *msg, struct rio_tx *tx,
				  void *to)
{
	struct rio_buf body = msg->body;

	tx->head_len = rio_msg_len(msg);
	memcpy(to, msg->head, msg->head_len);
	rio_buf_read(&body, to + msg->head_len, body.iter.bi_size);
}

/* On failure the message leaves the queue, for the worker to copy or fail. */
static bool rio_tx_lend(struct rio_chan *chan, struct rio_msg *msg,
			struct rio_tx *tx, void *to)
{
	unsigned long timeout = msecs_to_jiffies(chan->attr.ack_timeout_ms);
	const struct rio_buf *body = &msg->body;
	struct rcore_window *window;
	u32 page_size = PAGE_SIZE;

	if (msg->bounce) {
		body = rio_bounce_buf(msg->bounce);
		page_size = rio_bounce_page_size(msg->bounce);
	}
	window = rcore_window_open(chan->link, body->vec, body->iter, page_size,
				   &tx->remote.addr, &tx->remote.rkey);
	if (IS_ERR(window)) {
		trace_rio_msg_map_err(chan, msg);
		msg->err = PTR_ERR(window);
		rio_flow_cancel(&chan->flow, &msg->job);
		list_add_tail(&msg->job.link, &chan->unmappable);
		queue_work(rio_wq, &chan->work);
		return false;
	}
	msg->window = window;
	msg->deadline = jiffies + timeout;
	queue_delayed_work(rio_wq, &chan->watchdog, timeout);

	tx->remote.len = body->iter.bi_size;
	tx->head_len = msg->head_len;
	memcpy(to, msg->head, msg->head_len);
	return true;
}

/* The buffer for the frame that can go now, described in @tx; or NULL. */
static void *rio_tx_next(struct rio_chan *chan, struct rio_tx *tx)
{
	if (!rio_chan_usable(chan) ||
	    !rio_flow_next_tx(&chan->flow, rcore_window_available(chan->link),
			      tx))
		return NULL;
	return rcore_send_buffer(chan->link);
}

static void rio_tx_stage(struct rio_chan *chan, struct rio_tx *tx, void *frame)
{
	void *to = frame + rio_frame_fixed_size(tx->type);
	u32 size;

	if (tx->type == RIO_IMMEDIATE)
		rio_tx_fill_immediate(rio_job_msg(tx->job), tx, to);
	else if (tx->type == RIO_READ_REQ &&
		 !rio_tx_lend(chan, rio_job_msg(tx->job), tx, to))
		return;

	size = rio_flow_emit(&chan->flow, tx, frame);
	trace_rio_frame_send(chan, frame);
	rcore_send_stage(chan->link, size);
}

void rio_tx_post(struct rio_chan *chan)
{
	int err = rcore_post(chan->link);

	if (err)
		rio_chan_abort(chan, err, "cannot post a work request");
}

/* Post all that can go, with whatever else is staged, as one chain. */
void rio_tx_drain(struct rio_chan *chan, struct list_head *done)
{
	struct rio_tx tx;
	void *frame;

	lockdep_assert_held(&chan->lock);

	while ((frame = rio_tx_next(chan, &tx))) {
		rio_tx_stage(chan, &tx, frame);
		if (tx.type == RIO_IMMEDIATE)
			rio_msg_end(rio_job_msg(tx.job), 0, done);
	}
	if (rio_chan_usable(chan))
		rio_tx_post(chan);
}

void rio_tx_acked(struct rio_chan *chan, struct rio_msg *msg)
{
	list_add_tail(&msg->job.link, &chan->acked);
	rcore_window_close(chan->link, msg->window, msg);
}

static bool rio_msg_sendable(const struct rio_msg *msg)
{
	return msg->head_len >= RIO_MSG_HDR_SIZE &&
	       msg->head_len <= RIO_INLINE_MAX &&
	       get_unaligned_le32(msg->head) == rio_msg_len(msg);
}

/**
 * rio_chan_send() - send a message
 * @chan: the channel; while it connects, messages wait
 * @msg: the message
 *
 * Success means that the message has left our hands, not that the peer took it.
 * Small messages may pass large ones.
 *
 * Context: Process or softirq. Allocates nothing and calls no callback.
 * Return:
 * * %0 - it was copied and posted; &rio_msg.done is not called
 * * %-EINPROGRESS - &rio_msg.done will be called
 * * %-ENOTCONN - the channel was aborted
 * * %-EMSGSIZE - it is longer than %RIO_MSG_MAX
 * * %-EINVAL - its head breaks the rules of &struct rio_msg
 */
int rio_chan_send(struct rio_chan *chan, struct rio_msg *msg)
{
	int ret = -EINPROGRESS;
	struct rio_tx tx;
	void *frame;

	if ((u64)msg->head_len + msg->body.iter.bi_size > RIO_MSG_MAX)
		return -EMSGSIZE;
	if (!rio_msg_sendable(msg))
		return -EINVAL;
	rio_msg_init_private(msg);
	trace_rio_msg_send(chan, msg);

	spin_lock_bh(&chan->lock);
	if (rio_chan_aborted(chan)) {
		ret = -ENOTCONN;
		goto unlock;
	}
	rio_flow_queue(&chan->flow, &msg->job, rio_msg_len(msg));

	/* If anything is ahead of us, whoever drains the queue sends ours. */
	frame = rio_tx_next(chan, &tx);
	if (frame && tx.job == &msg->job) {
		rio_tx_stage(chan, &tx, frame);
		rio_tx_post(chan);
		if (tx.type == RIO_IMMEDIATE)
			ret = 0;
	} else {
		chan->flow.stats.count[RIO_STAT_SENDS_QUEUED]++;
	}
unlock:
	spin_unlock_bh(&chan->lock);
	return ret;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_send, RIOFS_RIO);

/**
 * rio_chan_cancel() - take back a message for which nothing has been posted
 * @chan: the channel that it was given to
 * @msg: one for which rio_chan_send() returned %-EINPROGRESS; or one that
 *	&rio_chan_ops.incoming gave, which then counts as discarded
 *
 * Context: Process or softirq. Calls no callback.
 * Return: 0, and &rio_msg.done is not called; or %-EBUSY once the transport has
 * begun to use its pages. Only rio_chan_abort() hurries it then.
 */
int rio_chan_cancel(struct rio_chan *chan, struct rio_msg *msg)
{
	int err;

	spin_lock_bh(&chan->lock);
	err = rio_rx_cancel(chan, msg);
	if (err)
		err = rio_flow_cancel(&chan->flow, &msg->job);
	if (!err)
		wake_up_all(&chan->flush_wait);
	spin_unlock_bh(&chan->lock);

	if (!err)
		rio_bounce_free(msg->bounce);
	return err;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_cancel, RIOFS_RIO);
