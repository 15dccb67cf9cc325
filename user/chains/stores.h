/* SPDX-License-Identifier: GPL-2.0 */
/* Looking through a table's stores. */
#ifndef USER_CHAINS_STORES_H
#define USER_CHAINS_STORES_H

#include "user/chains/table.h"

#define NO_STORE LAYOUT_STORES_MAX

static inline bool store_is_present(const struct chain_store *store)
{
	return store->role == STORE_IN_USE || store->role == STORE_DRAINING;
}

static inline bool store_has_address(const struct chain_store *store)
{
	return store->addr.sa.sa_family;
}

/* The store that is present at @addr, or NO_STORE. */
static inline u32 chain_table_find_at(const struct chain_table *table,
				      const struct addr *addr)
{
	for (u32 i = 0; i < table->nr_stores; i++)
		if (store_is_present(&table->stores[i]) &&
		    store_has_address(&table->stores[i]) &&
		    addr_equal(&table->stores[i].addr, addr))
			return i;
	return NO_STORE;
}

/* The first free index, which may be the number of stores. */
static inline u32 chain_table_find_free(const struct chain_table *table)
{
	u32 index = 0;

	while (index < table->nr_stores && table->stores[index].role)
		index++;
	return index;
}

#endif
