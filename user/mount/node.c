// SPDX-License-Identifier: GPL-2.0
#include "user/mount/node.h"

#include <malloc.h>
#include <stdlib.h>

#include "user/mount/ledger.h"

#define BITS_MIN 10

static size_t nr_buckets(const struct node_table *table)
{
	return (size_t)1 << table->bits;
}

static size_t hash(u64 ino, u32 bits)
{
	return ino * 0x9e3779b97f4a7c15ULL >> (64 - bits);
}

/* Where the node is, or would be added. */
static struct node **slot_of(struct node_table *table, u64 ino)
{
	struct node **slot = &table->buckets[hash(ino, table->bits)];

	while (*slot && (*slot)->ino != ino)
		slot = &(*slot)->next;
	return slot;
}

/* Without memory the old buckets go on serving. */
static void rehash(struct node_table *table, u32 bits)
{
	struct node **buckets = calloc((size_t)1 << bits, sizeof(*buckets));

	if (!buckets)
		return;
	for (size_t i = 0; i < nr_buckets(table); i++) {
		while (table->buckets[i]) {
			struct node *node = table->buckets[i];
			struct node **head = &buckets[hash(node->ino, bits)];

			table->buckets[i] = node->next;
			node->next = *head;
			*head = node;
		}
	}
	free(table->buckets);
	table->buckets = buckets;
	table->bits = bits;
}

int node_table_init(struct node_table *table, struct ledger *ledger)
{
	*table = (struct node_table){
		.ledger = ledger,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.bits = BITS_MIN,
	};
	table->buckets = calloc(nr_buckets(table), sizeof(*table->buckets));
	return table->buckets ? 0 : -ENOMEM;
}

size_t node_count(struct node_table *table)
{
	size_t count;

	pthread_mutex_lock(&table->lock);
	count = table->count;
	pthread_mutex_unlock(&table->lock);
	return count;
}

void node_take_all(struct node_table *table,
		   void (*take)(struct node *node, void *arg), void *arg)
{
	pthread_mutex_lock(&table->lock);
	for (size_t i = 0; i < nr_buckets(table); i++) {
		for (struct node *n = table->buckets[i]; n; n = n->next) {
			n->refs++;
			take(n, arg);
		}
	}
	pthread_mutex_unlock(&table->lock);
}

void node_table_destroy(struct node_table *table)
{
	free(table->buckets);
}

static struct node *new_node(struct node_table *table, u64 ino)
{
	struct node *node = ledger_alloc(table->ledger, LEDGER_NODE,
					 sizeof(*node));

	if (!node)
		return NULL;
	node->ino = ino;
	INIT_LIST_HEAD(&node->reap_link);
	INIT_LIST_HEAD(&node->claim_link);
	INIT_LIST_HEAD(&node->mapping_link);
	pthread_mutex_init(&node->io_lock, NULL);
	pthread_mutex_init(&node->record_lock, NULL);
	pthread_mutex_init(&node->lock, NULL);
	return node;
}

static struct node *get(struct node_table *table, u64 ino, bool add)
{
	struct node **slot, *node;

	pthread_mutex_lock(&table->lock);
	slot = slot_of(table, ino);
	if (!*slot && add) {
		*slot = new_node(table, ino);
		table->count += !!*slot;
	}
	node = *slot;
	if (node)
		node->refs++;
	if (table->count > nr_buckets(table))
		rehash(table, table->bits + 1);
	pthread_mutex_unlock(&table->lock);
	return node;
}

struct node *node_find(struct node_table *table, u64 ino)
{
	return get(table, ino, false);
}

struct node *node_find_or_add(struct node_table *table, u64 ino)
{
	return get(table, ino, true);
}

void node_put(struct node_table *table, struct node *node)
{
	bool shrinks = false;

	pthread_mutex_lock(&table->lock);
	if (!--node->refs && !node->lookups) {
		*slot_of(table, node->ino) = node->next;
		ledger_free(table->ledger, node);
		table->count--;
		shrinks = table->bits > BITS_MIN &&
			  table->count < nr_buckets(table) / 8;
	}
	if (shrinks)
		rehash(table, table->bits - 1);
	pthread_mutex_unlock(&table->lock);
	/* free() keeps every page that lies below one in use. */
	if (shrinks)
		malloc_trim(0);
}
