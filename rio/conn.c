// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's life: connecting, open, closing, closed.
 *
 * There is one way down. Whoever meets a fault calls rio_conn_abort(), which stops
 * all posting. The reaper then destroys the link, which fences device and peer;
 * only after that does it give the messages back. It has a work of its own, since
 * a link that is slow to go must not hold up the channel's other paths.
 */
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "proto/rio/mtu.h"
#include "rio/link.h"
#include "rio/trace.h"

#define RIO_V1_WINDOWS_MAX 16U

static void rio_conn_set_state(struct rio_conn *conn, enum rio_chan_state state)
{
	lockdep_assert_held(&conn->chan->lock);
	WARN_ON_ONCE(state <= conn->state);
	conn->state = state;
	trace_rio_conn_state(conn);
}

void rio_conn_abort(struct rio_conn *conn, int err, const char *why)
{
	struct rio_chan *chan = conn->chan;

	rio_chan_note_fault(chan,
			    READ_ONCE(chan->only) == conn ? &chan->fault :
							    &conn->fault,
			    err, why);
}

void rio_conn_run_unlock(struct rio_conn *conn, struct list_head *done)
	__releases(&conn->chan->lock)
{
	struct rio_chan *chan = conn->chan;

	if (chan->numbered) {
		rio_paths_run(chan, done);
	} else {
		rio_rx_deliver(chan, done);
		rio_rx_stage_pulls(conn);
		rio_tx_drain(conn, done);
	}
	/* Waiters test their condition under the lock, after queueing. */
	if (waitqueue_active(&chan->wait))
		wake_up_all(&chan->wait);
	spin_unlock_bh(&chan->lock);
	rio_msg_complete_all(done);
}

static void rio_link_received(void *owner, u32 index, const void *data, u32 len,
			      const u32 *invalidated)
{
	struct rio_conn *conn = owner;
	LIST_HEAD(done);

	spin_lock_bh(&conn->chan->lock);
	if (!rio_conn_aborted(conn))
		rio_rx_frame(conn, index, data, len, invalidated, &done);
	rio_conn_run_unlock(conn, &done);
}

static void rio_link_completed(void *owner, struct rcore_op *op)
{
	struct rio_conn *conn = owner;
	struct rcore_event event;
	LIST_HEAD(done);

	spin_lock_bh(&conn->chan->lock);
	while (!rio_conn_aborted(conn) &&
	       rcore_retire(conn->link, op, &event)) {
		switch (event.type) {
		case RCORE_PULLED:
			rio_rx_pulled(conn, event.cookie, &done);
			break;
		case RCORE_PUSHED:
			rio_send_settle(conn, event.cookie, RIO_FATE_SENT,
					&done);
			break;
		case RCORE_WINDOW_CLOSED:
			rio_lend_window_closed(conn, event.cookie, &done);
			break;
		case RCORE_SENT:
			conn->gathering = false;
			break;
		case RCORE_MARKED:
			rio_conn_marks(conn)->done++;
			rio_rx_marked(conn, &done);
			break;
		}
	}
	/* Not in the loop: @op may be the mark, and would seem posted again. */
	rio_mark_stage(conn);
	rio_conn_run_unlock(conn, &done);
}

static enum rio_refusal rio_conn_agree(struct rio_conn *conn, const void *data,
				       size_t len)
{
	struct rio_terms agreed;

	return rio_path_accept_parse(data, len, &conn->own, &agreed, &conn->join) ?:
		       rio_flow_agree(&conn->flow, &agreed, conn->own.window,
				      true);
}

void rio_conn_established(void *owner, const void *data, size_t len)
{
	enum rio_refusal refusal = RIO_ACCEPTED;
	struct rio_conn *conn = owner;
	struct rio_chan *chan = conn->chan;

	spin_lock_bh(&chan->lock);
	if (chan->net)
		refusal = rio_conn_agree(conn, data, len);
	if (refusal)
		rio_conn_abort(conn, -EPROTO, rio_refusal_text(refusal));
	else if (conn->local && !conn->flow.terms.window)
		rio_conn_abort(conn, -EOPNOTSUPP, "the peer takes no loans");
	else
		conn->established = true;
	rio_chan_kick(chan);
	spin_unlock_bh(&chan->lock);
}

void rio_conn_rejected(void *owner, const void *data, size_t len)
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
	rio_conn_abort(owner, -ECONNREFUSED, why);
}

static void rio_link_failed(void *owner, int err, const char *why)
{
	rio_conn_abort(owner, err, why);
}

static const struct rcore_link_ops rio_link_ops = {
	.established = rio_conn_established,
	.rejected = rio_conn_rejected,
	.failed = rio_link_failed,
	.received = rio_link_received,
	.completed = rio_link_completed,
};

static void rio_conn_reclaim(struct rio_conn *conn, struct list_head *done)
{
	struct rio_msg *msg, *next;
	struct rio_job *job;

	list_for_each_entry_safe(msg, next, &conn->acked, job.link)
		rio_send_settle(conn, msg,
				msg->job.busy ? RIO_FATE_LOST : RIO_FATE_TAKEN,
				done);
	list_splice_init(&conn->unmappable, &conn->pushed);
	list_for_each_entry_safe(msg, next, &conn->pushed, job.link)
		rio_send_settle(conn, msg, RIO_FATE_LOST, done);
	while ((job = rio_flow_reclaim(&conn->flow)))
		rio_send_settle(conn, rio_job_msg(job), RIO_FATE_LOST, done);
	for (u32 i = 0; i < conn->nr_slots; i++)
		if (conn->slots[i].msg)
			rio_msg_end(conn->slots[i].msg,
				    READ_ONCE(conn->chan->fault.err) ?: -EAGAIN,
				    done);
}

static bool rio_conn_is_unread(struct rio_conn *conn)
{
	bool unread;

	spin_lock_bh(&conn->chan->lock);
	unread = conn->chan->offering_from != conn;
	spin_unlock_bh(&conn->chan->lock);
	return unread;
}

static void rio_conn_retire(struct rio_conn *conn)
{
	struct rio_chan *chan = conn->chan;
	struct rio_marks *marks = rio_conn_marks(conn);

	/* What they stood behind has moved on. */
	if (chan->numbered && !rio_chan_aborted(chan))
		marks->done = marks->wanted;
	marks->posted = marks->done;
	rio_stats_add(&chan->paths.stats, &conn->flow.stats);
	rio_conn_set_state(conn, RIO_CHAN_CLOSED);
	rio_paths_down(&chan->paths, conn->path, rio_now_ms());
	chan->conns[conn->path] = NULL;
	list_add(&conn->node, &chan->retired);
	rio_chan_kick(chan);
}

static void rio_conn_reap(struct work_struct *work)
{
	struct rio_conn *conn = container_of(work, struct rio_conn, reaper);
	unsigned int noio = memalloc_noio_save();
	struct rio_chan *chan = conn->chan;
	LIST_HEAD(done);

	cancel_delayed_work_sync(&conn->watchdog);
	hrtimer_cancel(&conn->pause);
	rio_device_leave(conn);
	/* That is a callback, which does not sleep. */
	wait_event(chan->wait, rio_conn_is_unread(conn));
	rio_link_destroy(conn);

	spin_lock_bh(&chan->lock);
	conn->link = NULL;
	conn->local = NULL;
	rio_conn_reclaim(conn, &done);
	spin_unlock_bh(&chan->lock);
	rio_msg_complete_all(&done);

	spin_lock_bh(&chan->lock);
	rio_conn_retire(conn);
	spin_unlock_bh(&chan->lock);
	memalloc_noio_restore(noio);
}

/* Having the lock, the caller has waited for whoever had not seen the abort. */
void rio_conn_close(struct rio_conn *conn)
{
	rio_conn_set_state(conn, RIO_CHAN_CLOSING);
	queue_work(rio_wq, &conn->reaper);
}

static void rio_end_encode(struct rio_wire_end *end, const union rio_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		rio_end_set(end, &addr->in.sin_addr, sizeof(addr->in.sin_addr),
			    ntohs(addr->in.sin_port));
	else
		rio_end_set(end, &addr->in6.sin6_addr,
			    sizeof(addr->in6.sin6_addr),
			    ntohs(addr->in6.sin6_port));
}

void rio_ends_encode(struct rio_wire_ends *ends, const void *connector,
		     const void *listener)
{
	rio_end_encode(&ends->connector, connector);
	rio_end_encode(&ends->listener, listener);
}

/* Returns whether it is the channel's first. */
static bool rio_conn_take_path(struct rio_conn *conn, struct list_head *done)
{
	struct rio_chan *chan = conn->chan;
	bool first = chan->state == RIO_CHAN_CONNECTING;
	enum rio_refusal refusal = RIO_ACCEPTED;
	struct sockaddr_storage own, peer;
	struct rio_wire_ends ends;

	rio_link_ends(conn, &own, &peer);
	rio_ends_encode(&ends, &own, &peer);
	if (chan->net)
		refusal = rio_paths_established(&chan->paths, conn->path,
						&conn->join, &ends);
	if (refusal) {
		rio_conn_abort(conn, -EPROTO, rio_refusal_text(refusal));
		return false;
	}
	rio_conn_set_state(conn, RIO_CHAN_OPEN);
	if (!first)
		return false;
	chan->own_end = own;
	chan->peer_end = peer;
	if (chan->net)
		rio_paths_settle_kind(conn, done);
	return true;
}

bool rio_conn_open(struct rio_conn *conn, struct list_head *done)
{
	bool taken;

	cancel_delayed_work_sync(&conn->watchdog);
	if (rio_device_join(conn)) {
		rio_conn_abort(conn, -ENOMEM, "cannot allocate flow slots");
		return false;
	}
	spin_lock_bh(&conn->chan->lock);
	taken = rio_conn_take_path(conn, done);
	spin_unlock_bh(&conn->chan->lock);
	return taken;
}

long rio_conn_time_left(struct rio_conn *conn)
{
	struct rio_job *job = rio_flow_oldest_lent(&conn->flow);

	if (!job)
		return MAX_SCHEDULE_TIMEOUT;
	return max_t(long, rio_job_msg(job)->deadline - jiffies, 0);
}

/* A dead path is found much sooner, so a missing ack is the peer's fault. */
static void rio_conn_watchdog(struct work_struct *work)
{
	struct rio_conn *conn;
	long left;

	conn = container_of(work, struct rio_conn, watchdog.work);
	spin_lock_bh(&conn->chan->lock);
	left = rio_conn_time_left(conn);
	if (!conn->established)
		rio_conn_abort(conn, -ETIMEDOUT, "no answer to the connect");
	else if (!left)
		rio_chan_abort(conn->chan, -ETIMEDOUT,
			       "a message was never acked");
	else if (left != MAX_SCHEDULE_TIMEOUT && rio_conn_usable(conn))
		mod_delayed_work(rio_wq, &conn->watchdog, left);
	spin_unlock_bh(&conn->chan->lock);
}

void rio_conn_free(struct rio_conn *conn)
{
	kvfree(conn->slots);
	kvfree(conn->inputs);
	kvfree(conn);
	atomic_dec(&rio_live_objects);
}

void rio_conn_discard(struct rio_conn *conn)
{
	rio_link_destroy(conn);
	rio_conn_free(conn);
}

/* A loan starts only with windows for all the ranges that it may need. */
static u32 rio_nr_windows(const struct rio_terms *room)
{
	if (room->features & RIO_FEATURE_LEND)
		return room->slots + RIO_LOAN_RANGES_MAX - 1;
	return min(room->slots, RIO_V1_WINDOWS_MAX);
}

static bool rio_conn_add_link(struct rio_conn *conn,
			      const struct rio_conn_plan *plan)
{
	const struct rio_fabric *fabric = &conn->chan->attr.fabric;
	bool lends = plan->room.features & RIO_FEATURE_LEND;
	struct rcore_link_attr attr = {
		.ops = &rio_link_ops,
		.owner = conn,
		.buffer_size = plan->room.frame_size,
		.nr_recvs = plan->nr_recvs,
		.nr_windows = rio_nr_windows(&plan->room),
		.windows_per_send = lends ? RIO_LOAN_RANGES_MAX : 1,
		.max_window_len = plan->max_body,
		.tos = fabric->tos,
		.ack_exponent = fabric->ack_exponent,
		.retry_count = rio_retries(fabric->tries),
		.rnr_retry_count = rio_retries(fabric->rnr_tries),
	};

	if (plan->local)
		conn->local = rio_local_alloc(conn, &attr);
	else
		conn->link = rcore_link_alloc(&attr);
	return conn->local || conn->link;
}

struct rio_conn *rio_conn_alloc(struct rio_chan *chan,
				const struct rio_conn_plan *plan)
{
	struct rio_conn *conn =
		rcore_or_null(kvzalloc(sizeof(*conn), GFP_KERNEL));
	const struct rio_terms *room = &plan->room;

	if (!conn)
		return NULL;
	atomic_inc(&rio_live_objects);
	conn->chan = chan;
	rio_addr_copy(&conn->peer, plan->peer);
	INIT_LIST_HEAD(&conn->pulls);
	INIT_LIST_HEAD(&conn->failed_pulls);
	INIT_LIST_HEAD(&conn->unmappable);
	INIT_LIST_HEAD(&conn->acked);
	INIT_LIST_HEAD(&conn->pushed);
	INIT_WORK(&conn->reaper, rio_conn_reap);
	INIT_DELAYED_WORK(&conn->watchdog, rio_conn_watchdog);
	rio_lend_init(conn);
	rio_flow_init(&conn->flow, rio_terms_base_depth(room));
	conn->flow.borrower.can_invalidate = true;
	conn->nr_slots = room->slots * (rio_terms_extended(room) ? 2 : 1);
	conn->inputs = rcore_or_null(kvcalloc(plan->nr_recvs,
					      sizeof(*conn->inputs),
					      GFP_KERNEL));
	conn->slots = rcore_or_null(kvcalloc(conn->nr_slots,
					     sizeof(*conn->slots), GFP_KERNEL));
	if (!conn->inputs || !conn->slots || !rio_conn_add_link(conn, plan)) {
		rio_conn_discard(conn);
		return NULL;
	}
	return conn;
}

void rio_conn_install(struct rio_conn *conn, u32 path)
{
	conn->path = path;
	conn->chan->conns[path] = conn;
	trace_rio_conn_state(conn);
}

void rio_conn_start(struct rio_conn *conn)
{
	struct rio_chan *chan = conn->chan;

	conn->started = true;
	queue_delayed_work(rio_wq, &conn->watchdog,
			   msecs_to_jiffies(chan->attr.connect_timeout_ms));
	rio_chan_kick(chan);
}
