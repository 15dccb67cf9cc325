// SPDX-License-Identifier: GPL-2.0
/* Time, and messages that are delayed, lost, or overtaken by their own retry. */
#include <stdio.h>

#include "tests/model/chain/world.h"

#define INDEX_BITS 12
#define EVENTS (1U << INDEX_BITS)
#define TIME_SHIFT 40

static struct message events[EVENTS];
static u16 free_events[EVENTS];
static u32 nr_free, nr_used;

/* Of time, serial and index. */
static u64 heap[EVENTS];
static u32 heap_len;

static const char *const kind_names[] = {
	[READ] = "READ",     [WRITE] = "WRITE",	    [FLUSH] = "FLUSH",
	[FENCE] = "FENCE",   [CONFIRM] = "CONFIRM", [MERGE] = "MERGE",
	[STAMPS] = "STAMPS", [COPY] = "COPY",	    [SYNC_FLUSH] = "SYNC_FLUSH",
};

static const char *name_of(u32 node)
{
	static const char *const names[NODES] = {
		"s0", "s1", "s2",   "s3", "s4", "s5", "s6",    "s7",
		"m0", "m1", "meta", "c0", "c1", "c2", "world",
	};

	return names[node];
}

const char *who(u32 node)
{
	static char text[32];

	snprintf(text, sizeof(text), "%u.%03u %s", world.now / 1000,
		 world.now % 1000, name_of(node));
	return text;
}

void net_reset(void)
{
	nr_free = nr_used = heap_len = 0;
}

static struct message *schedule(u32 delay)
{
	u32 index = nr_free ? free_events[--nr_free] : nr_used++;
	u32 serial = ++world.serial;
	u64 key = (u64)(world.now + delay) << TIME_SHIFT |
		  (u64)serial << INDEX_BITS | index;
	u32 at = heap_len++;

	require(index < EVENTS, who(NATURE), "too many messages");
	for (; at && heap[(at - 1) / 2] > key; at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = key;
	return &events[index];
}

static void take_first(struct message *message)
{
	u32 index = heap[0] % EVENTS, at = 0;
	u64 last = heap[--heap_len];

	world.now = heap[0] >> TIME_SHIFT;
	*message = events[index];
	free_events[nr_free++] = index;
	for (u32 child = 1; child < heap_len; at = child, child = 2 * at + 1) {
		child += child + 1 < heap_len && heap[child + 1] < heap[child];
		if (last < heap[child])
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
}

static void break_call(const struct message *message)
{
	struct message *notice = schedule(1 + roll(roll(2) ? 20 : 1500));

	*notice = *message;
	notice->is_answer = true;
	notice->status = BROKEN;
	if (!message->is_answer) {
		notice->from = message->to;
		notice->to = message->from;
	}
}

static u32 choose_delay(const struct message *message)
{
	static const u32 longest[] = { 20, 20, 300, 300, 1500, 6000 };

	if (world.slow_kinds >> message->kind & 1 && by_odds(96))
		return 1 + roll(1500);
	if (by_odds(world.delay_odds))
		return 1 + roll(longest[roll(ARRAY_SIZE(longest))]);
	return 1 + roll(3);
}

static void transmit(const struct message *message)
{
	if (message->status == BROKEN || is_cut(message->from, message->to)) {
		break_call(message);
	} else if (!by_odds(world.lose_odds)) {
		*schedule(choose_delay(message)) = *message;
	} else {
		break_call(message);
		if (!message->is_answer && roll(2))
			*schedule(1 + roll(roll(2) ? 300 : 6000)) = *message;
	}
}

u32 net_call(u32 from, u32 to, struct message *request)
{
	request->from = from;
	request->to = to;
	request->is_answer = false;
	request->status = RPC_OK;
	request->token = ++world.serial;
	transmit(request);
	return request->token;
}

void net_answer(const struct message *request, u32 status)
{
	struct message answer = *request;

	answer.from = request->to;
	answer.to = request->from;
	answer.is_answer = true;
	answer.status = status;
	transmit(&answer);
}

u32 net_timer(u32 node, enum kind kind, u32 handle, u32 delay)
{
	struct message *timer = schedule(delay);

	timer->kind = kind;
	timer->from = node;
	timer->to = node;
	timer->handle = handle;
	timer->is_answer = true;
	timer->token = world.serial;
	return timer->token;
}

static void trace(const struct message *message)
{
	const char *kind = message->kind < ARRAY_SIZE(kind_names) ?
				   kind_names[message->kind] :
				   NULL;

	if (!kind)
		return;
	if (message->is_answer)
		report_print(who(message->to), "%s #%u: status %u from %s",
			     kind, message->token, message->status,
			     name_of(message->from));
	else if (message->kind != WRITE)
		report_print(who(message->to), "%s #%u from %s, chain %u v%u",
			     kind, message->token, name_of(message->from),
			     message->chain, message->version);
	else
		report_print(
			who(message->to),
			"WRITE #%u from %s, chain %u v%u: write %u, blocks %#x, c%u slot %u sequence %llu%s",
			message->token, name_of(message->from), message->chain,
			message->version, message->io.write, message->io.blocks,
			message->io.origin, message->io.id.slot,
			message->io.id.sequence,
			message->io.insisted ? ", insisted" : "");
}

/* The next message for a node that runs. */
void net_next(struct message *message)
{
	for (;;) {
		const struct node *node;

		take_first(message);
		node = &world.nodes[message->to];
		if (world.now < node->stopped_until)
			*schedule(node->stopped_until - world.now + roll(3)) =
				*message;
		else if (node->is_up)
			break;
		else if (!message->is_answer)
			net_answer(message,
				   node->is_wiped ? RPC_E_WRONG_STORE : BROKEN);
	}
	if (report_run.tracing)
		trace(message);
}
