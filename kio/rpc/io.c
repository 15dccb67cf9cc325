// SPDX-License-Identifier: GPL-2.0
/*
 * One I/O from its allocation to its end: encode, route, take the reply.
 *
 * A reply is handled in completion context unless it needs long work or a
 * retry; those continue in kio_wq. retry.c has all but success.
 */
#include <linux/highmem.h>
#include <linux/mempool.h>
#include <linux/sizes.h>

#include "kio/rpc/errand.h"
#include "kio/trace.h"

#define KIO_IO_RESERVE 16

/* Longer reads are verified in a worker, not in the completion handler. */
#define KIO_VERIFY_INLINE_MAX SZ_16K

static struct kmem_cache *kio_io_cache;
static mempool_t kio_io_pool;

/*
 * With init_on_alloc, a cache without a constructor clears each object every
 * time, and this one is larger than a small I/O's data.
 */
static void kio_io_construct(void *io)
{
	memset(io, 0, sizeof(struct kio_io));
}

int __init kio_io_init(void)
{
	int err;

	kio_io_cache = kmem_cache_create("kio_io", sizeof(struct kio_io), 0,
					 SLAB_HWCACHE_ALIGN, kio_io_construct);
	if (!kio_io_cache)
		return -ENOMEM;
	err = mempool_init_slab_pool(&kio_io_pool, KIO_IO_RESERVE,
				     kio_io_cache);
	if (err)
		kmem_cache_destroy(kio_io_cache);
	return err;
}

void kio_io_exit(void)
{
	mempool_exit(&kio_io_pool);
	kmem_cache_destroy(kio_io_cache);
}

static void kio_io_work(struct work_struct *work)
{
	struct kio_io *io = container_of(work, struct kio_io, work.work);

	io->deferred(io);
}

void kio_io_defer(struct kio_io *io, kio_io_fn fn, unsigned long delay)
{
	io->deferred = fn;
	queue_delayed_work(kio_wq, &io->work, delay);
}

struct kio_io *kio_io_alloc(struct kio_object *object, enum rpc_type type,
			    u64 pos, kio_io_fn end, gfp_t gfp)
{
	struct layout_extent extent;
	struct kio_io *io;

	/* Whoever may wait for file I/O meanwhile must leave the reserve be. */
	io = gfp & __GFP_FS ? kmem_cache_alloc(kio_io_cache, gfp) :
			      mempool_alloc(&kio_io_pool, gfp);
	if (!io)
		return NULL;

	memset(io, 0, offsetof(struct kio_io, work));
	INIT_DELAYED_WORK(&io->work, kio_io_work);
	layout_map(&object->layout, pos, RPC_IO_MAX, &extent);
	io->object = object;
	io->type = type;
	io->pos = pos;
	io->max_len = extent.len;
	io->stripe = extent.stripe;
	io->end = end;
	return io;
}

void kio_io_free(struct kio_io *io)
{
	mempool_free(io, &kio_io_pool);
}

u32 kio_io_sendable(const struct kio_io *io)
{
	u32 max_pages = READ_ONCE(io->object->cluster->max_pages);
	struct rio_buf buf = kio_io_buf(io);

	if (io->len <= KIO_SMALL_WRITE_MAX)
		return io->len;
	return max(rio_msg_lendable(&buf, max_pages), KIO_SMALL_WRITE_MAX);
}

void kio_io_end(struct kio_io *io, int err)
{
	io->err = err;
	/* Fence what may still be on its way, before the caller writes again. */
	if (err && io->call.mutation && io->call.in_doubt)
		atomic_inc(&io->object->cluster->epoch);
	kio_slot_put(io, !err);
	if (io->copy)
		kio_copy_finish(io);
	trace_kio_io_end(io);
	io->end(io);
}

static void kio_io_encode_range(struct kio_io *io, u32 offset)
{
	u32 flags = io->object->cluster->checksum ? RPC_IO_CHECKSUM : 0;
	struct kio_call *call = &io->call;

	/* Reads and writes agree up to here. */
	io->request.read.range = (struct rpc_range){
		.offset = cpu_to_le32(offset),
		.len = cpu_to_le32(io->len),
		.flags = cpu_to_le32(flags),
	};
	if (io->type == RPC_READ) {
		call->response_len = sizeof(struct rpc_read_response) +
				     rpc_crcs_size(offset, io->len, flags);
		return;
	}

	call->request_len += rpc_crcs_size(offset, io->len, flags);
	call->mutation = &io->request.write.mutation;
	if (flags)
		kio_checksum_compute(call->data.vec, io->pos, io->len,
				     io->request.crcs);
}

static bool kio_io_meets_punch(struct kio_io *io)
{
	struct kio_object *object = io->object;
	bool meets;

	if (READ_ONCE(object->generation) > READ_ONCE(object->punch.generation))
		return false;
	spin_lock_bh(&object->lock);
	meets = io->len && io->pos < object->punch.end &&
		io->pos + io->len > object->punch.start;
	spin_unlock_bh(&object->lock);
	return meets;
}

static void kio_io_end_truncated(struct kio_io *io)
{
	kio_io_end(io, KIO_IO_TRUNCATED);
}

static struct kio_peer *kio_io_route(struct kio_io *io)
{
	struct kio_cluster *cluster = io->object->cluster;
	struct kio_call *call = &io->call;
	struct kio_peer *peer = kio_route_choose(cluster, &call->target);

	if (call->peer && call->peer->server != peer->server)
		kio_count(cluster, KIO_COUNT_FAILOVERS, 1);
	kio_call_aim(call, peer);
	return peer;
}

void kio_io_dispatch(struct kio_io *io)
{
	struct rpc_chunk *chunk = &io->request.file.chunk;
	struct kio_peer *peer = kio_io_route(io);
	struct kio_object *object = io->object;
	struct kio_call *call = &io->call;

	if (kio_io_meets_punch(io)) {
		kio_io_defer(io, kio_io_await_generation, 0);
		return;
	}
	if (call->mutation && !io->share && !kio_slot_take(io, peer->server))
		return;

	/* A repeat may be answered for the first attempt, and its generation. */
	if (!io->named) {
		io->generation = READ_ONCE(object->generation);
		io->named = call->mutation;
		if (io->range && kio_object_has_lost(object, io->range)) {
			kio_io_defer(io, kio_io_end_truncated, 0);
			return;
		}
	}
	chunk->generation = cpu_to_le64(io->generation);
	chunk->chain_version = cpu_to_le32(call->target.version);
	call->hedge_at = 0;
	io->sent_ns = 0;
	if (call->target.any_member && call->target.nr_members > 1 &&
	    object->cluster->hedge)
		kio_hedge_plan(io);
	if (io->waiter)
		WRITE_ONCE(io->waiter->peer, peer);
	trace_kio_io_send(io);
	kio_call_submit(peer, call);
}

void kio_io_send(struct kio_io *io)
{
	struct kio_object *object = io->object;
	struct kio_call *call = &io->call;
	struct layout_extent extent;

	layout_map(&object->layout, io->pos, io->len, &extent);
	io->request.file.chunk = (struct rpc_chunk){
		.inode = cpu_to_le64(object->inode),
		.index = cpu_to_le64(extent.index),
		.chain = cpu_to_le32(extent.chain),
	};
	call->request_len = rpc_request_size(io->type);
	if (io->type == RPC_ATOMIC)
		call->mutation = &io->request.atomic.mutation;
	else if (io->type != RPC_FLUSH)
		kio_io_encode_range(io, extent.offset);

	rpc_hdr_encode(call->request, io->type,
		       call->request_len + (call->mutation ? io->len : 0), 0,
		       0);
	call->target.chain = extent.chain;
	call->repeated = call->peer;
	kio_io_dispatch(io);
}

static void kio_io_finish_hedged_read(struct kio_io *io)
{
	kio_hedge_deliver(io);
	kio_count(io->object->cluster, KIO_COUNT_READ_BYTES, io->len);
	kio_io_end(io, 0);
}

static void kio_io_finish_read(struct kio_io *io)
{
	struct kio_cluster *cluster = io->object->cluster;
	u32 len = le32_to_cpu(io->response.read.fixed.len);
	struct rio_buf hole = io->call.data;
	struct bvec_iter iter;
	struct bio_vec piece;

	if (cluster->checksum && !kio_checksum_verify(hole.vec, io->pos, len,
						      io->response.read.crcs)) {
		kio_io_bad_checksum(io);
		return;
	}
	if (len < io->len) {
		bvec_iter_advance(hole.vec, &hole.iter, len);
		for_each_bvec(piece, hole.vec, iter, hole.iter)
			memzero_bvec(&piece);
	}
	kio_count(cluster, KIO_COUNT_READ_BYTES, io->len);
	kio_io_end(io, 0);
}

static void kio_io_note_unflushed(struct kio_io *io)
{
	u32 loss_epoch = le32_to_cpu(io->call.response->loss_epoch);
	u32 *unflushed = &io->object->unflushed[io->stripe];

	lockdep_assert_held(&io->object->lock);
	*unflushed = min_not_zero(*unflushed, loss_epoch);
}

static void kio_io_finish_atomic(struct kio_io *io)
{
	spin_lock_bh(&io->object->lock);
	kio_io_note_unflushed(io);
	spin_unlock_bh(&io->object->lock);
	kio_io_end(io, 0);
}

static void kio_io_finish_write(struct kio_io *io)
{
	u64 generation = le64_to_cpu(io->request.write.chunk.generation);
	struct kio_object *object = io->object;

	spin_lock_bh(&object->lock);
	if (generation >= object->size_generation)
		object->written_end = max(object->written_end,
					  io->pos + io->len);
	object->writes++;
	object->written_blocks +=
		DIV_ROUND_UP((u32)io->pos % RPC_BLOCK_SIZE + io->len,
			     RPC_BLOCK_SIZE);
	kio_io_note_unflushed(io);
	spin_unlock_bh(&object->lock);

	kio_count(object->cluster, KIO_COUNT_WRITE_BYTES, io->len);
	kio_io_end(io, 0);
}

static void kio_io_succeeded(struct kio_io *io)
{
	if (io->type == RPC_WRITE)
		kio_io_finish_write(io);
	else if (io->type == RPC_ATOMIC)
		kio_io_finish_atomic(io);
	else if (io->type == RPC_FLUSH)
		kio_io_end(io, 0);
	else if (io->object->cluster->checksum &&
		 io->len > KIO_VERIFY_INLINE_MAX)
		kio_io_defer(io, kio_io_finish_read, 0);
	else
		kio_io_finish_read(io);
}

static void kio_io_call_done(struct kio_call *call, int err)
{
	struct kio_io *io = container_of(call, struct kio_io, call);
	u32 status = err ? 0 : le32_to_cpu(call->response->status);

	if (io->sent_ns && !status && (!err || call->hedge))
		kio_hedge_note_latency(io);
	if (call->hedge) {
		if (kio_hedge_won_at(call->hedge)) {
			kio_io_defer(io, kio_io_finish_hedged_read, 0);
			return;
		}
		kio_hedge_drop(io);
	}

	if (err)
		kio_io_unanswered(io, err);
	else if (status)
		kio_io_answered(io, status);
	else
		kio_io_succeeded(io);
}

void kio_io_submit(struct kio_io *io, struct kio_waiter *waiter)
{
	struct kio_call *call = &io->call;

	io->waiter = waiter;
	call->request = &io->request.file.hdr;
	call->response = (struct rpc_response *)&io->response;
	call->data = kio_io_buf(io);
	call->target.any_member = io->type == RPC_READ;
	call->expires = jiffies + io->object->cluster->timeout;
	call->abandoned = waiter ? &waiter->abandoned : NULL;
	call->done = kio_io_call_done;
	kio_io_send(io);
}

void kio_waiter_init(struct kio_waiter *waiter)
{
	init_completion(&waiter->done);
	waiter->abandoned = 0;
	waiter->peer = NULL;
}

void kio_waiter_wait(struct kio_waiter *waiter)
{
	if (!wait_for_completion_killable(&waiter->done))
		return;
	WRITE_ONCE(waiter->abandoned, jiffies ?: 1);
	wait_for_completion(&waiter->done);
}
