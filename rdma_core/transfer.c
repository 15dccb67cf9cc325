// SPDX-License-Identifier: GPL-2.0
/*
 * RDMA READ into the caller's pages, and RDMA WRITE from them.
 *
 * A transfer of any size and shape is cut into segments, which stream through a
 * fixed pool. A segment owns its DMA mappings. It lists at most max_sge pieces.
 * Where the device wants that, a READ instead registers a sink that ends at the
 * first gap.
 *
 * rdma_rw_ctx_init() does not fit here. It sleeps for memory on each call,
 * cannot register across a gap, and needs all of a transfer's keys at once.
 */
#include <linux/slab.h>

#include "rdma_core/verbs.h"

static bool rcore_segment_reads(const struct rcore_segment *segment)
{
	return segment->op.type == RCORE_OP_READ;
}

static enum dma_data_direction
rcore_segment_dir(const struct rcore_segment *segment)
{
	return rcore_segment_reads(segment) ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

static void rcore_segment_unmap(struct rcore_link *link,
				struct rcore_segment *segment)
{
	if (segment->sink && rcore_segment_reads(segment))
		rcore_region_unmap(link, segment->sink);
	else
		for (int i = 0; i < segment->wr.wr.num_sge; i++)
			rcore_unmap_page(link, segment->sge[i].addr,
					 segment->sge[i].length,
					 rcore_segment_dir(segment));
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
			      const struct bio_vec *vec, struct bvec_iter *iter)
{
	struct ib_send_wr *wr = &segment->wr.wr;

	while (iter->bi_size && wr->num_sge < link->limits.max_sge) {
		struct bio_vec piece = mp_bvec_iter_bvec(vec, *iter);
		struct ib_sge *sge = &segment->sge[wr->num_sge];
		int err;

		sge->length = min(piece.bv_len, link->limits.max_piece);
		sge->lkey = link->pd->local_dma_lkey;
		err = rcore_map_page(link, piece.bv_page, piece.bv_offset,
				     sge->length, rcore_segment_dir(segment),
				     &sge->addr);
		if (err)
			return err;
		wr->num_sge++;
		bvec_iter_advance_single(vec, iter, sge->length);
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
				  const struct bio_vec *vec,
				  struct bvec_iter *iter)
{
	struct rcore_region *sink = segment->sink;
	int err;

	err = rcore_region_map(link, sink, vec, *iter, PAGE_SIZE, 1);
	if (err)
		return err;

	if (segment->sink_valid)
		rcore_region_invalidate(link, sink, false);
	rcore_region_register(link, sink);
	segment->sink_valid = !link->iwarp;
	if (link->iwarp)
		segment->wr.wr.opcode = IB_WR_RDMA_READ_WITH_INV;

	segment->sge[0].addr = sink->mr->iova;
	segment->sge[0].length = sink->mr->length;
	segment->sge[0].lkey = sink->mr->lkey;
	segment->wr.wr.num_sge = 1;
	segment->wr.wr.ex.invalidate_rkey = sink->mr->lkey;
	bvec_iter_advance(vec, iter, sink->mr->length);
	return 0;
}

/* Takes as much of @iter as one work request can. */
static int rcore_segment_map(struct rcore_link *link,
			     struct rcore_segment *segment,
			     const struct rcore_transfer *transfer,
			     struct bvec_iter *iter)
{
	bool write = transfer->write;
	int err;

	if (rcore_fault(RCORE_FAULT_MAP))
		return -ENOMEM;
	segment->op.type = write ? RCORE_OP_WRITE : RCORE_OP_READ;
	segment->op.lane = write ? &link->send_lane : &link->read_lane;
	segment->wr.wr.opcode = write ? IB_WR_RDMA_WRITE : IB_WR_RDMA_READ;
	if (segment->sink && !write)
		err = rcore_segment_register(link, segment, transfer->vec,
					     iter);
	else
		err = rcore_segment_list(link, segment, transfer->vec, iter);
	if (err)
		rcore_segment_unmap(link, segment);
	return err;
}

static int rcore_segment_stage(struct rcore_link *link,
			       struct rcore_segment *segment,
			       struct rcore_transfer *transfer)
{
	struct rcore_range *range = &transfer->ranges[transfer->at];
	struct bvec_iter iter = transfer->iter;
	u32 len = min(iter.bi_size, range->len);
	int err;

	iter.bi_size = len;
	err = rcore_segment_map(link, segment, transfer, &iter);
	if (err)
		return err;
	len -= iter.bi_size;
	iter.bi_size = transfer->iter.bi_size - len;
	transfer->iter = iter;

	segment->wr.remote_addr = range->addr;
	segment->wr.rkey = range->rkey;
	range->addr += len;
	range->len -= len;
	transfer->at += !range->len;

	segment->op.widest = rio_mtu_widens(transfer->write ? &link->send_mtu :
							      &link->read_mtu,
					    len);
	segment->op.cookie = iter.bi_size ? NULL : transfer->cookie;
	/*
	 * With sinks, signal each: the lane's turn must not fall on a key, and
	 * siw would lend the pages of an unsignaled WRITE to TCP.
	 */
	rcore_op_stage(link, &segment->op, &segment->wr.wr,
		       segment->op.cookie || segment->sink);
	return 0;
}

int rcore_transfer_stage(struct rcore_link *link,
			 struct rcore_transfer *transfer)
{
	int err = 0;

	while (!err && transfer->iter.bi_size) {
		struct rcore_segment *segment;

		segment = list_first_entry_or_null(&link->free_segments,
						   typeof(*segment), op.node);
		if (!segment)
			return -EAGAIN;
		err = rcore_segment_stage(link, segment, transfer);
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

	if (link->iwarp)
		access |= IB_ACCESS_REMOTE_WRITE;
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
		rcore_segment_unmap(link, segment);
		kfree(segment->sink);
	}
	kvfree(link->segments);
}
