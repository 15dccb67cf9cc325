// SPDX-License-Identifier: GPL-2.0
/*
 * An arriving message claims the oldest receive that matches, or else room in its
 * channel's queue. With neither it is held, which stops the channel's input and in
 * the end its sender. The queue is ordinary memory, so that it cannot starve the
 * pool through which large messages come.
 *
 * A fetch that fails gives its claim back: if only a path has failed, the message
 * comes again.
 */
#include <stdlib.h>

#include "user/librio/parts.h"

struct receive {
	struct librio_op op;
	u64 tag;
	u64 mask;
	bool claimed;
};

struct message {
	struct librio_chan *chan;
	struct list_head link;
	struct receive
		*receive; /* that it has claimed; if NULL, it has @data */
	struct rio_fetch fetch;
	struct librio_label label;
	u32 len;
	u8 data[];
};

static struct receive *op_receive(struct librio_op *op)
{
	return container_of(op, struct receive, op);
}

static bool matches(const struct receive *receive, u64 tag)
{
	return !((receive->tag ^ tag) & receive->mask);
}

static struct receive *find_receive(struct librio_chan *chan, u64 tag)
{
	struct librio_op *op;

	list_for_each_entry(op, &chan->receives, note.link)
		if (!op_receive(op)->claimed && matches(op_receive(op), tag))
			return op_receive(op);
	return NULL;
}

static void fill(struct receive *receive, const struct message *message,
		 const u8 *data)
{
	struct librio_op *op = &receive->op;
	u32 left = message->len;

	for (size_t i = 0; left && i < op->nr_iov; i++) {
		size_t len = min_t(size_t, left, op->iov[i].iov_len);

		memcpy(op->iov[i].iov_base, data, len);
		data += len;
		left -= len;
	}
	op->note.event.label = message->label;
	op->note.event.len = message->len;
	librio_op_end(op, left ? -EMSGSIZE : 0);
}

/* The held message is offered again, and may be held again. */
static void resume(struct librio_chan *chan)
{
	if (chan->holding && chan->chan)
		rio_chan_unthrottle(chan->chan);
	chan->holding = false;
}

static void message_free(struct message *message)
{
	struct librio_chan *chan = message->chan;

	if (!message->receive) {
		chan->nr_unexpected--;
		chan->unexpected_bytes -= message->len;
	}
	list_del_init(&message->link);
	free(message);
	resume(chan);
}

/* Returns false if @receive has to wait. */
static bool take_unexpected(struct receive *receive)
{
	struct librio_chan *chan = receive->op.chan;
	struct message *message;

	list_for_each_entry(message, &chan->unexpected, link) {
		if (!matches(receive, message->label.tag))
			continue;
		fill(receive, message, message->data);
		message_free(message);
		return true;
	}
	resume(chan);
	return false;
}

/* A receive may have come while it was being fetched. */
static void message_complete(struct message *message, const void *data)
{
	struct librio_chan *chan = message->chan;
	struct receive *receive = message->receive;

	receive = receive ?: find_receive(chan, message->label.tag);
	if (receive)
		fill(receive, message, data);
	else
		memcpy(message->data, data, message->len);
	rio_buf_put(chan->rio->loop, &message->fetch.buf);
	if (receive)
		message_free(message);
	else
		list_add_tail(&message->link, &chan->unexpected);
}

static void message_fetched(struct rio_fetch *fetch, int error)
{
	struct message *message = container_of(fetch, struct message, fetch);
	struct receive *receive = message->receive;

	if (!error) {
		message_complete(message, fetch->buf.data);
		return;
	}
	message_free(message);
	if (receive) {
		receive->claimed = false;
		take_unexpected(receive);
	}
}

static bool has_room(const struct librio_chan *chan, u32 len)
{
	const struct librio_options *options = &chan->rio->options;

	return chan->nr_unexpected < options->unexpected_msgs &&
	       len <= options->unexpected_bytes - chan->unexpected_bytes;
}

enum rio_verdict librio_arrived(struct rio_chan *inner,
				struct rio_arrival *arrival)
{
	struct librio_chan *chan = rio_chan_context(inner);
	const struct rpc_hdr *hdr = arrival->head;
	u32 len = arrival->len - sizeof(*hdr);
	u64 tag = le64_to_cpu(hdr->xid);
	struct receive *receive = find_receive(chan, tag);
	struct message *message;

	if (!receive && !has_room(chan, len)) {
		chan->holding = true;
		return RIO_HOLD;
	}
	message = malloc(sizeof(*message) + (receive ? 0 : len));
	if (!message) {
		rio_chan_abort(inner, -ENOMEM, "no memory for a message");
		return RIO_REFUSE;
	}
	*message = (struct message){
		.chan = chan,
		.receive = receive,
		.fetch = { .skip = sizeof(*hdr), .done = message_fetched },
		.label.tag = tag,
		.label.origin = le64_to_cpu(hdr->origin),
		.label.type = le32_to_cpu(hdr->type),
		.len = len,
	};
	INIT_LIST_HEAD(&message->link);
	if (receive) {
		receive->claimed = true;
	} else {
		chan->nr_unexpected++;
		chan->unexpected_bytes += len;
	}
	if (arrival->head_len < arrival->len) {
		arrival->fetch = &message->fetch;
		return RIO_FETCH;
	}
	message_complete(message, hdr + 1);
	return RIO_TAKEN;
}

int librio_recv(struct librio_chan *chan, uint64_t tag, uint64_t mask,
		const struct iovec *iov, size_t nr_iov, void *context)
{
	struct receive *receive;
	struct librio_op *op;
	int ret;

	ret = librio_op_create(chan, sizeof(*receive), iov, nr_iov, context,
			       &op);
	if (ret)
		return ret;
	op->note.event.kind = LIBRIO_RECEIVED;
	receive = op_receive(op);
	receive->tag = tag;
	receive->mask = mask;
	if (take_unexpected(receive))
		return 0;
	if (!chan->chan) {
		librio_op_free(chan->rio, op);
		return error_set(&librio_failure, -ENOTCONN, "%s",
				 chan->why.text);
	}
	list_add_tail(&op->note.link, &chan->receives);
	return 0;
}

int librio_receives_cancel(struct librio_chan *chan, void *context)
{
	struct librio_op *op;

	list_for_each_entry(op, &chan->receives, note.link) {
		if (op->note.event.context != context)
			continue;
		if (op_receive(op)->claimed)
			return -EBUSY;
		librio_op_end(op, -ECANCELED);
		return 0;
	}
	return -ENOENT;
}

void librio_receives_fail(struct librio_chan *chan, int error)
{
	struct librio_op *op;

	while ((op = librio_first_op(&chan->receives)))
		librio_op_end(op, error);
}

void librio_unexpected_free(struct librio_chan *chan)
{
	struct message *message, *next;

	list_for_each_entry_safe(message, next, &chan->unexpected, link)
		message_free(message);
}
