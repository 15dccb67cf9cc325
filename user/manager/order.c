// SPDX-License-Identifier: GPL-2.0
#include "user/manager/order.h"

#include <uuid/uuid.h>

u32 order_count_chains(const struct chain_table *table, u32 store)
{
	u32 nr = 0;

	for (u32 i = 0; i < table->nr_chains; i++)
		nr += chain_find(&table->chains[i], store) != CHAIN_MEMBERS_MAX;
	return nr;
}

u32 order_count_serving(const struct chain_table *table, u32 store)
{
	u32 nr = 0;

	for (u32 i = 0; i < table->nr_chains; i++)
		nr += chain_find(&table->chains[i], store) <
		      chain_nr_serving(&table->chains[i]);
	return nr;
}

u32 order_count_in_use(const struct chain_table *table)
{
	u32 nr = 0;

	for (u32 i = 0; i < table->nr_stores; i++)
		nr += table->stores[i].role == STORE_IN_USE;
	return nr;
}

static u32 count_last_copies(const struct order *order,
			     const struct chain_table *table, u32 store)
{
	u32 nr = 0;

	for (u32 i = 0; i < table->nr_chains; i++) {
		const struct chain *chain = &table->chains[i];
		bool is_last = chain_find(chain, store) <
			       chain_nr_serving(chain);

		for (u32 j = 0; is_last && j < chain_nr_serving(chain); j++) {
			u32 other = chain->members[j].store;

			is_last = other == store ||
				  table->stores[other].role == STORE_GONE ||
				  (order->is_down && order->is_down[other]);
		}
		nr += is_last;
	}
	return nr;
}

static int add(struct order *order, struct chain_table *table,
	       struct error *err)
{
	u32 tenant = chain_table_find_at(table, &order->addr);
	u32 index = chain_table_find(table, order->uuid);
	const char *where = addr_str(&order->addr);

	if (index != NO_STORE && index != tenant &&
	    store_is_present(&table->stores[index]))
		return error_set(
			err, -EEXIST,
			"%s: its store is in the cluster already, at %s; if it has moved, change its server line in the config",
			where, addr_str(&table->stores[index].addr));
	if (tenant != NO_STORE && tenant != index) {
		if (!uuid_is_null(table->stores[tenant].uuid))
			return error_set(
				err, -EEXIST,
				"%s: the cluster has another store there; start that server on its own directory, or first run riofs server remove",
				where);
		if (index == NO_STORE)
			index = tenant;
	}
	if (index == NO_STORE) {
		index = chain_table_find_free(table);
		if (index == LAYOUT_STORES_MAX)
			return error_set(err, -ENOSPC,
					 "%s: a cluster has at most %u servers",
					 where, LAYOUT_STORES_MAX);
		table->nr_stores = max_t(u32, table->nr_stores, index + 1);
		table->stores[index] = (struct chain_store){
			.incarnation = order->incarnation,
			.loss_epoch = order->loss_epoch,
		};
	}
	uuid_copy(table->stores[index].uuid, order->uuid);
	table->stores[index].addr = order->addr;
	table->stores[index].role = STORE_IN_USE;
	order->store = index;
	return 0;
}

static u32 find_named(const struct order *order,
		      const struct chain_table *table)
{
	u32 index;

	if (!uuid_is_null(order->uuid))
		return chain_table_find(table, order->uuid);
	index = chain_table_find_at(table, &order->addr);
	for (u32 i = 0; index == NO_STORE && i < table->nr_stores; i++)
		if (table->stores[i].role &&
		    addr_equal(&table->stores[i].addr, &order->addr))
			index = i;
	return index;
}

/* After a wipe, an address has the old store and the new one. */
static int check_unambiguous(const struct order *order,
			     const struct chain_table *table, u32 index,
			     struct error *err)
{
	char gone[UUID_STR_LEN], present[UUID_STR_LEN];

	if (order->kind != ORDER_REMOVE || !uuid_is_null(order->uuid))
		return 0;
	for (u32 i = 0; i < table->nr_stores; i++) {
		if (i == index || !table->stores[i].role ||
		    !addr_equal(&table->stores[i].addr, &order->addr))
			continue;
		uuid_unparse(table->stores[i].uuid, gone);
		uuid_unparse(table->stores[index].uuid, present);
		return error_set(
			err, -EINVAL,
			"%s: has had the store %s, and now has %s; give the uuid of the one to remove",
			addr_str(&order->addr), gone, present);
	}
	return 0;
}

static int check_enough_stay(const struct chain_table *table, u32 index,
			     const char *where, struct error *err)
{
	u32 nr = order_count_in_use(table) -
		 (table->stores[index].role == STORE_IN_USE);

	if (nr >= table->replicas)
		return 0;
	return error_set(
		err, -EPERM,
		"%s: that would leave %u server%s for %u cop%s; first add one with riofs server add",
		where, nr, nr == 1 ? "" : "s", table->replicas,
		table->replicas == 1 ? "y" : "ies");
}

static int check_removal(const struct order *order,
			 const struct chain_table *table, u32 index,
			 const char *where, struct error *err)
{
	u32 nr = count_last_copies(order, table, index);

	if (nr)
		return error_set(
			err, -EPERM,
			"%s: has the last usable copy of %u chains; first run riofs server drain, or give --force to lose their data",
			where, nr);
	return order_count_chains(table, index) ?
		       check_enough_stay(table, index, where, err) :
		       0;
}

int order_apply(struct order *order, struct chain_table *table,
		struct error *err)
{
	char where[sizeof(struct addr_text)];
	struct chain_store *store;
	u32 index;
	int ret;

	if (order->kind == ORDER_ADD)
		return add(order, table, err);
	if (order->addr.sa.sa_family)
		strcpy(where, addr_str(&order->addr));
	else
		uuid_unparse(order->uuid, where);
	index = find_named(order, table);
	if (index == NO_STORE)
		return error_set(
			err, -ENOENT,
			"%s: is no server of this cluster; riofs status lists them",
			where);
	if (check_unambiguous(order, table, index, err))
		return -EINVAL;
	store = &table->stores[index];
	if (order->kind == ORDER_DRAIN && store->role == STORE_GONE)
		return error_set(
			err, -ENXIO,
			"%s: is gone, so nothing can be copied from it; see riofs server remove",
			where);
	if (order->force)
		ret = 0;
	else if (order->kind == ORDER_DRAIN)
		ret = check_enough_stay(table, index, where, err);
	else
		ret = check_removal(order, table, index, where, err);
	if (ret)
		return ret;

	order->addr = store->addr;
	uuid_copy(order->uuid, store->uuid);
	order->store = index;
	if (order->kind == ORDER_DRAIN) {
		store->role = STORE_DRAINING;
	} else if (order_count_chains(table, index)) {
		store->role = STORE_GONE;
		store->addr = (struct addr){};
	} else {
		*store = (struct chain_store){};
	}
	return 0;
}
