/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One connection's protocol state: credits, acks, the tx job queue and the
 * input queue. It does no I/O and takes no lock. Its host serialises all
 * calls, and after each event sends until rio_flow_next_tx() says no.
 *
 * A frame arrives:
 *   rio_flow_receive(). A NOOP's or an ack's buffer is reposted at once, before
 *   anything is sent. A message joins the input queue and keeps its buffer.
 * Input is handled:
 *   rio_flow_next_input(), ask the client, then either throttle (hold) or
 *   rio_flow_consume(), repost the buffer and rio_flow_reposted().
 * The READs of a large message have all completed:
 *   rio_flow_read_done().
 * A frame leaves:
 *   rio_flow_next_tx(), fill in the message, rio_flow_emit(), post.
 */
#ifndef PROTO_RIO_FLOW_H
#define PROTO_RIO_FLOW_H

#include "proto/rio/ack_ring.h"
#include "proto/rio/credits.h"
#include "proto/rio/frame.h"
#include "proto/rio/stats.h"

enum rio_job_state {
	RIO_JOB_IDLE, /* the host's */
	RIO_JOB_QUEUED,
	RIO_JOB_LENT, /* sent as READ_REQ, and not yet acked */
};

/* An outgoing message. The host embeds it in its own. */
struct rio_job {
	struct list_head link;
	enum rio_job_state state;
	u64 turn;
	u64 xid;
};

/* A received frame. The host embeds it in each receive buffer's state. */
struct rio_input {
	struct list_head link;
	struct rio_frame frame;
	u32 slot; /* READ_REQ: its place in the ack ring */
	struct rio_job *acked; /* READ_ACK: the job that it ends */
};

/* The frame to send next. */
struct rio_tx {
	enum rio_frame_type type;
	struct rio_job *job; /* IMMEDIATE and READ_REQ */
	/* The host fills these in for a job, before rio_flow_emit(). */
	u32 head_len;
	struct rio_remote remote;
};

struct rio_flow {
	struct rio_credits credits;
	struct list_head small; /* queued jobs, oldest first */
	struct list_head large;
	struct list_head lent;
	struct list_head input;
	u32 large_slots;
	bool throttled; /* the host's to set: input waits while it is */
	bool strict_acks; /* the host's to set: refuse acks out of order */
	u64 last_turn;
	u64 last_xid;
	struct rio_stats stats;
	struct rio_ack_ring acks;
};

/* @depth is between RIO_DEPTH_MIN and RIO_DEPTH_MAX. */
void rio_flow_init(struct rio_flow *flow, u32 depth);

/*
 * Parse and account for the frame in @buf. A refusal changes nothing but a
 * counter, and the host then closes the connection.
 */
enum rio_refusal rio_flow_receive(struct rio_flow *flow, struct rio_input *in,
				  const void *buf, u32 received);

/* The oldest unhandled message, unless throttled. It stays queued. */
struct rio_input *rio_flow_next_input(struct rio_flow *flow);

/*
 * Take @in off the input queue. Returns true if the host must now READ
 * @in->frame.remote and then call rio_flow_read_done() with @in->slot.
 * Otherwise the ack, if one is due, is already waiting for its turn.
 */
bool rio_flow_consume(struct rio_flow *flow, struct rio_input *in,
		      bool discard);

/* The buffer of a consumed message is posted again: its credit is owed. */
void rio_flow_reposted(struct rio_flow *flow);

void rio_flow_read_done(struct rio_flow *flow, u32 slot);

/* Queue a message of @len bytes; the length decides how it travels. */
void rio_flow_queue(struct rio_flow *flow, struct rio_job *job, u32 len);

/* Take a job back: 0, or -EBUSY if it is no longer queued. */
int rio_flow_cancel(struct rio_flow *flow, struct rio_job *job);

/*
 * Choose the next frame, changing nothing: an ack, else the oldest job that
 * can go, else a NOOP. @can_lend says that a registration is available.
 */
bool rio_flow_next_tx(const struct rio_flow *flow, bool can_lend,
		      struct rio_tx *tx);

/*
 * Commit to @tx, write its fixed fields into @buf and return the frame's size.
 * An IMMEDIATE's job is the host's again; a READ_REQ's is lent until its ack.
 */
u32 rio_flow_emit(struct rio_flow *flow, const struct rio_tx *tx, void *buf);

/* The job that has waited longest for its ack, or NULL. */
struct rio_job *rio_flow_oldest_lent(const struct rio_flow *flow);

/* Nothing is queued or lent, and no ack is owed. */
bool rio_flow_idle(const struct rio_flow *flow);

/* Once the link is dead: give back one lent or queued job, or NULL. */
struct rio_job *rio_flow_reclaim(struct rio_flow *flow);

#endif
