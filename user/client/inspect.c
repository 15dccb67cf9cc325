// SPDX-License-Identifier: GPL-2.0
/* The calls on the contents of one store. Each runs one request at a time. */
#include "proto/rpc/request.h"
#include "user/client/internal.h"

struct inspect_call {
	struct call call;
	u32 store;
	u32 type;
	union request_wire wire;
	bool pinned; /* it names a chain */
	bool asked;
	void *result;
};

static struct inspect_call *inspect_call_of(struct call *call)
{
	return container_of(call, struct inspect_call, call);
}

static int inspect_begin(struct call *call)
{
	struct inspect_call *op = inspect_call_of(call);
	const struct client *client = call->client;

	if (op->pinned &&
	    le32_to_cpu(op->wire.file.chunk.chain) >= client->nr_chains)
		return -EINVAL;
	return op->store < client->nr_stores && client->stores[op->store] ?
		       0 :
		       -ENXIO;
}

static bool inspect_next(struct call *call, struct request *request)
{
	struct inspect_call *op = inspect_call_of(call);

	if (op->asked)
		return false;
	op->asked = true;
	request->type = op->type;
	request->wire = op->wire;
	request->by_chain = op->pinned;
	request->pinned = op->pinned;
	request->peer = call->client->stores[op->store];
	return true;
}

static int inspect_run(struct client *client, struct inspect_call *op,
		       int (*reply)(struct request *request, const void *head,
				    const void *data),
		       struct client_cancel *cancel)
{
	const struct call_ops ops = {
		.window = 1,
		.begin = inspect_begin,
		.next = inspect_next,
		.reply = reply,
	};

	op->asked = false;
	op->call = (struct call){ .ops = &ops, .cancel = cancel };
	return client_run(client, &op->call);
}

static bool decode_position(struct client_position *position,
			    const struct rpc_position *wire)
{
	position->index = le64_to_cpu(wire->index);
	position->offset = le32_to_cpu(wire->offset);
	return position->index <= RPC_CHUNKS_MAX + 1 &&
	       position->offset <= RPC_CHUNK_SIZE_MAX;
}

static int list_reply(struct request *request, const void *head,
		      const void *data)
{
	struct client_listing *listing = inspect_call_of(request->call)->result;
	const struct rpc_list_response *response = head;
	u32 nr_files = le32_to_cpu(response->nr_files);
	u32 next_chain = listing->next_chain;
	u64 next = listing->next;

	if (nr_files > RPC_LIST_MAX || (!nr_files && !response->done))
		return request_nonsense(request);
	for (u32 i = 0; i < nr_files; i++) {
		const struct rpc_stored_file *wire = &response->files[i];
		struct client_stored_file *file = &listing->files[i];

		file->inode = le64_to_cpu(wire->inode);
		file->chain = le32_to_cpu(wire->chain);
		file->generation = le64_to_cpu(wire->generation);
		file->nr_blocks = le64_to_cpu(wire->nr_blocks);
		file->nr_lost = le64_to_cpu(wire->nr_lost);
		if (file->inode < next || file->inode > RPC_INODE_MAX ||
		    (file->inode == next && file->chain < next_chain) ||
		    file->chain >= DEDUP_FORGOTTEN ||
		    !decode_position(&file->end, &wire->end))
			return request_nonsense(request);
		next = file->inode;
		next_chain = file->chain + 1;
	}
	listing->next = next;
	listing->next_chain = next_chain;
	listing->done = response->done;
	listing->nr_files = nr_files;
	return 0;
}

int client_store_list(struct client *client, u32 store,
		      struct client_listing *listing,
		      struct client_cancel *cancel)
{
	struct inspect_call op = {
		.store = store,
		.type = RPC_LIST,
		.wire.list.first_inode = cpu_to_le64(listing->next),
		.wire.list.first_chain = cpu_to_le32(listing->next_chain),
		.result = listing,
	};

	listing->nr_files = 0;
	return inspect_run(client, &op, list_reply, cancel);
}

static int tombstones_reply(struct request *request, const void *head,
			    const void *data)
{
	const struct rpc_list_deleted_response *response = head;
	u64 *deleted = inspect_call_of(request->call)->result;

	for (u32 i = 0; i < ARRAY_SIZE(response->deleted); i++)
		deleted[i] = le64_to_cpu(response->deleted[i]);
	return 0;
}

int client_store_tombstones(struct client *client, u32 store, u64 first,
			    u64 deleted[RPC_TOMBSTONES / 64],
			    struct client_cancel *cancel)
{
	struct inspect_call op = {
		.store = store,
		.type = RPC_LIST_DELETED,
		.wire.list.first_inode = cpu_to_le64(first),
		.result = deleted,
	};

	if (first % RPC_TOMBSTONES)
		return -EINVAL;
	return inspect_run(client, &op, tombstones_reply, cancel);
}

static void decode_damage(struct client_verification *result,
			  struct client_position start, const u8 *bitmap)
{
	struct client_damage *range = NULL;

	result->nr_damaged = 0;
	result->nr_ranges = 0;
	for (u32 i = 0; i < RPC_VERIFY_BLOCKS; i++) {
		if (!(bitmap[i / 8] >> i % 8 & 1)) {
			range = NULL;
			continue;
		}
		if (!range) {
			range = &result->ranges[result->nr_ranges++];
			*range = (struct client_damage){ .start = start };
			range->start.offset += i * RPC_BLOCK_SIZE;
		}
		range->len += RPC_BLOCK_SIZE;
		result->nr_damaged++;
	}
}

static bool is_before(struct client_position a, struct client_position b)
{
	return a.index < b.index || (a.index == b.index && a.offset < b.offset);
}

static int verify_reply(struct request *request, const void *head,
			const void *data)
{
	struct client_verification *result =
		inspect_call_of(request->call)->result;
	const struct rpc_verify_response *response = head;
	struct client_position start, next;

	if (!decode_position(&start, &response->start) ||
	    !decode_position(&next, &response->next) ||
	    (!response->done && !is_before(result->next, next)))
		return request_nonsense(request);
	result->next = next;
	result->done = response->done;
	result->nr_checked = le32_to_cpu(response->nr_checked);
	result->nr_unchecked = le32_to_cpu(response->nr_unchecked);
	decode_damage(result, start, response->damaged);
	return 0;
}

int client_store_verify(struct client *client, u32 store, u64 inode,
			struct client_verification *verification,
			struct client_cancel *cancel)
{
	struct inspect_call op = {
		.store = store,
		.type = RPC_VERIFY,
		.wire.verify = {
			.inode = cpu_to_le64(inode),
			.chain = cpu_to_le32(verification->chain),
			.from.index = cpu_to_le64(verification->next.index),
			.from.offset = cpu_to_le32(verification->next.offset),
		},
		.result = verification,
	};

	return inspect_run(client, &op, verify_reply, cancel);
}

static bool stamp_is_before(const struct client_stamp *a,
			    const struct client_stamp *b)
{
	return a->inode < b->inode ||
	       (a->inode == b->inode && a->item < b->item);
}

static int stamps_reply(struct request *request, const void *head,
			const void *data)
{
	struct client_stamps *list = inspect_call_of(request->call)->result;
	const struct rpc_stamps_response *response = head;
	u32 nr = le32_to_cpu(response->nr_stamps);

	if (nr > RPC_STAMPS_MAX)
		return request_nonsense(request);
	for (u32 i = 0; i < nr; i++) {
		struct client_stamp *stamp = &list->stamps[i];

		stamp->inode = le64_to_cpu(response->stamps[i].inode);
		stamp->item = le64_to_cpu(response->stamps[i].item);
		stamp->stamp = le64_to_cpu(response->stamps[i].stamp);
		if (stamp->inode > RPC_INODE_MAX ||
		    stamp->item > RPC_ITEM_MAX ||
		    stamp_is_before(stamp, &list->next))
			return request_nonsense(request);
		list->next = *stamp;
		list->next.item++;
	}
	list->nr_stamps = nr;
	list->done = nr < RPC_STAMPS_MAX;
	return 0;
}

int client_store_stamps(struct client *client, u32 store, u32 chain,
			struct client_stamps *stamps,
			struct client_cancel *cancel)
{
	struct inspect_call op = {
		.store = store,
		.type = RPC_STAMPS,
		.pinned = true,
		.wire.stamps = {
			.chunk.inode = cpu_to_le64(stamps->next.inode),
			.chunk.chain = cpu_to_le32(chain),
			.item = cpu_to_le64(stamps->next.item),
		},
		.result = stamps,
	};

	stamps->nr_stamps = 0;
	return inspect_run(client, &op, stamps_reply, cancel);
}

static int replica_reply(struct request *request, const void *head,
			 const void *data)
{
	request->data = inspect_call_of(request->call)->result;
	return file_read_reply(request, head, data);
}

int client_store_read(struct client *client, u32 store, u32 chain, u64 inode,
		      struct client_position at, void *buf, u32 len,
		      struct client_cancel *cancel)
{
	struct inspect_call op = {
		.store = store,
		.type = RPC_READ,
		.pinned = true,
		.wire.read = {
			.chunk.inode = cpu_to_le64(inode),
			.chunk.index = cpu_to_le64(at.index),
			.chunk.chain = cpu_to_le32(chain),
			.range.offset = cpu_to_le32(at.offset),
			.range.len = cpu_to_le32(len),
			.range.flags = cpu_to_le32(RPC_IO_CHECKSUM),
		},
		.result = buf,
	};

	if (!len || len > RPC_IO_MAX)
		return -EINVAL;
	return inspect_run(client, &op, replica_reply, cancel);
}

/* Makes the call's request the next one, or none after the last. */
static int check_reply(struct request *request, const void *head,
		       const void *data)
{
	struct inspect_call *op = inspect_call_of(request->call);
	const struct rpc_check_response *response = head;
	u32 damaged = le32_to_cpu(response->damaged) & RPC_DAMAGE_ALL;
	struct rpc_check *next = &op->wire.check;
	struct client_health *health = op->result;

	if (!response->done && response->rsp.loss_epoch == next->loss_epoch &&
	    le64_to_cpu(response->next) <= le64_to_cpu(next->position))
		return request_nonsense(request);
	health->damaged |= damaged;
	health->mended |= damaged & le32_to_cpu(response->mended);
	next->position = response->next;
	next->loss_epoch = response->rsp.loss_epoch;
	if (response->done)
		op->type = 0;
	return 0;
}

int client_store_check(struct client *client, u32 store,
		       struct client_health *health,
		       struct client_cancel *cancel)
{
	struct inspect_call op = {
		.store = store,
		.type = RPC_CHECK,
		.result = health,
	};
	int ret = 0;

	*health = (struct client_health){};
	while (!ret && op.type)
		ret = inspect_run(client, &op, check_reply, cancel);
	return ret;
}
