// SPDX-License-Identifier: GPL-2.0
/* The calls on files: ranges are cut into requests, the rest go by stripe. */
#include "user/client/internal.h"
#include "user/util/crc32c.h"
#include "user/util/log.h"

#define FILE_IO_WINDOW 16
#define DELETE_WINDOW 256
#define BLOCKS_TIMEOUT_MS 2000

struct file_call {
	struct call call;
	const struct client_file *file;
	u32 files_left; /* of a deletion: those behind @file */
	u32 type;
	u64 pos; /* the next byte of a range, or a size */
	u64 left; /* of a range */
	u8 *data;
	const struct word_op *atomic;
	u32 next_stripe;
	u64 result;
	bool hole; /* is what a seek looks for */
	bool found; /* it is at @result, and not just somewhere behind that */
};

static struct file_call *file_call_of(struct call *call)
{
	return container_of(call, struct file_call, call);
}

static int file_begin(struct call *call)
{
	struct file_call *op = file_call_of(call);

	for (u32 i = 0; i <= op->files_left; i++)
		if (!layout_valid(op->file[i].layout, call->client->nr_chains))
			return -EINVAL;
	if (op->pos > LAYOUT_FILE_SIZE_MAX ||
	    op->left > LAYOUT_FILE_SIZE_MAX - op->pos)
		return -EFBIG;
	return 0;
}

static void file_describe(const struct file_call *op, struct request *request,
			  u32 stripe, u64 index)
{
	const struct client_file *file = op->file;

	request->type = op->type;
	request->by_chain = true;
	request->stripe = stripe;
	request->wire.file.chunk = (struct rpc_chunk){
		.inode = cpu_to_le64(file->inode),
		.generation = cpu_to_le64(file->generation),
		.index = cpu_to_le64(index),
		.chain = cpu_to_le32(file->layout->chains[stripe]),
	};
}

static bool file_next_range(struct call *call, struct request *request)
{
	struct file_call *op = file_call_of(call);
	bool checksum = call->client->config.checksum;
	struct layout_extent extent;
	u32 most;

	if (!op->left)
		return false;
	/* Later pieces start on a block, so no block is written in halves. */
	most = RPC_IO_MAX - op->pos % RPC_BLOCK_SIZE;
	layout_map(op->file->layout, op->pos, min_t(u64, op->left, most),
		   &extent);
	file_describe(op, request, extent.stripe, extent.index);
	request->data = op->data;
	request->pos = op->pos;
	request->wire.read.range = (struct rpc_range){
		.offset = cpu_to_le32(extent.offset),
		.len = cpu_to_le32(extent.len),
		.flags = cpu_to_le32(checksum ? RPC_IO_CHECKSUM : 0),
	};
	op->pos += extent.len;
	op->data += extent.len;
	op->left -= extent.len;
	return true;
}

static bool file_next_stripe(struct call *call, struct request *request)
{
	struct file_call *op = file_call_of(call);
	struct layout_extent cut = {};

	if (op->next_stripe == op->file->layout->nr_stripes)
		return false;
	if (op->type == RPC_PUNCH) {
		layout_map(op->file->layout, op->pos + op->left, 1, &cut);
		request->wire.punch.end.index = cpu_to_le64(cut.index);
		request->wire.punch.end.offset = cpu_to_le32(cut.offset);
	}
	if (op->type == RPC_TRUNCATE || op->type == RPC_PUNCH) {
		layout_map(op->file->layout, op->pos, 1, &cut);
		request->wire.cut.offset = cpu_to_le32(cut.offset);
	}
	file_describe(op, request, op->next_stripe++, cut.index);
	return true;
}

static int read_verify(const struct request *request, const __le32 *crcs,
		       const u8 *data, u32 len)
{
	u64 inode = le64_to_cpu(request->wire.read.chunk.inode);
	u32 offset = le32_to_cpu(request->wire.read.range.offset);

	for (u32 done = 0, piece; done < len; done += piece) {
		piece = rpc_piece_len(offset + done, len - done);
		if (crc32c(data + done, piece) == le32_to_cpu(*crcs++))
			continue;
		request->call->client->count[CLIENT_CHECKSUM_ERRORS]++;
		log_error_ratelimited(
			"inode %llu, offset %llu: the data from %s fails its checksum",
			inode, request->pos + done,
			addr_str(&request->peer->store.addr));
		return -EBADMSG;
	}
	return 0;
}

int file_read_reply(struct request *request, const void *head, const void *data)
{
	const struct rpc_read_response *response = head;
	u32 wanted = le32_to_cpu(request->wire.read.range.len);
	u32 len = le32_to_cpu(response->len);

	if (response->flags &&
	    read_verify(request, head + sizeof(*response), data, len))
		return -EBADMSG;
	memcpy(request->data, data, len);
	memset(request->data + len, 0, wanted - len);
	return 0;
}

/* Notes that the store has lost writes of this stripe, if it has. */
static void unflushed_check(struct client_unflushed *unflushed, u32 stripe,
			    const struct rpc_response *response)
{
	u32 before = unflushed->loss_epoch[stripe];

	if (before && before != le32_to_cpu(response->loss_epoch))
		unflushed->lost = true;
}

static int write_reply(struct request *request, const void *head,
		       const void *data)
{
	struct client_unflushed *unflushed =
		file_call_of(request->call)->file->unflushed;
	const struct rpc_response *response = head;

	if (!unflushed)
		return 0;
	unflushed_check(unflushed, request->stripe, response);
	unflushed->loss_epoch[request->stripe] =
		le32_to_cpu(response->loss_epoch);
	unflushed->writes[request->stripe]++;
	return 0;
}

static bool atomic_next(struct call *call, struct request *request)
{
	struct file_call *op = file_call_of(call);

	if (op->next_stripe)
		return false;
	word_op_encode(&request->wire.atomic, op->atomic);
	return file_next_stripe(call, request);
}

static int atomic_reply(struct request *request, const void *head,
			const void *data)
{
	const struct rpc_atomic_response *response = head;

	file_call_of(request->call)->result = le64_to_cpu(response->old);
	return write_reply(request, head, data);
}

static bool flush_next(struct call *call, struct request *request)
{
	struct file_call *op = file_call_of(call);
	const struct client_unflushed *unflushed = op->file->unflushed;
	u32 used = layout_stripes_used(op->file->layout, op->pos);

	while (file_next_stripe(call, request)) {
		if (unflushed)
			request->writes_before =
				unflushed->writes[request->stripe];
		if (request->stripe < used ||
		    (unflushed && unflushed->loss_epoch[request->stripe]))
			return true;
	}
	return false;
}

static int flush_reply(struct request *request, const void *head,
		       const void *data)
{
	struct client_unflushed *unflushed =
		file_call_of(request->call)->file->unflushed;

	if (!unflushed)
		return 0;
	unflushed_check(unflushed, request->stripe, head);
	/* A write that was acknowledged meanwhile may not be covered. */
	if (unflushed->writes[request->stripe] == request->writes_before)
		unflushed->loss_epoch[request->stripe] = 0;
	return 0;
}

static int flush_end(struct call *call, int error)
{
	const struct client_file *file = file_call_of(call)->file;

	if (error || !file->unflushed || !file->unflushed->lost)
		return error;
	file->unflushed->lost = false;
	log_error_ratelimited(
		"inode %llu: a server crashed, and may have lost writes that were not yet flushed",
		file->inode);
	return -EIO;
}

static int file_end_reply(struct request *request, const void *head,
			  const void *data)
{
	const struct rpc_file_end_response *response = head;
	struct file_call *op = file_call_of(request->call);
	u32 shift = op->file->layout->chunk_shift;
	u64 index = le64_to_cpu(response->end.index);
	u32 offset = le32_to_cpu(response->end.offset);

	if (!offset)
		return 0;
	if (index >= LAYOUT_FILE_SIZE_MAX >> shift || offset > 1U << shift)
		return request_nonsense(request);
	op->result = max_t(u64, op->result, (index << shift) + offset);
	return 0;
}

static bool blocks_next(struct call *call, struct request *request)
{
	struct file_call *op = file_call_of(call);

	return op->next_stripe <
		       layout_stripes_used(op->file->layout, op->pos) &&
	       file_next_stripe(call, request);
}

static int blocks_reply(struct request *request, const void *head,
			const void *data)
{
	const struct rpc_file_end_response *response = head;
	u64 nr_blocks = le64_to_cpu(response->nr_blocks);

	if (nr_blocks > LAYOUT_FILE_SIZE_MAX / RPC_BLOCK_SIZE)
		return request_nonsense(request);
	file_call_of(request->call)->result += nr_blocks;
	return 0;
}

/* Each stripe is asked from its first byte at or behind the position. */
static bool seek_next(struct call *call, struct request *request)
{
	struct file_call *op = file_call_of(call);
	const struct layout *layout = op->file->layout;
	u32 shift = layout->chunk_shift;
	u64 chunk = (op->pos >> shift) + op->next_stripe;
	struct layout_extent from;

	request->pos = max_t(u64, op->pos, chunk << shift);
	if (op->next_stripe == layout->nr_stripes ||
	    request->pos >= LAYOUT_FILE_SIZE_MAX)
		return false;
	op->next_stripe++;
	layout_map(layout, request->pos, 1, &from);
	file_describe(op, request, from.stripe, from.index);
	request->wire.seek.offset = cpu_to_le32(from.offset);
	request->wire.seek.chunk_shift = cpu_to_le16(shift);
	if (op->hole)
		request->wire.seek.nr_stripes = cpu_to_le16(layout->nr_stripes);
	return true;
}

static int seek_reply(struct request *request, const void *head,
		      const void *data)
{
	const struct rpc_seek_response *response = head;
	struct file_call *op = file_call_of(request->call);
	u64 index = le64_to_cpu(response->position.index);
	u32 offset = le32_to_cpu(response->position.offset);
	u32 shift = op->file->layout->chunk_shift;
	u64 pos = (index << shift) + offset;

	if ((!response->found && !op->hole) ||
	    index >= LAYOUT_FILE_SIZE_MAX >> shift)
		return 0;
	if (offset >= 1U << shift || pos + RPC_BLOCK_SIZE <= request->pos ||
	    (!response->found && pos <= request->pos))
		return request_nonsense(request);
	if (pos < op->result) {
		op->result = max_t(u64, pos, op->pos);
		op->found = response->found;
	}
	return 0;
}

static bool delete_next(struct call *call, struct request *request)
{
	struct file_call *op = file_call_of(call);

	if (op->files_left && op->next_stripe == op->file->layout->nr_stripes) {
		op->file++;
		op->files_left--;
		op->next_stripe = 0;
	}
	return file_next_stripe(call, request);
}

static const struct call_ops read_ops = {
	.window = FILE_IO_WINDOW,
	.begin = file_begin,
	.next = file_next_range,
	.reply = file_read_reply,
};

static const struct call_ops write_ops = {
	.window = FILE_IO_WINDOW,
	.begin = file_begin,
	.next = file_next_range,
	.reply = write_reply,
};

static const struct call_ops atomic_ops = {
	.window = 1,
	.begin = file_begin,
	.next = atomic_next,
	.reply = atomic_reply,
};

static const struct call_ops flush_ops = {
	.window = LAYOUT_STRIPES_MAX,
	.begin = file_begin,
	.next = flush_next,
	.reply = flush_reply,
	.end = flush_end,
};

static const struct call_ops cut_ops = {
	.window = LAYOUT_STRIPES_MAX,
	.begin = file_begin,
	.next = file_next_stripe,
};

static const struct call_ops delete_ops = {
	.window = DELETE_WINDOW,
	.begin = file_begin,
	.next = delete_next,
};

static const struct call_ops file_end_ops = {
	.window = LAYOUT_STRIPES_MAX,
	.begin = file_begin,
	.next = file_next_stripe,
	.reply = file_end_reply,
};

static const struct call_ops blocks_ops = {
	.window = LAYOUT_STRIPES_MAX,
	.timeout_ms = BLOCKS_TIMEOUT_MS,
	.begin = file_begin,
	.next = blocks_next,
	.reply = blocks_reply,
};

static const struct call_ops seek_ops = {
	.window = LAYOUT_STRIPES_MAX,
	.begin = file_begin,
	.next = seek_next,
	.reply = seek_reply,
};

static int file_run(struct client *client, const struct client_file *file,
		    const struct call_ops *ops, struct file_call *op,
		    struct client_cancel *cancel)
{
	op->call.ops = ops;
	op->call.cancel = cancel;
	op->file = file;
	return client_run(client, &op->call);
}

int client_read(struct client *client, const struct client_file *file,
		void *buf, size_t len, u64 pos, struct client_cancel *cancel)
{
	struct file_call op = {
		.type = RPC_READ,
		.pos = pos,
		.left = len,
		.data = buf,
	};

	return file_run(client, file, &read_ops, &op, cancel);
}

int client_write(struct client *client, const struct client_file *file,
		 const void *buf, size_t len, u64 pos,
		 struct client_cancel *cancel)
{
	struct file_call op = {
		.type = RPC_WRITE,
		.pos = pos,
		.left = len,
		.data = (u8 *)buf,
	};

	return file_run(client, file, &write_ops, &op, cancel);
}

int client_atomic(struct client *client, const struct client_file *file,
		  const struct word_op *atomic, u64 *old,
		  struct client_cancel *cancel)
{
	struct file_call op = { .type = RPC_ATOMIC, .atomic = atomic };
	int ret;

	if (!word_op_valid(atomic))
		return -EINVAL;
	ret = file_run(client, file, &atomic_ops, &op, cancel);
	if (!ret)
		*old = op.result;
	return ret;
}

int client_flush(struct client *client, const struct client_file *file,
		 u64 size, struct client_cancel *cancel)
{
	struct file_call op = { .type = RPC_FLUSH, .pos = size };

	return file_run(client, file, &flush_ops, &op, cancel);
}

int client_truncate(struct client *client, const struct client_file *file,
		    u64 size, struct client_cancel *cancel)
{
	struct file_call op = { .type = RPC_TRUNCATE, .pos = size };

	return file_run(client, file, &cut_ops, &op, cancel);
}

int client_punch(struct client *client, const struct client_file *file,
		 u64 start, u64 end, struct client_cancel *cancel)
{
	struct file_call op = {
		.type = RPC_PUNCH,
		.pos = start,
		.left = end - start,
	};

	if (start > end || (start | end) % RPC_BLOCK_SIZE)
		return -EINVAL;
	return file_run(client, file, &cut_ops, &op, cancel);
}

int client_delete(struct client *client, const struct client_file *files,
		  u32 nr, struct client_cancel *cancel)
{
	struct file_call op = { .type = RPC_DELETE, .files_left = nr - 1 };

	return nr ? file_run(client, files, &delete_ops, &op, cancel) : 0;
}

int client_file_end(struct client *client, const struct client_file *file,
		    u64 *end, struct client_cancel *cancel)
{
	struct file_call op = { .type = RPC_FILE_END };
	int ret = file_run(client, file, &file_end_ops, &op, cancel);

	if (!ret)
		*end = op.result;
	return ret;
}

/* A round ends at a hole, or as far as every stripe is known to have none. */
int client_seek(struct client *client, const struct client_file *file, u64 pos,
		bool hole, u64 *found, struct client_cancel *cancel)
{
	struct file_call op;
	int ret;

	do {
		op = (struct file_call){
			.type = RPC_SEEK,
			.pos = pos,
			.hole = hole,
			.result = LAYOUT_FILE_SIZE_MAX,
			.found = true,
		};
		ret = file_run(client, file, &seek_ops, &op, cancel);
		pos = op.result;
	} while (!ret && !op.found);
	if (!ret)
		*found = pos;
	return ret;
}

int client_file_blocks(struct client *client, const struct client_file *file,
		       u64 size, u64 *blocks)
{
	struct file_call op = { .type = RPC_FILE_END, .pos = size };
	int ret = file_run(client, file, &blocks_ops, &op, NULL);

	if (!ret)
		*blocks = op.result;
	return ret;
}
