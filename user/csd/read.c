// SPDX-License-Identifier: GPL-2.0
/*
 * A read works from a copy of its part of the index, so it sees each mutation
 * whole or not at all. While it is on the store's list, no place that it may
 * have copied is reused.
 */
#include "user/csd/store_parts.h"
#include "user/util/crc32c.h"

void store_read_blocks(struct store_op *op, struct ring *ring, u8 *to,
		       u32 place, u32 count)
{
	const struct store_dir *dir = &op->store->dir;
	int fd = op->req.type == RPC_VERIFY ? dir->uncached_fd : dir->data_fd;
	struct io_uring_sqe request = {};

	io_uring_prep_read(&request, fd, to, count * DISK_BLOCK,
			   place * DISK_BLOCK);
	ring_add(ring, &op->call, &request);
	op->expected_bytes += count * DISK_BLOCK;
}

enum rpc_status store_read_status(struct store_op *op)
{
	if (!op->call.error && op->call.bytes != op->expected_bytes)
		return store_corrupt(op, "is missing");
	return store_io_status(op, op->call.error);
}

enum rpc_status store_read_settle(struct store_op *op, u8 *data,
				  const struct block *block, bool verify)
{
	if (block->state == BLOCK_LOST)
		return store_corrupt(op, "is missing");
	if (verify && block->state == BLOCK_CHECKED &&
	    crc32c(data, DISK_BLOCK) != block->crc)
		return store_corrupt(op, "fails its checksum");
	if (block->len < DISK_BLOCK)
		memset(data + block->len, 0, DISK_BLOCK - block->len);
	return RPC_OK;
}

/* A stored CRC that fits the piece is passed on, for the reader to verify. */
static enum rpc_status settle_piece(struct store_op *op, u32 i)
{
	struct piece piece = op_piece(op, op->len, i);
	bool checksum = op->req.flags & RPC_IO_CHECKSUM;
	const struct block *block = &op->blocks[i];
	u8 *data = op->data + i * DISK_BLOCK;
	enum rpc_status status;

	if (checksum && block->state == BLOCK_CHECKED &&
	    block->len == DISK_BLOCK && piece_is_whole(piece)) {
		op->crcs[i] = cpu_to_le32(block->crc);
		return RPC_OK;
	}
	status = store_read_settle(op, data, block, checksum);
	if (checksum && !status)
		op->crcs[i] = cpu_to_le32(crc32c(data + piece.from,
						 piece.to - piece.from));
	return status;
}

enum rpc_status store_read_check(struct store_op *op)
{
	enum rpc_status status = store_read_status(op);

	for (u32 i = 0; i < op->nr_blocks && !status; i++)
		status = settle_piece(op, i);
	return status;
}

static void read_done(struct ring_call *call)
{
	store_finish(container_of(call, struct store_op, call), RPC_OK);
}

static void drop_final_hole(struct store_op *op)
{
	for (op->len = 0; op->nr_blocks; op->nr_blocks--) {
		u32 last = op->nr_blocks - 1;
		struct piece piece = op_piece(op, op->req.len, last);
		u32 end = min_t(u32, piece.to, op->blocks[last].len);

		if (end > piece.from) {
			op->len = last * DISK_BLOCK + end -
				  op->req.offset % DISK_BLOCK;
			return;
		}
	}
}

static bool needs_io(const struct store_op *op)
{
	for (u32 i = 0; i < op->nr_blocks; i++)
		if (block_has_place(&op->blocks[i]))
			return true;
	return false;
}

bool store_read_begin(struct store_op *op, void (*done)(struct ring_call *call))
{
	struct store *store = op->store;

	ring_call_init(&op->call, done);
	op->expected_bytes = 0;
	if (!needs_io(op)) {
		store_finish(op, RPC_OK);
		return false;
	}
	op->mark = store->next_read_ticket++;
	list_add_tail(&op->link, &store->reads);
	return true;
}

bool store_read_start(struct store_op *op)
{
	const struct index *index = &op->store->catalog.index;

	index_get(index, op->part, op->address, op->nr_blocks, op->blocks);
	drop_final_hole(op);
	if (!op->len && index_is_deleted(index, op->req.inode)) {
		store_finish(op, RPC_E_DELETED);
		return false;
	}
	return store_read_begin(op, read_done);
}

void store_read_fetch(struct store_op *op, struct ring *ring)
{
	u32 count;

	for (u32 i = 0; i < op->nr_blocks; i += count ?: 1) {
		count = blocks_in_a_row(&op->blocks[i], op->nr_blocks - i);
		if (count)
			store_read_blocks(op, ring, op->data + i * DISK_BLOCK,
					  op->blocks[i].place, count);
	}
}
