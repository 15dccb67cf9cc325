// SPDX-License-Identifier: GPL-2.0
/*
 * One server: the connection to it, opened while requests wait, and the slots
 * that admit them. A request keeps its slot through retries and reconnects.
 */
#include <stdlib.h>

#include "user/auth/secret.h"
#include "user/client/internal.h"
#include "user/client/ways.h"
#include "user/util/clock.h"
#include "user/util/log.h"

/* For the connect, and then again for the greeting. */
#define PEER_GREETING_TIMEOUT_MS 5000

static bool peer_has_requests(const struct peer *peer)
{
	return !list_empty(&peer->admitted) || !list_empty(&peer->waiting);
}

static struct request *peer_find_impatient(struct list_head *requests)
{
	struct request *request;

	list_for_each_entry(request, requests, peer_link)
		if (request->call->ops->timeout_ms)
			break;
	return request;
}

/* There is no connection any more; @peer->error and @peer->why say why. */
static void peer_back_off(struct peer *peer)
{
	struct request *request;

	if (peer->state != PEER_READY && !peer->retired)
		peer->client->count[CLIENT_CONNECTS_FAILED]++;
	liveness_stop(peer);
	peer->chan = NULL;
	peer->state = PEER_BACKING_OFF;
	rio_timer_start(peer->client->loop, &peer->timer,
			rpc_backoff_ms(peer->failures++, random()));
	peer->outcome_ns = clock_now_ns();
	peer->shunned_until_ms = rio_now_ms() + PEER_SHUN_MS;
	list_for_each_entry(request, &peer->admitted, peer_link)
		request_lose_peer(request);
}

/* It connects again when there is a request, and nothing counts as lost. */
static void peer_part(struct peer *peer, const char *cause)
{
	liveness_stop(peer);
	peer->state = PEER_PARTING;
	peer->parted = true;
	rio_chan_abort(peer->chan, -ESHUTDOWN, cause);
}

static void peer_parted(struct peer *peer)
{
	struct request *request;

	peer->chan = NULL;
	peer->state = PEER_BACKING_OFF;
	rio_timer_start(peer->client->loop, &peer->timer, 0);
	list_for_each_entry(request, &peer->admitted, peer_link)
		attempt_abandon(request);
}

static bool peer_is_unused(const struct peer *peer)
{
	u32 timeout_ms = peer->client->config.idle_timeout_ms;

	return timeout_ms && !peer_has_requests(peer) &&
	       rio_now_ms() - peer->used_ms >= timeout_ms &&
	       rio_chan_idle(peer->chan);
}

static void peer_review(struct peer *peer)
{
	if (!greeting_is_current(&peer->opening))
		peer_part(peer, "the secret has changed");
	else if (peer_is_unused(peer))
		peer_part(peer, "unused");
	else
		rio_timer_start(peer->client->loop, &peer->timer,
				SECRET_REFRESH_MS);
}

static void peer_closed(struct rio_chan *chan, int error, const char *why)
{
	struct peer *peer = rio_chan_context(chan);
	struct request *request;

	peer->shuns_local = ways_shun_local(chan, peer->state != PEER_GREETING,
					    error);
	if (peer->state == PEER_PARTING) {
		peer_parted(peer);
		return;
	}
	if (peer->state == PEER_READY && !peer->retired)
		log_warn_ratelimited("lost the connection to %s", why);
	else if (error == -EACCES && strcmp(why, peer->why.text) &&
		 !peer_find_impatient(&peer->admitted))
		log_warn_ratelimited("no connection to %s", why);
	peer->error = error_set(&peer->why, error, "%s", why);
	peer_back_off(peer);

	while ((request = peer_find_impatient(&peer->admitted)) ||
	       (request = peer_find_impatient(&peer->waiting)))
		call_request_done(request, -EIO);
}

static void peer_become_ready(struct peer *peer)
{
	struct request *request;

	if (peer->was_ready && !peer->parted) {
		peer->client->count[CLIENT_RECONNECTS]++;
		log_info_ratelimited("connected to %s again",
				     rio_chan_peer(peer->chan));
	}
	peer->was_ready = true;
	peer->parted = false;
	peer->used_ms = rio_now_ms();
	peer->terms = *rio_chan_terms(peer->chan);
	peer->state = PEER_READY;
	peer->outcome_ns = clock_now_ns();
	peer->error = 0;
	peer->why.text[0] = '\0';
	rio_timer_start(peer->client->loop, &peer->timer, SECRET_REFRESH_MS);
	liveness_start(peer);
	list_for_each_entry(request, &peer->admitted, peer_link)
		request_send(request);
}

static enum rio_verdict peer_greeted(struct peer *peer,
				     const struct rio_arrival *arrival)
{
	const struct rpc_hello_response *response;

	response = greeting_arrived(&peer->opening, arrival);
	if (!response)
		return RIO_TAKEN;
	memcpy(peer->greeting.store, response->store, RPC_UUID_SIZE);
	peer->greeting.inode_high_water =
		le64_to_cpu(response->inode_high_water);
	peer_become_ready(peer);
	return RIO_TAKEN;
}

static enum rio_verdict peer_arrived(struct rio_chan *chan,
				     struct rio_arrival *arrival)
{
	struct peer *peer = rio_chan_context(chan);
	const struct rpc_hdr *hdr = arrival->head;

	if (peer->state == PEER_GREETING)
		return peer_greeted(peer, arrival);
	/* Asked for or not, a sign of life has done its work by arriving. */
	if (le64_to_cpu(hdr->xid) == RPC_XID_ALIVE)
		return RIO_TAKEN;
	peer->failures = 0;
	return attempt_arrived(peer, arrival);
}

static void peer_established(struct rio_chan *chan)
{
	struct peer *peer = rio_chan_context(chan);
	struct client *client = peer->client;
	struct rpc_hello hello = { .version = cpu_to_le32(RPC_VERSION) };

	rpc_hdr_encode(&hello.hdr, RPC_HELLO, sizeof(hello), client->id->origin,
		       ++client->last_xid);
	memcpy(hello.cluster, client->config.cluster, RPC_UUID_SIZE);
	memcpy(hello.meta, client->config.meta, RPC_UUID_SIZE);
	memcpy(hello.store, peer->store.uuid, RPC_UUID_SIZE);
	greeting_start(&peer->opening, chan, &hello);
	rio_timer_start(client->loop, &peer->timer, PEER_GREETING_TIMEOUT_MS);
}

static void peer_connect(struct peer *peer)
{
	static const struct rio_chan_ops ops = {
		.established = peer_established,
		.arrived = peer_arrived,
		.closed = peer_closed,
	};
	struct rio_target target;
	int ret;

	rio_timer_stop(&peer->timer);
	peer->state = PEER_GREETING;
	ways_find(&peer->store.addr, &target);
	target.local &= !peer->shuns_local;
	sample_prepare(peer, &target);
	ret = rio_connect_to(peer->client->loop, &target, &ops, peer,
			     &peer->chan, &peer->why);
	if (ret) {
		peer->error = ret;
		peer_back_off(peer);
	}
}

static void peer_timer(struct rio_timer *timer)
{
	struct peer *peer = container_of(timer, struct peer, timer);

	if (peer->state == PEER_READY) {
		peer_review(peer);
	} else if (peer->chan) {
		rio_chan_abort(
			peer->chan, -ETIMEDOUT,
			"no answer to the greeting; check that riofs csd has this port, and is not stopped");
	} else if (!peer->retired && peer_has_requests(peer)) {
		peer_connect(peer);
	} else if (!peer->retired) {
		peer->state = PEER_IDLE;
	} else if (peer_has_requests(peer)) {
		rio_timer_start(peer->client->loop, timer, RPC_BACKOFF_MIN_MS);
	} else {
		list_del_init(&peer->link);
		sample_retire(peer);
		free(peer);
	}
}

static void peer_admit(struct peer *peer)
{
	struct request *request;

	while ((request = list_first_entry_or_null(&peer->waiting,
						   struct request,
						   peer_link))) {
		u32 len = request_write_len(request);

		if (!~peer->used_slots ||
		    peer->write_bytes + len > PEER_WRITE_BYTES)
			break;
		request->admitted = true;
		request->slot = __builtin_ctzll(~peer->used_slots);
		peer->used_slots |= 1ULL << request->slot;
		peer->write_bytes += len;
		list_move_tail(&request->peer_link, &peer->admitted);
		request_send(request);
	}
}

void peer_add(struct peer *peer, struct request *request)
{
	request->peer = peer;
	list_add_tail(&request->peer_link, &peer->waiting);
	peer_admit(peer);
	if (peer->state == PEER_IDLE ||
	    (peer->state == PEER_BACKING_OFF && request->call->ops->timeout_ms))
		peer_connect(peer);
}

void peer_remove(struct request *request)
{
	struct peer *peer = request->peer;

	list_del_init(&request->peer_link);
	peer->used_ms = rio_now_ms();
	if (request->admitted) {
		peer->used_slots &= ~(1ULL << request->slot);
		peer->write_bytes -= request_write_len(request);
		request->admitted = false;
	}
	peer_admit(peer);
}

struct peer *peer_create(struct client *client,
			 const struct client_store *store)
{
	struct peer *peer = calloc(1, sizeof(*peer));

	if (!peer)
		return NULL;
	peer->client = client;
	peer->store = *store;
	peer->timer.fire = peer_timer;
	INIT_LIST_HEAD(&peer->waiting);
	INIT_LIST_HEAD(&peer->admitted);
	list_add_tail(&peer->link, &client->peers);
	return peer;
}

void peer_move(struct peer *peer, const struct addr *addr)
{
	if (addr_equal(&peer->store.addr, addr))
		return;
	peer->store.addr = *addr;
	peer->failures = 0;
	if (peer->chan)
		rio_chan_abort(peer->chan, -ENETRESET,
			       "its store has moved to another address");
}

/* Its timer frees it, so whoever calls this may go on using it. */
void peer_retire(struct peer *peer)
{
	peer->retired = true;
	if (peer->chan)
		rio_chan_abort(peer->chan, -ESHUTDOWN, "no longer needed");
	else
		rio_timer_start(peer->client->loop, &peer->timer, 0);
}
