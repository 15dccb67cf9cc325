/* SPDX-License-Identifier: GPL-2.0 */
/* The record that says which manager is elected. */
#ifndef USER_META_ELECTION_H
#define USER_META_ELECTION_H

#include "user/meta/meta.h"

struct kv_txn;

#define META_MANAGER_ID_MAX ((1ULL << 56) - 1)

struct meta_manager {
	u64 id; /* random, for one run; 0 if nobody is elected */
	u64 idle_version; /* of a table that leaves it nothing to do; or 0 */
	u32 pid;
	char host[68];
	u64 revision; /* changes with every renewal; 0 if nobody is elected */
};

/* A hold on this number says that the manager @id lives. */
static inline u64 meta_manager_hold(u64 id)
{
	return id | 3ULL << 60;
}

int meta_get_manager(struct meta *meta, struct meta_manager *manager);

/* The same, but one that has died counts as nobody. */
int meta_get_live_manager(struct meta *meta, struct meta_manager *manager);

#define META_RENEWAL (~0ULL)

/*
 * Stores @own if the record is its already, or still has @revision; otherwise
 * -ESTALE. -ENOMEDIUM if the metadata is no longer that of this cluster.
 */
int meta_elect(struct meta *meta, const struct meta_manager *own, u64 revision);

/* -ESTALE if @id is not elected. */
int meta_resign(struct meta *meta, u64 id);

/* For user/meta: the same, within a transaction. */
int election_check(struct kv_txn *txn, u64 id);

#endif
