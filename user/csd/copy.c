// SPDX-License-Identifier: GPL-2.0
/*
 * Whole blocks between replicas. An offer and a copy hold their span, and a mend
 * its blocks, as any mutation does; so the places that they see stay put.
 */
#include "user/csd/store_parts.h"
#include "user/util/crc32c.h"

static_assert(SPAN_BLOCKS == RPC_SPAN_BLOCKS);
static_assert((int)(BLOCK_HOLE) == RPC_BLOCK_HOLE);
static_assert((int)(BLOCK_UNCHECKED) == RPC_BLOCK_UNCHECKED);
static_assert((int)(BLOCK_CHECKED) == RPC_BLOCK_CHECKED);
static_assert((int)(BLOCK_LOST) == RPC_BLOCK_LOST);

static u8 *copy_bytes(const struct store_op *op)
{
	return op->data + op->req.count * sizeof(struct rpc_block);
}

static bool is_damaged(const struct block *block, const u8 *bytes)
{
	return block->state == BLOCK_CHECKED &&
	       crc32c(bytes, DISK_BLOCK) != block->crc;
}

bool store_copy_decode(struct store_op *op)
{
	const struct rpc_block *wire = (const void *)op->data;
	u32 done = op->req.count * sizeof(*wire);

	for (u32 i = 0; i < op->req.count; i++) {
		struct block *block = &op->blocks[i];

		*block = (struct block){
			.crc = le32_to_cpu(wire[i].crc),
			.len = le16_to_cpu(wire[i].len),
			.state = le16_to_cpu(wire[i].state),
		};
		if (block->state > BLOCK_LOST || block->len > DISK_BLOCK ||
		    !block->len != (block->state == BLOCK_HOLE))
			return false;
		op->found_damage |= block->state == BLOCK_LOST;
		if (!block_has_place(block))
			continue;
		if (op->req.data_len - done < DISK_BLOCK ||
		    is_damaged(block, op->data + done))
			return false;
		done += DISK_BLOCK;
	}
	return done == op->req.data_len;
}

/* A damaged block goes as a lost one, which never reads as zeros. */
void store_offer_check(struct store_op *op)
{
	struct rpc_block *wire = (void *)op->data;
	u8 *from = copy_bytes(op), *to = from;

	for (u32 i = 0; i < op->req.count; i++) {
		struct block *block = &op->blocks[i];
		bool was_read = block_has_place(block);

		if (is_damaged(block, from))
			*block = (struct block){ .len = block->len,
						 .state = BLOCK_LOST };
		op->found_damage |= block->state == BLOCK_LOST;
		if (block_has_place(block)) {
			if (to != from)
				memcpy(to, from, DISK_BLOCK);
			to += DISK_BLOCK;
		}
		from += was_read ? DISK_BLOCK : 0;
		wire[i] = (struct rpc_block){
			.crc = cpu_to_le32(block->crc),
			.len = cpu_to_le16(block->len),
			.state = cpu_to_le16(block->state),
		};
	}
	op->req.data_len = to - op->data;
}

static void block_read(struct ring_call *call);

static void read_next_block(struct store_op *op)
{
	u8 *to = copy_bytes(op);

	while (op->next_block < op->req.count &&
	       !block_has_place(&op->blocks[op->next_block]))
		op->next_block++;
	if (op->next_block == op->req.count) {
		store_mutate_prepared(op, RPC_OK);
		return;
	}
	for (u32 i = 0; i < op->next_block; i++)
		to += block_has_place(&op->blocks[i]) ? DISK_BLOCK : 0;
	op->expected_bytes = 0;
	ring_call_init(&op->call, block_read);
	store_read_blocks(op, store_ring(op->store), to,
			  op->blocks[op->next_block].place, 1);
}

static void block_read(struct ring_call *call)
{
	struct store_op *op = container_of(call, struct store_op, call);
	struct block *block = &op->blocks[op->next_block++];

	if (call->error && !store_is_damage(call->error)) {
		store_mutate_prepared(op, RPC_E_BUSY);
		return;
	}
	if (store_read_status(op))
		*block = (struct block){ .len = block->len,
					 .state = BLOCK_LOST };
	read_next_block(op);
}

/* If the disk refuses the span, its blocks are read one by one. */
static void offer_read(struct ring_call *call)
{
	struct store_op *op = container_of(call, struct store_op, call);

	op->next_block = store_read_status(op) ? 0 : op->req.count;
	read_next_block(op);
}

void store_offer_start(struct store_op *op)
{
	const struct index *index = &op->store->catalog.index;
	struct rpc_request *req = &op->req;
	const struct index_span *span;
	u32 count;
	u8 *to;

	span = req->item ? index_find_span(index, op->part, op->address) : NULL;
	req->generation = index_generation(index, op->part);
	index_get_words(index, op->part, req->words);
	req->stamp = span ? span->stamp : 0;
	req->count = span ? span->nr_blocks : 0;
	index_get(index, op->part, op->address, req->count, op->blocks);

	op->expected_bytes = 0;
	ring_call_init(&op->call, offer_read);
	to = copy_bytes(op);
	for (u32 i = 0; i < req->count; i += count ?: 1) {
		count = blocks_in_a_row(&op->blocks[i], req->count - i);
		if (count)
			store_read_blocks(op, store_ring(op->store), to,
					  op->blocks[i].place, count);
		to += count * DISK_BLOCK;
	}
	if (!op->call.pending)
		offer_read(&op->call);
}

void store_mend_start(struct store_op *op)
{
	index_get(&op->store->catalog.index, op->part, op->address,
		  op->nr_blocks, op->blocks);
	for (u32 i = 0; i < op->nr_blocks; i++) {
		if (op->blocks[i].state == BLOCK_HOLE) {
			store_mutate_prepared(op, RPC_E_INVALID);
			return;
		}
		op->blocks[i].state = BLOCK_CHECKED;
		op->blocks[i].crc = le32_to_cpu(op->crcs[i]);
	}
	store_write_blocks(op, op->data);
}
