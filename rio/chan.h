/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The inside of a channel: a connection for each of its paths, all under one lock.
 *
 *   chan.c     its life, in its one worker
 *   dial.c     a connector's connects; listener.c has the other side
 *   paths.c    drives proto/rio/paths.h over the connections
 *   send.c     the calls that give and take back messages
 *   mark.c     flushing and probing
 *
 * Callbacks come from the links' handlers, from the connections' reapers and from
 * chan->work, always outside chan->lock. The worker tells the client of the end
 * only when all the others are gone, so nothing is called after ->closed.
 */
#ifndef RIO_CHAN_H
#define RIO_CHAN_H

#include <linux/completion.h>
#include <linux/spinlock.h>
#include <linux/timer.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <rio/rio.h>

struct rio_conn;

/* Of a channel, and of a connection. */
enum rio_chan_state {
	RIO_CHAN_CONNECTING,
	RIO_CHAN_OPEN,
	RIO_CHAN_CLOSING,
	RIO_CHAN_CLOSED,
};

struct rio_marks {
	u64 wanted;
	u64 posted;
	u64 done;
};

/* Set once, from any context, under chan->abort_lock. Nothing is posted after it. */
struct rio_fault {
	int err;
	const char *why;
};

struct rio_chan {
	spinlock_t lock; /* bottom halves off; all down to the next comment */
	enum rio_chan_state state;
	/* Until it is founded, neither of these two is set. */
	struct rio_conn *only; /* it is plain: this lives as long as it does */
	bool numbered;
	struct rio_conn *conns[RIO_PATHS_MAX];
	struct list_head
		retired; /* closed, and perhaps with loans still kept */
	bool offering; /* somebody is in ->incoming */
	struct rio_conn *offering_from; /* whose receive buffer that reads */
	u32 next_input; /* the path whose turn it is */
	bool throttled;
	bool resumed; /* unthrottled during that call */
	u64 heard_at;
	struct rio_marks marks[RIO_PATHS_MAX];
	wait_queue_head_t wait;
	unsigned long tick_at;
	/* Of the connection that founded it. */
	struct rio_terms terms;
	struct sockaddr_storage own_end;
	struct sockaddr_storage peer_end;
	struct rio_paths paths;

	spinlock_t abort_lock; /* interrupts off */
	struct rio_fault fault;

	/* The worker's. */
	bool trying_local;
	struct rio_fault last_fault; /* ends it, if no path is left */
	u32 mourned; /* a bit for each path whose loss has been logged */

	struct net *net; /* NULL unless it is a connector's */
	struct rio_chan_attr attr;
	union rio_addr peer;
	struct rio_route routes[RIO_PATHS_MAX];
	struct list_head joinable; /* listener.c's */
	struct work_struct work;
	struct timer_list tick;
	bool started; /* the worker may take it down */
	struct completion closed;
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

extern struct workqueue_struct *rio_wq;
extern atomic_t rio_live_objects;

static inline bool rio_chan_aborted(const struct rio_chan *chan)
{
	return READ_ONCE(chan->fault.err);
}

static inline bool rio_chan_usable(const struct rio_chan *chan)
{
	return chan->state == RIO_CHAN_OPEN && !rio_chan_aborted(chan);
}

static inline void rio_chan_kick(struct rio_chan *chan)
{
	queue_work(rio_wq, &chan->work);
}

static inline u64 rio_now_ms(void)
{
	return jiffies64_to_msecs(get_jiffies_64());
}

static inline void rio_addr_copy(union rio_addr *to, const void *from)
{
	const struct sockaddr *sa = from;

	memcpy(to, from,
	       sa->sa_family == AF_INET ? sizeof(to->in) : sizeof(to->in6));
}

static inline bool rio_addr_is_ip(const struct sockaddr *sa)
{
	return sa->sa_family == AF_INET || sa->sa_family == AF_INET6;
}

/* chan.c */

/* Fills in the defaults. False if the terms cannot be offered. */
bool rio_chan_own_terms(struct rio_terms *terms);
/* With @numbered it has room for what RIO_FEATURE_PATHS may bring. */
struct rio_chan *rio_chan_alloc(const struct sockaddr *peer, bool numbered);
void rio_chan_set_attr(struct rio_chan *chan, const struct rio_chan_attr *attr);
void rio_chan_start(struct rio_chan *chan);
/* It has no connection, and its worker will not run. */
void rio_chan_free(struct rio_chan *chan);
/* Only the first fault counts. Any context. */
void rio_chan_note_fault(struct rio_chan *chan, struct rio_fault *fault,
			 int err, const char *why);

/* dial.c; in the worker. The second needs the lock, and that no path is left. */
void rio_dial(struct rio_chan *chan);
bool rio_dial_falls_back(struct rio_chan *chan);

/* listener.c: may sleep. No connection joins @chan after this. */
void rio_listener_disown(struct rio_chan *chan);

/* paths.c; all need the lock. */

/* @conn is the first to have connected, and tells what kind of channel it is. */
void rio_paths_settle_kind(struct rio_conn *conn, struct list_head *done);
/* Queues what can go now on its path. */
void rio_paths_dispatch(struct rio_chan *chan);
/* After an event on a numbered channel. Drops the lock around ->incoming. */
void rio_paths_run(struct rio_chan *chan, struct list_head *done);
void rio_paths_take_finished(struct rio_chan *chan, struct list_head *done);
void rio_paths_tick_if_due(struct rio_chan *chan);

/* send.c; with the lock. @conn has finished with @msg, which it was to send. */
void rio_send_settle(struct rio_conn *conn, struct rio_msg *msg,
		     enum rio_fate fate, struct list_head *done);
/* No path can send @msg. */
void rio_send_fail(struct rio_chan *chan, struct rio_msg *msg, int err,
		   struct list_head *done);

/* msg.c. The copies advance @buf; a message may be on a list when it ends. */
void rio_buf_read(struct rio_buf *buf, void *to, u32 len);
void rio_buf_write(struct rio_buf *buf, const void *from, u32 len);
void rio_msg_init_private(struct rio_msg *msg);
void rio_msg_end(struct rio_msg *msg, int err, struct list_head *done);
void rio_msg_complete_all(struct list_head *done);

static inline u32 rio_msg_len(const struct rio_msg *msg)
{
	return msg->head_len + msg->body.iter.bi_size;
}

static inline struct rio_msg *rio_job_msg(struct rio_job *job)
{
	return container_of(job, struct rio_msg, job);
}

static inline struct rio_msg *rio_parcel_msg(struct rio_parcel *parcel)
{
	return container_of(parcel, struct rio_msg, parcel);
}

#endif
