/* SPDX-License-Identifier: GPL-2.0 */
/* A hash table of embedded nodes, keyed by two numbers. It never shrinks. */
#ifndef USER_CSD_TABLE_H
#define USER_CSD_TABLE_H

#include "proto/base.h"

struct table_node {
	struct table_node *next;
	u64 key;
	u64 subkey;
};

/*
 * Growth moves a node only to a higher bucket. So a walk by bucket number may
 * pause between buckets, and still meets every node that was there throughout.
 */
struct table {
	struct table_node **buckets;
	size_t nr_buckets;
	size_t nr_nodes;
	u64 seed;
};

static inline u64 table_scramble(u64 value)
{
	value *= 0x9e3779b97f4a7c15ULL;
	return value ^ value >> 32;
}

int table_init(struct table *table);

/* Calls free() on the nodes that are left. A zeroed table is fine. */
void table_destroy(struct table *table);

/* These two return the structure that starts with the node, or NULL. */
void *table_find(const struct table *table, u64 key, u64 subkey);
void *table_add_new(struct table *table, u64 key, u64 subkey, size_t size);

/* Takes @node out and frees it. */
void table_delete(struct table *table, struct table_node *node);

#endif
