// SPDX-License-Identifier: GPL-2.0
/* The chain table. A store that stays in it keeps its peer and connection. */
#include <stdlib.h>
#include <uuid/uuid.h>

#include "user/client/internal.h"

struct table_call {
	struct call call;
	const struct chain_table *table;
};

/* A store that has never answered must not be taken for any that does. */
static struct client_store table_store(const struct chain_table *table, u32 i)
{
	struct client_store store = { .addr = table->stores[i].addr };

	uuid_copy(store.uuid, table->stores[i].uuid);
	if (uuid_is_null(store.uuid)) {
		memset(store.uuid, 0xff, sizeof(store.uuid));
		memcpy(store.uuid, &i, sizeof(i));
	}
	return store;
}

static int table_check(const struct chain_table *table)
{
	if (!table->nr_stores || table->nr_stores > LAYOUT_STORES_MAX ||
	    !table->nr_chains || table->nr_chains > LAYOUT_CHAINS_MAX)
		return -EINVAL;
	for (u32 i = 0; i < table->nr_chains; i++) {
		const struct chain *chain = &table->chains[i];

		if (!chain_valid(chain, table->nr_stores))
			return -EINVAL;
		for (u32 j = 0; j < chain->nr_members; j++)
			if (table->stores[chain->members[j].store].role ==
			    STORE_FREE)
				return -EINVAL;
	}
	for (u32 i = 0; i < table->nr_stores; i++)
		if (!uuid_is_null(table->stores[i].uuid) &&
		    chain_table_find(table, table->stores[i].uuid) < i)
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
			      const struct chain_table *table,
			      struct peer **stores)
{
	for (u32 i = 0; i < table->nr_stores; i++) {
		struct client_store store = table_store(table, i);

		if (table->stores[i].role == STORE_FREE ||
		    table_find(client->stores, client->nr_stores, i,
			       store.uuid))
			continue;
		stores[i] = peer_create(client, &store);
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
			      const struct chain_table *table,
			      struct peer **stores)
{
	for (u32 i = 0; i < table->nr_stores; i++) {
		struct client_store store = table_store(table, i);
		struct peer **old;

		if (stores[i] || table->stores[i].role == STORE_FREE)
			continue;
		old = table_find(client->stores, client->nr_stores, i,
				 store.uuid);
		stores[i] = *old;
		*old = NULL;
		peer_move(stores[i], &store.addr);
	}
	table_retire_peers(client->stores, client->nr_stores);
	client->stores = stores;
	client->nr_stores = table->nr_stores;
}

static void table_route(struct client *client, struct chain_table *table)
{
	struct request *request;
	struct call *call;

	free(client->table);
	client->table = table;
	client->nr_chains = table->nr_chains;

	list_for_each_entry(call, &client->calls, link)
		list_for_each_entry(request, &call->requests, call_link)
			request_reroute(request);
}

static int table_begin(struct call *call)
{
	const struct chain_table *table =
		container_of(call, struct table_call, call)->table;
	struct client *client = call->client;
	struct chain_table *copy;
	struct peer **stores;

	if (table->nr_chains < client->nr_chains)
		return -EINVAL;
	copy = chain_table_copy(table, table->nr_stores);
	stores = calloc(table->nr_stores, sizeof(*stores));
	if (!copy || !stores || table_create_peers(client, table, stores)) {
		table_retire_peers(stores, table->nr_stores);
		free(copy);
		return -ENOMEM;
	}
	table_adopt_peers(client, table, stores);
	table_route(client, copy);
	return 0;
}

int client_set_table(struct client *client, const struct chain_table *table)
{
	static const struct call_ops ops = { .begin = table_begin };
	struct table_call set = { .call.ops = &ops, .table = table };

	return table_check(table) ?: client_run(client, &set.call);
}
