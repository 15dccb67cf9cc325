// SPDX-License-Identifier: GPL-2.0
/*
 * One span at a time: verify it, then read each run of damaged blocks from
 * another member and store it. The store takes it only if the span still has the
 * stamp that it had before that read, so no newer write is undone.
 */
#include <stdlib.h>

#include "user/csd/chores.h"
#include "user/util/crc32c.h"
#include "user/util/log.h"

struct mender {
	struct neighbours *neighbours;
	struct store_queue *queue;
	bool is_busy;
	struct csd_damage damage;
	struct rio_buf buf;
	struct store_op op;

	u64 stamp;
	u64 start; /* the address of @damaged's first bit */
	u8 damaged[RPC_VERIFY_BLOCKS / 8];
	u32 first; /* the run at hand, in blocks from @start */
	u32 count;
	u32 next_donor; /* a position in the chain */

	struct hop hop;
	union {
		struct rpc_file file;
		struct rpc_read read;
	} request;
	struct {
		struct rpc_read_response fixed;
		__le32 crcs[RPC_PIECES_MAX];
	} response;
};

static void next_run(struct mender *mender);
static void ask_next_donor(struct mender *mender);

static void finish(struct mender *mender)
{
	rio_buf_put(mender->neighbours->loop, &mender->buf);
	mender->is_busy = false;
	mender->neighbours->nr_busy--;
	mender_poke(mender);
}

static void submit(struct mender *mender, u32 type, u64 address,
		   void (*done)(struct store_op *op))
{
	struct store_op *op = &mender->op;

	op->req = (struct rpc_request){
		.type = type,
		.inode = part_inode(mender->damage.part),
		.chain = part_chain(mender->damage.part),
		.chain_version =
			le32_to_cpu(mender->request.read.chunk.chain_version),
		.index = address / DISK_CHUNK_BLOCKS,
		.offset = address % DISK_CHUNK_BLOCKS * DISK_BLOCK,
		.stamp = mender->stamp,
		.count = mender->count,
	};
	op->data = mender->buf.data;
	op->crcs = mender->response.crcs;
	op->done = done;
	store_submit(mender->queue, op);
}

static void stored(struct store_op *op)
{
	struct mender *mender = container_of(op, struct mender, op);

	/* If a write came between, the rest may still be damaged. */
	if (op->status == RPC_E_STALE_GENERATION)
		member_note_damage(mender->neighbours->member,
				   mender->damage.part, mender->damage.address);
	if (op->status) {
		finish(mender);
		return;
	}
	mender->neighbours->member->mended_blocks += mender->count;
	log_info_ratelimited(
		"inode %llu, chunk %llu: mended %u blocks from another replica",
		op->req.inode, op->req.index, mender->count);
	next_run(mender);
}

/* Checks what has come, and turns it into whole blocks with their CRCs. */
static bool complete_blocks(struct mender *mender)
{
	u32 len = le32_to_cpu(mender->response.fixed.len);
	__le32 *crcs = mender->response.crcs;
	u8 *data = mender->buf.data;

	if (DIV_ROUND_UP(len, DISK_BLOCK) != mender->count)
		return false;
	for (u32 i = 0; i < mender->count; i++, data += DISK_BLOCK) {
		u32 piece = min_t(u32, len - i * DISK_BLOCK, DISK_BLOCK);

		if (crc32c(data, piece) != le32_to_cpu(crcs[i]))
			return false;
		if (piece < DISK_BLOCK) {
			memset(data + piece, 0, DISK_BLOCK - piece);
			crcs[i] = cpu_to_le32(crc32c(data, DISK_BLOCK));
		}
	}
	return true;
}

static void donated(struct hop *hop, u32 status)
{
	struct mender *mender = container_of(hop, struct mender, hop);

	if (!status && complete_blocks(mender))
		submit(mender, STORE_MEND, mender->start + mender->first,
		       stored);
	else
		ask_next_donor(mender);
}

static bool ask(struct mender *mender, const struct chain *chain, u32 position)
{
	struct rpc_position at = disk_position(mender->start + mender->first,
					       0);
	struct rpc_read *read = &mender->request.read;
	u32 id = part_chain(mender->damage.part);

	hop_encode(mender->neighbours, &mender->request.file, RPC_READ, id,
		   chain->version);
	read->chunk.inode = cpu_to_le64(part_inode(mender->damage.part));
	read->chunk.index = at.index;
	read->range = (struct rpc_range){
		.offset = at.offset,
		.len = cpu_to_le32(mender->count * DISK_BLOCK),
		.flags = cpu_to_le32(RPC_IO_CHECKSUM),
	};
	mender->hop = (struct hop){
		.call.head = &read->hdr,
		.call.head_len = sizeof(*read),
		.call.response = &mender->response.fixed.rsp,
		.call.data = mender->buf.data,
		.chain = id,
		.store = chain->members[position].store,
		.done = donated,
	};
	return hop_send(mender->neighbours, &mender->hop, LANE_BACKGROUND);
}

/* Returns false when every other serving member has been asked. */
static bool ask_any(struct mender *mender)
{
	struct csd_place place = view_place(neighbours_view(mender->neighbours),
					    part_chain(mender->damage.part));

	while (place.chain &&
	       mender->next_donor < chain_nr_serving(place.chain)) {
		u32 position = mender->next_donor++;

		if (position != place.position &&
		    ask(mender, place.chain, position))
			return true;
	}
	return false;
}

/* If nobody has the whole run, each block may be somewhere. */
static void ask_next_donor(struct mender *mender)
{
	if (ask_any(mender))
		return;
	mender->next_donor = 0;
	if (mender->count > 1) {
		mender->count = 1;
		if (ask_any(mender))
			return;
	}
	next_run(mender);
}

static bool is_damaged(const struct mender *mender, u32 block)
{
	return block < RPC_VERIFY_BLOCKS &&
	       mender->damaged[block / 8] >> block % 8 & 1;
}

static void next_run(struct mender *mender)
{
	mender->first += mender->count;
	while (mender->first < RPC_VERIFY_BLOCKS &&
	       !is_damaged(mender, mender->first))
		mender->first++;
	for (mender->count = 0;
	     is_damaged(mender, mender->first + mender->count);)
		mender->count++;
	mender->next_donor = 0;
	if (!mender->count || !ask_any(mender))
		finish(mender);
}

static void verified(struct store_op *op)
{
	struct mender *mender = container_of(op, struct mender, op);
	const struct rpc_verify_response *result = &op->result.verify;

	if (op->status) {
		finish(mender);
		return;
	}
	mender->stamp = op->stamp;
	mender->start = disk_address(le64_to_cpu(result->start.index),
				     le32_to_cpu(result->start.offset));
	memcpy(mender->damaged, result->damaged, sizeof(mender->damaged));
	mender->first = 0;
	mender->count = 0;
	next_run(mender);
}

static void verify(struct rio_buf *buf)
{
	struct mender *mender = container_of(buf, struct mender, buf);

	submit(mender, RPC_VERIFY, mender->damage.address, verified);
}

static bool has_donor(struct mender *mender)
{
	struct csd_place place = view_place(neighbours_view(mender->neighbours),
					    part_chain(mender->damage.part));

	return place.chain && place.position < chain_nr_active(place.chain) &&
	       (place.position || chain_nr_serving(place.chain) > 1);
}

void mender_poke(struct mender *mender)
{
	struct neighbours *neighbours = mender->neighbours;

	while (!mender->is_busy && !neighbours->stopping &&
	       member_take_damage(neighbours->member, &mender->damage)) {
		if (!has_donor(mender))
			continue;
		mender->is_busy = true;
		neighbours->nr_busy++;
		if (rio_buf_get(neighbours->loop, &mender->buf,
				STORE_SCRATCH_SIZE, verify))
			verify(&mender->buf);
	}
}

struct mender *mender_create(struct neighbours *neighbours,
			     struct store_queue *queue)
{
	struct mender *mender = calloc(1, sizeof(*mender));

	if (mender) {
		mender->neighbours = neighbours;
		mender->queue = queue;
	}
	return mender;
}
