// SPDX-License-Identifier: GPL-2.0
/* The versions that a store insists on, and the end of chains that it has left. */
#include "user/csd/store_parts.h"

/* A step of dropping looks at this many parts. */
#define DROP_BATCH 64

/* A full disk must not stop reads; the change then holds in memory. */
static void note(struct store *store, enum record_type type, u32 chain,
		 u32 version)
{
	struct record record;

	record_init(&record, type, 0);
	record.head.address = cpu_to_le64(chain);
	record.head.value = cpu_to_le64(version);
	if (store_commit(store, &record, JOURNAL_SPARE_SOME) == -ENOSPC)
		catalog_apply(&store->catalog, &record);
}

void store_raise_chain(struct store *store, u32 chain, u32 version)
{
	if (version > store->catalog.chain_versions[chain])
		note(store, RECORD_CHAIN, chain, version);
}

void store_set_chains(struct store *store, const struct chain_table *slice,
		      u32 self, bool is_news)
{
	int ret;

	pthread_mutex_lock(&store->lock);
	for (u32 id = 0; id < slice->nr_chains; id++) {
		const struct chain *chain = &slice->chains[id];
		u64 *word = &store->left_chains[id / 64], bit = 1ULL << id % 64;

		if (is_news &&
		    chain->version > store->catalog.chain_versions[id] &&
		    chain_is_syncing(chain, chain_find(chain, self)))
			note(store, RECORD_FORGET, id, 0);
		store_raise_chain(store, id, chain->version);
		*word = chain->nr_members ? *word & ~bit : *word | bit;
	}
	store->mutations_may_start = true;
	store->dropping = true;
	store->next_to_drop = 0;
	ret = store->error ?: journal_write(&store->journal);
	if (ret)
		store_fail(store, ret, "write the journal");
	store_wake_all(store);
	pthread_mutex_unlock(&store->lock);
}

bool store_is_dropping(struct store *store)
{
	bool dropping;

	pthread_mutex_lock(&store->lock);
	dropping = store->dropping;
	pthread_mutex_unlock(&store->lock);
	return dropping;
}

static int drop_part(struct store *store, u64 part)
{
	struct record record;

	record_init(&record, RECORD_DROP, 0);
	record.head.inode = cpu_to_le64(part);
	return store_commit(store, &record, JOURNAL_SPARE_NONE);
}

bool store_drop_step(struct store *store)
{
	const struct index_file *file;

	for (u32 i = 0; store->dropping && !store->error; i++) {
		if (i == DROP_BATCH)
			return true;
		file = index_next_by_chain(&store->catalog.index,
					   disk_part(store->next_to_drop, 0));
		if (file && store_has_left(store, part_chain(file->node.key))) {
			if (drop_part(store, file->node.key))
				return false;
			store_sync_and_trim(store);
			continue;
		}
		store->next_to_drop = file ? part_chain(file->node.key) + 1 :
					     LAYOUT_CHAINS_MAX;
		store->dropping = store->next_to_drop < LAYOUT_CHAINS_MAX;
	}
	return false;
}
