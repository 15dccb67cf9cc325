// SPDX-License-Identifier: GPL-2.0
/*
 * A channel's life: connecting, open, closing, closed.
 *
 * Its worker opens and closes the connections. The channel ends with an abort,
 * which the loss of its last path is too. When every connection has gone, the
 * worker completes the messages that are left and tells the client.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/export.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "rio/link.h"
#include "rio/trace.h"

#define RIO_CONNECT_TIMEOUT_MS 10000
#define RIO_ACK_TIMEOUT_MS 60000

static void rio_chan_set_state(struct rio_chan *chan, enum rio_chan_state state)
{
	static const u8 allowed[] = {
		[RIO_CHAN_CONNECTING] = BIT(RIO_CHAN_OPEN) |
					BIT(RIO_CHAN_CLOSING),
		[RIO_CHAN_OPEN] = BIT(RIO_CHAN_CLOSING),
		[RIO_CHAN_CLOSING] = BIT(RIO_CHAN_CLOSED),
		[RIO_CHAN_CLOSED] = 0,
	};

	spin_lock_bh(&chan->lock);
	WARN_ON_ONCE(!(allowed[chan->state] & BIT(state)));
	chan->state = state;
	trace_rio_chan_state(chan);
	spin_unlock_bh(&chan->lock);
}

void rio_chan_note_fault(struct rio_chan *chan, struct rio_fault *fault,
			 int err, const char *why)
{
	unsigned long flags;

	spin_lock_irqsave(&chan->abort_lock, flags);
	if (!fault->err) {
		fault->why = why;
		WRITE_ONCE(fault->err, err ?: -ECONNABORTED);
		rio_chan_kick(chan);
	}
	spin_unlock_irqrestore(&chan->abort_lock, flags);
}

static struct rio_fault rio_chan_read_fault(struct rio_chan *chan,
					    const struct rio_fault *fault)
{
	struct rio_fault copy;
	unsigned long flags;

	spin_lock_irqsave(&chan->abort_lock, flags);
	copy = *fault;
	spin_unlock_irqrestore(&chan->abort_lock, flags);
	return copy;
}

/**
 * rio_chan_abort() - begin to take a channel down
 * @chan: the channel; only the first abort counts
 * @err: the negative errno that unfinished messages complete with
 * @why: a constant string for &rio_chan_ops.closed
 *
 * Context: Any. Calls no callback.
 */
void rio_chan_abort(struct rio_chan *chan, int err, const char *why)
{
	rio_chan_note_fault(chan, &chan->fault, err, why);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_abort, RIOFS_RIO);

static struct rio_conn *rio_chan_find_established(struct rio_chan *chan)
{
	struct rio_conn *conn;

	spin_lock_bh(&chan->lock);
	/* A founder has just condemned its rivals. */
	rio_paths_dispatch(chan);
	rio_for_each_conn(conn, chan)
		if (conn->state == RIO_CHAN_CONNECTING && conn->started &&
		    conn->established && !rio_conn_aborted(conn))
			break;
	spin_unlock_bh(&chan->lock);
	return conn;
}

static void rio_chan_open_conns(struct rio_chan *chan, struct list_head *done)
{
	struct rio_conn *conn;

	while ((conn = rio_chan_find_established(chan))) {
		if (!rio_conn_open(conn, done))
			continue;
		rio_chan_set_state(chan, RIO_CHAN_OPEN);
		if (chan->attr.ops->connected)
			chan->attr.ops->connected(chan, chan->attr.priv);
	}
}

/* Of a channel that never opens, its first route's fault says most. */
static void rio_chan_lose(struct rio_chan *chan, struct rio_conn *conn)
{
	struct rio_fault fault = rio_chan_read_fault(chan, &conn->fault);
	bool was_up;

	chan->paths.ending = rio_chan_aborted(chan);
	was_up = rio_paths_leave(&chan->paths, conn->path);
	rio_conn_close(conn);
	if (rio_chan_aborted(chan) || fault.err == -ECANCELED)
		return;
	if (was_up || (!chan->paths.founded && !conn->path))
		chan->last_fault = fault;
	if (!chan->net || !chan->numbered || chan->mourned & BIT(conn->path) ||
	    rio_paths_exhausted(&chan->paths))
		return;
	chan->mourned |= BIT(conn->path);
	pr_notice_ratelimited("no path to %pISpc, and others go on: %s\n",
			      &conn->peer, fault.why);
}

static void rio_chan_review_paths(struct rio_chan *chan)
{
	struct rio_conn *conn;

	rio_for_each_conn(conn, chan) {
		if (conn->state < RIO_CHAN_CLOSING && conn->started &&
		    rio_conn_aborted(conn))
			rio_chan_lose(chan, conn);
		if (chan->mourned & BIT(conn->path) &&
		    chan->paths.path[conn->path].state == RIO_PATH_UP) {
			chan->mourned &= ~BIT(conn->path);
			pr_info_ratelimited("the path to %pISpc is in use\n",
					    &conn->peer);
		}
	}
	if (rio_paths_exhausted(&chan->paths) && !rio_dial_falls_back(chan))
		rio_chan_abort(chan, chan->last_fault.err,
			       chan->last_fault.why);
}

static void rio_chan_serve(struct rio_chan *chan, struct list_head *done)
{
	struct rio_conn *conn;

	spin_lock_bh(&chan->lock);
	rio_paths_tick_if_due(chan);
	rio_for_each_conn(conn, chan)
		rio_bounce_unmappable(conn, done);
	if (chan->numbered) {
		rio_paths_run(chan, done);
	} else if (chan->only) {
		rio_rx_deliver(chan, done);
		rio_rx_stage_pulls(chan->only);
		rio_tx_drain(chan->only, done);
	}
	wake_up_all(&chan->wait);
	spin_unlock_bh(&chan->lock);
	rio_msg_complete_all(done);
}

static void rio_chan_free_retired(struct rio_chan *chan, bool all)
{
	struct rio_conn *conn, *next;
	LIST_HEAD(unused);

	spin_lock_bh(&chan->lock);
	list_for_each_entry_safe(conn, next, &chan->retired, node)
		if (all || (!conn->nr_kept && conn != chan->only))
			list_move(&conn->node, &unused);
	spin_unlock_bh(&chan->lock);
	list_for_each_entry_safe(conn, next, &unused, node)
		rio_conn_free(conn);
}

/* Returns false while a connection is left, whose reaper will call us again. */
static bool rio_chan_empty(struct rio_chan *chan, struct list_head *done)
{
	struct rio_parcel *parcel;
	u32 path = 0;
	bool empty;

	spin_lock_bh(&chan->lock);
	rio_chan_review_paths(chan);
	empty = !rio_chan_next_conn(chan, &path);
	if (empty)
		rio_paths_take_finished(chan, done);
	while (empty && (parcel = rio_outbox_reclaim(&chan->paths)))
		rio_msg_end(rio_parcel_msg(parcel), chan->fault.err, done);
	spin_unlock_bh(&chan->lock);
	return empty;
}

static void rio_chan_wind_down(struct rio_chan *chan)
{
	struct rio_fault fault = rio_chan_read_fault(chan, &chan->fault);
	LIST_HEAD(done);

	if (chan->state != RIO_CHAN_CLOSING) {
		rio_chan_set_state(chan, RIO_CHAN_CLOSING);
		rio_listener_disown(chan);
		timer_delete_sync(&chan->tick);
	}
	if (!rio_chan_empty(chan, &done))
		return;
	rio_msg_complete_all(&done);
	rio_chan_set_state(chan, RIO_CHAN_CLOSED);
	wake_up_all(&chan->wait);
	chan->attr.ops->closed(chan, chan->attr.priv, fault.err, fault.why);
	complete(&chan->closed);
}

static void rio_chan_tend(struct rio_chan *chan)
{
	LIST_HEAD(done);

	rio_chan_open_conns(chan, &done);
	spin_lock_bh(&chan->lock);
	rio_chan_review_paths(chan);
	spin_unlock_bh(&chan->lock);
	rio_chan_serve(chan, &done);
	rio_dial(chan);
	rio_chan_free_retired(chan, false);
}

/* Only this function changes the state, so it reads it without the lock. */
static void rio_chan_work(struct work_struct *work)
{
	struct rio_chan *chan = container_of(work, struct rio_chan, work);
	unsigned int noio;

	/* Pairs with rio_chan_start(), which queues us again. */
	if (!smp_load_acquire(&chan->started) || chan->state == RIO_CHAN_CLOSED)
		return;
	noio = memalloc_noio_save();
	if (rio_chan_aborted(chan))
		rio_chan_wind_down(chan);
	else
		rio_chan_tend(chan);
	memalloc_noio_restore(noio);
}

static void rio_chan_tick(struct timer_list *timer)
{
	rio_chan_kick(container_of(timer, struct rio_chan, tick));
}

/**
 * rio_chan_next_timeout() - when a missing ack will abort the channel
 * @chan: the channel
 *
 * The transport enforces this deadline by itself.
 *
 * Context: Process or softirq.
 * Return: Jiffies from now, or %MAX_SCHEDULE_TIMEOUT if no ack is awaited.
 */
long rio_chan_next_timeout(struct rio_chan *chan)
{
	long left = MAX_SCHEDULE_TIMEOUT;
	struct rio_conn *conn;

	spin_lock_bh(&chan->lock);
	rio_for_each_conn(conn, chan)
		left = min(left, rio_conn_time_left(conn));
	spin_unlock_bh(&chan->lock);
	return left;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_next_timeout, RIOFS_RIO);

void rio_chan_free(struct rio_chan *chan)
{
	rio_chan_free_retired(chan, true);
	if (chan->net)
		put_net(chan->net);
	kvfree(chan->paths.inbox.room);
	kvfree(chan);
	atomic_dec(&rio_live_objects);
}

bool rio_chan_own_terms(struct rio_terms *terms)
{
	if (!terms->version)
		*terms = RIO_TERMS_DEFAULT;
	return rio_terms_valid(terms);
}

struct rio_chan *rio_chan_alloc(const struct sockaddr *peer, bool numbered)
{
	struct rio_chan *chan =
		rcore_or_null(kvzalloc(sizeof(*chan), GFP_KERNEL));

	if (!chan)
		return NULL;
	atomic_inc(&rio_live_objects);
	spin_lock_init(&chan->lock);
	spin_lock_init(&chan->abort_lock);
	INIT_LIST_HEAD(&chan->retired);
	INIT_LIST_HEAD(&chan->joinable);
	init_waitqueue_head(&chan->wait);
	init_completion(&chan->closed);
	INIT_WORK(&chan->work, rio_chan_work);
	timer_setup(&chan->tick, rio_chan_tick, 0);
	chan->tick_at = jiffies;
	rio_addr_copy(&chan->peer, peer);
	rio_paths_init(&chan->paths, 0);
	if (!numbered)
		return chan;
	chan->paths.inbox.room =
		rcore_or_null(kvmalloc(RIO_EARLY_ROOM, GFP_KERNEL));
	if (chan->paths.inbox.room)
		return chan;
	rio_chan_free(chan);
	return NULL;
}

void rio_chan_set_attr(struct rio_chan *chan, const struct rio_chan_attr *attr)
{
	chan->attr = *attr;
	if (!attr->connect_timeout_ms)
		chan->attr.connect_timeout_ms = RIO_CONNECT_TIMEOUT_MS;
	if (!attr->ack_timeout_ms)
		chan->attr.ack_timeout_ms = RIO_ACK_TIMEOUT_MS;
}

/* The client may free @chan from here on. */
void rio_chan_start(struct rio_chan *chan)
{
	/* The worker takes this lock on its way down, so it waits for us. */
	spin_lock_bh(&chan->lock);
	trace_rio_chan_state(chan);
	/* Pairs with rio_chan_work(). */
	smp_store_release(&chan->started, true);
	rio_chan_kick(chan);
	spin_unlock_bh(&chan->lock);
}

/**
 * rio_chan_close() - abort a channel, wait until it is down, and free it
 * @chan: the channel; nobody else may be using it
 *
 * This waits for the local device only. On iWARP, that includes a connect which
 * is under way, until the device gives it up.
 *
 * Context: Process, but not one of this channel's callbacks.
 */
void rio_chan_close(struct rio_chan *chan)
{
	might_sleep();
	rio_chan_abort(chan, -ESHUTDOWN, "closed by this side");
	wait_for_completion(&chan->closed);
	cancel_work_sync(&chan->work);
	rio_chan_free(chan);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_close, RIOFS_RIO);

/**
 * rio_chan_peer() - the other side's address
 * @chan: the channel
 *
 * Context: Any.
 * Return: An IPv4 or IPv6 address that lives as long as @chan.
 */
const struct sockaddr *rio_chan_peer(const struct rio_chan *chan)
{
	return &chan->peer.sa;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_peer, RIOFS_RIO);

/**
 * rio_chan_ends() - both addresses of the connection that opened it
 * @chan: the channel
 * @local: filled in, with the port
 * @remote: likewise
 *
 * Context: Process or softirq.
 * Return: 0, or %-ENOTCONN unless @chan is connected.
 */
int rio_chan_ends(struct rio_chan *chan, struct sockaddr_storage *local,
		  struct sockaddr_storage *remote)
{
	bool usable;

	spin_lock_bh(&chan->lock);
	usable = rio_chan_usable(chan);
	if (usable) {
		*local = chan->own_end;
		*remote = chan->peer_end;
	}
	spin_unlock_bh(&chan->lock);
	return usable ? 0 : -ENOTCONN;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_ends, RIOFS_RIO);

/**
 * rio_chan_max_pages() - how many pages one memory key can cover
 * @chan: the channel
 *
 * Context: Process or softirq.
 * Return: The limit for rio_msg_lendable(), or 0 unless @chan is connected.
 */
u32 rio_chan_max_pages(struct rio_chan *chan)
{
	struct rio_conn *conn;
	u32 max_pages = 0;

	spin_lock_bh(&chan->lock);
	rio_for_each_conn(conn, chan)
		if (rio_conn_usable(conn))
			max_pages = min_not_zero(max_pages,
						 rio_link_max_pages(conn));
	spin_unlock_bh(&chan->lock);
	return max_pages;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_max_pages, RIOFS_RIO);

/**
 * rio_chan_terms() - what the handshake has agreed
 * @chan: the channel, once it has connected
 * @terms: filled in
 *
 * Context: Process or softirq.
 */
void rio_chan_terms(struct rio_chan *chan, struct rio_terms *terms)
{
	spin_lock_bh(&chan->lock);
	*terms = chan->terms;
	spin_unlock_bh(&chan->lock);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_terms, RIOFS_RIO);

/**
 * rio_chan_add_stats() - add a channel's counters to a sum
 * @chan: the channel, in any state
 * @sum: the sum
 *
 * Context: Process or softirq.
 */
void rio_chan_add_stats(struct rio_chan *chan, struct rio_stats *sum)
{
	struct rio_conn *conn;

	spin_lock_bh(&chan->lock);
	rio_stats_add(sum, &chan->paths.stats);
	rio_for_each_conn(conn, chan)
		rio_stats_add(sum, &conn->flow.stats);
	spin_unlock_bh(&chan->lock);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_add_stats, RIOFS_RIO);

/**
 * rio_chan_add_load() - add what one path has under way to a sum
 * @chan: the channel, in any state
 * @path: the index of its route. Shared memory is path 0.
 * @sum: the sum; it stays as it is unless that path is connected
 *
 * Context: Process or softirq.
 */
void rio_chan_add_load(struct rio_chan *chan, u32 path, struct rio_load *sum)
{
	struct rio_conn *conn;

	spin_lock_bh(&chan->lock);
	conn = path < RIO_PATHS_MAX ? chan->conns[path] : NULL;
	/* Its link is destroyed only after it has left this state. */
	if (conn && conn->state == RIO_CHAN_OPEN) {
		rio_load_add_flow(sum, &conn->flow, conn->local);
		if (conn->link)
			rcore_add_oldest_work(conn->link, sum);
	}
	spin_unlock_bh(&chan->lock);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_add_load, RIOFS_RIO);
