// SPDX-License-Identifier: GPL-2.0
/* Applies proto/rio/paths.h to a channel's connections. */
#include "rio/conn.h"

void rio_paths_settle_kind(struct rio_conn *conn, struct list_head *done)
{
	struct rio_chan *chan = conn->chan;
	struct rio_parcel *parcel;

	chan->terms = conn->flow.terms;
	chan->numbered = !chan->paths.plain;
	if (chan->numbered)
		return;
	WRITE_ONCE(chan->only, conn);
	while ((parcel = rio_outbox_reclaim(&chan->paths))) {
		if (parcel->ordered)
			rio_msg_end(rio_parcel_msg(parcel), -EOPNOTSUPP, done);
		else
			rio_tx_queue(conn, rio_parcel_msg(parcel));
	}
}

static void rio_paths_condemn(struct rio_chan *chan, u32 path)
{
	struct rio_conn *conn = chan->conns[path];

	if (chan->paths.path[path].state == RIO_PATH_UP)
		rio_conn_abort(conn, -ETIMEDOUT, "it has fallen silent");
	else if (chan->paths.path[path].failures)
		rio_conn_abort(conn, -ETIMEDOUT, "no answer to the connect");
	else
		rio_conn_abort(conn, -ECANCELED, "another path was first");
}

static void rio_paths_plan_tick(struct rio_chan *chan, u32 ms)
{
	chan->tick_at = jiffies + msecs_to_jiffies(ms);
	if (!rio_chan_aborted(chan))
		mod_timer(&chan->tick, chan->tick_at);
}

void rio_paths_dispatch(struct rio_chan *chan)
{
	struct rio_paths *paths = &chan->paths;
	struct rio_parcel *parcel;
	u32 path;

	while ((path = rio_paths_take_condemned(paths)) != RIO_NO_PATH)
		rio_paths_condemn(chan, path);
	if (!chan->numbered || rio_chan_aborted(chan))
		return;
	while ((parcel = rio_outbox_next(paths))) {
		struct rio_msg *msg = rio_parcel_msg(parcel);

		/* Its first copy's reply may be on its way to the same pages. */
		msg->sink_unfit |= parcel->moved;
		rio_tx_queue(chan->conns[parcel->path], msg);
	}
	while ((parcel = rio_outbox_take_stalled(paths))) {
		rio_push_end_loan(rio_parcel_msg(parcel)->loan, false);
		rio_parcel_msg(parcel)->loan = NULL;
	}
	if (paths->hurried) {
		paths->hurried = false;
		rio_paths_plan_tick(chan, RIO_TICK_MS);
	}
}

void rio_paths_take_finished(struct rio_chan *chan, struct list_head *done)
{
	struct rio_parcel *parcel;

	while ((parcel = rio_outbox_take_finished(&chan->paths)))
		rio_msg_end(rio_parcel_msg(parcel), 0, done);
}

void rio_paths_run(struct rio_chan *chan, struct list_head *done)
{
	struct rio_conn *conn;

	rio_rx_deliver(chan, done);
	rio_paths_dispatch(chan);
	rio_for_each_conn(conn, chan) {
		rio_rx_stage_pulls(conn);
		rio_tx_drain(conn, done);
	}
	rio_paths_take_finished(chan, done);
}

void rio_paths_tick_if_due(struct rio_chan *chan)
{
	u64 now_ms;

	if (chan->only || time_before(jiffies, chan->tick_at))
		return;
	now_ms = rio_now_ms();
	rio_paths_plan_tick(chan, rio_paths_tick(&chan->paths, now_ms));
	if (rio_outbox_wait_ms(&chan->paths, now_ms) >=
	    chan->attr.ack_timeout_ms)
		rio_chan_abort(chan, -ETIMEDOUT, "a message was never taken");
}
