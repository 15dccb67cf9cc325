// SPDX-License-Identifier: GPL-2.0
/*
 * Pages that are lent over a local link.
 *
 * The listener copies a few of them at a time, under the window's lock and with
 * its own page faults off. So closing a window never waits for that process,
 * however its memory is backed, and whether or not it is stopped.
 */
#include <linux/highmem.h>
#include <linux/nospec.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "rio/local/local.h"

/* A key is the window's index, below a count that is never 0. */
#define RIO_KEY_STEP 256U
#define RIO_KEY_MAX 0x7fffffffU
#define RIO_COPY_BATCH 16

static_assert(RIO_SLOTS_MAX + RIO_LOAN_RANGES_MAX <= RIO_KEY_STEP);

struct rio_copy {
	u32 key;
	u32 offset;
	bool write;
	void __user *data;
	u32 len;
};

int rio_local_windows_create(struct rio_local *local, u32 nr)
{
	INIT_LIST_HEAD(&local->free_windows);
	local->windows = rcore_or_null(kvcalloc(nr, sizeof(*local->windows),
						GFP_KERNEL));
	if (!local->windows)
		return -ENOMEM;
	local->nr_windows = nr;
	for (u32 i = 0; i < nr; i++) {
		spin_lock_init(&local->windows[i].lock);
		local->windows[i].last_key = i;
		rio_local_window_put(local, &local->windows[i]);
	}
	return 0;
}

static void rio_window_set_key(struct rio_local_window *window, u32 key)
{
	spin_lock_bh(&window->lock);
	window->key = key;
	window->filled = 0;
	spin_unlock_bh(&window->lock);
}

void rio_local_windows_revoke(struct rio_local *local)
{
	for (u32 i = 0; i < local->nr_windows; i++)
		rio_window_set_key(&local->windows[i], 0);
}

struct rio_local_window *rio_local_window_map(struct rio_local *local,
					      const struct bio_vec *vec,
					      struct bvec_iter *iter,
					      bool writable)
{
	struct rio_local_window *window;

	window = list_first_entry(&local->free_windows, typeof(*window), node);
	list_del(&window->node);
	local->nr_free_windows--;
	window->buf = (struct rio_buf){ vec, *iter };
	window->writable = writable;
	iter->bi_size = 0;
	return window;
}

struct rcore_range rio_local_window_open(struct rio_local *local,
					 struct rio_local_window *window)
{
	if (window->last_key > RIO_KEY_MAX - RIO_KEY_STEP)
		window->last_key %= RIO_KEY_STEP;
	window->last_key += RIO_KEY_STEP;
	rio_window_set_key(window, window->last_key);
	return (struct rcore_range){
		.rkey = window->last_key,
		.len = window->buf.iter.bi_size,
	};
}

u32 rio_local_window_filled(struct rio_local_window *window)
{
	u32 filled;

	spin_lock_bh(&window->lock);
	filled = window->filled;
	spin_unlock_bh(&window->lock);
	return filled;
}

void rio_local_window_put(struct rio_local *local,
			  struct rio_local_window *window)
{
	rio_window_set_key(window, 0);
	list_add(&window->node, &local->free_windows);
	local->nr_free_windows++;
}

/* Returns false if the listener's memory has to be faulted in first. */
static bool rio_copy_piece(struct rio_copy *copy, struct rio_buf *buf)
{
	struct bio_vec piece = bvec_iter_bvec(buf->vec, buf->iter);
	u32 len = min(piece.bv_len, copy->len);
	void *at = bvec_kmap_local(&piece);
	long err;

	if (copy->write) {
		err = copy_from_user_nofault(at, copy->data, len);
		flush_dcache_page(piece.bv_page);
	} else {
		err = copy_to_user_nofault(copy->data, at, len);
	}
	kunmap_local(at);
	if (err)
		return false;
	bvec_iter_advance_single(buf->vec, &buf->iter, len);
	copy->offset += len;
	copy->data += len;
	copy->len -= len;
	return true;
}

/*
 * Nothing of the window is kept across its lock: by the next batch the key may
 * have come round, for other pages. -EAGAIN asks for a page to be faulted in.
 */
static int rio_copy_batch(struct rio_local_window *window,
			  struct rio_copy *copy)
{
	struct rio_buf buf;
	int err = 0;
	bool fills;

	lockdep_assert_held(&window->lock);
	if (!copy->key || window->key != copy->key ||
	    window->writable != copy->write)
		return -EACCES;
	buf = window->buf;
	if ((u64)copy->offset + copy->len > buf.iter.bi_size)
		return -EACCES;
	bvec_iter_advance(buf.vec, &buf.iter, copy->offset);

	fills = copy->write && copy->offset <= window->filled;
	for (u32 i = 0; !err && copy->len && i < RIO_COPY_BATCH; i++)
		err = rio_copy_piece(copy, &buf) ? 0 : -EAGAIN;
	if (fills)
		window->filled = max(window->filled, copy->offset);
	return err;
}

static int rio_copy_fault_in(const struct rio_copy *copy)
{
	size_t len = min_t(size_t, copy->len, RIO_COPY_BATCH << PAGE_SHIFT);

	if (copy->write ? fault_in_readable(copy->data, len) :
			  fault_in_writeable(copy->data, len))
		return -EFAULT;
	return 0;
}

int rio_local_copy(struct rio_local *local, u32 key, u32 offset,
		   void __user *data, u32 len, bool write)
{
	struct rio_copy copy = { key, offset, write, data, len };
	u32 index = key % RIO_KEY_STEP;
	struct rio_local_window *window;
	int err;

	if (index >= local->nr_windows)
		return -EACCES;
	window = &local->windows[array_index_nospec(index, local->nr_windows)];
	for (;;) {
		spin_lock_bh(&window->lock);
		err = rio_copy_batch(window, &copy);
		spin_unlock_bh(&window->lock);
		if (err == -EAGAIN)
			err = rio_copy_fault_in(&copy);
		if (err || !copy.len)
			return err;
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
}
