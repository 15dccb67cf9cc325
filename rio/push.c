// SPDX-License-Identifier: GPL-2.0
/*
 * The borrower's side of a loan: a reply's body is written into it.
 *
 * The WRITEs stream through the link's segments while the reply is next to go,
 * and its frame follows the last. The message completes when that WRITE has.
 */
#include <linux/export.h>

#include "rio/link.h"

bool rio_push_stage(struct rio_conn *conn, const struct rio_tx *tx)
{
	const struct rio_ranges *ranges = &tx->loan->ranges;
	struct rio_msg *msg = rio_job_msg(tx->job);
	struct rcore_transfer *push = &conn->push;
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
	err = rcore_transfer_stage(conn->link, push);
	if (!err)
		push->cookie = NULL;
	else if (err != -EAGAIN)
		rio_conn_abort(conn, err, "cannot map a reply's pages");
	return !err;
}

void rio_push_end_loan(struct rio_loan *loan, bool used)
{
	struct rio_conn *conn = rio_loan_conn(loan);

	conn->nr_kept--;
	if (used || !rio_conn_usable(conn))
		return;
	rio_flow_give_back(&conn->flow, loan);
	rio_chan_kick(conn->chan);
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
	rio_push_end_loan(loan, false);
	spin_unlock_bh(&chan->lock);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_give_back, RIOFS_RIO);
