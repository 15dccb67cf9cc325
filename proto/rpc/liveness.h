/* SPDX-License-Identifier: GPL-2.0 */
/*
 * When a client pings a silent server, and when it declares it dead.
 *
 * Only a frame proves that the server's process runs, and any frame does: a
 * message, an ack or a credit. A completion proves nothing, since the server's
 * device goes on while the process is stopped. But a completion that is missing
 * excuses silence: the ping, or its answer, may be stuck in our own device.
 *
 * The timeout is cut into 16 steps. A silent server is pinged after 4 and after
 * 8, our device is probed after 12, and the verdict falls after 15; the last
 * step is for late timers. A client that polls late delays what follows, so its
 * own pause never counts against the server.
 *
 * Times are in any one unit, from a clock that does not wrap.
 */
#ifndef PROTO_RPC_LIVENESS_H
#define PROTO_RPC_LIVENESS_H

#include "proto/base.h"

#define RPC_PEER_TIMEOUT_DEFAULT_MS 15000U

/* The longest silence that a stalled device excuses. */
#define RPC_STALL_LIMIT_MS 60000U

#define RPC_LIVENESS_STEPS 16U
#define RPC_LIVENESS_PING_STEPS 4U
#define RPC_LIVENESS_PINGS 2U

enum rpc_liveness_action {
	RPC_LIVENESS_WAIT,
	/* Send RPC_PING, unless the last one has not left yet. */
	RPC_LIVENESS_PING,
	/* Post a signaled work request, unless one is outstanding. */
	RPC_LIVENESS_PROBE,
	/* Close the connection: the server is to blame, or else our device. */
	RPC_LIVENESS_DEAD,
	RPC_LIVENESS_STALLED,
};

struct rpc_liveness {
	u64 poll_at; /* the caller's to read; polling sooner does no harm */
	u64 step;
	u64 stall_limit;
	u64 heard_at;
	u64 due_at;
	u32 tries; /* pings, then the probe, since @heard_at */
};

/* For each new connection, once the server has answered the greeting. */
static inline void rpc_liveness_init(struct rpc_liveness *live, u64 now,
				     u64 timeout, u64 stall_limit)
{
	*live = (struct rpc_liveness){
		.poll_at = now,
		.step = max_t(u64, timeout / RPC_LIVENESS_STEPS, 1),
		.stall_limit = stall_limit,
		.heard_at = now,
	};
}

/* A first ping may go a step early, so that an idle client polls once for it. */
static inline u64 rpc_liveness_earliest(const struct rpc_liveness *live)
{
	if (live->tries)
		return live->due_at;
	return live->heard_at + (RPC_LIVENESS_PING_STEPS - 1) * live->step;
}

/* Due @planned steps into the silence, but no sooner than @least from @now. */
static inline void rpc_liveness_plan(struct rpc_liveness *live, u64 now,
				     u32 planned, u32 least)
{
	live->due_at = max_t(u64, live->heard_at + planned * live->step,
			     now + least * live->step);
}

static inline enum rpc_liveness_action
rpc_liveness_try(struct rpc_liveness *live, u64 now)
{
	if (live->tries++ == RPC_LIVENESS_PINGS) {
		rpc_liveness_plan(live, now, RPC_LIVENESS_STEPS - 1, 1);
		live->poll_at = now + live->step;
		return RPC_LIVENESS_PROBE;
	}
	rpc_liveness_plan(live, now,
			  (live->tries + 1) * RPC_LIVENESS_PING_STEPS,
			  RPC_LIVENESS_PING_STEPS - 1);
	/* An early ping's answer must not stretch the time to the next ping. */
	live->poll_at = min_t(u64, live->due_at,
			      now + RPC_LIVENESS_PING_STEPS * live->step);
	return RPC_LIVENESS_PING;
}

static inline enum rpc_liveness_action
rpc_liveness_judge(struct rpc_liveness *live, u64 now, bool stalled)
{
	/* Even a sound device needs a moment for the probe. */
	if (now < live->poll_at)
		return RPC_LIVENESS_WAIT;
	if (!stalled) {
		live->poll_at = live->due_at;
		return now < live->due_at ? RPC_LIVENESS_WAIT :
					    RPC_LIVENESS_DEAD;
	}
	if (now - live->heard_at >=
	    max_t(u64, live->stall_limit, RPC_LIVENESS_STEPS * live->step))
		return RPC_LIVENESS_STALLED;

	/* When the stall ends, the server still needs time to answer. */
	rpc_liveness_plan(live, now, RPC_LIVENESS_STEPS - 1,
			  RPC_LIVENESS_PING_STEPS);
	live->poll_at = now + live->step;
	return RPC_LIVENESS_WAIT;
}

/*
 * What to do at @now; call again at @live->poll_at. @heard_at is when the last
 * frame arrived. @stalled says that the probe, or a signaled work request before
 * it, has not completed.
 */
static inline enum rpc_liveness_action
rpc_liveness_poll(struct rpc_liveness *live, u64 now, u64 heard_at,
		  bool stalled)
{
	if (heard_at > live->heard_at) {
		live->heard_at = heard_at;
		live->tries = 0;
	}
	if (live->tries > RPC_LIVENESS_PINGS)
		return rpc_liveness_judge(live, now, stalled);
	if (now >= rpc_liveness_earliest(live))
		return rpc_liveness_try(live, now);
	if (!live->tries)
		live->poll_at = live->heard_at +
				RPC_LIVENESS_PING_STEPS * live->step;
	else if (now >= live->poll_at)
		live->poll_at = live->due_at;
	return RPC_LIVENESS_WAIT;
}

#endif
