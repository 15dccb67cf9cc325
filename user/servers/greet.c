// SPDX-License-Identifier: GPL-2.0
#include "user/servers/greet.h"

#include <pthread.h>
#include <stdlib.h>

#include "user/util/log.h"
#include "user/util/parallel.h"

/* No cluster has made this many files, and there must be room above it. */
#define HIGH_WATER_MAX (1ULL << 48)

struct round {
	struct client *client;
	struct contact *contacts;
	pthread_mutex_t lock;
	u64 high_water;
};

int greet_create_client(const struct config *config, struct meta *meta,
			struct follower *follower, struct client **client,
			struct error *err)
{
	const struct meta_cluster *cluster = meta_cluster(meta);
	struct client_config wanted = {
		.rpc_timeout_ms = config->mount.rpc_timeout_ms,
		.peer_timeout_ms = config->mount.peer_timeout_ms,
		.timeout_ms = config->mount.timeout_ms,
		.idle_timeout_ms = config->mount.idle_timeout_ms,
		.checksum = config->mount.checksum,
		.table_is_stale = follower ? follower_poke : NULL,
		.arg = follower,
		.terms = config_terms(&config->mount),
	};

	memcpy(wanted.cluster, cluster->uuid, sizeof(wanted.cluster));
	memcpy(wanted.meta, cluster->meta_uuid, sizeof(wanted.meta));
	return client_create(&wanted, client, err);
}

static void greet_one(void *arg, u32 index)
{
	struct round *round = arg;
	struct contact *contact = &round->contacts[index];
	struct client_greeting greeting;

	contact->error = client_greet(round->client, &contact->addr, NULL,
				      &greeting, &contact->why);
	if (contact->error)
		return;
	memcpy(contact->uuid, greeting.store, sizeof(contact->uuid));
	if (greeting.inode_high_water > HIGH_WATER_MAX) {
		log_warn(
			"%s: has seen inode %llu, which no mount gave out; ignoring it",
			addr_str(&contact->addr), greeting.inode_high_water);
		return;
	}
	pthread_mutex_lock(&round->lock);
	round->high_water = max_t(u64, round->high_water,
				  greeting.inode_high_water);
	pthread_mutex_unlock(&round->lock);
}

/* Side by side, so that the waits for dead servers do not add up. */
static u64 greet_each(struct client *client, struct contact *contacts, u32 nr)
{
	struct round round = {
		.client = client,
		.contacts = contacts,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};

	parallel_for(nr, greet_one, &round);
	return round.high_water;
}

u64 greet_all(struct client *client, const struct config *config,
	      struct contact *contacts)
{
	for (u32 i = 0; i < config->nr_servers; i++)
		contacts[i].addr = config->servers[i];
	return greet_each(client, contacts, config->nr_servers);
}

static bool any_is_missing(const struct chain_table *table,
			   const struct contact *servers)
{
	for (u32 i = 0; i < table->nr_stores; i++)
		if (store_is_present(&table->stores[i]) && servers[i].error)
			return true;
	return false;
}

int greet_managed(struct client *client, const struct config *config,
		  const struct chain_table *table, struct contact *servers,
		  u64 *high_water)
{
	struct contact *contacts = calloc(table->nr_stores + config->nr_servers,
					  sizeof(*contacts));
	u32 nr_homes = 0, nr;

	if (!contacts)
		return -ENOMEM;
	for (u32 i = 0; i < table->nr_stores; i++)
		if (store_is_present(&table->stores[i]) &&
		    store_has_address(&table->stores[i]))
			contacts[nr_homes++].addr = table->stores[i].addr;
	*high_water = greet_each(client, contacts, nr_homes);
	roster_locate(contacts, nr_homes, table, servers);
	if (any_is_missing(table, servers)) {
		nr = nr_homes;
		for (u32 i = 0; i < config->nr_servers; i++)
			if (chain_table_find_at(table, &config->servers[i]) ==
			    NO_STORE)
				contacts[nr++].addr = config->servers[i];
		*high_water = max_t(u64, *high_water,
				    greet_each(client, contacts + nr_homes,
					       nr - nr_homes));
		roster_locate(contacts, nr, table, servers);
	}
	free(contacts);
	return 0;
}
