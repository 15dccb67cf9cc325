// SPDX-License-Identifier: GPL-2.0
#include "user/csd/table.h"

#include <stdlib.h>

#include "user/util/clock.h"

#define TABLE_MIN_BUCKETS 16

static struct table_node **bucket_of(const struct table *table, u64 key,
				     u64 subkey)
{
	u64 hash = table_scramble(key ^ table->seed);

	hash = table_scramble(table_scramble(hash + subkey));
	return &table->buckets[hash & (table->nr_buckets - 1)];
}

static void link_node(struct table *table, struct table_node *node)
{
	struct table_node **bucket = bucket_of(table, node->key, node->subkey);

	node->next = *bucket;
	*bucket = node;
}

/* Without memory the chains just get longer. */
static void grow(struct table *table)
{
	struct table_node **old = table->buckets, **new, *node;
	size_t nr_old = table->nr_buckets;

	new = calloc(2 * nr_old, sizeof(*new));
	if (!new)
		return;
	table->buckets = new;
	table->nr_buckets = 2 * nr_old;
	for (size_t i = 0; i < nr_old; i++) {
		while ((node = old[i])) {
			old[i] = node->next;
			link_node(table, node);
		}
	}
	free(old);
}

int table_init(struct table *table)
{
	*table = (struct table){ .seed = clock_now_ns() };
	table->buckets = calloc(TABLE_MIN_BUCKETS, sizeof(*table->buckets));
	if (!table->buckets)
		return -ENOMEM;
	table->nr_buckets = TABLE_MIN_BUCKETS;
	return 0;
}

void table_destroy(struct table *table)
{
	for (size_t i = 0; i < table->nr_buckets; i++)
		while (table->buckets[i])
			table_delete(table, table->buckets[i]);
	free(table->buckets);
}

void *table_find(const struct table *table, u64 key, u64 subkey)
{
	struct table_node *node = *bucket_of(table, key, subkey);

	while (node && (node->key != key || node->subkey != subkey))
		node = node->next;
	return node;
}

void *table_add_new(struct table *table, u64 key, u64 subkey, size_t size)
{
	struct table_node *node = calloc(1, size);

	if (!node)
		return NULL;
	if (++table->nr_nodes > table->nr_buckets)
		grow(table);
	node->key = key;
	node->subkey = subkey;
	link_node(table, node);
	return node;
}

void table_delete(struct table *table, struct table_node *node)
{
	struct table_node **link = bucket_of(table, node->key, node->subkey);

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
	table->nr_nodes--;
	free(node);
}
