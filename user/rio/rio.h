/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The RIO transport in userspace: an event loop, and the channels, listeners and
 * registered buffers that it owns. A channel has a connection on each of its paths.
 *
 * All calls on a loop and its objects come from one thread at a time. Callbacks
 * run inside rio_loop_run() or rio_loop_destroy(), never inside the call that
 * caused them, and may call anything here but those two.
 *
 * One iteration: descriptors and timers, completions and the messages that they
 * bring, buffer grants, the poller, and then one chain of work requests per
 * connection. So a reply made by then carries its request's credit.
 */
#ifndef USER_RIO_RIO_H
#define USER_RIO_RIO_H

#include "proto/rio/load.h"
#include "proto/rio/loan.h"
#include "proto/rio/paths.h"
#include "user/util/addr.h"
#include "user/util/error.h"

struct ibv_mr;
struct rio_chan;
struct rio_conn;
struct rio_listener;
struct rio_loop;
struct rio_slab;

struct rio_config {
	struct rio_terms terms; /* offered, and the most that is agreed to */
	struct rio_terms offer; /* if it has a version: offered instead */
	u32 flow_slots; /* on each device: to lend, and again to borrow */
	u32 max_conns; /* more are rejected, unless one can be evicted */
	u32 pool_mib; /* the most buffer memory in each direction */
	u32 spin_us; /* the longest poll before a sleep; may be 0 */
	u32 connect_timeout_ms;
	u32 ack_timeout_ms; /* for an ack, credit or READ; ends the connection */
	u32 hog_timeout_ms; /* if not 0: the same, if others need its memory */
	bool strict_acks; /* an ack out of order ends the connection */
	bool local; /* listeners take local links too; RDMA is then optional */
	bool no_windows; /* register per message, as without memory windows */
	bool embedded; /* leave signals, environment and limits as they are */
};

#define RIO_CONFIG_WITH(own)                                        \
	((struct rio_config){ .terms = (own),                       \
			      .flow_slots = RIO_FLOW_SLOTS_DEFAULT, \
			      .max_conns = 1024,                    \
			      .pool_mib = 64,                       \
			      .spin_us = 1000,                      \
			      .connect_timeout_ms = 5000,           \
			      .ack_timeout_ms = 60000 })
#define RIO_CONFIG_DEFAULT RIO_CONFIG_WITH(RIO_TERMS_DEFAULT)
#define RIO_CONFIG_V1 RIO_CONFIG_WITH(RIO_TERMS_V1(RIO_DEPTH_DEFAULT))

bool rio_host_has_device(void);

/*
 * Fails if the host has too low a memlock limit, or without @config->local no RDMA
 * device. Unless @config->embedded, from here on the process ignores SIGPIPE.
 */
int rio_loop_create(const struct rio_config *config, struct rio_loop **loop,
		    struct error *err);

/*
 * Closes the listeners and aborts the connections, whose callbacks run. The
 * buffers go with the loop: put them first, or in those callbacks.
 */
void rio_loop_destroy(struct rio_loop *loop);

/* Returns after the iteration that called rio_loop_stop(). Can run again. */
int rio_loop_run(struct rio_loop *loop);
/*
 * For a loop that another one drives: does what can be done, without waiting. Call
 * it again after any other call here, when rio_loop_fd() is readable, and within
 * *@timeout_ms, which is -1 if no timer runs.
 */
int rio_loop_run_once(struct rio_loop *loop, int *timeout_ms);
int rio_loop_fd(const struct rio_loop *loop);
void rio_loop_stop(struct rio_loop *loop);

/* The sum over all connections, past and present. */
void rio_loop_stats(const struct rio_loop *loop, struct rio_stats *stats);
/* Adds what all its connections have under way. */
void rio_loop_add_load(const struct rio_loop *loop, struct rio_load *sum);

/*
 * @poll runs in every iteration, and returns true if it did anything; the loop
 * sleeps only after it has returned false. Watch a descriptor to end the sleep.
 */
void rio_loop_set_poller(struct rio_loop *loop, bool (*poll)(void *arg),
			 void *arg);

/* @ready runs while @fd is readable. It is NULL if waking up is enough. */
struct rio_watch {
	int fd;
	void (*ready)(struct rio_watch *watch);
};

int rio_watch_add(struct rio_loop *loop, struct rio_watch *watch);
void rio_watch_del(struct rio_loop *loop, struct rio_watch *watch);

/* The timers' clock. It is coarse, because that reads no hardware. */
u64 rio_now_ms(void);

/* Fires once, to within a kernel tick. Zero it and set @fire before use. */
struct rio_timer {
	void (*fire)(struct rio_timer *timer);
	/* private: */
	struct list_head link;
	u64 due_ms;
};

/* Either is safe whether or not the timer is running. */
void rio_timer_start(struct rio_loop *loop, struct rio_timer *timer, u32 ms);
void rio_timer_stop(struct rio_timer *timer);

static inline bool rio_timer_running(const struct rio_timer *timer)
{
	return timer->due_ms;
}

/*
 * Page-aligned memory from the loop's pool, for a large message's body. It
 * suits any connection of the loop and outlives them. The structure starts
 * zeroed, and does not move while it waits or holds memory.
 *
 * Incoming bodies have a share of the pool to themselves, so a request that
 * holds one can wait for a reply's buffer without deadlock.
 */
struct rio_buf {
	void *data; /* NULL unless it holds memory */
	u32 len;
	/* private: */
	void (*granted)(struct rio_buf *buf);
	struct rio_slab *slab;
	struct list_head link;
};

/*
 * Returns true if @buf now holds @len bytes, 1 to RIO_MSG_MAX. Otherwise it
 * waits, first come first served, until @granted is called.
 */
bool rio_buf_get(struct rio_loop *loop, struct rio_buf *buf, u32 len,
		 void (*granted)(struct rio_buf *buf));

/* Gives the memory back, or ends the wait, or does nothing. */
void rio_buf_put(struct rio_loop *loop, struct rio_buf *buf);

/*
 * An outgoing message: @head, then @body. It and its bytes are the transport's
 * from rio_send() until @done, which runs once, when neither the device nor the
 * peer can touch them. Success does not say that the peer handled it.
 *
 * Up to RIO_IMMEDIATE_MAX bytes in all, or RIO_INLINE_MAX with @answers, are
 * copied into a frame, from any memory. Beyond that @body must lie within @buf.
 * Over several paths, it is kept until the peer has it.
 */
struct rio_msg {
	const void *head; /* every header, with the length filled in */
	u32 head_len; /* RIO_MSG_HDR_SIZE to RIO_INLINE_MAX */
	const void *body;
	u32 body_len;
	struct rio_buf *buf;
	/* It is offered after the last ordered one. Needs rio_target.ordering. */
	bool ordered;
	/* Over several paths, @done may wait for the peer's next message. */
	bool unhurried;
	/* The peer will reply, and memory may stay lent until then. */
	bool request;
	u8 path; /* set by the transport: the route that it last left by */
	u32 reply_head_len; /* with @sink: the most */
	struct rio_buf
		*sink; /* with @request: room for the reply's body, or NULL */
	struct rio_loan *answers; /* a loan that this reply returns, or NULL */
	void (*done)(struct rio_msg *msg, int error);
	/* private: */
	struct rio_job job;
	struct rio_parcel parcel;
	struct rio_loan *loan; /* @answers, until a flow has it */
	struct rio_key *keys[2];
	u32 nr_keys; /* that the peer may still use */
	struct ibv_mr *own_mr; /* without windows: what its WRITEs read */
	u32 last_frame;
	u64 lent_ms;
};

/* A message's start. @head is 8-byte aligned, and valid during the callback. */
struct rio_arrival {
	const void *head;
	u32 head_len; /* at least RIO_MSG_HDR_SIZE */
	u32 len; /* of the whole message; equal to @head_len if it is all here */
	/* The message of ours whose loan this returns, or NULL. It ends after. */
	struct rio_msg *request;
	u32 placed; /* so many bytes, all behind @head, are in its sink */
	/*
	 * Memory that the peer has lent with this message, or NULL. A client that
	 * sets @keep_loan ends it by rio_msg.answers or rio_give_back(), not
	 * before a fetch is done. Otherwise it goes back once it has been read.
	 */
	struct rio_loan *loan;
	bool keep_loan;
	struct rio_fetch *fetch; /* the client's to set, with RIO_FETCH */
};

/*
 * Asks for a message's bytes from offset @skip on, which is within its head.
 * @done runs once. On success they are in @buf, which the client must put; on
 * failure @buf holds nothing. A wait for the buffer delays no other message.
 * -EAGAIN says that its path is lost, and that it will be offered again.
 */
struct rio_fetch {
	u32 skip;
	struct rio_buf buf;
	void (*done)(struct rio_fetch *fetch, int error);
	/* private: */
	u32 id;
	struct rio_read *read;
	/* While a message that is all in frames waits for @buf. */
	struct list_head link;
	struct rio_chan *chan;
	struct rio_conn *conn; /* both are NULL for one that came early */
	struct rio_recv *recv;
	struct rio_loan *returns; /* whose return says that it is taken */
	const void *head;
	u32 head_len;
};

enum rio_verdict {
	RIO_TAKEN, /* the head was all that the client needed */
	RIO_FETCH, /* not if any of it was placed */
	RIO_DISCARD, /* unwanted; still acked in its turn */
	RIO_HOLD, /* throttle, and offer it again after rio_chan_unthrottle() */
	RIO_REFUSE, /* close the connection */
};

struct rio_chan_ops {
	/* Optional. Messages sent earlier have waited for this. */
	void (*established)(struct rio_chan *chan);
	enum rio_verdict (*arrived)(struct rio_chan *chan,
				    struct rio_arrival *arrival);
	/*
	 * The last call, after every message and fetch is done; then @chan is
	 * freed. @why names the peer and the cause. @error is -ECONNRESET if
	 * the peer hung up, and -ESHUTDOWN from rio_loop_destroy().
	 */
	void (*closed)(struct rio_chan *chan, int error, const char *why);
};

struct rio_route {
	struct addr local; /* with no family, routing chooses */
	struct addr remote;
};

/* A peer, and the ways to it. */
struct rio_target {
	struct addr peer;
	bool local; /* shared memory comes first, if @peer is on this host */
	bool ordering; /* ordered messages will pass, even on one route */
	u32 nr_routes; /* with 0, only if @local */
	struct rio_route routes[RIO_PATHS_MAX];
};

/*
 * Routes to each of @addrs: by routing's choice, and from each of our other
 * interfaces on its subnet. The first address names the peer.
 */
void rio_target_init(struct rio_target *target, const struct addr_list *addrs);

/* Starts to connect. After a return of 0, any failure comes as @ops->closed. */
int rio_connect_to(struct rio_loop *loop, const struct rio_target *target,
		   const struct rio_chan_ops *ops, void *context,
		   struct rio_chan **chan, struct error *err);
/* The same over RDMA, by one route. */
int rio_connect(struct rio_loop *loop, const struct addr *peer,
		const struct rio_chan_ops *ops, void *context,
		struct rio_chan **chan, struct error *err);

struct rio_listener_ops {
	/* Returns the new connection's context, or NULL to reject it. */
	void *(*accept)(void *context, struct rio_chan *chan);
	/*
	 * Optional: true if the client has nothing under way for @chan. When a
	 * new connection finds no room, the one of these that has sent no
	 * message for longest is closed: a dead peer looks like an idle one.
	 */
	bool (*may_evict)(struct rio_chan *chan);
	struct rio_chan_ops chan;
};

/*
 * If its device goes away, it logs that, and listens again once it can. The paths
 * of one channel may come through several listeners with the same @ops.
 */
int rio_listen(struct rio_loop *loop, const struct addr *addr,
	       const struct rio_listener_ops *ops, void *context,
	       struct rio_listener **listener, struct error *err);

/* Its connections live on. */
void rio_listener_close(struct rio_listener *listener);

void *rio_chan_context(const struct rio_chan *chan);
const char *rio_chan_peer(const struct rio_chan *chan); /* "IP:PORT" */
/* Both ends' addresses. A connector knows its own once it is established. */
void rio_chan_ends(const struct rio_chan *chan, struct addr *own,
		   struct addr *peer);
/* Those of version 1, until it is established. */
const struct rio_terms *rio_chan_terms(const struct rio_chan *chan);
void rio_chan_stats(const struct rio_chan *chan, struct rio_stats *stats);
/* Adds what that route has under way. Shared memory is path 0. */
void rio_chan_add_load(const struct rio_chan *chan, u32 path,
		       struct rio_load *sum);
/* It goes through shared memory, or did or tried so until it closed. */
bool rio_chan_is_local(const struct rio_chan *chan);
/* How many are in use. */
u32 rio_chan_nr_paths(const struct rio_chan *chan);

/*
 * Queues @msg. On iWARP, what a listener sends waits until the connector has
 * sent something. Returns 0, or else @msg->done is not called: -EINVAL, -EMSGSIZE,
 * -EOPNOTSUPP for an order that is not kept, or -ENOTCONN once the connection is closing. The queue has no limit, so a
 * server throttles a peer that has too many replies waiting.
 */
int rio_send(struct rio_chan *chan, struct rio_msg *msg);

/*
 * Until the bar is lifted, only messages in frames pass. A peer that offers
 * memory is closed with @cause, a constant; a send that might lend any gives
 * -EPERM. If a listener needs room, a barred connection is the first to go.
 */
void rio_chan_bar_memory(struct rio_chan *chan, const char *cause);
void rio_chan_lift_bar(struct rio_chan *chan);

/* Returns a loan without a reply. Loans end with their connection. */
void rio_give_back(struct rio_chan *chan, struct rio_loan *loan);

/* Takes a queued message back, with no @done; -EBUSY once it is posted. */
int rio_cancel(struct rio_chan *chan, struct rio_msg *msg);
/* The same, also if it has left and is only kept to be sent again. */
int rio_forget(struct rio_chan *chan, struct rio_msg *msg);

/* While throttled, arrivals wait in order; acks and credits still flow. */
void rio_chan_throttle(struct rio_chan *chan);
void rio_chan_unthrottle(struct rio_chan *chan);

/* No message is unsent or unacked, and no ack is owed. */
bool rio_chan_idle(const struct rio_chan *chan);

/* When the last frame of any kind arrived, by rio_now_ms(); 0 if none has. */
u64 rio_chan_heard_ms(const struct rio_chan *chan);

/* An RDMA READ of ours is posted, and has not completed. */
bool rio_chan_is_reading(const struct rio_chan *chan);

/* Closes within this iteration. Only the first @error and @cause count. */
void rio_chan_abort(struct rio_chan *chan, int error, const char *cause);

#endif
