// SPDX-License-Identifier: GPL-2.0
/*
 * Sending: the tx job queue, turned into work requests.
 *
 * A small or medium message is copied into frames and is complete at once. A
 * large one lends its pages, as lend.c describes.
 */
#include <linux/export.h>
#include <linux/unaligned.h>

#include "rio/chan.h"
#include "rio/trace.h"

void rio_tx_queue(struct rio_chan *chan, struct rio_msg *msg)
{
	const struct rio_request_shape shape = {
		.head_len = msg->head_len,
		.len = rio_msg_len(msg),
		.reply_head_len = msg->reply_head_len,
		.reply_body_len = msg->sink_unfit ? 0 : msg->sink.iter.bi_size,
	};

	if (msg->answers)
		rio_flow_queue_reply(&chan->flow, &msg->job, shape.head_len,
				     shape.len, msg->answers);
	else if (msg->request)
		rio_flow_queue_request(&chan->flow, &msg->job, &shape);
	else
		rio_flow_queue(&chan->flow, &msg->job, shape.head_len,
			       shape.len);
}

/* A head lies wholly in its message's first piece. */
static void rio_tx_copy(const struct rio_piece *piece, void *frame)
{
	struct rio_msg *msg = rio_job_msg(piece->job);
	struct rio_buf body = msg->body;
	void *to = frame + piece->at;
	u32 len = piece->len;

	if (piece->offset) {
		bvec_iter_advance(body.vec, &body.iter,
				  piece->offset - msg->head_len);
	} else {
		memcpy(to, msg->head, msg->head_len);
		to += msg->head_len;
		len -= msg->head_len;
	}
	rio_buf_read(&body, to, len);
}

/* The buffer for the frame that can go now, described in @tx; or NULL. */
static void *rio_tx_next(struct rio_chan *chan, struct rio_tx *tx)
{
	if (!rio_chan_usable(chan))
		return NULL;
	if (chan->device)
		rio_device_settle_slot(chan);
	if (!rio_flow_next_tx(&chan->flow, rcore_windows_available(chan->link),
			      tx))
		return NULL;
	return rcore_send_buffer(chan->link);
}

static bool rio_tx_is_patient(const struct rio_chan *chan,
			      const struct rio_msg *msg)
{
	return msg->patient && msg->job.type == RIO_IMMEDIATE &&
	       msg->job.len <= chan->flow.terms.frame_size / 2 &&
	       chan->flow.terms.features & RIO_FEATURE_BATCH;
}

/* False if the queue has to wait for a completion. */
static bool rio_tx_stage(struct rio_chan *chan, struct rio_tx *tx, void *frame)
{
	const u32 *invalidate = NULL;
	struct rio_piece piece = {};
	bool watched;
	u32 size;

	if (rio_type_lends(tx->type) && !rio_lend(chan, tx))
		return true;
	if (tx->job && rio_job_pushes(tx->job) && !rio_push_stage(chan, tx))
		return false;
	while (rio_tx_next_piece(&chan->flow, tx, &piece))
		rio_tx_copy(&piece, frame);

	watched = !chan->gathering && tx->job &&
		  rio_tx_is_patient(chan, rio_job_msg(tx->job));
	chan->gathering |= watched;
	if (tx->loan && tx->loan->invalidate)
		invalidate = &tx->loan->ranges.range[0].rkey;
	size = rio_flow_emit(&chan->flow, tx, frame);
	trace_rio_frame_send(chan, frame);
	rcore_send_stage(chan->link, size, invalidate, watched);
	return true;
}

void rio_tx_post(struct rio_chan *chan)
{
	int err = rcore_post(chan->link);

	chan->flow.stats.count[RIO_STAT_WORK_REQUESTS] =
		rcore_nr_requests(chan->link);
	if (err)
		rio_chan_abort(chan, err, "cannot post a work request");
}

/* Post all that can go, with whatever else is staged, as one chain. */
void rio_tx_drain(struct rio_chan *chan, struct list_head *done)
{
	struct rio_job *job;
	struct rio_tx tx;
	void *frame;

	lockdep_assert_held(&chan->lock);

	do
		frame = rio_tx_next(chan, &tx);
	while (frame && rio_tx_stage(chan, &tx, frame));
	while ((job = rio_flow_take_copied(&chan->flow)))
		if (rio_job_pushes(job))
			list_add_tail(&job->link, &chan->pushed);
		else
			rio_msg_end(rio_job_msg(job), 0, done);
	if (rio_chan_usable(chan))
		rio_tx_post(chan);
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
 * * %-EMSGSIZE - it or its reply is longer than %RIO_MSG_MAX
 * * %-EINVAL - its head breaks the rules of &struct rio_msg
 */
int rio_chan_send(struct rio_chan *chan, struct rio_msg *msg)
{
	int ret = -EINPROGRESS;
	bool staged = false;
	struct rio_tx tx;
	void *frame;

	if ((u64)msg->head_len + msg->body.iter.bi_size > RIO_MSG_MAX ||
	    (msg->request &&
	     (u64)msg->reply_head_len + msg->sink.iter.bi_size > RIO_MSG_MAX))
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
	rio_tx_queue(chan, msg);
	if (chan->gathering && rio_tx_is_patient(chan, msg))
		goto unlock;

	/* If anything is ahead of us, whoever drains the queue sends ours. */
	while ((frame = rio_tx_next(chan, &tx)) && tx.job == &msg->job &&
	       rio_tx_stage(chan, &tx, frame))
		staged = true;
	chan->flow.stats.count[RIO_STAT_SENDS_QUEUED] += !staged;
	/* A reply to a loan that it does not fit leaves its return ahead of it. */
	if (frame && tx.loan && !tx.job)
		queue_work(rio_wq, &chan->work);
	if (rio_chan_usable(chan))
		rio_tx_post(chan);

	if (!rio_flow_take_copied(&chan->flow))
		goto unlock;
	if (rio_job_pushes(&msg->job))
		list_add_tail(&msg->job.link, &chan->pushed);
	else
		ret = 0;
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
	if (err && chan->push.cookie != msg)
		err = rio_flow_cancel(&chan->flow, &msg->job);
	if (!err)
		wake_up_all(&chan->flush_wait);
	/* Others may have waited behind it, or for its loan or flow slot. */
	if (!err && rio_chan_usable(chan))
		queue_work(rio_wq, &chan->work);
	spin_unlock_bh(&chan->lock);

	if (!err)
		rio_bounce_free(msg->bounce);
	return err;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_cancel, RIOFS_RIO);
