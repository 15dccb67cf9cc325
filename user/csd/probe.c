// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "user/csd/chores.h"
#include "user/util/log.h"

#define PROBES_MAX 16
#define PROBE_INTERVAL_MS 250

struct probe {
	struct prober *prober;
	bool is_out;
	struct hop hop;
	struct rpc_hdr request;
	struct rpc_response response;
};

struct prober {
	struct neighbours *neighbours;
	struct rio_timer timer;
	u32 next_store;
	struct probe probes[PROBES_MAX];
};

static void answered(struct hop *hop, u32 status)
{
	struct probe *probe = container_of(hop, struct probe, hop);
	struct neighbours *neighbours = probe->prober->neighbours;
	const struct chain_table *table = neighbours->view->table;

	probe->is_out = false;
	if (!status && hop->store < table->nr_stores &&
	    member_set_unreachable(neighbours->member, hop->store, false))
		log_info("can reach the member %s again",
			 addr_str(&table->stores[hop->store].addr));
}

/* Returns false if all probes are out. */
static bool try_store(struct prober *prober, u32 store)
{
	struct neighbours *neighbours = prober->neighbours;
	struct probe *spare = NULL;

	for (u32 i = 0; i < PROBES_MAX; i++) {
		if (!prober->probes[i].is_out)
			spare = &prober->probes[i];
		else if (prober->probes[i].hop.store == store)
			return true;
	}
	if (!spare)
		return false;
	rpc_hdr_encode(&spare->request, RPC_PING, 0,
		       neighbours->member->incarnation, 0);
	spare->prober = prober;
	spare->hop = (struct hop){
		.call.head = &spare->request,
		.call.head_len = sizeof(spare->request),
		.call.response = &spare->response,
		.chain = HOP_NO_CHAIN,
		.store = store,
		.done = answered,
	};
	spare->is_out = hop_send(neighbours, &spare->hop, LANE_BACKGROUND);
	/* It is in none of our chains any more. */
	if (!spare->is_out)
		member_set_unreachable(neighbours->member, store, false);
	return true;
}

static void tick(struct rio_timer *timer)
{
	struct prober *prober = container_of(timer, struct prober, timer);
	struct csd_member *member = prober->neighbours->member;
	u32 store = member_next_unreachable(member, prober->next_store);

	neighbours_view(prober->neighbours);
	while (store < LAYOUT_STORES_MAX && try_store(prober, store))
		store = member_next_unreachable(member, store + 1);
	prober->next_store = store % LAYOUT_STORES_MAX;
	prober_poke(prober);
}

void prober_poke(struct prober *prober)
{
	struct neighbours *neighbours = prober->neighbours;

	if (!neighbours->stopping && !rio_timer_running(&prober->timer) &&
	    member_next_unreachable(neighbours->member, 0) < LAYOUT_STORES_MAX)
		rio_timer_start(neighbours->loop, &prober->timer,
				PROBE_INTERVAL_MS);
}

struct prober *prober_create(struct neighbours *neighbours)
{
	struct prober *prober = calloc(1, sizeof(*prober));

	if (prober) {
		prober->neighbours = neighbours;
		prober->timer.fire = tick;
	}
	return prober;
}
