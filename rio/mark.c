// SPDX-License-Identifier: GPL-2.0
/*
 * Marks, and what is built on them: flushing and probing.
 *
 * Most work requests are not signaled. A mark is posted behind them, and its
 * completion says that the device has finished them all. The link has one, so
 * those who ask meanwhile share its next trip.
 */
#include <linux/export.h>

#include "rio/chan.h"

void rio_mark_stage(struct rio_chan *chan)
{
	if (chan->marks_posted == chan->marks_wanted ||
	    chan->marks_posted != chan->marks_done || !rio_chan_usable(chan))
		return;
	chan->marks_posted++;
	rcore_mark_stage(chan->link);
}

u64 rio_mark_request(struct rio_chan *chan)
{
	chan->marks_wanted = chan->marks_posted + 1;
	rio_mark_stage(chan);
	return chan->marks_wanted;
}

static bool rio_chan_quiet(struct rio_chan *chan)
{
	return rio_chan_usable(chan) && rio_flow_idle(&chan->flow) &&
	       list_empty(&chan->unmappable) && list_empty(&chan->acked) &&
	       list_empty(&chan->pushed);
}

/* @mark is 0 at first. Returns -EAGAIN while there is more to wait for. */
static int rio_flush_step(struct rio_chan *chan, u64 *mark)
{
	int err = -EAGAIN;

	spin_lock_bh(&chan->lock);
	if (*mark && chan->marks_done >= *mark) {
		err = 0;
	} else if (rio_chan_aborted(chan)) {
		err = chan->err;
	} else if (!*mark && rio_chan_quiet(chan)) {
		*mark = rio_mark_request(chan);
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
 * A client calls this before rio_chan_close() to lose nothing. An iWARP device
 * knows only that TCP has taken them.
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

/**
 * rio_chan_probe() - find out whether the local device and the path work
 * @chan: the channel; nothing happens unless it is connected
 *
 * &rio_vitals.probing is true until the device has finished all that was posted
 * so far and, except on iWARP, has had an answer from the peer's device. The
 * peer's software takes no part.
 *
 * Context: Process or softirq. Calls no callback.
 */
void rio_chan_probe(struct rio_chan *chan)
{
	spin_lock_bh(&chan->lock);
	if (rio_chan_usable(chan)) {
		rio_mark_request(chan);
		rio_tx_post(chan);
	}
	spin_unlock_bh(&chan->lock);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_probe, RIOFS_RIO);

/**
 * rio_chan_vitals() - what a client needs to judge whether its peer lives
 * @chan: the channel, in any state
 * @vitals: filled in
 *
 * Context: Process or softirq.
 */
void rio_chan_vitals(struct rio_chan *chan, struct rio_vitals *vitals)
{
	spin_lock_bh(&chan->lock);
	vitals->heard_at = chan->heard_at;
	vitals->probing = chan->marks_done != chan->marks_wanted;
	spin_unlock_bh(&chan->lock);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_vitals, RIOFS_RIO);
