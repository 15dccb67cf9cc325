// SPDX-License-Identifier: GPL-2.0
#include "proto/rpc/rpc.h"

#include "proto/rpc/cluster.h"

static const char *const rpc_status_texts[RPC_NR_STATUSES] = {
	[RPC_OK] = "success",
	[RPC_E_INVALID] = "malformed request",
	[RPC_E_UNKNOWN_TYPE] = "unknown request type",
	[RPC_E_VERSION] = "unknown RPC version",
	[RPC_E_NO_HELLO] = "request before the greeting",
	[RPC_E_WRONG_CLUSTER] = "the store belongs to another cluster",
	[RPC_E_WRONG_STORE] = "another store than expected is at this address",
	[RPC_E_STALE_CHAIN] = "stale chain version",
	[RPC_E_STALE_GENERATION] = "stale file generation",
	[RPC_E_STALE_EPOCH] = "stale client epoch",
	[RPC_E_STALE_SEQUENCE] = "stale sequence number",
	[RPC_E_DELETED] = "the file was deleted",
	[RPC_E_CHECKSUM] = "the data sent fails its checksum",
	[RPC_E_CORRUPT] = "the stored data is damaged or missing",
	[RPC_E_NO_SPACE] = "the server's disk is full",
	[RPC_E_IO] = "I/O error on the server's disk",
	[RPC_E_BUSY] = "the server is busy",
	[RPC_E_DENIED] = "the cluster's secret was not proved",
	[RPC_E_FENCED] = "this client was taken for dead, and is fenced",
};

const char *rpc_status_text(u32 status)
{
	if (status >= RPC_NR_STATUSES)
		return "unknown status";
	return rpc_status_texts[status];
}

int rpc_status_errno(u32 status)
{
	switch (status) {
	case RPC_OK:
		return 0;
	case RPC_E_DELETED:
		return -ESTALE;
	case RPC_E_NO_SPACE:
		return -ENOSPC;
	default:
		return -EIO;
	}
}

u32 rpc_request_size(u32 type)
{
	switch (type) {
	case RPC_HELLO:
		return sizeof(struct rpc_hello);
	case RPC_PING:
	case RPC_USAGE:
		return sizeof(struct rpc_hdr);
	case RPC_READ:
	case RPC_REPAIR:
		return sizeof(struct rpc_read);
	case RPC_WRITE:
		return sizeof(struct rpc_write);
	case RPC_FLUSH:
	case RPC_FILE_END:
	case RPC_CONFIRM:
		return sizeof(struct rpc_file);
	case RPC_FENCE:
		return sizeof(struct rpc_fence);
	case RPC_HEARTBEAT:
		return sizeof(struct rpc_heartbeat);
	case RPC_TABLE:
		return sizeof(struct rpc_table);
	case RPC_STAMPS:
		return sizeof(struct rpc_stamps);
	case RPC_SLICE:
		return sizeof(struct rpc_slice);
	case RPC_COPY:
		return sizeof(struct rpc_copy);
	case RPC_MERGE:
		return sizeof(struct rpc_merge);
	case RPC_TRUNCATE:
	case RPC_DELETE:
		return sizeof(struct rpc_cut);
	case RPC_PUNCH:
		return sizeof(struct rpc_punch);
	case RPC_ATOMIC:
		return sizeof(struct rpc_atomic);
	case RPC_SEEK:
		return sizeof(struct rpc_seek);
	case RPC_LIST:
	case RPC_LIST_DELETED:
		return sizeof(struct rpc_list);
	case RPC_VERIFY:
		return sizeof(struct rpc_verify);
	case RPC_CHECK:
		return sizeof(struct rpc_check);
	case RPC_MEASURE:
		return sizeof(struct rpc_measure);
	default:
		return 0;
	}
}

u32 rpc_response_size(u32 request_type)
{
	switch (request_type) {
	case RPC_HELLO:
		return sizeof(struct rpc_hello_response);
	case RPC_READ:
		return sizeof(struct rpc_read_response);
	case RPC_USAGE:
		return sizeof(struct rpc_usage_response);
	case RPC_FILE_END:
		return sizeof(struct rpc_file_end_response);
	case RPC_ATOMIC:
		return sizeof(struct rpc_atomic_response);
	case RPC_SEEK:
		return sizeof(struct rpc_seek_response);
	case RPC_LIST:
		return sizeof(struct rpc_list_response);
	case RPC_LIST_DELETED:
		return sizeof(struct rpc_list_deleted_response);
	case RPC_VERIFY:
		return sizeof(struct rpc_verify_response);
	case RPC_CHECK:
		return sizeof(struct rpc_check_response);
	case RPC_HEARTBEAT:
		return sizeof(struct rpc_heartbeat_response);
	case RPC_STAMPS:
		return sizeof(struct rpc_stamps_response);
	case RPC_SLICE:
		return sizeof(struct rpc_slice_response);
	default:
		return sizeof(struct rpc_response);
	}
}

static int rpc_read_response_check(const struct rpc_read *req,
				   const struct rpc_read_response *rsp,
				   u32 head_len, u32 len)
{
	u32 data_len = le32_to_cpu(rsp->len);
	u32 size = sizeof(*rsp);

	if (data_len > le32_to_cpu(req->range.len) ||
	    rsp->flags != req->range.flags)
		return -EPROTO;
	size += rpc_crcs_size(le32_to_cpu(req->range.offset), data_len,
			      le32_to_cpu(rsp->flags));
	if (size > head_len || size + data_len != len)
		return -EPROTO;
	return size;
}

int rpc_response_check(const struct rpc_hdr *request, const void *head,
		       u32 head_len, u32 len)
{
	const struct rpc_response *rsp = head;
	u32 type = le32_to_cpu(request->type);
	u32 size = sizeof(*rsp);

	if (head_len < size ||
	    le32_to_cpu(rsp->hdr.type) != (type | RPC_RESPONSE) ||
	    rsp->hdr.origin != request->origin)
		return -EPROTO;
	if (!rsp->status)
		size = rpc_response_size(type);
	if (head_len < size)
		return -EPROTO;
	/* To a client, epoch 0 means that nothing waits for a flush. */
	if ((type == RPC_WRITE || type == RPC_ATOMIC) && !rsp->status &&
	    !rsp->loss_epoch)
		return -EPROTO;
	if (type == RPC_READ && !rsp->status)
		return rpc_read_response_check((const void *)request, head,
					       head_len, len);
	if (type == RPC_MEASURE && !rsp->status)
		len -= le32_to_cpu(((const struct rpc_measure *)request)
					   ->wanted);
	return len == size ? (int)size : -EPROTO;
}

u32 rpc_backoff_ms(u32 failures, u32 random)
{
	u32 limit = RPC_BACKOFF_MIN_MS << min_t(u32, failures, 16);

	limit = min_t(u32, limit, RPC_BACKOFF_MAX_MS);
	return limit - random % (limit / 2 + 1);
}
