/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One connection: a queue pair or a local link that drives a struct rio_flow.
 *
 *   conn.c      its life, and the one way down
 *   qp.c        its verbs resources
 *   cq.c        completions
 *   async.c     the device's other events
 *   rx.c        arrivals
 *   fetch.c     their bodies: copied from frames, or pulled by READs
 *   tx.c        the chain of work requests that ends an iteration
 *   keys.c      memory lent to the peer
 *   sharing.c   the flow slots that it shares with others on its device
 *   watchdog.c  deadlines
 *   load.c      what it has under way, for those who watch
 *   local.c     rings and copies, in place of work requests
 */
#ifndef USER_RIO_CONN_H
#define USER_RIO_CONN_H

#include <rdma/rdma_cma.h>

#include "proto/rio/mtu.h"
#include "user/rio/chan.h"
#include "user/rio/device.h"
#include "user/util/fault.h"

#define RIO_TX_FRAMES 32U
#define RIO_SIW_COPIES_BELOW 4096U

/* A work request's id is its kind and a number. */
enum rio_wr_kind {
	RIO_WR_RECV, /* the receive's index */
	RIO_WR_SEND, /* the count of frames sent, with this one */
	RIO_WR_READ, /* the index in @reads */
	RIO_WR_WRITE,
	RIO_WR_BIND,
	RIO_WR_INVALIDATE, /* the key's index */
};

/* Added to the id if no earlier work request had packets as large. */
#define RIO_WR_WIDEST (1ULL << 63)

static inline u64 rio_wr_id(enum rio_wr_kind kind, u32 number)
{
	return (u64)kind << 32 | number;
}

struct rio_recv {
	struct rio_input input;
	struct ibv_recv_wr wr;
	struct ibv_sge sge;
	bool admitted; /* its loan, to the device's flow slots */
	u32 holds; /* the input queue, and each fetch that waits to copy from it */
};

/* The fetch of one large message, from its verdict until its READ is done. */
struct rio_read {
	struct list_head link; /* in @reads_to_post, then in @reads_posted */
	struct rio_conn *conn;
	struct rio_fetch *fetch; /* NULL while the slot is unused */
	struct rio_remote ranges[RIO_LOAN_RANGES_MAX];
	u32 nr_ranges;
	u32 len; /* of those */
	struct rio_loan *returns; /* when it is done, as the client will not */
	u64 posted_ms;
	struct ibv_mr *own_mr; /* without windows */
	struct rio_timer held; /* by FAULT_HOLD_READ */
};

/* Lets the peer read one message's body, or write its reply's. */
struct rio_key {
	struct list_head link;
	struct rio_msg *msg;
	struct ibv_mw *window;
	struct ibv_mr *own_mr; /* without windows */
	u32 rkey;
	u64 acked_ms;
	bool fetched; /* over a local link; it is in line for the pipe */
};

struct rio_send_wr {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

struct rio_conn {
	struct rio_loop *loop;
	struct rio_chan *chan;
	u32 path;
	struct list_head link; /* in the loop's, then in chan->retired */
	struct list_head polled_link;
	struct list_head dirty_link;
	struct list_head closing_link;
	enum rio_state state;
	struct addr_text peer;
	struct rio_timer deadline; /* of the connect, then the watchdog */
	u64 watchdog_due_ms;
	int error;
	struct error why;

	int nr_kept; /* loans that the client has yet to end */
	struct rio_terms own; /* what it has offered, or would agree to */
	struct rio_join join; /* of the connect, and then of the accept */
	struct rio_terms room; /* what it is set up for */
	u32 nr_recvs;
	struct rio_local *local; /* it has this, or the next */
	struct rdma_cm_id *id;
	bool id_held;
	struct rio_device *device;
	u64 qp_created_ns;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct rio_watch channel_watch;
	struct ibv_cq *cq;
	bool armed;
	u32 empty_polls;
	u32 max_inline;
	u8 *frames; /* those to send, then those to receive */
	struct ibv_mr *frames_mr;

	struct rio_recv *recvs;
	struct ibv_recv_wr *recvs_to_post;
	struct rio_read *reads; /* by slot of the ack ring, then by loan */
	/* For each of those, its inline bytes while it waits for a buffer. */
	u8 *saved_heads;
	struct list_head reads_to_post;
	struct list_head reads_posted;
	u64 heard_ms;

	struct rio_send_wr *chain;
	u32 chain_len;
	struct rio_mtu_watch send_mtu;
	struct rio_mtu_watch read_mtu;
	bool speaks_second; /* sends nothing before it has heard the peer */
	u32 frames_sent;
	u32 frames_done;
	u64 last_msg_sent_ms;
	struct list_head pushing; /* replies whose WRITEs have not completed */

	struct rio_key *keys;
	struct list_head free_keys;
	u32 nr_free_keys;
	struct list_head acked_keys;
	struct list_head invalidating_keys;

	struct rio_claim claim; /* as a lender */
	struct rio_timer pause;
	struct rio_grant grant; /* as a borrower */

	struct rio_flow flow;
};

/* A key for each large slot, and as many again that are being invalidated. */
static inline u32 rio_nr_keys(const struct rio_conn *conn)
{
	return max_t(u32, 2 * conn->room.slots, RIO_LOAN_RANGES_MAX);
}

static inline bool rio_conn_may_have_loans(const struct rio_conn *conn)
{
	return conn->room.features & RIO_FEATURE_LEND;
}

static inline u32 rio_nr_reads(const struct rio_conn *conn)
{
	return conn->room.slots * (rio_conn_may_have_loans(conn) ? 2 : 1);
}

/*
 * A frame, key or READ is reused only after a completion that retires its work
 * requests, so the send queue cannot overflow. A frame comes behind a bind or
 * a WRITE for each range that it names, and a key has an invalidation.
 */
static inline u32 rio_send_depth(const struct rio_conn *conn)
{
	u32 ranges = rio_conn_may_have_loans(conn) ? RIO_LOAN_RANGES_MAX : 1;

	return RIO_TX_FRAMES * (1 + ranges) + rio_nr_keys(conn) +
	       conn->room.slots * ranges;
}

static inline u32 rio_mtu_bytes(enum ibv_mtu mtu)
{
	return mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096 ? 128U << mtu : 0;
}

/* The connector's choice. iWARP has none. */
static inline u32 rio_path_mtu(const struct rdma_cm_id *id)
{
	return id->route.num_paths ? rio_mtu_bytes(id->route.path_rec->mtu) : 0;
}

static inline bool rio_conn_closing(const struct rio_conn *conn)
{
	return conn->state == RIO_CLOSING;
}

static inline bool rio_conn_has_windows(const struct rio_conn *conn)
{
	return conn->device->shared_pd;
}

static inline struct rio_conn *rio_loan_conn(const struct rio_loan *loan)
{
	return container_of(loan->flow, struct rio_conn, flow);
}

static inline void rio_conn_count(struct rio_conn *conn, enum rio_stat stat)
{
	conn->flow.stats.count[stat]++;
}

static inline void rio_conn_mark_dirty(struct rio_conn *conn)
{
	if (list_empty(&conn->dirty_link))
		list_add_tail(&conn->dirty_link, &conn->loop->dirty);
}

static inline void rio_conn_mark_polled(struct rio_conn *conn)
{
	if (list_empty(&conn->polled_link))
		list_add_tail(&conn->polled_link, &conn->loop->polled);
}

/* Appends a work request to the chain that rio_tx_post() is building. */
static inline struct rio_send_wr *
rio_chain_add(struct rio_conn *conn, enum ibv_wr_opcode opcode, u64 wr_id)
{
	struct rio_send_wr *new = &conn->chain[conn->chain_len];

	new->wr = (struct ibv_send_wr){ .wr_id = wr_id, .opcode = opcode };
	if (conn->chain_len++)
		new[-1].wr.next = &new->wr;
	return new;
}

/* The same, with one piece of local memory. */
static inline struct rio_send_wr *
rio_chain_add_transfer(struct rio_conn *conn, enum ibv_wr_opcode opcode,
		       u64 wr_id, const struct ibv_mr *mr, const void *data,
		       u32 len)
{
	struct rio_send_wr *new = rio_chain_add(conn, opcode, wr_id);
	struct rio_mtu_watch *mtu = opcode == IBV_WR_RDMA_READ ?
					    &conn->read_mtu :
					    &conn->send_mtu;

	new->sge = (struct ibv_sge){ (uintptr_t)data, len, mr->lkey };
	new->wr.sg_list = &new->sge;
	new->wr.num_sge = 1;
	/* siw lends a long unsignaled request's pages to TCP, past any completion. */
	if (conn->device->iwarp && opcode != IBV_WR_RDMA_READ &&
	    len >= RIO_SIW_COPIES_BELOW)
		new->wr.send_flags = IBV_SEND_SIGNALED;
	if (rio_mtu_widens(mtu, len))
		new->wr.wr_id |= RIO_WR_WIDEST;
	return new;
}

/* conn.c. @agreed is NULL for a connector, which learns that later. */
struct rio_conn *rio_conn_create(struct rio_chan *chan, u32 path,
				 const struct addr *peer,
				 const struct rio_terms *own,
				 const struct rio_terms *agreed);
/* A connector has been accepted, with @data. */
void rio_conn_agree(struct rio_conn *conn, const void *data, size_t len);
/* Returns false unless @data says why. */
bool rio_conn_rejected(struct rio_conn *conn, const void *data, size_t len);
void rio_conn_established(struct rio_conn *conn);
void rio_conn_ends(const struct rio_conn *conn, struct addr *own,
		   struct addr *peer);
void rio_ends_encode(struct rio_wire_ends *ends, const struct addr *connector,
		     const struct addr *listener);
__attribute__((format(printf, 3, 4))) void
rio_conn_fail(struct rio_conn *conn, int error, const char *format, ...);
/* Fails with errno, of either sign, for want of a verbs resource. */
void rio_conn_fail_to(struct rio_conn *conn, const char *what);
void rio_conn_destroy(struct rio_conn *conn);

/* qp.c. A failure closes the connection, and rio_qp_free() cleans up. */
/* The part of that which a local link needs too. */
bool rio_frames_create(struct rio_conn *conn);
bool rio_qp_create(struct rio_conn *conn);
/* After this, neither the device nor the peer touches any memory. */
void rio_qp_stop(struct rio_conn *conn);
void rio_qp_free(struct rio_conn *conn);

/* cq.c */
bool rio_cq_poll(struct rio_conn *conn);
/* Before a close: what the peer has sent until now still counts. */
void rio_cq_drain(struct rio_conn *conn);
void rio_cq_arm(struct rio_conn *conn);
void rio_cq_event(struct rio_watch *watch);

/* rx.c */
void rio_rx_init(struct rio_conn *conn);
void rio_rx_frame(struct rio_conn *conn, struct rio_recv *recv, u32 len,
		  const u32 *invalidated);
bool rio_rx_deliver(struct rio_conn *conn);
bool rio_rx_deliver_early(struct rio_chan *chan);
/* Drops a hold. The last gives back its receive, and those of its parts. */
void rio_rx_release(struct rio_conn *conn, struct rio_recv *recv);
void rio_rx_repost(struct rio_conn *conn);

/* fetch.c. The first is for a @letter that is all in @fetch->recv, or came early. */
void rio_fetch_copy(struct rio_chan *chan, const struct rio_letter *letter,
		    struct rio_fetch *fetch);
void rio_fetch_pull(struct rio_conn *conn, const struct rio_input *in,
		    const struct rio_letter *letter, struct rio_fetch *fetch,
		    struct rio_loan *returns);
/* Where the part of @read that is not inline goes. */
u8 *rio_read_sink(const struct rio_read *read);
void rio_fetch_chain_reads(struct rio_conn *conn);
void rio_fetch_read_done(struct rio_conn *conn, u32 index);
void rio_fetch_fail_all(struct rio_conn *conn);
/* Those that wait for a buffer, and came on @conn; or early, if that is NULL. */
void rio_fetch_fail_copies(struct rio_chan *chan, struct rio_conn *conn,
			   int error);

/* tx.c */
void rio_tx_queue(struct rio_conn *conn, struct rio_msg *msg);
void rio_tx_post(struct rio_conn *conn);
void rio_tx_sends_done(struct rio_conn *conn, u32 frames);
void rio_tx_fail_msgs(struct rio_conn *conn);

/* sharing.c */
void rio_sharing_join(struct rio_conn *conn);
void rio_sharing_leave(struct rio_conn *conn);
/* False if the loan of @in has been consumed, to go back busy. */
bool rio_sharing_admit(struct rio_conn *conn, struct rio_input *in);
void rio_sharing_back_off(struct rio_conn *conn);
/* Before frames are sent, and after. */
void rio_sharing_settle_lender(struct rio_conn *conn);
void rio_sharing_settle_borrower(struct rio_conn *conn);

/* load.c: when the oldest work request of that kind began; or NULL. */
const u64 *rio_work_since_ms(struct rio_conn *conn, enum rio_work work);

/* watchdog.c: after posting, and when @deadline fires. */
void rio_watchdog_start(struct rio_conn *conn);
void rio_watchdog_check(struct rio_conn *conn);

/* async.c */
void rio_async_event(struct rio_watch *watch);

/* keys.c. A failure closes the connection. */
bool rio_keys_create(struct rio_conn *conn);
/* For a READ_REQ or a LOAN. */
bool rio_keys_lend(struct rio_conn *conn, struct rio_tx *tx);
/* @msg is acked or returned. */
void rio_keys_take_back(struct rio_conn *conn, struct rio_msg *msg);
/* Ends @msg, or queues it again, unless keys or its reply are outstanding. */
void rio_keys_settle(struct rio_conn *conn, struct rio_msg *msg);
void rio_keys_chain_invalidations(struct rio_conn *conn);
void rio_keys_invalidated(struct rio_conn *conn, u32 last);
void rio_keys_revoke(struct rio_conn *conn);
/* After rio_qp_stop(): completes the messages that were already acked. */
void rio_keys_finish(struct rio_conn *conn);

#endif
