// SPDX-License-Identifier: GPL-2.0
#include "proto/rpc/request.h"

static bool decode_file(struct rpc_request *req, const struct rpc_chunk *chunk)
{
	req->inode = le64_to_cpu(chunk->inode);
	req->generation = le64_to_cpu(chunk->generation);
	req->chain = le32_to_cpu(chunk->chain);
	req->chain_version = le32_to_cpu(chunk->chain_version);
	return req->inode <= RPC_INODE_MAX && req->chain < DEDUP_FORGOTTEN;
}

static void decode_admitted(struct rpc_request *req, __le32 admitted)
{
	req->admitted = req->route ? le32_to_cpu(admitted) : req->chain_version;
}

static bool decode_chunk(struct rpc_request *req, const struct rpc_chunk *chunk)
{
	req->index = le64_to_cpu(chunk->index);
	return decode_file(req, chunk) && req->index <= RPC_CHUNKS_MAX;
}

static bool decode_range(struct rpc_request *req, const struct rpc_range *range)
{
	req->offset = le32_to_cpu(range->offset);
	req->len = le32_to_cpu(range->len);
	req->flags = le32_to_cpu(range->flags);
	decode_admitted(req, range->admitted);
	return req->len && req->len <= RPC_IO_MAX &&
	       req->offset <= RPC_CHUNK_SIZE_MAX - req->len &&
	       !(req->flags & ~RPC_IO_CHECKSUM);
}

static bool decode_mutation(struct rpc_request *req,
			    const struct rpc_mutation *mutation)
{
	req->mutation.chain = req->chain;
	req->mutation.epoch = le32_to_cpu(mutation->epoch);
	req->mutation.slot = le32_to_cpu(mutation->slot);
	req->mutation.sequence = le64_to_cpu(mutation->sequence);
	return req->mutation.slot < RPC_SLOTS && req->mutation.sequence &&
	       req->mutation.sequence <= RPC_SEQUENCE_MAX;
}

static bool decode_cut(struct rpc_request *req, const struct rpc_cut *cut)
{
	if (!decode_chunk(req, &cut->chunk))
		return false;
	req->offset = le32_to_cpu(cut->offset);
	decode_admitted(req, cut->admitted);
	return req->offset <= RPC_CHUNK_SIZE_MAX &&
	       decode_mutation(req, &cut->mutation);
}

static bool decode_punch(struct rpc_request *req, const struct rpc_punch *punch)
{
	req->end_index = le64_to_cpu(punch->end.index);
	req->end_offset = le32_to_cpu(punch->end.offset);
	if (!decode_cut(req, &punch->cut) || req->end_index > RPC_CHUNKS_MAX ||
	    req->end_offset > RPC_CHUNK_SIZE_MAX ||
	    (req->offset | req->end_offset) % RPC_BLOCK_SIZE)
		return false;
	return req->index < req->end_index ||
	       (req->index == req->end_index && req->offset <= req->end_offset);
}

static bool decode_atomic(struct rpc_request *req,
			  const struct rpc_atomic *atomic)
{
	req->atomic = (struct word_op){
		.kind = le16_to_cpu(atomic->kind),
		.word = le16_to_cpu(atomic->word),
		.operand = le64_to_cpu(atomic->operand),
		.bound = le64_to_cpu(atomic->bound),
	};
	req->old = req->route ? le64_to_cpu(atomic->old) : 0;
	if (!decode_file(req, &atomic->chunk))
		return false;
	decode_admitted(req, atomic->admitted);
	return word_op_valid(&req->atomic) &&
	       decode_mutation(req, &atomic->mutation);
}

static bool decode_seek(struct rpc_request *req, const struct rpc_seek *seek)
{
	req->offset = le32_to_cpu(seek->offset);
	req->chunk_shift = le16_to_cpu(seek->chunk_shift);
	req->nr_stripes = le16_to_cpu(seek->nr_stripes);
	return decode_chunk(req, &seek->chunk) &&
	       req->chunk_shift >= LAYOUT_CHUNK_SHIFT_MIN &&
	       req->chunk_shift <= LAYOUT_CHUNK_SHIFT_MAX &&
	       req->offset < 1U << req->chunk_shift &&
	       req->nr_stripes <= LAYOUT_STRIPES_MAX;
}

static bool decode_list(struct rpc_request *req, const struct rpc_list *list)
{
	req->inode = le64_to_cpu(list->first_inode);
	req->chain = le32_to_cpu(list->first_chain);
	return req->inode <= RPC_INODE_MAX && req->chain < LAYOUT_CHAINS_MAX &&
	       (req->type == RPC_LIST || !(req->inode % RPC_TOMBSTONES));
}

static bool decode_verify(struct rpc_request *req,
			  const struct rpc_verify *verify)
{
	req->inode = le64_to_cpu(verify->inode);
	req->chain = le32_to_cpu(verify->chain);
	req->index = le64_to_cpu(verify->from.index);
	req->offset = le32_to_cpu(verify->from.offset);
	return req->inode <= RPC_INODE_MAX && req->index <= RPC_CHUNKS_MAX &&
	       req->offset <= RPC_CHUNK_SIZE_MAX &&
	       req->chain < LAYOUT_CHAINS_MAX;
}

static bool decode_fence(struct rpc_request *req, const struct rpc_fence *fence)
{
	req->fenced = le64_to_cpu(fence->origin);
	return decode_file(req, &fence->chunk) && req->fenced;
}

static bool decode_table(struct rpc_request *req, const struct rpc_table *table)
{
	req->data_len = le32_to_cpu(table->len);
	return req->data_len && req->data_len <= RPC_IO_MAX;
}

static bool decode_stamps(struct rpc_request *req,
			  const struct rpc_stamps *stamps)
{
	req->item = le64_to_cpu(stamps->item);
	return decode_file(req, &stamps->chunk) &&
	       req->item <= RPC_ITEM_MAX + 1;
}

static bool decode_copy(struct rpc_request *req, const struct rpc_copy *copy)
{
	u32 len = le32_to_cpu(copy->len);

	req->item = le64_to_cpu(copy->item);
	req->stamp = le64_to_cpu(copy->stamp);
	for (u32 i = 0; i < RPC_WORDS; i++)
		req->words[i] = le64_to_cpu(copy->words[i]);
	req->count = le32_to_cpu(copy->nr_blocks);
	req->data_len = req->count * sizeof(struct rpc_block) + len;
	return decode_file(req, &copy->chunk) &&
	       decode_mutation(req, &copy->mutation) &&
	       req->item <= RPC_ITEM_MAX &&
	       req->count <= (req->item ? RPC_SPAN_BLOCKS : 0) &&
	       len <= req->count * RPC_BLOCK_SIZE;
}

static bool decode_merge(struct rpc_request *req, const struct rpc_merge *merge)
{
	req->count = le32_to_cpu(merge->nr_facts);
	req->data_len = req->count * sizeof(struct rpc_fact);
	return decode_file(req, &merge->chunk) && req->count <= RPC_MERGE_MAX;
}

static bool decode_measure(struct rpc_request *req,
			   const struct rpc_measure *measure)
{
	req->data_len = le32_to_cpu(measure->sent);
	req->len = le32_to_cpu(measure->wanted);
	return req->data_len <= RPC_IO_MAX && req->len <= RPC_IO_MAX &&
	       !(req->data_len && req->len);
}

static bool decode_body(struct rpc_request *req, const void *head)
{
	const struct rpc_write *write = head;
	const struct rpc_read *read = head;
	const struct rpc_file *file = head;
	const struct rpc_check *check = head;
	const struct rpc_cut *cut = head;

	switch (req->type) {
	case RPC_READ:
	case RPC_REPAIR:
		return decode_chunk(req, &read->chunk) &&
		       decode_range(req, &read->range);
	case RPC_WRITE:
		return decode_chunk(req, &write->chunk) &&
		       decode_range(req, &write->range) &&
		       decode_mutation(req, &write->mutation);
	case RPC_FLUSH:
	case RPC_FILE_END:
	case RPC_CONFIRM:
		return decode_file(req, &file->chunk);
	case RPC_FENCE:
		return decode_fence(req, head);
	case RPC_TABLE:
		return decode_table(req, head);
	case RPC_STAMPS:
		return decode_stamps(req, head);
	case RPC_COPY:
		return decode_copy(req, head);
	case RPC_MERGE:
		return decode_merge(req, head);
	case RPC_TRUNCATE:
		return decode_cut(req, cut);
	case RPC_PUNCH:
		return decode_punch(req, head);
	case RPC_ATOMIC:
		return decode_atomic(req, head);
	case RPC_SEEK:
		return decode_seek(req, head);
	case RPC_LIST:
	case RPC_LIST_DELETED:
		return decode_list(req, head);
	case RPC_VERIFY:
		return decode_verify(req, head);
	case RPC_MEASURE:
		return decode_measure(req, head);
	case RPC_CHECK:
		req->position = le64_to_cpu(check->position);
		req->loss_epoch = le32_to_cpu(check->loss_epoch);
		return true;
	case RPC_DELETE:
		return decode_file(req, &cut->chunk) &&
		       decode_mutation(req, &cut->mutation);
	default:
		return true;
	}
}

/* Another version's greeting may have any size, but it starts like ours. */
static bool is_other_version(const struct rpc_hello *hello, u32 head_len)
{
	return head_len >= offsetof(struct rpc_hello, reserved) &&
	       le32_to_cpu(hello->version) != RPC_VERSION;
}

enum rpc_status rpc_request_check(struct rpc_request *req, const void *head,
				  u32 head_len, u32 len)
{
	const struct rpc_hdr *hdr = head;
	u32 type = le32_to_cpu(hdr->type);

	*req = (struct rpc_request){
		.type = type & ~(RPC_RELAYED | RPC_INSISTED),
		.route = type & (RPC_RELAYED | RPC_INSISTED),
		.origin = le64_to_cpu(hdr->origin),
		.xid = le64_to_cpu(hdr->xid),
	};
	req->size = rpc_request_size(req->type);
	if (!req->size || req->route == RPC_INSISTED ||
	    (req->route && !rpc_is_relayable(req->type)))
		return RPC_E_UNKNOWN_TYPE;
	if (req->type == RPC_HELLO && is_other_version(head, head_len))
		return RPC_E_VERSION;
	if (le32_to_cpu(hdr->len) != len || !req->origin ||
	    head_len < req->size || !decode_body(req, head))
		return RPC_E_INVALID;
	if (req->type == RPC_WRITE) {
		req->size += rpc_crcs_size(req->offset, req->len, req->flags);
		req->data_len = req->len;
	}
	if (head_len < req->size || len != req->size + req->data_len)
		return RPC_E_INVALID;
	return RPC_OK;
}
