/* SPDX-License-Identifier: GPL-2.0 */
/* What every RPC client shares: headers, statuses, pieces and backoff. */
#ifndef PROTO_RPC_RPC_H
#define PROTO_RPC_RPC_H

#include "proto/rpc/wire.h"

#define RPC_BACKOFF_MIN_MS 50U
#define RPC_BACKOFF_MAX_MS 2000U

static inline void rpc_hdr_encode(struct rpc_hdr *hdr, u32 type, u32 len,
				  u64 origin, u64 xid)
{
	hdr->len = cpu_to_le32(len);
	hdr->type = cpu_to_le32(type);
	hdr->origin = cpu_to_le64(origin);
	hdr->xid = cpu_to_le64(xid);
}

/* The length of the first piece of @len bytes at @offset in a chunk. */
static inline u32 rpc_piece_len(u32 offset, u32 len)
{
	return min_t(u32, len, RPC_BLOCK_SIZE - offset % RPC_BLOCK_SIZE);
}

/* The size of the CRCs that go before those bytes under @flags. */
static inline u32 rpc_crcs_size(u32 offset, u32 len, u32 flags)
{
	u32 span = offset % RPC_BLOCK_SIZE + len;

	if (!len || !(flags & RPC_IO_CHECKSUM))
		return 0;
	return DIV_ROUND_UP(span, RPC_BLOCK_SIZE) * sizeof(__le32);
}

/*
 * Without CRCs and data. A request of an unknown type has size 0, and the
 * response to a type with RPC_RELAYED is bare.
 */
u32 rpc_request_size(u32 type);
u32 rpc_response_size(u32 request_type);

/* Any value from the wire is safe here. The errno is negative, or 0. */
const char *rpc_status_text(u32 status);
int rpc_status_errno(u32 status);

/*
 * Check a response against @request, the fixed part of the request that it
 * names. @head is its inline part and @len its whole length. Returns how many
 * of its bytes are not data, all of which are in @head, or -EPROTO.
 */
int rpc_response_check(const struct rpc_hdr *request, const void *head,
		       u32 head_len, u32 len);

/* The pause after @failures failed tries: doubling, and jittered by @random. */
u32 rpc_backoff_ms(u32 failures, u32 random);

#endif
