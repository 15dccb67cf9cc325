// SPDX-License-Identifier: GPL-2.0
/* The store holds an item from before it is read until the target has answered. */
#include "user/csd/copier.h"

#include "user/util/clock.h"

/* So much of an unused allowance is kept. */
#define BURST_NS (100 * NSEC_PER_MSEC)

u32 copier_delay_ms(const struct copier *copier)
{
	u64 now = clock_now_ns();

	if (copier->next_ns <= now)
		return 0;
	return DIV_ROUND_UP(copier->next_ns - now, NSEC_PER_MSEC);
}

/* Even an item without data costs something. */
static void charge(struct copier *copier, u32 bytes)
{
	u64 rate = copier->neighbours->member->resync_rate;

	copier->next_ns = max_t(u64, copier->next_ns + BURST_NS,
				clock_now_ns()) -
			  BURST_NS;
	copier->next_ns += max_t(u32, bytes, DISK_BLOCK) * NSEC_PER_SEC / rate;
}

static void released(struct store_op *op)
{
	struct copy *copy = container_of(op, struct copy, op);
	struct copier *copier = copy->copier;

	if (op->found_damage)
		member_note_damage(copier->neighbours->member,
				   disk_part(op->req.chain, op->req.inode),
				   item_address(op->req.item));
	rio_buf_put(copier->neighbours->loop, &copy->buf);
	copy->is_busy = false;
	copier->nr_busy--;
	copier->copied(copier,
		       op->status == RPC_E_DELETED ? RPC_OK : op->status);
}

static void answered(struct hop *hop, u32 status)
{
	struct copy *copy = container_of(hop, struct copy, hop);
	struct copier *copier = copy->copier;

	if (status == RPC_E_BUSY)
		copier->epoch++;
	else if (!status)
		copier->neighbours->member->copied_bytes +=
			le32_to_cpu(copy->request.copy.len);
	if (!store_resume(&copy->op, status, copy->op.req.chain_version))
		store_resume(&copy->op, RPC_E_STALE_CHAIN, 0);
}

static void offered(struct store_op *op)
{
	struct copy *copy = container_of(op, struct copy, op);
	struct rpc_copy *wire = &copy->request.copy;
	const struct rpc_request *req = &op->req;
	struct copier *copier = copy->copier;

	hop_encode(copier->neighbours, &copy->request.file, RPC_COPY,
		   req->chain, req->chain_version);
	wire->chunk.inode = cpu_to_le64(req->inode);
	wire->chunk.generation = cpu_to_le64(req->generation);
	wire->mutation = (struct rpc_mutation){
		.epoch = cpu_to_le32(copier->epoch),
		.slot = cpu_to_le32(copy - copier->copies),
		.sequence = cpu_to_le64(++copy->sequence),
	};
	wire->item = cpu_to_le64(req->item);
	wire->stamp = cpu_to_le64(req->stamp);
	for (u32 i = 0; i < RPC_WORDS; i++)
		wire->words[i] = cpu_to_le64(req->words[i]);
	wire->nr_blocks = cpu_to_le32(req->count);
	wire->len = cpu_to_le32(req->data_len -
				req->count * sizeof(struct rpc_block));
	copy->hop = (struct hop){
		.call.head = &wire->hdr,
		.call.head_len = sizeof(*wire),
		.call.body = op->data,
		.call.body_len = req->data_len,
		.call.buf = &copy->buf,
		.call.response = &copy->response,
		.chain = req->chain,
		.store = copy->store,
		.done = answered,
	};
	charge(copier, req->data_len);
	if (!hop_send(copier->neighbours, &copy->hop, LANE_BACKGROUND))
		store_resume(op, RPC_E_BUSY, 0);
}

static void offer(struct rio_buf *buf)
{
	struct copy *copy = container_of(buf, struct copy, buf);

	copy->op.data = buf->data;
	copy->op.relay = offered;
	copy->op.done = released;
	store_submit(copy->copier->queue, &copy->op);
}

void copier_start(struct copier *copier, u32 chain, u32 version, u32 store,
		  u64 inode, u64 item)
{
	struct copy *copy = copier->copies;

	while (copy->is_busy)
		copy++;
	copy->copier = copier;
	copy->is_busy = true;
	copy->store = store;
	copy->op.req = (struct rpc_request){
		.type = STORE_OFFER,
		.inode = inode,
		.chain = chain,
		.chain_version = version,
		.item = item,
	};
	copier->nr_busy++;
	if (rio_buf_get(copier->neighbours->loop, &copy->buf,
			STORE_COPY_SIZE_MAX, offer))
		offer(&copy->buf);
}
