// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <sys/param.h>

#include "options.h"
#include "report.h"
#include "session.h"

/* A pause that has fewer frames than it wants ends after this silence. */
#define PAUSE_MS 200
/* How many acked ranges stay readable, so that a late READ gets wrong bytes. */
#define SPOILED_MAX 16
#define TRAILER_BYTES 40

struct message *message_create(uint32_t length)
{
	struct message *message = allocate(sizeof(*message) + length);

	message->length = length;
	message->valid = length;
	return message;
}

static void message_deregister(struct message *message)
{
	if (message->mr)
		must(!ibv_dereg_mr(message->mr), "ibv_dereg_mr");
	message->mr = NULL;
}

void message_free(struct message *message)
{
	if (message)
		message_deregister(message);
	free(message);
}

static struct message *pop(struct messages *queue)
{
	struct message *message = TAILQ_FIRST(queue);

	if (message)
		TAILQ_REMOVE(queue, message, entry);
	return message;
}

static void free_all(struct messages *queue)
{
	while (!TAILQ_EMPTY(queue))
		message_free(pop(queue));
}

void session_init(struct session *session, struct link *link, uint32_t depth)
{
	*session = (struct session){
		.link = link,
		.ledger = { depth, depth, depth, depth, depth, 0 },
		.latest_event_ms = now_ms(),
		.withhold_acks_ms = options.withhold_acks_ms,
		.withhold_credits_ms = options.withhold_credits_ms,
	};
	TAILQ_INIT(&session->unsent);
	TAILQ_INIT(&session->unacked);
	TAILQ_INIT(&session->spoiled);
	TAILQ_INIT(&session->delivered);
	TAILQ_INIT(&session->debts);
}

void session_destroy(struct session *session)
{
	struct debt *debt;

	link_stop(session->link);
	free_all(&session->unsent);
	free_all(&session->unacked);
	free_all(&session->spoiled);
	free_all(&session->delivered);
	while ((debt = TAILQ_FIRST(&session->debts))) {
		TAILQ_REMOVE(&session->debts, debt, entry);
		message_free(debt->message);
		free(debt);
	}
	link_destroy(session->link);
}

void session_queue(struct session *session, struct message *message)
{
	TAILQ_INSERT_TAIL(&session->unsent, message, entry);
}

struct message *session_take(struct session *session)
{
	return pop(&session->delivered);
}

uint32_t put_header(uint8_t *frame, enum frame_type type, uint32_t size)
{
	put32(frame + FRAME_MAGIC, MAGIC);
	put16(frame + FRAME_VERSION, VERSION);
	put16(frame + FRAME_TYPE, type);
	put32(frame + FRAME_SIZE, size);
	put32(frame + FRAME_CREDITS, 0);
	return size;
}

uint32_t put_ack(uint8_t *frame, uint64_t xid)
{
	put64(frame + ACK_XID, xid);
	put32(frame + ACK_STATUS, 0);
	put32(frame + ACK_PADDING, options.zero_padding ? 0 : GARBAGE);
	return put_header(frame, READ_ACK, ACK_BYTES);
}

/* Sending.  Each build_*() returns the size of a frame that is due, or 0. */

static uint32_t build_ack(struct session *session, uint8_t *frame)
{
	struct debt *debt = TAILQ_FIRST(&session->debts);
	uint32_t size;

	if (!debt || debt->message || session->withhold_acks_ms)
		return 0;
	size = put_ack(frame, debt->xid);
	session->ledger.their_slots++;
	figures.acks_sent++;
	figures.acks_reversed += debt->arrival < session->latest_acked;
	session->latest_acked = debt->arrival;
	TAILQ_REMOVE(&session->debts, debt, entry);
	free(debt);
	return size;
}

/* Returns 0 if the message goes as an IMMEDIATE. */
static uint32_t inline_part(uint32_t length)
{
	static const uint32_t seen[] = { 24, 120, 4216, 5080 };
	const uint32_t most = FRAME_MAX - REQUEST_BYTES;

	if (options.odd[EMPTY_RANGE] && length <= most)
		return length;
	if (options.odd[TINY_RANGE] && length > RPC_BYTES && length <= most)
		return length - 1;
	if (length <= (options.odd[BIG_IMMEDIATE] ? FRAME_MAX - HEADER_BYTES :
						    IMMEDIATE_MAX))
		return 0;
	if (options.odd[BIG_INLINE])
		return MIN(most, length - 1);
	if (options.inline_bytes)
		return MIN(options.inline_bytes, length - 1);
	return seen[figures.requests_sent % ARRAY_SIZE(seen)];
}

static uint64_t xid_of(uint64_t number)
{
	if (options.odd[SAME_XID])
		return 7;
	if (options.odd[WILD_XIDS])
		return number % 2 ? -(number / 2) : number << 32;
	return number;
}

static uint32_t build_request(struct session *session, uint8_t *frame,
			      struct message *message, uint32_t part)
{
	if (!figures.requests_sent)
		session->first_request_ms = now_ms();
	message->xid = xid_of(++figures.requests_sent);
	message->mr = link_register(session->link, message->bytes,
				    message->length, IBV_ACCESS_REMOTE_READ);
	put64(frame + REQUEST_XID, message->xid);
	put64(frame + REQUEST_ADDRESS, (uintptr_t)message->bytes + part);
	put32(frame + REQUEST_RKEY, message->mr->rkey);
	put32(frame + REQUEST_RLEN, message->length - part);
	memcpy(frame + REQUEST_BYTES, message->bytes, part);
	session->ledger.our_slots--;
	TAILQ_INSERT_TAIL(&session->unacked, message, entry);
	return put_header(frame, READ_REQ, REQUEST_BYTES + part);
}

/* Small messages pass large ones that wait for a slot. */
static uint32_t build_message(struct session *session, uint8_t *frame)
{
	bool has_slot = session->ledger.our_slots + session->extra_slots > 0;
	struct message *message = TAILQ_FIRST(&session->unsent);
	uint32_t part, size;

	if (session->ledger.our_credits + session->extra_credits <= 0)
		return 0;
	while (message && !has_slot && inline_part(message->length))
		message = TAILQ_NEXT(message, entry);
	if (!message)
		return 0;
	TAILQ_REMOVE(&session->unsent, message, entry);
	session->ledger.our_credits--;
	figures.messages_sent++;
	part = inline_part(message->length);
	if (part)
		return build_request(session, frame, message, part);
	memcpy(frame + HEADER_BYTES, message->bytes, message->length);
	size = put_header(frame, IMMEDIATE, HEADER_BYTES + message->length);
	message_free(message);
	return size;
}

/* Unlike the deployed peer, it sends no endless empty NOOPs at depth 1. */
static uint32_t build_noop(struct session *session, uint8_t *frame)
{
	if (session->withhold_credits_ms ||
	    session->credits_owed < MAX(session->ledger.depth / 2, 1))
		return 0;
	figures.noops_sent++;
	if (!options.odd[NOOP_BODY])
		return put_header(frame, NOOP, HEADER_BYTES);
	memset(frame, 0xe7, FRAME_MAX);
	return put_header(frame, NOOP, FRAME_MAX);
}

void session_flush(struct session *session)
{
	uint8_t *frame;

	while (!session->mute && (frame = link_next_frame(session->link))) {
		uint32_t credits = MIN(session->credits_owed, DEPTH);
		uint32_t size = build_ack(session, frame);

		size = size ?: build_message(session, frame);
		size = size ?: build_noop(session, frame);
		if (!size)
			return;
		if (session->withhold_credits_ms)
			credits = 0;
		session->credits_owed -= credits;
		if (options.odd[UNEARNED_CREDITS])
			credits = DEPTH;
		session->ledger.their_credits += credits;
		put32(frame + FRAME_CREDITS, credits);
		if (options.odd[TRAILING_BYTES]) {
			memset(frame + size, 0xe7, TRAILER_BYTES);
			size = MIN(size + TRAILER_BYTES, FRAME_MAX);
		}
		link_send(session->link, size);
	}
}

/* Receiving */

static void deliver(struct session *session, struct message *message)
{
	TAILQ_INSERT_TAIL(&session->delivered, message, entry);
}

static void fetch(struct session *session, struct held_frame request,
		  struct message *message)
{
	struct debt *debt = allocate(sizeof(*debt));

	debt->xid = get64(request.frame + REQUEST_XID);
	debt->arrival = request.arrival;
	TAILQ_INSERT_TAIL(&session->debts, debt, entry);
	if (options.odd[ACK_UNREAD]) {
		deliver(session, message);
		return;
	}
	debt->message = message;
	if (++session->reads > LINK_READS) {
		conclude(CLOSED, "more requests than the send queue holds");
		return;
	}
	/* iWARP writes the data of a READ as a remote peer would. */
	message->mr =
		link_register(session->link, message->bytes + message->valid,
			      message->length - message->valid,
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	link_read(session->link, message->mr,
		  get64(request.frame + REQUEST_ADDRESS),
		  get32(request.frame + REQUEST_RKEY));
}

static void finish_read(struct session *session)
{
	struct debt *debt = TAILQ_FIRST(&session->debts);

	while (!debt->message)
		debt = TAILQ_NEXT(debt, entry);
	session->reads--;
	message_deregister(debt->message);
	debt->message->valid = debt->message->length;
	deliver(session, debt->message);
	debt->message = NULL;
}

/* As with the deployed peer, a request with an empty range is never acked. */
static void handle_message(struct session *session, struct held_frame held)
{
	bool is_request = get16(held.frame + FRAME_TYPE) == READ_REQ;
	uint32_t start = is_request ? REQUEST_BYTES : HEADER_BYTES;
	struct message *message =
		message_create(get32(held.frame + start + RPC_LENGTH));

	message->valid = get32(held.frame + FRAME_SIZE) - start;
	memcpy(message->bytes, held.frame + start, message->valid);
	if (message->valid < message->length)
		fetch(session, held, message);
	else
		deliver(session, message);
	link_repost(session->link, held.frame);
	session->credits_owed++;
}

static void resume_input(struct session *session)
{
	while (session->held_count)
		handle_message(session, session->held[--session->held_count]);
}

/* The range is ours again, and whoever reads it from now on pays for it. */
static void handle_ack(struct session *session)
{
	struct message *message = pop(&session->unacked);

	memset(message->bytes, 0xdd, message->length);
	if (options.deregister)
		message_deregister(message);
	TAILQ_INSERT_TAIL(&session->spoiled, message, entry);
	if (session->spoiled_count == SPOILED_MAX)
		message_free(pop(&session->spoiled));
	else
		session->spoiled_count++;
	session->ledger.our_slots++;
	if (!figures.acks_received++)
		figures.first_ack_ms = now_ms() - session->first_request_ms;
}

static void handle_frame(struct session *session, struct link_event event)
{
	struct message *oldest = TAILQ_FIRST(&session->unacked);
	uint16_t type = get16(event.frame + FRAME_TYPE);
	struct ledger *ledger = &session->ledger;

	ledger->oldest_xid = oldest ? oldest->xid : 0;
	if (!judge_frame(ledger, event.frame, event.bytes, event.plain))
		return;
	ledger->our_credits += get32(event.frame + FRAME_CREDITS);
	if (type == NOOP) {
		figures.noops_received++;
		figures.noops_while_starved += !ledger->their_credits;
		link_repost(session->link, event.frame);
		return;
	}
	if (type == READ_ACK) {
		handle_ack(session);
		figures.acks_while_starved += !ledger->their_credits;
		link_repost(session->link, event.frame);
		return;
	}
	ledger->their_credits--;
	ledger->their_slots -= type == READ_REQ;
	figures.requests_received += type == READ_REQ;
	session->held[session->held_count++] =
		(struct held_frame){ event.frame, ++figures.messages_received };
	if (session->held_count >= options.pause)
		resume_input(session);
}

static void release(uint32_t *withhold_ms, uint64_t silence_ms)
{
	if (!*withhold_ms || silence_ms < *withhold_ms)
		return;
	*withhold_ms = 0;
	if (!figures.sent_before_release)
		figures.sent_before_release = figures.messages_sent;
}

static void handle_silence(struct session *session)
{
	uint64_t silence_ms = now_ms() - session->latest_event_ms;
	const struct ledger *ledger = &session->ledger;

	if (silence_ms >= PAUSE_MS && !session->mute)
		resume_input(session);
	if (figures.messages_received) {
		release(&session->withhold_acks_ms, silence_ms);
		release(&session->withhold_credits_ms, silence_ms);
	}
	if (silence_ms < options.timeout * 1000ULL)
		return;
	conclude(
		FAILED,
		"silence%s%s, and no disconnect (%s); we have %d credits and %d slots, they %d and %d",
		options.bad ? " with " : "", options.bad ?: "",
		session->link->error ?: "no error", (int)ledger->our_credits,
		(int)ledger->our_slots, (int)ledger->their_credits,
		(int)ledger->their_slots);
}

void session_wait(struct session *session, int ms)
{
	struct link_event event = link_wait(session->link, ms);

	if (event.kind == LINK_QUIET) {
		handle_silence(session);
		return;
	}
	session->latest_event_ms = now_ms();
	if (event.kind == LINK_DOWN)
		session->down = true;
	else if (event.kind == LINK_READ)
		finish_read(session);
	else if (event.kind == LINK_FRAME && session->mute)
		link_repost(session->link, event.frame);
	else if (event.kind == LINK_FRAME)
		handle_frame(session, event);
}

bool session_is_settled(const struct session *session)
{
	const struct ledger *ledger = &session->ledger;

	return TAILQ_EMPTY(&session->unsent) &&
	       TAILQ_EMPTY(&session->unacked) && TAILQ_EMPTY(&session->debts) &&
	       !session->held_count &&
	       ledger->depth - ledger->our_credits <
		       MAX(ledger->depth / 2, 1) &&
	       session->link->sends_done == session->link->sends_posted;
}
