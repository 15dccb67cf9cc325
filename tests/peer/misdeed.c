// SPDX-License-Identifier: GPL-2.0
/*
 * Most misdeeds are a good frame with one thing changed, so that exactly one
 * check of the other side can catch each.
 */
#include <stdio.h>

#include "misdeed.h"
#include "options.h"
#include "report.h"

#define BODY_BYTES 64
#define RANGE_BYTES 8192
#define MESSAGE_FRAME (HEADER_BYTES + BODY_BYTES)
#define REQUEST_FRAME (REQUEST_BYTES + BODY_BYTES)

enum basis {
	A_MESSAGE,
	A_NOOP,
	A_REQUEST,
	/* For a request that was never made. */
	A_STRAY_ACK,
	/* These wait for as many requests of the other side as they need. */
	AN_ACK,
	AN_ACK_TWICE,
	THE_SECOND_ACK,
	/* These send no frame of their own, but let --count pass a limit by 1. */
	NO_CREDIT,
	NO_SLOT,
};

/* Adds to a field of the frame, or to the number of bytes that are sent. */
struct change {
	enum {
		NOTHING,
		FIELD16,
		FIELD32,
		FIELD64,
		SENT,
		SIZE_AND_SENT,
		ADD_DEPTH
	} what;
	uint32_t offset;
	int64_t amount;
};

#define RESIZE(amount) { SIZE_AND_SENT, FRAME_SIZE, amount }
#define LENGTH(start, amount) { FIELD32, (start) + RPC_LENGTH, amount }

static const struct misdeed {
	const char *name;
	enum basis basis;
	struct change changes[2];
} misdeeds[] = {
	{ "magic", A_MESSAGE, { { FIELD32, FRAME_MAGIC, 1 } } },
	{ "version", A_MESSAGE, { { FIELD16, FRAME_VERSION, 1 } } },
	{ "type", A_MESSAGE, { { FIELD16, FRAME_TYPE, 4 } } },
	{ "type-flag", A_MESSAGE, { { FIELD16, FRAME_TYPE, 0x8000 } } },
	{ "size-above-frame",
	  A_NOOP,
	  { { FIELD32, FRAME_SIZE, FRAME_MAX + 1 - HEADER_BYTES },
	    { SENT, 0, FRAME_MAX - HEADER_BYTES } } },
	{ "size-below-header", A_NOOP, { { FIELD32, FRAME_SIZE, -1 } } },
	{ "size-beyond-bytes", A_MESSAGE, { { SENT, 0, -1 } } },
	{ "frame-empty", A_NOOP, { { SENT, 0, -HEADER_BYTES } } },
	{ "frame-short", A_NOOP, { { SENT, 0, -1 } } },
	{ "frame-long", A_NOOP, { { SENT, 0, FRAME_MAX + 1 - HEADER_BYTES } } },
	{ "credits-above-8", A_NOOP, { { FIELD32, FRAME_CREDITS, 9 } } },
	{ "credits-above-depth", A_NOOP, { { ADD_DEPTH, FRAME_CREDITS, 1 } } },
	{ "credits-flag", A_NOOP, { { FIELD32, FRAME_CREDITS, 1LL << 31 } } },
	{ "noop-empty", A_NOOP, {} },
	{ "message-short",
	  A_MESSAGE,
	  { RESIZE(RPC_BYTES - 1 - BODY_BYTES),
	    LENGTH(HEADER_BYTES, RPC_BYTES - 1 - BODY_BYTES) } },
	{ "message-length-over", A_MESSAGE, { LENGTH(HEADER_BYTES, 1) } },
	{ "message-length-under", A_MESSAGE, { LENGTH(HEADER_BYTES, -1) } },
	{ "message-type",
	  A_MESSAGE,
	  { { FIELD32, HEADER_BYTES + RPC_TYPE, 0x7ff1 } } },
	{ "request-short", A_REQUEST, { RESIZE(-BODY_BYTES - 1) } },
	{ "request-inline-empty",
	  A_REQUEST,
	  { RESIZE(-BODY_BYTES), LENGTH(REQUEST_BYTES, -BODY_BYTES) } },
	{ "request-inline-short",
	  A_REQUEST,
	  { RESIZE(RPC_BYTES - 1 - BODY_BYTES),
	    LENGTH(REQUEST_BYTES, RPC_BYTES - 1 - BODY_BYTES) } },
	{ "request-length-over", A_REQUEST, { LENGTH(REQUEST_BYTES, 1) } },
	{ "request-length-under", A_REQUEST, { LENGTH(REQUEST_BYTES, -1) } },
	{ "request-length-wraps",
	  A_REQUEST,
	  { { FIELD32, REQUEST_RLEN, -RANGE_BYTES - 1 },
	    LENGTH(REQUEST_BYTES, -RANGE_BYTES - 1) } },
	{ "request-oversized",
	  A_REQUEST,
	  { { FIELD32, REQUEST_RLEN, 1 << 30 },
	    LENGTH(REQUEST_BYTES, 1 << 30) } },
	{ "request-rkey", A_REQUEST, { { FIELD32, REQUEST_RKEY, 1 << 20 } } },
	{ "request-address", A_REQUEST, { { FIELD64, REQUEST_ADDRESS, 1 } } },
	{ "ack-stray", A_STRAY_ACK, {} },
	{ "ack-short", A_STRAY_ACK, { RESIZE(-4) } },
	{ "ack-long", A_STRAY_ACK, { RESIZE(8) } },
	{ "ack-unknown", AN_ACK, { { FIELD64, ACK_XID, 1LL << 32 } } },
	{ "ack-failed", AN_ACK, { { FIELD32, ACK_STATUS, 5 } } },
	{ "ack-duplicate", AN_ACK_TWICE, {} },
	{ "ack-skipped", THE_SECOND_ACK, {} },
	{ "overdraw-credits", NO_CREDIT, {} },
	{ "overdraw-slots", NO_SLOT, {} },
};

const struct misdeed *misdeed_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(misdeeds); i++)
		if (!strcmp(name, misdeeds[i].name))
			return &misdeeds[i];
	return NULL;
}

void misdeed_list(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(misdeeds); i++)
		puts(misdeeds[i].name);
}

static bool needs_request(const struct misdeed *misdeed)
{
	return misdeed->basis >= AN_ACK && misdeed->basis <= THE_SECOND_ACK;
}

void misdeed_prepare(const struct misdeed *misdeed, struct session *session)
{
	if (needs_request(misdeed))
		session->withhold_acks_ms = UINT32_MAX;
	session->extra_credits = misdeed->basis == NO_CREDIT;
	session->extra_slots = misdeed->basis == NO_SLOT;
}

/* Returns the request to ack once it has been read, and NULL until then. */
static struct debt *debt_for(const struct misdeed *misdeed,
			     struct session *session)
{
	struct debt *debt = TAILQ_FIRST(&session->debts);

	if (debt && misdeed->basis == THE_SECOND_ACK)
		debt = TAILQ_NEXT(debt, entry);
	return debt && !debt->message ? debt : NULL;
}

static void put_body(uint8_t *body, uint32_t length)
{
	memset(body, 0, BODY_BYTES);
	put32(body + RPC_LENGTH, length);
	put32(body + RPC_TYPE, RPC_ECHO);
}

static uint32_t put_request(struct session *session, uint8_t *frame)
{
	struct message *range = message_create(RANGE_BYTES);

	range->mr = link_register(session->link, range->bytes, RANGE_BYTES,
				  IBV_ACCESS_REMOTE_READ);
	TAILQ_INSERT_TAIL(&session->unacked, range, entry);
	put64(frame + REQUEST_XID, figures.requests_sent + 1);
	put64(frame + REQUEST_ADDRESS, (uintptr_t)range->bytes);
	put32(frame + REQUEST_RKEY, range->mr->rkey);
	put32(frame + REQUEST_RLEN, RANGE_BYTES);
	put_body(frame + REQUEST_BYTES, BODY_BYTES + RANGE_BYTES);
	return put_header(frame, READ_REQ, REQUEST_FRAME);
}

static uint32_t put_basis(const struct misdeed *misdeed,
			  struct session *session, uint8_t *frame)
{
	switch (misdeed->basis) {
	case A_MESSAGE:
		put_body(frame + HEADER_BYTES, BODY_BYTES);
		return put_header(frame, IMMEDIATE, MESSAGE_FRAME);
	case A_NOOP:
		return put_header(frame, NOOP, HEADER_BYTES);
	case A_REQUEST:
		return put_request(session, frame);
	case A_STRAY_ACK:
		return put_ack(frame, 1);
	default:
		return put_ack(frame, debt_for(misdeed, session)->xid);
	}
}

static void send_frame(const struct misdeed *misdeed, struct session *session)
{
	uint8_t *frame = link_next_frame(session->link);
	uint32_t bytes;

	if (!frame)
		return;
	bytes = put_basis(misdeed, session, frame);
	for (size_t i = 0; i < ARRAY_SIZE(misdeed->changes); i++) {
		const struct change *change = &misdeed->changes[i];
		uint8_t *field = frame + change->offset;

		if (change->what == FIELD16)
			put16(field, get16(field) + change->amount);
		else if (change->what == FIELD32 ||
			 change->what == SIZE_AND_SENT)
			put32(field, get32(field) + change->amount);
		else if (change->what == FIELD64)
			put64(field, get64(field) + change->amount);
		else if (change->what == ADD_DEPTH)
			put32(field, session->ledger.depth + change->amount);
		if (change->what == SENT || change->what == SIZE_AND_SENT)
			bytes += change->amount;
	}
	link_send(session->link, bytes);
}

bool misdeed_commit(const struct misdeed *misdeed, struct session *session,
		    bool idle)
{
	struct link *link = session->link;

	if (misdeed->basis == NO_CREDIT)
		return session->ledger.our_credits < 0;
	if (misdeed->basis == NO_SLOT)
		return session->ledger.our_slots < 0;
	if (needs_request(misdeed) ? !debt_for(misdeed, session) : !idle)
		return false;
	/* On iWARP the connector must send first. */
	if (options.listen && !figures.messages_received)
		return false;
	if (link->error || link->sends_done != link->sends_posted)
		return false;
	send_frame(misdeed, session);
	if (misdeed->basis == AN_ACK_TWICE)
		send_frame(misdeed, session);
	session->mute = true;
	return true;
}
