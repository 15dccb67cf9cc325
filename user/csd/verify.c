// SPDX-License-Identifier: GPL-2.0
/*
 * A verification is a read of one span that bypasses the page cache, and whose
 * data stays here. If the disk refuses it, the blocks are read one by one.
 */
#include "user/csd/store_parts.h"
#include "user/util/crc32c.h"
#include "user/util/log.h"

static_assert(SPAN_BLOCKS <= RPC_VERIFY_BLOCKS);

static bool was_read(const struct store_op *op)
{
	return !op->call.error && op->call.bytes == op->expected_bytes;
}

static void block_read(struct ring_call *call);

static void read_next_block(struct store_op *op)
{
	while (op->next_block < op->nr_blocks &&
	       !block_has_place(&op->blocks[op->next_block]))
		op->next_block++;
	if (op->next_block == op->nr_blocks) {
		store_finish(op, RPC_OK);
		return;
	}
	ring_call_init(&op->call, block_read);
	op->expected_bytes = 0;
	store_read_blocks(op, store_ring(op->store),
			  op->data + op->next_block * DISK_BLOCK,
			  op->blocks[op->next_block].place, 1);
}

/* Bad sectors are slow, and no sync can end behind an old read. */
static void renew_ticket(struct store_op *op)
{
	struct store *store = op->store;

	index_get(&store->catalog.index, op->part, op->address + op->next_block,
		  op->nr_blocks - op->next_block, op->blocks + op->next_block);
	op->mark = store->next_read_ticket++;
	list_move_tail(&op->link, &store->reads);
}

static void block_read(struct ring_call *call)
{
	struct store_op *op = container_of(call, struct store_op, call);

	if (call->error && !store_is_damage(call->error)) {
		store_finish(op, store_io_status(op, call->error));
		return;
	}
	if (!was_read(op))
		op->blocks[op->next_block].state = BLOCK_LOST;
	op->next_block++;
	renew_ticket(op);
	read_next_block(op);
}

static void span_read(struct ring_call *call)
{
	struct store_op *op = container_of(call, struct store_op, call);

	op->next_block = was_read(op) ? op->nr_blocks : 0;
	read_next_block(op);
}

bool store_verify_start(struct store_op *op)
{
	const struct index *index = &op->store->catalog.index;
	const struct index_file *file = index_find(index, op->part);
	struct rpc_verify_response *result = &op->result.verify;
	u64 next;

	if (index_is_deleted(index, op->req.inode)) {
		store_finish(op, RPC_E_DELETED);
		return false;
	}
	op->nr_blocks = 0;
	if (index_next_block(file, &op->address))
		op->nr_blocks = SPAN_BLOCKS - op->address % SPAN_BLOCKS;
	index_get(index, op->part, op->address, op->nr_blocks, op->blocks);
	op->stamp = index_stamp(index, op->part, op->address);

	next = op->address + op->nr_blocks;
	memset(result, 0, sizeof(*result));
	result->done = cpu_to_le32(!index_next_block(file, &next));
	result->start = disk_position(op->address, 0);
	result->next = disk_position(next, 0);
	return store_read_begin(op, span_read);
}

void store_verify_check(struct store_op *op)
{
	struct rpc_verify_response *result = &op->result.verify;
	u32 nr_checked = 0, nr_unchecked = 0, nr_damaged = 0;

	for (u32 i = 0; i < op->nr_blocks; i++) {
		const struct block *block = &op->blocks[i];
		const u8 *data = op->data + i * DISK_BLOCK;

		if (block->state == BLOCK_UNCHECKED) {
			nr_unchecked++;
		} else if (block->state == BLOCK_CHECKED &&
			   crc32c(data, DISK_BLOCK) == block->crc) {
			nr_checked++;
		} else if (block->state != BLOCK_HOLE) {
			result->damaged[i / 8] |= 1U << i % 8;
			nr_damaged++;
		}
	}
	result->nr_checked = cpu_to_le32(nr_checked);
	result->nr_unchecked = cpu_to_le32(nr_unchecked);
	op->found_damage = nr_damaged;
	if (nr_damaged)
		log_error_ratelimited(
			"%s: inode %llu, chunk %llu: %u blocks are damaged or missing; check the disk, and restore the file",
			op->store->path, op->req.inode,
			op->address / DISK_CHUNK_BLOCKS, nr_damaged);
}
