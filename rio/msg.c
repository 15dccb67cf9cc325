// SPDX-License-Identifier: GPL-2.0
/* Messages and their buffers, apart from any channel. */
#include <linux/export.h>
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "proto/rio/span.h"
#include "rio/conn.h"
#include "rio/trace.h"

/**
 * rio_msg_describe() - describe kernel memory page by page
 * @buf: set to the @len bytes at @addr
 * @vec: room for the pieces; DIV_ROUND_UP(@len, PAGE_SIZE) + 1 always do
 * @nr_vecs: the size of @vec
 * @addr: kmalloc'ed or vmalloc'ed memory, with any alignment; not the stack
 * @len: its size
 *
 * Context: Any.
 * Return: The number of pieces, or -E2BIG.
 */
int rio_msg_describe(struct rio_buf *buf, struct bio_vec *vec, u32 nr_vecs,
		     void *addr, u32 len)
{
	u32 nr;

	*buf = (struct rio_buf){ .vec = vec, .iter.bi_size = len };
	for (nr = 0; len; nr++) {
		u32 piece = rio_page_piece((uintptr_t)addr, len, PAGE_SIZE);
		struct page *page;

		if (nr == nr_vecs)
			return -E2BIG;
		page = is_vmalloc_addr(addr) ? vmalloc_to_page(addr) :
					       virt_to_page(addr);
		bvec_set_page(&vec[nr], page, piece, offset_in_page(addr));
		addr += piece;
		len -= piece;
	}
	return nr;
}
EXPORT_SYMBOL_NS_GPL(rio_msg_describe, RIOFS_RIO);

/**
 * rio_msg_lendable() - how much of a buffer one memory key can cover
 * @buf: the buffer
 * @max_pages: from rio_chan_max_pages()
 *
 * A large body with a gap or too many pages is sent whole all the same, but
 * through a copy. A client that can split its messages cuts them here.
 *
 * Context: Any.
 * Return: The length of the longest prefix that needs no copy.
 */
u32 rio_msg_lendable(const struct rio_buf *buf, u32 max_pages)
{
	struct bvec_iter iter;
	struct rio_span span;
	struct bio_vec piece;

	rio_span_init(&span, PAGE_SIZE, max_pages);
	for_each_bvec(piece, buf->vec, iter, buf->iter)
		if (!rio_span_add(&span, bvec_phys(&piece), piece.bv_len))
			break;
	return span.len;
}
EXPORT_SYMBOL_NS_GPL(rio_msg_lendable, RIOFS_RIO);

/* The next piece of @buf: within one page, and at most @len bytes. */
static struct bio_vec rio_buf_take(struct rio_buf *buf, u32 len)
{
	struct bio_vec piece = bvec_iter_bvec(buf->vec, buf->iter);

	piece.bv_len = min(piece.bv_len, len);
	bvec_iter_advance_single(buf->vec, &buf->iter, piece.bv_len);
	return piece;
}

void rio_buf_read(struct rio_buf *buf, void *to, u32 len)
{
	while (len) {
		struct bio_vec piece = rio_buf_take(buf, len);

		memcpy_from_bvec(to, &piece);
		to += piece.bv_len;
		len -= piece.bv_len;
	}
}

void rio_buf_write(struct rio_buf *buf, const void *from, u32 len)
{
	while (len) {
		struct bio_vec piece = rio_buf_take(buf, len);

		memcpy_to_bvec(&piece, from);
		from += piece.bv_len;
		len -= piece.bv_len;
	}
}

void rio_msg_init_private(struct rio_msg *msg)
{
	INIT_LIST_HEAD(&msg->job.link);
	msg->job.state = RIO_JOB_IDLE;
	msg->job.busy = false;
	msg->nr_windows = 0;
	msg->sink_unfit = false;
	msg->fences_input = false;
	msg->bounce = NULL;
	msg->err = 0;
}

void rio_msg_end(struct rio_msg *msg, int err, struct list_head *done)
{
	msg->err = err;
	list_move_tail(&msg->job.link, done);
}

void rio_msg_complete_all(struct list_head *done)
{
	struct rio_msg *msg, *next;

	list_for_each_entry_safe(msg, next, done, job.link) {
		trace_rio_msg_done(msg);
		rio_bounce_free(msg->bounce);
		msg->done(msg, msg->err);
	}
}
