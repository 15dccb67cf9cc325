// SPDX-License-Identifier: GPL-2.0
/*
 * One I/O from its allocation to its end: encode, route, judge the reply.
 *
 * A reply is handled in completion context unless it needs long work or a
 * retry; those continue in kio_wq. A retry is encoded afresh, with the file's
 * current generation and route, and keeps the first deadline.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/highmem.h>
#include <linux/mempool.h>
#include <linux/random.h>
#include <linux/sizes.h>

#include "kio/rpc/io.h"
#include "kio/trace.h"

#define KIO_IO_RESERVE 16

/* Longer reads are verified in a worker, not in the completion handler. */
#define KIO_VERIFY_INLINE_MAX SZ_16K

/* One with the caller's pages, and the others through a copy. */
#define KIO_CHECKSUM_TRIES 3

/* A killed caller waits a retry's pause out. */
#define KIO_RETRY_PAUSE_MAX_MS 500U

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

static void kio_io_defer(struct kio_io *io, kio_io_fn fn, unsigned long delay)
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

static void kio_io_end(struct kio_io *io, int err)
{
	io->err = err;
	if (io->copy)
		kio_copy_finish(io);
	trace_kio_io_end(io);
	io->end(io);
}

static void kio_io_fail(struct kio_io *io, int err, const char *why)
{
	pr_warn_ratelimited(
		"%s of inode %llu at offset %llu failed on server %pISpc: %s\n",
		io->type == RPC_READ  ? "read" :
		io->type == RPC_WRITE ? "write" :
					"flush",
		io->object->inode, io->pos, &io->call.peer->addr, why);
	kio_io_end(io, err);
}

static void kio_io_expire(struct kio_io *io, const char *why)
{
	kio_count(io->object->cluster, KIO_COUNT_REQUESTS_EXPIRED, 1);
	kio_io_fail(io, -EIO, why);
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
	call->request_len = sizeof(struct rpc_read);
	if (io->type == RPC_READ) {
		call->response_len = sizeof(struct rpc_read_response) +
				     rpc_crcs_size(offset, io->len, flags);
		return;
	}

	call->request_len = sizeof(struct rpc_write) +
			    rpc_crcs_size(offset, io->len, flags);
	call->mutation = &io->request.write.mutation;
	if (flags)
		kio_checksum_compute(io, io->len, io->request.crcs);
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

static void kio_io_answered(struct kio_io *io, u32 status);

static void kio_io_send(struct kio_io *io)
{
	struct kio_object *object = io->object;
	struct kio_call *call = &io->call;
	struct layout_extent extent;
	struct kio_route route;

	layout_map(&object->layout, io->pos, io->len, &extent);
	route = kio_cluster_route(object->cluster, extent.chain);
	if (kio_io_meets_punch(io)) {
		call->peer = route.peer;
		kio_io_answered(io, RPC_E_STALE_GENERATION);
		return;
	}
	io->request.file.chunk = (struct rpc_chunk){
		.inode = cpu_to_le64(object->inode),
		.generation = cpu_to_le64(READ_ONCE(object->generation)),
		.index = cpu_to_le64(extent.index),
		.chain = cpu_to_le32(extent.chain),
		.chain_version = cpu_to_le32(route.version),
	};
	call->request_len = sizeof(struct rpc_file);
	if (io->type != RPC_FLUSH)
		kio_io_encode_range(io, extent.offset);

	rpc_hdr_encode(call->request, io->type,
		       call->request_len + (call->mutation ? io->len : 0), 0,
		       0);
	call->repeated = io->retries;
	trace_kio_io_send(io);
	kio_call_submit(route.peer, call);
}

static void kio_io_resend(struct kio_io *io)
{
	if (io->bad_checksums && !io->copy && io->len)
		kio_copy_create(io);
	kio_io_send(io);
}

static void kio_io_retry(struct kio_io *io, u32 status)
{
	const unsigned long *abandoned = io->call.abandoned;
	u32 pause = rpc_backoff_ms(io->retries++, get_random_u32());

	pause = min(pause, KIO_RETRY_PAUSE_MAX_MS);
	if (abandoned && READ_ONCE(*abandoned))
		kio_io_end(io, -EINTR);
	else if (time_after_eq(jiffies, io->call.expires))
		kio_io_expire(io, rpc_status_text(status));
	else
		kio_io_defer(io, kio_io_resend, msecs_to_jiffies(pause));
}

static void kio_io_bad_checksum(struct kio_io *io)
{
	kio_count(io->object->cluster, KIO_COUNT_CHECKSUM_ERRORS, 1);
	if (++io->bad_checksums < KIO_CHECKSUM_TRIES)
		kio_io_retry(io, RPC_E_CHECKSUM);
	else
		kio_io_fail(io, -EIO, "the data fails its checksum");
}

static void kio_io_finish_read(struct kio_io *io)
{
	struct kio_cluster *cluster = io->object->cluster;
	u32 len = le32_to_cpu(io->response.fixed.len);
	struct rio_buf hole = io->call.data;
	struct bvec_iter iter;
	struct bio_vec piece;

	if (cluster->checksum &&
	    !kio_checksum_verify(io, len, io->response.crcs)) {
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

static void kio_io_finish_write(struct kio_io *io)
{
	u64 generation = le64_to_cpu(io->request.write.chunk.generation);
	u32 loss_epoch = le32_to_cpu(io->call.response->loss_epoch);
	struct kio_object *object = io->object;
	u32 *unflushed = &object->unflushed[io->stripe];

	spin_lock_bh(&object->lock);
	if (generation >= object->size_generation)
		object->written_end = max(object->written_end,
					  io->pos + io->len);
	object->writes++;
	object->written_blocks +=
		DIV_ROUND_UP((u32)io->pos % RPC_BLOCK_SIZE + io->len,
			     RPC_BLOCK_SIZE);
	*unflushed = min_not_zero(*unflushed, loss_epoch);
	spin_unlock_bh(&object->lock);

	kio_count(object->cluster, KIO_COUNT_WRITE_BYTES, io->len);
	kio_io_end(io, 0);
}

static void kio_io_succeeded(struct kio_io *io)
{
	if (io->type == RPC_WRITE)
		kio_io_finish_write(io);
	else if (io->type == RPC_FLUSH)
		kio_io_end(io, 0);
	else if (io->object->cluster->checksum &&
		 io->len > KIO_VERIFY_INLINE_MAX)
		kio_io_defer(io, kio_io_finish_read, 0);
	else
		kio_io_finish_read(io);
}

static void kio_io_answered(struct kio_io *io, u32 status)
{
	struct kio_upcalls *upcalls = &io->object->cluster->upcalls;

	switch (status) {
	case RPC_OK:
		kio_io_succeeded(io);
		break;
	case RPC_E_CHECKSUM:
		kio_io_bad_checksum(io);
		break;
	case RPC_E_STALE_GENERATION:
		kio_upcall_hint(upcalls, KIO_UPCALL_REFRESH_FILE,
				io->object->inode);
		kio_io_retry(io, status);
		break;
	case RPC_E_STALE_CHAIN:
		kio_upcall_hint(upcalls, KIO_UPCALL_REFRESH_TABLE, 0);
		fallthrough;
	case RPC_E_BUSY:
		kio_io_retry(io, status);
		break;
	default:
		kio_io_fail(io, rpc_status_errno(status),
			    rpc_status_text(status));
		break;
	}
}

static void kio_io_call_done(struct kio_call *call, int err)
{
	struct kio_io *io = container_of(call, struct kio_io, call);

	if (err == -ETIMEDOUT)
		kio_io_expire(io, "no answer within the timeout");
	else if (err)
		kio_io_end(io, err);
	else
		kio_io_answered(io, le32_to_cpu(call->response->status));
}

void kio_io_submit(struct kio_io *io, struct kio_waiter *waiter)
{
	struct kio_call *call = &io->call;

	call->request = &io->request.file.hdr;
	call->response = (struct rpc_response *)&io->response;
	call->data = kio_io_buf(io);
	call->expires = jiffies + io->object->cluster->timeout;
	call->abandoned = waiter ? &waiter->abandoned : NULL;
	call->done = kio_io_call_done;
	kio_io_send(io);
}

void kio_waiter_init(struct kio_waiter *waiter)
{
	init_completion(&waiter->done);
	waiter->abandoned = 0;
}

void kio_waiter_wait(struct kio_waiter *waiter)
{
	if (!wait_for_completion_killable(&waiter->done))
		return;
	WRITE_ONCE(waiter->abandoned, jiffies ?: 1);
	wait_for_completion(&waiter->done);
}
