// SPDX-License-Identifier: GPL-2.0
/*
 * A slow adapter: one completion is late, and with it all later ones of that
 * send queue. Receives go on. Requests behind the held one still reach the
 * peer, as unfenced ones may, but keep their slots and buffers.
 */
#include "rdma_core/link.h"

/* How soon a hold notices that the test has ended it. */
#define RCORE_HOLD_TICK (HZ / 50)

static struct rcore_op *rcore_hold_next(struct rcore_hold *hold)
{
	struct rcore_op *op;

	spin_lock_bh(&hold->lock);
	op = list_first_entry_or_null(&hold->ops, struct rcore_op, held_node);
	if (op)
		list_del(&op->held_node);
	hold->active = op;
	spin_unlock_bh(&hold->lock);
	return op;
}

static void rcore_hold_work(struct work_struct *work)
{
	struct rcore_link *link = container_of(work, typeof(*link),
					       hold.work.work);
	struct rcore_hold *hold = &link->hold;
	u32 ms = rcore_fault_ms(hold->point);
	struct rcore_op *op;

	if (time_before(jiffies, hold->since + msecs_to_jiffies(ms))) {
		queue_delayed_work(rcore_wq, &hold->work, RCORE_HOLD_TICK);
		return;
	}
	while ((op = rcore_hold_next(hold))) {
		rcore_op_complete(link, op);
		cond_resched();
	}
}

static bool rcore_hold_begin(struct rcore_hold *hold, struct rcore_op *op)
{
	if (op->type == RCORE_OP_READ && rcore_fault(RCORE_FAULT_HOLD_READ))
		hold->point = RCORE_FAULT_HOLD_READ;
	else if (op->type == RCORE_OP_SEND &&
		 rcore_fault(RCORE_FAULT_HOLD_SEND))
		hold->point = RCORE_FAULT_HOLD_SEND;
	else
		return false;

	hold->active = true;
	hold->since = jiffies;
	queue_delayed_work(rcore_wq, &hold->work, 0);
	return true;
}

bool rcore_hold(struct rcore_link *link, struct rcore_op *op)
{
	struct rcore_hold *hold = &link->hold;
	bool held;

	spin_lock_bh(&hold->lock);
	held = hold->active || rcore_hold_begin(hold, op);
	if (held)
		list_add_tail(&op->held_node, &hold->ops);
	spin_unlock_bh(&hold->lock);
	return held;
}

void rcore_hold_init(struct rcore_link *link)
{
	spin_lock_init(&link->hold.lock);
	INIT_LIST_HEAD(&link->hold.ops);
	INIT_DELAYED_WORK(&link->hold.work, rcore_hold_work);
}

void rcore_hold_stop(struct rcore_link *link)
{
	cancel_delayed_work_sync(&link->hold.work);
}
