// SPDX-License-Identifier: GPL-2.0
/*
 * Whether a connected server lives: proto/rpc/liveness.h, applied to a channel.
 *
 * A ping is not a call. It takes no slot, so a full table does not hold it up,
 * and its answer is no progress that would extend a call's deadline.
 */
#include "kio/rpc/peer.h"

static void kio_ping_sent(struct rio_msg *msg, int err)
{
	struct kio_peer *peer = container_of(msg, struct kio_peer, ping_tx);

	spin_lock_bh(&peer->lock);
	peer->ping_queued = false;
	spin_unlock_bh(&peer->lock);
}

void kio_ping_init(struct kio_peer *peer)
{
	rpc_hdr_encode(&peer->ping, RPC_PING, sizeof(peer->ping),
		       peer->cluster->origin, KIO_OWN_XID);
	peer->ping_tx.head = &peer->ping;
	peer->ping_tx.head_len = sizeof(peer->ping);
	peer->ping_tx.done = kio_ping_sent;
}

void kio_ping_start(struct kio_peer *peer)
{
	rpc_liveness_init(&peer->liveness, get_jiffies_64(),
			  peer->cluster->peer_timeout,
			  msecs_to_jiffies(RPC_STALL_LIMIT_MS));
}

/* A server that holds our input sends these unasked, under any xid. */
enum rio_verdict kio_ping_answered(struct kio_peer *peer,
				   const struct rio_incoming *in)
{
	if (rpc_response_check(&peer->ping, in->head, in->head_len, in->len) <
	    0)
		return RIO_REFUSE;
	peer->failures = 0;
	return RIO_RECEIVE;
}

static void kio_ping_send(struct kio_peer *peer)
{
	if (peer->ping_queued)
		return;
	peer->ping_queued = rio_chan_send(peer->chan, &peer->ping_tx) ==
			    -EINPROGRESS;
	kio_count(peer->cluster, KIO_COUNT_PINGS_SENT, 1);
}

unsigned long kio_ping_delay(const struct kio_peer *peer)
{
	return max_t(s64, peer->liveness.poll_at - get_jiffies_64(), 0);
}

const char *kio_ping_poll(struct kio_peer *peer)
{
	struct rio_vitals vitals;

	lockdep_assert_held(&peer->lock);

	if (kio_ping_delay(peer))
		return NULL;
	rio_chan_vitals(peer->chan, &vitals);

	switch (rpc_liveness_poll(&peer->liveness, get_jiffies_64(),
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
