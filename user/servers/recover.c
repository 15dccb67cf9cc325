// SPDX-License-Identifier: GPL-2.0
/*
 * A chain's latest version that was ever acted on is with one of its serving
 * members. So the merge is complete when every serving member of every chain has
 * answered, and agrees that it is one.
 */
#include "user/servers/recover.h"

#include <uuid/uuid.h>

#include "user/chains/stores.h"
#include "user/meta/table.h"
#include "user/util/log.h"
#include "user/util/vector.h"

/* Each finds the servers that only the slices of the one before have named. */
#define ROUNDS_MAX 4

struct merge {
	struct chain_table *table;
	const struct sounding *soundings;
	u32 nr;
	u64 *chain_from; /* the version of the table that each entry is from */
	u64 store_from[LAYOUT_STORES_MAX];
	const struct sounding *of_store[LAYOUT_STORES_MAX];
};

struct search {
	DECLARE_VECTOR(struct sounding) soundings;
	size_t nr_asked;
	bool suspected;
};

static bool is_ahead(const struct chain_table *slice,
		     const struct chain_table *table)
{
	if (!slice || slice->nr_chains != table->nr_chains)
		return false;
	for (u32 i = 0; i < table->nr_chains; i++)
		if (slice->chains[i].version > table->chains[i].version)
			return true;
	return slice->version > table->version;
}

static bool was_removed(const struct chain_store *store, const u8 *uuid)
{
	return store->role == STORE_GONE && !store_has_address(store) &&
	       !uuid_compare(store->uuid, uuid);
}

static void take_slice(struct merge *merge, const struct chain_table *slice)
{
	struct chain_table *table = merge->table;

	table->version = max_t(u64, table->version, slice->version);
	table->nr_stores = max_t(u32, table->nr_stores, slice->nr_stores);
	for (u32 i = 0; i < table->nr_chains; i++) {
		if (slice->chains[i].version < table->chains[i].version)
			continue;
		table->chains[i] = slice->chains[i];
		merge->chain_from[i] = max_t(u64, merge->chain_from[i],
					     slice->version);
	}
	for (u32 i = 0; i < slice->nr_stores; i++) {
		if (!slice->stores[i].role ||
		    slice->version <= merge->store_from[i] ||
		    was_removed(&table->stores[i], slice->stores[i].uuid))
			continue;
		table->stores[i] = slice->stores[i];
		merge->store_from[i] = slice->version;
	}
}

/* One that no chain has may have been removed since, or have a new index. */
static void drop_idle_stores(struct merge *merge)
{
	struct chain_table *table = merge->table;
	bool is_member[LAYOUT_STORES_MAX] = {};

	for (u32 i = 0; i < table->nr_chains; i++)
		for (u32 j = 0; j < table->chains[i].nr_members; j++)
			is_member[table->chains[i].members[j].store] = true;
	for (u32 i = 0; i < table->nr_stores; i++)
		if (!is_member[i])
			table->stores[i] = (struct chain_store){};
}

static void find_answers(struct merge *merge)
{
	for (u32 i = 0; i < merge->nr; i++) {
		const struct sounding *sounding = &merge->soundings[i];
		u32 store = chain_table_find(merge->table, sounding->uuid);

		if (!sounding->error && store != NO_STORE)
			merge->of_store[store] = sounding;
	}
}

/* Nothing is to be had from one that is gone, or that another has replaced. */
static int check_silent(const struct merge *merge, u32 index, struct error *err)
{
	const struct chain_store *store = &merge->table->stores[index];

	if (store->role == STORE_GONE || uuid_is_null(store->uuid))
		return 0;
	for (u32 i = 0; i < merge->nr; i++) {
		const struct sounding *sounding = &merge->soundings[i];

		if (addr_equal(&sounding->addr, &store->addr))
			return sounding->error ?
				       error_set(err, -EHOSTDOWN, "%s",
						 sounding->why.text) :
				       0;
	}
	return error_set(err, -EHOSTDOWN, "%s: has not been asked",
			 addr_str(&store->addr));
}

static int check_chain(const struct merge *merge, u32 id, struct error *err)
{
	const struct chain *chain = &merge->table->chains[id];

	for (u32 i = 0; i < chain_nr_serving(chain); i++) {
		u32 store = chain->members[i].store;
		const struct sounding *sounding = merge->of_store[store];
		const struct chain_table *slice = sounding ? sounding->slice :
							     NULL;

		if (!sounding && check_silent(merge, store, err))
			return error_set(
				err, -EHOSTDOWN,
				"%s (after riofs load, every server must answer before the cluster can be used; for one that is lost for good, start one on an empty directory)",
				err->text);
		if (slice && slice->nr_chains == merge->table->nr_chains &&
		    slice->version > merge->chain_from[id] &&
		    !slice->chains[id].nr_members)
			return error_set(
				err, -EHOSTDOWN,
				"%s: has handed chain %u on since the metadata was saved, to a server that does not answer; list all servers in the config, and start them",
				addr_str(&sounding->addr), id);
	}
	return 0;
}

static int merge_all(struct merge *merge, const struct chain_table *old,
		     bool *changed, struct error *err)
{
	struct chain_table *table = merge->table;
	int ret = 0;

	table->nr_stores = old->nr_stores;
	for (u32 i = 0; i < table->nr_chains; i++)
		merge->chain_from[i] = old->version;
	for (u32 i = 0; i < merge->nr; i++) {
		if (is_ahead(merge->soundings[i].slice, old)) {
			take_slice(merge, merge->soundings[i].slice);
			*changed = true;
		}
	}
	table->version++;
	drop_idle_stores(merge);
	find_answers(merge);
	for (u32 i = 0; !ret && i < table->nr_chains; i++)
		ret = check_chain(merge, i, err);
	return ret;
}

int recover_merge(const struct chain_table *table,
		  const struct sounding *soundings, u32 nr,
		  struct chain_table **merged, struct error *err)
{
	struct merge merge = {
		.table = chain_table_copy(table, LAYOUT_STORES_MAX),
		.soundings = soundings,
		.nr = nr,
		.chain_from = calloc(table->nr_chains, sizeof(u64)),
	};
	bool changed = false;
	int ret;

	if (merge.table && merge.chain_from)
		ret = merge_all(&merge, table, &changed, err);
	else
		ret = error_sys(err, -ENOMEM, "recovering the chain table");
	free(merge.chain_from);
	*merged = !ret && changed ? merge.table : NULL;
	if (!*merged)
		free(merge.table);
	return ret;
}

static int search_add(struct search *search, const struct addr *addr)
{
	struct sounding sounding = { .addr = *addr };

	vector_for_each(known, &search->soundings)
		if (addr_equal(&known->addr, addr))
			return 0;
	return vector_push(&search->soundings, &sounding);
}

static int search_add_table(struct search *search,
			    const struct chain_table *table)
{
	int ret = 0;

	for (u32 i = 0; !ret && i < table->nr_stores; i++)
		if (store_has_address(&table->stores[i]))
			ret = search_add(search, &table->stores[i].addr);
	return ret;
}

static int search_all(struct search *search, const struct config *config,
		      struct meta *meta, const struct chain_table *table)
{
	int ret = search_add_table(search, table);

	for (u32 i = 0; !ret && i < config->nr_servers; i++)
		ret = search_add(search, &config->servers[i]);
	for (u32 round = 0; !ret && round < ROUNDS_MAX; round++) {
		size_t first = search->nr_asked;

		search->nr_asked = search->soundings.nr;
		if (first == search->nr_asked)
			break;
		survey_run(meta_cluster(meta), search->soundings.at + first,
			   search->nr_asked - first, true);
		for (size_t i = first; !ret && i < search->nr_asked; i++) {
			const struct chain_table *slice =
				search->soundings.at[i].slice;

			if (is_ahead(slice, table)) {
				search->suspected = true;
				ret = search_add_table(search, slice);
			}
		}
	}
	return ret;
}

static int recover_from(struct search *search, const struct config *config,
			struct meta *meta, const struct chain_table *table,
			struct error *err)
{
	struct chain_table *merged;
	int ret = search_all(search, config, meta, table);

	if (ret)
		return error_sys(err, ret, "recovering the chain table");
	if (!search->suspected)
		return 0;
	ret = recover_merge(table, search->soundings.at, search->nr_asked,
			    &merged, err);
	if (ret || !merged)
		return ret;
	ret = meta_replace_table(meta, merged, table->version, 0);
	if (ret)
		error_sys(err, ret, "%s: storing the recovered chain table",
			  config->meta);
	else
		log_info(
			"recovered version %llu of the chain table from the servers",
			merged->version);
	free(merged);
	return ret;
}

static int recover_once(const struct config *config, struct meta *meta,
			bool suspected, struct error *err)
{
	struct search search = { .suspected = suspected };
	struct chain_table *table;
	int ret = meta_get_table(meta, &table);

	if (ret)
		return error_sys(err, ret, "%s: reading the chain table",
				 config->meta);
	ret = recover_from(&search, config, meta, table, err);
	vector_for_each(sounding, &search.soundings)
		free(sounding->slice);
	free(search.soundings.at);
	free(table);
	return ret;
}

int recover_table(const struct config *config, struct meta *meta,
		  bool suspected, struct error *err)
{
	int ret = -ESTALE;

	for (u32 i = 0; ret == -ESTALE && i < ROUNDS_MAX; i++)
		ret = recover_once(config, meta, suspected, err);
	return ret;
}
