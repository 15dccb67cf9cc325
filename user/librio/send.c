// SPDX-License-Identifier: GPL-2.0
/*
 * A send is gathered into memory that the transport can take: its own if it fits
 * a frame, or else the pool's. Those wait in the backlog, and so does an ordered
 * one of any size, which must not pass them.
 */
#include "proto/rpc/rpc.h"
#include "user/librio/parts.h"

#define SMALL_MAX (RIO_IMMEDIATE_MAX - (u32)sizeof(struct rpc_hdr))

/* So many channels must stall before the pool is empty for the others. */
#define POOL_SHARES 4U

struct send {
	struct librio_op op;
	struct rpc_hdr hdr;
	struct rio_msg msg;
	struct rio_buf buf;
	u32 buffer_bytes; /* that it holds or waits for */
	u8 small[];
};

static void advance(struct librio_chan *chan);

static struct send *op_send(struct librio_op *op)
{
	return container_of(op, struct send, op);
}

static void send_end(struct send *send, int status)
{
	struct librio_chan *chan = send->op.chan;

	rio_buf_put(chan->rio->loop, &send->buf);
	chan->buffer_bytes -= send->buffer_bytes;
	librio_op_end(&send->op, status);
}

/* Any other error is the channel's, whose end fails the backlog with it. */
static void send_done(struct rio_msg *msg, int error)
{
	struct send *send = container_of(msg, struct send, msg);

	send_end(send, error);
	if (!error || error == -EOPNOTSUPP)
		advance(send->op.chan);
}

static void submit(struct send *send)
{
	struct librio_op *op = &send->op;
	u8 *to = send->buf.data ?: send->small;
	int ret;

	send->msg.head = &send->hdr;
	send->msg.head_len = sizeof(send->hdr);
	send->msg.body = to;
	send->msg.body_len = op->len;
	send->msg.buf = send->buf.data ? &send->buf : NULL;
	send->msg.done = send_done;
	for (size_t i = 0; i < op->nr_iov; i++)
		to = mempcpy(to, op->iov[i].iov_base, op->iov[i].iov_len);
	list_move_tail(&op->note.link, &op->chan->sending);
	ret = rio_send(op->chan->chan, &send->msg);
	if (ret)
		send_end(send, ret);
}

static void buffer_granted(struct rio_buf *buf)
{
	struct send *send = container_of(buf, struct send, buf);

	submit(send);
	advance(send->op.chan);
}

static bool take_buffer(struct send *send)
{
	struct librio_chan *chan = send->op.chan;
	u64 share = ((u64)chan->rio->options.buffer_mib << 20) / POOL_SHARES;

	if (send->buffer_bytes ||
	    (chan->buffer_bytes && chan->buffer_bytes + send->op.len > share))
		return false;
	send->buffer_bytes = send->op.len;
	chan->buffer_bytes += send->op.len;
	return rio_buf_get(chan->rio->loop, &send->buf, send->op.len,
			   buffer_granted);
}

static void advance(struct librio_chan *chan)
{
	struct librio_op *op;

	while ((op = librio_first_op(&chan->backlog)) &&
	       (op->len <= SMALL_MAX || take_buffer(op_send(op))))
		submit(op_send(op));
}

int librio_send(struct librio_chan *chan, const struct librio_label *label,
		const struct iovec *iov, size_t nr_iov, uint32_t flags,
		void *context)
{
	u32 len = librio_iov_len(iov, nr_iov);
	bool small = len <= SMALL_MAX;
	struct librio_op *op;
	struct send *send;
	int ret;

	if (flags & ~LIBRIO_ORDERED || label->reserved)
		return error_set(&librio_failure, -EINVAL,
				 "an unknown flag or a reserved field is set");
	if (len > LIBRIO_MSG_MAX)
		return error_set(&librio_failure, -EMSGSIZE,
				 "a message has at most %u bytes",
				 LIBRIO_MSG_MAX);
	if (!chan->chan)
		return error_set(&librio_failure, -ENOTCONN, "%s",
				 chan->why.text);
	ret = librio_op_create(chan, sizeof(*send) + (small ? len : 0), iov,
			       nr_iov, context, &op);
	if (ret)
		return ret;
	op->note.event.kind = LIBRIO_SENT;
	op->note.event.label = *label;
	op->note.event.len = len;
	send = op_send(op);
	send->msg.ordered = flags & LIBRIO_ORDERED;
	rpc_hdr_encode(&send->hdr, label->type, sizeof(send->hdr) + len,
		       label->origin, label->tag);

	if (small && !send->msg.ordered) {
		submit(send);
	} else {
		list_add_tail(&op->note.link, &chan->backlog);
		advance(chan);
	}
	return 0;
}

static struct send *find(struct list_head *list, void *context)
{
	struct librio_op *op;

	list_for_each_entry(op, list, note.link)
		if (op->note.event.context == context)
			return op_send(op);
	return NULL;
}

int librio_sends_cancel(struct librio_chan *chan, void *context)
{
	struct send *send = find(&chan->sending, context);

	if (send && rio_cancel(chan->chan, &send->msg))
		return -EBUSY;
	send = send ?: find(&chan->backlog, context);
	if (!send)
		return -ENOENT;
	send_end(send, -ECANCELED);
	advance(chan);
	return 0;
}

void librio_sends_fail(struct librio_chan *chan, int error)
{
	struct librio_op *op;

	while ((op = librio_first_op(&chan->backlog)))
		send_end(op_send(op), error);
}
