/* SPDX-License-Identifier: GPL-2.0 */
/* One frame, checked and in host order. Frame buffers are 8-byte aligned. */
#ifndef PROTO_RIO_FRAME_H
#define PROTO_RIO_FRAME_H

#include "proto/rio/refusal.h"
#include "proto/rio/terms.h"

/* Memory that the peer reaches with one key. */
struct rio_remote {
	u64 addr;
	u32 rkey;
	u32 len;
};

/* Names a loan: the lender's flow slot, and a count within its generation. */
struct rio_tag {
	u32 slot;
	u32 generation;
	u32 sequence;
};

/* What a loan lends: the rest of its message, then room for a reply's body. */
struct rio_ranges {
	u8 nr_sources;
	u8 nr_sinks;
	bool may_invalidate;
	struct rio_remote range[RIO_LOAN_RANGES_MAX];
};

struct rio_frame {
	enum rio_frame_type type;
	u32 credits;
	/* READ_REQ and READ_ACK */
	u64 xid;
	/* A message is @head, then either @remote or @rest more bytes. */
	const void *head;
	u32 head_len;
	struct rio_remote remote; /* READ_REQ */
	u32 rest; /* MEDIUM: in parts. LOAN: in sources. REPLY: in sinks. */
	u32 batched; /* BATCH: bytes of the frame from @head on */
	struct rio_tag tag; /* LOAN, REPLY, RETURN and BUSY */
	u32 window; /* REPLY, RETURN, BUSY and GRANT */
	u32 wait_us; /* BUSY */
	struct rio_ranges ranges; /* LOAN */
};

static inline bool rio_type_has_msg(enum rio_frame_type type)
{
	return type == RIO_IMMEDIATE || type == RIO_READ_REQ ||
	       (type >= RIO_BATCH && type <= RIO_REPLY);
}

static inline bool rio_type_costs_credit(enum rio_frame_type type)
{
	return rio_type_has_msg(type) || type == RIO_GRANT;
}

static inline bool rio_type_lends(enum rio_frame_type type)
{
	return type == RIO_READ_REQ || type == RIO_LOAN;
}

static inline bool rio_type_ends_loan(enum rio_frame_type type)
{
	return type == RIO_REPLY || type == RIO_RETURN || type == RIO_BUSY;
}

/* The channel writes and reads all that is behind the header. */
static inline bool rio_type_probes(enum rio_frame_type type)
{
	return type == RIO_PROBE || type == RIO_ECHO;
}

/* It has bytes of a message, so its buffer waits until that is consumed. */
static inline bool rio_frame_has_msg(const struct rio_frame *frame)
{
	return rio_type_has_msg(frame->type);
}

static inline u32 rio_frame_msg_len(const struct rio_frame *frame)
{
	return frame->head_len + frame->remote.len + frame->rest;
}

static inline u32 rio_ranges_count(const struct rio_ranges *ranges)
{
	return ranges->nr_sources + ranges->nr_sinks;
}

/* The bytes of @nr ranges from number @first on. */
static inline u64 rio_ranges_len(const struct rio_ranges *ranges, u32 first,
				 u32 nr)
{
	u64 len = 0;

	while (nr--)
		len += ranges->range[first++].len;
	return len;
}

static inline u32 rio_batch_padded(u32 len)
{
	return (len + RIO_BATCH_ALIGN - 1) & ~(RIO_BATCH_ALIGN - 1);
}

/* The size of @type's own fields. A LOAN's ranges come on top. */
u32 rio_frame_fixed_size(enum rio_frame_type type);

static inline u32 rio_loan_fixed_size(u32 nr_ranges)
{
	return sizeof(struct rio_wire_loan) +
	       nr_ranges * sizeof(struct rio_wire_range);
}

/*
 * Check all that one frame can show. @frame->head points into @buf; of a BATCH
 * it is the first message.
 */
enum rio_refusal rio_frame_parse(const void *buf, u32 received,
				 const struct rio_terms *terms,
				 struct rio_frame *frame);

/* Step to the next message of a BATCH. False if there is none. */
bool rio_frame_next_msg(struct rio_frame *frame);

/*
 * Write the fixed fields and return the frame's size. The caller puts the
 * @frame->head_len message bytes behind them; @frame->head is not used.
 */
u32 rio_frame_encode(void *buf, const struct rio_frame *frame);

#endif
