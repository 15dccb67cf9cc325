// SPDX-License-Identifier: GPL-2.0
/*
 * Calls on one server: tags, attempts and deadlines.
 *
 * A call keeps its tag over all its attempts. Each has a new xid, so a late
 * reply matches nothing and is discarded. A call is done only when the transport
 * has given back both its request and its reply's pages, however it ended.
 */
#include "kio/rpc/errand.h"
#include "kio/rpc/sample.h"
#include "kio/trace.h"

/* How long an ended call's pages are waited for, before an abort. */
#define KIO_TRANSFER_GRACE HZ

/*
 * Each attempt that times out doubles the wait for the next, this often. So
 * retries do not pile up behind a stall, and a slow server gets through.
 */
#define KIO_DOUBLINGS_MAX 3U

/*
 * A call that follows a given-up one this closely gets only this long. Else a
 * failed readahead, or a queue of dirty pages, would add up the timeouts.
 */
#define KIO_SILENT_GRACE (2 * HZ)

/* The same for a recalled call: a sound server is about to answer. */
#define KIO_RECALL_GRACE (HZ / 10)

/* The least and the most time between requests for a table. */
#define KIO_ASK_INTERVAL_MIN (HZ / 5)
#define KIO_ASK_INTERVAL_MAX HZ

/* Up to this depth latency counts most, and beyond it the work for each call. */
#define KIO_CALLS_IMPATIENT 4

static void kio_call_sent(struct rio_msg *msg, int err);

static void kio_call_set_state(struct kio_call *call, enum kio_call_state state)
{
	lockdep_assert_held(&call->peer->lock);
	call->state = state;
	trace_kio_call_state(call);
}

static void kio_call_await_reply(struct kio_call *call)
{
	u32 doublings = min(call->timeouts, KIO_DOUBLINGS_MAX);

	call->resend_at = jiffies +
			  (call->peer->cluster->rpc_timeout << doublings);
}

static void kio_call_send(struct kio_call *call)
{
	struct kio_peer *peer = call->peer;
	struct kio_cluster *cluster = peer->cluster;
	int ret;

	if (peer->state != KIO_PEER_READY)
		return;

	call->request->origin = cpu_to_le64(cluster->origin);
	call->request->xid =
		cpu_to_le64(++peer->session->last_xid * RPC_CALLS_MAX +
			    call->tag);
	call->tx.head = call->request;
	call->tx.head_len = call->request_len;
	call->tx.body = (struct rio_buf){};
	call->tx.patient = peer->nr_calls > KIO_CALLS_IMPATIENT;
	call->tx.request = true;
	call->tx.reply_head_len = call->response_len;
	call->tx.sink = call->mutation ? (struct rio_buf){} : call->data;
	call->tx.done = kio_call_sent;
	if (call->mutation) {
		call->mutation->epoch =
			cpu_to_le32(atomic_read(&cluster->epoch));
		call->tx.body = call->data;
	}

	/* A refusal means that the channel is going down: wait for the next. */
	ret = rio_chan_send(peer->chan, &call->tx);
	if (ret && ret != -EINPROGRESS)
		return;
	call->sending = ret;
	kio_call_await_reply(call);
	kio_call_set_state(call, KIO_CALL_SENT);
}

static void kio_call_take_tag(struct kio_call *call, u32 tag)
{
	struct kio_session *session = call->peer->session;

	__set_bit(tag, session->tags_used);
	session->calls[tag] = call;
	call->tag = tag;
	kio_call_set_state(call, KIO_CALL_UNSENT);
	kio_call_send(call);
}

/* Waiting in line behind calls that are being answered is not a failure. */
void kio_call_credit_wait(struct kio_call *call, unsigned long progress_at)
{
	unsigned long expires = progress_at + call->peer->cluster->timeout;

	if (!call->repeated && time_after(expires, call->expires))
		call->expires = expires;
}

static bool kio_peer_free_tag(const struct kio_peer *peer, u32 *tag)
{
	const struct kio_session *session = peer->session;

	if (!session)
		return false;
	*tag = find_first_zero_bit(session->tags_used, session->nr_tags);
	return *tag < session->nr_tags;
}

void kio_calls_admit(struct kio_peer *peer)
{
	struct kio_call *call;
	u32 tag;

	while (!list_empty(&peer->backlog) && kio_peer_free_tag(peer, &tag)) {
		call = list_first_entry(&peer->backlog, struct kio_call, node);
		list_del(&call->node);
		kio_call_credit_wait(call, peer->heard_at);
		kio_call_take_tag(call, tag);
	}
}

static void kio_call_retire(struct kio_call *call, struct list_head *done)
{
	struct kio_peer *peer = call->peer;

	kio_sample_end(call);
	peer->session->calls[call->tag] = NULL;
	__clear_bit(call->tag, peer->session->tags_used);
	WRITE_ONCE(peer->nr_calls, peer->nr_calls - 1);
	list_add_tail(&call->node, done);
	kio_calls_admit(peer);
}

static void kio_call_advance(struct kio_call *call, struct list_head *done)
{
	if (call->sending)
		return;
	if (call->state == KIO_CALL_OVER)
		kio_call_retire(call, done);
	else if (call->state == KIO_CALL_UNSENT)
		kio_call_send(call);
}

static void kio_call_give_attempt_up(struct kio_call *call)
{
	call->in_doubt = true;
	kio_call_set_state(call, KIO_CALL_UNSENT);
}

void kio_calls_complete(struct list_head *done)
{
	struct kio_call *call, *next;

	list_for_each_entry_safe(call, next, done, node)
		call->done(call, call->err);
}

static void kio_call_sent(struct rio_msg *msg, int err)
{
	struct kio_call *call = container_of(msg, struct kio_call, tx);
	struct kio_peer *peer = call->peer;
	LIST_HEAD(done);

	spin_lock_bh(&peer->lock);
	call->sending = false;
	kio_call_await_reply(call);
	/* The worker resends: doing it here could spin on a lasting error. */
	if (err && call->state == KIO_CALL_SENT)
		kio_call_give_attempt_up(call);
	else
		kio_call_advance(call, &done);
	spin_unlock_bh(&peer->lock);
	kio_calls_complete(&done);
}

static void kio_call_received(struct rio_msg *msg, int err)
{
	struct kio_call *call = container_of(msg, struct kio_call, rx);
	struct kio_peer *peer = call->peer;
	LIST_HEAD(done);

	spin_lock_bh(&peer->lock);
	if (err)
		kio_call_give_attempt_up(call);
	else if (call->mutation &&
		 le32_to_cpu(call->response->status) == RPC_E_STALE_EPOCH &&
		 le32_to_cpu(call->mutation->epoch) !=
			 atomic_read(&peer->cluster->epoch))
		kio_call_set_state(call, KIO_CALL_UNSENT);
	else
		kio_call_set_state(call, KIO_CALL_OVER);
	/* After an error the worker resends, as above. */
	if (!err)
		kio_call_advance(call, &done);
	spin_unlock_bh(&peer->lock);
	kio_calls_complete(&done);
}

static unsigned long kio_call_abandoned(const struct kio_call *call)
{
	return call->abandoned ? READ_ONCE(*call->abandoned) : 0;
}

static enum rio_verdict kio_call_accept(struct kio_call *call,
					struct rio_incoming *in)
{
	int size;

	size = rpc_response_check(call->request, in->head, in->head_len,
				  in->len);
	if (size < 0 ||
	    (in->placed && (in->request != &call->tx || in->head_len != size)))
		return RIO_REFUSE;

	call->peer->failures = 0;
	memcpy(call->response, in->head, size);
	call->rx.head_len = size;
	call->rx.body = call->data;
	call->rx.body.iter.bi_size = in->len - size - in->placed;
	call->rx.done = kio_call_received;
	in->msg = &call->rx;
	kio_call_set_state(call, KIO_CALL_RECEIVING);
	return RIO_RECEIVE;
}

enum rio_verdict kio_call_incoming(struct kio_peer *peer,
				   struct rio_incoming *in)
{
	const struct rpc_hdr *hdr = in->head;
	u32 tag = le64_to_cpu(hdr->xid) % RPC_CALLS_MAX;
	struct kio_call *call;

	peer->heard_at = jiffies;
	WRITE_ONCE(peer->gave_up_at, 0);
	call = tag < peer->session->nr_tags ? peer->session->calls[tag] : NULL;
	if (call && call->state == KIO_CALL_SENT &&
	    call->request->xid == hdr->xid && !kio_call_abandoned(call))
		return kio_call_accept(call, in);
	return RIO_DISCARD;
}

void kio_call_aim(struct kio_call *call, struct kio_peer *peer)
{
	unsigned long gave_up_at = READ_ONCE(peer->gave_up_at);
	unsigned long soon = jiffies + KIO_SILENT_GRACE;

	call->peer = peer;
	if (gave_up_at && time_after(call->expires, soon) &&
	    time_before(jiffies, gave_up_at + KIO_SILENT_GRACE))
		call->expires = soon;
}

void kio_call_submit(struct kio_peer *peer, struct kio_call *call)
{
	u32 tag;

	call->peer = peer;
	call->sending = false;
	call->timed_out = false;
	call->err = 0;
	call->submitted_at = jiffies;
	kio_sample_begin(call);

	spin_lock_bh(&peer->lock);
	WRITE_ONCE(peer->nr_calls, peer->nr_calls + 1);
	if (kio_peer_free_tag(peer, &tag)) {
		kio_call_take_tag(call, tag);
	} else {
		list_add_tail(&call->node, &peer->backlog);
		kio_call_set_state(call, KIO_CALL_BACKLOG);
	}
	kio_peer_wake(peer);
	spin_unlock_bh(&peer->lock);
}

/* The channel is closed, so no reply will come for what was sent on it. */
void kio_calls_unsend(struct kio_peer *peer)
{
	struct kio_session *session = peer->session;
	u32 tag;

	for_each_set_bit(tag, session->tags_used, session->nr_tags)
		if (session->calls[tag]->state == KIO_CALL_SENT)
			kio_call_give_attempt_up(session->calls[tag]);
}

int kio_call_deadline(const struct kio_call *call)
{
	if (kio_call_abandoned(call))
		return -EINTR;
	return time_before(jiffies, call->expires) ? 0 : -ETIMEDOUT;
}

/* 0 while the call may go on. */
static int kio_call_verdict(struct kio_call *call)
{
	struct kio_peer *peer = call->peer;
	int err = kio_call_deadline(call);

	if (err == -ETIMEDOUT &&
	    time_after_eq(jiffies, peer->heard_at + peer->cluster->timeout))
		WRITE_ONCE(peer->gave_up_at, jiffies ?: 1);
	return err;
}

/* Over several paths, a request that has left is kept until the server has it. */
static void kio_call_let_go(struct kio_call *call)
{
	if (call->sending && rio_chan_forget(call->peer->chan, &call->tx)) {
		call->sending = false;
		call->in_doubt = true;
	}
}

/* Lent pages come back by the peer's ack or by a drain, never by a timer. */
static void kio_call_end(struct kio_call *call, int err)
{
	unsigned long killed_at = kio_call_abandoned(call);
	struct rio_chan *chan = call->peer->chan;

	kio_call_let_go(call);
	if (call->sending && !rio_chan_cancel(chan, &call->tx))
		call->sending = false;
	else if (call->state == KIO_CALL_SENT)
		call->in_doubt = true;

	if (call->state == KIO_CALL_RECEIVING &&
	    !rio_chan_cancel(chan, &call->rx))
		kio_call_give_attempt_up(call);

	if (call->state == KIO_CALL_UNSENT || call->state == KIO_CALL_SENT) {
		call->err = err;
		kio_call_set_state(call, KIO_CALL_OVER);
	}
	if (!call->sending && call->state != KIO_CALL_RECEIVING)
		return;
	if (time_after(jiffies, call->expires + KIO_TRANSFER_GRACE))
		rio_chan_abort(chan, err, "a transfer outlasted the timeout");
	else if (killed_at &&
		 time_after(jiffies, killed_at + KIO_TRANSFER_GRACE))
		rio_chan_abort(chan, err, "a killed task's transfer is stuck");
}

/* Ends the call, unless the transport cannot give its pages back at once. */
static bool kio_call_take_back(struct kio_call *call)
{
	struct rio_chan *chan = call->peer->chan;

	kio_call_let_go(call);
	if (call->sending) {
		if (rio_chan_cancel(chan, &call->tx))
			return false;
		call->sending = false;
	} else if (call->state == KIO_CALL_SENT) {
		call->in_doubt = true;
	}
	if (call->state == KIO_CALL_RECEIVING &&
	    rio_chan_cancel(chan, &call->rx))
		return false;
	call->err = KIO_CALL_RECALLED;
	kio_call_set_state(call, KIO_CALL_OVER);
	return true;
}

static void kio_call_insist(struct kio_call *call, unsigned long since,
			    const char *why)
{
	if (!kio_call_take_back(call) &&
	    time_after_eq(jiffies, since + KIO_RECALL_GRACE))
		rio_chan_abort(call->peer->chan, -ECANCELED, why);
}

/* Recalls a call that should be elsewhere, and hedges one that is late. */
static void kio_call_steer(struct kio_call *call)
{
	unsigned long won_at = kio_hedge_won_at(call->hedge);
	struct kio_peer *peer = call->peer;

	if (won_at) {
		kio_call_insist(call, won_at,
				"it is much slower than another replica");
		return;
	}
	if (!kio_route_includes(peer->cluster, call->target.chain,
				peer->server)) {
		kio_call_insist(
			call, call->submitted_at,
			"it has left a chain, with a transfer under way");
		return;
	}
	if ((peer->down || peer->silent || call->timed_out) &&
	    kio_route_has_other(peer, &call->target, 0) &&
	    kio_call_take_back(call))
		return;
	if (call->hedge_at && time_after(jiffies, call->hedge_at))
		kio_hedge_start(call);
}

static void kio_calls_review_backlog(struct kio_peer *peer,
				     struct list_head *done)
{
	struct kio_call *call, *next;

	list_for_each_entry_safe(call, next, &peer->backlog, node) {
		kio_call_credit_wait(call, peer->heard_at);
		call->err = kio_call_verdict(call);
		if (call->err)
			kio_call_set_state(call, KIO_CALL_OVER);
		else
			kio_call_steer(call);
		if (call->err) {
			WRITE_ONCE(peer->nr_calls, peer->nr_calls - 1);
			list_move_tail(&call->node, done);
		}
	}
}

static void kio_call_review(struct kio_call *call, struct list_head *done)
{
	int err = kio_call_verdict(call);

	if (err) {
		kio_call_end(call, err);
	} else if (call->state != KIO_CALL_OVER) {
		bool late = time_after_eq(jiffies, call->resend_at);

		if (late)
			kio_call_let_go(call);
		if (call->state == KIO_CALL_SENT && !call->sending && late) {
			kio_count(call->peer->cluster, KIO_COUNT_RPC_TIMEOUTS,
				  1);
			call->timeouts++;
			call->timed_out = true;
			kio_call_give_attempt_up(call);
		}
		kio_call_steer(call);
	}
	kio_call_advance(call, done);
}

/*
 * An eviction comes within seconds, so the longer a call has @waited, the less
 * often it asks. A server that answers other calls is probably just slow.
 */
static void kio_calls_want_table(struct kio_peer *peer, unsigned long waited)
{
	unsigned long interval = KIO_ASK_INTERVAL_MAX;

	if (!peer->down && waited < KIO_PATIENCE)
		return;
	if (peer->down || time_after(jiffies, peer->heard_at + KIO_PATIENCE))
		interval = clamp_t(unsigned long, waited / 16,
				   KIO_ASK_INTERVAL_MIN, KIO_ASK_INTERVAL_MAX);
	kio_cluster_want_table(peer->cluster, interval);
}

/* Enforce the deadlines and the table, and send whatever waits to be sent. */
void kio_calls_review(struct kio_peer *peer, struct list_head *done)
{
	struct kio_session *session = peer->session;
	unsigned long waited = 0;
	u32 tag;

	if (!peer->nr_calls)
		return;
	kio_calls_review_backlog(peer, done);

	if (session) {
		for_each_set_bit(tag, session->tags_used, session->nr_tags) {
			struct kio_call *call = session->calls[tag];

			waited = max(waited, jiffies - call->submitted_at);
			kio_call_review(call, done);
		}
	}
	kio_calls_want_table(peer, waited);
}
