// SPDX-License-Identifier: GPL-2.0
#include "user/servers/muster.h"

#include <stdlib.h>
#include <unistd.h>

#include "user/meta/election.h"
#include "user/servers/greet.h"
#include "user/servers/recover.h"
#include "user/util/clock.h"

/* Longer than a manager takes to replace a dead one, and to evict a server. */
#define MEETING_MS 20000
#define MEETING_POLL_US 50000
#define TRIES_MAX 20

struct muster {
	struct client *client;
	const struct config *config;
	struct meta *meta;
	muster_warn_fn *warn;
	void *arg;
	struct chain_table *table;
	struct contact *contacts;
	u64 high_water;
};

static int read_table(struct muster *muster, struct error *err)
{
	struct chain_table *table;
	int ret = meta_get_table(muster->meta, &table);

	if (ret)
		return error_sys(err, ret, "%s: reading the stores",
				 muster->config->meta);
	free(muster->table);
	muster->table = table;
	return 0;
}

static int record(struct muster *muster, bool changed, struct error *err)
{
	int ret = meta_skip_inodes(muster->meta, muster->high_water);

	if (!ret && changed)
		ret = meta_put_table(muster->meta, muster->table);
	return ret ? error_sys(err, ret, "%s: recording the stores",
			       muster->config->meta) :
		     0;
}

static void warn_of(const struct muster *muster, const struct error *why,
		    const char *outcome)
{
	struct error warning;

	error_set(&warning, 0, "%s (%s)", why->text, outcome);
	if (muster->warn)
		muster->warn(muster->arg, &warning);
}

static int muster_listed(struct muster *muster, struct error *err)
{
	struct chain_table *table = muster->table;
	struct chain_table *old = chain_table_copy(table, table->nr_stores);
	struct contact *contacts = muster->contacts;
	int ret;

	muster->high_water = greet_all(muster->client, muster->config,
				       contacts);
	ret = roster_match(contacts, table->stores, table->nr_stores, err);
	if (!ret)
		ret = record(muster,
			     !old || memcmp(old->stores, table->stores,
					    old->nr_stores *
						    sizeof(*old->stores)),
			     err);
	free(old);
	for (u32 i = 0; !ret && i < table->nr_stores; i++)
		if (contacts[i].error)
			warn_of(muster, &contacts[i].why,
				"until then, I/O on its chunks fails");
	return ret;
}

/* A store that takes a chain's writes with others, and that no manager has met. */
static const struct chain_store *find_unmet(const struct chain_table *table)
{
	for (u32 i = 0; i < table->nr_chains; i++) {
		const struct chain *chain = &table->chains[i];
		u32 nr = chain_nr_active(chain);

		for (u32 j = 0; nr > 1 && j < nr; j++) {
			const struct chain_store *store =
				&table->stores[chain->members[j].store];

			if (store_is_present(store) && !store->incarnation)
				return store;
		}
	}
	return NULL;
}

static bool any_is_met(const struct chain_table *table)
{
	for (u32 i = 0; i < table->nr_stores; i++)
		if (table->stores[i].incarnation)
			return true;
	return false;
}

/* Chains whose servers are all down must not keep the others from use. */
static int await_meeting(struct muster *muster, struct error *err)
{
	u64 deadline = clock_now_ms() + MEETING_MS;
	struct meta_manager manager;
	int ret = 0;

	while (!ret && find_unmet(muster->table) && clock_ms_until(deadline)) {
		usleep(MEETING_POLL_US);
		ret = read_table(muster, err);
	}
	if (ret || any_is_met(muster->table) || !find_unmet(muster->table))
		return ret;
	if (!meta_get_live_manager(muster->meta, &manager) && manager.id)
		return error_set(
			err, -ETIMEDOUT,
			"the manager on %s has met no server within %u s; start the servers, and see its log",
			manager.host, MEETING_MS / 1000);
	return error_set(
		err, -ETIMEDOUT,
		"%s: replicas need a manager, and none has started within %u s; run riofs manager with this config",
		muster->config->path, MEETING_MS / 1000);
}

/* It is the only serving member of a chain, or all others are unusable too. */
static void find_needed(const struct muster *muster, bool *is_needed)
{
	for (u32 i = 0; i < muster->table->nr_chains; i++) {
		const struct chain *chain = &muster->table->chains[i];
		u32 nr = chain_nr_serving(chain);
		bool is_dead = true;

		for (u32 j = 0; j < nr; j++)
			is_dead &= !!muster->contacts[chain->members[j].store]
					     .error;
		for (u32 j = 0; is_dead && j < nr; j++)
			is_needed[chain->members[j].store] = true;
	}
}

static void warn_of_managed(const struct muster *muster)
{
	const struct chain_table *table = muster->table;
	bool is_needed[LAYOUT_STORES_MAX] = {}, is_replicated = false;
	struct meta_manager manager;
	struct error why;

	find_needed(muster, is_needed);
	for (u32 i = 0; i < table->nr_stores; i++) {
		const struct contact *server = &muster->contacts[i];

		if (is_needed[i])
			warn_of(muster, &server->why,
				"until it is back, I/O on its chunks fails");
		else if (server->error && store_is_present(&table->stores[i]))
			warn_of(muster, &server->why,
				"other servers have its chunks");
	}
	for (u32 i = 0; i < table->nr_chains; i++)
		is_replicated |= table->chains[i].nr_members > 1;
	if (!is_replicated || meta_get_live_manager(muster->meta, &manager) ||
	    manager.id)
		return;
	error_set(&why, 0, "no manager is running; start riofs manager");
	warn_of(muster, &why, "until then, a server that fails stops writes");
}

static int muster_managed(struct muster *muster, struct error *err)
{
	struct chain_table *table = muster->table;
	const struct contact *unusable = NULL;
	bool moved = false, usable = false;
	int ret = greet_managed(muster->client, muster->config, table,
				muster->contacts, &muster->high_water);

	if (ret)
		return error_sys(err, ret, "greeting the servers");
	for (u32 i = 0; i < table->nr_stores; i++) {
		const struct contact *server = &muster->contacts[i];

		if (!unusable && table->stores[i].role && server->error)
			unusable = server;
		usable |= !server->error;
		moved |= !addr_equal(&table->stores[i].addr, &server->addr);
		table->stores[i].addr = server->addr;
	}
	if (!usable && unusable)
		return error_set(err, unusable->error,
				 "no server can be used; the first is %s",
				 unusable->why.text);
	ret = record(muster, moved, err);
	if (!ret)
		warn_of_managed(muster);
	return ret;
}

/* The metadata may be an old copy, which a manager would notice. */
static int check_table(struct muster *muster, struct error *err)
{
	struct meta_manager manager;

	if (!chain_table_is_managed(muster->table))
		return table_check_config(muster->table, muster->config, err);
	if (meta_get_live_manager(muster->meta, &manager) || manager.id)
		return 0;
	return recover_table(muster->config, muster->meta, false, err) ?:
		       read_table(muster, err);
}

static int muster_once(struct muster *muster, struct error *err)
{
	int ret = read_table(muster, err)	     ?:
			  await_meeting(muster, err) ?:
						       check_table(muster, err);

	if (ret)
		return ret;
	muster->contacts = calloc(muster->table->nr_stores,
				  sizeof(*muster->contacts));
	if (!muster->contacts)
		return error_sys(err, -ENOMEM, "greeting the servers");
	ret = chain_table_is_managed(muster->table) ?
		      muster_managed(muster, err) :
		      muster_listed(muster, err);
	free(muster->contacts);
	return ret;
}

int muster_servers(struct client *client, const struct config *config,
		   struct meta *meta, muster_warn_fn *warn, void *arg,
		   struct error *err)
{
	struct muster muster = {
		.client = client,
		.config = config,
		.meta = meta,
		.warn = warn,
		.arg = arg,
	};
	int ret = -ESTALE;

	/* A manager, or another first mount, may change the table meanwhile. */
	for (u32 i = 0; ret == -ESTALE && i < TRIES_MAX; i++)
		ret = muster_once(&muster, err);
	free(muster.table);
	return ret;
}
