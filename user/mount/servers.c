// SPDX-License-Identifier: GPL-2.0
#include "user/mount/servers.h"

#include <stdlib.h>

#include "user/check/check.h"
#include "user/mount/announce.h"
#include "user/servers/greet.h"

struct round {
	struct fs *fs;
	struct contact *contacts;
	u64 high_water;
};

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

static int greet(struct fs *fs, struct error *err)
{
	u32 nr = fs->config->nr_servers;
	struct meta_store *stores = calloc(nr, sizeof(*stores));
	struct round round = {
		.fs = fs,
		.contacts = calloc(nr, sizeof(*round.contacts)),
	};
	int ret;

	fs->stores = calloc(nr, sizeof(*fs->stores));
	if (stores && round.contacts && fs->stores) {
		round.high_water = greet_all(fs->client, fs->config,
					     round.contacts);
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

int servers_greet(struct fs *fs, struct error *err)
{
	return check_settle(fs->config, fs->meta, NULL, err) ?: greet(fs, err);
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
	struct client_table table = {
		.nr_stores = cluster->nr_stores,
		.nr_chains = cluster->nr_chains,
		.stores = fs->stores,
	};
	struct client_chain *chains;
	int ret = greet_get_chains(fs->meta, &chains);

	if (ret)
		return ret;
	table.chains = chains;
	ret = client_set_table(fs->client, &table);
	if (!ret && fs->path->ops->set_table)
		ret = fs->path->ops->set_table(fs->path, &table);
	free(chains);
	return ret;
}
