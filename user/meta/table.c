// SPDX-License-Identifier: GPL-2.0
#include "user/meta/table.h"

#include <stdlib.h>

#include "user/chains/hosts.h"
#include "user/config/config.h"
#include "user/meta/election.h"
#include "user/meta/records.h"

struct replacement {
	const struct chain_table *table;
	u64 old_version;
	u64 manager;
};

static int table_put(struct kv_txn *txn, const struct chain_table *table)
{
	__le64 version = cpu_to_le64(table->version);
	void *data;
	size_t len;
	int ret = chain_table_encode(table, CHAIN_TABLE_WHOLE, &data, &len);

	if (ret)
		return ret;
	kv_txn_put(txn, SOLE_KEY(RECORD_TABLE), data, len);
	kv_txn_put(txn, SOLE_KEY(RECORD_TABLE_VERSION), &version,
		   sizeof(version));
	free(data);
	return 0;
}

static u32 first_nr_chains(const struct config *config)
{
	if (config->chains)
		return max_t(u32, config->chains, config->nr_servers);
	return place_default_chains(config->nr_servers, CONFIG_CHAINS_MAX);
}

/* Without replicas, the first mount records the addresses that answer. */
int table_format(struct kv_txn *txn, const struct config *config,
		 u32 *nr_chains)
{
	struct chain_table *table;
	struct place place;
	int ret;

	*nr_chains = first_nr_chains(config);
	table = chain_table_alloc(config->nr_servers, *nr_chains);
	if (!table)
		return -ENOMEM;
	table->version = 1;
	table->replicas = config->replicas;
	for (u32 i = 0; i < table->nr_stores; i++) {
		table->stores[i].role = STORE_IN_USE;
		table->stores[i].loss_epoch = 1;
		if (table->replicas > 1)
			table->stores[i].addr = config->servers[i];
	}
	ret = hosts_prepare_place(&place, table);
	if (!ret) {
		place_first(&place);
		ret = table_put(txn, table);
	}
	free(place.stores);
	free(table);
	return ret;
}

int table_check_config(const struct chain_table *table,
		       const struct config *config, struct error *err)
{
	if (chain_table_is_managed(table) ||
	    config->nr_servers == table->nr_stores)
		return 0;
	return error_set(
		err, -EINVAL,
		"%s: the number of servers is %u, but the cluster was formatted with %u; list exactly its servers, and use riofs server add for another",
		config->path, config->nr_servers, table->nr_stores);
}

static int get_table_body(struct kv_txn *txn, void *arg)
{
	struct chain_table **table = arg;
	struct kv_value value;
	int ret = kv_txn_get(txn, SOLE_KEY(RECORD_TABLE), &value);

	free(*table);
	*table = NULL;
	if (ret)
		return ret == -ENOENT ? -EUCLEAN : ret;
	return chain_table_decode(value.data, value.len, true, table);
}

int meta_get_table(struct meta *meta, struct chain_table **result)
{
	struct chain_table *table = NULL;
	int ret = kv_transact(meta->kv, get_table_body, &table);

	if (!ret && table->nr_chains != meta->cluster.nr_chains)
		ret = -EUCLEAN;
	if (ret)
		free(table);
	else
		*result = table;
	return ret;
}

static int get_version_body(struct kv_txn *txn, void *arg)
{
	struct kv_value value;
	__le64 version;
	int ret = kv_txn_get(txn, SOLE_KEY(RECORD_TABLE_VERSION), &value);

	if (ret == -ENOENT || (!ret && value.len != sizeof(version)))
		return -EUCLEAN;
	if (ret)
		return ret;
	memcpy(&version, value.data, sizeof(version));
	*(u64 *)arg = le64_to_cpu(version);
	return 0;
}

int meta_get_table_version(struct meta *meta, u64 *version)
{
	return kv_transact(meta->kv, get_version_body, version);
}

static int replace_body(struct kv_txn *txn, void *arg)
{
	const struct replacement *replacement = arg;
	u64 version;
	int ret = get_version_body(txn, &version);

	if (!ret && replacement->manager)
		ret = election_check(txn, replacement->manager);
	if (!ret && version != replacement->old_version)
		ret = -ESTALE;
	return ret ?: table_put(txn, replacement->table);
}

int meta_replace_table(struct meta *meta, const struct chain_table *table,
		       u64 old_version, u64 manager)
{
	struct replacement replacement = { table, old_version, manager };

	return kv_transact(meta->kv, replace_body, &replacement) ?:
		       meta_sync(meta);
}

int meta_put_table(struct meta *meta, struct chain_table *table)
{
	u64 old_version = table->version++;
	int ret = meta_replace_table(meta, table, old_version, 0);

	if (ret)
		table->version = old_version;
	return ret;
}
