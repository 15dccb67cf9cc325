/* SPDX-License-Identifier: GPL-2.0 */
/* Adding, draining and removing a server: the change of the table. No I/O. */
#ifndef USER_MANAGER_ORDER_H
#define USER_MANAGER_ORDER_H

#include "user/chains/stores.h"

enum order_kind {
	ORDER_ADD,
	ORDER_DRAIN,
	ORDER_REMOVE,
};

struct order {
	enum order_kind kind;
	bool force;
	/* Either may be zeros, except to add. order_apply() fills both in. */
	struct addr addr;
	u8 uuid[RPC_UUID_SIZE];
	/* To add: the run of its server. */
	u64 incarnation;
	u32 loss_epoch;
	/* To remove: by store, whether its server is known not to answer. */
	const bool *is_down;
	u32 store; /* the result: its index */
};

/* @table has room for one more store. Giving an order again changes nothing. */
int order_apply(struct order *order, struct chain_table *table,
		struct error *err);

/* How many chains have @store, which may be NO_STORE. */
u32 order_count_chains(const struct chain_table *table, u32 store);

/* How many of them @store serves. */
u32 order_count_serving(const struct chain_table *table, u32 store);

u32 order_count_in_use(const struct chain_table *table);

#endif
