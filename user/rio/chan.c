// SPDX-License-Identifier: GPL-2.0
/*
 * A channel's life. A failure only marks it, and its connections. It is destroyed
 * in rio_chan_serve(), once they have been, when no caller holds it any more.
 */
#include <stdlib.h>

#include "user/rio/conn.h"
#include "user/util/log.h"

struct rio_chan *rio_chan_create(struct rio_loop *loop, const struct addr *peer,
				 bool numbered)
{
	struct rio_chan *chan = calloc(1, sizeof(*chan));

	if (!chan)
		return NULL;
	rio_paths_init(&chan->paths, 0);
	chan->paths.inbox.room = numbered ? malloc(RIO_EARLY_ROOM) : NULL;
	if (numbered && !chan->paths.inbox.room) {
		free(chan);
		return NULL;
	}
	chan->loop = loop;
	chan->terms = RIO_TERMS_V1(RIO_DEPTH_DEFAULT);
	chan->peer_end = *peer;
	addr_format(peer, &chan->peer);
	INIT_LIST_HEAD(&chan->dirty_link);
	INIT_LIST_HEAD(&chan->waiting_copies);
	INIT_LIST_HEAD(&chan->retired);
	list_add_tail(&chan->link, &loop->chans);
	rio_paths_start(chan);
	return chan;
}

void rio_chan_found(struct rio_conn *conn)
{
	struct rio_chan *chan = conn->chan;

	chan->local = conn->local;
	chan->terms = conn->flow.terms;
	rio_conn_ends(conn, &chan->own_end, &chan->peer_end);
	chan->numbered = !chan->paths.plain;
	chan->only = chan->numbered ? NULL : conn;
	/* What has waited for this goes ahead of whatever is sent from now on. */
	rio_paths_serve(chan);
}

void rio_chan_established(struct rio_chan *chan)
{
	if (chan->state != RIO_CONNECTING)
		return;
	chan->state = RIO_ESTABLISHED;
	chan->last_msg_heard_ms = rio_now_ms();
	if (chan->ops->established)
		chan->ops->established(chan);
}

void rio_chan_fail(struct rio_chan *chan, int error, const char *why)
{
	struct rio_conn *conn;

	if (rio_chan_closing(chan))
		return;
	if (why != chan->why.text)
		error_set(&chan->why, error, "%s", why);
	chan->error = error;
	chan->state = RIO_CLOSING;
	chan->paths.ending = true;
	rio_for_each_conn(conn, chan)
		rio_conn_fail(conn, error, "its channel is closing");
	rio_chan_mark_dirty(chan);
}

void rio_chan_abort(struct rio_chan *chan, int error, const char *cause)
{
	struct error why;

	error = error_set(&why, error ?: -ECONNABORTED, "%s: %s",
			  chan->peer.text, cause);
	rio_chan_fail(chan, error, why.text);
}

/* The first route's failure says most, unless RDMA was only the second choice. */
static bool rio_chan_learns_more(const struct rio_chan *chan,
				 const struct rio_conn *conn)
{
	return !chan->paths.founded && !conn->path &&
	       (!chan->error || conn->error != -ENODEV);
}

void rio_chan_lose(struct rio_conn *conn)
{
	struct rio_chan *chan = conn->chan;
	bool was_up = rio_paths_leave(&chan->paths, conn->path);

	if (rio_chan_closing(chan))
		return;
	rio_chan_mark_dirty(chan);
	if (was_up || rio_chan_learns_more(chan, conn)) {
		chan->error = conn->error;
		chan->why = conn->why;
	}
	if (rio_paths_exhausted(&chan->paths)) {
		if (!rio_dial_falls_back(chan))
			rio_chan_fail(chan, chan->error, chan->why.text);
	} else if (chan->target && chan->numbered &&
		   conn->error != -ECANCELED &&
		   !(chan->mourned >> conn->path & 1)) {
		chan->mourned |= 1U << conn->path;
		log_warn_ratelimited("no path to %s; others go on",
				     conn->why.text);
	}
}

void rio_chan_free_retired(struct rio_chan *chan, bool all)
{
	struct rio_conn *conn, *next;

	list_for_each_entry_safe(conn, next, &chan->retired, link) {
		if (conn->nr_kept && !all)
			continue;
		list_del_init(&conn->link);
		free(conn);
	}
}

static void rio_chan_destroy(struct rio_chan *chan)
{
	struct rio_parcel *parcel;

	while ((parcel = rio_outbox_take_finished(&chan->paths)))
		rio_parcel_msg(parcel)->done(rio_parcel_msg(parcel), 0);
	while ((parcel = rio_outbox_reclaim(&chan->paths)))
		rio_parcel_msg(parcel)->done(rio_parcel_msg(parcel),
					     chan->error);
	rio_fetch_fail_copies(chan, NULL, chan->error);
	if (chan->ops)
		chan->ops->closed(chan, chan->error, chan->why.text);

	rio_timer_stop(&chan->tick);
	rio_chan_free_retired(chan, true);
	rio_stats_add(&chan->loop->past_stats, &chan->paths.stats);
	list_del_init(&chan->dirty_link);
	list_del_init(&chan->link);
	free(chan->paths.inbox.room);
	free(chan->target);
	free(chan);
}

void rio_chan_serve(struct rio_chan *chan)
{
	struct rio_conn *conn;

	if (!rio_chan_closing(chan)) {
		rio_dial(chan);
		rio_paths_serve(chan);
		return;
	}
	rio_for_each_conn(conn, chan)
		return;
	rio_chan_destroy(chan);
}

void *rio_chan_context(const struct rio_chan *chan)
{
	return chan->context;
}

const char *rio_chan_peer(const struct rio_chan *chan)
{
	return chan->peer.text;
}

void rio_chan_ends(const struct rio_chan *chan, struct addr *own,
		   struct addr *peer)
{
	*own = chan->own_end;
	*peer = chan->peer_end;
}

void rio_chan_bar_memory(struct rio_chan *chan, const char *cause)
{
	chan->barred = cause;
}

void rio_chan_lift_bar(struct rio_chan *chan)
{
	chan->barred = NULL;
}

const struct rio_terms *rio_chan_terms(const struct rio_chan *chan)
{
	return &chan->terms;
}

void rio_chan_stats(const struct rio_chan *chan, struct rio_stats *stats)
{
	struct rio_conn *conn;

	*stats = chan->paths.stats;
	rio_for_each_conn(conn, chan)
		rio_stats_add(stats, &conn->flow.stats);
}

bool rio_chan_is_local(const struct rio_chan *chan)
{
	return chan->local || chan->trying_local;
}

u32 rio_chan_nr_paths(const struct rio_chan *chan)
{
	u32 nr = 0;

	for (u32 i = 0; i < RIO_PATHS_MAX; i++)
		nr += chan->paths.path[i].state == RIO_PATH_UP;
	return nr;
}

u64 rio_chan_heard_ms(const struct rio_chan *chan)
{
	return chan->heard_ms;
}

bool rio_chan_is_reading(const struct rio_chan *chan)
{
	struct rio_conn *conn;

	rio_for_each_conn(conn, chan)
		if (!conn->local && !list_empty(&conn->reads_posted))
			return true;
	return false;
}

bool rio_chan_idle(const struct rio_chan *chan)
{
	struct rio_conn *conn;

	rio_for_each_conn(conn, chan)
		if (!rio_flow_idle(&conn->flow) || !list_empty(&conn->pushing))
			return false;
	return rio_outbox_idle(&chan->paths);
}

void rio_chan_throttle(struct rio_chan *chan)
{
	chan->throttled = true;
}

void rio_chan_unthrottle(struct rio_chan *chan)
{
	struct rio_conn *conn;

	chan->throttled = false;
	rio_for_each_conn(conn, chan)
		if (rio_flow_next_input(&conn->flow))
			rio_conn_mark_polled(conn);
	if (chan->numbered)
		rio_chan_mark_dirty(chan);
}
