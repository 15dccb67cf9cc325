// SPDX-License-Identifier: GPL-2.0
/*
 * The server's check of a request, and both clients' check of a response. An
 * input gives the length of the message and of its inline part, and then the
 * bytes, which zeros follow.
 */
#include "proto/rio/wire.h"
#include "proto/rpc/request.h"
#include "tests/fuzz/fuzz.h"
#include "user/csd/store.h"

#define SEED_LEN 5000

static const struct kind {
	u32 type;
	u32 request_size;
	u32 response_size;
} kinds[] = {
	{ RPC_HELLO, sizeof(struct rpc_hello),
	  sizeof(struct rpc_hello_response) },
	{ RPC_PING, sizeof(struct rpc_hdr), sizeof(struct rpc_response) },
	{ RPC_READ, sizeof(struct rpc_read), sizeof(struct rpc_read_response) },
	{ RPC_WRITE, sizeof(struct rpc_write), sizeof(struct rpc_response) },
	{ RPC_FLUSH, sizeof(struct rpc_file), sizeof(struct rpc_response) },
	{ RPC_TRUNCATE, sizeof(struct rpc_cut), sizeof(struct rpc_response) },
	{ RPC_DELETE, sizeof(struct rpc_cut), sizeof(struct rpc_response) },
	{ RPC_USAGE, sizeof(struct rpc_hdr),
	  sizeof(struct rpc_usage_response) },
	{ RPC_FILE_END, sizeof(struct rpc_file),
	  sizeof(struct rpc_file_end_response) },
	{ RPC_PUNCH, sizeof(struct rpc_punch), sizeof(struct rpc_response) },
	{ RPC_SEEK, sizeof(struct rpc_seek), sizeof(struct rpc_seek_response) },
	{ RPC_LIST, sizeof(struct rpc_list), sizeof(struct rpc_list_response) },
	{ RPC_LIST_DELETED, sizeof(struct rpc_list),
	  sizeof(struct rpc_list_deleted_response) },
	{ RPC_VERIFY, sizeof(struct rpc_verify),
	  sizeof(struct rpc_verify_response) },
	{ RPC_CHECK, sizeof(struct rpc_check),
	  sizeof(struct rpc_check_response) },
	{ RPC_FENCE, sizeof(struct rpc_fence), sizeof(struct rpc_response) },
	{ RPC_REPAIR, sizeof(struct rpc_read), sizeof(struct rpc_response) },
	{ RPC_HEARTBEAT, sizeof(struct rpc_heartbeat),
	  sizeof(struct rpc_heartbeat_response) },
	{ RPC_TABLE, sizeof(struct rpc_table), sizeof(struct rpc_response) },
	{ RPC_CONFIRM, sizeof(struct rpc_file), sizeof(struct rpc_response) },
	{ RPC_STAMPS, sizeof(struct rpc_stamps),
	  sizeof(struct rpc_stamps_response) },
	{ RPC_COPY, sizeof(struct rpc_copy), sizeof(struct rpc_response) },
	{ RPC_MERGE, sizeof(struct rpc_merge), sizeof(struct rpc_response) },
	{ RPC_SLICE, sizeof(struct rpc_slice),
	  sizeof(struct rpc_slice_response) },
	{ RPC_ATOMIC, sizeof(struct rpc_atomic),
	  sizeof(struct rpc_atomic_response) },
	{ RPC_MEASURE, sizeof(struct rpc_measure),
	  sizeof(struct rpc_response) },
};

struct message {
	void *head;
	u32 head_len;
	u32 len;
};

/* Returns false for what the transport would not deliver. */
static bool take_message(struct input *in, struct message *msg)
{
	__le32 len;

	msg->head_len = take_u16(in);
	msg->len = msg->head_len + take_u32(in);
	if (msg->head_len < RIO_MSG_HDR_SIZE ||
	    msg->head_len > RIO_IMMEDIATE_MAX || msg->len < msg->head_len ||
	    msg->len > RIO_MSG_MAX)
		return false;
	msg->head = take_copy(in, msg->head_len);
	len = cpu_to_le32(msg->len);
	memcpy(msg->head, &len, sizeof(len));
	return true;
}

static void seed_message(const void *fixed, u32 fixed_size, u32 crcs_size,
			 u32 data_len)
{
	seed_u16(fixed_size + crcs_size);
	seed_u32(data_len);
	seed_put(fixed, fixed_size);
}

/* Counts the pieces one by one, as the data's receiver does. */
static u32 crcs_size(u32 offset, u32 len, u32 flags)
{
	u32 nr = 0;

	for (u32 done = 0; done < len; nr++)
		done += rpc_piece_len(offset + done, len - done);
	require(nr <= RPC_PIECES_MAX);
	return flags & RPC_IO_CHECKSUM ? nr * sizeof(__le32) : 0;
}

static const struct kind *kind_of(u32 type)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (kinds[i].type == type)
			return &kinds[i];
	return NULL;
}

static void check_data_len(const struct rpc_request *req)
{
	switch (req->type) {
	case RPC_TABLE:
		require(req->data_len - 1 < CHAIN_TABLE_SIZE_MAX);
		break;
	case RPC_COPY:
		require(req->count <= SPAN_BLOCKS &&
			req->data_len >=
				req->count * sizeof(struct rpc_block) &&
			req->data_len <= STORE_COPY_SIZE_MAX);
		require(item_address(req->item) <=
			DISK_ADDRESS_MAX - SPAN_BLOCKS);
		break;
	case RPC_MEASURE:
		require(req->data_len <= (req->len ? 0 : RPC_IO_MAX));
		break;
	case RPC_MERGE:
		require(req->count <= RPC_MERGE_MAX &&
			req->data_len == req->count * sizeof(struct rpc_fact));
		break;
	default:
		require(req->data_len ==
			(req->type == RPC_WRITE ? req->len : 0));
	}
}

/* What the store takes for granted. */
static void check_request(const struct rpc_request *req,
			  const struct message *msg)
{
	bool writes = req->type == RPC_WRITE;
	u32 size = kind_of(req->type)->request_size;

	require(req->origin && req->inode <= RPC_INODE_MAX);
	require(req->chain < LAYOUT_CHAINS_MAX && req->index <= RPC_CHUNKS_MAX);
	require(req->mutation.slot < RPC_SLOTS);
	require((u64)req->offset + req->len <= RPC_CHUNK_SIZE_MAX);
	require(req->len <= RPC_IO_MAX && !(req->flags & ~RPC_IO_CHECKSUM));
	require(store_read_room(req) / DISK_BLOCK <= RPC_PIECES_MAX);
	require(req->type == RPC_MEASURE ||
		!!req->len == (writes || req->type == RPC_READ ||
			       req->type == RPC_REPAIR));
	require(!!req->mutation.sequence ==
		(writes || req->type == RPC_TRUNCATE ||
		 req->type == RPC_PUNCH || req->type == RPC_DELETE ||
		 req->type == RPC_COPY || req->type == RPC_ATOMIC));
	require(req->atomic.word < RPC_WORDS && (req->route || !req->old));
	require(word_op_valid(&req->atomic) == (req->type == RPC_ATOMIC));
	require(req->mutation.sequence <= RPC_SEQUENCE_MAX);
	if (req->type == RPC_PUNCH) {
		u64 end = disk_address(req->end_index, req->end_offset);

		require(disk_address(req->index, req->offset) <= end);
		require(end <= DISK_ADDRESS_MAX);
	}
	if (req->type == RPC_SEEK)
		require(req->offset < 1U << req->chunk_shift &&
			1U << req->chunk_shift <= RPC_CHUNK_SIZE_MAX);

	if (writes)
		size += crcs_size(req->offset, req->len, req->flags);
	require(req->size == size && size <= msg->head_len);
	require(msg->len - size == req->data_len);
	check_data_len(req);
}

static void fuzz_request(struct input *in)
{
	struct rpc_request req, again;
	const struct rpc_hdr *hdr;
	enum rpc_status status;
	struct message msg;

	if (!take_message(in, &msg))
		return;
	hdr = msg.head;
	status = rpc_request_check(&req, msg.head, msg.head_len, msg.len);
	require((req.type | req.route) == le32_to_cpu(hdr->type) &&
		req.origin == le64_to_cpu(hdr->origin) &&
		req.xid == le64_to_cpu(hdr->xid));
	require((status == RPC_E_UNKNOWN_TYPE) ==
		(!kind_of(req.type) ||
		 (req.route &&
		  !(req.route & RPC_RELAYED && rpc_is_relayable(req.type)))));
	if (!status) {
		check_request(&req, &msg);
		/* It does not matter how much of the data is inline. */
		require(!rpc_request_check(&again, msg.head, req.size,
					   msg.len));
		require(rpc_request_check(&again, msg.head, req.size,
					  msg.len + 1));
	}
	free(msg.head);
}

static void seed_request(void)
{
	const struct rpc_mutation mutation = { .sequence = cpu_to_le64(1) };
	const struct rpc_range range = {
		.offset = cpu_to_le32(RPC_CHUNK_SIZE_MAX - SEED_LEN),
		.len = cpu_to_le32(SEED_LEN),
		.flags = cpu_to_le32(RPC_IO_CHECKSUM),
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		u32 type = kinds[i].type;
		u32 len = type == RPC_WRITE ? SEED_LEN : 0;
		union {
			struct rpc_write write;
			struct rpc_hello hello;
			struct rpc_punch punch;
			struct rpc_atomic atomic;
			struct rpc_seek seek;
			struct rpc_copy longest;
		} wire;

		memset(&wire, 0, sizeof(wire));
		if (type == RPC_READ || type == RPC_WRITE ||
		    type == RPC_REPAIR) {
			wire.write.range = range;
			wire.write.mutation = mutation;
		}
		rpc_hdr_encode(&wire.write.hdr, type, 0, 1, 1);
		if (type == RPC_HELLO)
			wire.hello.version = cpu_to_le32(RPC_VERSION);
		if (type == RPC_TRUNCATE || type == RPC_PUNCH ||
		    type == RPC_DELETE || type == RPC_COPY ||
		    type == RPC_ATOMIC)
			wire.punch.cut.mutation = mutation;
		if (type == RPC_ATOMIC)
			wire.atomic.kind = cpu_to_le16(RPC_ATOMIC_CAS);
		if (type == RPC_SEEK)
			wire.seek.chunk_shift =
				cpu_to_le16(LAYOUT_CHUNK_SHIFT_MAX);
		seed_begin();
		seed_message(&wire, kinds[i].request_size,
			     crcs_size(le32_to_cpu(range.offset), len,
				       RPC_IO_CHECKSUM),
			     len);
	}
}

/* A client copies @size bytes, and takes the rest into the read's buffer. */
static void check_response(const struct kind *kind, const struct rpc_read *read,
			   const struct message *msg, u32 size)
{
	const struct rpc_read_response *response = msg->head;
	u32 expected = kind->response_size, data_len = 0, status;

	require(size <= msg->head_len);
	require(le32_to_cpu(response->rsp.hdr.type) ==
		(kind->type | RPC_RESPONSE));
	require(response->rsp.hdr.origin == read->hdr.origin);
	status = le32_to_cpu(response->rsp.status);
	require(rpc_status_text(status));
	require(status ? rpc_status_errno(status) < 0 :
			 !rpc_status_errno(status));
	/* To a client, 0 means that there is nothing to flush. */
	require(status ||
		(kind->type != RPC_WRITE && kind->type != RPC_ATOMIC) ||
		response->rsp.loss_epoch);

	if (status) {
		expected = sizeof(struct rpc_response);
	} else if (kind->type == RPC_MEASURE) {
		data_len =
			le32_to_cpu(((const struct rpc_measure *)read)->wanted);
	} else if (kind->type == RPC_READ) {
		data_len = le32_to_cpu(response->len);
		require(data_len <= le32_to_cpu(read->range.len));
		expected += crcs_size(le32_to_cpu(read->range.offset), data_len,
				      le32_to_cpu(read->range.flags));
	}
	require(size == expected && msg->len - size == data_len);
}

static void fuzz_response(struct input *in)
{
	const struct kind *kind = &kinds[take_u8(in) % ARRAY_SIZE(kinds)];
	struct rpc_read read = {};
	struct input fixed = { (const u8 *)&read, sizeof(read) };
	struct message msg;
	void *request;
	int size;

	rpc_hdr_encode(&read.hdr, kind->type, kind->request_size, 1, 1);
	read.range.offset = cpu_to_le32(take_u16(in));
	read.range.len = cpu_to_le32(take_u32(in) % RPC_IO_MAX ?: RPC_IO_MAX);
	read.range.flags = cpu_to_le32(take_u8(in) & RPC_IO_CHECKSUM);
	memcpy((u8 *)&read + offsetof(struct rpc_measure, wanted),
	       &read.range.offset, sizeof(__le32));
	if (!take_message(in, &msg))
		return;
	request = take_copy(&fixed, kind->request_size);

	size = rpc_response_check(request, msg.head, msg.head_len, msg.len);
	if (size != -EPROTO)
		check_response(kind, &read, &msg, size);
	free(request);
	free(msg.head);
}

static void seed_response(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		u32 len = kinds[i].type == RPC_READ ? SEED_LEN : 0;
		union {
			struct rpc_stamps_response longest;
			struct rpc_read_response read;
		} wire = {};

		rpc_hdr_encode(&wire.read.rsp.hdr, kinds[i].type | RPC_RESPONSE,
			       0, 1, 1);
		wire.read.rsp.loss_epoch = cpu_to_le32(1);
		wire.read.len = cpu_to_le32(len);
		wire.read.flags = cpu_to_le32(RPC_IO_CHECKSUM);
		seed_begin();
		seed_u8(i);
		seed_u16(0);
		seed_u32(len);
		seed_u8(RPC_IO_CHECKSUM);
		seed_message(&wire, kinds[i].response_size,
			     crcs_size(0, len, RPC_IO_CHECKSUM), len);
	}
}

const struct fuzz_part fuzz_parts[] = {
	{ "request", fuzz_request, seed_request },
	{ "response", fuzz_response, seed_response },
	{},
};
