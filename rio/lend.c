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

#include "rio/link.h"
#include "rio/trace.h"

/* Adds windows for @buf, so that @msg has at most @most. */
static int rio_lend_map(struct rio_conn *conn, struct rio_msg *msg,
			const struct rio_buf *buf, u32 page_size, u32 most)
{
	struct bvec_iter iter = buf->iter;

	while (iter.bi_size) {
		u32 least = msg->nr_windows + 1 == most ? iter.bi_size : 1;
		void *window;

		window = rio_link_window_map(conn, buf->vec, &iter, page_size,
					     least, buf == &msg->sink);
		if (IS_ERR(window))
			return PTR_ERR(window);
		msg->windows[msg->nr_windows++] = window;
	}
	return 0;
}

static int rio_lend_map_body(struct rio_conn *conn, struct rio_msg *msg)
{
	u32 most = 1;

	if (!msg->job.remote_len)
		return 0;
	if (msg->job.type == RIO_LOAN)
		most = RIO_LOAN_RANGES_MAX - !!msg->job.sink_len;
	if (!msg->bounce)
		return rio_lend_map(conn, msg, &msg->body, PAGE_SIZE, most);
	return rio_lend_map(conn, msg, rio_bounce_buf(msg->bounce),
			    rio_bounce_page_size(msg->bounce), most);
}

static void rio_lend_give_up(struct rio_conn *conn, struct rio_msg *msg)
{
	trace_rio_msg_map_err(conn->chan, msg);
	while (msg->nr_windows)
		rio_link_window_put(conn, msg->windows[--msg->nr_windows]);
	rio_flow_cancel(&conn->flow, &msg->job);
}

static void rio_lend_open(struct rio_conn *conn, struct rio_msg *msg,
			  struct rio_remote *ranges)
{
	unsigned long timeout =
		msecs_to_jiffies(conn->chan->attr.ack_timeout_ms);

	for (u32 i = 0; i < msg->nr_windows; i++) {
		struct rcore_range range;

		range = rio_link_window_open(conn, msg->windows[i]);
		ranges[i].addr = range.addr;
		ranges[i].rkey = range.rkey;
		ranges[i].len = range.len;
	}
	msg->deadline = jiffies + timeout;
	if (!delayed_work_pending(&conn->watchdog))
		queue_delayed_work(rio_wq, &conn->watchdog, timeout);
}

/*
 * A body that cannot be mapped is the worker's to copy or fail. Without a sink
 * the request still goes, and its reply is pulled, which takes any shape.
 */
bool rio_lend(struct rio_conn *conn, struct rio_tx *tx)
{
	struct rio_msg *msg = rio_job_msg(tx->job);

	msg->err = rio_lend_map_body(conn, msg);
	if (msg->err) {
		rio_lend_give_up(conn, msg);
		list_add_tail(&msg->job.link, &conn->unmappable);
		rio_chan_kick(conn->chan);
		return false;
	}
	if (tx->type == RIO_READ_REQ) {
		rio_lend_open(conn, msg, &tx->remote);
		return true;
	}

	tx->ranges.nr_sources = msg->nr_windows;
	if (msg->job.sink_len && rio_lend_map(conn, msg, &msg->sink, PAGE_SIZE,
					      RIO_LOAN_RANGES_MAX)) {
		rio_lend_give_up(conn, msg);
		msg->sink_unfit = true;
		rio_tx_queue(conn, msg);
		return false;
	}
	tx->ranges.nr_sinks = msg->nr_windows - tx->ranges.nr_sources;
	tx->ranges.may_invalidate = true;
	rio_lend_open(conn, msg, tx->ranges.range);
	return true;
}

static enum hrtimer_restart rio_lend_resume(struct hrtimer *timer)
{
	struct rio_conn *conn = container_of(timer, struct rio_conn, pause);

	spin_lock(&conn->chan->lock);
	rio_flow_resume(&conn->flow);
	rio_chan_kick(conn->chan);
	spin_unlock(&conn->chan->lock);
	return HRTIMER_NORESTART;
}

void rio_lend_init(struct rio_conn *conn)
{
	hrtimer_setup(&conn->pause, rio_lend_resume, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_SOFT);
}

static void rio_lend_back_off(struct rio_conn *conn)
{
	u64 us = rio_flow_pause_us(&conn->flow, get_random_u32());

	hrtimer_start(&conn->pause, ns_to_ktime(us * NSEC_PER_USEC),
		      HRTIMER_MODE_REL_SOFT);
}

void rio_lend_settle(struct rio_conn *conn, struct rio_msg *msg,
		     struct list_head *done)
{
	if (msg->nr_windows) {
		list_add_tail(&msg->job.link, &conn->acked);
	} else if (msg->job.busy) {
		list_del(&msg->job.link);
		rio_flow_requeue(&conn->flow, &msg->job);
	} else {
		rio_send_settle(conn, msg, RIO_FATE_TAKEN, done);
	}
}

static void rio_lend_close(struct rio_conn *conn, struct rio_msg *msg)
{
	s8 closed = msg->job.invalidated;

	if (conn->local) {
		conn->flow.stats.count[RIO_STAT_LOCAL_BYTES] +=
			msg->job.busy ? 0 :
					msg->job.remote_len + msg->job.sink_len;
		while (msg->nr_windows)
			rio_link_window_put(conn,
					    msg->windows[--msg->nr_windows]);
	} else if (closed >= 0) {
		rcore_window_closed_by_peer(conn->link, msg->windows[closed]);
		msg->windows[closed] = msg->windows[--msg->nr_windows];
		conn->flow.stats.count[RIO_STAT_REMOTE_INVALIDATIONS]++;
	}
	for (u32 i = 0; i < msg->nr_windows; i++)
		rcore_window_close(conn->link, msg->windows[i], msg,
				   i + 1 == msg->nr_windows);
}

void rio_lend_end(struct rio_conn *conn, const struct rio_input *input,
		  struct list_head *done)
{
	struct rio_msg *msg = rio_job_msg(input->acked);

	/* Here we can tell. The sink is the last window. */
	if (conn->local && input->frame.rest &&
	    input->frame.rest >
		    rio_local_window_filled(msg->windows[msg->nr_windows - 1]))
		rio_conn_abort(conn, -EPROTO,
			       "it claims to have written more than it has");
	rio_lend_close(conn, msg);
	if (msg->job.busy) {
		rio_lend_back_off(conn);
	} else if (msg->nr_windows && msg->job.sink_len && !input->frame.rest) {
		/*
		 * The reply's body may come in a frame, and what we copied to a
		 * sink that is still mapped would be undone by its unmapping.
		 */
		msg->fences_input = true;
		conn->input_fences++;
	}
	if (msg->job.state == RIO_JOB_IDLE)
		rio_lend_settle(conn, msg, done);
}

void rio_lend_window_closed(struct rio_conn *conn, struct rio_msg *msg,
			    struct list_head *done)
{
	conn->flow.stats.count[RIO_STAT_LOCAL_INVALIDATIONS]++;
	if (--msg->nr_windows)
		return;
	conn->input_fences -= msg->fences_input;
	msg->fences_input = false;
	if (msg->job.state == RIO_JOB_IDLE)
		rio_lend_settle(conn, msg, done);
}
