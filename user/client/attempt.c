// SPDX-License-Identifier: GPL-2.0
/*
 * One try of an RPC, under its own xid. It owns all the memory that the device
 * or the server may touch, so its request can leave it at any time. It is freed
 * once the request has left and the transport has finished with it.
 */
#include <stdlib.h>

#include "user/client/internal.h"
#include "user/util/crc32c.h"
#include "user/util/fault.h"

#define ATTEMPT_CRCS_SIZE (RPC_PIECES_MAX * sizeof(__le32))

struct attempt {
	struct request *request; /* NULL once it has left */
	struct rio_chan *chan;
	struct rio_loop *loop;
	bool sending;
	bool fetching;
	struct rio_msg msg;
	struct rio_buf body;
	struct rio_buf sink; /* lent for a read's data */
	struct peer *peer;
	struct rio_fetch fetch;
	union {
		union request_wire wire;
		u8 bytes[sizeof(struct rpc_write) + ATTEMPT_CRCS_SIZE];
	} out;
	union {
		struct rpc_read_response wire;
		u8 bytes[sizeof(struct rpc_read_response) + ATTEMPT_CRCS_SIZE];
	} in;
};

static void attempt_put_buffers(struct attempt *attempt)
{
	if (attempt->sink.data)
		attempt->peer->sink_bytes -= attempt->sink.len;
	rio_buf_put(attempt->loop, &attempt->sink);
	rio_buf_put(attempt->loop, &attempt->body);
}

static void attempt_free_if_unused(struct attempt *attempt)
{
	if (attempt->request || attempt->sending || attempt->fetching)
		return;
	attempt_put_buffers(attempt);
	free(attempt);
}

static void attempt_sent(struct rio_msg *msg, int error)
{
	struct attempt *attempt = container_of(msg, struct attempt, msg);

	attempt->sending = false;
	attempt_put_buffers(attempt);
	attempt_free_if_unused(attempt);
}

static void attempt_leave(struct request *request)
{
	struct attempt *attempt = request->attempt;

	request->attempt = NULL;
	request->path = attempt->msg.path;
	attempt->request = NULL;
	if (attempt->sending && !rio_forget(attempt->chan, &attempt->msg))
		attempt->sending = false;
	attempt_free_if_unused(attempt);
}

void attempt_abandon(struct request *request)
{
	if (!request->attempt)
		return;
	request->unanswered = true;
	attempt_leave(request);
}

static u32 attempt_put_crcs(const struct rpc_range *range, const u8 *data,
			    __le32 *crcs)
{
	u32 offset = le32_to_cpu(range->offset);
	u32 len = le32_to_cpu(range->len);
	u32 size = rpc_crcs_size(offset, len, le32_to_cpu(range->flags));

	for (u32 done = 0, piece; size && done < len; done += piece) {
		piece = rpc_piece_len(offset + done, len - done);
		*crcs++ = cpu_to_le32(crc32c(data + done, piece));
	}
	return size;
}

/* Completes the request's fields, and returns the length of its headers. */
static u32 attempt_encode(struct attempt *attempt, const u8 *body)
{
	const struct request *request = attempt->request;
	const struct client *client = request->call->client;
	union request_wire *wire = &attempt->out.wire;
	struct rpc_chunk *chunk = &wire->file.chunk;
	u32 size = rpc_request_size(request->type);
	struct rpc_mutation mutation = {
		.epoch = cpu_to_le32(client->id->epoch),
		.slot = cpu_to_le32(request->mutation_slot),
		.sequence = cpu_to_le64(request->sequence),
	};

	*wire = request->wire;
	if (!request->by_chain)
		return size;
	chunk->chain_version =
		cpu_to_le32(client->table->chains[le32_to_cpu(chunk->chain)]
				    .version);

	switch (request->type) {
	case RPC_WRITE:
		wire->write.mutation = mutation;
		return size +
		       attempt_put_crcs(&wire->write.range, body,
					(void *)attempt->out.bytes + size);
	case RPC_TRUNCATE:
	case RPC_PUNCH:
	case RPC_DELETE:
		wire->cut.mutation = mutation;
		return size;
	case RPC_ATOMIC:
		wire->atomic.mutation = mutation;
		return size;
	default:
		return size;
	}
}

/* Only memory that is free now: without a sink, a long reply is pulled. */
static void attempt_offer_sink(struct attempt *attempt)
{
	const struct rio_terms *terms = rio_chan_terms(attempt->chan);
	const struct rpc_range *range = &attempt->out.wire.read.range;
	u32 len = le32_to_cpu(range->len);
	struct peer *peer = attempt->peer;
	u32 head_len;

	head_len = sizeof(struct rpc_read_response) +
		   rpc_crcs_size(le32_to_cpu(range->offset), len,
				 le32_to_cpu(range->flags));
	if (!terms->window || head_len + len <= rio_terms_copied_max(terms) ||
	    peer->sink_bytes + len > PEER_SINK_BYTES)
		return;
	if (!rio_buf_get(attempt->loop, &attempt->sink, len, NULL)) {
		rio_buf_put(attempt->loop, &attempt->sink);
		return;
	}
	peer->sink_bytes += len;
	attempt->msg.sink = &attempt->sink;
	attempt->msg.reply_head_len = head_len;
}

static void attempt_send(struct attempt *attempt, const u8 *body)
{
	const struct request *request = attempt->request;
	struct client *client = request->call->client;
	struct rio_msg *msg = &attempt->msg;

	msg->head = &attempt->out;
	msg->head_len = attempt_encode(attempt, body);
	msg->body = body;
	msg->body_len = request_write_len(request);
	msg->buf = &attempt->body;
	msg->request = true;
	msg->done = attempt_sent;
	if (request->type == RPC_READ)
		attempt_offer_sink(attempt);
	rpc_hdr_encode(&attempt->out.wire.hdr, request->type,
		       msg->head_len + msg->body_len, client->id->origin,
		       ++client->last_xid);
	attempt->sending = !rio_send(attempt->chan, msg);
}

static void attempt_send_copy(struct rio_buf *buf)
{
	struct attempt *attempt = container_of(buf, struct attempt, body);

	memcpy(buf->data, attempt->request->data, buf->len);
	attempt_send(attempt, buf->data);
}

static bool attempt_fits_frame(const struct request *request)
{
	const struct rpc_range *range = &request->wire.write.range;
	u32 len = request_write_len(request);
	u32 crcs_size = rpc_crcs_size(le32_to_cpu(range->offset), len,
				      le32_to_cpu(range->flags));

	return sizeof(struct rpc_write) + crcs_size + len <= RIO_IMMEDIATE_MAX;
}

void attempt_start(struct request *request)
{
	struct attempt *attempt;

	if (fault_fires(FAULT_FAIL_ALLOC))
		return;
	attempt = calloc(1, sizeof(*attempt));
	if (!attempt)
		return;
	attempt->request = request;
	attempt->peer = request->peer;
	attempt->chan = request->peer->chan;
	attempt->loop = request->call->client->loop;
	request->attempt = attempt;

	/* Until it is copied into a frame, a small message can be cancelled. */
	if (attempt_fits_frame(request))
		attempt_send(attempt, request->data);
	else if (rio_buf_get(attempt->loop, &attempt->body,
			     request_write_len(request), attempt_send_copy))
		attempt_send_copy(&attempt->body);
}

static void attempt_fetched(struct rio_fetch *fetch, int error)
{
	struct attempt *attempt = container_of(fetch, struct attempt, fetch);
	struct request *request = attempt->request;

	if (request && !error) {
		attempt_leave(request);
		request_answered(request, &attempt->in, fetch->buf.data);
	}
	rio_buf_put(attempt->loop, &fetch->buf);
	attempt->fetching = false;
	attempt_free_if_unused(attempt);
}

static struct attempt *attempt_find(struct peer *peer, __le64 xid)
{
	struct request *request;

	list_for_each_entry(request, &peer->admitted, peer_link) {
		struct attempt *attempt = request->attempt;

		if (attempt && attempt->msg.head && !attempt->fetching &&
		    attempt->out.wire.hdr.xid == xid)
			return attempt;
	}
	return NULL;
}

enum rio_verdict attempt_arrived(struct peer *peer, struct rio_arrival *arrival)
{
	const struct rpc_hdr *hdr = arrival->head;
	struct attempt *attempt = attempt_find(peer, hdr->xid);
	struct request *request;
	int size;

	if (!attempt)
		return RIO_DISCARD;
	size = rpc_response_check(&attempt->out.wire.hdr, arrival->head,
				  arrival->head_len, arrival->len);
	if (size < 0)
		return RIO_REFUSE;

	if (arrival->placed && (arrival->request != &attempt->msg ||
				arrival->head_len != (u32)size))
		return RIO_REFUSE;

	if (arrival->head_len + arrival->placed == arrival->len) {
		/* A sink stays until its message is done, which comes later. */
		const void *data = arrival->placed ? attempt->sink.data :
						     arrival->head + size;

		request = attempt->request;
		attempt_leave(request);
		request_answered(request, arrival->head, data);
		return RIO_TAKEN;
	}

	/* Only a read's response has data, so the check has bounded @size. */
	memcpy(&attempt->in, arrival->head, size);
	attempt->fetching = true;
	attempt->fetch.skip = size;
	attempt->fetch.done = attempt_fetched;
	arrival->fetch = &attempt->fetch;
	return RIO_FETCH;
}
