// SPDX-License-Identifier: GPL-2.0
/*
 * A store's recovery, from real files. An input is a struct setup, a superblock
 * and a journal, whose checksums are put right unless the setup says otherwise.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/fuzz/disk.h"
#include "user/csd/store_parts.h"
#include "user/util/crc32c.h"

#define KEEP_SUPER_CRC 0x1
#define KEEP_LAST_RECORD_CRC 0x2
#define ALL_STABLE 0x4 /* whatever the superblock says */
#define NO_JOURNAL 0x8

#define READ_BLOCKS 4
#define READS_MAX 4
#define SEED_CHAIN 1

struct setup {
	u8 flags;
	u8 data_places;
	u8 first_file_records; /* if not 0, the rest are in a second file */
};

/* Any bloat starts a compaction. */
static const struct store_config config = {
	.retired_bytes = 1 << 20,
	.journal_slack = 64,
};

static struct store_queue *queue;

static const char *journal_name(u64 start)
{
	static char name[32];

	snprintf(name, sizeof(name), DISK_JOURNAL_PREFIX "%016llx", start);
	return name;
}

static void seal(struct record *record, u64 position)
{
	static struct journal journal;

	journal.end = position;
	journal.buffered = 0;
	require(!journal_append(&journal, record));
}

/* Returns the length of the first file. */
static size_t seal_records(u8 *bytes, size_t len, u64 start,
			   const struct setup *setup)
{
	size_t at = 0, first_len = len;
	struct record record;

	for (u32 nr = 1; len - at >= sizeof(record.head); nr++) {
		size_t size;

		memcpy(&record.head, bytes + at, sizeof(record.head));
		size = record_size(&record);
		if (size < sizeof(record.head) || size > sizeof(record) ||
		    size > len - at) {
			record.head.size_inverted = ~record.head.size;
			memcpy(bytes + at, &record.head, sizeof(record.head));
			break;
		}
		if (size == len - at && setup->flags & KEEP_LAST_RECORD_CRC)
			break;
		memcpy(&record, bytes + at, size);
		seal(&record, start + at);
		memcpy(bytes + at, &record, size);
		at += size;
		if (nr == setup->first_file_records)
			first_len = at;
	}
	return first_len;
}

static void write_super(struct disk_super *super, bool with_crc)
{
	struct store_dir dir = { .super = *super };

	scratch_write(DISK_SUPER_NAME, super, sizeof(*super));
	if (!with_crc)
		return;
	dir.super_fd = open(scratch_file(DISK_SUPER_NAME), O_WRONLY);
	require(!store_dir_write_super(&dir));
	close(dir.super_fd);
	*super = dir.super;
}

/* The node behind @node, or the first, from @bucket on. */
static void *next_node(const struct table *table, size_t *bucket, void *node)
{
	struct table_node *next = node;

	if (next)
		next = next->next;
	while (!next && *bucket < table->nr_buckets)
		next = table->buckets[(*bucket)++];
	return next;
}

#define for_each_node(pos, table) \
	for (size_t __i = 0; (pos = next_node(table, &__i, __i ? pos : NULL));)

static u64 digest_node(const struct table_node *node, const void *data,
		       size_t len)
{
	u64 keys[] = { node->key, node->subkey };

	return crc32c_extend(crc32c(keys, sizeof(keys)), data, len);
}

/* Of all that the catalog knows, in whatever order it came. */
static u64 digest(const struct catalog *catalog)
{
	const struct index *index = &catalog->index;
	struct index_tombstones *group;
	struct catalog_client *client;
	struct index_file *file;
	struct index_span *span;
	u64 sum = index->inode_high_water;

	sum += crc32c(catalog->chain_versions, sizeof(catalog->chain_versions));
	for_each_node(client, &catalog->clients)
		sum += digest_node(&client->node, &client->state,
				   sizeof(client->state)) +
		       digest_node(&client->node, client->results,
				   sizeof(client->results));
	for_each_node(group, &index->tombstones)
		sum += digest_node(&group->node, &group->deleted, sizeof(u64));
	for_each_node(file, &index->files)
		sum += digest_node(&file->node, &file->generation,
				   sizeof(u64)) +
		       digest_node(&file->node, file->words,
				   sizeof(file->words));
	for_each_node(span, &index->spans)
		sum += digest_node(&span->node, span->blocks,
				   span->nr_blocks * sizeof(*span->blocks)) +
		       digest_node(&span->node, &span->stamp, sizeof(u64));
	return sum;
}

/* A walk in order meets what the file's counts say. */
static u64 check_file(const struct index *index, const struct index_file *file)
{
	u64 nr_stored = 0, nr_lost = 0, last = 0, claimed;
	struct block block;

	for (u64 at = 0; index_next_block(file, &at); last = at++) {
		index_get(index, file->node.key, at, 1, &block);
		require(block.len);
		nr_stored++;
		nr_lost += block.state == BLOCK_LOST;
	}
	index_last_block(file, &claimed);
	require(claimed == last);
	require(file->nr_stored == nr_stored && file->nr_lost == nr_lost);
	return nr_stored - nr_lost;
}

/* Every block has a place of its own, within the data file. */
static void check_index(const struct store *store, u32 data_places)
{
	const struct index *index = &store->catalog.index;
	u64 nr_blocks = 0, nr_placed = 0;
	struct index_file *file;
	struct index_span *span;
	bool taken[UINT8_MAX + 1] = {};

	for_each_node(span, &index->spans) {
		require(span->nr_blocks && span->nr_blocks <= SPAN_BLOCKS);
		require(span->blocks[span->nr_blocks - 1].len);
		require(span->node.subkey < DISK_ADDRESS_MAX);
		require(part_inode(span->node.key) <= index->inode_high_water);
		for (u32 i = 0; i < span->nr_blocks; i++) {
			const struct block *block = &span->blocks[i];

			require(block->len <= DISK_BLOCK);
			require(block->state <= BLOCK_LOST);
			if (!block_has_place(block))
				continue;
			require(block->place < data_places);
			require(!taken[block->place]);
			taken[block->place] = true;
			nr_placed++;
		}
		nr_blocks += span->nr_blocks;
	}
	require(index->nr_blocks == nr_blocks);
	require(store->space.nr_taken == nr_placed);
	for_each_node(file, &index->files) {
		require(index_next_file(index, file->node.key) == file);
		nr_placed -= check_file(index, file);
	}
	require(!nr_placed);
}

static void note_done(struct store_op *op)
{
	op->done = NULL;
}

static const struct store_op *run_op(struct store *store,
				     struct rpc_request req)
{
	static u8 data[STORE_SCRATCH_SIZE] __attribute__((aligned(4096)));
	static __le32 crcs[READ_BLOCKS];
	static struct store_op op = { .data = data, .crcs = crcs };

	op.done = note_done;
	op.req = req;
	op.req.chain_version = store->catalog.chain_versions[req.chain];
	store_submit(queue, &op);
	store_drain(queue);
	require(!op.done);
	return &op;
}

static void read_span(struct store *store, const struct index_span *span)
{
	u64 address = span->node.subkey + span->nr_blocks - 1;
	struct rpc_request req = {
		.type = RPC_READ,
		.inode = part_inode(span->node.key),
		.chain = part_chain(span->node.key),
		.index = address / DISK_CHUNK_BLOCKS,
		.len = READ_BLOCKS * DISK_BLOCK,
		.flags = RPC_IO_CHECKSUM,
	};
	const struct store_op *op;

	req.offset = address % DISK_CHUNK_BLOCKS / READ_BLOCKS * req.len;
	op = run_op(store, req);
	require(op->status == RPC_E_CORRUPT ||
		(!op->status && op->len && op->len <= req.len));

	req.type = RPC_FILE_END;
	op = run_op(store, req);
	require(op->status == RPC_E_DELETED ||
		(!op->status &&
		 le64_to_cpu(op->result.file_end.end.index) >= req.index));

	req.type = RPC_VERIFY;
	op = run_op(store, req);
	require(op->status == RPC_E_DELETED ||
		(!op->status &&
		 le64_to_cpu(op->result.verify.start.index) == req.index));
}

static void write_new_file(struct store *store)
{
	struct rpc_request req = {
		.type = RPC_WRITE,
		.origin = RPC_EPOCH_FENCED - 1LL,
		.inode = store_inode_high_water(store) + 1,
		.len = 1,
		.mutation = { .epoch = RPC_EPOCH_FENCED - 1,
			      .sequence = RPC_SEQUENCE_MAX },
	};

	if (req.inode && req.inode <= RPC_INODE_MAX)
		require(!run_op(store, req)->status);
}

/* It serves, and knows the same after a compaction and a restart. */
static void check_store(struct store *store, u32 data_places)
{
	u32 loss_epoch = store_loss_epoch(store), nr_reads = 0;
	const struct store_op *op;
	u64 known, start;
	struct index_span *span;

	require(loss_epoch);
	require(!store_add_queue(store, &queue, NULL));
	check_index(store, data_places);
	for_each_node(span, &store->catalog.index.spans)
		if (nr_reads++ < READS_MAX)
			read_span(store, span);
	write_new_file(store);
	check_index(store, data_places + 1);

	op = run_op(store, (struct rpc_request){ .type = RPC_CHECK });
	require(!op->status && !op->result.check.damaged);

	known = digest(&store->catalog);
	require(!store_stop(store, NULL));
	start = store->journal.files[0].start;
	store_close(store);
	if (start > DISK_POSITION_MAX && start < 2 * DISK_POSITION_MAX)
		return; /* a compaction has crossed the limit */

	require(!store_open(scratch_dir(), &config, &store, NULL));
	require(store_loss_epoch(store) == loss_epoch);
	require(digest(&store->catalog) == known);
	store_close(store);
}

void fuzz_store(struct input *in)
{
	size_t len, first_len, stable_len;
	struct disk_super super;
	struct error err = {};
	struct setup setup;
	struct store *store;
	u8 *journal;
	u64 start;
	int ret;

	take(in, &setup, sizeof(setup));
	take(in, &super, sizeof(super));
	len = in->len;
	journal = take_copy(in, len);
	start = le64_to_cpu(super.journal_start);
	if (setup.flags & ALL_STABLE)
		super.journal_stable = cpu_to_le64(start + len);
	first_len = seal_records(journal, len, start, &setup);
	stable_len = min_t(u64, le64_to_cpu(super.journal_stable) - start,
			   first_len);

	scratch_clear();
	write_super(&super, !(setup.flags & KEEP_SUPER_CRC));
	scratch_write(DISK_DATA_NAME, "", 0);
	require(!truncate(scratch_file(DISK_DATA_NAME),
			  setup.data_places * DISK_BLOCK));
	if (!(setup.flags & NO_JOURNAL))
		scratch_write(journal_name(start), journal, first_len);
	if (first_len < len)
		scratch_write(journal_name(start + first_len),
			      journal + first_len, len - first_len);

	ret = explained(store_open(scratch_dir(), &config, &store, &err), &err);
	if (!ret) {
		check_store(store, setup.data_places);
	} else {
		/* What was stable is left for whoever mends it. */
		require(ret == -EBADMSG || ret == -EPROTONOSUPPORT);
		require(scratch_holds(DISK_SUPER_NAME, &super, sizeof(super)));
		require(setup.flags & NO_JOURNAL ||
			scratch_holds(journal_name(start), journal,
				      stable_len));
	}
	free(journal);
}

static void seed_head(struct setup setup, enum disk_state state)
{
	struct disk_super super = {
		.version = cpu_to_le32(DISK_VERSION),
		.state = cpu_to_le32(state),
		.loss_epoch = cpu_to_le32(1),
	};

	memcpy(super.magic, DISK_MAGIC, sizeof(super.magic));
	seed_begin();
	seed_put(&setup, sizeof(setup));
	seed_put(&super, sizeof(super));
}

static void seed_record(enum record_type type, u32 payload_size, u64 value)
{
	bool has_blocks = type == RECORD_BLOCKS || type == RECORD_SPAN;
	struct record record = {};

	record_init(&record, type, payload_size);
	record.head.client = cpu_to_le64(1);
	record.head.sequence = cpu_to_le64(type);
	record.head.inode = cpu_to_le64(disk_part(SEED_CHAIN, 2));
	if (type == RECORD_TRUNCATE)
		record.head.address = cpu_to_le64(1);
	else if (type == RECORD_CHAIN || type == RECORD_FORGET)
		record.head.address = cpu_to_le64(SEED_CHAIN);
	record.head.value = cpu_to_le64(value);
	for (u32 i = 0; has_blocks && i < READ_BLOCKS; i++) {
		struct block block = {
			.place = i,
			.len = DISK_BLOCK,
			.state = i ? BLOCK_CHECKED : BLOCK_UNCHECKED,
		};

		catalog_encode_block(&record.blocks[i], &block);
	}
	if (type == RECORD_WORDS || type == RECORD_RESULTS)
		record.words[0] = cpu_to_le64(value);
	seed_put(&record, record_size(&record));
}

void seed_store(void)
{
	const u32 blocks = READ_BLOCKS * sizeof(struct disk_block);
	const u32 words = RPC_WORDS * sizeof(__le64);

	seed_head((struct setup){ ALL_STABLE, READ_BLOCKS, 0 }, DISK_STOPPED);
	seed_record(RECORD_BLOCKS, blocks, 0);

	seed_head((struct setup){ 0, 1, 0 }, DISK_RUNNING);
	seed_record(RECORD_BLOCKS, blocks, 0);
	seed_record(RECORD_TRUNCATE, 0, 100);

	seed_head((struct setup){ 0, READ_BLOCKS, 0 }, DISK_RUNNING);
	seed_record(RECORD_BLOCKS, blocks, 0);
	seed_record(RECORD_PUNCH, 0, 2);

	seed_head((struct setup){ ALL_STABLE, 0, 0 }, DISK_RUNNING);
	seed_record(RECORD_WORDS, words, 5);
	seed_record(RECORD_RESULTS, sizeof(__le64), 6);

	/* In the middle of a compaction. */
	seed_head((struct setup){ 0, READ_BLOCKS, 1 }, DISK_RUNNING);
	seed_record(RECORD_BLOCKS, blocks, 0);
	seed_record(RECORD_CHAIN, 0, 2);
	seed_record(RECORD_DELETE, 0, 6);

	/* What a replica's catching up leaves. */
	seed_head((struct setup){ ALL_STABLE, READ_BLOCKS, 0 }, DISK_RUNNING);
	seed_record(RECORD_BLOCKS, blocks, 0);
	seed_record(RECORD_FORGET, 0, 0);
	seed_record(RECORD_SPAN, blocks, 7);
	seed_record(RECORD_GENERATION, words, 0);

	seed_head((struct setup){ ALL_STABLE, READ_BLOCKS, 0 }, DISK_RUNNING);
	seed_record(RECORD_SPAN, blocks, 7);
	seed_record(RECORD_DROP, 0, 0);

	seed_head((struct setup){ ALL_STABLE, 0, 0 }, DISK_SYNC_FAILED);
	seed_record(RECORD_CLIENT, RPC_SLOTS * sizeof(__le64), 0);

	seed_head((struct setup){ ALL_STABLE, 1, 0 }, DISK_RUNNING);
	seed_record(RECORD_BLOCKS, sizeof(struct disk_block), 0);
	seed_record(RECORD_DELETE, 0, 1);
}
