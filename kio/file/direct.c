// SPDX-License-Identifier: GPL-2.0
/*
 * Direct I/O, at any alignment, between the caller's pages and the servers.
 *
 * A request is cut into I/Os, and each pins its own pages until it ends. The
 * submitter holds one reference and each I/O another. Whoever drops the last
 * wakes a synchronous caller, or completes the kiocb.
 */
#include <linux/pagemap.h>
#include <linux/task_io_accounting_ops.h>
#include <linux/uio.h>

#include "kio/file/inode.h"

/* Pages pinned at a time; their pointers are on the stack. */
#define KIO_PIN_BATCH 32
/* Copying more takes longer than a wake-up. */
#define KIO_POLLED_MAX 65536

struct kio_direct {
	struct kiocb *iocb;
	struct inode *inode;
	loff_t start;
	const struct kio_reservation *range; /* of an append, or NULL */
	bool sync;
	bool write;
	bool pinned;
	bool dirty_pages;
	refcount_t refs;
	spinlock_t lock; /* bottom halves off: the next two */
	loff_t end; /* of what was submitted, and has not failed */
	int err;
	struct kio_waiter waiter;
	struct work_struct work;
};

/* Not kio_wq: this work waits for page locks, flushes and the daemon. */
static struct workqueue_struct *kio_direct_wq;

int __init kio_direct_init(void)
{
	kio_direct_wq = alloc_workqueue("kio_direct",
					WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	return kio_direct_wq ? 0 : -ENOMEM;
}

void kio_direct_exit(void)
{
	destroy_workqueue(kio_direct_wq);
}

/* The request succeeds up to the first byte that failed. */
static void kio_direct_stop_at(struct kio_direct *dio, loff_t pos, int err)
{
	spin_lock_bh(&dio->lock);
	if (pos < dio->end) {
		dio->end = pos;
		dio->err = err;
	}
	spin_unlock_bh(&dio->lock);
}

/* A page that was dirtied meanwhile will undo the write: tell the next fsync. */
static void kio_direct_drop_cache(struct kio_direct *dio)
{
	struct address_space *mapping = dio->inode->i_mapping;

	if (invalidate_inode_pages2_range(mapping, dio->start >> PAGE_SHIFT,
					  (dio->end - 1) >> PAGE_SHIFT))
		mapping_set_error(mapping, -EIO);
}

/* With @cached it sleeps, to drop what was read in during a write. */
static ssize_t kio_direct_finish(struct kio_direct *dio, bool cached)
{
	ssize_t done = dio->end - dio->start;

	if (dio->write && !dio->range) {
		if (cached && done)
			kio_direct_drop_cache(dio);
		kio_inode_extend_to_written(dio->inode);
		inode_dio_end(dio->inode);
	}
	dio->iocb->ki_pos = dio->end;
	return done ?: dio->err;
}

static void kio_direct_complete(struct kio_direct *dio, ssize_t ret)
{
	struct kiocb *iocb = dio->iocb;

	kfree(dio);
	iocb->ki_complete(iocb, ret);
}

static void kio_direct_write_work(struct work_struct *work)
{
	struct kio_direct *dio = container_of(work, struct kio_direct, work);
	ssize_t ret = kio_direct_finish(dio, true);

	if (ret > 0)
		ret = generic_write_sync(dio->iocb, ret);
	kio_direct_complete(dio, ret);
}

static void kio_direct_put(struct kio_direct *dio)
{
	if (!refcount_dec_and_test(&dio->refs))
		return;

	if (dio->sync)
		complete(&dio->waiter.done);
	else if (dio->write && (READ_ONCE(dio->inode->i_mapping->nrpages) ||
				iocb_is_dsync(dio->iocb)))
		queue_work(kio_direct_wq, &dio->work);
	else
		kio_direct_complete(dio, kio_direct_finish(dio, false));
}

/* Keep the first @len bytes of @io. */
static void kio_direct_trim(struct kio_direct *dio, struct kio_io *io, u32 len)
{
	while (io->len > len) {
		struct bio_vec *last = &io->vec[io->nr_vecs - 1];
		u32 excess = min(io->len - len, last->bv_len);

		io->len -= excess;
		last->bv_len -= excess;
		if (last->bv_len)
			break;
		if (dio->pinned)
			unpin_user_page(last->bv_page);
		io->nr_vecs--;
	}
}

static void kio_direct_release(struct kio_io *io)
{
	struct kio_direct *dio = io->priv;

	if (io->err)
		kio_direct_stop_at(dio, io->pos, io->err);
	kio_direct_trim(dio, io, 0);
	kio_io_free(io);
	kio_direct_put(dio);
}

static void kio_direct_dirty_work(struct work_struct *work)
{
	struct kio_io *io = container_of(work, struct kio_io, work.work);

	for (u32 i = 0; i < io->nr_vecs; i++)
		set_page_dirty_lock(io->vec[i].bv_page);
	kio_direct_release(io);
}

/* Dirtying a page takes its lock, but a buffer in use is dirty already. */
static void kio_direct_io_end(struct kio_io *io)
{
	struct kio_direct *dio = io->priv;

	for (u32 i = 0; dio->dirty_pages && i < io->nr_vecs; i++) {
		if (!folio_test_dirty(page_folio(io->vec[i].bv_page))) {
			INIT_DELAYED_WORK(&io->work, kio_direct_dirty_work);
			queue_delayed_work(kio_direct_wq, &io->work, 0);
			return;
		}
	}
	kio_direct_release(io);
}

/* Add the next stretch of @iter, and note in @gap if it leaves one. */
static int kio_direct_pin_batch(struct kio_io *io, struct iov_iter *iter,
				bool *gap)
{
	struct page *batch[KIO_PIN_BATCH], **pages = batch;
	size_t offset;
	ssize_t len;

	len = iov_iter_extract_pages(iter, &pages, io->max_len - io->len,
				     min_t(u32, KIO_IO_VECS - io->nr_vecs,
					   KIO_PIN_BATCH),
				     0, &offset);
	if (len <= 0)
		return len ?: -EFAULT;

	if (io->nr_vecs) {
		const struct bio_vec *last = &io->vec[io->nr_vecs - 1];

		*gap |= offset || last->bv_offset + last->bv_len < PAGE_SIZE;
	}
	for (; len; offset = 0) {
		u32 piece = min_t(size_t, len, PAGE_SIZE - offset);

		kio_io_add(io, *pages++, piece, offset);
		len -= piece;
	}
	return 0;
}

/* A read can have any shape. A large write is cut where one key ends. */
static int kio_direct_fill(struct kio_direct *dio, struct kio_io *io,
			   struct iov_iter *iter)
{
	bool gap = false;
	int err = 0;

	while (!err && iov_iter_count(iter) && !kio_io_full(io) &&
	       !(dio->write && gap && io->len > KIO_SMALL_WRITE_MAX))
		err = kio_direct_pin_batch(io, iter, &gap);

	if (dio->write) {
		u32 len = kio_io_sendable(io);

		iov_iter_revert(iter, io->len - len);
		kio_direct_trim(dio, io, len);
	}
	return io->len ? 0 : err;
}

static int kio_direct_submit_one(struct kio_direct *dio, struct iov_iter *iter,
				 loff_t *pos)
{
	struct kio_io *io;
	int err;

	if (fatal_signal_pending(current))
		return -EINTR;
	io = kio_io_alloc(&KIO_I(dio->inode)->object,
			  dio->write ? RPC_WRITE : RPC_READ, *pos,
			  kio_direct_io_end, GFP_KERNEL);
	if (!io)
		return -ENOMEM;
	err = kio_direct_fill(dio, io, iter);
	if (err) {
		kio_io_free(io);
		return err;
	}

	*pos += io->len;
	io->range = dio->range;
	io->priv = dio;
	refcount_inc(&dio->refs);
	kio_io_submit(io, &dio->waiter);
	return 0;
}

static struct kio_direct *kio_direct_alloc(struct kiocb *iocb,
					   struct iov_iter *iter,
					   const struct kio_reservation *range)
{
	struct kio_direct *dio = kmalloc(sizeof(*dio), GFP_KERNEL);

	if (!dio)
		return NULL;
	dio->iocb = iocb;
	dio->inode = file_inode(iocb->ki_filp);
	dio->start = iocb->ki_pos;
	dio->end = dio->start + iov_iter_count(iter);
	dio->err = 0;
	dio->range = range;
	dio->sync = range || is_sync_kiocb(iocb);
	dio->write = iov_iter_rw(iter) == WRITE;
	dio->pinned = iov_iter_extract_will_pin(iter);
	dio->dirty_pages = dio->pinned && !dio->write;
	refcount_set(&dio->refs, 1);
	spin_lock_init(&dio->lock);
	kio_waiter_init(&dio->waiter);
	INIT_WORK(&dio->work, kio_direct_write_work);
	return dio;
}

static ssize_t kio_direct_run(struct kiocb *iocb, struct iov_iter *iter,
			      const struct kio_reservation *range)
{
	struct kio_direct *dio = kio_direct_alloc(iocb, iter, range);
	loff_t pos = iocb->ki_pos;
	struct kio_peer *peer;
	ssize_t ret = 0;
	bool sync;

	if (!dio)
		return -ENOMEM;
	sync = dio->sync;
	if (dio->write && !range)
		inode_dio_begin(dio->inode);
	while (!ret && iov_iter_count(iter)) {
		ret = kio_direct_submit_one(dio, iter, &pos);
		cond_resched();
	}
	if (ret)
		kio_direct_stop_at(dio, pos, ret);
	peer = READ_ONCE(dio->waiter.peer);
	if (peer && pos - dio->start <= KIO_POLLED_MAX)
		kio_poll(peer);
	kio_direct_put(dio);
	if (!sync)
		return -EIOCBQUEUED;

	kio_waiter_wait(&dio->waiter);
	iov_iter_revert(iter, pos - dio->end);
	ret = kio_direct_finish(dio, dio->write);
	kfree(dio);
	return ret;
}

ssize_t kio_direct_read(struct kiocb *iocb, struct iov_iter *iter)
{
	loff_t size = i_size_read(file_inode(iocb->ki_filp));
	size_t count = iov_iter_count(iter);
	size_t beyond;
	ssize_t ret;

	if (!count || iocb->ki_pos >= size)
		return 0;
	ret = kiocb_write_and_wait(iocb, count);
	if (ret)
		return ret;

	iov_iter_truncate(iter, size - iocb->ki_pos);
	beyond = count - iov_iter_count(iter);
	task_io_account_read(count - beyond);
	ret = kio_direct_run(iocb, iter, NULL);
	iov_iter_reexpand(iter, iov_iter_count(iter) + beyond);
	return ret;
}

ssize_t kio_direct_write(struct kiocb *iocb, struct iov_iter *iter)
{
	size_t count = iov_iter_count(iter);
	ssize_t ret;

	/* A page that is busy now is dropped after the write. */
	ret = kiocb_invalidate_pages(iocb, count);
	if (ret && ret != -EBUSY)
		return ret;

	task_io_account_write(count);
	return kio_direct_run(iocb, iter, NULL);
}

ssize_t kio_direct_append(struct kiocb *iocb, struct iov_iter *iter,
			  const struct kio_reservation *range)
{
	task_io_account_write(iov_iter_count(iter));
	return kio_direct_run(iocb, iter, range);
}
