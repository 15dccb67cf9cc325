// SPDX-License-Identifier: GPL-2.0
/*
 * A write's way into new space: read the old blocks that it covers in part,
 * merge, and write whole blocks in one run. No other mutation touches those
 * blocks meanwhile, so their places are safe to read.
 */
#include "user/csd/store_parts.h"
#include "user/util/crc32c.h"

static bool is_checked(const struct store_op *op)
{
	return op->req.flags & RPC_IO_CHECKSUM;
}

static u8 *piece_data(const struct store_op *op, u32 i)
{
	if (!i)
		return op->data;
	return op->data + i * DISK_BLOCK - op->req.offset % DISK_BLOCK;
}

/* Only the first and the last block can be partial. */
static u8 *edge_of(struct store_op *op, u32 i)
{
	return op->edges[i > 0];
}

bool store_write_is_intact(const struct store_op *op)
{
	for (u32 i = 0; is_checked(op) && i < op->nr_blocks; i++) {
		struct piece piece = op_piece(op, op->req.len, i);

		if (crc32c(piece_data(op, i), piece.to - piece.from) !=
		    le32_to_cpu(op->crcs[i]))
			return false;
	}
	return true;
}

/* Turns the old block number @i into the new one, but for its place. */
static enum rpc_status merge_block(struct store_op *op, u32 i)
{
	struct piece piece = op_piece(op, op->req.len, i);
	struct block *block = &op->blocks[i];
	u8 *edge = edge_of(op, i);
	enum rpc_status status;

	if (piece_is_whole(piece)) {
		block->crc = is_checked(op) ? le32_to_cpu(op->crcs[i]) : 0;
	} else {
		status = store_read_settle(op, edge, block, true);
		if (status)
			return status;
		memcpy(edge + piece.from, piece_data(op, i),
		       piece.to - piece.from);
		block->crc = is_checked(op) ? crc32c(edge, DISK_BLOCK) : 0;
	}
	block->len = max_t(u32, block->len, piece.to);
	block->state = is_checked(op) ? BLOCK_CHECKED : BLOCK_UNCHECKED;
	return RPC_OK;
}

static u32 gather_blocks(struct store_op *op)
{
	struct iovec *run = NULL;
	u32 nr_iov = 0;

	for (u32 i = 0; i < op->nr_blocks; i++) {
		struct iovec *next = &op->iov[nr_iov];

		if (!piece_is_whole(op_piece(op, op->req.len, i))) {
			*next = (struct iovec){ edge_of(op, i), DISK_BLOCK };
			nr_iov++;
		} else if (!run) {
			*next = (struct iovec){ piece_data(op, i), DISK_BLOCK };
			run = next;
			nr_iov++;
		} else {
			run->iov_len += DISK_BLOCK;
		}
	}
	return nr_iov;
}

static void data_written(struct ring_call *call)
{
	struct store_op *op = container_of(call, struct store_op, call);
	u64 end = op->extent.place + op->extent.count;
	struct store *store = op->store;
	int error = call->error;

	if (!error && call->bytes != op->extent.count * DISK_BLOCK)
		error = -ENOSPC;
	if (!error)
		store->data_places = max_t(u64, store->data_places, end);
	store_mutate_prepared(op, store_io_status(op, error));
}

/* Gives @count of the blocks a place, and writes @op->iov there. */
static enum rpc_status write_data(struct store_op *op, u32 count, u32 nr_iov)
{
	struct io_uring_sqe request = {};
	struct store *store = op->store;
	int ret;

	ret = space_alloc(&store->space, count, &op->extent);
	if (ret)
		return store_io_status(op, ret);
	for (u32 i = 0, placed = 0; placed < count; i++)
		if (block_has_place(&op->blocks[i]))
			op->blocks[i].place = op->extent.place + placed++;
	io_uring_prep_writev(&request, store->dir.data_fd, op->iov, nr_iov,
			     op->extent.place * DISK_BLOCK);
	ring_call_init(&op->call, data_written);
	ring_add(store_ring(store), &op->call, &request);
	return RPC_OK;
}

void store_write_blocks(struct store_op *op, u8 *data)
{
	enum rpc_status status = RPC_OK;
	u32 count = 0;

	for (u32 i = 0; i < op->req.count; i++)
		count += block_has_place(&op->blocks[i]);
	op->iov[0] = (struct iovec){ data, count * DISK_BLOCK };
	if (count)
		status = write_data(op, count, 1);
	if (status || !count)
		store_mutate_prepared(op, status);
}

static void edges_read(struct ring_call *call)
{
	struct store_op *op = container_of(call, struct store_op, call);
	enum rpc_status status = store_read_status(op);

	for (u32 i = 0; i < op->nr_blocks && !status; i++)
		status = merge_block(op, i);
	if (!status)
		status = write_data(op, op->nr_blocks, gather_blocks(op));
	if (status)
		store_mutate_prepared(op, status);
}

static void read_edge(struct store_op *op, u32 i)
{
	struct piece piece = op_piece(op, op->req.len, i);
	struct block *old = &op->blocks[i];

	if (!piece.from && piece.to >= old->len)
		*old = (struct block){}; /* nothing of it stays */
	else if (block_has_place(old))
		store_read_blocks(op, store_ring(op->store), edge_of(op, i),
				  old->place, 1);
}

void store_write_start(struct store_op *op)
{
	index_get(&op->store->catalog.index, op->part, op->address,
		  op->nr_blocks, op->blocks);
	op->expected_bytes = 0;
	ring_call_init(&op->call, edges_read);
	read_edge(op, 0);
	if (op->nr_blocks > 1)
		read_edge(op, op->nr_blocks - 1);
	if (!op->call.pending)
		edges_read(&op->call);
}
