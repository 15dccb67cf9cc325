// SPDX-License-Identifier: GPL-2.0
/* A server: its life, its table, its lease, and reads. */
#include "tests/model/chain/server.h"

static struct server servers[STORES];

const struct span *server_spans(u32 store, u32 chain)
{
	return servers[store].spans[chain];
}

bool server_is_at_rest(u32 store, u32 chain)
{
	const struct server *server = &servers[store];

	return server->table == world.table &&
	       server->incarnation == world.table->incarnations[store] &&
	       !ops_holding(server, chain, ~0U, false);
}

void server_recall(const struct server *server, u32 origin,
		   struct memory *memory)
{
	const struct dedup_client *client = &server->clients[origin];

	memory->epoch = client->epoch;
	for (u32 slot = 0; slot < SLOTS; slot++)
		memory->slots[slot] = (struct slot){
			.sequence = client->sequences[slot],
			.chain = client->chains[slot],
			.ticket = server->slot_tickets[origin][slot],
		};
}

void server_remember(struct server *server, u32 origin,
		     const struct dedup_id *id, u16 ticket)
{
	if (dedup_check_sequence(&server->clients[origin], id) == DEDUP_NEW &&
	    id->sequence)
		server->slot_tickets[origin][id->slot] = ticket;
	dedup_commit(&server->clients[origin], id);
}

void server_flush(struct server *server)
{
	memcpy(server->stable.spans, server->spans, sizeof(server->spans));
	for (u32 origin = 0; origin < ORIGINS; origin++)
		server_recall(server, origin, &server->stable.memories[origin]);
}

/* After each record. So a crash can leave any prefix of the journal. */
void server_journal(struct server *server)
{
	if (!roll(8))
		server_flush(server);
}

static void load_stable(struct server *server)
{
	memcpy(server->spans, server->stable.spans, sizeof(server->spans));
	for (u32 origin = 0; origin < ORIGINS; origin++) {
		const struct memory *memory = &server->stable.memories[origin];
		struct dedup_client *client = &server->clients[origin];

		client->epoch = memory->epoch;
		for (u32 slot = 0; slot < SLOTS; slot++) {
			client->sequences[slot] = memory->slots[slot].sequence;
			client->chains[slot] = memory->slots[slot].chain;
			server->slot_tickets[origin][slot] =
				memory->slots[slot].ticket;
		}
	}
}

static bool is_known(const struct server *server)
{
	return server->table->incarnations[server->store] ==
		       server->incarnation ||
	       has_flaw(FLAW_HIDES_RESTART);
}

void server_answer(const struct server *server, const struct message *request,
		   u32 status)
{
	struct message answer = *request;

	answer.loss_epoch = chain_of(server, request->chain)->loss_epoch +
			    server->loss_epoch -
			    server->table->loss_epochs[server->store];
	net_answer(&answer, status);
}

struct op *op_begin(struct server *server, const struct message *request,
		    enum op_state state)
{
	u32 index = __builtin_ctz(~server->busy_ops);

	server->busy_ops |= 1U << index;
	server->ops[index] = (struct op){
		.request = *request,
		.state = state,
		.arrived_at = ++world.serial,
	};
	return &server->ops[index];
}

void op_call(struct server *server, struct op *op, u32 store,
	     struct message *request)
{
	request->handle = op - server->ops;
	request->version = chain_of(server, request->chain)->version;
	op->token = net_call(server->store, store, request);
}

void op_sleep(struct server *server, struct op *op, u32 delay)
{
	op->token = net_timer(server->store, TIMER, op - server->ops, delay);
}

u32 ops_holding(const struct server *server, u32 chain, u32 blocks,
		bool only_pending)
{
	u32 found = 0;

	for_each_set_bit(i, server->busy_ops) {
		const struct op *op = &server->ops[i];

		if (op->request.chain == chain && op->held & blocks &&
		    (!only_pending || op->state == OP_PENDING))
			found |= 1U << i;
	}
	return found;
}

void op_release(struct server *server, struct op *op)
{
	u32 bit = 1U << (op - server->ops);

	op->held = 0;
	for_each_set_bit(i, server->busy_ops) {
		struct op *other = &server->ops[i];

		if (other->waits_for == bit)
			op_sleep(server, other, roll(2));
		other->waits_for &= ~bit;
	}
}

void op_end(struct server *server, struct op *op, u32 status)
{
	if (op->state < OP_DRAINING)
		server_answer(server, &op->request, status);
	server->busy_ops &= ~(1U << (op - server->ops));
	op_release(server, op);
}

static void read_continue(struct server *server, struct op *op)
{
	u32 block = __builtin_ctz(op->request.io.blocks);
	u32 chain = op->request.chain;

	if (op->waits_for || op->nr_unconfirmed)
		return;
	history_read(server->store, chain, block,
		     server->spans[chain][block / SPAN_BLOCKS]
			     .tickets[block % SPAN_BLOCKS],
		     op->floor, op->arrived_at);
	op_end(server, op, RPC_OK);
}

static void read_ask_members(struct server *server, struct op *op)
{
	const struct chain *chain = chain_of(server, op->request.chain);
	struct message confirm = {
		.kind = CONFIRM,
		.chain = op->request.chain,
		.io.id.sequence = op->arrived_at,
	};

	for (u32 i = 0; i < chain_nr_active(chain); i++) {
		if (chain->members[i].store == server->store)
			continue;
		op_call(server, op, chain->members[i].store, &confirm);
		op->nr_unconfirmed++;
	}
}

static void read_confirmed(struct server *server, struct op *op, u32 status)
{
	if (status) {
		op_end(server, op, RPC_E_BUSY);
	} else if (!--op->nr_unconfirmed) {
		report_event(who(server->store), "reads without a lease, chain",
			     op->request.chain);
		read_continue(server, op);
	}
}

static void read_begin(struct server *server, struct op *op)
{
	u32 chain = op->request.chain, blocks = op->request.io.blocks;

	op->floor = history_floor(chain, __builtin_ctz(blocks));
	if (!has_flaw(FLAW_READS_PAST_PENDING))
		op->waits_for = ops_holding(server, chain, blocks, true);
	if (op->waits_for)
		report_event(who(server->store), "a read waits, chain", chain);
	if (chain_read_needs_lease(chain_of(server, chain)) &&
	    !lease_is_valid(&server->lease, clock_of(server->store)) &&
	    !has_flaw(FLAW_READS_WITHOUT_LEASE))
		read_ask_members(server, op);
	else if (by_odds(world.delay_odds))
		op_sleep(server, op, roll(300));
	else
		read_continue(server, op);
}

/* It answers for a chain again, with what it had when it died. */
static void succeed_if_heir(struct server *server, u32 index)
{
	const struct chain *chain = chain_of(server, index);

	if (!(server->restarted >> index & 1) || chain_nr_serving(chain) > 1 ||
	    chain_admit(chain, position_in(server, index), is_known(server),
			CHAIN_READ, chain->version))
		return;
	history_succeed(server->store, index, server->crashed >> index & 1);
	server->restarted &= ~(1U << index);
	server->crashed &= ~(1U << index);
}

static void begin_syncing(struct server *server, u32 chain)
{
	server->restarted &= ~(1U << chain);
	server->crashed &= ~(1U << chain);
	if (has_flaw(FLAW_KEEPS_SLOTS))
		return;
	for (u32 origin = 0; origin < ORIGINS; origin++)
		dedup_forget(&server->clients[origin], chain);
	server_journal(server);
}

static void change_version(struct server *server, u32 index)
{
	const struct chain *chain = chain_of(server, index);
	u32 position = position_in(server, index);

	report_trace(who(server->store), "has chain %u v%u", index,
		     chain->version);
	for_each_set_bit(i, server->busy_ops) {
		struct op *op = &server->ops[i];

		if (op->request.chain != index)
			continue;
		if (op->state == OP_PENDING)
			mutation_change_version(server, op);
		else
			op_end(server, op, RPC_E_STALE_CHAIN);
	}
	if (position == CHAIN_MEMBERS_MAX) {
		memset(server->spans[index], 0, sizeof(server->spans[index]));
		return;
	}
	if (chain_is_syncing(chain, position))
		begin_syncing(server, index);
	if (chain_is_source(chain, position) && is_known(server) &&
	    !chain->members[position].doubt)
		sync_begin(server, index);
	clients_nudge(index, 0);
	faults_tempt(server->store);
}

static void take_table(struct server *server, const struct table *table)
{
	const struct table *old = server->table;

	if (table->version <= old->version)
		return;
	server->table = table;
	for (u32 i = 0; i < world.nr_chains; i++) {
		if (table->chains[i].version != old->chains[i].version)
			change_version(server, i);
		succeed_if_heir(server, i);
	}
}

static bool is_long_cut(u32 from, u32 to)
{
	return is_cut(from, to) &&
	       world.now - world.nodes[from].cut_since[to] >= LEASE_EVICTION_MS;
}

static u32 find_unreachable(u32 store)
{
	u32 found = 0;

	if (world.now >= world.cuts_end_at)
		return 0;
	for (u32 i = 0; i < world.nr_stores; i++)
		found |= (is_long_cut(store, i) || is_long_cut(i, store)) << i;
	return found;
}

static void answer_heartbeat(struct server *server,
			     const struct message *request)
{
	struct message answer = *request;
	u64 now = clock_of(server->store);

	if (request->beat.revoke)
		lease_give_up(&server->lease, now);
	else if (request->beat.incarnation == server->incarnation &&
		 request->version <= server->table->version)
		lease_take(&server->lease, now, request->beat.stamp);

	answer.version = server->table->version;
	answer.loss_epoch = server->loss_epoch;
	answer.beat.stamp = now;
	answer.beat.incarnation = server->incarnation;
	answer.beat.unreachable = find_unreachable(server->store);
	memcpy(answer.beat.synced, server->synced, sizeof(server->synced));
	memcpy(answer.beat.faulty, server->faulty, sizeof(server->faulty));
	net_answer(&answer, RPC_OK);
}

static enum chain_access access_of(const struct message *request)
{
	switch (request->kind) {
	case READ:
		return CHAIN_READ;
	case WRITE:
	case FLUSH:
	case FENCE:
		return request->io.relayed ? CHAIN_RELAY : CHAIN_MUTATE;
	case CONFIRM:
		return CHAIN_CONFIRM;
	default:
		return CHAIN_SYNC;
	}
}

static void serve(struct server *server, const struct message *request)
{
	const struct chain *chain = chain_of(server, request->chain);
	u32 status = chain_admit(chain, position_in(server, request->chain),
				 is_known(server), access_of(request),
				 has_flaw(FLAW_TAKES_ANY_VERSION) ?
					 chain->version :
					 request->version);

	if (status || request->kind == CONFIRM)
		server_answer(server, request, status);
	else if (request->kind == MERGE || request->kind == STAMPS)
		sync_serve(server, request);
	else if (__builtin_popcount(server->busy_ops) >= OPS - CHAINS)
		server_answer(server, request, RPC_E_BUSY);
	else if (request->kind == READ)
		read_begin(server, op_begin(server, request, OP_READING));
	else
		mutation_begin(server, op_begin(server, request, OP_QUEUED));
}

static void resume(struct server *server, const struct message *message)
{
	struct op *op = &server->ops[message->handle];

	if (!(server->busy_ops >> message->handle & 1))
		return;
	if (message->kind == CONFIRM) {
		if (message->io.id.sequence == op->arrived_at)
			read_confirmed(server, op, message->status);
		return;
	}
	if (message->token != op->token)
		return;
	if (op->state == OP_READING)
		read_continue(server, op);
	else if (op->state >= OP_DRAINING && message->kind == TIMER)
		sync_continue(server, op);
	else if (op->state >= OP_DRAINING)
		sync_answered(server, op, message);
	else if (message->kind == TIMER)
		mutation_continue(server, op);
	else
		mutation_answered(server, op, message->status);
}

void server_receive(const struct message *message)
{
	struct server *server = &servers[message->to];

	if (message->is_answer)
		resume(server, message);
	else if (message->kind == HEARTBEAT)
		answer_heartbeat(server, message);
	else if (message->kind == TABLE)
		take_table(server, message->table);
	else
		serve(server, message);
}

void server_break_disk(u32 store, u32 status, u32 until)
{
	servers[store].disk_status = status;
	servers[store].disk_broken_until = until;
}

void server_kill(u32 store, bool crash)
{
	struct server *server = &servers[store];

	for_each_set_bit(i, server->busy_ops) {
		struct op *op = &server->ops[i];

		if (op->state == OP_PENDING && op->request.kind == WRITE)
			history_forget(store, op->request.io.ticket);
		if (op->state < OP_DRAINING)
			net_answer(&op->request, BROKEN);
	}
	server->busy_ops = 0;
	server->restarted = ~0U;
	if (crash) {
		load_stable(server);
		server->loss_epoch += !has_flaw(FLAW_HIDES_LOSSES);
		server->crashed = ~0U;
		world.nodes[store].clock_offset = 1 + roll(100000);
	}
	world.nodes[store].is_up = false;
}

void server_start(u32 store)
{
	struct server *server = &servers[store];

	server->incarnation++;
	server->lease = (struct lease){};
	for (u32 i = 0; i < CHAINS; i++)
		server->settled[i].version = 0;
	memset(server->synced, 0, sizeof(server->synced));
	memset(server->faulty, 0, sizeof(server->faulty));
	world.nodes[store].is_up = true;
	for (u32 i = 0; i < world.nr_chains; i++)
		succeed_if_heir(server, i);
}

/* Its first run is incarnation 1. */
void server_create(u32 store, const struct table *table)
{
	struct server *server = &servers[store];

	memset(server, 0, offsetof(struct server, ops));
	server->store = store;
	server->loss_epoch = 1;
	server->table = table;
	load_stable(server);
	server_start(store);
}
