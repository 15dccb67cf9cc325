// SPDX-License-Identifier: GPL-2.0
/*
 * The peer's worker looks at each of its calls, under the peer's lock: it ends
 * one at its deadline, resends or hedges one that is late, and recalls one that
 * belongs elsewhere.
 */
#include "kio/rpc/call.h"
#include "kio/rpc/errand.h"

/* How long an ended call's pages are waited for, before an abort. */
#define KIO_TRANSFER_GRACE HZ

/* The same for a recalled call: a sound server is about to answer. */
#define KIO_RECALL_GRACE (HZ / 10)

/* The least and the most time between requests for a table. */
#define KIO_ASK_INTERVAL_MIN (HZ / 5)
#define KIO_ASK_INTERVAL_MAX HZ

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
