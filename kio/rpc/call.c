// SPDX-License-Identifier: GPL-2.0
/*
 * Calls on one server: slots, attempts and deadlines.
 *
 * A call keeps its slot and sequence over all its attempts, so the server
 * applies a mutation once. Each attempt has a new xid, so a late reply matches
 * nothing and is discarded. A call is done only when the transport has given
 * back both its request and its reply's pages, however it ended.
 */
#include "kio/rpc/peer.h"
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
		cpu_to_le64(++peer->last_xid * RPC_CALLS_MAX + call->slot);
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

static void kio_call_take_slot(struct kio_call *call, u32 slot)
{
	struct kio_peer *peer = call->peer;

	__set_bit(slot, peer->slots_used);
	peer->slots[slot] = call;
	call->slot = slot;
	if (call->mutation) {
		call->mutation->slot = cpu_to_le32(peer->first_slot + slot);
		call->mutation->sequence = cpu_to_le64(++peer->last_sequence);
	}
	kio_call_set_state(call, KIO_CALL_UNSENT);
	kio_call_send(call);
}

/* Waiting in line behind calls that are being answered is not a failure. */
static void kio_call_credit_wait(struct kio_call *call)
{
	struct kio_peer *peer = call->peer;
	unsigned long expires = peer->heard_at + peer->cluster->timeout;

	if (!call->repeated && time_after(expires, call->expires))
		call->expires = expires;
}

static void kio_call_retire(struct kio_call *call, struct list_head *done)
{
	struct kio_peer *peer = call->peer;
	struct kio_call *next;

	/* Fence what may still be on its way, before the caller writes again. */
	if (call->mutation && call->in_doubt &&
	    (call->err || call->response->status))
		atomic_inc(&peer->cluster->epoch);

	peer->slots[call->slot] = NULL;
	__clear_bit(call->slot, peer->slots_used);
	peer->nr_calls--;
	list_add_tail(&call->node, done);

	next = list_first_entry_or_null(&peer->backlog, struct kio_call, node);
	if (next) {
		list_del(&next->node);
		kio_call_credit_wait(next);
		kio_call_take_slot(next, call->slot);
	}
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
	struct kio_call *call;

	peer->heard_at = jiffies;
	peer->gave_up_at = 0;
	call = peer->slots[le64_to_cpu(hdr->xid) % RPC_CALLS_MAX];
	if (call && call->state == KIO_CALL_SENT &&
	    call->request->xid == hdr->xid && !kio_call_abandoned(call))
		return kio_call_accept(call, in);
	return RIO_DISCARD;
}

void kio_call_submit(struct kio_peer *peer, struct kio_call *call)
{
	unsigned long soon = jiffies + KIO_SILENT_GRACE;
	u32 slot;

	call->peer = peer;
	call->sending = false;
	call->in_doubt = false;
	call->timeouts = 0;
	call->err = 0;

	spin_lock_bh(&peer->lock);
	if (peer->gave_up_at && time_after(call->expires, soon) &&
	    time_before(jiffies, peer->gave_up_at + KIO_SILENT_GRACE))
		call->expires = soon;
	peer->nr_calls++;

	slot = find_first_zero_bit(peer->slots_used, peer->nr_slots);
	if (slot < peer->nr_slots) {
		kio_call_take_slot(call, slot);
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
	u32 slot;

	for_each_set_bit(slot, peer->slots_used, RPC_CALLS_MAX)
		if (peer->slots[slot]->state == KIO_CALL_SENT)
			kio_call_give_attempt_up(peer->slots[slot]);
}

/* 0 while the call may go on. */
static int kio_call_verdict(struct kio_call *call)
{
	struct kio_peer *peer = call->peer;

	if (kio_call_abandoned(call))
		return -EINTR;
	if (time_before(jiffies, call->expires))
		return 0;
	if (time_after_eq(jiffies, peer->heard_at + peer->cluster->timeout))
		peer->gave_up_at = jiffies ?: 1;
	return -ETIMEDOUT;
}

/* Lent pages come back by the peer's ack or by a drain, never by a timer. */
static void kio_call_end(struct kio_call *call, int err)
{
	unsigned long killed_at = kio_call_abandoned(call);
	struct rio_chan *chan = call->peer->chan;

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

static void kio_calls_review_backlog(struct kio_peer *peer,
				     struct list_head *done)
{
	struct kio_call *call, *next;

	list_for_each_entry_safe(call, next, &peer->backlog, node) {
		kio_call_credit_wait(call);
		call->err = kio_call_verdict(call);
		if (call->err) {
			peer->nr_calls--;
			list_move_tail(&call->node, done);
			kio_call_set_state(call, KIO_CALL_OVER);
		}
	}
}

/* Enforce the deadlines, and send whatever waits to be sent. */
void kio_calls_review(struct kio_peer *peer, struct list_head *done)
{
	u32 slot;

	kio_calls_review_backlog(peer, done);

	for_each_set_bit(slot, peer->slots_used, RPC_CALLS_MAX) {
		struct kio_call *call = peer->slots[slot];
		int err = kio_call_verdict(call);

		if (err) {
			kio_call_end(call, err);
		} else if (call->state == KIO_CALL_SENT && !call->sending &&
			   time_after_eq(jiffies, call->resend_at)) {
			kio_count(peer->cluster, KIO_COUNT_RPC_TIMEOUTS, 1);
			call->timeouts++;
			kio_call_give_attempt_up(call);
		}
		kio_call_advance(call, done);
	}
}
