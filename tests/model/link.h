/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The model link: two reliable-connected queue pairs. Nothing happens on it
 * until a step is called, so the caller's choice of steps is every delay.
 *
 * SENDs and WRITEs arrive in order, and each SEND needs a posted receive; there
 * is no RNR retry. READs run in any order, later SENDs pass them, and they see
 * the peer's memory as it is when they run.
 *
 * To be quick it copies only the start of a frame, which is all that version 1
 * reads, and one word stands for the memory behind a key.
 */
#ifndef TESTS_MODEL_LINK_H
#define TESTS_MODEL_LINK_H

#include "proto/rio/frame.h"

#define LINK_FRAME_BYTES (sizeof(struct rio_wire_read_req) + RIO_MSG_HDR_SIZE)
#define LINK_KEYS_MAX RIO_DEPTH_MAX

/* A key to all of its owner's memory, which is never invalidated. */
#define LINK_LASTING_KEY 0xffffffffU

enum link_op {
	LINK_RECV,
	LINK_SEND,
	LINK_READ,
	LINK_INVALIDATE,
	LINK_WRITE, /* is posted among the SENDs */
};

/* A work request. It is the link's from link_post() until it leaves a CQ. */
struct link_wr {
	struct list_head node;
	enum link_op op;
	bool flushed;
	bool slow; /* READ: it does not run while this is set */
	u32 len; /* SEND, and a completed RECV */
	u32 invalidates; /* likewise: a key of the receiver, or 0 */
	void *frame; /* a whole one, which passes from a SEND to its RECV */
	struct rio_remote remote; /* READ, WRITE and INVALIDATE */
	u64 data[LINK_FRAME_BYTES / sizeof(u64)];
};

struct link_qp {
	const char *name;
	struct link_qp *peer;
	u32 frame_size; /* of its receives */
	bool broken;
	struct list_head posted[LINK_INVALIDATE + 1]; /* by link_op */
	struct list_head recv_cq;
	struct list_head send_cq;
	u32 nr_slow;
	u32 registrations;
	struct rio_remote keys[LINK_KEYS_MAX]; /* rkey 0 is none */
	u8 access[LINK_KEYS_MAX]; /* LINK_READ or LINK_WRITE */
};

void link_init(struct link_qp *qp, struct link_qp *peer, const char *name);

/* Take the first work request off any list of them, or return NULL. */
struct link_wr *link_take(struct list_head *list);

/* Let the peer either read or write @range, and fill in its key. */
void link_register(struct link_qp *qp, struct rio_remote *range,
		   enum link_op access);

/* Whether the peer can still use it. */
bool link_key_is_live(const struct link_qp *qp, u32 rkey);

void link_post(struct link_qp *qp, struct link_wr *wr, enum link_op op);

/* Enter the error state: all that is posted, now or later, is flushed. */
void link_break(struct link_qp *qp);

/* It is broken, and all its completions have been polled. */
bool link_drained(const struct link_qp *qp);

/* The steps. Each returns false if there was nothing to do. */
bool link_carry_frame(struct link_qp *qp);
bool link_invalidate(struct link_qp *qp);
bool link_notice_disconnect(struct link_qp *qp);
bool link_release_reads(struct link_qp *qp);

/* Of the READs that are not slow: the oldest but @skip, or else the newest. */
bool link_run_read(struct link_qp *qp, u32 skip);
bool link_hold_read(struct link_qp *qp, u32 skip);

#endif
