// SPDX-License-Identifier: GPL-2.0
/*
 * The echo server.
 *
 * ->incoming cannot sleep, so it cannot allocate a body. When the connection
 * has no free slot that is large enough, it holds the message; a worker grows a
 * slot and unthrottles. A slot then receives the request, sends it back from
 * the same pages, into the memory that came with it if any did, and is free
 * again.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/slab.h>
#include <net/net_namespace.h>

#include "samples/echo.h"

#define ECHO_CONNS_MAX 128
#define ECHO_SLOTS 16

struct echo_slot {
	struct rio_msg msg;
	struct rpc_hdr hdr;
	struct echo_buffer body;
	struct echo_conn *conn;
	bool busy;
};

struct echo_conn {
	struct list_head node;
	struct rio_chan *chan;
	struct work_struct grow;
	bool closed; /* under echo_mutex */
	spinlock_t lock; /* bottom halves off: the rest, and slots' busy */
	bool holding;
	u32 wanted; /* the held message's body */
	struct echo_slot slots[ECHO_SLOTS];
};

static void echo_reap(struct work_struct *work);

static struct rio_listener *echo_listener;
static DECLARE_WORK(echo_reaper, echo_reap);
static DEFINE_MUTEX(echo_mutex);
static LIST_HEAD(echo_conns);
static atomic_t echo_nr_conns;
static DECLARE_WAIT_QUEUE_HEAD(echo_drained);

static void echo_slot_put(struct echo_slot *slot)
{
	struct echo_conn *conn = slot->conn;

	spin_lock_bh(&conn->lock);
	slot->busy = false;
	if (conn->holding)
		rio_chan_unthrottle(conn->chan);
	conn->holding = false;
	spin_unlock_bh(&conn->lock);
}

static struct echo_slot *echo_slot_get(struct echo_conn *conn, u32 len)
{
	lockdep_assert_held(&conn->lock);

	for (int i = 0; i < ECHO_SLOTS; i++) {
		struct echo_slot *slot = &conn->slots[i];

		if (!slot->busy && slot->body.buf.iter.bi_size >= len) {
			slot->busy = true;
			return slot;
		}
	}
	return NULL;
}

static void echo_grow(struct work_struct *work)
{
	struct echo_conn *conn = container_of(work, struct echo_conn, grow);
	struct echo_slot *slot = NULL;
	u32 len;

	spin_lock_bh(&conn->lock);
	len = conn->wanted;
	if (conn->holding)
		slot = echo_slot_get(conn, 0);
	spin_unlock_bh(&conn->lock);
	if (!slot)
		return;

	echo_buffer_free(&slot->body);
	if (echo_buffer_alloc(&slot->body, ECHO_VMALLOC, 0, PAGE_ALIGN(len))) {
		echo_buffer_free(&slot->body);
		rio_chan_abort(conn->chan, -ENOMEM, "no memory for an echo");
	}
	echo_slot_put(slot);
}

static void echo_sent(struct rio_msg *msg, int err)
{
	struct echo_slot *slot = container_of(msg, struct echo_slot, msg);

	if (err)
		rio_chan_abort(slot->conn->chan, err, "cannot send an echo");
	echo_slot_put(slot);
}

static void echo_received(struct rio_msg *msg, int err)
{
	struct echo_slot *slot = container_of(msg, struct echo_slot, msg);

	if (err == -EAGAIN) {
		if (msg->answers)
			rio_chan_give_back(slot->conn->chan, msg->answers);
		echo_slot_put(slot);
		return;
	}
	if (!err) {
		slot->hdr.type = cpu_to_le32(RPC_ECHO | RPC_RESPONSE);
		msg->head = &slot->hdr;
		msg->done = echo_sent;
		err = rio_chan_send(slot->conn->chan, msg);
	}
	if (err != -EINPROGRESS)
		echo_sent(msg, err);
}

static enum rio_verdict echo_incoming(struct rio_chan *chan, void *priv,
				      struct rio_incoming *in)
{
	const struct rpc_hdr *hdr = in->head;
	u32 len = in->len - sizeof(*hdr);
	struct echo_conn *conn = priv;
	struct echo_slot *slot;

	if (le32_to_cpu(hdr->type) != RPC_ECHO)
		return RIO_DISCARD;

	spin_lock_bh(&conn->lock);
	slot = echo_slot_get(conn, len);
	if (!slot) {
		conn->holding = true;
		conn->wanted = len;
		schedule_work(&conn->grow);
	}
	spin_unlock_bh(&conn->lock);
	if (!slot)
		return RIO_HOLD;

	slot->hdr = *hdr;
	slot->msg = (struct rio_msg){
		.head_len = sizeof(*hdr),
		.body = { .vec = slot->body.vec, .iter.bi_size = len },
		.answers = in->loan,
		.done = echo_received,
	};
	in->keep_loan = true;
	in->msg = &slot->msg;
	return RIO_RECEIVE;
}

static void echo_closed(struct rio_chan *chan, void *priv, int err,
			const char *why)
{
	struct echo_conn *conn = priv;

	pr_debug("%pISpc: %s (%d)\n", rio_chan_peer(chan), why, err);
	mutex_lock(&echo_mutex);
	conn->closed = true;
	schedule_work(&echo_reaper);
	mutex_unlock(&echo_mutex);
}

static const struct rio_chan_ops echo_server_ops = {
	.incoming = echo_incoming,
	.closed = echo_closed,
};

static void echo_reap(struct work_struct *work)
{
	struct echo_conn *conn, *next;
	LIST_HEAD(closed);

	mutex_lock(&echo_mutex);
	list_for_each_entry_safe(conn, next, &echo_conns, node)
		if (conn->closed)
			list_move(&conn->node, &closed);
	mutex_unlock(&echo_mutex);

	list_for_each_entry_safe(conn, next, &closed, node) {
		cancel_work_sync(&conn->grow);
		rio_chan_close(conn->chan);
		for (int i = 0; i < ECHO_SLOTS; i++) {
			WARN_ON_ONCE(conn->slots[i].busy);
			echo_buffer_free(&conn->slots[i].body);
		}
		kfree(conn);
		if (atomic_dec_and_test(&echo_nr_conns))
			wake_up(&echo_drained);
	}
}

static int echo_accept(struct rio_chan *chan, void *priv,
		       struct rio_chan_attr *attr)
{
	struct echo_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL);

	if (!conn || !atomic_add_unless(&echo_nr_conns, 1, ECHO_CONNS_MAX)) {
		kfree(conn);
		return -ENOMEM;
	}
	conn->chan = chan;
	spin_lock_init(&conn->lock);
	INIT_WORK(&conn->grow, echo_grow);
	for (int i = 0; i < ECHO_SLOTS; i++)
		conn->slots[i].conn = conn;

	mutex_lock(&echo_mutex);
	list_add(&conn->node, &echo_conns);
	mutex_unlock(&echo_mutex);

	attr->ops = &echo_server_ops;
	attr->priv = conn;
	return 0;
}

int echo_server_start(const struct sockaddr *addr,
		      const struct rio_terms *terms)
{
	const struct rio_listener_attr attr = {
		.accept = echo_accept,
		.terms = *terms,
	};
	struct rio_listener *listener;

	listener = rio_listener_create(&init_net, addr, &attr);
	if (IS_ERR(listener)) {
		pr_err("cannot listen on %pISpc (%pe): is the port free, and does an RDMA device have that address?\n",
		       addr, listener);
		return PTR_ERR(listener);
	}
	echo_listener = listener;
	return 0;
}

void echo_server_stop(void)
{
	struct echo_conn *conn;

	if (!echo_listener)
		return;
	pr_info("stopping, with %llu connects refused\n",
		rio_listener_refusals(echo_listener));
	rio_listener_destroy(echo_listener);

	mutex_lock(&echo_mutex);
	list_for_each_entry(conn, &echo_conns, node)
		rio_chan_abort(conn->chan, -ESHUTDOWN,
			       "the module is unloading");
	mutex_unlock(&echo_mutex);

	/* An abort waits for the local device only. */
	wait_event(echo_drained, !atomic_read(&echo_nr_conns));
	cancel_work_sync(&echo_reaper);
}
