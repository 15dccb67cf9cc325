/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Fault points, for tests. Without CONFIG_RIOFS_FAULTS they compile to nothing.
 *
 * A process keeps its points in a shared memory file, which a test finds among
 * /proc/PID/fd. So they can be armed and read at any time, even while the
 * process is stopped, and only by those who could debug it anyway.
 */
#ifndef USER_UTIL_FAULT_H
#define USER_UTIL_FAULT_H

#include <stdatomic.h>

#include "proto/base.h"

#define FAULT_FILE_NAME "riofs-faults"

enum fault_point {
	FAULT_DELAY_REPLY, /* the server's, to a request for its store */
	FAULT_DROP_REPLY, /* the same, after the store has done the work */
	FAULT_HOLD_READ, /* an RDMA READ's completion */
	FAULT_FAIL_POST, /* of a chain of work requests */
	FAULT_FAIL_REG, /* of a message's body, to lend it or to fetch it */
	FAULT_FAIL_ALLOC, /* of the state of one request */
	FAULT_WRONG_KEY, /* a loan goes back with the key of another */
	FAULT_STALE_REPLY, /* or under the generation before its own */
	FAULT_DIE_UNANSWERED, /* the daemon, between a change and its answer */
	FAULT_SKIP_VERSION_CHECK, /* a server reads without asking who it is */
	FAULT_NR_POINTS,
};

/* The file holds one for each point. */
struct fault {
	atomic_uint skip; /* this many pass first */
	atomic_uint times; /* and then this many fire */
	atomic_uint ms;
	atomic_uint fired;
};

#ifdef CONFIG_RIOFS_FAULTS

/* Makes the file, once. Any thread may call any of these. */
void fault_init(void);

/* If it fires, errno is ENOMEM. */
bool fault_fires(enum fault_point point);

/* For how long to hold something up: 0 unless the point fires. */
u32 fault_delay_ms(enum fault_point point);

#else

static inline void fault_init(void)
{
}

static inline bool fault_fires(enum fault_point point)
{
	return false;
}

static inline u32 fault_delay_ms(enum fault_point point)
{
	return 0;
}

#endif

#endif
