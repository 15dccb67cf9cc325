/* SPDX-License-Identifier: GPL-2.0 */
/* One frame, checked and in host order. Frame buffers are 8-byte aligned. */
#ifndef PROTO_RIO_FRAME_H
#define PROTO_RIO_FRAME_H

#include "proto/rio/refusal.h"
#include "proto/rio/wire.h"

/* The part of a large message that stays in its sender's memory. */
struct rio_remote {
	u64 addr;
	u32 rkey;
	u32 len;
};

struct rio_frame {
	enum rio_frame_type type;
	u32 credits;
	/* READ_REQ and READ_ACK */
	u64 xid;
	/* IMMEDIATE and READ_REQ: the message is @head, then @remote. */
	const void *head;
	u32 head_len;
	struct rio_remote remote;
};

static inline bool rio_frame_has_msg(const struct rio_frame *frame)
{
	return frame->type == RIO_IMMEDIATE || frame->type == RIO_READ_REQ;
}

static inline u32 rio_frame_msg_len(const struct rio_frame *frame)
{
	return frame->head_len + frame->remote.len;
}

/* The size of @type's own fields: where the message's bytes start. */
u32 rio_frame_fixed_size(enum rio_frame_type type);

/* Check all that one frame can show. @frame->head points into @buf. */
enum rio_refusal rio_frame_parse(const void *buf, u32 received,
				 struct rio_frame *frame);

/*
 * Write the fixed fields and return the frame's size. The caller puts the
 * @frame->head_len message bytes behind them; @frame->head is not used.
 */
u32 rio_frame_encode(void *buf, const struct rio_frame *frame);

#endif
