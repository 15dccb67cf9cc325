// SPDX-License-Identifier: GPL-2.0
/*
 * A channel's life: connecting, open, closing, closed.
 *
 * There is one way down. Whoever meets a fault calls rio_chan_abort(), which
 * stops all posting. The worker then destroys the link, which fences device and
 * peer; only after that does it complete the messages and tell the client.
 */
#include <linux/export.h>
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "proto/rio/handshake.h"
#include "proto/rio/mtu.h"
#include "rio/chan.h"
#include "rio/trace.h"

#define RIO_CONNECT_TIMEOUT_MS 10000
#define RIO_ACK_TIMEOUT_MS 60000
#define RIO_V1_WINDOWS_MAX 16U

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
	unsigned long flags;

	spin_lock_irqsave(&chan->abort_lock, flags);
	if (!chan->err) {
		chan->why = why;
		WRITE_ONCE(chan->err, err ?: -ECONNABORTED);
		queue_work(rio_wq, &chan->work);
	}
	spin_unlock_irqrestore(&chan->abort_lock, flags);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_abort, RIOFS_RIO);

void rio_chan_run_unlock(struct rio_chan *chan, struct list_head *done)
	__releases(&chan->lock)
{
	rio_rx_deliver(chan, done);
	rio_rx_stage_pulls(chan);
	rio_tx_drain(chan, done);
	/* Waiters test their condition under the lock, after queueing. */
	if (waitqueue_active(&chan->flush_wait))
		wake_up_all(&chan->flush_wait);
	spin_unlock_bh(&chan->lock);

	rio_msg_complete_all(done);
}

static void rio_link_completed(void *owner, struct rcore_op *op)
{
	struct rio_chan *chan = owner;
	struct rcore_event event;
	LIST_HEAD(done);

	spin_lock_bh(&chan->lock);
	while (!rio_chan_aborted(chan) &&
	       rcore_retire(chan->link, op, &event)) {
		switch (event.type) {
		case RCORE_PULLED:
			rio_rx_pulled(chan, event.cookie, &done);
			break;
		case RCORE_PUSHED:
			rio_msg_end(event.cookie, 0, &done);
			break;
		case RCORE_WINDOW_CLOSED:
			rio_lend_window_closed(chan, event.cookie, &done);
			break;
		case RCORE_SENT:
			chan->gathering = false;
			break;
		case RCORE_MARKED:
			chan->marks_done++;
			rio_rx_marked(chan, &done);
			break;
		}
	}
	/* Not in the loop: @op may be the mark, and would seem posted again. */
	rio_mark_stage(chan);
	rio_chan_run_unlock(chan, &done);
}

static enum rio_refusal rio_chan_agree(struct rio_chan *chan, const void *data,
				       size_t len)
{
	enum rio_refusal refusal;
	struct rio_terms agreed;

	spin_lock_bh(&chan->lock);
	refusal = rio_accept_parse(data, len, &chan->attr.terms, &agreed);
	if (!refusal)
		refusal = rio_flow_agree(&chan->flow, &agreed,
					 chan->attr.terms.window, true);
	spin_unlock_bh(&chan->lock);
	return refusal;
}

static void rio_link_established(void *owner, const void *data, size_t len)
{
	enum rio_refusal refusal = RIO_ACCEPTED;
	struct rio_chan *chan = owner;

	if (chan->connector)
		refusal = rio_chan_agree(chan, data, len);
	if (refusal) {
		rio_chan_abort(chan, -EPROTO, rio_refusal_text(refusal));
		return;
	}
	WRITE_ONCE(chan->established, true);
	queue_work(rio_wq, &chan->work);
}

static void rio_link_rejected(void *owner, const void *data, size_t len)
{
	const char *why;

	switch (rio_reject_parse(data, len)) {
	case RIO_REJECT_INVALID:
		why = "the peer rejected our protocol version or limits";
		break;
	case RIO_REJECT_NO_RESOURCES:
		why = "the peer has no room for another connection";
		break;
	case RIO_REJECT_MTU:
		why = RIO_MTU_EXCEEDS_PEERS;
		break;
	default:
		why = "the peer rejected the connection";
		break;
	}
	rio_chan_abort(owner, -ECONNREFUSED, why);
}

static void rio_link_failed(void *owner, int err, const char *why)
{
	rio_chan_abort(owner, err, why);
}

static const struct rcore_link_ops rio_link_ops = {
	.established = rio_link_established,
	.rejected = rio_link_rejected,
	.failed = rio_link_failed,
	.received = rio_rx_frame,
	.completed = rio_link_completed,
};

static void rio_chan_reclaim(struct rio_chan *chan, struct list_head *done)
{
	struct rio_msg *msg, *next;
	struct rio_job *job;

	list_for_each_entry_safe(msg, next, &chan->acked, job.link)
		rio_msg_end(msg, msg->job.busy ? chan->err : 0, done);
	list_for_each_entry_safe(msg, next, &chan->pushed, job.link)
		rio_msg_end(msg, chan->err, done);
	while ((job = rio_flow_reclaim(&chan->flow)))
		rio_msg_end(rio_job_msg(job), chan->err, done);
	list_for_each_entry_safe(msg, next, &chan->unmappable, job.link)
		rio_msg_end(msg, chan->err, done);
	for (u32 i = 0; i < chan->nr_slots; i++)
		if (chan->slots[i].msg)
			rio_msg_end(chan->slots[i].msg, chan->err, done);
}

static void rio_chan_teardown(struct rio_chan *chan)
{
	const char *why;
	LIST_HEAD(done);

	/* Taking the lock also waits for whoever had not seen the abort. */
	rio_chan_set_state(chan, RIO_CHAN_CLOSING);
	cancel_delayed_work_sync(&chan->watchdog);
	hrtimer_cancel(&chan->pause);
	rio_device_leave(chan);
	rcore_link_destroy(chan->link);

	spin_lock_bh(&chan->lock);
	chan->link = NULL;
	rio_chan_reclaim(chan, &done);
	spin_unlock_bh(&chan->lock);
	rio_msg_complete_all(&done);

	spin_lock_irq(&chan->abort_lock);
	why = chan->why;
	spin_unlock_irq(&chan->abort_lock);

	rio_chan_set_state(chan, RIO_CHAN_CLOSED);
	wake_up_all(&chan->flush_wait);
	chan->attr.ops->closed(chan, chan->attr.priv, chan->err, why);
	complete(&chan->closed);
}

static void rio_chan_open(struct rio_chan *chan)
{
	cancel_delayed_work_sync(&chan->watchdog);
	if (rio_device_join(chan)) {
		rio_chan_abort(chan, -ENOMEM, "cannot allocate flow slots");
		return;
	}
	rio_chan_set_state(chan, RIO_CHAN_OPEN);
	if (chan->attr.ops->connected)
		chan->attr.ops->connected(chan, chan->attr.priv);
}

/* Only this function changes the state, so it reads it without the lock. */
static void rio_chan_work(struct work_struct *work)
{
	struct rio_chan *chan = container_of(work, struct rio_chan, work);
	unsigned int noio;
	LIST_HEAD(done);

	/* Pairs with rio_chan_start(), which queues us again. */
	if (!smp_load_acquire(&chan->started) || chan->state == RIO_CHAN_CLOSED)
		return;

	noio = memalloc_noio_save();
	if (rio_chan_aborted(chan)) {
		rio_chan_teardown(chan);
	} else if (READ_ONCE(chan->established)) {
		if (chan->state == RIO_CHAN_CONNECTING)
			rio_chan_open(chan);
		spin_lock_bh(&chan->lock);
		rio_bounce_unmappable(chan, &done);
		rio_chan_run_unlock(chan, &done);
	}
	memalloc_noio_restore(noio);
}

static long rio_chan_time_left(struct rio_chan *chan)
{
	struct rio_job *job = rio_flow_oldest_lent(&chan->flow);

	if (!job)
		return MAX_SCHEDULE_TIMEOUT;
	return max_t(long, rio_job_msg(job)->deadline - jiffies, 0);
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
	long left;

	spin_lock_bh(&chan->lock);
	left = rio_chan_time_left(chan);
	spin_unlock_bh(&chan->lock);
	return left;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_next_timeout, RIOFS_RIO);

static void rio_chan_watchdog(struct work_struct *work)
{
	struct rio_chan *chan;
	long left;

	chan = container_of(work, struct rio_chan, watchdog.work);
	spin_lock_bh(&chan->lock);
	left = rio_chan_time_left(chan);
	if (!READ_ONCE(chan->established))
		rio_chan_abort(chan, -ETIMEDOUT, "no answer to the connect");
	else if (!left)
		rio_chan_abort(chan, -ETIMEDOUT, "a message was never acked");
	else if (left != MAX_SCHEDULE_TIMEOUT && rio_chan_usable(chan))
		mod_delayed_work(rio_wq, &chan->watchdog, left);
	spin_unlock_bh(&chan->lock);
}

static void rio_chan_free(struct rio_chan *chan)
{
	kvfree(chan->slots);
	kvfree(chan->inputs);
	kvfree(chan);
	atomic_dec(&rio_live_objects);
}

void rio_chan_free_unstarted(struct rio_chan *chan)
{
	if (chan->link)
		rcore_link_destroy(chan->link);
	rio_chan_free(chan);
}

bool rio_chan_own_terms(struct rio_terms *terms)
{
	if (!terms->version)
		*terms = RIO_TERMS_DEFAULT;
	return rio_terms_valid(terms);
}

/* A loan starts only with windows for all the ranges that it may need. */
static u32 rio_nr_windows(const struct rio_terms *room)
{
	if (room->features & RIO_FEATURE_LEND)
		return room->slots + RIO_LOAN_RANGES_MAX - 1;
	return min(room->slots, RIO_V1_WINDOWS_MAX);
}

struct rio_chan *rio_chan_alloc(const struct sockaddr *peer,
				const struct rio_terms *room, u32 nr_recvs,
				u32 max_body)
{
	bool lends = room->features & RIO_FEATURE_LEND;
	struct rio_chan *chan =
		rcore_or_null(kvzalloc(sizeof(*chan), GFP_KERNEL));
	struct rcore_link_attr attr = {
		.ops = &rio_link_ops,
		.owner = chan,
		.buffer_size = room->frame_size,
		.nr_recvs = nr_recvs,
		.nr_windows = rio_nr_windows(room),
		.windows_per_send = lends ? RIO_LOAN_RANGES_MAX : 1,
		.max_window_len = max_body,
		.retry_count = RIO_RETRY_COUNT,
		.rnr_retry_count = RIO_RNR_RETRY_COUNT,
	};

	if (!chan)
		return NULL;
	atomic_inc(&rio_live_objects);

	spin_lock_init(&chan->lock);
	spin_lock_init(&chan->abort_lock);
	INIT_LIST_HEAD(&chan->pulls);
	INIT_LIST_HEAD(&chan->failed_pulls);
	INIT_LIST_HEAD(&chan->unmappable);
	INIT_LIST_HEAD(&chan->acked);
	INIT_LIST_HEAD(&chan->pushed);
	init_waitqueue_head(&chan->flush_wait);
	init_completion(&chan->closed);
	INIT_WORK(&chan->work, rio_chan_work);
	INIT_DELAYED_WORK(&chan->watchdog, rio_chan_watchdog);
	rio_lend_init(chan);
	rio_flow_init(&chan->flow, rio_terms_base_depth(room));
	chan->flow.borrower.can_invalidate = true;
	chan->nr_slots = room->slots * (rio_terms_extended(room) ? 2 : 1);
	memcpy(&chan->peer, (const void *)peer,
	       peer->sa_family == AF_INET ? sizeof(struct sockaddr_in) :
					    sizeof(struct sockaddr_in6));

	chan->inputs = rcore_or_null(kvcalloc(attr.nr_recvs,
					      sizeof(*chan->inputs),
					      GFP_KERNEL));
	chan->slots = rcore_or_null(kvcalloc(chan->nr_slots,
					     sizeof(*chan->slots), GFP_KERNEL));
	chan->link = rcore_link_alloc(&attr);
	if (!chan->inputs || !chan->slots || !chan->link) {
		rio_chan_free_unstarted(chan);
		return NULL;
	}
	return chan;
}

void rio_chan_set_attr(struct rio_chan *chan, const struct rio_chan_attr *attr)
{
	chan->attr = *attr;
	if (!attr->connect_timeout_ms)
		chan->attr.connect_timeout_ms = RIO_CONNECT_TIMEOUT_MS;
	if (!attr->ack_timeout_ms)
		chan->attr.ack_timeout_ms = RIO_ACK_TIMEOUT_MS;
}

/* The worker may free @chan's link from here on, and the client @chan. */
void rio_chan_start(struct rio_chan *chan)
{
	/* The worker takes this lock on its way down, so it waits for us. */
	spin_lock_bh(&chan->lock);
	trace_rio_chan_state(chan);
	queue_delayed_work(rio_wq, &chan->watchdog,
			   msecs_to_jiffies(chan->attr.connect_timeout_ms));
	/* Pairs with rio_chan_work(). */
	smp_store_release(&chan->started, true);
	queue_work(rio_wq, &chan->work);
	spin_unlock_bh(&chan->lock);
}

/**
 * rio_chan_connect() - begin to connect to a listener
 * @net: the network namespace of @peer
 * @peer: an IPv4 or IPv6 address, with its port
 * @attr: callbacks, deadlines and terms
 *
 * The outcome arrives as &rio_chan_ops.connected or &rio_chan_ops.closed.
 *
 * Context: Process. A caller on the writeback path sets memalloc_noio_save().
 * Return: A channel to give to rio_chan_close(), or an ERR_PTR().
 */
struct rio_chan *rio_chan_connect(struct net *net, const struct sockaddr *peer,
				  const struct rio_chan_attr *attr)
{
	struct rio_terms own = attr->terms;
	struct rio_wire_offer offer;
	struct rio_terms room;
	struct rio_chan *chan;

	might_sleep();
	if (peer->sa_family != AF_INET && peer->sa_family != AF_INET6)
		return ERR_PTR(-EAFNOSUPPORT);
	if (!rio_chan_own_terms(&own))
		return ERR_PTR(-EINVAL);
	room = rio_terms_room(&own);
	chan = rio_chan_alloc(peer, &room, rio_terms_room_receives(&own),
			      min_not_zero(attr->max_body, RIO_MSG_MAX));
	if (!chan)
		return ERR_PTR(-ENOMEM);
	rio_chan_set_attr(chan, attr);
	chan->attr.terms = own;
	chan->connector = true;

	rcore_link_connect(chan->link, net, peer, chan->attr.connect_timeout_ms,
			   &offer, rio_offer_encode(&offer, &own));
	rio_chan_start(chan);
	return chan;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_connect, RIOFS_RIO);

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
	return (const struct sockaddr *)&chan->peer;
}
EXPORT_SYMBOL_NS_GPL(rio_chan_peer, RIOFS_RIO);

/**
 * rio_chan_ends() - both addresses, as the connection manager has them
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
	if (usable)
		rcore_link_ends(chan->link, local, remote);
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
	u32 max_pages = 0;

	spin_lock_bh(&chan->lock);
	if (rio_chan_usable(chan))
		max_pages = rcore_window_limits(chan->link)->max_pages;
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
	*terms = chan->flow.terms;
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
	spin_lock_bh(&chan->lock);
	rio_stats_add(sum, &chan->flow.stats);
	spin_unlock_bh(&chan->lock);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_add_stats, RIOFS_RIO);
