// SPDX-License-Identifier: GPL-2.0
/* The sync: drain, merge, list, copy, flush. Its source ends it at a new version. */
#include "tests/model/chain/server.h"

#define RETRY_MS 200

static void call(struct server *server, struct op *op, struct message *request)
{
	const struct chain *chain = chain_of(server, op->request.chain);

	request->chain = op->request.chain;
	op_call(server, op, chain->members[chain_nr_serving(chain)].store,
		request);
}

static void pause_briefly(struct server *server, struct op *op)
{
	op_sleep(server, op, roll(by_odds(world.delay_odds) ? 1000 : 4));
}

static void send_merge(struct server *server, struct op *op)
{
	struct message request = { .kind = MERGE, .merge.origin = op->cursor };
	struct memory *memory = &request.merge.memory;

	server_recall(server, op->cursor, memory);
	for (u32 slot = 0; slot < SLOTS; slot++)
		if (memory->slots[slot].chain != op->request.chain ||
		    has_flaw(FLAW_SYNCS_WITHOUT_MERGE))
			memory->slots[slot] = (struct slot){};
		else if (has_flaw(FLAW_SYNCS_WITHOUT_RESULTS))
			memory->slots[slot].ticket = 0;
	call(server, op, &request);
}

static void serve_merge(struct server *server, const struct message *request)
{
	const struct memory *memory = &request->merge.memory;

	for (u32 slot = 0; slot < SLOTS; slot++) {
		struct dedup_id id = {
			.epoch = memory->epoch,
			.slot = slot,
			.sequence = memory->slots[slot].sequence,
			.chain = request->chain,
		};

		server_remember(server, request->merge.origin, &id,
				memory->slots[slot].ticket);
	}
	server_journal(server);
}

void sync_serve(struct server *server, const struct message *request)
{
	struct message answer = *request;

	if (request->kind == MERGE)
		serve_merge(server, request);
	else
		answer.io.span =
			server->spans[request->chain][request->io.span_index];
	server_answer(server, &answer, RPC_OK);
}

static void ask_for_stamp(struct server *server, struct op *op)
{
	op->stamp = server->spans[op->request.chain][op->cursor].stamp;
	call(server, op,
	     &(struct message){ .kind = STAMPS, .io.span_index = op->cursor });
}

/* Either side may be the first to list. */
static void compare_stamp(struct server *server, struct op *op, u64 theirs)
{
	if (roll(2))
		op->stamp = server->spans[op->request.chain][op->cursor].stamp;
	op->differing |= (op->stamp != theirs) << op->cursor;
}

static void send_copy(struct server *server, struct op *op)
{
	u32 chain = op->request.chain, span = __builtin_ctz(op->differing);
	struct message request = {
		.kind = COPY,
		.io = {
			.id = { 0, chain, ++world.serial, chain },
			.blocks = span_blocks(span),
			.span = server->spans[chain][span],
		},
	};

	if (!op->held && !has_flaw(FLAW_COPIES_WITHOUT_HOLD)) {
		op->waits_for = ops_holding(server, chain, span_blocks(span),
					    false);
		op->held = span_blocks(span);
	}
	if (!op->waits_for)
		call(server, op, &request);
}

void sync_continue(struct server *server, struct op *op)
{
	if (op->state == OP_DRAINING)
		op->state = OP_MERGING;
	if (op->state == OP_MERGING && op->cursor == CLIENTS) {
		op->state = OP_LISTING;
		op->cursor = 0;
	}
	if (op->state == OP_LISTING && op->cursor == SPANS)
		op->state = OP_COPYING;
	if (op->state == OP_COPYING && !op->differing)
		op->state = OP_FLUSHING;

	if (op->state == OP_MERGING)
		send_merge(server, op);
	else if (op->state == OP_LISTING)
		ask_for_stamp(server, op);
	else if (op->state == OP_COPYING)
		send_copy(server, op);
	else
		call(server, op, &(struct message){ .kind = SYNC_FLUSH });
}

void sync_answered(struct server *server, struct op *op,
		   const struct message *answer)
{
	u32 chain = op->request.chain;

	if (answer->status) {
		op_sleep(server, op, 1 + roll(RETRY_MS));
		return;
	}
	if (op->state == OP_FLUSHING) {
		report_event(who(server->store), "has synced chain", chain);
		server->synced[chain] = chain_of(server, chain)->version;
		op_end(server, op, RPC_OK);
		faults_tempt(server->store);
		return;
	}
	if (op->state == OP_LISTING)
		compare_stamp(server, op, answer->io.span.stamp);
	if (op->state == OP_COPYING) {
		op->differing &= op->differing - 1;
		op_release(server, op);
	}
	op->cursor++;
	pause_briefly(server, op);
}

void sync_begin(struct server *server, u32 chain)
{
	struct op *op = op_begin(server, &(struct message){ .chain = chain },
				 OP_DRAINING);

	if (!has_flaw(FLAW_SYNCS_PAST_PENDING))
		op->waits_for = ops_holding(server, chain, ~0U, true);
	if (op->waits_for)
		report_event(who(server->store), "a sync waits, chain", chain);
	else
		pause_briefly(server, op);
}
