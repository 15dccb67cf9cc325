// SPDX-License-Identifier: GPL-2.0
/*
 * Whether a connected server lives: proto/rpc/liveness.h, applied to a channel.
 *
 * A ping is not a call. It takes no tag, so a full table does not hold it up,
 * and its answer is no progress that would extend a call's deadline.
 */
#include "kio/rpc/peer.h"

static void kio_ping_sent(struct rio_msg *msg, int err)
{
	struct kio_session *session = container_of(msg, struct kio_session,
						   ping_tx);

	spin_lock_bh(&session->peer->lock);
	session->ping_queued = false;
	spin_unlock_bh(&session->peer->lock);
}

void kio_ping_init(struct kio_peer *peer)
{
	struct kio_session *session = peer->session;

	rpc_hdr_encode(&session->ping, RPC_PING, sizeof(session->ping),
		       peer->cluster->origin, KIO_OWN_XID);
	session->ping_tx.head = &session->ping;
	session->ping_tx.head_len = sizeof(session->ping);
	session->ping_tx.done = kio_ping_sent;
}

void kio_ping_start(struct kio_peer *peer)
{
	rpc_liveness_init(&peer->session->liveness, get_jiffies_64(),
			  peer->cluster->peer_timeout,
			  msecs_to_jiffies(RPC_STALL_LIMIT_MS));
}

/* A server that holds our input sends these unasked, under any xid. */
enum rio_verdict kio_ping_answered(struct kio_peer *peer,
				   const struct rio_incoming *in)
{
	if (rpc_response_check(&peer->session->ping, in->head, in->head_len,
			       in->len) < 0)
		return RIO_REFUSE;
	peer->failures = 0;
	return RIO_RECEIVE;
}

static void kio_ping_send(struct kio_peer *peer)
{
	if (peer->session->ping_queued)
		return;
	peer->session->ping_queued = rio_chan_send(peer->chan,
						   &peer->session->ping_tx) ==
				     -EINPROGRESS;
	kio_count(peer->cluster, KIO_COUNT_PINGS_SENT, 1);
}

/* A head may only be waiting for its chain. A ping tells, and lets reads come. */
void kio_ping_listen(struct kio_peer *peer)
{
	unsigned long quiet = jiffies - peer->busy_since;
	struct rio_vitals vitals;

	if (!READ_ONCE(peer->cluster->replicated))
		return;
	if (peer->chan) {
		rio_chan_vitals(peer->chan, &vitals);
		quiet = min_t(u64, quiet, get_jiffies_64() - vitals.heard_at);
	}
	if (quiet < KIO_PATIENCE / 2)
		return;
	if (peer->state == KIO_PEER_READY && !peer->asked) {
		peer->asked = true;
		kio_ping_send(peer);
	} else if (quiet >= KIO_PATIENCE) {
		WRITE_ONCE(peer->silent, true);
	}
}

unsigned long kio_ping_delay(const struct kio_peer *peer)
{
	return max_t(s64, peer->session->liveness.poll_at - get_jiffies_64(),
		     0);
}

const char *kio_ping_poll(struct kio_peer *peer)
{
	struct rio_vitals vitals;

	lockdep_assert_held(&peer->lock);

	if (kio_ping_delay(peer))
		return NULL;
	rio_chan_vitals(peer->chan, &vitals);

	switch (rpc_liveness_poll(&peer->session->liveness, get_jiffies_64(),
				  vitals.heard_at, vitals.probing)) {
	case RPC_LIVENESS_WAIT:
		break;
	case RPC_LIVENESS_PING:
		kio_ping_send(peer);
		break;
	case RPC_LIVENESS_PROBE:
		rio_chan_probe(peer->chan);
		break;
	case RPC_LIVENESS_DEAD:
		return "no answer to pings; its process is stopped or stuck";
	case RPC_LIVENESS_STALLED:
		return "no answer to pings, and our device completes nothing";
	}
	return NULL;
}
