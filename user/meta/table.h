/* SPDX-License-Identifier: GPL-2.0 */
/* The chain table in the metadata. */
#ifndef USER_META_TABLE_H
#define USER_META_TABLE_H

#include "user/chains/table.h"
#include "user/meta/meta.h"

struct kv_txn;

/* The caller frees *@table. */
int meta_get_table(struct meta *meta, struct chain_table **table);

/* Cheap, however large the table is. */
int meta_get_table_version(struct meta *meta, u64 *version);

/*
 * Stores @table under the next version, which it takes, if its own is still the
 * current one; otherwise -ESTALE. Stable on return.
 */
int meta_put_table(struct meta *meta, struct chain_table *table);

/*
 * The same under @table's own version, in place of @old_version. Unless @manager
 * is 0, it also has to be elected.
 */
int meta_replace_table(struct meta *meta, const struct chain_table *table,
		       u64 old_version, u64 manager);

/* For user/meta. The first needs no earlier table. */
int table_format(struct kv_txn *txn, const struct config *config,
		 u32 *nr_chains);

/* Without a manager, the config has to list exactly the cluster's servers. */
int table_check_config(const struct chain_table *table,
		       const struct config *config, struct error *err);

#endif
