// SPDX-License-Identifier: GPL-2.0
/*
 * A head gets a slot only while it holds fewer than are free. So each of n
 * stalled servers ends up with about 1 / (n + 1) of them, and leaves as many to
 * the rest. Its writes wait in order, and waiting heads take turns.
 *
 * A wait allocates nothing and blocks no task. A worker watches its deadline.
 */
#include "kio/rpc/io.h"

static bool kio_share_may_grow(const struct kio_slots *slots,
			       const struct kio_share *share)
{
	return share->held < min(slots->nr_free, RPC_CALLS_MAX);
}

static void kio_slot_grant(struct kio_slots *slots, struct kio_share *share,
			   struct kio_io *io)
{
	struct rpc_mutation *mutation = io->call.mutation;
	u32 slot = slots->free[slots->first_free++ % RPC_SLOTS];

	slots->nr_free--;
	share->held++;
	io->share = share;
	mutation->slot = cpu_to_le32(slot);
	mutation->sequence = cpu_to_le64(++slots->sequences[slot]);
}

bool kio_slot_take(struct kio_io *io, struct kio_server *head)
{
	struct kio_slots *slots = &io->object->cluster->slots;
	struct kio_share *share = &head->share;
	bool granted;

	spin_lock_bh(&slots->lock);
	granted = list_empty(&share->waiters) &&
		  kio_share_may_grow(slots, share);
	if (granted) {
		kio_slot_grant(slots, share, io);
	} else {
		if (list_empty(&share->waiters))
			list_add_tail(&share->node, &slots->waiting);
		list_add_tail(&io->node, &share->waiters);
		queue_delayed_work(kio_wq, &slots->work, KIO_TICK);
	}
	spin_unlock_bh(&slots->lock);
	return granted;
}

/* Waiting in line behind writes that succeed is not a failure. */
static void kio_share_credit_wait(const struct kio_share *share,
				  struct kio_io *io)
{
	if (share->served_at)
		kio_call_credit_wait(&io->call, share->served_at);
}

static void kio_share_leave(struct kio_share *share, struct kio_io *io,
			    struct list_head *to)
{
	list_move_tail(&io->node, to);
	if (list_empty(&share->waiters))
		list_del(&share->node);
}

static bool kio_slots_serve_one(struct kio_slots *slots,
				struct list_head *granted)
{
	struct kio_share *share;
	struct kio_io *io;

	list_for_each_entry(share, &slots->waiting, node) {
		if (!kio_share_may_grow(slots, share))
			continue;
		io = list_first_entry(&share->waiters, struct kio_io, node);
		list_move_tail(&share->node, &slots->waiting);
		kio_share_leave(share, io, granted);
		kio_share_credit_wait(share, io);
		kio_slot_grant(slots, share, io);
		return true;
	}
	return false;
}

/* A slot whose write may still be on its way rests for as long as possible. */
static void kio_slot_free(struct kio_slots *slots, u32 slot, bool in_doubt)
{
	u32 at = in_doubt ? slots->first_free + slots->nr_free :
			    --slots->first_free;

	slots->free[at % RPC_SLOTS] = slot;
	slots->nr_free++;
}

void kio_slot_put(struct kio_io *io, bool succeeded)
{
	struct kio_slots *slots = &io->object->cluster->slots;
	struct kio_share *share = io->share;
	struct kio_io *next;
	LIST_HEAD(granted);
	u32 slot;

	if (!share)
		return;
	slot = le32_to_cpu(io->call.mutation->slot);
	io->share = NULL;
	io->named = false;

	spin_lock_bh(&slots->lock);
	share->held--;
	if (succeeded)
		share->served_at = jiffies;
	if (slots->sequences[slot] < RPC_SEQUENCE_MAX)
		kio_slot_free(slots, slot, io->call.in_doubt);
	while (slots->nr_free && kio_slots_serve_one(slots, &granted))
		;
	spin_unlock_bh(&slots->lock);

	list_for_each_entry_safe(io, next, &granted, node)
		kio_io_dispatch(io);
}

static void kio_share_review(struct kio_cluster *cluster,
			     struct kio_share *share, struct list_head *leaving)
{
	struct kio_io *io, *next;

	list_for_each_entry_safe(io, next, &share->waiters, node) {
		struct kio_call *call = &io->call;

		kio_share_credit_wait(share, io);
		call->err = kio_call_deadline(call);
		if (call->err ||
		    share !=
			    &kio_route_head(cluster, call->target.chain)->share)
			kio_share_leave(share, io, leaving);
	}
}

static void kio_slots_work(struct work_struct *work)
{
	struct kio_cluster *cluster = container_of(work, struct kio_cluster,
						   slots.work.work);
	struct kio_slots *slots = &cluster->slots;
	struct kio_share *share, *next_share;
	struct kio_io *io, *next;
	LIST_HEAD(leaving);

	spin_lock_bh(&slots->lock);
	list_for_each_entry_safe(share, next_share, &slots->waiting, node)
		kio_share_review(cluster, share, &leaving);
	if (!list_empty(&slots->waiting))
		queue_delayed_work(kio_wq, &slots->work, KIO_TICK);
	spin_unlock_bh(&slots->lock);

	list_for_each_entry_safe(io, next, &leaving, node) {
		if (io->call.err)
			io->call.done(&io->call, io->call.err);
		else
			kio_io_dispatch(io);
		cond_resched();
	}
}

void kio_slots_hurry(struct kio_slots *slots)
{
	mod_delayed_work(kio_wq, &slots->work, 0);
}

void kio_share_init(struct kio_share *share)
{
	INIT_LIST_HEAD(&share->waiters);
}

void kio_slots_init(struct kio_slots *slots)
{
	BUILD_BUG_ON_NOT_POWER_OF_2(RPC_SLOTS);
	spin_lock_init(&slots->lock);
	INIT_LIST_HEAD(&slots->waiting);
	INIT_DELAYED_WORK(&slots->work, kio_slots_work);
	for (u32 slot = 0; slot < RPC_SLOTS; slot++)
		kio_slot_free(slots, slot, true);
}

void kio_slots_destroy(struct kio_slots *slots)
{
	cancel_delayed_work_sync(&slots->work);
}
