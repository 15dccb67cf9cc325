/* SPDX-License-Identifier: GPL-2.0 */
/* A server's state in a struct kio_sample, as kio.ko and the daemon both judge it. */
#ifndef PROTO_KIO_STATE_H
#define PROTO_KIO_STATE_H

#include <uapi/kio.h>

#include "proto/base.h"

/* A server is silent once requests have waited this long, and no frame has come. */
#define KIO_PATIENCE_MS 500

/* Of a connection that is not open, or not greeted yet. */
static inline enum kio_server_state kio_state_unready(bool failed, u32 requests)
{
	if (failed)
		return KIO_SERVER_DOWN;
	return requests ? KIO_SERVER_CONNECTING : KIO_SERVER_IDLE;
}

static inline enum kio_server_state kio_state_ready(u32 oldest_request_ms,
						    u64 quiet_ms)
{
	if (oldest_request_ms >= KIO_PATIENCE_MS && quiet_ms >= KIO_PATIENCE_MS)
		return KIO_SERVER_SILENT;
	return KIO_SERVER_UP;
}

/* Without I/O a connection never tries again, so only a later greeting clears it. */
static inline void kio_state_add(struct kio_sample *sum, u32 state,
				 u64 outcome_ns)
{
	u32 highest = max_t(u32, sum->state, state);

	if (highest > KIO_SERVER_DOWN || outcome_ns == sum->outcome_ns)
		sum->state = highest;
	else if (outcome_ns > sum->outcome_ns)
		sum->state = state;
	sum->outcome_ns = max_t(u64, sum->outcome_ns, outcome_ns);
}

#endif
