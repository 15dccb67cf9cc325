/* SPDX-License-Identifier: GPL-2.0 */
/* Private to the RPC side of the server: session.c, call.c and control.c. */
#ifndef USER_CSD_CALL_H
#define USER_CSD_CALL_H

#include "user/csd/census.h"
#include "user/csd/relay.h"
#include "user/csd/session.h"

struct session {
	struct csd_service *service;
	struct rio_chan *chan; /* NULL once it has closed */
	struct list_head link;
	struct csd_gate gate;
	bool greeted;
	bool visiting; /* instead: it has named no cluster */
	u64 origin; /* of its greeting */
	bool holding;
	struct share_waiter waiter;
	bool asked; /* for anything, since the last round of probes */
	struct rio_timer heartbeat;
	bool alive_queued;
	struct rpc_response alive;
	struct rio_msg alive_msg;
	struct list_head calls;
	u32 nr_calls;
	u32 nr_exempt; /* of those */
	u32 bytes;
	u32 buffer_bytes;
};

struct call {
	struct session *session;
	struct list_head link;
	bool wants_buffer;
	u32 bytes;
	u32 buffer_bytes;
	struct rio_timer delay; /* by FAULT_DELAY_REPLY */
	struct rio_loan *loan; /* until the answer has it */
	struct rio_msg msg;
	struct rio_fetch fetch; /* the request's data, unless that is small */
	struct rio_buf buf; /* a large read's, or the store's scratch room */
	u32 loss_epoch; /* its chain's, or 0 */
	u64 began_ns; /* if its service is metered */
	u64 fetching_since_ms; /* or 0 */
	bool is_exempt; /* from its session's limits */
	bool is_replicated; /* its chain has other active members */
	u32 nr_halves; /* of an unordered mutation: the store's and the relay's */
	u32 relay_status;
	struct installation installation;
	struct list_head installing;
	union {
		struct rpc_response rsp;
		struct rpc_hello_response hello;
		struct rpc_usage_response usage;
		struct {
			struct rpc_read_response read;
			__le32 crcs[RPC_PIECES_MAX]; /* a write's too */
		};
	};
	struct store_op op;
	struct relay relay;
	struct csd_census census; /* for USAGE */
	u8 small[RIO_FRAME_SIZE] __attribute__((aligned(64)));
};

/* session.c: a call has gone. This may free @session. */
void session_relieved(struct session *session);

/* call.c. The first returns NULL without memory. */
struct call *call_begin(struct session *session);
void call_release(struct call *call);
enum rio_verdict call_serve(struct call *call, struct rio_arrival *arrival);
void call_refuse(struct call *call, enum rpc_status status);

/* A success of more than a bare response has set up @call->msg. */
void call_answer(struct call *call, enum rpc_status status);

/* control.c: the requests that concern the server, and not a chunk. */
void control_hello(struct call *call, const struct rpc_hello *hello);
void control_usage(struct call *call);
void control_heartbeat(struct call *call,
		       const struct rpc_heartbeat *heartbeat);
void control_slice(struct call *call, const struct rpc_slice *slice);
void control_table(struct call *call);
/* @room holds what the request has brought, or is for what it wants. */
void control_measure(struct call *call, u8 *room);

#endif
