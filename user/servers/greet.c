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
			struct client **client, struct error *err)
{
	const struct meta_cluster *cluster = meta_cluster(meta);
	struct client_config wanted = {
		.rpc_timeout_ms = config->mount.rpc_timeout_ms,
		.peer_timeout_ms = config->mount.peer_timeout_ms,
		.timeout_ms = config->mount.timeout_ms,
		.idle_timeout_ms = config->mount.idle_timeout_ms,
		.checksum = config->mount.checksum,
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
u64 greet_all(struct client *client, const struct config *config,
	      struct contact *contacts)
{
	struct round round = {
		.client = client,
		.contacts = contacts,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};

	for (u32 i = 0; i < config->nr_servers; i++)
		contacts[i].addr = config->servers[i];
	parallel_for(config->nr_servers, greet_one, &round);
	return round.high_water;
}
