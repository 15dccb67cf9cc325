// SPDX-License-Identifier: GPL-2.0
/*
 * The channel to one chunk server: connect on demand, back off, close when unused.
 *
 * One worker makes and closes channels, and ticks while there are calls to
 * watch; without any, it wakes only to ping. The transport's callbacks only
 * leave it news.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "kio/rpc/sample.h"

static void kio_peer_kick(struct kio_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	if (!peer->dying)
		mod_delayed_work(kio_wq, &peer->work, 0);
}

void kio_peer_hurry(struct kio_peer *peer)
{
	spin_lock_bh(&peer->lock);
	if (peer->nr_calls)
		kio_peer_kick(peer);
	spin_unlock_bh(&peer->lock);
}

void kio_peer_want(struct kio_peer *peer)
{
	if (!test_bit(0, &peer->wanted) && !test_and_set_bit(0, &peer->wanted))
		mod_delayed_work(kio_wq, &peer->work, 0);
}

static unsigned long kio_peer_tick(const struct kio_peer *peer)
{
	const struct kio_cluster *cluster = peer->cluster;

	return cluster->hedge && READ_ONCE(cluster->replicated) ?
		       KIO_HEDGE_TICK :
		       KIO_TICK;
}

void kio_peer_wake(struct kio_peer *peer)
{
	if (peer->ticking)
		return;
	peer->ticking = true;
	peer->busy_since = jiffies;
	if (peer->state == KIO_PEER_READY && !peer->closed_why)
		mod_delayed_work(kio_wq, &peer->work, kio_peer_tick(peer));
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
	peer->closed_err = err;
	kio_peer_kick(peer);
	spin_unlock_bh(&peer->lock);
}

void kio_peer_ready(struct kio_peer *peer)
{
	if (peer->greeted)
		kio_count(peer->cluster, KIO_COUNT_RECONNECTS, 1);
	kio_count(peer->cluster, KIO_COUNT_CONNECTIONS_OPEN, 1);
	peer->state = KIO_PEER_READY;
	peer->greeted = true;
	peer->outcome_ns = ktime_get_ns();
	WRITE_ONCE(peer->down, false);
	kio_ping_start(peer);
	kio_peer_kick(peer);
}

static enum rio_verdict kio_peer_take(struct kio_peer *peer,
				      struct rio_incoming *in)
{
	const struct rpc_hdr *hdr = in->head;

	if (peer->state == KIO_PEER_PROVING)
		return kio_greet_proof(peer, in);
	if (peer->state < KIO_PEER_PROVING || peer->state == KIO_PEER_REFUSED)
		return RIO_DISCARD;

	peer->asked = false;
	WRITE_ONCE(peer->silent, false);
	if (le32_to_cpu(hdr->type) == (RPC_PING | RPC_RESPONSE))
		return kio_ping_answered(peer, in);
	if (le64_to_cpu(hdr->xid) == KIO_OWN_XID)
		return kio_greet_answered(peer, in);
	return kio_call_incoming(peer, in);
}

static enum rio_verdict kio_peer_incoming(struct rio_chan *chan, void *priv,
					  struct rio_incoming *in)
{
	struct kio_peer *peer = priv;
	enum rio_verdict verdict;

	spin_lock_bh(&peer->lock);
	verdict = kio_peer_take(peer, in);
	spin_unlock_bh(&peer->lock);
	return verdict;
}

static const struct rio_chan_ops kio_peer_ops = {
	.connected = kio_peer_connected,
	.incoming = kio_peer_incoming,
	.closed = kio_peer_closed,
};

static bool kio_peer_was_ready(const struct kio_peer *peer)
{
	return peer->state == KIO_PEER_READY || peer->state == KIO_PEER_DEAD ||
	       peer->state == KIO_PEER_UNUSED;
}

static void kio_peer_back_off(struct kio_peer *peer, const char *why)
{
	u32 pause = rpc_backoff_ms(peer->failures++, get_random_u32());

	if (!kio_peer_was_ready(peer))
		kio_count(peer->cluster, KIO_COUNT_CONNECTS_FAILED, 1);
	if (why != peer->logged_why && peer->addr.sa.sa_family)
		pr_notice_ratelimited("no connection to server %pISpc: %s\n",
				      &peer->addr, why);
	peer->logged_why = why;
	peer->next_step_at = jiffies + msecs_to_jiffies(pause);
	peer->outcome_ns = ktime_get_ns();
	WRITE_ONCE(peer->down, true);
}

/* This and the next two drop the lock to sleep. */
static void kio_peer_disconnect(struct kio_peer *peer)
{
	struct rio_chan *chan = peer->chan;
	struct rio_vitals vitals;

	/* Its socket on this host may be another's, or broken. */
	rio_chan_vitals(chan, &vitals);
	peer->shuns_local = vitals.local && (!kio_peer_was_ready(peer) ||
					     peer->closed_err == -EPROTO);
	WRITE_ONCE(peer->local, false);
	if (peer->state == KIO_PEER_UNUSED) {
		peer->greeted = false;
		peer->next_step_at = jiffies;
	} else {
		kio_peer_back_off(peer, peer->closed_why);
	}
	if (kio_peer_was_ready(peer))
		kio_count(peer->cluster, KIO_COUNT_CONNECTIONS_OPEN, -1);
	rio_chan_add_stats(chan, &peer->session->closed_stats);
	peer->state = KIO_PEER_IDLE;
	peer->chan = NULL;
	peer->connected = false;
	peer->closed_why = NULL;
	WRITE_ONCE(peer->silent, false);
	kio_calls_unsend(peer);

	spin_unlock_bh(&peer->lock);
	kio_poll_set_chan(peer, NULL);
	rio_chan_close(chan);
	spin_lock_bh(&peer->lock);
}

static bool kio_peer_add_session(struct kio_peer *peer) __must_hold(&peer->lock)
{
	u32 nr_tags = RPC_CALLS_MAX / peer->server->nr_peers;
	struct kio_session *session;

	spin_unlock_bh(&peer->lock);
	session = kzalloc(struct_size(session, calls, nr_tags), GFP_NOIO);
	spin_lock_bh(&peer->lock);
	if (!session)
		return false;

	session->peer = peer;
	session->nr_tags = nr_tags;
	peer->session = session;
	kio_ping_init(peer);
	kio_calls_admit(peer);
	return true;
}

static u32 kio_server_routes(struct kio_server *server,
			     struct rio_route routes[KIO_PATHS_MAX])
{
	const struct kio_ways *ways;

	guard(rcu)();
	ways = rcu_dereference(server->ways);
	if (!ways)
		return 0;
	memcpy(routes, ways->routes, flex_array_size(ways, routes, ways->nr));
	return ways->nr;
}

static void kio_peer_connect(struct kio_peer *peer) __must_hold(&peer->lock)
{
	struct rio_route routes[KIO_PATHS_MAX];
	const struct rio_chan_attr attr = {
		.ops = &kio_peer_ops,
		.priv = peer,
		.connect_timeout_ms =
			jiffies_to_msecs(peer->cluster->peer_timeout),
		.max_body = RPC_IO_MAX,
		.terms = peer->cluster->terms,
		.fabric = peer->cluster->fabric,
		.routes = routes,
		.nr_routes = kio_server_routes(peer->server, routes),
		.local = peer->cluster->local && !peer->shuns_local,
	};
	struct rio_chan *chan;
	union rio_addr addr;
	unsigned int noio;

	clear_bit(0, &peer->wanted);
	if (!peer->session && !kio_peer_add_session(peer)) {
		kio_peer_back_off(peer, "out of memory");
		return;
	}
	kio_sample_prepare(peer, &attr);
	addr = peer->addr;
	if (!addr.sa.sa_family) {
		kio_peer_back_off(peer, NULL);
		return;
	}

	spin_unlock_bh(&peer->lock);
	noio = memalloc_noio_save();
	chan = rio_chan_connect(peer->cluster->net, &addr.sa, &attr);
	memalloc_noio_restore(noio);
	if (!IS_ERR(chan))
		kio_poll_set_chan(peer, chan);
	spin_lock_bh(&peer->lock);

	if (IS_ERR(chan)) {
		kio_peer_back_off(peer, "out of memory");
		return;
	}
	peer->chan = chan;
	peer->state = KIO_PEER_CONNECTING;
	peer->used_at = jiffies;
}

static void kio_peer_greet(struct kio_peer *peer)
{
	u32 max_pages = rio_chan_max_pages(peer->chan);
	struct rio_vitals vitals;

	rio_chan_vitals(peer->chan, &vitals);
	WRITE_ONCE(peer->local, vitals.local);
	if (max_pages && !vitals.local)
		WRITE_ONCE(peer->cluster->max_pages, max_pages);
	rio_chan_terms(peer->chan, &peer->session->terms);
	peer->next_step_at = jiffies + peer->cluster->peer_timeout;
	kio_greet_start(peer);
}

/* Jiffies until the channel counts as unused. */
static unsigned long kio_peer_idle_delay(const struct kio_peer *peer)
{
	unsigned long timeout = peer->cluster->idle_timeout;

	if (!timeout || peer->nr_calls)
		return MAX_JIFFY_OFFSET;
	return timeout - min(timeout, jiffies - peer->used_at);
}

static void kio_peer_watch(struct kio_peer *peer)
{
	const char *why;

	if (!kio_peer_idle_delay(peer)) {
		kio_count(peer->cluster, KIO_COUNT_IDLE_CLOSES, 1);
		peer->state = KIO_PEER_UNUSED;
		rio_chan_abort(peer->chan, -ESHUTDOWN, "unused");
		return;
	}
	why = kio_ping_poll(peer);
	if (!why)
		return;
	kio_count(peer->cluster, KIO_COUNT_PEERS_DECLARED_DEAD, 1);
	peer->state = KIO_PEER_DEAD;
	rio_chan_abort(peer->chan, -ETIMEDOUT, why);
}

static bool kio_peer_is_needed(const struct kio_peer *peer)
{
	return peer->nr_calls || test_bit(0, &peer->wanted);
}

static void kio_peer_step(struct kio_peer *peer)
{
	bool due = time_after_eq(jiffies, peer->next_step_at);

	switch (peer->state) {
	case KIO_PEER_IDLE:
		/* Reads that pass a peer by must not undo its backoff. */
		if (due && kio_peer_is_needed(peer))
			kio_peer_connect(peer);
		else if (!peer->nr_calls &&
			 !READ_ONCE(peer->cluster->replicated))
			peer->next_step_at = jiffies;
		break;
	case KIO_PEER_CONNECTING:
		if (peer->connected)
			kio_peer_greet(peer);
		break;
	case KIO_PEER_PROVING:
	case KIO_PEER_GREETING:
		if (due)
			rio_chan_abort(peer->chan, -ETIMEDOUT,
				       "no answer to the greeting");
		break;
	case KIO_PEER_READY:
		clear_bit(0, &peer->wanted);
		if (peer->logged_why)
			pr_info_ratelimited("connected to server %pISpc\n",
					    &peer->addr);
		peer->logged_why = NULL;
		kio_peer_watch(peer);
		break;
	case KIO_PEER_REFUSED:
	case KIO_PEER_DEAD:
	case KIO_PEER_UNUSED:
		break;
	}
}

/* This does not put off a kick that is pending. */
static void kio_peer_plan(struct kio_peer *peer)
{
	unsigned long delay = MAX_JIFFY_OFFSET;

	peer->ticking = peer->nr_calls;
	if (peer->ticking)
		delay = kio_peer_tick(peer);
	else if (peer->state == KIO_PEER_PROVING ||
		 peer->state == KIO_PEER_GREETING ||
		 (peer->state == KIO_PEER_IDLE && kio_peer_is_needed(peer)))
		delay = KIO_TICK;
	if (peer->state == KIO_PEER_READY)
		delay = min3(delay, kio_ping_delay(peer),
			     kio_peer_idle_delay(peer));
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
	if (peer->ticking)
		peer->used_at = jiffies;
	if (peer->nr_calls)
		kio_ping_listen(peer);
	kio_calls_review(peer, &done);
	kio_peer_step(peer);
	kio_peer_plan(peer);
	spin_unlock_bh(&peer->lock);

	kio_calls_complete(&done);
}

void kio_peer_init(struct kio_peer *peer, struct kio_cluster *cluster,
		   struct kio_server *server)
{
	peer->cluster = cluster;
	peer->server = server;
	spin_lock_init(&peer->lock);
	mutex_init(&peer->poll_mutex);
	INIT_LIST_HEAD(&peer->backlog);
	INIT_DELAYED_WORK(&peer->work, kio_peer_work);
	peer->next_step_at = jiffies;
	peer->heard_at = jiffies - cluster->timeout;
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
	if (peer->session)
		kfree(peer->session->tallies);
	kfree(peer->session);
}

void kio_peer_set_addr(struct kio_peer *peer, const union rio_addr *addr)
{
	spin_lock_bh(&peer->lock);
	if (memcmp(&peer->addr, addr, sizeof(*addr))) {
		if (peer->chan)
			rio_chan_abort(peer->chan, -EREMCHG,
				       "its address has changed");
		memcpy(&peer->addr, addr, sizeof(*addr));
	}
	spin_unlock_bh(&peer->lock);
}

u32 kio_peer_add_stats(struct kio_peer *peer, struct rio_stats *sum,
		       struct rio_terms *least)
{
	struct rio_vitals vitals = {};

	spin_lock_bh(&peer->lock);
	if (peer->session) {
		if (peer->session->terms.version)
			rio_terms_keep_least(least, &peer->session->terms);
		rio_stats_add(sum, &peer->session->closed_stats);
	}
	if (peer->chan) {
		rio_chan_add_stats(peer->chan, sum);
		rio_chan_vitals(peer->chan, &vitals);
	}
	spin_unlock_bh(&peer->lock);
	return vitals.nr_paths;
}
