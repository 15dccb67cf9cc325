// SPDX-License-Identifier: GPL-2.0
/*
 * The echo client: keeps some requests in flight and checks every byte.
 *
 * An exchange is over when its send and its echo have both completed, in either
 * order. Its buffers are freed only then, or after the channel is closed.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/highmem.h>
#include <linux/prandom.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "samples/echo.h"

#define ECHO_TIMEOUT (60 * HZ)

enum {
	ECHO_SENDING,
	ECHO_AWAITED, /* its header has not arrived */
	ECHO_RECEIVING,
};

struct echo_exchange {
	struct echo_client *client;
	unsigned long flags;
	struct rpc_hdr hdr;
	struct rio_msg request;
	struct rio_msg echo;
	struct echo_buffer sent;
	struct echo_buffer received;
};

struct echo_client {
	const struct echo_run *run;
	struct rio_chan *chan;
	wait_queue_head_t wait;
	int err; /* set when the channel has closed */
	const char *why;
	struct echo_exchange exchanges[];
};

static void echo_step_done(struct echo_exchange *ex, int flag, int err)
{
	/* After a failure the flag stays, and ->closed ends the wait. */
	if (err)
		rio_chan_abort(ex->client->chan, err, "a message failed");
	else
		clear_bit_unlock(flag, &ex->flags);
	wake_up(&ex->client->wait);
}

static void echo_request_done(struct rio_msg *msg, int err)
{
	echo_step_done(container_of(msg, struct echo_exchange, request),
		       ECHO_SENDING, err);
}

static void echo_echo_done(struct rio_msg *msg, int err)
{
	struct echo_exchange *ex = container_of(msg, struct echo_exchange,
						echo);

	if (err == -EAGAIN)
		set_bit(ECHO_AWAITED, &ex->flags);
	else
		echo_step_done(ex, ECHO_RECEIVING, err);
}

static enum rio_verdict echo_incoming(struct rio_chan *chan, void *priv,
				      struct rio_incoming *in)
{
	const struct rpc_hdr *hdr = in->head;
	struct echo_client *client = priv;
	struct echo_exchange *ex;

	ex = &client->exchanges[(u32)le64_to_cpu(hdr->xid) %
				client->run->depth];
	if (!test_and_clear_bit(ECHO_AWAITED, &ex->flags) ||
	    le32_to_cpu(hdr->type) != (RPC_ECHO | RPC_RESPONSE) ||
	    hdr->len != ex->hdr.len || hdr->origin != ex->hdr.origin ||
	    hdr->xid != ex->hdr.xid ||
	    (in->placed &&
	     (in->request != &ex->request || in->head_len != sizeof(*hdr))))
		return RIO_REFUSE;

	ex->echo = (struct rio_msg){
		.head_len = sizeof(*hdr),
		.body = ex->received.buf,
		.done = echo_echo_done,
	};
	ex->echo.body.iter.bi_size -= in->placed;
	in->msg = &ex->echo;
	return RIO_RECEIVE;
}

static void echo_closed(struct rio_chan *chan, void *priv, int err,
			const char *why)
{
	struct echo_client *client = priv;

	client->why = why;
	WRITE_ONCE(client->err, err);
	wake_up(&client->wait);
}

static const struct rio_chan_ops echo_client_ops = {
	.incoming = echo_incoming,
	.closed = echo_closed,
};

static void echo_fill(const struct rio_buf *buf, u64 seed)
{
	struct rnd_state state;
	struct bvec_iter iter;
	struct bio_vec piece;

	prandom_seed_state(&state, seed);
	for_each_bvec(piece, buf->vec, iter, buf->iter)
		prandom_bytes_state(&state, bvec_virt(&piece), piece.bv_len);
}

/* Both buffers have the same shape. */
static bool echo_matches(const struct echo_exchange *ex)
{
	const struct rio_buf *sent = &ex->sent.buf;
	struct bvec_iter iter;
	struct bio_vec ours;

	for_each_bvec(ours, sent->vec, iter, sent->iter) {
		struct bio_vec theirs = bvec_iter_bvec(ex->received.vec, iter);

		if (memcmp(bvec_virt(&ours), bvec_virt(&theirs), ours.bv_len))
			return false;
	}
	return true;
}

static int echo_begin(struct echo_exchange *ex, u32 xid, u32 size)
{
	const struct echo_run *run = ex->client->run;
	u32 len = size - sizeof(ex->hdr);
	int err;

	err = echo_buffer_alloc(&ex->sent, run->layout, run->offset, len);
	if (!err)
		err = echo_buffer_alloc(&ex->received, run->layout, run->offset,
					len);
	if (err)
		return err;

	rpc_hdr_encode(&ex->hdr, RPC_ECHO, size, get_random_u64() | 1, xid);
	echo_fill(&ex->sent.buf, get_random_u64());
	ex->request = (struct rio_msg){
		.head = &ex->hdr,
		.head_len = sizeof(ex->hdr),
		.body = ex->sent.buf,
		.request = true,
		.reply_head_len = sizeof(ex->hdr),
		.sink = ex->received.buf,
		.done = echo_request_done,
	};
	/* Pairs with the test_and_clear_bit() in echo_incoming(). */
	smp_store_release(&ex->flags, BIT(ECHO_SENDING) | BIT(ECHO_AWAITED) |
					      BIT(ECHO_RECEIVING));

	err = rio_chan_send(ex->client->chan, &ex->request);
	if (err != -EINPROGRESS)
		echo_request_done(&ex->request, err);
	return 0;
}

static bool echo_over(const struct echo_exchange *ex)
{
	/* Pairs with echo_step_done(). */
	return !smp_load_acquire(&ex->flags);
}

static int echo_finish(struct echo_exchange *ex)
{
	struct echo_client *client = ex->client;
	long left;

	left = wait_event_killable_timeout(client->wait,
					   echo_over(ex) ||
						   READ_ONCE(client->err),
					   ECHO_TIMEOUT);
	if (!left)
		rio_chan_abort(client->chan, -ETIMEDOUT, "no echo within 60 s");
	if (left < 0)
		rio_chan_abort(client->chan, -EINTR, "interrupted");
	if (!echo_over(ex))
		return -ENOTCONN;

	if (!echo_matches(ex)) {
		pr_err("an echo of %u bytes differs from what was sent\n",
		       le32_to_cpu(ex->hdr.len));
		return -EBADMSG;
	}
	echo_buffer_free(&ex->sent);
	echo_buffer_free(&ex->received);
	return 0;
}

static int echo_exchange_all(struct echo_client *client)
{
	const struct echo_run *run = client->run;
	u32 total = run->nr_sizes * run->count;
	int err = 0;

	for (u32 i = 0; !err && i < total + run->depth; i++) {
		struct echo_exchange *ex =
			&client->exchanges[(i + 1) % run->depth];

		err = echo_finish(ex);
		if (!err && i < total)
			err = echo_begin(ex, i + 1, run->sizes[i / run->count]);
		cond_resched();
	}
	return err;
}

int echo_client_run(const struct echo_run *run)
{
	const struct sockaddr *addr = &run->routes[0].remote.sa;
	struct rio_chan_attr attr = {
		.ops = &echo_client_ops,
		.terms = run->terms,
		.routes = run->routes,
		.nr_routes = run->nr_routes,
	};
	struct rio_stats stats = {};
	struct echo_client *client;
	int err;

	client = kvzalloc(struct_size(client, exchanges, run->depth),
			  GFP_KERNEL);
	if (!client)
		return -ENOMEM;
	client->run = run;
	init_waitqueue_head(&client->wait);
	for (u32 i = 0; i < run->depth; i++)
		client->exchanges[i].client = client;

	attr.priv = client;
	client->chan = rio_chan_connect(&init_net, addr, &attr);
	err = PTR_ERR_OR_ZERO(client->chan);
	if (err)
		goto free_client;

	err = echo_exchange_all(client);
	/* Let our last ack out. The peer may hang up first, which is fine. */
	if (!err)
		rio_chan_flush(client->chan, ECHO_TIMEOUT);
	rio_chan_add_stats(client->chan, &stats);
	rio_chan_close(client->chan);

	if (err == -ENOTCONN) {
		err = client->err;
		pr_err("%pISpc: %s (%d)\n", addr, client->why, err);
	} else if (!err) {
		pr_info("%pISpc: %u echoes match; read_reqs_sent=%llu read_reqs_received=%llu read_acks_sent=%llu sends_copied=%llu loans_sent=%llu paths_lost=%llu\n",
			addr, run->nr_sizes * run->count,
			stats.count[RIO_STAT_READ_REQS_SENT],
			stats.count[RIO_STAT_READ_REQS_RECEIVED],
			stats.count[RIO_STAT_READ_ACKS_SENT],
			stats.count[RIO_STAT_SENDS_COPIED],
			stats.count[RIO_STAT_LOANS_SENT],
			stats.count[RIO_STAT_PATHS_LOST]);
	}
	for (u32 i = 0; i < run->depth; i++) {
		echo_buffer_free(&client->exchanges[i].sent);
		echo_buffer_free(&client->exchanges[i].received);
	}
free_client:
	kvfree(client);
	return err;
}
