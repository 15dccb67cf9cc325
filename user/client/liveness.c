// SPDX-License-Identifier: GPL-2.0
/* Pings to a server that is ready, by the rule of proto/rpc/liveness.h. */
#include "user/client/internal.h"

static void liveness_ping_sent(struct rio_msg *msg, int error)
{
	container_of(msg, struct peer, ping_msg)->ping_queued = false;
}

static void liveness_ping(struct peer *peer)
{
	struct client *client = peer->client;

	if (peer->ping_queued)
		return;
	rpc_hdr_encode(&peer->ping, RPC_PING, sizeof(peer->ping),
		       client->id->origin, RPC_XID_ALIVE);
	peer->ping_msg = (struct rio_msg){
		.head = &peer->ping,
		.head_len = sizeof(peer->ping),
		.done = liveness_ping_sent,
	};
	peer->ping_queued = !rio_send(peer->chan, &peer->ping_msg);
	client->count[CLIENT_PINGS_SENT] += peer->ping_queued;
}

static void liveness_poll(struct rio_timer *timer)
{
	struct peer *peer = container_of(timer, struct peer, liveness_timer);
	struct client *client = peer->client;
	u64 now = rio_now_ms();

	switch (rpc_liveness_poll(&peer->liveness, now,
				  rio_chan_heard_ms(peer->chan),
				  rio_chan_is_reading(peer->chan))) {
	case RPC_LIVENESS_WAIT:
	case RPC_LIVENESS_PROBE: /* only a READ under way excuses silence */
		break;
	case RPC_LIVENESS_PING:
		liveness_ping(peer);
		break;
	case RPC_LIVENESS_DEAD:
		client->count[CLIENT_PEERS_DECLARED_DEAD]++;
		rio_chan_abort(
			peer->chan, -ETIMEDOUT,
			"no answer to pings; check that the server is running, and not stopped");
		return;
	case RPC_LIVENESS_STALLED:
		rio_chan_abort(peer->chan, -ETIMEDOUT,
			       "an RDMA READ does not complete");
		return;
	}
	rio_timer_start(client->loop, timer,
			max_t(u64, peer->liveness.poll_at, now) - now);
}

void liveness_start(struct peer *peer)
{
	rpc_liveness_init(&peer->liveness, rio_now_ms(),
			  peer->client->config.peer_timeout_ms,
			  RPC_STALL_LIMIT_MS);
	peer->liveness_timer.fire = liveness_poll;
	liveness_poll(&peer->liveness_timer);
}

void liveness_stop(struct peer *peer)
{
	rio_timer_stop(&peer->liveness_timer);
}
