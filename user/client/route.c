// SPDX-License-Identifier: GPL-2.0
/* Mutations go to the head of their chain, and reads to any serving member. */
#include <stdlib.h>

#include "user/client/internal.h"

struct repair {
	struct rio_msg msg;
	struct rpc_read wire;
};

static const struct chain *chain_of(const struct request *request)
{
	u32 id = le32_to_cpu(request->wire.file.chunk.chain);

	return &request->call->client->table->chains[id];
}

static struct peer *member_at(const struct request *request, u32 position)
{
	return request->call->client
		->stores[chain_of(request)->members[position].store];
}

/* CHAIN_MEMBERS_MAX if its peer does not serve the chain. */
static u32 position_of(const struct request *request)
{
	for (u32 i = 0; i < chain_nr_serving(chain_of(request)); i++)
		if (member_at(request, i) == request->peer)
			return i;
	return CHAIN_MEMBERS_MAX;
}

static bool is_free_to_choose(const struct request *request)
{
	return request->by_chain && !request->pinned &&
	       !rpc_is_relayable(request->type);
}

static u32 load_of(const struct peer *peer)
{
	u32 load = __builtin_popcountll(peer->used_slots);

	if (rio_now_ms() < peer->shunned_until_ms)
		load += 2 * PEER_SLOTS;
	return load;
}

static struct peer *least_loaded(struct request *request, u32 excluded)
{
	u32 nr = chain_nr_serving(chain_of(request));
	u32 first = nr > 1 ? random() : 0;
	struct peer *best = NULL;

	for (u32 i = 0; i < nr; i++) {
		u32 position = (first + i) % nr;
		struct peer *peer = member_at(request, position);

		if (!(excluded >> position & 1) &&
		    (!best || load_of(peer) < load_of(best)))
			best = peer;
	}
	return best;
}

struct peer *route_choose(struct request *request)
{
	if (!request->by_chain || request->pinned)
		return request->peer;
	if (request->version != chain_of(request)->version) {
		request->version = chain_of(request)->version;
		request->tried = 0;
		request->damaged = 0;
	}
	if (!is_free_to_choose(request))
		return member_at(request, 0);
	if (position_of(request) < CHAIN_MEMBERS_MAX)
		return request->peer;
	return least_loaded(request, 0);
}

/* One that was only busy or slow gets another chance, after all the others. */
struct peer *route_elsewhere(struct request *request, bool is_damaged)
{
	struct peer *peer;
	u32 own;

	if (!is_free_to_choose(request))
		return NULL;
	own = 1U << position_of(request);
	request->tried |= own;
	if (is_damaged)
		request->damaged |= own;
	peer = least_loaded(request, request->tried);
	if (peer)
		return peer;
	request->tried = request->damaged;
	return is_damaged ? least_loaded(request, request->damaged) : NULL;
}

bool route_has_replicas(const struct request *request)
{
	return request->by_chain && chain_nr_serving(chain_of(request)) > 1;
}

static void repair_sent(struct rio_msg *msg, int error)
{
	free(container_of(msg, struct repair, msg));
}

/* Nobody waits for the answer, and the next reader would ask again. */
void route_ask_for_repair(const struct request *request)
{
	struct client *client = request->call->client;
	struct repair *repair;

	if (!route_has_replicas(request) || request->peer->state != PEER_READY)
		return;
	repair = malloc(sizeof(*repair));
	if (!repair)
		return;
	repair->wire = request->wire.read;
	rpc_hdr_encode(&repair->wire.hdr, RPC_REPAIR, sizeof(repair->wire),
		       client->id->origin, RPC_XID_ALIVE);
	repair->msg = (struct rio_msg){
		.head = &repair->wire,
		.head_len = sizeof(repair->wire),
		.done = repair_sent,
	};
	if (rio_send(request->peer->chan, &repair->msg))
		free(repair);
	else
		client->count[CLIENT_REPAIRS_ASKED]++;
}
