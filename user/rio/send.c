// SPDX-License-Identifier: GPL-2.0
/*
 * Giving a channel a message, and getting it back.
 *
 * A plain channel passes it straight to its connection. Any other keeps it in its
 * outbox: until it has connected, or, if it is numbered, until the peer has it.
 */
#include "user/rio/conn.h"

static bool rio_msg_body_in_buf(const struct rio_msg *msg)
{
	const struct rio_buf *buf = msg->buf;

	return buf && buf->data && msg->body >= buf->data &&
	       msg->body + msg->body_len <= buf->data + buf->len;
}

static int rio_msg_check(const struct rio_msg *msg)
{
	u32 from_anywhere = msg->answers ? RIO_INLINE_MAX : RIO_IMMEDIATE_MAX;
	u64 len = (u64)msg->head_len + msg->body_len;
	__le32 claimed;

	if (msg->head_len < RIO_MSG_HDR_SIZE || msg->head_len > RIO_INLINE_MAX)
		return -EINVAL;
	if (len > RIO_MSG_MAX ||
	    (msg->sink &&
	     (u64)msg->reply_head_len + msg->sink->len > RIO_MSG_MAX))
		return -EMSGSIZE;
	memcpy(&claimed, msg->head, sizeof(claimed));
	if (le32_to_cpu(claimed) != len ||
	    (len > from_anywhere && !rio_msg_body_in_buf(msg)) ||
	    (msg->request && msg->sink && !msg->sink->data))
		return -EINVAL;
	return 0;
}

static void rio_send_parcel(struct rio_chan *chan, struct rio_msg *msg)
{
	struct rio_parcel *parcel = &msg->parcel;

	parcel->len = msg->head_len + msg->body_len;
	parcel->reply_len = msg->request && msg->sink ? msg->sink->len : 0;
	parcel->home = msg->loan ? msg->loan->flow : NULL;
	parcel->ordered = msg->ordered;
	parcel->unhurried = msg->unhurried || msg->request;
	rio_outbox_add(&chan->paths, parcel);
	rio_chan_mark_dirty(chan);
}

int rio_send(struct rio_chan *chan, struct rio_msg *msg)
{
	int ret = rio_msg_check(msg);

	if (ret)
		return ret;
	if (rio_chan_closing(chan))
		return -ENOTCONN;
	if (chan->barred &&
	    (msg->request || msg->head_len + msg->body_len > RIO_IMMEDIATE_MAX))
		return -EPERM;
	if (chan->only && msg->ordered)
		return -EOPNOTSUPP;
	msg->loan = msg->answers;
	msg->job.state = RIO_JOB_IDLE;
	msg->parcel.state = RIO_PARCEL_IDLE;
	msg->parcel.moved = false;
	if (chan->only)
		rio_tx_queue(chan->only, msg);
	else
		rio_send_parcel(chan, msg);
	return 0;
}

void rio_send_settle(struct rio_conn *conn, struct rio_msg *msg,
		     enum rio_fate fate)
{
	struct rio_chan *chan = conn->chan;

	if (!chan->numbered) {
		msg->done(msg, fate == RIO_FATE_LOST ? conn->error : 0);
		return;
	}
	rio_outbox_settle(&chan->paths, &msg->parcel, fate);
	rio_chan_mark_dirty(chan);
}

void rio_send_end_loan(struct rio_loan *loan, bool used)
{
	struct rio_conn *conn = rio_loan_conn(loan);

	conn->nr_kept--;
	if (used || rio_conn_closing(conn))
		return;
	rio_flow_give_back(&conn->flow, loan);
	rio_conn_mark_dirty(conn);
}

void rio_give_back(struct rio_chan *chan, struct rio_loan *loan)
{
	rio_send_end_loan(loan, false);
}

static int rio_send_unqueue(struct rio_conn *conn, struct rio_msg *msg)
{
	/* Others may have waited behind it, or its loan has to go back. */
	if (!rio_conn_closing(conn))
		rio_conn_mark_dirty(conn);
	return rio_flow_cancel(&conn->flow, &msg->job);
}

static int rio_send_withdraw(struct rio_chan *chan, struct rio_msg *msg,
			     bool even_if_sent)
{
	struct rio_parcel *parcel = &msg->parcel;

	if (chan->only && parcel->state == RIO_PARCEL_IDLE)
		return rio_send_unqueue(chan->only, msg);
	if (!rio_outbox_may_drop(parcel, even_if_sent) ||
	    (parcel->state == RIO_PARCEL_POSTED &&
	     rio_send_unqueue(chan->conns[parcel->path], msg)))
		return -EBUSY;
	rio_outbox_drop(&chan->paths, parcel);
	if (msg->loan)
		rio_send_end_loan(msg->loan, false);
	rio_chan_mark_dirty(chan);
	return 0;
}

int rio_cancel(struct rio_chan *chan, struct rio_msg *msg)
{
	return rio_send_withdraw(chan, msg, false);
}

int rio_forget(struct rio_chan *chan, struct rio_msg *msg)
{
	return rio_send_withdraw(chan, msg, true);
}
