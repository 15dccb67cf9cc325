/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Two rio_flow ends, joined by a link with as many receives as a real host
 * posts. Each call is one step of a host. The model keeps its own books from
 * the bytes on the link, and fails the test at the step that breaks a rule.
 */
#ifndef TESTS_UNIT_FLOW_MODEL_H
#define TESTS_UNIT_FLOW_MODEL_H

#include "proto/rio/flow.h"

#define MODEL_MSGS_MAX 4096

enum model_fate {
	MODEL_QUEUED,
	MODEL_CANCELLED,
	MODEL_SENT,
	MODEL_READING,
	MODEL_DELIVERED,
	MODEL_DISCARDED,
};

struct model_msg {
	struct rio_job job;
	struct list_head link; /* among the receiver's READs */
	u32 len;
	u32 head_len;
	bool large;
	enum model_fate fate;
	u64 xid;
	u32 slot;
	bool ack_sent;
	bool completed; /* the sender has it back */
};

struct model_end {
	struct rio_flow flow;
	struct model_end *peer;
	bool can_lend;

	/* Each receive buffer is on one list, or in the flow's input queue. */
	struct model_recv *recvs;
	struct list_head posted, arrived, consumed;
	struct list_head reads;
	u32 credits_held; /* the peer's, by buffers that are not reposted */
	u32 credits_arrived; /* ours, in frames that are not polled */

	/* What this end sends: as submitted, as sent, and the large as sent. */
	struct model_msg msgs[MODEL_MSGS_MAX];
	struct model_msg *sent[MODEL_MSGS_MAX], *lent[MODEL_MSGS_MAX];
	u32 nr_msgs, nr_sent, nr_lent;
	u32 nr_polled, nr_handled, nr_acked; /* of those, by the peer */
};

struct model {
	struct model_end a, b;
};

struct model *model_new(u32 depth);
void model_free(struct model *model);

/* A READ_REQ if @large, with @head_len bytes inline. */
struct model_msg *model_submit_split(struct model_end *end, u32 len,
				     u32 head_len, bool large);
struct model_msg *model_submit(struct model_end *end, u32 len);
void model_cancel(struct model_end *end, struct model_msg *msg);

/* Each takes one step, and returns false or NULL if there is none to take. */
bool model_send(struct model_end *end);
bool model_poll(struct model_end *end);
struct model_msg *model_handle(struct model_end *end, bool discard);
bool model_repost(struct model_end *end);

void model_finish_read(struct model_end *end, struct model_msg *msg);

/* Sends all that can go, and lets the peer poll it. Returns how many. */
u32 model_transfer(struct model_end *from);

/* Runs until nothing moves, and checks that everything has then finished. */
void model_settle(struct model *model);

#endif
