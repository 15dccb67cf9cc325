// SPDX-License-Identifier: GPL-2.0
/*
 * Lending a message's pages: as a READ_REQ until the ack, or as a loan until the
 * reply.
 *
 * The peer may close one window with the SEND that returns them. We close the
 * others in one chain. The message completes when all are closed and its reply
 * has been offered, or when the link is gone.
 */
#include <linux/random.h>

#include "rio/chan.h"
#include "rio/trace.h"

/* Adds windows for @buf, so that @msg has at most @most. */
static int rio_lend_map(struct rio_chan *chan, struct rio_msg *msg,
			const struct rio_buf *buf, u32 page_size, u32 most)
{
	struct bvec_iter iter = buf->iter;

	while (iter.bi_size) {
		u32 least = msg->nr_windows + 1 == most ? iter.bi_size : 1;
		struct rcore_window *window;

		window = rcore_window_map(chan->link, buf->vec, &iter,
					  page_size, least, buf == &msg->sink);
		if (IS_ERR(window))
			return PTR_ERR(window);
		msg->windows[msg->nr_windows++] = window;
	}
	return 0;
}

static int rio_lend_map_body(struct rio_chan *chan, struct rio_msg *msg)
{
	u32 most = 1;

	if (!msg->job.remote_len)
		return 0;
	if (msg->job.type == RIO_LOAN)
		most = RIO_LOAN_RANGES_MAX - !!msg->job.sink_len;
	if (!msg->bounce)
		return rio_lend_map(chan, msg, &msg->body, PAGE_SIZE, most);
	return rio_lend_map(chan, msg, rio_bounce_buf(msg->bounce),
			    rio_bounce_page_size(msg->bounce), most);
}

static void rio_lend_give_up(struct rio_chan *chan, struct rio_msg *msg)
{
	trace_rio_msg_map_err(chan, msg);
	while (msg->nr_windows)
		rcore_window_put(chan->link, msg->windows[--msg->nr_windows]);
	rio_flow_cancel(&chan->flow, &msg->job);
}

static void rio_lend_open(struct rio_chan *chan, struct rio_msg *msg,
			  struct rio_remote *ranges)
{
	unsigned long timeout = msecs_to_jiffies(chan->attr.ack_timeout_ms);

	for (u32 i = 0; i < msg->nr_windows; i++) {
		struct rcore_range range;

		range = rcore_window_open(chan->link, msg->windows[i]);
		ranges[i].addr = range.addr;
		ranges[i].rkey = range.rkey;
		ranges[i].len = range.len;
	}
	msg->deadline = jiffies + timeout;
	if (!delayed_work_pending(&chan->watchdog))
		queue_delayed_work(rio_wq, &chan->watchdog, timeout);
}

/*
 * A body that cannot be mapped is the worker's to copy or fail. Without a sink
 * the request still goes, and its reply is pulled, which takes any shape.
 */
bool rio_lend(struct rio_chan *chan, struct rio_tx *tx)
{
	struct rio_msg *msg = rio_job_msg(tx->job);

	msg->err = rio_lend_map_body(chan, msg);
	if (msg->err) {
		rio_lend_give_up(chan, msg);
		list_add_tail(&msg->job.link, &chan->unmappable);
		queue_work(rio_wq, &chan->work);
		return false;
	}
	if (tx->type == RIO_READ_REQ) {
		rio_lend_open(chan, msg, &tx->remote);
		return true;
	}

	tx->ranges.nr_sources = msg->nr_windows;
	if (msg->job.sink_len && rio_lend_map(chan, msg, &msg->sink, PAGE_SIZE,
					      RIO_LOAN_RANGES_MAX)) {
		rio_lend_give_up(chan, msg);
		msg->sink_unfit = true;
		rio_tx_queue(chan, msg);
		return false;
	}
	tx->ranges.nr_sinks = msg->nr_windows - tx->ranges.nr_sources;
	tx->ranges.may_invalidate = true;
	rio_lend_open(chan, msg, tx->ranges.range);
	return true;
}

static enum hrtimer_restart rio_lend_resume(struct hrtimer *timer)
{
	struct rio_chan *chan = container_of(timer, struct rio_chan, pause);

	spin_lock(&chan->lock);
	rio_flow_resume(&chan->flow);
	queue_work(rio_wq, &chan->work);
	spin_unlock(&chan->lock);
	return HRTIMER_NORESTART;
}

void rio_lend_init(struct rio_chan *chan)
{
	hrtimer_init(&chan->pause, CLOCK_MONOTONIC, HRTIMER_MODE_REL_SOFT);
	chan->pause.function = rio_lend_resume;
}

static void rio_lend_back_off(struct rio_chan *chan)
{
	u64 us = rio_flow_pause_us(&chan->flow, get_random_u32());

	hrtimer_start(&chan->pause, ns_to_ktime(us * NSEC_PER_USEC),
		      HRTIMER_MODE_REL_SOFT);
}

void rio_lend_settle(struct rio_chan *chan, struct rio_msg *msg,
		     struct list_head *done)
{
	if (msg->nr_windows) {
		list_add_tail(&msg->job.link, &chan->acked);
	} else if (msg->job.busy) {
		list_del(&msg->job.link);
		rio_flow_requeue(&chan->flow, &msg->job);
	} else {
		rio_msg_end(msg, 0, done);
	}
}

static void rio_lend_close(struct rio_chan *chan, struct rio_msg *msg)
{
	s8 closed = msg->job.invalidated;

	if (closed >= 0) {
		rcore_window_closed_by_peer(chan->link, msg->windows[closed]);
		msg->windows[closed] = msg->windows[--msg->nr_windows];
		chan->flow.stats.count[RIO_STAT_REMOTE_INVALIDATIONS]++;
	}
	for (u32 i = 0; i < msg->nr_windows; i++)
		rcore_window_close(chan->link, msg->windows[i], msg,
				   i + 1 == msg->nr_windows);
}

void rio_lend_end(struct rio_chan *chan, const struct rio_input *input,
		  struct list_head *done)
{
	struct rio_msg *msg = rio_job_msg(input->acked);

	rio_lend_close(chan, msg);
	if (msg->job.busy) {
		rio_lend_back_off(chan);
	} else if (msg->nr_windows && msg->job.sink_len && !input->frame.rest) {
		/*
		 * The reply's body may come in a frame, and what we copied to a
		 * sink that is still mapped would be undone by its unmapping.
		 */
		msg->fences_input = true;
		chan->input_fences++;
	}
	if (msg->job.state == RIO_JOB_IDLE)
		rio_lend_settle(chan, msg, done);
}

void rio_lend_window_closed(struct rio_chan *chan, struct rio_msg *msg,
			    struct list_head *done)
{
	chan->flow.stats.count[RIO_STAT_LOCAL_INVALIDATIONS]++;
	if (--msg->nr_windows)
		return;
	chan->input_fences -= msg->fences_input;
	msg->fences_input = false;
	if (msg->job.state == RIO_JOB_IDLE)
		rio_lend_settle(chan, msg, done);
}
