/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The rules of docs/wire.md. A host tells each thing that it does, and what its
 * rio_flow answered. The checks keep their own books from that, and fail the
 * run at the step that breaks a rule. They never change a flow.
 *
 * A message has an id, from check_queued(). One that is sent again has a new id.
 */
#ifndef TESTS_MODEL_CHECK_H
#define TESTS_MODEL_CHECK_H

#include "proto/rio/flow.h"

#define CHECK_MSGS_MAX 8192

enum check_fate {
	CHECK_QUEUED,
	CHECK_WITHDRAWN, /* cancelled or reclaimed before it was sent */
	CHECK_SENT,
	CHECK_ARRIVED,
	CHECK_READING,
	CHECK_DELIVERED,
	CHECK_DISCARDED,
};

struct check_msg {
	struct list_head node; /* in a queue, on the wire, or in the input */
	struct list_head lent_node;
	struct list_head unacked_node;
	const struct rio_job *job;
	u32 len;
	u64 xid;
	enum check_fate fate;
	bool large;
	bool held;
	bool lent;
	bool completed; /* the sender has it back */
};

/* The books of one end of one connection. */
struct check_books {
	const char *name;
	const struct rio_flow *flow;
	struct check_books *peer;
	u32 depth;
	bool strict_acks;
	bool throttled;
	bool closing; /* jobs are being reclaimed */
	struct rio_stats stats;

	/* As a sender. Each credit is in one of these four, or is owed. */
	u32 credits;
	u32 credits_on_wire; /* spent on messages that the peer has not seen */
	u32 credits_held; /* by the peer's receives that are not reposted */
	u32 credits_returning;
	u32 nr_incomplete;
	u32 nr_lent;
	u64 last_xid;
	struct list_head small, large, on_wire, lent;

	/* As a receiver. */
	u32 owed;
	u32 nr_reading;
	struct list_head input, unacked;
};

/* Forget every message. */
void check_reset(void);
u32 check_nr_msgs(void);
const struct check_msg *check_msg(u32 id);

/* The word that stands for the body of message @id. It is never 0. */
static inline u64 check_body(u32 id)
{
	return (id + 1) * 0x9e3779b97f4a7c15ULL;
}

/* For both ends, and then check_state(). */
void check_open(struct check_books *books, struct check_books *peer,
		const struct rio_flow *flow, u32 depth, const char *name);

/* What holds between any two steps, such as the conservation of credits. */
void check_state(const struct check_books *books);

/* Sending. @tx is NULL if the flow had nothing to send. */
u32 check_queued(struct check_books *books, const struct rio_job *job, u32 len,
		 bool large);
void check_cancelled(struct check_books *books, u32 id, int result);
void check_choice(struct check_books *books, bool can_lend,
		  const struct rio_tx *tx);
void check_emitted(struct check_books *books, const struct rio_tx *tx,
		   const void *bytes, u32 size);
void check_completed(struct check_books *books, u32 id);

/* Receiving. @in is NULL if the flow offered nothing. */
void check_received(struct check_books *books, const struct rio_input *in,
		    enum rio_refusal refusal);
void check_offered(struct check_books *books, const struct rio_input *in);
void check_throttled(struct check_books *books, bool throttled);
void check_consumed(struct check_books *books, const struct rio_input *in,
		    bool discard, bool must_read);
void check_reposted(struct check_books *books);
void check_read(struct check_books *books, u32 id, u64 body);

/* Closing. @job is NULL if the flow had no more to give back. */
void check_reclaimed(struct check_books *books, const struct rio_job *job);
void check_closed(struct check_books *books);

/*
 * Progress. When no step is left on a live connection, whatever still waits
 * must have a throttle or one of @slow_reads to blame.
 */
void check_at_rest(const struct check_books *books, bool can_lend,
		   u32 slow_reads);

/* With neither of those, nothing waits. */
void check_finished(const struct check_books *books);

/* How a message starts: the RPC header's length, and its id for the rest. */
struct check_header {
	__le32 len;
	u32 id;
	u64 unused[2];
};

static_assert(sizeof(struct check_header) == RIO_MSG_HDR_SIZE);

static inline u32 check_frame_id(const struct rio_frame *frame)
{
	return ((const struct check_header *)frame->head)->id;
}

#endif
