// SPDX-License-Identifier: GPL-2.0
/*
 * Sending a late read to a second replica, as proto/kio/hedge.h allows.
 *
 * The first replica may hold a key to the caller's pages, so the hedge reads into
 * pages of its own. If it wins, the first call's peer recalls that call, with a
 * reset if it must. Only then is the data copied, and the read ended. A hedge
 * that loses costs the read nothing, and no connection is reset for it.
 *
 * The read holds one reference, and the hedge's work or call the other.
 */
#include <linux/highmem.h>
#include <linux/refcount.h>

#include "kio/rpc/errand.h"

/* For so long after it has lost, a server gets reads only if no other can. */
#define KIO_SLOW_TIME (2 * HZ)

static struct workqueue_struct *kio_hedge_wq;

struct kio_hedge {
	struct kio_errand errand;
	refcount_t refs;
	struct work_struct work;
	struct kio_peer *rival;
	struct kio_copy *copy;
	unsigned long won_at;
	struct kio_read_response response;
};

int __init kio_hedge_init(void)
{
	kio_hedge_wq = alloc_workqueue("kio_hedge", WQ_UNBOUND, 0);
	return kio_hedge_wq ? 0 : -ENOMEM;
}

void kio_hedge_exit(void)
{
	destroy_workqueue(kio_hedge_wq);
}

static void kio_hedge_put(struct kio_hedge *hedge)
{
	if (!refcount_dec_and_test(&hedge->refs))
		return;
	kvfree(hedge->copy);
	kio_errand_free(&hedge->errand);
}

static void kio_hedge_verify(struct work_struct *work)
{
	struct kio_hedge *hedge = container_of(work, struct kio_hedge, work);
	const struct rpc_range *range = &hedge->errand.request.range;
	struct kio_cluster *cluster = hedge->errand.cluster;
	u32 len = le32_to_cpu(hedge->response.fixed.len);

	if (cluster->checksum &&
	    !kio_checksum_verify(hedge->copy->vec, le32_to_cpu(range->offset),
				 len, hedge->response.crcs)) {
		kio_count(cluster, KIO_COUNT_CHECKSUM_ERRORS, 1);
	} else if (refcount_read(&hedge->refs) > 1) {
		memset(hedge->copy->data + len, 0,
		       le32_to_cpu(range->len) - len);
		WRITE_ONCE(hedge->rival->server->slow_until,
			   get_jiffies_64() + KIO_SLOW_TIME);
		/* Pairs with kio_hedge_won_at(). */
		smp_store_release(&hedge->won_at, jiffies ?: 1);
		kio_peer_hurry(hedge->rival);
	}
	kio_hedge_put(hedge);
}

static void kio_hedge_done(struct kio_call *call, int err)
{
	struct kio_hedge *hedge = container_of(call, struct kio_hedge,
					       errand.call);

	if (err || call->response->status) {
		kio_hedge_put(hedge);
		return;
	}
	INIT_WORK(&hedge->work, kio_hedge_verify);
	queue_work(kio_wq, &hedge->work);
}

static void kio_hedge_send(struct work_struct *work)
{
	struct kio_hedge *hedge = container_of(work, struct kio_hedge, work);
	struct kio_errand *errand = &hedge->errand;
	struct kio_call *call = &errand->call;
	struct kio_peer *peer;

	call->target.failed |= BIT(call->target.member);
	peer = kio_route_choose(errand->cluster, &call->target);
	if (peer->server != hedge->rival->server &&
	    refcount_read(&hedge->refs) > 1)
		hedge->copy =
			kio_copy_alloc(&call->data,
				       le32_to_cpu(errand->request.range.len));
	if (!hedge->copy) {
		kio_hedge_put(hedge);
		return;
	}
	errand->request.chunk.chain_version = cpu_to_le32(call->target.version);
	call->response = &hedge->response.fixed.rsp;
	call->done = kio_hedge_done;
	kio_count(errand->cluster, KIO_COUNT_HEDGES_SENT, 1);
	kio_call_submit(peer, call);
}

static bool kio_hedge_afford(struct kio_cluster *cluster)
{
	bool afforded;

	spin_lock_bh(&cluster->hedge_lock);
	afforded = hedge_afford(&cluster->hedge_policy);
	spin_unlock_bh(&cluster->hedge_lock);
	return afforded;
}

void kio_hedge_start(struct kio_call *call)
{
	struct kio_io *io = container_of(call, struct kio_io, call);
	struct kio_errand *errand;
	struct kio_hedge *hedge;

	lockdep_assert_held(&call->peer->lock);

	if (!kio_route_has_other(call->peer, &call->target, 0) ||
	    !kio_hedge_afford(call->peer->cluster))
		return;
	call->hedge_at = 0;
	errand = kio_errand_create(io, sizeof(*hedge));
	if (!errand)
		return;
	hedge = container_of(errand, struct kio_hedge, errand);
	errand->call.response_len = call->response_len;
	refcount_set(&hedge->refs, 2);
	hedge->rival = call->peer;
	call->hedge = hedge;
	INIT_WORK(&hedge->work, kio_hedge_send);
	/* Its allocation may wait for writeback, which kio_wq has to serve. */
	queue_work(kio_hedge_wq, &hedge->work);
}

unsigned long kio_hedge_won_at(const struct kio_hedge *hedge)
{
	/* Pairs with kio_hedge_verify(), which has finished the data. */
	return hedge ? smp_load_acquire(&hedge->won_at) : 0;
}

void kio_hedge_drop(struct kio_io *io)
{
	kio_hedge_put(io->call.hedge);
	io->call.hedge = NULL;
}

void kio_hedge_deliver(struct kio_io *io)
{
	const u8 *data = io->call.hedge->copy->data;
	struct rio_buf to = io->call.data;
	struct bvec_iter iter;
	struct bio_vec piece;

	for_each_bvec(piece, to.vec, iter, to.iter) {
		memcpy_to_bvec(&piece, data);
		data += piece.bv_len;
	}
	kio_count(io->object->cluster, KIO_COUNT_HEDGES_WON, 1);
	kio_hedge_drop(io);
}

void kio_hedge_plan(struct kio_io *io)
{
	struct kio_cluster *cluster = io->object->cluster;
	u32 delay = READ_ONCE(cluster->hedge_delays[hedge_class(io->len)]);

	io->sent_ns = ktime_get_ns();
	if (delay)
		io->call.hedge_at = jiffies + delay ?: 1;
}

/* Not every read need count, so none waits for the lock. */
void kio_hedge_note_latency(struct kio_io *io)
{
	u64 took_us = div_u64(ktime_get_ns() - io->sent_ns, NSEC_PER_USEC);
	struct kio_cluster *cluster = io->object->cluster;
	u32 order = hedge_class(io->len), delay_us;

	if (!spin_trylock_bh(&cluster->hedge_lock))
		return;
	delay_us = hedge_note_read(&cluster->hedge_policy, order, took_us);
	WRITE_ONCE(cluster->hedge_delays[order], usecs_to_jiffies(delay_us));
	spin_unlock_bh(&cluster->hedge_lock);
}
