// SPDX-License-Identifier: GPL-2.0
/*
 * SEND and receive buffers, mapped once for the life of the link.
 *
 * A receive buffer is the owner's from ->received until rcore_recv_post(). A
 * send buffer is the device's from rcore_send_stage() until it is retired.
 */
#include <linux/slab.h>

#include "rdma_core/verbs.h"

static int rcore_buffer_create(struct rcore_link *link,
			       struct rcore_buffer *buffer,
			       enum dma_data_direction dir)
{
	u32 size = link->attr.buffer_size;
	void *data;
	int err;

	data = rcore_or_null(kzalloc_node(size, GFP_KERNEL,
					  ibdev_to_node(link->device)));
	if (!data)
		return -ENOMEM;

	err = rcore_or_errno(rcore_map_single(link, data, size, dir,
					      &buffer->sge.addr));
	if (err) {
		kfree(data);
		return err;
	}
	buffer->sge.length = size;
	buffer->sge.lkey = link->pd->local_dma_lkey;
	buffer->data = data;
	return 0;
}

static void rcore_buffer_destroy(struct rcore_link *link,
				 struct rcore_buffer *buffer,
				 enum dma_data_direction dir)
{
	if (!buffer->data)
		return;
	rcore_unmap_single(link, buffer->sge.addr, link->attr.buffer_size, dir);
	kfree(buffer->data);
}

static void rcore_recv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rcore_link *link = cq->cq_context;
	struct rcore_recv *recv;

	if (rcore_wc_failed(link, wc))
		return;

	recv = container_of(wc->wr_cqe, struct rcore_recv, cqe);
	if (wc->opcode != IB_WC_RECV) {
		rcore_link_fail(link, -EPROTO, "not a SEND");
		return;
	}
	if (unlikely(link->muted))
		WRITE_ONCE(link->muted, false);
	if (rcore_strict(link))
		rcore_strict_received(link, recv->buffer.sge.addr);
	rcore_sync_for_cpu(link, recv->buffer.sge.addr, wc->byte_len,
			   DMA_FROM_DEVICE);
	link->attr.ops->received(link->attr.owner, recv - link->recvs,
				 recv->buffer.data, wc->byte_len,
				 wc->wc_flags & IB_WC_WITH_INVALIDATE ?
					 &wc->ex.invalidate_rkey :
					 NULL);
}

int rcore_recv_post(struct rcore_link *link, u32 index)
{
	struct rcore_recv *recv = &link->recvs[index];
	struct ib_recv_wr wr = {
		.wr_cqe = &recv->cqe,
		.sg_list = &recv->buffer.sge,
		.num_sge = 1,
	};

	rcore_sync_for_device(link, recv->buffer.sge.addr,
			      recv->buffer.sge.length, DMA_FROM_DEVICE);
	if (rcore_fault(RCORE_FAULT_RECV))
		return -ENOMEM;
	return rcore_post_recv(link, &wr);
}

void *rcore_send_buffer(struct rcore_link *link)
{
	struct rcore_send *send;

	send = list_first_entry_or_null(&link->free_sends, struct rcore_send,
					op.node);
	if (!send)
		return NULL;
	rcore_sync_for_cpu(link, send->buffer.sge.addr, link->attr.buffer_size,
			   DMA_TO_DEVICE);
	return send->buffer.data;
}

void rcore_send_stage(struct rcore_link *link, u32 len, const u32 *invalidate,
		      bool watched)
{
	bool signal = watched || rcore_fault_armed(RCORE_FAULT_HOLD_SEND);
	struct rcore_send *send;

	send = list_first_entry(&link->free_sends, struct rcore_send, op.node);
	send->buffer.sge.length = len;
	rcore_sync_for_device(link, send->buffer.sge.addr, len, DMA_TO_DEVICE);
	send->op.widest = rio_mtu_widens(&link->send_mtu, len);
	send->op.cookie = watched ? send : NULL;
	send->wr.opcode = invalidate ? IB_WR_SEND_WITH_INV : IB_WR_SEND;
	send->wr.ex.invalidate_rkey = invalidate ? *invalidate : 0;
	/* siw lends a long unsignaled SEND's pages to TCP, past any completion. */
	if (link->iwarp && len >= PAGE_SIZE)
		signal = true;
	rcore_op_stage(link, &send->op, &send->wr, signal);
}

int rcore_buffers_create(struct rcore_link *link)
{
	int err;

	link->recvs = rcore_or_null(kvcalloc(link->attr.nr_recvs,
					     sizeof(*link->recvs), GFP_KERNEL));
	link->sends = rcore_or_null(kvcalloc(RCORE_NR_SENDS,
					     sizeof(*link->sends), GFP_KERNEL));
	if (!link->recvs || !link->sends)
		return -ENOMEM;

	for (u32 i = 0; i < link->attr.nr_recvs; i++) {
		struct rcore_recv *recv = &link->recvs[i];

		recv->cqe.done = rcore_recv_done;
		err = rcore_buffer_create(link, &recv->buffer, DMA_FROM_DEVICE);
		if (err)
			return err;
	}
	for (u32 i = 0; i < RCORE_NR_SENDS; i++) {
		struct rcore_send *send = &link->sends[i];

		err = rcore_buffer_create(link, &send->buffer, DMA_TO_DEVICE);
		if (err)
			return err;
		send->wr.sg_list = &send->buffer.sge;
		send->wr.num_sge = 1;
		rcore_op_init(link, &send->op, RCORE_OP_SEND);
		list_add_tail(&send->op.node, &link->free_sends);
	}
	return 0;
}

void rcore_buffers_destroy(struct rcore_link *link)
{
	for (u32 i = 0; link->sends && i < RCORE_NR_SENDS; i++)
		rcore_buffer_destroy(link, &link->sends[i].buffer,
				     DMA_TO_DEVICE);
	for (u32 i = 0; link->recvs && i < link->attr.nr_recvs; i++)
		rcore_buffer_destroy(link, &link->recvs[i].buffer,
				     DMA_FROM_DEVICE);
	kvfree(link->sends);
	kvfree(link->recvs);
}
