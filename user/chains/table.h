/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The chain table: a cluster's stores, and which of them have each chain. One
 * encoding serves the metadata, the wire and a server's disk.
 */
#ifndef USER_CHAINS_TABLE_H
#define USER_CHAINS_TABLE_H

#include "proto/chain/chain.h"
#include "user/util/addr.h"

#define CHAIN_TABLE_FORMAT 1
#define CHAIN_TABLE_SIZE_MAX RPC_IO_MAX

enum store_role {
	STORE_FREE, /* nobody has this index */
	STORE_IN_USE,
	STORE_DRAINING,
	STORE_GONE, /* wiped or removed, and still some chain's member */
};

struct chain_store {
	u8 uuid[RPC_UUID_SIZE]; /* zeros until the first contact */
	struct addr addr; /* zeros if there is none */
	enum store_role role;
	/* The run of its server that the chains take into account, or 0. */
	u64 incarnation;
	u32 loss_epoch; /* of that run; 1 before any */
};

/* A slice has the same indexes, and zeros for what it leaves out. */
struct chain_table {
	u64 version; /* from 1; rises with every change */
	u32 replicas;
	u32 nr_stores;
	u32 nr_chains;
	struct chain_store *stores;
	struct chain *chains;
};

/* All entries are zeros, and free() ends it. NULL without memory. */
struct chain_table *chain_table_alloc(u32 nr_stores, u32 nr_chains);

/* A copy with @nr_stores, which are no fewer. */
struct chain_table *chain_table_copy(const struct chain_table *table,
				     u32 nr_stores);

/* The index of the store with @uuid, or LAYOUT_STORES_MAX. */
u32 chain_table_find(const struct chain_table *table, const u8 *uuid);

/* A manager has been at work on it, or has to be. */
bool chain_table_is_managed(const struct chain_table *table);

#define CHAIN_TABLE_WHOLE LAYOUT_STORES_MAX

/*
 * Encodes the slice for @store: itself, its chains and their members. The caller
 * frees *@data. -E2BIG past CHAIN_TABLE_SIZE_MAX.
 */
int chain_table_encode(const struct chain_table *table, u32 store, void **data,
		       size_t *len);

/*
 * Checks everything; with @whole, also that no chain is left out. -EUCLEAN for
 * damage, and -EPROTONOSUPPORT for a newer format.
 */
int chain_table_decode(const void *data, size_t len, bool whole,
		       struct chain_table **table);

#endif
