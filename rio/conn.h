/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One connection of a channel: a flow, driven over a link.
 *
 *   conn.c    its life
 *   rx.c      frames in, the client's verdict, and READs
 *   tx.c      frames out
 *   lend.c    pages lent to the peer; bounce.c copies those that cannot be
 *   push.c    WRITEs into the peer's loans
 *   device.c  the flow slots that it shares with others
 */
#ifndef RIO_CONN_H
#define RIO_CONN_H

#include <linux/hrtimer.h>

#include "proto/rio/loan.h"
#include "rdma_core/rcore.h"
#include "rio/chan.h"

/* A large message on its way in. There is one per ack and per loan. */
struct rio_pull {
	struct rcore_transfer cursor;
	struct list_head node; /* in conn->pulls, until all READs are staged */
	struct rio_msg *msg;
	struct rio_loan *returns; /* at its end, as the client will not */
	u32 id; /* on a numbered channel */
	u32 len; /* the cursor's, before any READ is staged */
	u64 mark; /* in conn->failed_pulls: the one behind its last READ */
};

struct rio_conn {
	struct rio_chan *chan;
	u32 path;
	union rio_addr peer;
	struct rio_terms own; /* what a connector has offered */

	/* Under chan->lock, down to the next comment. */
	enum rio_chan_state state; /* only the channel's worker leaves OPEN */
	struct rcore_link *link; /* it has one of these two */
	struct rio_local *local;
	struct rio_input *inputs; /* one per receive buffer */
	struct rio_pull *slots; /* by slot of the ack ring, then by loan */
	u32 nr_slots;
	struct list_head pulls;
	struct list_head failed_pulls; /* the READs that they have must end */
	struct list_head unmappable; /* large sends that wait for a copy */
	struct list_head acked; /* large sends whose windows are closing */
	struct list_head pushed; /* replies whose WRITEs have not completed */
	struct rcore_transfer push; /* of the next reply, if it has a cookie */
	u32 input_fences; /* those in @acked that input waits for */
	struct rio_device *device; /* if it may lend */
	bool gathering; /* patient messages wait for the end of a SEND */
	bool started; /* its link may be destroyed */
	bool established;
	struct rio_join join; /* from the accept */
	int nr_kept; /* loans that the client has yet to end */
	struct list_head node; /* in chan->retired */
	struct rio_flow flow;

	struct rio_fault fault;
	struct rio_claim claim; /* under the lock of @device */
	struct hrtimer pause;
	struct delayed_work watchdog;
	struct work_struct reaper;
};

/* The error that ends it, or 0. */
static inline int rio_conn_error(const struct rio_conn *conn)
{
	return READ_ONCE(conn->chan->fault.err) ?: READ_ONCE(conn->fault.err);
}

static inline bool rio_conn_aborted(const struct rio_conn *conn)
{
	return rio_conn_error(conn);
}

static inline bool rio_conn_usable(const struct rio_conn *conn)
{
	return conn->state == RIO_CHAN_OPEN && !rio_conn_aborted(conn);
}

static inline struct rio_conn *rio_loan_conn(const struct rio_loan *loan)
{
	return container_of(loan->flow, struct rio_conn, flow);
}

static inline struct rio_marks *rio_conn_marks(struct rio_conn *conn)
{
	return &conn->chan->marks[conn->path];
}

static inline void rio_transfer_aim(struct rcore_transfer *transfer,
				    const struct rio_remote *ranges, u32 nr)
{
	static_assert(RIO_LOAN_RANGES_MAX <= RCORE_RANGES_MAX);

	for (u32 i = 0; i < nr; i++)
		transfer->ranges[i] = (struct rcore_range){
			.addr = ranges[i].addr,
			.rkey = ranges[i].rkey,
			.len = ranges[i].len,
		};
}

/* conn.c */

struct rio_conn_plan {
	const struct sockaddr *peer;
	struct rio_terms room; /* its terms will be within these */
	u32 nr_recvs;
	u32 max_body;
	bool local;
};

/* These three may sleep. The second is for one that was never installed. */
struct rio_conn *rio_conn_alloc(struct rio_chan *chan,
				const struct rio_conn_plan *plan);
void rio_conn_discard(struct rio_conn *conn);
/* In the worker, once it is established. Returns whether it has opened @chan. */
bool rio_conn_open(struct rio_conn *conn, struct list_head *done);
/* These three need the lock. It is the channel's from the first on. */
void rio_conn_install(struct rio_conn *conn, u32 path);
/* Its link's connect or accept has returned. */
void rio_conn_start(struct rio_conn *conn);
/* In the worker: it has been aborted, and its reaper takes over. */
void rio_conn_close(struct rio_conn *conn);
void rio_conn_free(struct rio_conn *conn);
/* Any context. On a plain channel, it aborts that. */
void rio_conn_abort(struct rio_conn *conn, int err, const char *why);
/* A link's news of the handshake; they may sleep. */
void rio_conn_established(void *conn, const void *data, size_t len);
void rio_conn_rejected(void *conn, const void *data, size_t len);
/* Deliver, post, drop the lock, then complete @done and what joined it. */
void rio_conn_run_unlock(struct rio_conn *conn, struct list_head *done)
	__releases(&conn->chan->lock);
/* With the lock: jiffies until a missing ack aborts it. */
long rio_conn_time_left(struct rio_conn *conn);
void rio_ends_encode(struct rio_wire_ends *ends, const void *connector,
		     const void *listener);

/* rx.c; all need the lock. */
void rio_rx_frame(struct rio_conn *conn, u32 index, const void *data, u32 len,
		  const u32 *invalidated, struct list_head *done);
/* Drops the lock around each callback. */
void rio_rx_deliver(struct rio_chan *chan, struct list_head *done);
void rio_rx_stage_pulls(struct rio_conn *conn);
void rio_rx_pulled(struct rio_conn *conn, struct rio_pull *pull,
		   struct list_head *done);
void rio_rx_marked(struct rio_conn *conn, struct list_head *done);
int rio_rx_cancel(struct rio_conn *conn, struct rio_msg *msg);

/* mark.c; both need the lock, and the caller posts. */
/* All that is staged so far has completed once the marks reach the result. */
u64 rio_mark_request(struct rio_conn *conn);
void rio_mark_stage(struct rio_conn *conn);

/* tx.c; all need the lock. */
void rio_tx_queue(struct rio_conn *conn, struct rio_msg *msg);
/* Whether @msg, which is queued, may wait for the SEND that is under way. */
bool rio_tx_gathers(const struct rio_conn *conn, const struct rio_msg *msg);
/* On a plain channel: as rio_chan_send(). */
int rio_tx_send(struct rio_conn *conn, struct rio_msg *msg);
void rio_tx_post(struct rio_conn *conn);
void rio_tx_drain(struct rio_conn *conn, struct list_head *done);

/* lend.c; all but the first need the lock. */
void rio_lend_init(struct rio_conn *conn);
/* Opens the windows of a READ_REQ or LOAN, or takes its job off the queue. */
bool rio_lend(struct rio_conn *conn, struct rio_tx *tx);
/* @input has acked or returned it. */
void rio_lend_end(struct rio_conn *conn, const struct rio_input *input,
		  struct list_head *done);
void rio_lend_window_closed(struct rio_conn *conn, struct rio_msg *msg,
			    struct list_head *done);
/* Its job is idle: it waits for its windows, or goes on. */
void rio_lend_settle(struct rio_conn *conn, struct rio_msg *msg,
		     struct list_head *done);

/* push.c; with the lock. True once all WRITEs of the REPLY in @tx are staged. */
bool rio_push_stage(struct rio_conn *conn, const struct rio_tx *tx);
/* The client has ended a loan that it kept. It goes back unless it is @used. */
void rio_push_end_loan(struct rio_loan *loan, bool used);

/* device.c; the first two may sleep, and the last needs the lock. */
int rio_device_join(struct rio_conn *conn);
void rio_device_leave(struct rio_conn *conn);
void rio_device_settle_slot(struct rio_conn *conn);

/* bounce.c */
void rio_bounce_unmappable(struct rio_conn *conn, struct list_head *done);
const struct rio_buf *rio_bounce_buf(const struct rio_bounce *bounce);
u32 rio_bounce_page_size(const struct rio_bounce *bounce);
void rio_bounce_free(struct rio_bounce *bounce);

#endif
