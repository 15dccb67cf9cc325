// SPDX-License-Identifier: GPL-2.0
/*
 * What replicas compare, and what they merge beside the data: tombstones, and
 * what is known of clients. Both only ever grow, so they need no order.
 */
#include "user/csd/store_parts.h"

/* One listing looks at this many buckets. */
#define FACTS_BUCKETS 1024

struct fact_list {
	struct rpc_fact *at;
	u32 nr;
};

static bool put_stamp(struct rpc_stamps_response *list, u64 part, u64 item,
		      u64 stamp)
{
	u32 nr = le32_to_cpu(list->nr_stamps);

	list->stamps[nr++] = (struct rpc_stamp){
		.inode = cpu_to_le64(part_inode(part)),
		.item = cpu_to_le64(item),
		.stamp = cpu_to_le64(stamp),
	};
	list->nr_stamps = cpu_to_le32(nr);
	return nr < RPC_STAMPS_MAX;
}

/* Returns false when the list is full. */
static bool put_stamps(struct rpc_stamps_response *list,
		       const struct index_file *file, u64 item)
{
	u64 part = file->node.key, address = item_address(item);
	const struct index_span *span;

	if (!item &&
	    !put_stamp(list, part, 0,
		       chain_file_stamp(file->generation, file->words)))
		return false;
	while ((span = index_next_span(file, address))) {
		address = span->node.subkey + SPAN_BLOCKS;
		if (!put_stamp(list, part, address / SPAN_BLOCKS, span->stamp))
			return false;
	}
	return true;
}

void store_query_stamps(const struct index *index, u32 chain, u64 inode,
			u64 item, struct rpc_stamps_response *list)
{
	const struct index_file *file;

	memset(list, 0, sizeof(*list));
	while (inode <= RPC_INODE_MAX) {
		file = index_next_by_chain(index, disk_part(chain, inode));
		if (!file || part_chain(file->node.key) != chain ||
		    !put_stamps(list, file,
				part_inode(file->node.key) == inode ? item : 0))
			return;
		inode = part_inode(file->node.key) + 1;
		item = 0;
	}
}

void store_list_stamps(struct store *store, u32 chain, u64 inode, u64 item,
		       struct rpc_stamps_response *list)
{
	pthread_mutex_lock(&store->lock);
	store_query_stamps(&store->catalog.index, chain, inode, item, list);
	pthread_mutex_unlock(&store->lock);
}

static void put_fact(struct fact_list *list, u64 origin, u32 epoch, u64 key,
		     u64 value, u64 result)
{
	if (list->nr < RPC_MERGE_MAX)
		list->at[list->nr] = (struct rpc_fact){
			.origin = cpu_to_le64(origin),
			.epoch = cpu_to_le32(epoch),
			.key = cpu_to_le64(key),
			.value = cpu_to_le64(value),
			.result = cpu_to_le64(result),
		};
	list->nr++;
}

/* Another chain's sequence could make a replica skip what it has yet to get. */
static void put_client(struct fact_list *list,
		       const struct catalog_client *client, u32 chain)
{
	const struct dedup_client *state = &client->state;

	put_fact(list, client->node.key, state->epoch, 0, 0, 0);
	for (u32 slot = 0; slot < client->nr_slots; slot++)
		if (state->sequences[slot] && state->chains[slot] == chain)
			put_fact(list, client->node.key, state->epoch, slot,
				 state->sequences[slot], client->results[slot]);
}

static void put_bucket(struct fact_list *list, const struct table_node *node,
		       u32 chain)
{
	for (; node; node = node->next) {
		const struct index_tombstones *group = (const void *)node;

		if (chain == STORE_TOMBSTONES)
			put_fact(list, 0, 0, node->key, group->deleted, 0);
		else
			put_client(list, (const void *)node, chain);
	}
}

u32 store_list_facts(struct store *store, u32 chain, size_t *cursor,
		     struct rpc_fact *facts)
{
	const struct catalog *catalog = &store->catalog;
	const struct table *table = chain == STORE_TOMBSTONES ?
					    &catalog->index.tombstones :
					    &catalog->clients;
	struct fact_list list = { facts, 0 };
	size_t end;

	pthread_mutex_lock(&store->lock);
	end = min_t(size_t, *cursor + FACTS_BUCKETS, table->nr_buckets);
	for (; *cursor < end; ++*cursor) {
		u32 nr_before = list.nr;

		put_bucket(&list, table->buckets[*cursor], chain);
		/* Eight full clients in one bucket would lose some slots. */
		if (list.nr > RPC_MERGE_MAX && nr_before) {
			list.nr = nr_before;
			break;
		}
	}
	if (*cursor == table->nr_buckets)
		*cursor = 0;
	pthread_mutex_unlock(&store->lock);
	return min_t(u32, list.nr, RPC_MERGE_MAX);
}

static enum rpc_status merge_tombstones(struct store_op *op, u64 first,
					u64 deleted)
{
	struct store *store = op->store;
	struct record record;

	if (first > RPC_INODE_MAX || first % TOMBSTONE_INODES)
		return RPC_E_INVALID;
	deleted &= ~index_tombstones(&store->catalog.index, first);
	if (!deleted)
		return RPC_OK;
	record_init(&record, RECORD_DELETE, 0);
	record.head.inode = cpu_to_le64(first);
	record.head.value = cpu_to_le64(deleted);
	store_sync_and_trim(store);
	return store_io_status(op, store_commit(store, &record,
						JOURNAL_SPARE_SOME));
}

static enum rpc_status merge_client(struct store_op *op, u64 origin,
				    const struct dedup_id *id, u64 result)
{
	const struct dedup_client *known;
	struct record record;

	known = catalog_client(&op->store->catalog, origin);
	if (id->epoch <= known->epoch &&
	    (!id->sequence || dedup_check_sequence(known, id) != DEDUP_NEW))
		return RPC_OK;
	record_init(&record, RECORD_CLIENT, 0);
	record.head.inode = cpu_to_le64(disk_part(op->req.chain, 0));
	record.head.client = cpu_to_le64(origin);
	record.head.epoch = cpu_to_le32(id->epoch);
	record.head.slot = cpu_to_le16(id->slot);
	record.head.sequence = cpu_to_le64(id->sequence);
	record.head.value = cpu_to_le64(result);
	return store_io_status(op, store_commit(op->store, &record,
						JOURNAL_SPARE_SOME));
}

static enum rpc_status merge_fact(struct store_op *op,
				  const struct rpc_fact *fact)
{
	u64 key = le64_to_cpu(fact->key), value = le64_to_cpu(fact->value);
	struct dedup_id id = { le32_to_cpu(fact->epoch), key, value,
			       op->req.chain };

	if (!fact->origin)
		return merge_tombstones(op, key, value);
	if (key >= RPC_SLOTS || value > RPC_SEQUENCE_MAX)
		return RPC_E_INVALID;
	return merge_client(op, le64_to_cpu(fact->origin), &id,
			    le64_to_cpu(fact->result));
}

void store_merge(struct store_op *op)
{
	const struct rpc_fact *facts = (const void *)op->data;
	enum rpc_status status = RPC_OK;

	if (!op->req.count) {
		store_sync_wait(op);
		return;
	}
	for (u32 i = 0; i < op->req.count && !status; i++)
		status = merge_fact(op, &facts[i]);
	store_finish(op, status);
}

void store_fence(struct store_op *op)
{
	struct dedup_id id = { .epoch = RPC_EPOCH_FENCED };
	enum rpc_status status = merge_client(op, op->req.fenced, &id, 0);

	if (status)
		store_finish(op, status);
	else if (!store_await_pending(op))
		store_sync_wait(op);
}
