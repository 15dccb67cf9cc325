// SPDX-License-Identifier: GPL-2.0
/*
 * Mutations that share a block run one after the other, in order of arrival;
 * all but a write share every block of their file. Each takes effect in
 * commit(), which judges it and records it in one step.
 */
#include "user/csd/store_parts.h"
#include "user/util/log.h"

/* Only this many of the oldest mutations may run. */
#define MUTATION_WINDOW 64

/* Writes pause while this many times the threshold for a sync is retired. */
#define RETIRED_LIMIT_FACTOR 4

static bool is_write(const struct store_op *op)
{
	return op->req.type == RPC_WRITE;
}

static u64 punch_end(const struct store_op *op)
{
	return disk_address(op->req.end_index, op->req.end_offset);
}

static bool overlap(const struct store_op *a, const struct store_op *b)
{
	if (a->req.inode != b->req.inode)
		return false;
	if (!is_write(a) || !is_write(b))
		return true;
	return a->address < b->address + b->nr_blocks &&
	       b->address < a->address + a->nr_blocks;
}

/* On RPC_OK, @changes says whether the file has yet to be changed. */
static enum rpc_status judge(const struct store_op *op, bool *changes)
{
	const struct catalog *catalog = &op->store->catalog;
	const struct rpc_request *req = &op->req;
	u64 generation = index_generation(&catalog->index, req->inode);

	*changes = false;
	if (op->store->error)
		return RPC_E_BUSY;
	if (req->chain_version < catalog->chain_versions[req->chain])
		return RPC_E_STALE_CHAIN;
	switch (dedup_check(catalog_client(catalog, req->origin),
			    &req->mutation)) {
	case DEDUP_STALE_EPOCH:
		return RPC_E_STALE_EPOCH;
	case DEDUP_STALE_SEQUENCE:
		return RPC_E_STALE_SEQUENCE;
	case DEDUP_REPEATED:
		return RPC_OK;
	case DEDUP_NEW:
		break;
	}
	if (index_is_deleted(&catalog->index, req->inode))
		return req->type == RPC_DELETE ? RPC_OK : RPC_E_DELETED;
	if (is_write(op) && req->generation < generation)
		return RPC_E_STALE_GENERATION;
	*changes = is_write(op) || req->type == RPC_DELETE ||
		   req->generation > generation;
	return RPC_OK;
}

/* Even a mutation that changes no file raises its client's epoch. */
static void describe(const struct store_op *op, bool changes,
		     struct record *record)
{
	const struct rpc_request *req = &op->req;
	struct disk_record *head = &record->head;

	if (!changes) {
		record_init(record, RECORD_CLIENT, 0);
	} else if (req->type == RPC_DELETE) {
		record_init(record, RECORD_DELETE, 0);
		head->value = cpu_to_le64(1);
	} else if (req->type == RPC_TRUNCATE) {
		record_init(record, RECORD_TRUNCATE, 0);
		head->value = cpu_to_le64(req->offset % DISK_BLOCK);
	} else if (req->type == RPC_PUNCH) {
		record_init(record, RECORD_PUNCH, 0);
		head->value = cpu_to_le64(punch_end(op));
	} else {
		record_init(record, RECORD_BLOCKS,
			    op->nr_blocks * sizeof(struct disk_block));
		for (u32 i = 0; i < op->nr_blocks; i++)
			catalog_encode_block(&record->blocks[i],
					     &op->blocks[i]);
	}
	head->inode = cpu_to_le64(req->inode);
	head->generation = cpu_to_le64(req->generation);
	head->address = cpu_to_le64(op->address);
	head->client = cpu_to_le64(req->origin);
	head->epoch = cpu_to_le32(req->mutation.epoch);
	head->slot = cpu_to_le16(req->mutation.slot);
	head->sequence = cpu_to_le64(req->mutation.sequence);
}

static bool frees_data(const struct store_op *op)
{
	const struct index *index = &op->store->catalog.index;
	u64 first = op->address + !!(op->req.offset % DISK_BLOCK);

	if (is_write(op) ||
	    !index_next_block(index_find(index, op->req.inode), &first))
		return false;
	return op->req.type != RPC_PUNCH || first < punch_end(op);
}

static enum rpc_status commit(struct store_op *op, bool changes)
{
	enum journal_spare spare = JOURNAL_SPARE_SOME;
	struct record record;
	int ret;

	if (changes && is_write(op))
		spare = JOURNAL_SPARE_ALL;
	else if (changes && frees_data(op))
		spare = JOURNAL_SPARE_NONE;
	describe(op, changes, &record);
	ret = store_commit(op->store, &record, spare);
	if (!ret && spare == JOURNAL_SPARE_NONE)
		store_sync_and_trim(op->store);
	return store_io_status(op, ret);
}

static void conclude(struct store_op *op, enum rpc_status status)
{
	struct store *store = op->store;

	store->mutations_may_start = true;
	if (status == RPC_E_NO_SPACE && !op->has_starved) {
		op->has_starved = true;
		op->state = STORE_OP_STARVED;
		op->mark = store->journal.end;
		if (store->trim.trimmed < op->mark)
			store_sync_and_trim(store);
		return;
	}
	if (status == RPC_E_NO_SPACE)
		log_warn_ratelimited("%s: the disk is full; delete some files",
				     store->path);
	if (status || is_write(op))
		store_finish(op, status);
	else
		store_sync_wait(op);
}

void store_mutate_written(struct store_op *op, enum rpc_status status)
{
	struct store *store = op->store;
	bool changes = false;

	if (!status)
		status = judge(op, &changes) ?: commit(op, changes);
	if ((status || !changes) && op->extent.count) {
		space_cancel(&store->space, op->extent);
		store->trim.wanted |= status == RPC_E_NO_SPACE;
	}
	conclude(op, status);
}

static void start(struct store_op *op)
{
	bool changes;
	enum rpc_status status = judge(op, &changes);

	op->state = STORE_OP_RUNNING;
	if (!status && changes && is_write(op))
		store_write_start(op);
	else
		conclude(op, status ?: commit(op, changes));
}

static bool may_start(const struct store_op *op)
{
	struct store *store = op->store;
	u64 retired = space_nr_waiting(&store->space) * DISK_BLOCK;
	struct store_op *earlier;

	if (op->state == STORE_OP_RUNNING)
		return false;
	if (store->error)
		return true;
	if (op->state == STORE_OP_STARVED && store->trim.trimmed < op->mark)
		return false;
	if (is_write(op) &&
	    retired > RETIRED_LIMIT_FACTOR * store->config.retired_bytes)
		return false;
	list_for_each_entry(earlier, &store->mutations, link)
		if (earlier == op || overlap(earlier, op))
			break;
	return earlier == op;
}

void store_mutate_advance(struct store *store)
{
	struct store_op *op, *next;
	u32 seen = 0;

	if (!store->mutations_may_start)
		return;
	store->mutations_may_start = false;
	if (list_empty(&store->mutations))
		return;
	store_notice_losses(store);

	list_for_each_entry_safe(op, next, &store->mutations, link) {
		if (seen++ == MUTATION_WINDOW)
			break;
		if (may_start(op))
			start(op);
	}
}

void store_mutate_queue(struct store_op *op)
{
	op->state = STORE_OP_QUEUED;
	op->has_starved = false;
	list_add_tail(&op->link, &op->store->mutations);
	op->store->mutations_may_start = true;
}
