// SPDX-License-Identifier: GPL-2.0
/*
 * RDMA READ into the caller's pages.
 *
 * A pull of any size and shape is cut into segments, which stream through a
 * fixed pool. A segment owns its DMA mappings. It lists at most max_sge pieces,
 * or, where the device wants that, registers a sink that ends at the first gap.
 *
 * rdma_rw_ctx_init() does not fit here. It sleeps for memory on each call,
 * cannot register across a gap, and needs all of a transfer's keys at once.
 */
#include <linux/slab.h>

#include "rdma_core/verbs.h"

static void rcore_segment_unmap(struct rcore_link *link,
				struct rcore_segment *segment)
{
	if (segment->sink)
		rcore_region_unmap(link, segment->sink);
	else
		for (int i = 0; i < segment->wr.wr.num_sge; i++)
			rcore_unmap_page(link, segment->sge[i].addr,
					 segment->sge[i].length,
					 DMA_FROM_DEVICE);
	segment->wr.wr.num_sge = 0;
}

void rcore_segment_put(struct rcore_link *link, struct rcore_segment *segment)
{
	rcore_segment_unmap(link, segment);
	/* As for windows, keys take turns. Otherwise, stay in the cache. */
	if (segment->sink)
		list_add_tail(&segment->op.node, &link->free_segments);
	else
		list_add(&segment->op.node, &link->free_segments);
}

static int rcore_segment_list(struct rcore_link *link,
			      struct rcore_segment *segment,
			      struct rcore_pull *pull)
{
	struct ib_send_wr *wr = &segment->wr.wr;

	while (pull->iter.bi_size && wr->num_sge < link->limits.max_sge) {
		struct bio_vec piece = mp_bvec_iter_bvec(pull->vec, pull->iter);
		struct ib_sge *sge = &segment->sge[wr->num_sge];
		int err;

		sge->length = min(piece.bv_len, link->limits.max_piece);
		sge->lkey = link->pd->local_dma_lkey;
		err = rcore_map_page(link, piece.bv_page, piece.bv_offset,
				     sge->length, DMA_FROM_DEVICE, &sge->addr);
		if (err)
			return err;
		wr->num_sge++;
		bvec_iter_advance_single(pull->vec, &pull->iter, sge->length);
	}
	return 0;
}

/*
 * On iWARP the peer may write to a sink, so the READ itself invalidates it.
 * Elsewhere its key is local, and is invalidated at its next use. Right behind
 * the READ that would need a fence, which bnxt_re ignores on an invalidation.
 */
static int rcore_segment_register(struct rcore_link *link,
				  struct rcore_segment *segment,
				  struct rcore_pull *pull)
{
	struct rcore_region *sink = segment->sink;
	int err;

	err = rcore_region_map(link, sink, pull->vec, pull->iter, PAGE_SIZE, 1);
	if (err)
		return err;

	if (segment->sink_valid)
		rcore_region_invalidate(link, sink, false);
	rcore_region_register(link, sink);
	segment->sink_valid = segment->wr.wr.opcode == IB_WR_RDMA_READ;

	segment->sge[0].addr = sink->mr->iova;
	segment->sge[0].length = sink->mr->length;
	segment->sge[0].lkey = sink->mr->lkey;
	segment->wr.wr.num_sge = 1;
	segment->wr.wr.ex.invalidate_rkey = sink->mr->lkey;
	bvec_iter_advance(pull->vec, &pull->iter, sink->mr->length);
	return 0;
}

static int rcore_segment_stage(struct rcore_link *link,
			       struct rcore_segment *segment,
			       struct rcore_pull *pull)
{
	u32 len = pull->iter.bi_size;
	int err;

	if (rcore_fault(RCORE_FAULT_MAP))
		return -ENOMEM;
	err = segment->sink ? rcore_segment_register(link, segment, pull) :
			      rcore_segment_list(link, segment, pull);
	if (err) {
		rcore_segment_unmap(link, segment);
		return err;
	}
	len -= pull->iter.bi_size;

	segment->wr.remote_addr = pull->addr;
	segment->wr.rkey = pull->rkey;
	pull->addr += len;
	segment->op.widest = rio_mtu_widens(&link->read_mtu, len);
	segment->op.cookie = pull->iter.bi_size ? NULL : pull;
	/* With sinks, signal each: the lane's turn must not fall on a key. */
	rcore_op_stage(link, &segment->op, &segment->wr.wr,
		       segment->op.cookie || segment->sink);
	return 0;
}

int rcore_pull_stage(struct rcore_link *link, struct rcore_pull *pull)
{
	int err = 0;

	while (!err && pull->iter.bi_size) {
		struct rcore_segment *segment;

		segment = list_first_entry_or_null(&link->free_segments,
						   typeof(*segment), op.node);
		if (!segment)
			return -EAGAIN;
		err = rcore_segment_stage(link, segment, pull);
	}
	return err;
}

static int rcore_sink_create(struct rcore_link *link,
			     struct rcore_segment *segment)
{
	int access = IB_ACCESS_LOCAL_WRITE;
	struct rcore_region *sink;

	sink = rcore_or_null(kzalloc(sizeof(*sink), GFP_KERNEL));
	if (!sink)
		return -ENOMEM;
	segment->sink = sink;

	if (link->iwarp) {
		access |= IB_ACCESS_REMOTE_WRITE;
		segment->wr.wr.opcode = IB_WR_RDMA_READ_WITH_INV;
	}
	rcore_op_init(link, &sink->reg_op, RCORE_OP_SINK_KEY);
	rcore_op_init(link, &sink->inv_op, RCORE_OP_SINK_KEY);
	return rcore_region_create(link, sink, link->limits.sink_pages, access);
}

int rcore_segments_create(struct rcore_link *link)
{
	int err = 0;

	link->segments = rcore_or_null(kvcalloc(link->limits.nr_segments,
						sizeof(*link->segments),
						GFP_KERNEL));
	if (!link->segments)
		return -ENOMEM;

	for (u32 i = 0; !err && i < link->limits.nr_segments; i++) {
		struct rcore_segment *segment = &link->segments[i];

		segment->wr.wr.opcode = IB_WR_RDMA_READ;
		segment->wr.wr.sg_list = segment->sge;
		rcore_op_init(link, &segment->op, RCORE_OP_READ);
		rcore_segment_put(link, segment);
		if (link->limits.sink_pages)
			err = rcore_sink_create(link, segment);
	}
	return err;
}

void rcore_segments_destroy(struct rcore_link *link)
{
	for (u32 i = 0; link->segments && i < link->limits.nr_segments; i++) {
		struct rcore_segment *segment = &link->segments[i];

		if (segment->sink)
			rcore_region_destroy(link, segment->sink);
		else
			rcore_segment_unmap(link, segment);
		kfree(segment->sink);
	}
	kvfree(link->segments);
}
