// SPDX-License-Identifier: GPL-2.0
/* The questions that the index answers alone, each with a bounded effort. */
#include "user/csd/store_parts.h"

/* A search for a hole looks at this many spans, and then says how far it got. */
#define SEEK_SPANS_MAX 1024

static struct rpc_position end_of(const struct index_file *file)
{
	u64 address;
	u32 len = index_last_block(file, &address);

	return disk_position(address, len);
}

static void find_end(struct store_op *op, const struct index_file *file)
{
	op->result.file_end = (struct rpc_file_end_response){
		.end = end_of(file),
		.nr_blocks = cpu_to_le64(file ? file->nr_stored : 0),
	};
}

/* Moves @address along its stripe, and returns true once it is at a hole. */
static bool seek_hole(const struct store_op *op, u64 *address)
{
	const struct index *index = &op->store->catalog.index;
	u32 chunk_blocks = (1U << op->req.chunk_shift) / DISK_BLOCK;

	for (u32 i = 0; i < SEEK_SPANS_MAX; i++) {
		u64 chunk = *address - *address % DISK_CHUNK_BLOCKS;
		u32 run = index_run_length(index, op->part, *address);

		*address += run;
		if (*address >= chunk + chunk_blocks)
			*address = chunk +
				   op->req.nr_stripes * DISK_CHUNK_BLOCKS;
		else if (!run || *address % SPAN_BLOCKS)
			return true;
	}
	return false;
}

static void seek(struct store_op *op, const struct index_file *file)
{
	u64 address = op->address;
	bool found;

	if (op->req.nr_stripes)
		found = seek_hole(op, &address);
	else
		found = index_next_block(file, &address);
	op->result.seek = (struct rpc_seek_response){
		.position = disk_position(address, 0),
		.found = cpu_to_le32(found),
	};
}

enum rpc_status store_query_file(struct store_op *op)
{
	const struct index *index = &op->store->catalog.index;
	const struct index_file *file = index_find(index, op->part);

	if (index_is_deleted(index, op->req.inode))
		return RPC_E_DELETED;
	if (op->req.type == RPC_SEEK)
		seek(op, file);
	else
		find_end(op, file);
	return RPC_OK;
}

void store_query_list(struct store_op *op)
{
	const struct index *index = &op->store->catalog.index;
	const struct index_file *file = index_next_file(index, op->part);
	struct rpc_list_response *list = &op->result.list;
	u32 nr = 0;

	memset(list, 0, sizeof(*list));
	while (file && nr < RPC_LIST_MAX) {
		list->files[nr++] = (struct rpc_stored_file){
			.inode = cpu_to_le64(part_inode(file->node.key)),
			.chain = cpu_to_le32(part_chain(file->node.key)),
			.generation = cpu_to_le64(file->generation),
			.nr_blocks = cpu_to_le64(file->nr_stored),
			.nr_lost = cpu_to_le64(file->nr_lost),
			.end = end_of(file),
		};
		file = index_file_after(index, file);
	}
	list->nr_files = cpu_to_le32(nr);
	list->done = cpu_to_le32(!file);
}

void store_query_tombstones(struct store_op *op)
{
	const struct index *index = &op->store->catalog.index;
	__le64 *deleted = op->result.tombstones.deleted;

	for (u32 i = 0; i < RPC_TOMBSTONES; i += TOMBSTONE_INODES)
		*deleted++ =
			cpu_to_le64(index_tombstones(index, op->req.inode + i));
}
