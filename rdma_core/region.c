// SPDX-License-Identifier: GPL-2.0
/*
 * A fast-registration key with the DMA mapping behind it: what a window and the
 * sink of an RDMA READ have in common. Whoever has the region serialises it.
 */
#include <linux/slab.h>

#include "rdma_core/verbs.h"

/* The peer sees this in place of a DMA or kernel address. */
#define RCORE_REGION_BASE BIT_ULL(32)

static enum dma_data_direction rcore_region_dir(struct rcore_region *region)
{
	return region->reg_wr.access & IB_ACCESS_LOCAL_WRITE ? DMA_FROM_DEVICE :
							       DMA_TO_DEVICE;
}

void rcore_region_unmap(struct rcore_link *link, struct rcore_region *region)
{
	if (region->nr_mapped)
		rcore_unmap_sg(link, region->sg, region->nr_mapped,
			       rcore_region_dir(region));
	region->nr_mapped = 0;
}

/*
 * Describes the buffer up to its first gap, or until the page list is full.
 * Pieces that meet within a page share an entry, since an IOMMU or a bounce
 * buffer would move them apart. Returns the bytes, with the entries in @nents.
 */
static u32 rcore_region_describe(struct rcore_link *link,
				 struct rcore_region *region,
				 const struct bio_vec *vec,
				 struct bvec_iter iter, u32 page_size,
				 int *nents)
{
	u32 max_piece = link->limits.max_piece;
	u64 room = (u64)region->max_pages * page_size;
	struct scatterlist *last = NULL;
	u32 total = 0;

	for (*nents = 0; iter.bi_size && room;) {
		struct bio_vec piece = mp_bvec_iter_bvec(vec, iter);
		u32 offset = offset_in_page(piece.bv_offset);
		struct page *page = bvec_iter_page(vec, iter);
		u32 end = last ? last->offset + last->length : 0;
		bool joins = last && (offset || offset_in_page(end));
		u32 len;

		if (!piece.bv_len) {
			bvec_iter_advance_single(vec, &iter, 0);
			continue;
		}
		if (!last)
			room -= offset;
		else if (joins && sg_phys(last) + last->length !=
					  page_to_phys(page) + offset)
			break;
		else if (!joins && *nents == region->max_pages)
			break;

		len = min(piece.bv_len, max_piece - (joins ? end : offset));
		len = min_t(u64, len, room);
		if (!len)
			break;
		if (joins) {
			last->length += len;
		} else {
			last = &region->sg[(*nents)++];
			sg_unmark_end(last);
			sg_set_page(last, page, len, offset);
		}
		room -= len;
		total += len;
		bvec_iter_advance_single(vec, &iter, len);
	}
	sg_mark_end(last);
	return total;
}

int rcore_region_map(struct rcore_link *link, struct rcore_region *region,
		     const struct bio_vec *vec, struct bvec_iter iter,
		     u32 page_size, u32 least)
{
	/* The device may take less than we describe. Map only what it takes. */
	for (;;) {
		int nents, nr_dma, ret;
		u32 len;

		len = rcore_region_describe(link, region, vec, iter, page_size,
					    &nents);
		if (len < least)
			return -E2BIG;
		nr_dma = rcore_map_sg(link, region->sg, nents,
				      rcore_region_dir(region));
		if (!nr_dma)
			return -ENOMEM;
		region->nr_mapped = nents;

		ret = rcore_map_mr(link, region->mr, region->sg, nr_dma,
				   page_size);
		if (ret >= 0 && region->mr->length == len)
			return 0;
		rcore_region_unmap(link, region);
		if (ret < 0 || region->mr->length < least ||
		    region->mr->length > len)
			return -E2BIG;
		iter.bi_size = region->mr->length;
	}
}

void rcore_region_register(struct rcore_link *link, struct rcore_region *region)
{
	struct ib_mr *mr = region->mr;

	mr->iova = RCORE_REGION_BASE + (mr->iova & (mr->page_size - 1));
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	region->reg_wr.key = mr->rkey;
	/*
	 * The peer can close a window, and so free it for its next use, before
	 * any completion says that this has run. Its slot goes with the SEND's.
	 */
	if (region->reg_op.type == RCORE_OP_REGISTER)
		rcore_op_stage_unwatched(link, &region->reg_op,
					 &region->reg_wr.wr);
	else
		rcore_op_stage(link, &region->reg_op, &region->reg_wr.wr,
			       false);
}

void rcore_region_invalidate(struct rcore_link *link,
			     struct rcore_region *region, bool signal)
{
	region->inv_wr.ex.invalidate_rkey = region->mr->rkey;
	rcore_op_stage(link, &region->inv_op, &region->inv_wr, signal);
}

int rcore_region_create(struct rcore_link *link, struct rcore_region *region,
			u32 max_pages, int access)
{
	struct ib_mr *mr;

	region->sg = rcore_or_null(kvmalloc_array(max_pages,
						  sizeof(*region->sg),
						  GFP_KERNEL));
	if (!region->sg)
		return -ENOMEM;
	sg_init_table(region->sg, max_pages);
	region->max_pages = max_pages;

	mr = rcore_or_err_ptr(ib_alloc_mr(link->pd, IB_MR_TYPE_MEM_REG,
					  max_pages));
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	region->mr = mr;

	region->reg_wr.wr.opcode = IB_WR_REG_MR;
	region->reg_wr.mr = mr;
	region->reg_wr.access = access;
	region->inv_wr.opcode = IB_WR_LOCAL_INV;
	return 0;
}

void rcore_region_destroy(struct rcore_link *link, struct rcore_region *region)
{
	if (region->mr)
		ib_dereg_mr(region->mr);
	rcore_region_unmap(link, region);
	kvfree(region->sg);
}
