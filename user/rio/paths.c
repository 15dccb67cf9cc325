// SPDX-License-Identifier: GPL-2.0
/* Applies proto/rio/paths.h to a channel's connections. */
#include "user/rio/conn.h"
#include "user/util/log.h"

#define RIO_LATE_MS 1000

static bool rio_paths_keep_memory(struct rio_chan *chan)
{
	struct rio_parcel *parcel;

	list_for_each_entry(parcel, &chan->paths.outbox.by_id, by_id) {
		const struct rio_buf *buf = rio_parcel_msg(parcel)->buf;

		if (parcel->kept_ms && buf && buf->data)
			return true;
	}
	return false;
}

/* What is kept for a peer that takes nothing can hog, as what it is lent. */
static u32 rio_paths_patience_ms(struct rio_chan *chan)
{
	const struct rio_config *config = &chan->loop->config;

	if (config->hog_timeout_ms &&
	    !list_empty(&chan->loop->sources.waiters) &&
	    rio_paths_keep_memory(chan))
		return config->hog_timeout_ms;
	return config->ack_timeout_ms;
}

static void rio_paths_greet_returned(struct rio_chan *chan)
{
	struct rio_conn *conn;

	rio_for_each_conn(conn, chan) {
		if (!(chan->mourned >> conn->path & 1) ||
		    chan->paths.path[conn->path].state != RIO_PATH_UP)
			continue;
		chan->mourned &= ~(1U << conn->path);
		log_info_ratelimited("the path to %s is in use",
				     conn->peer.text);
	}
}

static void rio_paths_tick_due(struct rio_timer *timer)
{
	struct rio_chan *chan = container_of(timer, struct rio_chan, tick);
	u64 now_ms = rio_now_ms();
	/* After a pause of our own, the reports that have piled up are read first. */
	bool late = now_ms > chan->tick_due_ms + RIO_LATE_MS;

	if (chan->only || rio_chan_closing(chan))
		return;
	rio_timer_start(chan->loop, timer,
			rio_paths_tick(&chan->paths, now_ms));
	chan->tick_due_ms = timer->due_ms;
	if (!late && rio_outbox_wait_ms(&chan->paths, now_ms) >=
			     rio_paths_patience_ms(chan))
		rio_chan_abort(
			chan, -ETIMEDOUT,
			"a message is not taken; check that the peer is running");
	rio_paths_greet_returned(chan);
	rio_chan_free_retired(chan, false);
	rio_chan_mark_dirty(chan);
}

void rio_paths_start(struct rio_chan *chan)
{
	chan->tick.fire = rio_paths_tick_due;
	rio_timer_start(chan->loop, &chan->tick, RIO_TICK_MS);
}

static void rio_paths_condemn(struct rio_chan *chan, u32 number)
{
	const struct rio_path *path = &chan->paths.path[number];
	struct rio_conn *conn = chan->conns[number];

	if (path->state == RIO_PATH_UP)
		rio_conn_fail(conn, -ETIMEDOUT, "it has fallen silent");
	else if (path->failures)
		rio_conn_fail(conn, -ETIMEDOUT, "no answer to the connect");
	else
		rio_conn_fail(conn, -ECANCELED, "another path was first");
}

static void rio_paths_hand_over(struct rio_chan *chan)
{
	struct rio_parcel *parcel;

	while ((parcel = rio_outbox_reclaim(&chan->paths))) {
		struct rio_msg *msg = rio_parcel_msg(parcel);

		if (parcel->ordered)
			msg->done(msg, -EOPNOTSUPP);
		else
			rio_tx_queue(chan->only, msg);
	}
}

/* Callbacks come first, so that what they send leaves in this iteration. */
static void rio_paths_move_messages(struct rio_chan *chan)
{
	struct rio_paths *paths = &chan->paths;
	struct rio_parcel *parcel;
	struct rio_conn *conn;

	while (rio_rx_deliver_early(chan))
		;
	while ((parcel = rio_outbox_take_finished(paths)))
		rio_parcel_msg(parcel)->done(rio_parcel_msg(parcel), 0);
	while ((parcel = rio_outbox_next(paths)))
		rio_tx_queue(chan->conns[parcel->path], rio_parcel_msg(parcel));
	while ((parcel = rio_outbox_take_stalled(paths))) {
		rio_send_end_loan(rio_parcel_msg(parcel)->loan, false);
		rio_parcel_msg(parcel)->loan = NULL;
	}
	rio_for_each_conn(conn, chan) {
		if (conn->flow.probe_due && !conn->flow.probe_out)
			rio_conn_mark_dirty(conn);
		if (!chan->throttled && !paths->path[conn->path].fenced &&
		    rio_flow_next_input(&conn->flow))
			rio_conn_mark_polled(conn);
	}
	if (paths->hurried) {
		paths->hurried = false;
		rio_timer_start(chan->loop, &chan->tick, RIO_TICK_MS);
	}
}

void rio_paths_serve(struct rio_chan *chan)
{
	u32 path;

	while ((path = rio_paths_take_condemned(&chan->paths)) != RIO_NO_PATH)
		rio_paths_condemn(chan, path);
	if (chan->numbered)
		rio_paths_move_messages(chan);
	else if (chan->only)
		rio_paths_hand_over(chan);
}
