/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A channel: what a client holds, with a connection for each of its paths.
 *
 *   chan.c      its life
 *   dial.c      a connector's connects; listener.c has the other side
 *   routes.c    the pairs of addresses that it tries
 *   paths.c     drives proto/rio/paths.h over the connections
 *   send.c      the calls that give and take back messages
 */
#ifndef USER_RIO_CHAN_H
#define USER_RIO_CHAN_H

#include "user/rio/loop.h"

/* Of a channel, and of a connection. */
enum rio_state {
	RIO_CONNECTING,
	RIO_ESTABLISHED,
	RIO_CLOSING, /* posts nothing, and waits to be destroyed */
};

struct rio_chan {
	struct rio_loop *loop;
	struct list_head link;
	struct list_head dirty_link;
	enum rio_state state;
	const struct rio_chan_ops *ops; /* NULL until a client owns it */
	void *context;
	struct addr_text peer;
	int error; /* while it connects: what will end it, if all fails */
	struct error why;
	const char *barred; /* why no memory is lent or borrowed, or NULL */
	bool throttled;
	u64 heard_ms;
	u64 last_msg_heard_ms;
	struct list_head waiting_copies;

	struct rio_target *target; /* NULL unless it is a connector's */
	bool trying_local;
	u32 mourned; /* a bit for each path whose loss has been logged */

	/* Until it is founded, neither of these two is set. */
	struct rio_conn *only; /* it is plain: this lives as long as it does */
	bool numbered;
	struct rio_conn *conns[RIO_PATHS_MAX];
	struct list_head retired; /* destroyed, but for loans that are kept */
	/* Of the connection that founded it. */
	bool local;
	struct rio_terms terms;
	struct addr own_end;
	struct addr peer_end;
	struct rio_timer tick;
	u64 tick_due_ms;
	struct rio_paths paths;
};

/* The first from *@path on, which it moves past; or NULL. */
static inline struct rio_conn *rio_chan_next_conn(const struct rio_chan *chan,
						  u32 *path)
{
	struct rio_conn *conn = NULL;

	while (!conn && *path < RIO_PATHS_MAX)
		conn = chan->conns[(*path)++];
	return conn;
}

#define rio_for_each_conn(conn, chan) \
	for (u32 __path = 0; ((conn) = rio_chan_next_conn(chan, &__path));)

static inline bool rio_chan_closing(const struct rio_chan *chan)
{
	return chan->state == RIO_CLOSING;
}

/* Has rio_chan_serve() called in this iteration, or else in the next. */
static inline void rio_chan_mark_dirty(struct rio_chan *chan)
{
	if (list_empty(&chan->dirty_link))
		list_add_tail(&chan->dirty_link, &chan->loop->dirty_chans);
}

/* Of the channels that may be evicted, the one with the least goes. */
static inline u64 rio_chan_standing(const struct rio_chan *chan)
{
	return chan->barred ? 0 : chan->last_msg_heard_ms;
}

static inline struct rio_msg *rio_job_msg(struct rio_job *job)
{
	return container_of(job, struct rio_msg, job);
}

static inline struct rio_msg *rio_parcel_msg(struct rio_parcel *parcel)
{
	return container_of(parcel, struct rio_msg, parcel);
}

/* chan.c. With @numbered it has room for what RIO_FEATURE_PATHS may bring. */
struct rio_chan *rio_chan_create(struct rio_loop *loop, const struct addr *peer,
				 bool numbered);
/* @conn is its first to have connected, and tells what kind it is. */
void rio_chan_found(struct rio_conn *conn);
void rio_chan_established(struct rio_chan *chan);
/* @conn has just failed. */
void rio_chan_lose(struct rio_conn *conn);
/* @why names the peer. */
void rio_chan_fail(struct rio_chan *chan, int error, const char *why);
void rio_chan_free_retired(struct rio_chan *chan, bool all);
/* Does what it was marked dirty for. This may free it. */
void rio_chan_serve(struct rio_chan *chan);

/* dial.c. The second is for a channel that has no path left. */
void rio_dial(struct rio_chan *chan);
bool rio_dial_falls_back(struct rio_chan *chan);

/* paths.c */
void rio_paths_start(struct rio_chan *chan);
void rio_paths_serve(struct rio_chan *chan);

/* send.c. @conn has finished with @msg. */
void rio_send_settle(struct rio_conn *conn, struct rio_msg *msg,
		     enum rio_fate fate);
/* The client has ended a loan that it kept. It goes back unless it is @used. */
void rio_send_end_loan(struct rio_loan *loan, bool used);

#endif
