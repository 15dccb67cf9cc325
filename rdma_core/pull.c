// SPDX-License-Identifier: GPL-2.0
/*
 * RDMA READ into the caller's pages, without a registration.
 *
 * A pull of any size and shape is cut into segments of at most max_sge pieces,
 * which stream through a fixed pool. A segment owns its DMA mappings.
 */
#include <linux/slab.h>

#include "rdma_core/link.h"

static void rcore_segment_unmap(struct rcore_link *link,
				struct rcore_segment *segment)
{
	for (int i = 0; i < segment->wr.wr.num_sge; i++)
		ib_dma_unmap_page(link->device, segment->sge[i].addr,
				  segment->sge[i].length, DMA_FROM_DEVICE);
	segment->wr.wr.num_sge = 0;
}

void rcore_segment_put(struct rcore_link *link, struct rcore_segment *segment)
{
	rcore_segment_unmap(link, segment);
	list_add(&segment->op.node, &link->free_segments);
}

static int rcore_segment_fill(struct rcore_link *link,
			      struct rcore_segment *segment,
			      struct rcore_pull *pull)
{
	struct ib_send_wr *wr = &segment->wr.wr;

	if (rcore_fault(RCORE_FAULT_MAP))
		return -ENOMEM;
	segment->wr.remote_addr = pull->addr;
	segment->wr.rkey = pull->rkey;

	while (pull->iter.bi_size && wr->num_sge < link->max_sge) {
		struct bio_vec piece = mp_bvec_iter_bvec(pull->vec, pull->iter);
		struct ib_sge *sge = &segment->sge[wr->num_sge];

		sge->length = min(piece.bv_len, link->max_piece);
		sge->lkey = link->pd->local_dma_lkey;
		sge->addr = ib_dma_map_page(link->device, piece.bv_page,
					    piece.bv_offset, sge->length,
					    DMA_FROM_DEVICE);
		if (ib_dma_mapping_error(link->device, sge->addr))
			return -ENOMEM;
		wr->num_sge++;
		pull->addr += sge->length;
		bvec_iter_advance_single(pull->vec, &pull->iter, sge->length);
	}
	return 0;
}

int rcore_pull_stage(struct rcore_link *link, struct rcore_pull *pull)
{
	while (pull->iter.bi_size) {
		u32 left = pull->iter.bi_size;
		struct rcore_segment *segment;
		int err;

		segment = list_first_entry_or_null(&link->free_segments,
						   typeof(*segment), op.node);
		if (!segment)
			return -EAGAIN;

		err = rcore_segment_fill(link, segment, pull);
		if (err) {
			rcore_segment_unmap(link, segment);
			return err;
		}
		segment->op.widest = rio_mtu_widens(&link->read_mtu,
						    left - pull->iter.bi_size);
		segment->op.cookie = pull->iter.bi_size ? NULL : pull;
		rcore_op_stage(link, &segment->op, &segment->wr.wr,
			       segment->op.cookie);
	}
	return 0;
}

int rcore_segments_create(struct rcore_link *link)
{
	link->segments = rcore_or_null(kvcalloc(RCORE_NR_SEGMENTS,
						sizeof(*link->segments),
						GFP_KERNEL));
	if (!link->segments)
		return -ENOMEM;

	for (u32 i = 0; i < RCORE_NR_SEGMENTS; i++) {
		struct rcore_segment *segment = &link->segments[i];

		segment->wr.wr.opcode = IB_WR_RDMA_READ;
		segment->wr.wr.sg_list = segment->sge;
		rcore_op_init(&segment->op, RCORE_OP_READ);
		rcore_segment_put(link, segment);
	}
	return 0;
}

void rcore_segments_destroy(struct rcore_link *link)
{
	for (u32 i = 0; link->segments && i < RCORE_NR_SEGMENTS; i++)
		rcore_segment_unmap(link, &link->segments[i]);
	kvfree(link->segments);
}
