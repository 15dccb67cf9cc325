// SPDX-License-Identifier: GPL-2.0
/*
 * Lending pages to the peer through fast registration.
 *
 * A window is mapped, then registered under a new key. It is unmapped and reused
 * only after its invalidation, ours or the peer's, or when the queue pair is
 * gone.
 */
#include <linux/slab.h>

#include "rdma_core/strict.h"

const struct rcore_window_limits *rcore_window_limits(struct rcore_link *link)
{
	return &link->limits.window;
}

u32 rcore_windows_available(const struct rcore_link *link)
{
	return link->nr_free_windows;
}

/* To the tail, so that a key's 8 bits come round as late as they can. */
void rcore_window_put(struct rcore_link *link, struct rcore_window *window)
{
	rcore_region_unmap(link, &window->region);
	list_add_tail(&window->node, &link->free_windows);
	link->nr_free_windows++;
}

struct rcore_window *rcore_window_map(struct rcore_link *link,
				      const struct bio_vec *vec,
				      struct bvec_iter *iter, u32 page_size,
				      u32 least, bool writable)
{
	struct rcore_window *window;
	int err;

	if (rcore_fault(RCORE_FAULT_REG))
		return ERR_PTR(-ENOMEM);
	window = list_first_entry(&link->free_windows, typeof(*window), node);
	window->region.reg_wr.access = writable ?
					       IB_ACCESS_LOCAL_WRITE |
						       IB_ACCESS_REMOTE_WRITE :
					       IB_ACCESS_REMOTE_READ;
	err = rcore_region_map(link, &window->region, vec, *iter, page_size,
			       least);
	if (err)
		return ERR_PTR(err);
	list_del(&window->node);
	link->nr_free_windows--;

	if (window->region.mr->length == iter->bi_size)
		iter->bi_size = 0;
	else
		bvec_iter_advance(vec, iter, window->region.mr->length);
	return window;
}

struct rcore_range rcore_window_open(struct rcore_link *link,
				     struct rcore_window *window)
{
	struct ib_mr *mr = window->region.mr;

	rcore_region_register(link, &window->region);
	return (struct rcore_range){ mr->iova, mr->rkey, mr->length };
}

void rcore_window_close(struct rcore_link *link, struct rcore_window *window,
			void *cookie, bool last)
{
	window->region.inv_op.cookie = cookie;
	rcore_region_invalidate(link, &window->region, last);
}

void rcore_window_closed_by_peer(struct rcore_link *link,
				 struct rcore_window *window)
{
	if (rcore_strict(link))
		rcore_strict_invalidated(link, window->region.mr->rkey);
	rcore_window_put(link, window);
}

/*
 * rxe grows its page list, and may sleep, when it first meets a large page
 * size. Show it the largest here, since the data path cannot sleep.
 */
static int rcore_window_prime(struct rcore_link *link,
			      struct rcore_window *window)
{
	u32 largest = BIT(__fls(link->limits.window.page_sizes));
	struct bvec_iter iter = { .bi_size = 1 };
	struct bio_vec vec;

	if (link->device->ops.driver_id != RDMA_DRIVER_RXE)
		return 0;
	bvec_set_page(&vec, ZERO_PAGE(0), iter.bi_size, 0);
	return rcore_region_map(link, &window->region, &vec, iter, largest,
				iter.bi_size);
}

static int rcore_window_create(struct rcore_link *link,
			       struct rcore_window *window)
{
	struct rcore_region *region = &window->region;
	int err;

	err = rcore_region_create(link, region, link->limits.window.max_pages,
				  IB_ACCESS_REMOTE_READ);
	if (!err)
		err = rcore_window_prime(link, window);
	if (err)
		return err;

	rcore_op_init(link, &region->reg_op, RCORE_OP_REGISTER);
	rcore_op_init(link, &region->inv_op, RCORE_OP_INVALIDATE);
	rcore_window_put(link, window);
	return 0;
}

int rcore_windows_create(struct rcore_link *link)
{
	int err = 0;

	link->windows = rcore_or_null(kvcalloc(link->attr.nr_windows,
					       sizeof(*link->windows),
					       GFP_KERNEL));
	if (!link->windows)
		return -ENOMEM;

	for (u32 i = 0; !err && i < link->attr.nr_windows; i++)
		err = rcore_window_create(link, &link->windows[i]);
	return err;
}

void rcore_windows_destroy(struct rcore_link *link)
{
	for (u32 i = 0; link->windows && i < link->attr.nr_windows; i++)
		rcore_region_destroy(link, &link->windows[i].region);
	kvfree(link->windows);
}
