// SPDX-License-Identifier: GPL-2.0
#include "user/csd/neighbours.h"

#include <stdlib.h>
#include <uuid/uuid.h>

#include "user/util/log.h"

/* A store whose connects have failed for this long is reported. */
#define UNREACHABLE_MS 2000

struct neighbour {
	struct link_config config;
	struct link *links[NR_LANES];
};

static void forget(struct neighbours *neighbours, u32 store)
{
	struct neighbour *neighbour = neighbours->by_store[store];

	neighbours->by_store[store] = NULL;
	for (u32 lane = 0; neighbour && lane < NR_LANES; lane++)
		if (neighbour->links[lane])
			link_destroy(neighbour->links[lane]);
	free(neighbour);
}

static bool is_as_in_table(const struct neighbour *neighbour,
			   const struct chain_table *table, u32 store)
{
	return store < table->nr_stores &&
	       !uuid_compare(neighbour->config.store,
			     table->stores[store].uuid) &&
	       addr_equal(&neighbour->config.addr, &table->stores[store].addr);
}

static bool is_wanted(const struct hop *hop, const struct csd_view *view)
{
	struct csd_place place = view_place(view, hop->chain);

	if (hop->chain == HOP_NO_CHAIN)
		return true;
	if (!place.chain ||
	    chain_find(place.chain, hop->store) >= chain_nr_active(place.chain))
		return false;
	return place.chain->version == hop->version ||
	       chain_keeps_pending(place.chain, place.position);
}

const struct csd_view *neighbours_view(struct neighbours *neighbours)
{
	struct hop *hop;

	if (!member_follow(neighbours->member, &neighbours->view))
		return neighbours->view;
	list_for_each_entry(hop, &neighbours->hops, link)
		if (!is_wanted(hop, neighbours->view))
			link_cancel(&hop->call);
	for (u32 i = 0; i < LAYOUT_STORES_MAX; i++)
		if (neighbours->by_store[i] &&
		    !is_as_in_table(neighbours->by_store[i],
				    neighbours->view->table, i))
			forget(neighbours, i);
	return neighbours->view;
}

static struct neighbour *meet(struct neighbours *neighbours, u32 index)
{
	const struct chain_table *table = neighbours->view->table;
	struct neighbour *neighbour;

	/* A greeting that expects no store would take any. */
	if (index >= table->nr_stores ||
	    uuid_is_null(table->stores[index].uuid))
		return NULL;
	neighbour = calloc(1, sizeof(*neighbour));
	if (!neighbour)
		return NULL;
	neighbour->config.origin = neighbours->member->incarnation;
	neighbour->config.addr = table->stores[index].addr;
	uuid_copy(neighbour->config.store, table->stores[index].uuid);
	store_cluster(neighbours->member->store, neighbour->config.cluster,
		      neighbour->config.meta);
	return neighbour;
}

static void judge_failure(const struct hop *hop)
{
	struct neighbours *neighbours = hop->neighbours;
	const struct neighbour *neighbour = neighbours->by_store[hop->store];
	const struct link *link = neighbour ? neighbour->links[hop->lane] :
					      NULL;

	if (link && link_failing_ms(link) >= UNREACHABLE_MS &&
	    member_set_unreachable(neighbours->member, hop->store, true))
		log_warn("cannot reach the member %s", link_why(link));
}

static void hop_done(struct link_call *call, int error)
{
	struct hop *hop = container_of(call, struct hop, call);

	list_del_init(&hop->link);
	hop->neighbours->nr_busy--;
	if (error && error != -ECANCELED)
		judge_failure(hop);
	hop->done(hop,
		  error ? RPC_E_BUSY : le32_to_cpu(call->response->status));
}

bool hop_send(struct neighbours *neighbours, struct hop *hop, u32 lane)
{
	struct neighbour **neighbour = &neighbours->by_store[hop->store];
	const struct chain *chain =
		view_place(neighbours->view, hop->chain).chain;
	struct link **link;

	hop->version = chain ? chain->version : 0;
	if (neighbours->stopping || !is_wanted(hop, neighbours->view))
		return false;
	*neighbour = *neighbour ?: meet(neighbours, hop->store);
	if (!*neighbour)
		return false;
	link = &(*neighbour)->links[lane];
	*link = *link ?: link_create(neighbours->loop, &(*neighbour)->config);
	if (!*link)
		return false;

	hop->neighbours = neighbours;
	hop->lane = lane;
	hop->call.done = hop_done;
	list_add_tail(&hop->link, &neighbours->hops);
	neighbours->nr_busy++;
	link_call(*link, &hop->call);
	return true;
}

void hop_encode(const struct neighbours *neighbours, struct rpc_file *request,
		u32 type, u32 chain, u32 version)
{
	rpc_hdr_encode(&request->hdr, type, 0, neighbours->member->incarnation,
		       0);
	request->chunk = (struct rpc_chunk){
		.chain = cpu_to_le32(chain),
		.chain_version = cpu_to_le32(version),
	};
}

void neighbours_init(struct neighbours *neighbours, struct rio_loop *loop,
		     struct csd_member *member)
{
	neighbours->loop = loop;
	neighbours->member = member;
	INIT_LIST_HEAD(&neighbours->hops);
	member_follow(member, &neighbours->view);
}

void neighbours_stop(struct neighbours *neighbours)
{
	neighbours->stopping = true;
	for (u32 i = 0; i < LAYOUT_STORES_MAX; i++)
		forget(neighbours, i);
}

void neighbours_destroy(struct neighbours *neighbours)
{
	view_put(neighbours->view);
}
