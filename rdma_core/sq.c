// SPDX-License-Identifier: GPL-2.0
/*
 * The send queue: chained posts, selective signaling and retirement.
 *
 * A reliable queue pair completes in order, so one good completion retires all
 * that was posted before it. A failed one retires nothing: the link is then
 * drained and its pools are taken down whole.
 */
#include "rdma_core/link.h"

static_assert(RCORE_SIGNAL_INTERVAL < RCORE_NR_SENDS);
static_assert(RCORE_SIGNAL_INTERVAL < RCORE_NR_SEGMENTS);

bool rcore_wc_failed(struct rcore_link *link, const struct ib_wc *wc)
{
	if (likely(wc->status == IB_WC_SUCCESS))
		return false;

	/* A failed connect flushes first; its event follows, with the cause. */
	if (wc->status != IB_WC_WR_FLUSH_ERR)
		rcore_link_fail(link, -EIO, ib_wc_status_msg(wc->status));
	else if (READ_ONCE(link->established))
		rcore_link_fail(link, -ECONNRESET, "the connection was closed");
	return true;
}

void rcore_op_complete(struct rcore_link *link, struct rcore_op *op)
{
	link->attr.ops->completed(link->attr.owner, op);
}

static void rcore_op_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rcore_op *op = container_of(wc->wr_cqe, struct rcore_op, cqe);
	struct rcore_link *link = cq->cq_context;

	if (unlikely(wc->status == IB_WC_RETRY_EXC_ERR) && op->widest)
		rcore_link_fail(link, -EIO, RIO_MTU_SUSPECTED);
	else if (!rcore_wc_failed(link, wc) && !rcore_hold(link, op))
		rcore_op_complete(link, op);
}

void rcore_op_init(struct rcore_op *op, enum rcore_op_type type)
{
	op->cqe.done = rcore_op_done;
	op->type = type;
	INIT_LIST_HEAD(&op->node);
}

void rcore_sq_init(struct rcore_link *link)
{
	INIT_LIST_HEAD(&link->posted);
	INIT_LIST_HEAD(&link->free_sends);
	INIT_LIST_HEAD(&link->free_segments);
	INIT_LIST_HEAD(&link->free_windows);
	link->chain_end = &link->chain;
	rcore_op_init(&link->mark_op, RCORE_OP_MARK);
	rcore_hold_init(link);
}

void rcore_op_stage(struct rcore_link *link, struct rcore_op *op,
		    struct ib_send_wr *wr, bool signal)
{
	if (signal || ++link->unsignaled == RCORE_SIGNAL_INTERVAL)
		link->unsignaled = 0;

	wr->send_flags = link->unsignaled ? 0 : IB_SEND_SIGNALED;
	wr->wr_cqe = &op->cqe;
	wr->next = NULL;
	*link->chain_end = wr;
	link->chain_end = &wr->next;

	op->posted = true;
	list_move_tail(&op->node, &link->posted);
}

/* An empty READ needs no key, and the peer's software never sees it. */
void rcore_mark_stage(struct rcore_link *link)
{
	link->mark_wr.wr.opcode = IB_WR_RDMA_READ;
	rcore_op_stage(link, &link->mark_op, &link->mark_wr.wr, true);
}

int rcore_post(struct rcore_link *link)
{
	struct ib_send_wr *chain = link->chain;

	if (!chain)
		return 0;
	link->chain = NULL;
	link->chain_end = &link->chain;
	if (rcore_fault(RCORE_FAULT_POST))
		return -ENOMEM;
	return ib_post_send(link->qp, chain, NULL);
}

static bool rcore_op_retire(struct rcore_link *link, struct rcore_op *op,
			    struct rcore_event *event)
{
	op->posted = false;
	list_del_init(&op->node);
	event->cookie = op->cookie;

	switch (op->type) {
	case RCORE_OP_SEND:
		list_add(&op->node, &link->free_sends);
		break;
	case RCORE_OP_READ:
		rcore_segment_put(link,
				  container_of(op, struct rcore_segment, op));
		event->type = RCORE_PULLED;
		return event->cookie;
	case RCORE_OP_REGISTER:
		break;
	case RCORE_OP_INVALIDATE:
		rcore_window_put(link,
				 container_of(op, struct rcore_window, inv_op));
		event->type = RCORE_WINDOW_CLOSED;
		return true;
	case RCORE_OP_MARK:
		event->type = RCORE_MARKED;
		return true;
	}
	return false;
}

bool rcore_retire(struct rcore_link *link, struct rcore_op *op,
		  struct rcore_event *event)
{
	while (op->posted) {
		struct rcore_op *oldest;

		oldest = list_first_entry(&link->posted, struct rcore_op, node);
		if (rcore_op_retire(link, oldest, event))
			return true;
	}
	return false;
}
