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

static int record(struct round *round, struct error *err)
{
	const struct config *config = round->fs->config;
	struct meta *meta = round->fs->meta;
	struct chain_table *table, *old;
	int ret = meta_get_table(meta, &table);

	if (ret)
		return error_sys(err, ret, "%s: reading the stores",
				 config->meta);
	old = chain_table_copy(table, table->nr_stores);
	ret = roster_match(round->contacts, table->stores, table->nr_stores,
			   err);
	if (!ret) {
		ret = meta_skip_inodes(meta, round->high_water);
		if (!ret &&
		    (!old || memcmp(old->stores, table->stores,
				    old->nr_stores * sizeof(*old->stores))))
			ret = meta_put_table(meta, table);
		if (ret)
			error_sys(err, ret, "%s: recording the stores",
				  config->meta);
	}
	free(old);
	free(table);
	return ret;
}

static void warn_if_unusable(struct fs *fs, struct contact *contact)
{
	if (!contact->error)
		return;
	error_set(&contact->why, 0, "%s (until then, I/O on its chunks fails)",
		  contact->why.text);
	announce(fs, &contact->why);
}

static int greet(struct fs *fs, struct error *err)
{
	u32 nr = fs->config->nr_servers;
	struct round round = {
		.fs = fs,
		.contacts = calloc(nr, sizeof(*round.contacts)),
	};
	int ret;

	if (!round.contacts)
		return error_sys(err, -ENOMEM, "greeting the servers");
	round.high_water = greet_all(fs->client, fs->config, round.contacts);
	ret = record(&round, err);
	/* Another first mount has recorded them, in its own order. */
	if (ret == -ESTALE)
		ret = record(&round, err);
	for (u32 i = 0; !ret && i < nr; i++)
		warn_if_unusable(fs, &round.contacts[i]);
	free(round.contacts);
	return ret;
}

int servers_greet(struct fs *fs, struct error *err)
{
	return check_settle(fs->config, fs->meta, NULL, err) ?: greet(fs, err);
}

static bool answers(struct fs *fs, const struct chain_store *store)
{
	struct client_greeting greeting;
	struct error err;

	return !client_greet(fs->client, &store->addr, store->uuid, &greeting,
			     &err);
}

bool *servers_dead_chains(struct fs *fs)
{
	bool dead_stores[LAYOUT_STORES_MAX], *dead;
	struct client_usage usage;
	struct chain_table *table;

	if ((!client_usage(fs->client, &usage) &&
	     usage.nr_answered == usage.nr_stores) ||
	    meta_get_table(fs->meta, &table))
		return NULL;
	for (u32 i = 0; i < table->nr_stores; i++)
		dead_stores[i] = table->stores[i].role == STORE_FREE ||
				 !answers(fs, &table->stores[i]);
	dead = calloc(table->nr_chains, sizeof(*dead));
	for (u32 i = 0; dead && i < table->nr_chains; i++)
		dead[i] = dead_stores[table->chains[i].members[0].store];
	free(table);
	return dead;
}

int servers_publish(struct fs *fs)
{
	struct chain_table *table;
	int ret = meta_get_table(fs->meta, &table);

	if (ret)
		return ret;
	ret = client_set_table(fs->client, table);
	if (!ret && fs->path->ops->set_table)
		ret = fs->path->ops->set_table(fs->path, table);
	free(table);
	return ret;
}
