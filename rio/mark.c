// SPDX-License-Identifier: GPL-2.0
/*
 * Marks, and what is built on them: flushing and probing.
 *
 * Most work requests are not signaled. A mark is posted behind them, and its
 * completion says that the device has finished them all. The link has one, so
 * those who ask meanwhile share its next trip.
 */
#include <linux/export.h>

#include "rio/link.h"

void rio_mark_stage(struct rio_conn *conn)
{
	struct rio_marks *marks = rio_conn_marks(conn);

	if (marks->posted == marks->wanted || marks->posted != marks->done ||
	    !rio_conn_usable(conn))
		return;
	marks->posted++;
	if (conn->local)
		marks->done++;
	else
		rcore_mark_stage(conn->link);
}

u64 rio_mark_request(struct rio_conn *conn)
{
	struct rio_marks *marks = rio_conn_marks(conn);

	marks->wanted = marks->posted + 1;
	rio_mark_stage(conn);
	return marks->wanted;
}

/* The marks that one flush waits for, by path. */
struct rio_flush {
	bool posted;
	u64 mark[RIO_PATHS_MAX];
};

/* A path that is joining has nothing to say yet. */
static bool rio_conn_carries(const struct rio_conn *conn)
{
	return rio_conn_usable(conn) &&
	       conn->chan->paths.path[conn->path].state == RIO_PATH_UP;
}

static void rio_chan_mark(struct rio_chan *chan, struct rio_flush *flush)
{
	struct rio_conn *conn;

	rio_for_each_conn(conn, chan) {
		if (!rio_conn_carries(conn))
			continue;
		flush->mark[conn->path] = rio_mark_request(conn);
		rio_tx_post(conn);
	}
	flush->posted = true;
}

static bool rio_chan_quiet(struct rio_chan *chan)
{
	struct rio_conn *conn;

	rio_for_each_conn(conn, chan)
		if (!rio_flow_idle(&conn->flow) ||
		    !list_empty(&conn->unmappable) ||
		    !list_empty(&conn->acked) || !list_empty(&conn->pushed))
			return false;
	return rio_chan_usable(chan) && rio_outbox_idle(&chan->paths);
}

static bool rio_flush_is_done(const struct rio_chan *chan,
			      const struct rio_flush *flush)
{
	for (u32 i = 0; i < RIO_PATHS_MAX; i++)
		if (chan->marks[i].done < flush->mark[i])
			return false;
	return flush->posted;
}

/* Returns -EAGAIN while there is more to wait for. */
static int rio_flush_step(struct rio_chan *chan, struct rio_flush *flush)
{
	int err = 0;

	spin_lock_bh(&chan->lock);
	if (!flush->posted && rio_chan_quiet(chan))
		rio_chan_mark(chan, flush);
	if (!rio_flush_is_done(chan, flush))
		err = READ_ONCE(chan->fault.err) ?: -EAGAIN;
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
	struct rio_flush marks = {};
	long left;

	left = wait_event_killable_timeout(chan->wait,
					   rio_flush_step(chan, &marks) !=
						   -EAGAIN,
					   timeout);
	if (left <= 0)
		return left ?: -ETIMEDOUT;
	return rio_flush_step(chan, &marks);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_flush, RIOFS_RIO);

/**
 * rio_chan_probe() - find out whether the local device and the path work
 * @chan: the channel; nothing happens unless it is connected
 *
 * &rio_vitals.probing is true until the device has finished all that was posted
 * so far and, except on iWARP, has had an answer from the peer's device. The
 * peer's software takes no part. Of several paths, any one will do.
 *
 * Context: Process or softirq. Calls no callback.
 */
void rio_chan_probe(struct rio_chan *chan)
{
	struct rio_flush unwatched;

	spin_lock_bh(&chan->lock);
	rio_chan_mark(chan, &unwatched);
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
	struct rio_conn *conn;
	u32 nr_probing = 0;

	spin_lock_bh(&chan->lock);
	*vitals = (struct rio_vitals){
		.heard_at = chan->heard_at,
		.local = chan->trying_local,
	};
	rio_for_each_conn(conn, chan) {
		const struct rio_marks *marks = rio_conn_marks(conn);

		if (!rio_conn_carries(conn))
			continue;
		vitals->nr_paths++;
		nr_probing += marks->done != marks->wanted;
	}
	vitals->probing = nr_probing && nr_probing == vitals->nr_paths;
	spin_unlock_bh(&chan->lock);
}
EXPORT_SYMBOL_NS_GPL(rio_chan_vitals, RIOFS_RIO);
