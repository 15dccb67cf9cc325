// SPDX-License-Identifier: GPL-2.0
/*
 * Mutations that share a block run one after the other, in order of arrival; a
 * part's words count as one more block, and a cut shares them all. Each is judged
 * when it starts, and again when it is prepared. Then it commits in the same step,
 * or else it is pending, keeps its blocks, and commits when its owner says so.
 *
 * A pending mutation waits for other servers. So it must hold up nothing but
 * mutations of its own chain, or two chains could wait for each other.
 */
#include <stdlib.h>

#include "user/csd/store_parts.h"
#include "user/util/log.h"

/* Only this many of the oldest mutations that are free to may run. */
#define MUTATION_WINDOW 64

/* Writes pause while this many times the threshold for a sync is retired. */
#define RETIRED_LIMIT_FACTOR 4

static bool is_cut(const struct store_op *op)
{
	return op->req.type == RPC_TRUNCATE || op->req.type == RPC_PUNCH;
}

static bool is_atomic(const struct store_op *op)
{
	return op->req.type == RPC_ATOMIC;
}

static bool takes_space(const struct store_op *op)
{
	return op->req.type == RPC_WRITE || op->req.type == RPC_COPY ||
	       op->req.type == STORE_MEND;
}

static bool holds_whole_part(const struct store_op *op)
{
	if (op->req.type == RPC_COPY || op->req.type == STORE_OFFER)
		return !op->req.item;
	return is_cut(op);
}

static u64 punch_end(const struct store_op *op)
{
	return disk_address(op->req.end_index, op->req.end_offset);
}

static bool overlap(const struct store_op *a, const struct store_op *b)
{
	if (a->part != b->part)
		return false;
	if (holds_whole_part(a) || holds_whole_part(b))
		return true;
	if (is_atomic(a) || is_atomic(b))
		return is_atomic(a) && is_atomic(b);
	return a->address < b->address + b->nr_blocks &&
	       b->address < a->address + a->nr_blocks;
}

/* A deletion takes all parts of its inode, and waits only for the disk. */
static bool must_wait(const struct store_op *op, const struct store_op *earlier)
{
	if (op->req.inode != earlier->req.inode)
		return false;
	if (op->req.type == RPC_DELETE)
		return earlier->state == STORE_OP_RUNNING;
	return earlier->req.type == RPC_DELETE || overlap(op, earlier);
}

static u64 stamp_of(const struct rpc_request *req)
{
	return chain_stamp(req->origin, &req->mutation, req->admitted);
}

static enum chain_verdict judge_relayed(const struct store_op *op,
					const struct dedup_client *client)
{
	static const struct chain_settled none;
	const struct rpc_request *req = &op->req;
	enum chain_verdict verdict;

	verdict = chain_judge_relayed(client, &req->mutation, op->insisted);
	if (verdict != CHAIN_REFUSE || !op->insisted)
		return verdict;
	return chain_judge_overtaken(op->store->settled[req->chain] ?: &none,
				     req->chain_version, stamp_of(req));
}

static void settle(const struct store_op *op)
{
	struct store *store = op->store;
	struct chain_settled **settled = &store->settled[op->req.chain];

	*settled = *settled ?: calloc(1, sizeof(**settled));
	if (*settled)
		chain_settle(*settled,
			     store->catalog.chain_versions[op->req.chain],
			     stamp_of(&op->req));
	else
		store_fail(store, -ENOMEM, "record a change");
}

/* On RPC_OK, @is_new says that it has not been applied before. */
static enum rpc_status judge_sender(const struct store_op *op, bool *is_new)
{
	const struct rpc_request *req = &op->req;
	const struct dedup_client *client;
	enum dedup_verdict own;
	enum chain_verdict relayed;

	client = catalog_client(&op->store->catalog, req->origin);
	if (req->route) {
		relayed = judge_relayed(op, client);
		*is_new = relayed == CHAIN_APPLY;
		return relayed == CHAIN_REFUSE && req->type != RPC_DELETE ?
			       RPC_E_STALE_SEQUENCE :
			       RPC_OK;
	}
	if (client->epoch == RPC_EPOCH_FENCED)
		return RPC_E_FENCED;
	own = dedup_check(client, &req->mutation);
	*is_new = own == DEDUP_NEW;
	if (own == DEDUP_STALE_EPOCH)
		return RPC_E_STALE_EPOCH;
	return own == DEDUP_STALE_SEQUENCE ? RPC_E_STALE_SEQUENCE : RPC_OK;
}

/* On RPC_OK, @changes says whether the part has yet to be changed. */
static enum rpc_status judge(const struct store_op *op, bool *changes)
{
	const struct index *index = &op->store->catalog.index;
	const struct rpc_request *req = &op->req;
	bool is_deleted = index_is_deleted(index, req->inode);
	u64 generation = index_generation(index, op->part);
	enum rpc_status status = RPC_OK;

	*changes = true;
	if (op->store->error || op->store->is_leaving)
		return RPC_E_BUSY;
	if (store_is_stale(op))
		return RPC_E_STALE_CHAIN;
	if (req->type != STORE_OFFER && req->type != STORE_MEND)
		status = judge_sender(op, changes);
	if (req->type == RPC_DELETE)
		*changes = !is_deleted;
	if (status || !*changes)
		return status;
	if (is_deleted)
		return RPC_E_DELETED;

	if (req->type == STORE_MEND)
		return index_stamp(index, op->part, op->address) == req->stamp ?
			       RPC_OK :
			       RPC_E_STALE_GENERATION;
	if (req->route)
		return RPC_OK;
	if ((req->type == RPC_WRITE || is_atomic(op)) &&
	    req->generation < generation)
		return RPC_E_STALE_GENERATION;
	*changes = !is_cut(op) || req->generation > generation;
	return RPC_OK;
}

static void describe_blocks(const struct store_op *op, enum record_type type,
			    u32 count, struct record *record)
{
	record_init(record, type, count * sizeof(struct disk_block));
	record->head.value = cpu_to_le64(op->req.stamp);
	for (u32 i = 0; i < count; i++)
		catalog_encode_block(&record->blocks[i], &op->blocks[i]);
}

/* From what the head found, so a member that is syncing gets the same value. */
static void describe_atomic(const struct store_op *op, struct record *record)
{
	const struct rpc_request *req = &op->req;
	u64 words[RPC_WORDS];

	index_get_words(&op->store->catalog.index, op->part, words);
	words[req->atomic.word] = word_op_apply(&req->atomic, req->old);
	record_init_words(record, RECORD_WORDS, words);
	record->head.value = cpu_to_le64(req->old);
}

static void describe_change(const struct store_op *op, struct record *record)
{
	switch (op->req.type) {
	case RPC_DELETE:
		record_init(record, RECORD_DELETE, 0);
		record->head.value = cpu_to_le64(1);
		break;
	case RPC_TRUNCATE:
		record_init(record, RECORD_TRUNCATE, 0);
		record->head.value = cpu_to_le64(op->req.offset % DISK_BLOCK);
		break;
	case RPC_PUNCH:
		record_init(record, RECORD_PUNCH, 0);
		record->head.value = cpu_to_le64(punch_end(op));
		break;
	case RPC_ATOMIC:
		describe_atomic(op, record);
		break;
	case RPC_COPY:
		if (op->req.item)
			describe_blocks(op, RECORD_SPAN, op->req.count, record);
		else
			record_init_words(record, RECORD_GENERATION,
					  op->req.words);
		break;
	default:
		describe_blocks(op, RECORD_BLOCKS, op->nr_blocks, record);
	}
}

/* Even a mutation that changes no file raises its client's epoch. */
static void describe(const struct store_op *op, bool changes,
		     struct record *record)
{
	const struct rpc_request *req = &op->req;
	struct disk_record *head = &record->head;

	if (changes)
		describe_change(op, record);
	else
		record_init(record, RECORD_CLIENT, 0);
	head->inode = cpu_to_le64(op->part);
	head->generation = cpu_to_le64(req->generation);
	head->address = cpu_to_le64(op->address);
	head->client = cpu_to_le64(req->origin);
	head->epoch = cpu_to_le32(req->mutation.epoch);
	head->slot = cpu_to_le16(req->mutation.slot);
	head->sequence = cpu_to_le64(req->mutation.sequence);
	head->admitted = cpu_to_le32(req->admitted);
}

static bool inode_has_data(const struct index *index, u64 inode)
{
	const struct index_file *file;

	for (file = index_next_file(index, disk_part(0, inode));
	     file && part_inode(file->node.key) == inode;
	     file = index_file_after(index, file))
		if (file->spans)
			return true;
	return false;
}

static bool frees_data(const struct store_op *op)
{
	const struct index *index = &op->store->catalog.index;
	u64 first = op->address + !!(op->req.offset % DISK_BLOCK);

	if (op->req.type == RPC_DELETE)
		return inode_has_data(index, op->req.inode);
	if (!is_cut(op) ||
	    !index_next_block(index_find(index, op->part), &first))
		return false;
	return op->req.type != RPC_PUNCH || first < punch_end(op);
}

/* On a full disk an append reserves nothing, but can still give a range back. */
static enum journal_spare spare_for(const struct store_op *op, bool changes)
{
	bool adds = is_atomic(op) && op->req.atomic.kind == RPC_ATOMIC_ADD;

	if (changes && (takes_space(op) || adds))
		return JOURNAL_SPARE_ALL;
	return changes && frees_data(op) ? JOURNAL_SPARE_NONE :
					   JOURNAL_SPARE_SOME;
}

static int commit(struct store_op *op, bool changes, enum journal_spare spare)
{
	bool frees = changes && frees_data(op);
	struct record record;
	int ret;

	describe(op, changes, &record);
	ret = store_commit(op->store, &record, spare);
	if (!ret && changes)
		op->extent.count = 0;
	if (!ret && frees)
		store_sync_and_trim(op->store);
	return ret;
}

static void give_space_back(struct store_op *op, enum rpc_status status)
{
	if (!op->extent.count)
		return;
	space_cancel(&op->store->space, op->extent);
	op->store->trim.wanted |= status == RPC_E_NO_SPACE;
	op->extent.count = 0;
}

static void conclude(struct store_op *op, enum rpc_status status)
{
	give_space_back(op, status);
	if (!status && op->insisted)
		settle(op);
	op->store->mutations_may_start = true;
	if (!status && (is_cut(op) || op->req.type == RPC_DELETE))
		store_sync_wait(op);
	else
		store_finish(op, status);
}

/* Returns true if it is to try again, once all free space has been reclaimed. */
static bool starve(struct store_op *op)
{
	struct store *store = op->store;

	if (op->has_starved) {
		log_warn_ratelimited("%s: the disk is full; delete some files",
				     store->path);
		return false;
	}
	give_space_back(op, RPC_E_NO_SPACE);
	op->has_starved = true;
	op->state = STORE_OP_STARVED;
	op->mark = store->journal.end;
	store->mutations_may_start = true;
	if (store->trim.trimmed < op->mark)
		store_sync_and_trim(store);
	return true;
}

/* What the journal holds ahead of its end is then enough for the commit. */
static int make_pending(struct store_op *op)
{
	struct store *store = op->store;
	int ret = 0;

	if (op->req.type != STORE_OFFER)
		ret = journal_reserve(&store->journal,
				      sizeof(struct disk_record),
				      spare_for(op, true));
	if (ret)
		return ret;
	op->state = STORE_OP_PENDING;
	op->mark = store->next_pending_ticket++;
	store->nr_pending++;
	store->mutations_may_start = true;
	store_hand_over(op);
	return 0;
}

/* At the head. A repeated atomic finds what it found the first time. */
static void fetch_word(struct store_op *op, bool is_new)
{
	const struct catalog *catalog = &op->store->catalog;
	struct rpc_request *req = &op->req;
	u64 words[RPC_WORDS];

	index_get_words(&catalog->index, op->part, words);
	req->old = is_new ? words[req->atomic.word] :
			    catalog_result(catalog, req->origin,
					   req->mutation.slot);
	op->result.atomic.old = cpu_to_le64(req->old);
}

void store_mutate_prepared(struct store_op *op, enum rpc_status status)
{
	bool changes = false;

	status = status ?: judge(op, &changes);
	if (!status && is_atomic(op) && !op->req.route)
		fetch_word(op, changes);
	if (!status && changes && op->relay) {
		status = store_io_status(op, make_pending(op));
		if (!status)
			return;
	} else if (!status) {
		status = store_io_status(op, commit(op, changes,
						    spare_for(op, changes)));
	}
	if (status != RPC_E_NO_SPACE || !starve(op))
		conclude(op, status);
}

static bool is_relayed(const struct store_op *op)
{
	return op->state == STORE_OP_PENDING && op->req.type != STORE_OFFER;
}

/* The other members have it. If we cannot, we must not go on as one of them. */
static enum rpc_status commit_pending(struct store_op *op)
{
	struct store *store = op->store;
	int ret;

	if (op->req.type == STORE_OFFER)
		return RPC_OK;
	if (index_is_deleted(&store->catalog.index, op->req.inode))
		return RPC_E_DELETED;
	ret = commit(op, true, JOURNAL_SPARE_NONE);
	if (ret)
		store_fail(store, ret, "record a change");
	return ret ? RPC_E_BUSY : RPC_OK;
}

static bool concerns(const struct store_op *pending, const struct store_op *op)
{
	if (op->req.type == RPC_FENCE)
		return pending->req.chain == op->req.chain &&
		       pending->req.origin == op->req.fenced;
	if (op->req.type != RPC_READ)
		return pending->part == op->part;
	return overlap(pending, op);
}

/* Only for those that were pending when it came. */
static bool has_to_wait(const struct store_op *op)
{
	const struct store_op *other;

	if (!op->store->nr_pending)
		return false;
	list_for_each_entry(other, &op->store->mutations, link)
		if (is_relayed(other) && other->mark < op->mark &&
		    concerns(other, op))
			return true;
	return false;
}

bool store_await_pending(struct store_op *op)
{
	op->mark = op->store->next_pending_ticket;
	if (!has_to_wait(op))
		return false;
	list_add_tail(&op->link, &op->store->pending_waiters);
	return true;
}

static void wake_waiters(struct store *store)
{
	struct store_op *op, *next;

	list_for_each_entry_safe(op, next, &store->pending_waiters, link) {
		if (has_to_wait(op))
			continue;
		list_del_init(&op->link);
		if (store->error || store->is_leaving)
			store_finish(op, RPC_E_BUSY);
		else if (store_is_stale(op))
			store_finish(op, RPC_E_STALE_CHAIN);
		else if (op->req.type == RPC_FENCE)
			store_sync_wait(op);
		else if (op->req.type != RPC_READ)
			store_finish(op, store_query_file(op));
		else if (store_read_start(op))
			store_read_fetch(op, store_ring(store));
	}
}

void store_mutate_resume(struct store_op *op, enum rpc_status status)
{
	struct store *store = op->store;

	store->nr_pending--;
	conclude(op, status ?: commit_pending(op));
	wake_waiters(store);
}

bool store_mutate_lags(const struct store *store, u32 chain, u32 version)
{
	const struct store_op *op;

	list_for_each_entry(op, &store->mutations, link)
		if (is_relayed(op) && op->req.chain == chain &&
		    op->req.chain_version < version)
			break;
	return op;
}

bool store_has_older_pending(struct store *store, u32 chain, u32 version)
{
	bool lags;

	pthread_mutex_lock(&store->lock);
	lags = store_mutate_lags(store, chain, version);
	pthread_mutex_unlock(&store->lock);
	return lags;
}

static void start(struct store_op *op)
{
	bool changes;
	enum rpc_status status = judge(op, &changes);

	op->state = STORE_OP_RUNNING;
	if (status || !changes || is_cut(op) || is_atomic(op) ||
	    op->req.type == RPC_DELETE)
		store_mutate_prepared(op, status);
	else if (op->req.type == RPC_WRITE)
		store_write_start(op);
	else if (op->req.type == RPC_COPY)
		store_write_blocks(op,
				   op->data + op->req.count *
						      sizeof(struct rpc_block));
	else if (op->req.type == STORE_OFFER)
		store_offer_start(op);
	else
		store_mend_start(op);
}

static bool is_in_line(const struct store_op *op)
{
	const struct store_op *earlier;

	list_for_each_entry(earlier, &op->store->mutations, link)
		if (earlier == op || must_wait(op, earlier))
			break;
	return earlier != op;
}

static bool has_room(const struct store_op *op)
{
	const struct store *store = op->store;
	u64 retired = space_nr_waiting(&store->space) * DISK_BLOCK;

	if (op->state == STORE_OP_STARVED && store->trim.trimmed < op->mark)
		return false;
	return !takes_space(op) ||
	       retired <= RETIRED_LIMIT_FACTOR * store->config.retired_bytes;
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
		if (seen >= MUTATION_WINDOW)
			break;
		if (op->state == STORE_OP_PENDING)
			continue;
		if (op->state == STORE_OP_RUNNING) {
			seen++;
		} else if (store->error || store_is_stale(op)) {
			/* What it holds may be what the one before it needs. */
			start(op);
		} else if (is_in_line(op)) {
			/* The line may be behind a pending one. */
			seen += !store->nr_pending;
		} else {
			seen++;
			if (has_room(op))
				start(op);
		}
	}
}

void store_mutate_queue(struct store_op *op)
{
	op->state = STORE_OP_QUEUED;
	op->has_starved = false;
	op->extent.count = 0;
	list_add_tail(&op->link, &op->store->mutations);
	op->store->mutations_may_start = true;
}
