// SPDX-License-Identifier: GPL-2.0
#include "user/mount/servers.h"

#include <stdlib.h>

#include "user/chains/stores.h"
#include "user/check/check.h"
#include "user/meta/table.h"
#include "user/mount/announce.h"
#include "user/servers/muster.h"

static void warn(void *fs, const struct error *warning)
{
	announce(fs, warning);
}

int servers_greet(struct fs *fs, struct error *err)
{
	return check_settle(fs->config, fs->meta, NULL, err) ?:
		       muster_servers(fs->client, fs->config, fs->meta, warn,
				      fs, err);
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
		dead_stores[i] = !store_is_present(&table->stores[i]) ||
				 !answers(fs, &table->stores[i]);
	dead = calloc(table->nr_chains, sizeof(*dead));
	for (u32 i = 0; dead && i < table->nr_chains; i++)
		for (u32 j = 0; j < chain_nr_active(&table->chains[i]); j++)
			dead[i] |=
				dead_stores[table->chains[i].members[j].store];
	free(table);
	return dead;
}

static int publish(void *arg, const struct chain_table *table)
{
	struct fs *fs = arg;
	int ret = client_set_table(fs->client, table);

	if (!ret && fs->path->ops->set_table)
		ret = fs->path->ops->set_table(fs->path, table);
	return ret;
}

int servers_publish(struct fs *fs)
{
	struct chain_table *table;
	int ret;

	if (fs->follower.started) {
		follower_poke(&fs->follower);
		return 0;
	}
	ret = meta_get_table(fs->meta, &table);
	if (ret)
		return ret;
	fs->replicas = table->replicas;
	ret = publish(fs, table) ?:
		      follower_start(&fs->follower, fs->meta, table, publish,
				     fs);
	free(table);
	return ret;
}
