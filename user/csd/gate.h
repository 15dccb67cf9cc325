/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The gate in front of each session. Where the process has a secret, nothing
 * passes, and no memory is lent or borrowed, until the client has proved it.
 */
#ifndef USER_CSD_GATE_H
#define USER_CSD_GATE_H

#include "proto/rpc/auth.h"
#include "user/rio/rio.h"

/* On each thread. One more closes the oldest of the host that has the most. */
#define GATE_UNPROVED_MAX 32U
#define GATE_PROOF_TIMEOUT_MS 10000U

/* Once a key is seen to be retired, its clients may leave by themselves. */
#define GATE_RETIREMENT_GRACE_MS 2000U

/* One thread's gates. */
struct csd_gates {
	struct rio_loop *loop;
	struct list_head unproved; /* oldest first */
	struct list_head passed;
	struct rio_timer timer;
};

struct csd_gate {
	struct csd_gates *gates;
	struct rio_chan *chan;
	struct list_head link;
	bool passed;
	u64 deadline_ms; /* or 0 */
	struct rpc_auth auth;
	u32 nr_answers;
	union rpc_auth_answer answers[2];
	struct rio_msg msgs[2];
};

void csd_gates_init(struct csd_gates *gates);

/* From the listener's accept(), and from the connection's closed(). */
void csd_gate_enter(struct csd_gate *gate, struct csd_gates *gates,
		    struct rio_loop *loop, struct rio_chan *chan);
void csd_gate_leave(struct csd_gate *gate);

/* Returns true if it has dealt with @arrival, whose verdict is RIO_TAKEN. */
bool csd_gate_takes(struct csd_gate *gate, const struct rio_arrival *arrival);

#endif
