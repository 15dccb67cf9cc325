/* SPDX-License-Identifier: GPL-2.0 */
/* The application: an echo server and, with --count, an echo client too. */
#ifndef PEER_ECHO_H
#define PEER_ECHO_H

#include "session.h"

struct echo {
	/* It may be lowered at any time. */
	uint32_t count;
	uint32_t issued, awaited;
	uint64_t latest_id, next_issue_ms;
	/* By RPC id, which counts from 0. */
	bool *is_awaited;
};

void echo_init(struct echo *echo);
void echo_destroy(struct echo *echo);
/* Handles what has been received, and queues what is due. */
void echo_step(struct echo *echo, struct session *session);
bool echo_is_done(const struct echo *echo);

#endif
