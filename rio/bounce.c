// SPDX-License-Identifier: GPL-2.0
/*
 * The last resort for a large body that one key cannot cover.
 *
 * Version 1 names a single range, so the channel's worker copies such a body
 * into fresh pages without gaps, as large as they must be for one registration
 * to hold them all. The copy is freed when the message completes.
 */
#include <linux/gfp.h>
#include <linux/slab.h>

#include "proto/rio/span.h"
#include "rio/link.h"

#define RIO_BOUNCE_GFP (GFP_NOIO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL)

struct rio_bounce {
	struct rio_buf buf;
	u32 page_size;
	u32 nr_pages;
	struct bio_vec vec[];
};

const struct rio_buf *rio_bounce_buf(const struct rio_bounce *bounce)
{
	return &bounce->buf;
}

u32 rio_bounce_page_size(const struct rio_bounce *bounce)
{
	return bounce->page_size;
}

void rio_bounce_free(struct rio_bounce *bounce)
{
	if (!bounce)
		return;
	for (u32 i = 0; i < bounce->nr_pages; i++)
		__free_pages(bounce->vec[i].bv_page,
			     get_order(bounce->page_size));
	kfree(bounce);
	atomic_dec(&rio_live_objects);
}

static int rio_bounce_create(struct rio_msg *msg,
			     const struct rcore_window_limits *limits)
{
	struct rio_buf from = msg->body;
	u32 len = from.iter.bi_size;
	struct rio_bounce *bounce;
	u32 size;

	size = rio_span_page_size(len, limits->max_pages, limits->page_sizes);
	if (!size || get_order(size) > MAX_PAGE_ORDER)
		return -EMSGSIZE;

	bounce = rcore_or_null(kzalloc(struct_size(bounce, vec,
						   DIV_ROUND_UP(len, size)),
				       RIO_BOUNCE_GFP));
	if (!bounce)
		return -ENOMEM;
	atomic_inc(&rio_live_objects);
	bounce->page_size = size;
	bounce->buf.vec = bounce->vec;
	bounce->buf.iter.bi_size = len;
	msg->bounce = bounce;

	while (from.iter.bi_size) {
		u32 piece = min(from.iter.bi_size, size);
		struct page *page;

		page = rcore_or_null(alloc_pages(RIO_BOUNCE_GFP,
						 get_order(size)));
		if (!page)
			return -ENOMEM;
		bvec_set_page(&bounce->vec[bounce->nr_pages++], page, piece, 0);
		rio_buf_read(&from, page_address(page), piece);
	}
	return 0;
}

/* Copy and requeue what could not be mapped. Runs in the worker, locked. */
void rio_bounce_unmappable(struct rio_conn *conn, struct list_head *done)
{
	while (rio_conn_usable(conn) && !list_empty(&conn->unmappable)) {
		struct rio_msg *msg;
		int err;

		msg = list_first_entry(&conn->unmappable, struct rio_msg,
				       job.link);
		/* A copy helps neither twice, nor when DMA space is short. */
		if (msg->bounce || msg->err != -E2BIG) {
			err = msg->err == -E2BIG ? -EMSGSIZE : msg->err;
		} else {
			spin_unlock_bh(&conn->chan->lock);
			err = rio_bounce_create(
				msg, rcore_window_limits(conn->link));
			spin_lock_bh(&conn->chan->lock);
		}

		if (err) {
			rio_send_fail(conn->chan, msg, err, done);
			continue;
		}
		list_del(&msg->job.link);
		rio_tx_queue(conn, msg);
		conn->flow.stats.count[RIO_STAT_SENDS_COPIED]++;
	}
}
