// SPDX-License-Identifier: GPL-2.0
/*
 * Making a file's writes stable, on all its servers at once.
 *
 * A chain whose loss epoch has moved since our oldest unflushed write may have
 * lost it in a crash. We no longer have the data, so the caller is told.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "kio/rpc/io.h"

struct kio_flush {
	struct kio_waiter waiter;
	atomic_t pending;
	int err;
	bool lost;
	u32 epochs[LAYOUT_STRIPES_MAX]; /* taken from object->unflushed */
};

static void kio_flush_put(struct kio_flush *flush)
{
	if (atomic_dec_and_test(&flush->pending))
		complete(&flush->waiter.done);
}

static void kio_flush_end(struct kio_io *io)
{
	struct kio_object *object = io->object;
	struct kio_flush *flush = io->priv;
	u32 epoch = flush->epochs[io->stripe];

	if (io->err) {
		u32 *unflushed = &object->unflushed[io->stripe];

		spin_lock_bh(&object->lock);
		*unflushed = min_not_zero(*unflushed, epoch);
		spin_unlock_bh(&object->lock);
		WRITE_ONCE(flush->err, io->err);
	} else if (epoch &&
		   epoch != le32_to_cpu(io->call.response->loss_epoch)) {
		pr_warn_ratelimited(
			"server %pISpc may have lost writes to inode %llu in a crash\n",
			&io->call.peer->addr, object->inode);
		WRITE_ONCE(flush->lost, true);
	}
	kio_io_free(io);
	kio_flush_put(flush);
}

int kio_object_flush(struct kio_object *object, u64 size, bool *lost)
{
	const struct layout *layout = &object->layout;
	u32 used = layout_stripes_used(layout, size);
	struct kio_flush flush = { .pending = ATOMIC_INIT(1) };

	kio_waiter_init(&flush.waiter);
	spin_lock_bh(&object->lock);
	memcpy(flush.epochs, object->unflushed, sizeof(flush.epochs));
	memset(object->unflushed, 0, sizeof(object->unflushed));
	spin_unlock_bh(&object->lock);

	/* Writes from before the inode was last evicted left no mark. */
	for (u64 stripe = 0; stripe < layout->nr_stripes; stripe++) {
		struct kio_io *io;

		if (stripe >= used && !flush.epochs[stripe])
			continue;
		io = kio_io_alloc(object, RPC_FLUSH,
				  stripe << layout->chunk_shift, kio_flush_end,
				  GFP_NOFS);
		io->priv = &flush;
		atomic_inc(&flush.pending);
		kio_io_submit(io, &flush.waiter);
	}
	kio_flush_put(&flush);
	kio_waiter_wait(&flush.waiter);
	*lost = flush.lost;
	return flush.err;
}
