// SPDX-License-Identifier: GPL-2.0
/* A mutation at one member: wait, prepare, judge, relay, commit. */
#include "tests/model/chain/server.h"

#define RETRY_MS 200

static u32 use_disk(const struct server *server)
{
	if (world.now < server->disk_broken_until && roll(2))
		return server->disk_status;
	return RPC_OK;
}

static void ask_for_eviction(struct server *server, u32 chain)
{
	server->faulty[chain] = chain_of(server, chain)->version;
	report_event(who(server->store), "asks to be evicted from chain",
		     chain);
}

static void refuse(struct server *server, struct op *op, u32 status)
{
	u32 chain = op->request.chain;

	if (!chain_may_refuse(chain_of(server, chain),
			      position_in(server, chain), status,
			      op->request.io.insisted)) {
		ask_for_eviction(server, chain);
		status = RPC_E_BUSY;
	}
	op_end(server, op, status);
}

static u64 stamp_of(const struct io *io)
{
	u32 admitted = has_flaw(FLAW_STAMPS_WITHOUT_VERSION) ? 0 : io->admitted;

	return chain_stamp(io->origin + 1, &io->id, admitted);
}

static void succeed(struct server *server, struct op *op)
{
	const struct message *request = &op->request;

	if (request->kind == WRITE && request->io.insisted &&
	    !has_flaw(FLAW_TAKES_LATE_COPIES))
		chain_settle(&server->settled[request->chain],
			     chain_of(server, request->chain)->version,
			     stamp_of(&request->io));
	if (!request->io.relayed) {
		if (request->kind == WRITE)
			history_acknowledge(server->store, request->io.write,
					    request->io.ticket);
		else if (request->kind == FLUSH)
			history_flushed(request->chain, op->arrived_at);
		else if (request->kind == FENCE)
			history_fenced(request->chain, request->io.origin);
	}
	op_end(server, op, RPC_OK);
}

static void store_write(struct server *server, u32 chain, const struct io *io)
{
	struct span *spans = server->spans[chain];

	report_trace(who(server->store), "commits ticket %u", io->ticket);
	history_commit(server->store, io->ticket, spans,
		       !chain_is_syncing(chain_of(server, chain),
					 position_in(server, chain)));
	for_each_set_bit(block, io->blocks)
		spans[block / SPAN_BLOCKS].tickets[block % SPAN_BLOCKS] =
			io->ticket;
	for (u32 span = 0; span < SPANS; span++)
		if (io->blocks & span_blocks(span))
			spans[span].stamp += stamp_of(io);
	server_remember(server, io->origin, &io->id, io->ticket);
	server_journal(server);
	clients_nudge(chain, io->blocks);
	faults_tempt(server->store);
}

static void commit(struct server *server, struct op *op)
{
	u32 status = op->request.kind == WRITE ? use_disk(server) : RPC_OK;

	if (!status) {
		if (op->request.kind == WRITE)
			store_write(server, op->request.chain, &op->request.io);
		succeed(server, op);
	} else if (!op->was_relayed) {
		refuse(server, op, status);
	} else {
		ask_for_eviction(server, op->request.chain);
		op->request.io.insisted = true;
		if (has_flaw(FLAW_DROPS_FAILED_COMMIT))
			op_end(server, op, RPC_E_BUSY);
		else
			op_sleep(server, op, RETRY_MS);
	}
}

static void relay(struct server *server, struct op *op)
{
	const struct chain *chain = chain_of(server, op->request.chain);
	u32 next = position_in(server, op->request.chain) + 1;
	struct message request = op->request;

	op->state = OP_PENDING;
	if (next == chain_nr_active(chain)) {
		commit(server, op);
		return;
	}
	op->was_relayed = true;
	request.io.relayed = true;
	op_call(server, op, chain->members[next].store, &request);
}

void mutation_answered(struct server *server, struct op *op, u32 status)
{
	switch (chain_relay_outcome(status, op->request.io.insisted)) {
	case CHAIN_COMMIT:
		commit(server, op);
		break;
	case CHAIN_CANCEL:
		report_event(who(server->store), "cancels for status", status);
		op_end(server, op, status);
		break;
	case CHAIN_INSIST:
		report_event(who(server->store), "insists after status",
			     status);
		op->request.io.insisted = true;
		if (has_flaw(FLAW_NEVER_INSISTS))
			op_end(server, op, RPC_E_BUSY);
		else
			op_sleep(server, op, 1 + roll(RETRY_MS));
	}
}

void mutation_change_version(struct server *server, struct op *op)
{
	const struct chain *chain = chain_of(server, op->request.chain);
	u32 position = position_in(server, op->request.chain);

	op->request.io.insisted = true;
	if (chain_keeps_pending(chain, position) ||
	    (has_flaw(FLAW_KEEPS_PENDING) && position < chain_nr_active(chain)))
		op_sleep(server, op,
			 roll(by_odds(world.delay_odds) ? 1500 : 2));
	else
		op_end(server, op, RPC_E_BUSY);
}

static void fetch(const struct server *server, struct op *op)
{
	const struct span *spans = server->spans[op->request.chain];
	u32 block = __builtin_ctz(op->request.io.blocks);

	op->found = spans[block / SPAN_BLOCKS].tickets[block % SPAN_BLOCKS];
}

static void judge_at_head(struct server *server, struct op *op)
{
	struct io *io = &op->request.io;
	const struct dedup_client *client = &server->clients[io->origin];
	enum dedup_verdict verdict = dedup_check(client, &io->id);

	if (verdict == DEDUP_REPEATED && has_flaw(FLAW_REPEATS_WRITES))
		verdict = DEDUP_NEW;
	switch (verdict) {
	case DEDUP_NEW:
		if (!has_flaw(FLAW_FETCHES_ON_ARRIVAL))
			fetch(server, op);
		io->admitted = chain_of(server, op->request.chain)->version;
		io->ticket = history_admit(server->store, op->request.chain, io,
					   op->found);
		relay(server, op);
		break;
	case DEDUP_REPEATED:
		io->ticket = server->slot_tickets[io->origin][io->id.slot];
		report_event(who(server->store), "answers again for ticket",
			     io->ticket);
		succeed(server, op);
		break;
	case DEDUP_STALE_EPOCH:
		op_end(server, op,
		       client->epoch == RPC_EPOCH_FENCED ? RPC_E_FENCED :
							   RPC_E_STALE_EPOCH);
		break;
	case DEDUP_STALE_SEQUENCE:
		op_end(server, op, RPC_E_STALE_SEQUENCE);
	}
}

static void judge_relayed(struct server *server, struct op *op)
{
	const struct io *io = &op->request.io;
	u32 chain = op->request.chain;
	enum chain_verdict verdict =
		chain_judge_relayed(&server->clients[io->origin], &io->id,
				    io->insisted);

	if (verdict == CHAIN_REFUSE && io->insisted &&
	    !has_flaw(FLAW_REFUSES_OVERTAKEN)) {
		verdict =
			chain_judge_overtaken(&server->settled[chain],
					      chain_of(server, chain)->version,
					      stamp_of(io));
		report_event(who(server->store),
			     "an overtaken write gets verdict", verdict);
	}
	switch (verdict) {
	case CHAIN_APPLY:
		relay(server, op);
		break;
	case CHAIN_APPLIED:
		report_event(who(server->store), "has the insisted ticket",
			     io->ticket);
		succeed(server, op);
		break;
	case CHAIN_REFUSE:
		report_event(who(server->store), "refuses the late ticket",
			     io->ticket);
		refuse(server, op, RPC_E_STALE_SEQUENCE);
	}
}

static void store_copy(struct server *server, struct op *op)
{
	const struct io *io = &op->request.io;
	u32 span = __builtin_ctz(io->blocks) / SPAN_BLOCKS;

	if (dedup_check(&server->clients[SOURCE], &io->id) != DEDUP_NEW) {
		op_end(server, op, RPC_E_STALE_SEQUENCE);
		return;
	}
	report_event(who(server->store), "stores a copy of span", span);
	server->spans[op->request.chain][span] = io->span;
	server_remember(server, SOURCE, &io->id, 0);
	server_journal(server);
	op_end(server, op, RPC_OK);
}

static void prepared(struct server *server, struct op *op)
{
	u32 kind = op->request.kind, status = use_disk(server);

	if (status == RPC_E_IO || (status && op->held)) {
		refuse(server, op, status);
	} else if (kind == COPY) {
		store_copy(server, op);
	} else if (kind == SYNC_FLUSH) {
		if (!has_flaw(FLAW_SYNCS_WITHOUT_FLUSH))
			server_flush(server);
		op_end(server, op, RPC_OK);
	} else if (kind != WRITE) {
		server_flush(server);
		relay(server, op);
	} else if (op->request.io.relayed) {
		judge_relayed(server, op);
	} else {
		judge_at_head(server, op);
	}
}

void mutation_continue(struct server *server, struct op *op)
{
	if (op->state == OP_PENDING) {
		relay(server, op);
	} else if (op->state == OP_QUEUED && by_odds(world.delay_odds)) {
		op->state = OP_PREPARING;
		op_sleep(server, op, roll(300));
	} else {
		prepared(server, op);
	}
}

static void begin_fence(struct server *server, struct op *op)
{
	u32 origin = op->request.io.origin;

	server_remember(server, origin,
			&(struct dedup_id){ .epoch = RPC_EPOCH_FENCED }, 0);
	if (op->request.io.relayed || has_flaw(FLAW_FENCES_PAST_PENDING))
		return;
	for_each_set_bit(i, ops_holding(server, op->request.chain, ~0U, true))
		if (server->ops[i].request.io.origin == origin)
			op->waits_for |= 1U << i;
	if (op->waits_for)
		report_event(who(server->store), "a fence waits for client",
			     origin);
}

void mutation_begin(struct server *server, struct op *op)
{
	const struct message *request = &op->request;

	op->waits_for = ops_holding(server, request->chain, request->io.blocks,
				    false);
	op->held = request->io.blocks;
	if (request->kind == WRITE && has_flaw(FLAW_FETCHES_ON_ARRIVAL))
		fetch(server, op);
	if (request->kind == FENCE)
		begin_fence(server, op);
	if (!op->waits_for)
		mutation_continue(server, op);
}
