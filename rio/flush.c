// SPDX-License-Identifier: GPL-2.0
/* Waiting until all that a channel has to say has reached the peer. */
#include <linux/export.h>

#include "rio/chan.h"

static bool rio_chan_quiet(struct rio_chan *chan)
{
	return rio_chan_usable(chan) && rio_flow_idle(&chan->flow) &&
	       list_empty(&chan->unmappable) && list_empty(&chan->acked) &&
	       chan->marks_done == chan->marks_posted;
}

/*
 * Small sends and acks are not signaled, so a mark is posted behind them.
 * @mark is 0 until then. Returns -EAGAIN while there is more to wait for.
 */
static int rio_flush_step(struct rio_chan *chan, u64 *mark)
{
	int err = -EAGAIN;

	spin_lock_bh(&chan->lock);
	if (*mark && chan->marks_done >= *mark) {
		err = 0;
	} else if (rio_chan_aborted(chan)) {
		err = chan->err;
	} else if (!*mark && rio_chan_quiet(chan)) {
		*mark = ++chan->marks_posted;
		rcore_mark_stage(chan->link);
		rio_tx_post(chan);
	}
	spin_unlock_bh(&chan->lock);
	return err;
}

/**
 * rio_chan_flush() - wait until every message and ack has reached the peer
 * @chan: the channel; sends that keep coming prolong the wait
 * @timeout: in jiffies
 *
 * A client calls this before rio_chan_close() to lose nothing.
 *
 * Context: Process, but not one of this channel's callbacks. Can be killed.
 * Return: 0, %-ETIMEDOUT, %-ERESTARTSYS, or the error that aborted @chan.
 */
int rio_chan_flush(struct rio_chan *chan, long timeout)
{
	u64 mark = 0;
	long left;

	left = wait_event_killable_timeout(chan->flush_wait,
					   rio_flush_step(chan, &mark) !=
						   -EAGAIN,
					   timeout);
	if (left <= 0)
		return left ?: -ETIMEDOUT;
	return rio_flush_step(chan, &mark);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_flush, RIOFS_RIO);
