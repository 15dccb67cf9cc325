/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One connection's protocol state: credits, acks, loans, the tx job queue and
 * the input queue. It does no I/O and takes no lock. Its host serialises all
 * calls, and after each event sends until rio_flow_next_tx() says no.
 *
 * A frame arrives (flow_rx.c):
 *   rio_flow_receive(). Unless rio_frame_has_msg(), its buffer is reposted at
 *   once, before anything is sent. A message joins the input queue when it is
 *   whole, and keeps its buffers.
 * Input is handled:
 *   rio_flow_next_input(), ask the client, then either throttle (hold) or
 *   rio_flow_consume(). Once rio_input_spent(), repost its buffer and those of
 *   its parts, each with rio_flow_reposted().
 * The READs of a READ_REQ have all completed:
 *   rio_flow_read_done().
 * A frame leaves (flow_tx.c):
 *   rio_flow_next_tx(), lend what it names, copy its pieces, rio_flow_emit(),
 *   post, and rio_flow_take_copied().
 *
 * loan.h has what a lender and a borrower do besides.
 */
#ifndef PROTO_RIO_FLOW_H
#define PROTO_RIO_FLOW_H

#include "proto/rio/ack_ring.h"
#include "proto/rio/frame.h"
#include "proto/rio/stats.h"

enum rio_job_state {
	RIO_JOB_IDLE, /* the host's */
	RIO_JOB_QUEUED,
	RIO_JOB_STARTED, /* some of its frames have left */
	RIO_JOB_COPIED, /* all have; it waits for rio_flow_take_copied() */
	RIO_JOB_LENT, /* sent as READ_REQ or LOAN, and not yet acked or returned */
	RIO_JOB_ANSWERED, /* its REPLY is in the input queue */
};

/* An outgoing message. The host embeds it in its own. */
struct rio_job {
	struct list_head link;
	enum rio_job_state state;
	enum rio_frame_type type; /* of its first frame, unless it is batched */
	u64 turn;
	u64 xid; /* or a loan's sequence */
	u32 len;
	/* What the peer reads, or for a REPLY what we write: the body. */
	u32 remote_len;
	u32 sent; /* MEDIUM */
	struct rio_loan *answers; /* REPLY */

	/* LOAN */
	u32 sink_len;
	u32 keys[RIO_LOAN_RANGES_MAX];
	u8 nr_keys;
	bool may_invalidate;
	/* These two are set when it is returned. */
	s8 invalidated; /* the place in @keys of one that the peer has, or -1 */
	bool busy; /* it goes to rio_flow_requeue() */
};

/* Memory that the peer has lent us, from its LOAN until we return it. */
struct rio_loan {
	struct list_head link;
	struct rio_flow *flow;
	struct rio_tag tag;
	struct rio_ranges ranges;
	u32 bytes;
	u32 sink_len;
	u32 wait_us; /* not 0: it goes back as BUSY */
	bool invalidate; /* return it with Send With Invalidate, of range 0's key */
};

/* A received frame. The host embeds it in each receive buffer's state. */
struct rio_input {
	struct list_head link;
	struct rio_frame frame;
	u32 slot; /* READ_REQ: its place in the ack ring */
	struct list_head parts; /* MEDIUM: the inputs that have its rest */
	struct rio_loan *loan; /* LOAN */
	/*
	 * The job that this ends. It is the host's at once, or, if this is a
	 * REPLY, once that is consumed.
	 */
	struct rio_job *acked;
};

/* The frame to send next. */
struct rio_tx {
	enum rio_frame_type type;
	struct rio_job *job; /* the first that has bytes in it, or NULL */
	u32 nr_jobs;
	/* REPLY, RETURN and BUSY. It is valid until the next frame arrives. */
	struct rio_loan *loan;
	/* The host fills these in as it lends the job's memory. */
	struct rio_remote remote; /* READ_REQ */
	struct rio_ranges ranges; /* LOAN */
};

/* The @len bytes from @offset in @job's message go to @at in the frame. */
struct rio_piece {
	struct rio_job *job;
	u32 offset;
	u32 len;
	u32 at;
	u32 number;
};

/* Our side as a lender. */
struct rio_lender {
	u32 window;
	u32 bytes;
	u32 nr_loans;
	struct rio_tag tag; /* of the last loan; no generation without a slot */
	u32 turn_left;
	bool contended; /* the host's to set: others wait for a flow slot */
	bool waits; /* for one itself */
	bool paused; /* by BUSY, until rio_flow_resume() or a GRANT */
	u32 refusals; /* pauses since a loan was last taken */
	u32 wait_us; /* the peer's estimate */
};

/* Our side as a borrower. */
struct rio_borrower {
	u32 window;
	u32 bytes;
	u32 nr_loans;
	bool grant_due;
	bool can_invalidate; /* the host's to set: its device can */
	struct list_head free;
	struct list_head returning; /* without a message */
	struct rio_loan loans[RIO_SLOTS_MAX];
};

struct rio_flow {
	struct rio_terms terms;
	struct rio_credits credits;
	/* Queued jobs, oldest first: those that lend nothing, and the others. */
	struct list_head small;
	struct list_head large;
	struct list_head loans;
	struct list_head copied;
	struct list_head lent;
	struct list_head answered;
	struct list_head input;
	struct rio_input *medium; /* that lacks some of its parts */
	u32 medium_lacks; /* bytes */
	u32 large_slots;
	bool heard;
	bool muted; /* until the connector is heard */
	bool throttled; /* the host's to set: input waits while it is */
	bool strict_acks; /* the host's to set: refuse acks out of order */
	bool probe_due; /* the host's to set; it waits for the last one's ECHO */
	bool probe_out;
	bool echo_due;
	u32 lend_above; /* the host's to set, if not 0: copy no longer a body */
	u64 last_turn;
	u64 last_xid;
	struct rio_lender lender;
	struct rio_stats stats;
	struct rio_ack_ring acks;
	struct rio_borrower borrower;
};

/* flow.c */

/* Starts as version 1. @depth is between RIO_DEPTH_MIN and RIO_DEPTH_MAX. */
void rio_flow_init(struct rio_flow *flow, u32 depth);

/*
 * Go on under the terms that the handshake has agreed, before anything is sent.
 * @own_window is what this side has offered. Jobs that are queued stay so.
 */
enum rio_refusal rio_flow_agree(struct rio_flow *flow,
				const struct rio_terms *agreed, u32 own_window,
				bool connector);

/* Take a job back: 0, or -EBUSY if it is no longer queued. */
int rio_flow_cancel(struct rio_flow *flow, struct rio_job *job);

/* The job that has waited longest for its ack or return, or NULL. */
struct rio_job *rio_flow_oldest_lent(const struct rio_flow *flow);

bool rio_flow_has_queued(const struct rio_flow *flow);

/* Nothing is queued, lent or borrowed, and no ack is owed. */
bool rio_flow_idle(const struct rio_flow *flow);

/* Once the link is dead: give back one job, in whatever state, or NULL. */
struct rio_job *rio_flow_reclaim(struct rio_flow *flow);

/* flow_rx.c */

/*
 * Parse and account for the frame in @buf. @invalidated is the key that its
 * SEND has invalidated, or NULL. A refusal changes nothing but counters, and
 * the host then closes the connection.
 */
enum rio_refusal rio_flow_receive(struct rio_flow *flow, struct rio_input *in,
				  const void *buf, u32 received,
				  const u32 *invalidated);

/* The oldest unhandled message, unless throttled. It stays queued. */
struct rio_input *rio_flow_next_input(struct rio_flow *flow);

/*
 * Take the message of @in off the input queue. Returns true if the host must now
 * READ its rest: that is @in->frame.remote, followed by rio_flow_read_done()
 * with @in->slot, or the sources of @in->loan. Otherwise the ack, if one is due,
 * is already waiting for its turn. A loan is the host's to return either way.
 */
bool rio_flow_consume(struct rio_flow *flow, struct rio_input *in,
		      bool discard);

/* After rio_flow_consume(): false if a BATCH has stepped to its next message. */
static inline bool rio_input_spent(const struct rio_input *in)
{
	return list_empty(&in->link);
}

/* A buffer of a consumed message is posted again: its credit is owed. */
void rio_flow_reposted(struct rio_flow *flow);

void rio_flow_read_done(struct rio_flow *flow, u32 slot);

/* flow_tx.c */

/*
 * Queue a message of @len bytes. The length decides how it travels, and a
 * READ_REQ has the first @head_len inline.
 */
void rio_flow_queue(struct rio_flow *flow, struct rio_job *job, u32 head_len,
		    u32 len);

/*
 * Choose the next frame, changing nothing: an ack or a return, else an ECHO or a
 * PROBE, else a grant, else the oldest job that can go, else a NOOP. @free_keys
 * is how many registrations are available; a LOAN waits for RIO_LOAN_RANGES_MAX.
 */
bool rio_flow_next_tx(const struct rio_flow *flow, u32 free_keys,
		      struct rio_tx *tx);

/* Step to the next piece of @tx. @piece starts zeroed. */
bool rio_tx_next_piece(const struct rio_flow *flow, const struct rio_tx *tx,
		       struct rio_piece *piece);

/* Commit to @tx, write all but its pieces into @buf and return its size. */
u32 rio_flow_emit(struct rio_flow *flow, const struct rio_tx *tx, void *buf);

/*
 * A job whose last frame was emitted and which has lent nothing, or NULL. It is
 * the host's again. If it is a REPLY with a @remote_len, the host has posted
 * WRITEs from its body, and waits for those.
 */
struct rio_job *rio_flow_take_copied(struct rio_flow *flow);

#endif
