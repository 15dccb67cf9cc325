/* SPDX-License-Identifier: GPL-2.0 */
/* Messages over a link: credits, slots, READs and acks. */
#ifndef PEER_SESSION_H
#define PEER_SESSION_H

#include <sys/queue.h>

#include "judge.h"
#include "link.h"

/* It is in at most one queue, whose owner frees it. */
struct message {
	TAILQ_ENTRY(message) entry;
	struct ibv_mr *mr;
	uint64_t xid;
	uint32_t length;
	/* Less than length if the range was acked unread. */
	uint32_t valid;
	uint8_t bytes[];
};

/* A request of the other side, until we ack it. */
struct debt {
	TAILQ_ENTRY(debt) entry;
	uint64_t xid, arrival;
	/* Set while its READ runs. */
	struct message *message;
};

TAILQ_HEAD(messages, message);
TAILQ_HEAD(debts, debt);

struct held_frame {
	uint8_t *frame;
	uint64_t arrival;
};

struct session {
	struct link *link;
	struct ledger ledger;
	uint32_t credits_owed, reads, spoiled_count, held_count;
	uint64_t latest_acked, first_request_ms, latest_event_ms;
	struct messages unsent, unacked, spoiled, delivered;
	struct debts debts;
	struct held_frame held[RECEIVES];
	/* The silence that ends each withholding, or 0. */
	uint32_t withhold_acks_ms, withhold_credits_ms;
	/* How many more we use than we have. */
	int extra_credits, extra_slots;
	/* It sends nothing more, and ignores what arrives. */
	bool mute;
	bool down;
};

struct message *message_create(uint32_t length);
void message_free(struct message *message);

/* The session owns the link from here on. */
void session_init(struct session *session, struct link *link, uint32_t depth);
void session_destroy(struct session *session);

void session_queue(struct session *session, struct message *message);
/* Returns the next message received, or NULL. */
struct message *session_take(struct session *session);
/* Sends all that may be sent. */
void session_flush(struct session *session);
/* Handles one event, or a silence of up to @ms. */
void session_wait(struct session *session, int ms);
/* Neither side owes the other a frame. */
bool session_is_settled(const struct session *session);

/* Fill in a good frame, without credits, and return its size. */
uint32_t put_header(uint8_t *frame, enum frame_type type, uint32_t size);
uint32_t put_ack(uint8_t *frame, uint64_t xid);

#endif
