// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <stdlib.h>

#include "echo.h"
#include "options.h"
#include "report.h"

#define ORIGIN 10

void echo_init(struct echo *echo)
{
	*echo = (struct echo){
		.count = options.count,
		.is_awaited = allocate(options.count + 1),
	};
}

void echo_destroy(struct echo *echo)
{
	free(echo->is_awaited);
}

/* No two messages, and no two places in one, hold the same eight bytes. */
static struct message *compose(uint64_t id, enum rpc_type type)
{
	uint32_t length = options.sizes[id % options.size_count].bytes;
	struct message *message = message_create(length + sizeof(uint64_t));

	message->length = length;
	put32(message->bytes + RPC_LENGTH, length);
	put32(message->bytes + RPC_TYPE, type);
	put64(message->bytes + RPC_ORIGIN, ORIGIN);
	put64(message->bytes + RPC_ID, id);
	for (uint32_t at = RPC_BYTES; at < length; at += sizeof(uint64_t))
		put64(message->bytes + at,
		      (id << 32 | at) * 0x9e3779b97f4a7c15);
	return message;
}

static void verify(struct echo *echo, const struct message *message)
{
	uint64_t id = get64(message->bytes + RPC_ID);
	struct message *expected;

	if (id >= echo->issued || !echo->is_awaited[id]) {
		conclude(FAILED, "echo %" PRIu64 " was not asked for", id);
		return;
	}
	expected = compose(id, RPC_ECHOED);
	if (message->length != expected->length ||
	    memcmp(message->bytes, expected->bytes, message->valid))
		conclude(FAILED, "echo %" PRIu64 " has wrong bytes", id);
	message_free(expected);
	echo->is_awaited[id] = false;
	echo->awaited--;
	figures.echoes_verified++;
	figures.echoes_overtaken += id < echo->latest_id;
	figures.echoes_before_any_ack += !figures.acks_received;
	echo->latest_id = id;
}

static void receive(struct echo *echo, struct session *session,
		    struct message *message)
{
	uint32_t type = get32(message->bytes + RPC_TYPE);

	if (options.sink)
		type = RPC_DISCARD;
	if (type == RPC_ECHO && message->valid == message->length) {
		put32(message->bytes + RPC_TYPE, RPC_ECHOED);
		session_queue(session, message);
		figures.echoes_served++;
		return;
	}
	if (type == RPC_ECHOED)
		verify(echo, message);
	else if (type != RPC_ECHO && type != RPC_DISCARD)
		conclude(CLOSED, "a message of unknown type %u", type);
	message_free(message);
}

static bool may_issue(const struct echo *echo)
{
	uint64_t queued = echo->issued + figures.echoes_served;

	return echo->issued < echo->count && echo->awaited < options.window &&
	       queued - figures.messages_sent < options.window &&
	       now_ms() >= echo->next_issue_ms;
}

void echo_step(struct echo *echo, struct session *session)
{
	struct message *message;

	while ((message = session_take(session)))
		receive(echo, session, message);
	while (may_issue(echo)) {
		uint32_t id = echo->issued++;
		bool discard = options.sizes[id % options.size_count].discard;

		echo->is_awaited[id] = !discard;
		echo->awaited += !discard;
		echo->next_issue_ms = now_ms() + options.pace_ms;
		session_queue(session,
			      compose(id, discard ? RPC_DISCARD : RPC_ECHO));
	}
}

bool echo_is_done(const struct echo *echo)
{
	return echo->issued >= echo->count && !echo->awaited;
}
