// SPDX-License-Identifier: GPL-2.0
/*
 * The send queue: chained posts, selective signaling and retirement.
 *
 * An adapter completes in order, but siw completes a SEND or an invalidation
 * while an earlier READ still waits for its data. So READs have a lane of their
 * own, and a good completion retires all before it in its lane only. A failed
 * one retires nothing: the link is then drained and its pools go down whole.
 */
#include "rdma_core/verbs.h"

static_assert(RCORE_SIGNAL_INTERVAL < RCORE_NR_SENDS);
static_assert(RCORE_SIGNAL_INTERVAL < RCORE_NR_SEGMENTS);

bool rcore_wc_failed(struct rcore_link *link, struct ib_wc *wc)
{
	if (likely(wc->status == IB_WC_SUCCESS))
		return false;
	if (rcore_strict(link))
		rcore_strict_failed(wc);

	if (wc->status == IB_WC_RNR_RETRY_EXC_ERR)
		rcore_link_fail(link, -EIO,
				"the peer had no receive posted (RNR)");
	else if (wc->status != IB_WC_WR_FLUSH_ERR)
		rcore_link_fail(link, -EIO, ib_wc_status_msg(wc->status));
	/* A failed connect flushes first; its event follows, with the cause. */
	else if (READ_ONCE(link->established))
		rcore_link_fail(link, -ECONNRESET, "the connection was closed");
	return true;
}

void rcore_op_complete(struct rcore_link *link, struct rcore_op *op)
{
	if (rcore_strict(link))
		rcore_strict_completed(link, op);
	rcore_slow_completed(link, op);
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

void rcore_op_init(struct rcore_link *link, struct rcore_op *op,
		   enum rcore_op_type type)
{
	bool read = type == RCORE_OP_READ || type == RCORE_OP_SINK_KEY;

	op->cqe.done = rcore_op_done;
	op->type = type;
	op->lane = read ? &link->read_lane : &link->send_lane;
	INIT_LIST_HEAD(&op->node);
	op->sibling = link->ops;
	link->ops = op;
}

void rcore_sq_init(struct rcore_link *link)
{
	INIT_LIST_HEAD(&link->send_lane.posted);
	INIT_LIST_HEAD(&link->read_lane.posted);
	INIT_LIST_HEAD(&link->free_sends);
	INIT_LIST_HEAD(&link->free_segments);
	INIT_LIST_HEAD(&link->free_windows);
	link->chain_end = &link->chain;
	rcore_op_init(link, &link->mark_op, RCORE_OP_MARK);
	rcore_hold_init(link);
	rcore_slow_init(link);
}

void rcore_op_stage_unwatched(struct rcore_link *link, struct rcore_op *op,
			      struct ib_send_wr *wr)
{
	WRITE_ONCE(op->number, ++link->nr_staged);
	wr->send_flags = 0;
	wr->wr_cqe = &op->cqe;
	wr->next = NULL;
	*link->chain_end = wr;
	link->chain_end = &wr->next;
}

void rcore_op_stage(struct rcore_link *link, struct rcore_op *op,
		    struct ib_send_wr *wr, bool signal)
{
	struct rcore_lane *lane = op->lane;

	rcore_op_stage_unwatched(link, op, wr);
	if (signal || ++lane->unsignaled == RCORE_SIGNAL_INTERVAL) {
		lane->unsignaled = 0;
		wr->send_flags = IB_SEND_SIGNALED;
		WRITE_ONCE(op->awaited_since, jiffies ?: -1UL);
	}
	op->posted = true;
	list_move_tail(&op->node, &lane->posted);
}

u64 rcore_nr_requests(const struct rcore_link *link)
{
	return link->nr_staged;
}

/*
 * An empty WRITE, which the peer's software never sees. It has no piece, since
 * a length of 0 can mean 2 GiB, and a key other than 0, which iWARP wants and
 * does not check. An empty READ would not do: siw, if it is busy, answers one
 * with the previous response's bytes.
 */
void rcore_mark_stage(struct rcore_link *link)
{
	struct ib_rdma_wr *write = &link->mark_wr;

	write->wr.opcode = IB_WR_RDMA_WRITE;
	write->rkey = 1;
	rcore_op_stage(link, &link->mark_op, &write->wr, true);
}

int rcore_post(struct rcore_link *link)
{
	struct ib_send_wr *chain = link->chain;

	if (!chain || unlikely(READ_ONCE(link->muted)))
		return 0;
	link->chain = NULL;
	link->chain_end = &link->chain;
	if (rcore_fault(RCORE_FAULT_POST))
		return -ENOMEM;
	return rcore_post_send(link, chain);
}

static bool rcore_op_retire(struct rcore_link *link, struct rcore_op *op,
			    struct rcore_event *event)
{
	op->posted = false;
	WRITE_ONCE(op->awaited_since, 0);
	list_del_init(&op->node);
	event->cookie = op->cookie;

	switch (op->type) {
	case RCORE_OP_SEND:
		list_add(&op->node, &link->free_sends);
		event->type = RCORE_SENT;
		return event->cookie;
	case RCORE_OP_READ:
	case RCORE_OP_WRITE:
		rcore_segment_put(link,
				  container_of(op, struct rcore_segment, op));
		event->type = op->type == RCORE_OP_READ ? RCORE_PULLED :
							  RCORE_PUSHED;
		return event->cookie;
	case RCORE_OP_REGISTER:
	case RCORE_OP_SINK_KEY:
		break;
	case RCORE_OP_INVALIDATE:
		rcore_window_put(link, container_of(op, struct rcore_window,
						    region.inv_op));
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

		oldest = list_first_entry(&op->lane->posted, struct rcore_op,
					  node);
		if (rcore_op_retire(link, oldest, event))
			return true;
	}
	return false;
}
