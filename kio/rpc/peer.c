// SPDX-License-Identifier: GPL-2.0
/*
 * The channel to one chunk server: connect on demand, greet, back off.
 *
 * One worker makes and closes channels, and ticks while there are calls to
 * watch; without any, it wakes only to ping. The transport's callbacks only
 * leave it news.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "kio/rpc/peer.h"

#define KIO_TICK (HZ / 10)

static void kio_peer_kick(struct kio_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	if (!peer->dying)
		mod_delayed_work(kio_wq, &peer->work, 0);
}

void kio_peer_wake(struct kio_peer *peer)
{
	if (peer->ticking)
		return;
	peer->ticking = true;
	if (peer->state == KIO_PEER_READY && !peer->closed_why)
		mod_delayed_work(kio_wq, &peer->work, KIO_TICK);
	else
		kio_peer_kick(peer);
}

static void kio_peer_connected(struct rio_chan *chan, void *priv)
{
	struct kio_peer *peer = priv;

	spin_lock_bh(&peer->lock);
	peer->connected = true;
	kio_peer_kick(peer);
	spin_unlock_bh(&peer->lock);
}

static void kio_peer_closed(struct rio_chan *chan, void *priv, int err,
			    const char *why)
{
	struct kio_peer *peer = priv;

	spin_lock_bh(&peer->lock);
	peer->closed_why = why;
	kio_peer_kick(peer);
	spin_unlock_bh(&peer->lock);
}

/* A greeting that fails either way ends with its channel, or its deadline. */
static void kio_hello_done(struct rio_msg *msg, int err)
{
}

static void kio_peer_ready(struct kio_peer *peer)
{
	if (peer->greeted)
		kio_count(peer->cluster, KIO_COUNT_RECONNECTS, 1);
	peer->state = KIO_PEER_READY;
	peer->greeted = true;
	kio_ping_start(peer);
	kio_peer_kick(peer);
}

static enum rio_verdict kio_peer_greeted(struct kio_peer *peer,
					 struct rio_incoming *in)
{
	const struct rpc_hello_response *rsp = in->head;
	u32 status;

	if (peer->state != KIO_PEER_GREETING ||
	    rpc_response_check(&peer->hello.hdr, in->head, in->head_len,
			       in->len) < 0)
		return RIO_REFUSE;

	status = le32_to_cpu(rsp->rsp.status);
	if (!status && memcmp(rsp->store, peer->uuid, KIO_UUID_SIZE))
		status = RPC_E_WRONG_STORE;
	if (status)
		rio_chan_abort(peer->chan, -EACCES, rpc_status_text(status));
	else
		kio_peer_ready(peer);
	return RIO_RECEIVE;
}

static enum rio_verdict kio_peer_incoming(struct rio_chan *chan, void *priv,
					  struct rio_incoming *in)
{
	const struct rpc_hdr *hdr = in->head;
	struct kio_peer *peer = priv;
	enum rio_verdict verdict;

	spin_lock_bh(&peer->lock);
	if (le32_to_cpu(hdr->type) == (RPC_PING | RPC_RESPONSE))
		verdict = kio_ping_answered(peer, in);
	else if (le64_to_cpu(hdr->xid) == KIO_OWN_XID)
		verdict = kio_peer_greeted(peer, in);
	else
		verdict = kio_call_incoming(peer, in);
	spin_unlock_bh(&peer->lock);
	return verdict;
}

static const struct rio_chan_ops kio_peer_ops = {
	.connected = kio_peer_connected,
	.incoming = kio_peer_incoming,
	.closed = kio_peer_closed,
};

static void kio_peer_back_off(struct kio_peer *peer, const char *why)
{
	u32 pause = rpc_backoff_ms(peer->failures++, get_random_u32());

	if (peer->state != KIO_PEER_READY && peer->state != KIO_PEER_DEAD)
		kio_count(peer->cluster, KIO_COUNT_CONNECTS_FAILED, 1);
	if (why != peer->logged_why)
		pr_notice_ratelimited("no connection to server %pISpc: %s\n",
				      &peer->addr, why);
	peer->logged_why = why;
	peer->next_step_at = jiffies + msecs_to_jiffies(pause);
}

/* This and the next drop the lock to sleep. */
static void kio_peer_disconnect(struct kio_peer *peer)
{
	struct rio_chan *chan = peer->chan;

	kio_peer_back_off(peer, peer->closed_why);
	rio_chan_add_stats(chan, &peer->closed_stats);
	peer->state = KIO_PEER_IDLE;
	peer->chan = NULL;
	peer->connected = false;
	peer->closed_why = NULL;
	kio_calls_unsend(peer);

	spin_unlock_bh(&peer->lock);
	rio_chan_close(chan);
	spin_lock_bh(&peer->lock);
}

static void kio_peer_connect(struct kio_peer *peer)
{
	const struct rio_chan_attr attr = {
		.ops = &kio_peer_ops,
		.priv = peer,
		.connect_timeout_ms =
			jiffies_to_msecs(peer->cluster->peer_timeout),
		.max_body = RPC_IO_MAX,
		.terms = peer->cluster->terms,
	};
	struct sockaddr_storage addr = peer->addr;
	struct rio_chan *chan;
	unsigned int noio;

	spin_unlock_bh(&peer->lock);
	noio = memalloc_noio_save();
	chan = rio_chan_connect(peer->cluster->net, (struct sockaddr *)&addr,
				&attr);
	memalloc_noio_restore(noio);
	spin_lock_bh(&peer->lock);

	if (IS_ERR(chan)) {
		kio_peer_back_off(peer, "out of memory");
		return;
	}
	peer->chan = chan;
	peer->state = KIO_PEER_CONNECTING;
}

static void kio_peer_greet(struct kio_peer *peer)
{
	u32 max_pages = rio_chan_max_pages(peer->chan);

	if (max_pages)
		WRITE_ONCE(peer->cluster->max_pages, max_pages);
	rio_chan_terms(peer->chan, &peer->terms);
	peer->state = KIO_PEER_GREETING;
	peer->next_step_at = jiffies + peer->cluster->peer_timeout;
	rio_chan_send(peer->chan, &peer->hello_tx);
}

static void kio_peer_watch(struct kio_peer *peer)
{
	const char *why = kio_ping_poll(peer);

	if (!why)
		return;
	kio_count(peer->cluster, KIO_COUNT_PEERS_DECLARED_DEAD, 1);
	peer->state = KIO_PEER_DEAD;
	rio_chan_abort(peer->chan, -ETIMEDOUT, why);
}

static void kio_peer_step(struct kio_peer *peer)
{
	bool due = time_after_eq(jiffies, peer->next_step_at);

	switch (peer->state) {
	case KIO_PEER_IDLE:
		if (!peer->nr_calls)
			peer->next_step_at = jiffies;
		else if (due)
			kio_peer_connect(peer);
		break;
	case KIO_PEER_CONNECTING:
		if (peer->connected)
			kio_peer_greet(peer);
		break;
	case KIO_PEER_GREETING:
		if (due)
			rio_chan_abort(peer->chan, -ETIMEDOUT,
				       "no answer to the greeting");
		break;
	case KIO_PEER_READY:
		if (peer->logged_why)
			pr_info_ratelimited("connected to server %pISpc\n",
					    &peer->addr);
		peer->logged_why = NULL;
		kio_peer_watch(peer);
		break;
	case KIO_PEER_DEAD:
		break;
	}
}

/* This does not put off a kick that is pending. */
static void kio_peer_plan(struct kio_peer *peer)
{
	unsigned long delay = MAX_JIFFY_OFFSET;

	peer->ticking = peer->nr_calls || peer->state == KIO_PEER_GREETING;
	if (peer->ticking)
		delay = KIO_TICK;
	if (peer->state == KIO_PEER_READY)
		delay = min(delay, kio_ping_delay(peer));
	if (delay != MAX_JIFFY_OFFSET && !peer->dying)
		queue_delayed_work(kio_wq, &peer->work, delay);
}

static void kio_peer_work(struct work_struct *work)
{
	struct kio_peer *peer = container_of(work, struct kio_peer, work.work);
	LIST_HEAD(done);

	spin_lock_bh(&peer->lock);
	if (peer->closed_why)
		kio_peer_disconnect(peer);
	kio_calls_review(peer, &done);
	kio_peer_step(peer);
	kio_peer_plan(peer);
	spin_unlock_bh(&peer->lock);

	kio_calls_complete(&done);
}

struct kio_peer *kio_peer_create(struct kio_cluster *cluster, const u8 *uuid,
				 u32 number)
{
	struct kio_peer *peer = kzalloc(sizeof(*peer), GFP_KERNEL);
	struct rpc_hello *hello;

	if (!peer)
		return NULL;
	peer->cluster = cluster;
	memcpy(peer->uuid, uuid, KIO_UUID_SIZE);
	peer->nr_slots = RPC_CALLS_MAX / cluster->nr_connections;
	peer->first_slot = number * peer->nr_slots;
	spin_lock_init(&peer->lock);
	INIT_LIST_HEAD(&peer->backlog);
	INIT_DELAYED_WORK(&peer->work, kio_peer_work);
	peer->next_step_at = jiffies;
	peer->heard_at = jiffies - cluster->timeout;

	hello = &peer->hello;
	rpc_hdr_encode(&hello->hdr, RPC_HELLO, sizeof(*hello), cluster->origin,
		       KIO_OWN_XID);
	hello->version = cpu_to_le32(RPC_VERSION);
	memcpy(hello->cluster, cluster->cluster_uuid, KIO_UUID_SIZE);
	memcpy(hello->meta, cluster->meta_uuid, KIO_UUID_SIZE);
	memcpy(hello->store, uuid, KIO_UUID_SIZE);
	peer->hello_tx.head = hello;
	peer->hello_tx.head_len = sizeof(*hello);
	peer->hello_tx.done = kio_hello_done;
	kio_ping_init(peer);
	return peer;
}

void kio_peer_destroy(struct kio_peer *peer)
{
	spin_lock_bh(&peer->lock);
	peer->dying = true;
	WARN_ON_ONCE(peer->nr_calls);
	spin_unlock_bh(&peer->lock);

	cancel_delayed_work_sync(&peer->work);
	if (peer->chan) {
		/* The server should get our last acks; it need not answer. */
		if (peer->state == KIO_PEER_READY)
			rio_chan_flush(peer->chan, KIO_TICK);
		rio_chan_close(peer->chan);
	}
	kfree(peer);
}

void kio_peer_set_addr(struct kio_peer *peer,
		       const struct sockaddr_storage *addr)
{
	spin_lock_bh(&peer->lock);
	if (peer->chan && memcmp(&peer->addr, addr, sizeof(*addr)))
		rio_chan_abort(peer->chan, -EREMCHG, "its address has changed");
	peer->addr = *addr;
	spin_unlock_bh(&peer->lock);
}

void kio_peer_add_stats(struct kio_peer *peer, struct rio_stats *sum,
			struct rio_terms *least)
{
	spin_lock_bh(&peer->lock);
	if (peer->terms.version)
		rio_terms_keep_least(least, &peer->terms);
	rio_stats_add(sum, &peer->closed_stats);
	if (peer->chan)
		rio_chan_add_stats(peer->chan, sum);
	spin_unlock_bh(&peer->lock);
}
