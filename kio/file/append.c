// SPDX-License-Identifier: GPL-2.0
/*
 * Appends that hold between mounts: reserve a range, and send exactly its bytes.
 *
 * They bypass the page cache, whose writeback would undo the neighbours' records,
 * and they end before they return. Other mounts' records may lie between our old
 * size and ours, so no page from there on is cached when the size grows.
 */
#include <linux/pagemap.h>
#include <linux/uio.h>

#include "kio/file/inode.h"

/* An error waits in the mapping. */
static void kio_append_write_back(struct inode *inode, u64 size)
{
	filemap_write_and_wait_range(inode->i_mapping,
				     round_down(size, PAGE_SIZE), LLONG_MAX);
}

/* The lock keeps pages from being read in, and mappings from storing. */
static void kio_append_show(struct inode *inode, u64 old_size)
{
	struct address_space *mapping = inode->i_mapping;
	pgoff_t first = min_t(u64, old_size, i_size_read(inode)) >> PAGE_SHIFT;

	filemap_invalidate_lock(mapping);
	kio_append_write_back(inode, (u64)first << PAGE_SHIFT);
	if (invalidate_inode_pages2_range(mapping, first, ULONG_MAX))
		mapping_set_error(mapping, -EIO);
	kio_inode_extend_to_written(inode);
	filemap_invalidate_unlock(mapping);
}

/* The limits on a file's size apply where the bytes really go. */
static ssize_t kio_append_write(struct kiocb *iocb, struct iov_iter *iter,
				const struct kio_reservation *range)
{
	ssize_t ret;

	if (range->start >= LAYOUT_FILE_SIZE_MAX)
		return -EFBIG;
	iocb->ki_pos = range->start;
	iocb->ki_flags &= ~IOCB_APPEND;
	ret = generic_write_checks(iocb, iter);
	iocb->ki_flags |= IOCB_APPEND;
	return ret <= 0 ? ret : kio_direct_append(iocb, iter, range);
}

static ssize_t kio_append_once(struct kiocb *iocb, struct iov_iter *iter)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	struct kio_object *object = &KIO_I(inode)->object;
	size_t len = iov_iter_count(iter);
	struct kio_reservation range;
	ssize_t ret, done;
	u64 size;

	/* After a truncate, our dirty pages still add to the size. */
	kio_append_write_back(inode,
			      kio_inode_known_size(inode, &range.generation));
	size = kio_inode_known_size(inode, &range.generation);
	ret = kio_object_reserve(object, size, len, &range);
	if (ret)
		return ret;

	ret = kio_append_write(iocb, iter, &range);
	done = max_t(ssize_t, ret, 0);
	kio_append_show(inode, size);
	if (done == len)
		return ret;
	if (kio_object_has_lost(object, &range)) {
		iov_iter_revert(iter, done);
		return KIO_IO_TRUNCATED;
	}
	kio_object_give_back(object, &range, done);
	return ret;
}

ssize_t kio_append(struct kiocb *iocb, struct iov_iter *iter)
{
	ssize_t ret;

	if (iocb->ki_flags & IOCB_NOWAIT)
		return -EAGAIN;
	do {
		ret = kio_append_once(iocb, iter);
	} while (ret == KIO_IO_TRUNCATED && !fatal_signal_pending(current));
	return ret == KIO_IO_TRUNCATED ? -EINTR : ret;
}
