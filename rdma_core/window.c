// SPDX-License-Identifier: GPL-2.0
/*
 * Lending pages to the peer through fast registration.
 *
 * A window is mapped and registered at open, under a new key. It is unmapped
 * and reused only after its invalidation has completed, or the queue pair is
 * gone.
 */
#include <linux/slab.h>

#include "rdma_core/link.h"

/* The peer sees this in place of a DMA or kernel address. */
#define RCORE_WINDOW_BASE BIT_ULL(32)

const struct rcore_window_limits *rcore_window_limits(struct rcore_link *link)
{
	return &link->window_limits;
}

bool rcore_window_available(const struct rcore_link *link)
{
	return !list_empty(&link->free_windows);
}

static void rcore_window_unmap(struct rcore_link *link,
			       struct rcore_window *window)
{
	if (window->nr_mapped)
		ib_dma_unmap_sg(link->device, window->sg, window->nr_mapped,
				DMA_TO_DEVICE);
	window->nr_mapped = 0;
}

void rcore_window_put(struct rcore_link *link, struct rcore_window *window)
{
	rcore_window_unmap(link, window);
	list_add_tail(&window->node, &link->free_windows);
}

/* Returns the number of entries, or -E2BIG. */
static int rcore_window_describe(struct rcore_link *link,
				 struct rcore_window *window,
				 const struct bio_vec *vec,
				 struct bvec_iter iter)
{
	int nents;

	for (nents = 0; iter.bi_size; nents++) {
		struct bio_vec piece = mp_bvec_iter_bvec(vec, iter);
		u32 offset = offset_in_page(piece.bv_offset);
		u32 len = min(piece.bv_len, link->max_piece - offset);

		if (nents == link->window_limits.max_pages)
			return -E2BIG;
		sg_unmark_end(&window->sg[nents]);
		sg_set_page(&window->sg[nents], bvec_iter_page(vec, iter), len,
			    offset);
		bvec_iter_advance_single(vec, &iter, len);
	}
	sg_mark_end(&window->sg[nents - 1]);
	return nents;
}

static int rcore_window_map(struct rcore_link *link,
			    struct rcore_window *window,
			    const struct bio_vec *vec, struct bvec_iter iter,
			    u32 page_size)
{
	int nents, nr_dma;

	nents = rcore_window_describe(link, window, vec, iter);
	if (nents < 0)
		return nents;
	nr_dma = ib_dma_map_sg(link->device, window->sg, nents, DMA_TO_DEVICE);
	if (!nr_dma)
		return -ENOMEM;
	window->nr_mapped = nents;

	/* This stops early at a gap, or when the page list is full. */
	if (ib_map_mr_sg(window->mr, window->sg, nr_dma, NULL, page_size) !=
		    nr_dma ||
	    window->mr->length != iter.bi_size) {
		rcore_window_unmap(link, window);
		return -E2BIG;
	}
	return 0;
}

struct rcore_window *rcore_window_open(struct rcore_link *link,
				       const struct bio_vec *vec,
				       struct bvec_iter iter, u32 page_size,
				       u64 *addr, u32 *rkey)
{
	struct rcore_window *window;
	struct ib_mr *mr;
	int err;

	if (rcore_fault(RCORE_FAULT_REG))
		return ERR_PTR(-ENOMEM);
	window = list_first_entry(&link->free_windows, typeof(*window), node);
	err = rcore_window_map(link, window, vec, iter, page_size);
	if (err)
		return ERR_PTR(err);
	list_del(&window->node);

	mr = window->mr;
	mr->iova = RCORE_WINDOW_BASE + (mr->iova & (page_size - 1));
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	window->reg_wr.key = mr->rkey;
	rcore_op_stage(link, &window->reg_op, &window->reg_wr.wr, false);

	*addr = mr->iova;
	*rkey = mr->rkey;
	return window;
}

void rcore_window_close(struct rcore_link *link, struct rcore_window *window,
			void *cookie)
{
	window->inv_op.cookie = cookie;
	window->inv_wr.ex.invalidate_rkey = window->mr->rkey;
	rcore_op_stage(link, &window->inv_op, &window->inv_wr, true);
}

/*
 * rxe grows its page list, and may sleep, when it first meets a large page
 * size. Show it the largest here, since the data path cannot sleep.
 */
static int rcore_window_prime(struct rcore_link *link,
			      struct rcore_window *window)
{
	u32 largest = BIT(__fls(link->window_limits.page_sizes));
	struct bvec_iter iter = { .bi_size = 1 };
	struct bio_vec vec;

	bvec_set_page(&vec, ZERO_PAGE(0), iter.bi_size, 0);
	return rcore_window_map(link, window, &vec, iter, largest);
}

static int rcore_window_create(struct rcore_link *link,
			       struct rcore_window *window)
{
	u32 max_pages = link->window_limits.max_pages;
	struct ib_mr *mr;
	int err;

	window->sg = rcore_or_null(kvmalloc_array(max_pages,
						  sizeof(*window->sg),
						  GFP_KERNEL));
	if (!window->sg)
		return -ENOMEM;
	sg_init_table(window->sg, max_pages);

	mr = rcore_or_err_ptr(ib_alloc_mr(link->pd, IB_MR_TYPE_MEM_REG,
					  max_pages));
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	window->mr = mr;
	err = rcore_window_prime(link, window);
	if (err)
		return err;

	window->reg_wr.wr.opcode = IB_WR_REG_MR;
	window->reg_wr.mr = mr;
	window->reg_wr.access = IB_ACCESS_REMOTE_READ;
	window->inv_wr.opcode = IB_WR_LOCAL_INV;
	rcore_op_init(&window->reg_op, RCORE_OP_REGISTER);
	rcore_op_init(&window->inv_op, RCORE_OP_INVALIDATE);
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
	for (u32 i = 0; link->windows && i < link->attr.nr_windows; i++) {
		struct rcore_window *window = &link->windows[i];

		if (window->mr)
			ib_dereg_mr(window->mr);
		rcore_window_unmap(link, window);
		kvfree(window->sg);
	}
	kvfree(link->windows);
}
