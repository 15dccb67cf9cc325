/* SPDX-License-Identifier: GPL-2.0 */
/* A server's check of an incoming request. */
#ifndef PROTO_RPC_REQUEST_H
#define PROTO_RPC_REQUEST_H

#include "proto/layout/layout.h"
#include "proto/rpc/cluster.h"
#include "proto/rpc/dedup.h"
#include "proto/rpc/rpc.h"
#include "proto/rpc/word.h"

/* A server knows no layouts, so it allows what any of them could name. */
#define RPC_CHUNK_SIZE_MAX (1U << LAYOUT_CHUNK_SHIFT_MAX)
#define RPC_CHUNKS_MAX (LAYOUT_FILE_SIZE_MAX >> LAYOUT_CHUNK_SHIFT_MIN)

/* A store remembers its highest inode for good, and mounts go on from there. */
#define RPC_INODE_MAX ((1ULL << 48) - 1)

#define RPC_ITEM_MAX ((RPC_CHUNKS_MAX + 1) * (RPC_CHUNK_SIZE_MAX / RPC_IO_MAX))

/* In host order. The fields that its type does not use are zero. */
struct rpc_request {
	u32 type;
	u32 route; /* RPC_RELAYED and RPC_INSISTED, which @type is without */
	u32 size; /* of all but the data */
	u32 data_len;
	u64 origin;
	u64 xid;
	u64 inode;
	u64 generation;
	u64 index;
	u32 chain;
	u32 chain_version;
	u32 offset;
	u32 len;
	u32 flags;
	struct dedup_id mutation;
	u32 admitted; /* the version under which the head took it, if ordered */
	u64 end_index; /* PUNCH */
	u32 end_offset;
	struct word_op atomic; /* ATOMIC */
	u64 old; /* the word before it: the head's to find out */
	u16 chunk_shift; /* SEEK */
	u16 nr_stripes;
	u64 position; /* CHECK */
	u32 loss_epoch;
	u64 fenced; /* FENCE */
	u64 item; /* STAMPS, COPY */
	u64 stamp;
	u64 words[RPC_WORDS];
	u32 count; /* of a COPY's blocks, or of a MERGE's facts */
};

/* It commits on the last member of its chain first, and holds its range. */
static inline bool rpc_is_ordered(u32 type)
{
	return type == RPC_WRITE || type == RPC_TRUNCATE || type == RPC_PUNCH ||
	       type == RPC_ATOMIC;
}

/* It enters its chain at the head, and goes to every active member. */
static inline bool rpc_is_relayable(u32 type)
{
	return rpc_is_ordered(type) || type == RPC_DELETE ||
	       type == RPC_FLUSH || type == RPC_FENCE;
}

/*
 * Check and decode a message of @len bytes, whose first @head_len, a header at
 * least, are at @head. On RPC_OK, @req->size bytes are there. The type, origin
 * and xid are always filled in, for the answer.
 */
enum rpc_status rpc_request_check(struct rpc_request *req, const void *head,
				  u32 head_len, u32 len);

#endif
