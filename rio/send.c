// SPDX-License-Identifier: GPL-2.0
/*
 * Giving a channel a message, and getting it back.
 *
 * A plain channel passes it straight to its connection. Any other keeps it in its
 * outbox: until it has connected, or, if it is numbered, until the peer has it.
 */
#include <linux/export.h>
#include <linux/unaligned.h>

#include "rio/conn.h"
#include "rio/trace.h"

void rio_send_settle(struct rio_conn *conn, struct rio_msg *msg,
		     enum rio_fate fate, struct list_head *done)
{
	if (!conn->chan->numbered) {
		rio_msg_end(msg,
			    fate == RIO_FATE_LOST ? rio_conn_error(conn) : 0,
			    done);
		return;
	}
	list_del(&msg->job.link);
	rio_bounce_free(msg->bounce);
	rio_msg_init_private(msg);
	rio_outbox_settle(&conn->chan->paths, &msg->parcel, fate);
}

void rio_send_fail(struct rio_chan *chan, struct rio_msg *msg, int err,
		   struct list_head *done)
{
	if (chan->numbered)
		rio_outbox_drop(&chan->paths, &msg->parcel);
	rio_msg_end(msg, err, done);
}

static void rio_send_parcel(struct rio_chan *chan, struct rio_msg *msg)
{
	struct rio_parcel *parcel = &msg->parcel;
	struct rio_conn *conn;

	parcel->len = rio_msg_len(msg);
	parcel->reply_len = msg->request ? msg->sink.iter.bi_size : 0;
	parcel->home = msg->loan ? msg->loan->flow : NULL;
	parcel->ordered = msg->ordered;
	parcel->unhurried = msg->unhurried || msg->request;
	rio_outbox_add(&chan->paths, parcel);
	if (!chan->numbered) {
		chan->paths.stats.count[RIO_STAT_SENDS_QUEUED]++;
		return;
	}
	rio_paths_dispatch(chan);
	if (parcel->state == RIO_PARCEL_POSTED &&
	    rio_tx_gathers(chan->conns[parcel->path], msg))
		return;
	/* On a numbered channel, this ends nothing but in the outbox. */
	rio_for_each_conn(conn, chan)
		rio_tx_drain(conn, NULL);
	if (!list_empty(&chan->paths.outbox.finished))
		rio_chan_kick(chan);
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
 * Messages may pass each other, unless they are ordered.
 *
 * Context: Process or softirq. Allocates nothing and calls no callback.
 * Return:
 * * %0 - it was copied and posted; &rio_msg.done is not called
 * * %-EINPROGRESS - &rio_msg.done will be called
 * * %-ENOTCONN - the channel was aborted
 * * %-EMSGSIZE - it or its reply is longer than %RIO_MSG_MAX
 * * %-EOPNOTSUPP - it is ordered, and the channel or its peer keeps no order
 * * %-EINVAL - its head breaks the rules of &struct rio_msg
 */
int rio_chan_send(struct rio_chan *chan, struct rio_msg *msg)
{
	int ret = -EINPROGRESS;

	if ((u64)msg->head_len + msg->body.iter.bi_size > RIO_MSG_MAX ||
	    (msg->request &&
	     (u64)msg->reply_head_len + msg->sink.iter.bi_size > RIO_MSG_MAX))
		return -EMSGSIZE;
	if (!rio_msg_sendable(msg))
		return -EINVAL;
	rio_msg_init_private(msg);
	msg->parcel.state = RIO_PARCEL_IDLE;
	msg->loan = msg->answers;
	trace_rio_msg_send(chan, msg);

	spin_lock_bh(&chan->lock);
	if (rio_chan_aborted(chan))
		ret = -ENOTCONN;
	else if (!chan->only)
		rio_send_parcel(chan, msg);
	else
		ret = msg->ordered ? -EOPNOTSUPP : rio_tx_send(chan->only, msg);
	spin_unlock_bh(&chan->lock);
	return ret;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_send, RIOFS_RIO);

static bool rio_send_unqueue(struct rio_conn *conn, struct rio_msg *msg)
{
	return conn->push.cookie != msg &&
	       !rio_flow_cancel(&conn->flow, &msg->job);
}

static bool rio_send_drop_parcel(struct rio_chan *chan, struct rio_msg *msg,
				 bool even_if_sent)
{
	struct rio_parcel *parcel = &msg->parcel;

	if (!rio_outbox_may_drop(parcel, even_if_sent) ||
	    (parcel->state == RIO_PARCEL_POSTED &&
	     !rio_send_unqueue(chan->conns[parcel->path], msg)))
		return false;
	rio_outbox_drop(&chan->paths, parcel);
	if (msg->loan)
		rio_push_end_loan(msg->loan, false);
	return true;
}

/* Others may have waited behind it, or for its loan or flow slot. */
static void rio_send_withdrawn(struct rio_chan *chan, struct rio_msg *msg)
{
	rio_bounce_free(msg->bounce);
	wake_up_all(&chan->wait);
	if (rio_chan_usable(chan))
		rio_chan_kick(chan);
}

static bool rio_send_withdraw(struct rio_chan *chan, struct rio_msg *msg)
{
	struct rio_conn *conn;

	rio_for_each_conn(conn, chan)
		if (!rio_rx_cancel(conn, msg))
			return true;
	if (chan->only)
		return rio_send_unqueue(chan->only, msg);
	return rio_send_drop_parcel(chan, msg, false);
}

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
	bool withdrawn;

	spin_lock_bh(&chan->lock);
	withdrawn = rio_send_withdraw(chan, msg);
	if (withdrawn)
		rio_send_withdrawn(chan, msg);
	spin_unlock_bh(&chan->lock);
	return withdrawn ? 0 : -EBUSY;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_cancel, RIOFS_RIO);

/**
 * rio_chan_forget() - take back a message that is only kept to be sent again
 * @chan: the channel that it was given to
 * @msg: one for which rio_chan_send() returned %-EINPROGRESS
 *
 * A channel with several paths keeps a message that has left until the peer has
 * it. This ends that, unless it is ordered or its pages are in use. It may have
 * arrived, or may yet.
 *
 * Context: Process or softirq. Calls no callback.
 * Return: Whether it is the client's again; &rio_msg.done is then not called.
 */
bool rio_chan_forget(struct rio_chan *chan, struct rio_msg *msg)
{
	bool dropped;

	spin_lock_bh(&chan->lock);
	dropped = !rio_outbox_may_drop(&msg->parcel, false) &&
		  rio_send_drop_parcel(chan, msg, true);
	if (dropped)
		rio_send_withdrawn(chan, msg);
	spin_unlock_bh(&chan->lock);
	return dropped;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_forget, RIOFS_RIO);
