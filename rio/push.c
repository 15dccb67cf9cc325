// SPDX-License-Identifier: GPL-2.0
/*
 * The borrower's side of a loan: a reply's body is written into it.
 *
 * The WRITEs stream through the link's segments while the reply is next to go,
 * and its frame follows the last. The message completes when that WRITE has.
 */
#include <linux/export.h>

#include "rio/chan.h"

bool rio_push_stage(struct rio_chan *chan, const struct rio_tx *tx)
{
	const struct rio_ranges *ranges = &tx->loan->ranges;
	struct rio_msg *msg = rio_job_msg(tx->job);
	struct rcore_transfer *push = &chan->push;
	int err;

	if (!push->cookie) {
		*push = (struct rcore_transfer){
			.vec = msg->body.vec,
			.iter = msg->body.iter,
			.write = true,
			.cookie = msg,
		};
		rio_transfer_aim(push, &ranges->range[ranges->nr_sources],
				 ranges->nr_sinks);
	}
	err = rcore_transfer_stage(chan->link, push);
	if (!err)
		push->cookie = NULL;
	else if (err != -EAGAIN)
		rio_chan_abort(chan, err, "cannot map a reply's pages");
	return !err;
}

/**
 * rio_chan_give_back() - return a loan without a reply
 * @chan: the channel that it came on
 * @loan: one that &rio_chan_ops.incoming has kept
 *
 * Context: Process or softirq. Calls no callback.
 */
void rio_chan_give_back(struct rio_chan *chan, struct rio_loan *loan)
{
	spin_lock_bh(&chan->lock);
	if (rio_chan_usable(chan)) {
		rio_flow_give_back(&chan->flow, loan);
		queue_work(rio_wq, &chan->work);
	}
	spin_unlock_bh(&chan->lock);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_give_back, RIOFS_RIO);
