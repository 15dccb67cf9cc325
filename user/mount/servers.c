// SPDX-License-Identifier: GPL-2.0
#include "user/mount/servers.h"

#include <stdlib.h>

#include "user/mount/announce.h"
#include "user/mount/roster.h"

#define GREETERS_MAX 32
/* No cluster has made this many files, and there must be room above it. */
#define HIGH_WATER_MAX (1ULL << 48)

struct round {
	struct fs *fs;
	struct contact *contacts;
	atomic_uint next;
	pthread_mutex_t lock;
	u64 high_water;
};

static void greet_one(struct round *round, struct contact *contact)
{
	struct client_greeting greeting;

	contact->error = client_greet(round->fs->client, &contact->addr, NULL,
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

static void *greeter(void *arg)
{
	struct round *round = arg;
	const struct config *config = round->fs->config;

	for (u32 i = round->next++; i < config->nr_servers; i = round->next++) {
		round->contacts[i].addr = config->servers[i];
		greet_one(round, &round->contacts[i]);
	}
	return NULL;
}

/* Side by side, so that the waits for dead servers do not add up. */
static void greet_all(struct round *round)
{
	u32 wanted = min_t(u32, round->fs->config->nr_servers - 1,
			   GREETERS_MAX);
	pthread_t threads[GREETERS_MAX];
	u32 nr = 0;

	while (nr < wanted &&
	       !pthread_create(&threads[nr], NULL, greeter, round))
		nr++;
	greeter(round);
	while (nr)
		pthread_join(threads[--nr], NULL);
}

static int record(struct round *round, struct meta_store *stores,
		  struct error *err)
{
	const struct config *config = round->fs->config;
	struct meta *meta = round->fs->meta;
	int ret = meta_get_stores(meta, stores);

	if (ret)
		return error_sys(err, ret, "%s: reading the stores",
				 config->meta);
	ret = roster_match(round->contacts, stores, config->nr_servers, err);
	if (ret)
		return ret;
	ret = meta_skip_inodes(meta, round->high_water) ?:
		      meta_set_stores(meta, stores);
	if (ret)
		return error_sys(err, ret, "%s: recording the stores",
				 config->meta);
	return 0;
}

static void adopt(struct fs *fs, struct contact *contact,
		  const struct meta_store *stores)
{
	struct client_store *store = &fs->stores[contact->store];

	store->addr = contact->addr;
	memcpy(store->uuid, stores[contact->store].uuid, sizeof(store->uuid));
	if (!contact->error)
		return;
	error_set(&contact->why, 0, "%s (until then, I/O on its chunks fails)",
		  contact->why.text);
	announce(fs, &contact->why);
}

int servers_greet(struct fs *fs, struct error *err)
{
	u32 nr = fs->config->nr_servers;
	struct meta_store *stores = calloc(nr, sizeof(*stores));
	struct round round = {
		.fs = fs,
		.contacts = calloc(nr, sizeof(*round.contacts)),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	int ret;

	fs->stores = calloc(nr, sizeof(*fs->stores));
	if (stores && round.contacts && fs->stores) {
		greet_all(&round);
		ret = record(&round, stores, err);
		/* Another first mount has recorded them, in its own order. */
		if (ret == -EEXIST)
			ret = record(&round, stores, err);
	} else {
		ret = error_sys(err, -ENOMEM, "greeting the servers");
	}
	for (u32 i = 0; !ret && i < nr; i++)
		adopt(fs, &round.contacts[i], stores);
	free(round.contacts);
	free(stores);
	return ret;
}

static bool answers(struct fs *fs, const struct client_store *store)
{
	struct client_greeting greeting;
	struct error err;

	return !client_greet(fs->client, &store->addr, store->uuid, &greeting,
			     &err);
}

bool *servers_dead_chains(struct fs *fs)
{
	const struct meta_cluster *cluster = meta_cluster(fs->meta);
	bool dead_stores[LAYOUT_STORES_MAX], *dead;
	struct client_usage usage;
	struct meta_chain *chains;

	if (!client_usage(fs->client, &usage) &&
	    usage.nr_answered == usage.nr_stores)
		return NULL;
	for (u32 i = 0; i < cluster->nr_stores; i++)
		dead_stores[i] = !answers(fs, &fs->stores[i]);
	chains = calloc(cluster->nr_chains, sizeof(*chains));
	dead = calloc(cluster->nr_chains, sizeof(*dead));
	if (chains && dead && !meta_get_chains(fs->meta, chains))
		for (u32 i = 0; i < cluster->nr_chains; i++)
			dead[i] = dead_stores[chains[i].members[0]];
	free(chains);
	return dead;
}

int servers_publish(struct fs *fs)
{
	const struct meta_cluster *cluster = meta_cluster(fs->meta);
	struct meta_chain *stored = calloc(cluster->nr_chains, sizeof(*stored));
	struct client_chain *chains = calloc(cluster->nr_chains,
					     sizeof(*chains));
	struct client_table table = {
		.nr_stores = cluster->nr_stores,
		.nr_chains = cluster->nr_chains,
		.stores = fs->stores,
		.chains = chains,
	};
	int ret = stored && chains ? meta_get_chains(fs->meta, stored) :
				     -ENOMEM;

	for (u32 i = 0; !ret && i < table.nr_chains; i++) {
		chains[i].version = stored[i].version;
		chains[i].nr_members = stored[i].nr_members;
		memcpy(chains[i].members, stored[i].members,
		       sizeof(chains[i].members));
	}
	if (!ret)
		ret = client_set_table(fs->client, &table);
	if (!ret && fs->path->ops->set_table)
		ret = fs->path->ops->set_table(fs->path, &table);
	free(chains);
	free(stored);
	return ret;
}
