// SPDX-License-Identifier: GPL-2.0
/*
 * Private pages for an I/O whose checksum has failed.
 *
 * The fault may be the caller's memory: a buffer that changes under a write, or
 * that two reads share. A retry through a copy tells that from damage.
 */
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "kio/rpc/io.h"

struct kio_copy *kio_copy_alloc(struct rio_buf *buf, u32 len)
{
	unsigned int noio = memalloc_noio_save();
	struct kio_copy *copy;

	copy = kvmalloc(struct_size(copy, data, len),
			GFP_KERNEL | __GFP_NOWARN);
	memalloc_noio_restore(noio);
	if (copy)
		rio_msg_describe(buf, copy->vec, KIO_IO_VECS, copy->data, len);
	return copy;
}

void kio_copy_create(struct kio_io *io)
{
	struct kio_copy *copy;
	struct iov_iter iter;
	struct rio_buf buf;

	copy = kio_copy_alloc(&buf, io->len);
	if (!copy)
		return;

	iov_iter_bvec(&iter, ITER_SOURCE, io->vec, io->nr_vecs, io->len);
	if (io->type == RPC_WRITE &&
	    !copy_from_iter_full(copy->data, io->len, &iter)) {
		kvfree(copy);
		return;
	}
	io->call.data = buf;
	io->copy = copy;
}

void kio_copy_finish(struct kio_io *io)
{
	struct iov_iter iter;

	iov_iter_bvec(&iter, ITER_DEST, io->vec, io->nr_vecs, io->len);
	if (io->type == RPC_READ && !io->err &&
	    !copy_to_iter_full(io->copy->data, io->len, &iter))
		io->err = -EFAULT;
	kvfree(io->copy);
}
