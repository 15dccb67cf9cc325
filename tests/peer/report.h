/* SPDX-License-Identifier: GPL-2.0 */
/* How a connection ended, and what was seen on it. */
#ifndef PEER_REPORT_H
#define PEER_REPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These are the exit statuses. */
enum verdict {
	PASSED = 0,
	FAILED = 1, /* a wrong echo, no progress, or an error of our own */
	MISUSED = 2,
	LOST = 3, /* the connection ended while we had work left */
	REJECTED = 4,
	CLOSED = 10, /* the deployed peer closes the connection on this */
	BREACH = 11, /* it does not notice this, but relies on its absence */
	ABORTED = 12, /* its process dies of this */
};

struct figures {
	uint64_t messages_sent, messages_received;
	uint64_t requests_sent, requests_received;
	uint64_t acks_sent, acks_received;
	uint64_t noops_sent, noops_received;
	uint64_t echoes_served, echoes_verified;
	/* Our acks, and their echoes, that followed a newer one. */
	uint64_t acks_reversed, echoes_overtaken;
	uint64_t echoes_before_any_ack;
	/* Received while the other side had no credit. */
	uint64_t acks_while_starved, noops_while_starved;
	/* Messages sent by the time that we stopped withholding. */
	uint64_t sent_before_release;
	/* From our first request to its ack. */
	uint64_t first_ack_ms;
	uint64_t lifetime_ms;
	/* As announced by the other side, for our queue pair to use. */
	uint64_t own_rnr_retry;
};

extern struct figures figures;

/* The first verdict stands; ABORTED ends the process.  Returns false. */
bool conclude(enum verdict verdict, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
bool concluded(void);

/* Prints the figures and the verdict, and starts afresh. */
enum verdict report(void);

/* For a call that only a broken machine fails: ends the process with errno. */
void must(bool succeeded, const char *call);
void *allocate(size_t bytes);
uint64_t now_ms(void);

#endif
