// SPDX-License-Identifier: GPL-2.0
/* The chain table. A store that stays in it keeps its peer and connection. */
#include <stdlib.h>

#include "user/client/internal.h"

struct table_call {
	struct call call;
	const struct client_table *table;
};

static int table_check(const struct client_table *table)
{
	if (!table->nr_stores || table->nr_stores > LAYOUT_STORES_MAX ||
	    !table->nr_chains || table->nr_chains > LAYOUT_CHAINS_MAX)
		return -EINVAL;
	for (u32 i = 0; i < table->nr_chains; i++) {
		const struct client_chain *chain = &table->chains[i];

		if (!chain->nr_members || chain->members[0] >= table->nr_stores)
			return -EINVAL;
		if (chain->nr_members > 1)
			return -EOPNOTSUPP;
	}
	for (u32 i = 0; i < table->nr_stores; i++)
		for (u32 j = 0; j < i; j++)
			if (!memcmp(table->stores[i].uuid,
				    table->stores[j].uuid, RPC_UUID_SIZE))
				return -EEXIST;
	return 0;
}

/* The search starts at @hint, since stores seldom change places. */
static struct peer **table_find(struct peer **peers, u32 nr, u32 hint,
				const u8 *uuid)
{
	for (u32 i = 0; i < nr; i++) {
		struct peer **at = &peers[(hint + i) % nr];

		if (*at && !memcmp((*at)->store.uuid, uuid, RPC_UUID_SIZE))
			return at;
	}
	return NULL;
}

/* Fills @stores with new peers for those that the client does not have. */
static int table_create_peers(struct client *client,
			      const struct client_table *table,
			      struct peer **stores)
{
	for (u32 i = 0; i < table->nr_stores; i++) {
		const struct client_store *store = &table->stores[i];

		if (table_find(client->stores, client->nr_stores, i,
			       store->uuid))
			continue;
		stores[i] = peer_create(client, store);
		if (!stores[i])
			return -ENOMEM;
	}
	return 0;
}

static void table_retire_peers(struct peer **stores, u32 nr)
{
	for (u32 i = 0; stores && i < nr; i++)
		if (stores[i])
			peer_retire(stores[i]);
	free(stores);
}

static void table_adopt_peers(struct client *client,
			      const struct client_table *table,
			      struct peer **stores)
{
	for (u32 i = 0; i < table->nr_stores; i++) {
		const struct client_store *store = &table->stores[i];
		struct peer **old;

		if (stores[i])
			continue;
		old = table_find(client->stores, client->nr_stores, i,
				 store->uuid);
		stores[i] = *old;
		*old = NULL;
		peer_move(stores[i], &store->addr);
	}
	table_retire_peers(client->stores, client->nr_stores);
	client->stores = stores;
	client->nr_stores = table->nr_stores;
}

static void table_route(struct client *client, const struct client_table *table,
			struct client_route *routes)
{
	struct request *request;
	struct call *call;

	for (u32 i = 0; i < table->nr_chains; i++) {
		routes[i].head = client->stores[table->chains[i].members[0]];
		routes[i].version = table->chains[i].version;
	}
	free(client->routes);
	client->routes = routes;
	client->nr_chains = table->nr_chains;

	list_for_each_entry(call, &client->calls, link)
		list_for_each_entry(request, &call->requests, call_link)
			request_reroute(request);
}

static int table_begin(struct call *call)
{
	const struct client_table *table =
		container_of(call, struct table_call, call)->table;
	struct client *client = call->client;
	struct client_route *routes;
	struct peer **stores;

	if (table->nr_chains < client->nr_chains)
		return -EINVAL;
	routes = calloc(table->nr_chains, sizeof(*routes));
	stores = calloc(table->nr_stores, sizeof(*stores));
	if (!routes || !stores || table_create_peers(client, table, stores)) {
		table_retire_peers(stores, table->nr_stores);
		free(routes);
		return -ENOMEM;
	}
	table_adopt_peers(client, table, stores);
	table_route(client, table, routes);
	return 0;
}

int client_set_table(struct client *client, const struct client_table *table)
{
	static const struct call_ops ops = { .begin = table_begin };
	struct table_call set = { .call.ops = &ops, .table = table };

	return table_check(table) ?: client_run(client, &set.call);
}
