// SPDX-License-Identifier: GPL-2.0
/* The ranges of appends, taken from a word on the file's first chain. */
#include "kio/rpc/io.h"
#include "proto/rpc/word.h"

struct kio_atomic {
	struct kio_waiter waiter;
	u64 old;
	int err;
};

static void kio_atomic_end(struct kio_io *io)
{
	struct kio_atomic *atomic = io->priv;

	atomic->err = io->err;
	if (!io->err)
		atomic->old = le64_to_cpu(io->response.atomic.old);
	kio_io_free(io);
	complete(&atomic->waiter.done);
}

static int kio_atomic_run(struct kio_object *object,
			  const struct kio_reservation *range,
			  const struct word_op *op, u64 *old)
{
	struct kio_atomic atomic = {};
	struct kio_io *io;

	io = kio_io_alloc(object, RPC_ATOMIC, 0, kio_atomic_end, GFP_KERNEL);
	if (!io)
		return -ENOMEM;
	word_op_encode(&io->request.atomic, op);
	io->range = range;
	io->priv = &atomic;
	kio_waiter_init(&atomic.waiter);
	kio_io_submit(io, &atomic.waiter);
	kio_waiter_wait(&atomic.waiter);
	*old = atomic.old;
	return atomic.err;
}

int kio_object_reserve(struct kio_object *object, u64 size, u64 len,
		       struct kio_reservation *range)
{
	struct word_op op = word_op_reserve(size, len);
	u64 old;
	int err;

	err = kio_atomic_run(object, range, &op, &old);
	if (err)
		return err;
	range->start = word_op_base(&op, old);
	range->end = range->start + len;
	range->epoch = atomic_read(&object->cluster->epoch);
	return 0;
}

bool kio_object_has_lost(struct kio_object *object,
			 const struct kio_reservation *range)
{
	bool truncated;

	spin_lock_bh(&object->lock);
	truncated = object->size_generation > range->generation;
	spin_unlock_bh(&object->lock);
	return truncated;
}

void kio_object_give_back(struct kio_object *object,
			  const struct kio_reservation *range, u64 used)
{
	struct word_op op = word_op_give_back(range->start + used, range->end);
	u64 old;

	/* A write was given up, and could yet land on the next one's record. */
	if (range->epoch != atomic_read(&object->cluster->epoch))
		return;
	kio_atomic_run(object, range, &op, &old);
}
