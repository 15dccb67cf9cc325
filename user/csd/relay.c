// SPDX-License-Identifier: GPL-2.0
/* proto/chain/chain.h has the rules, and docs/replication.md their reasons. */
#include "user/csd/relay.h"

/* Short, since a new table may be all that is missing. */
#define PAUSE_STEP_MS 10U
#define PAUSE_MAX_MS 100U

static void step(struct relay *relay);

static bool send_on(struct relay *relay, struct csd_place place,
		    void (*done)(struct hop *hop, u32 status))
{
	const struct rpc_request *req = &relay->op->req;
	bool insisted = rpc_is_ordered(req->type) && relay->op->insisted;
	u32 route = RPC_RELAYED | (insisted ? RPC_INSISTED : 0);
	u32 distance = chain_nr_active(place.chain) - 1 - place.position;

	relay->version = place.chain->version;
	relay->wire.file.hdr.type = cpu_to_le32(req->type | route);
	relay->wire.file.chunk.chain_version = cpu_to_le32(relay->version);
	relay->hop = (struct hop){
		.call.head = &relay->wire.file.hdr,
		.call.head_len = req->size,
		.call.body = relay->op->data,
		.call.body_len = req->data_len,
		.call.buf = relay->buf,
		.call.response = &relay->response,
		.chain = req->chain,
		.store = place.chain->members[place.position + 1].store,
		.done = done,
	};
	share_set(relay->shares, &relay->share, distance, relay->share.bytes);
	if (distance > relay->distance)
		relay->moved_up(relay);
	relay->distance = distance;
	return hop_send(relay->neighbours, &relay->hop, distance - 1);
}

static void unordered_answered(struct hop *hop, u32 status)
{
	struct relay *relay = container_of(hop, struct relay, hop);

	relay->done(relay, status);
}

bool relay_unordered(struct relay *relay)
{
	const struct rpc_request *req = &relay->op->req;
	struct csd_place place = view_place(relay->neighbours->view,
					    req->chain);

	return place.chain && place.chain->version == req->chain_version &&
	       send_on(relay, place, unordered_answered);
}

static void pause_over(struct rio_timer *timer)
{
	struct relay *relay = container_of(timer, struct relay, pause);

	relay->neighbours->nr_busy--;
	step(relay);
}

static void pause_and_insist(struct relay *relay)
{
	u32 ms = min_t(u32, relay->nr_failures * PAUSE_STEP_MS, PAUSE_MAX_MS);

	relay->op->insisted = true;
	relay->nr_failures += ms < PAUSE_MAX_MS;
	relay->pause.fire = pause_over;
	relay->neighbours->nr_busy++;
	rio_timer_start(relay->neighbours->loop, &relay->pause, ms);
}

static void ordered_answered(struct hop *hop, u32 status)
{
	struct relay *relay = container_of(hop, struct relay, hop);

	if (chain_relay_outcome(status, relay->op->insisted) == CHAIN_INSIST ||
	    !store_resume(relay->op, status, relay->version))
		pause_and_insist(relay);
}

/* Why it cannot go on as it is, if so. */
static enum rpc_status judge(const struct relay *relay, struct csd_place place)
{
	const struct rpc_request *req = &relay->op->req;

	if (relay->neighbours->stopping)
		return RPC_E_BUSY;
	if (place.chain && place.chain->version == req->chain_version)
		return RPC_OK;
	if (!relay->version)
		return RPC_E_STALE_CHAIN;
	return place.chain && chain_keeps_pending(place.chain, place.position) ?
		       RPC_OK :
		       RPC_E_BUSY;
}

static void step(struct relay *relay)
{
	struct csd_place place = view_place(neighbours_view(relay->neighbours),
					    relay->op->req.chain);
	enum rpc_status status = judge(relay, place);
	bool goes_on;

	if (status)
		goes_on = store_resume(relay->op, status, 0);
	else if (place.position + 1 == chain_nr_active(place.chain))
		goes_on = store_resume(relay->op, RPC_OK, place.chain->version);
	else
		goes_on = send_on(relay, place, ordered_answered);
	if (!goes_on)
		pause_and_insist(relay);
}

void relay_ordered(struct relay *relay)
{
	const struct rpc_request *req = &relay->op->req;

	if (req->type == RPC_WRITE) {
		relay->wire.write.range.admitted = cpu_to_le32(req->admitted);
	} else if (req->type == RPC_ATOMIC) {
		relay->wire.atomic.admitted = cpu_to_le32(req->admitted);
		relay->wire.atomic.old = cpu_to_le64(req->old);
	} else {
		relay->wire.punch.cut.admitted = cpu_to_le32(req->admitted);
	}
	step(relay);
}
