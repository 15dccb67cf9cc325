// SPDX-License-Identifier: GPL-2.0
#include "tests/model/chain/history.h"

#define TICKETS_MAX 8192

/* Times are serials, and 0 means never. */
struct write {
	u32 begun_at;
	u32 given_up_at;
	u16 ticket; /* the last that a serving member has committed */
	u8 client;
	bool is_refused;
};

struct ticket {
	u32 acknowledged_at;
	u32 undone_at;
	u16 write;
	u16 found; /* in its first block, by the head */
	u8 chain;
	u8 blocks;
	u8 forgotten_by; /* a bit for each store that died with it pending */
	bool is_committed;
	bool is_read;
	bool is_lost_in_crash;
};

struct chain_history {
	u16 floors[BLOCKS];
	u32 flushed_before;
	u8 fenced; /* a bit for each client */
	u8 recounted; /* a bit for each span */
};

static struct write writes[WRITES_MAX];
static struct ticket tickets[TICKETS_MAX];
static struct chain_history chains[CHAINS];
static u32 nr_writes, nr_tickets;

static u16 ticket_in(const struct span *spans, u32 block)
{
	return spans[block / SPAN_BLOCKS].tickets[block % SPAN_BLOCKS];
}

void history_reset(void)
{
	nr_writes = nr_tickets = 1;
	tickets[0] = (struct ticket){};
	memset(chains, 0, sizeof(chains));
}

u16 history_write(u32 client)
{
	if (nr_writes == WRITES_MAX)
		return 0;
	writes[nr_writes] = (struct write){
		.begun_at = ++world.serial,
		.client = client,
	};
	return nr_writes++;
}

void history_give_up(u16 write)
{
	writes[write].given_up_at = ++world.serial;
}

void history_refused(u32 node, u16 write)
{
	require(!writes[write].ticket, who(node),
		"refused but applied: write %u", write);
	writes[write].is_refused = true;
}

void history_fsynced(u32 node, u16 ticket)
{
	require(!tickets[ticket].undone_at, who(node),
		"silent loss: a flush succeeds without ticket %u", ticket);
}

u16 history_admit(u32 store, u32 chain, const struct io *io, u16 found)
{
	require(nr_tickets < TICKETS_MAX, who(store), "too many tickets");
	tickets[nr_tickets] = (struct ticket){
		.write = io->write,
		.found = found,
		.chain = chain,
		.blocks = io->blocks,
	};
	report_trace(who(store), "admits write %u as ticket %u", io->write,
		     nr_tickets);
	return nr_tickets++;
}

static void check_not_overtaken(u32 store, u16 number)
{
	const struct ticket *late = &tickets[number];
	const struct write *write = &writes[late->write];

	for (const struct ticket *other = tickets + 1; other < late; other++)
		require(!other->is_committed || other->undone_at ||
				other->chain != late->chain ||
				!(other->blocks & late->blocks) ||
				writes[other->write].client != write->client ||
				writes[other->write].begun_at <
					write->given_up_at,
			who(store), "late write: %u lands after %u",
			late->write, other->write);
}

/* A swap has found what the one before it left. */
static void check_found(u32 store, u16 number)
{
	const struct ticket *swap = &tickets[number];
	u32 block = 1U << __builtin_ctz(swap->blocks);

	for (const struct ticket *other = tickets + swap->found + 1;
	     other < swap; other++)
		require(!other->is_committed || other->undone_at ||
				other->chain != swap->chain ||
				!(other->blocks & block),
			who(store), "stale word: ticket %u has found %u",
			number, swap->found);
}

static void check_first_commit(u32 store, u16 number)
{
	struct ticket *ticket = &tickets[number];
	struct write *write = &writes[ticket->write];

	require(!write->ticket || tickets[write->ticket].undone_at, who(store),
		"applied twice: write %u, as tickets %u and %u", ticket->write,
		write->ticket, number);
	require(!write->is_refused, who(store), "refused but applied: write %u",
		ticket->write);
	require(!(chains[ticket->chain].fenced >> write->client & 1),
		who(store), "fence passed: by write %u", ticket->write);
	if (write->given_up_at)
		check_not_overtaken(store, number);
	check_found(store, number);
	write->ticket = number;
	ticket->is_committed = true;
}

/*
 * No member can tell whether it has a write whose slot its client has used again.
 * So one that was given up may be stored over itself, and stamped twice; and so
 * may a late copy of any, at a member that has yet to hear of its eviction.
 */
static bool may_store_again(u32 store, const struct ticket *ticket, u32 block)
{
	const struct chain *chain = &world.table->chains[ticket->chain];

	if (!writes[ticket->write].given_up_at)
		return chain_find(chain, store) >= chain_nr_serving(chain);
	chains[ticket->chain].recounted |= 1U << block / SPAN_BLOCKS;
	return true;
}

void history_commit(u32 store, u16 number, const struct span *before,
		    bool is_serving)
{
	struct ticket *ticket = &tickets[number];

	if (is_serving && !ticket->is_committed && !ticket->undone_at)
		check_first_commit(store, number);
	for_each_set_bit(block, ticket->blocks) {
		u16 old = ticket_in(before, block);

		require(old <= number || !is_serving, who(store),
			"out of order: ticket %u over %u", number, old);
		if (old != number)
			continue;
		require(may_store_again(store, ticket, block), who(store),
			"applied twice: ticket %u", number);
		report_event(who(store), "stores again ticket", number);
	}
}

static void raise_floor(u32 chain, u32 block, u16 ticket)
{
	u16 *floor = &chains[chain].floors[block];

	if (!tickets[ticket].undone_at)
		*floor = max_t(u16, *floor, ticket);
}

void history_acknowledge(u32 store, u16 write, u16 number)
{
	struct ticket *ticket = &tickets[number];

	require(ticket->write == write, who(store),
		"wrong answer: write %u gets ticket %u", write, number);
	require(!ticket->undone_at || ticket->is_lost_in_crash, who(store),
		"lost write: ticket %u is acknowledged, and gone", number);
	ticket->acknowledged_at = ticket->acknowledged_at ?: ++world.serial;
	for_each_set_bit(block, ticket->blocks)
		raise_floor(ticket->chain, block, number);
}

void history_flushed(u32 chain, u32 arrived_at)
{
	chains[chain].flushed_before = max_t(u32, chains[chain].flushed_before,
					     arrived_at);
}

void history_fenced(u32 chain, u32 client)
{
	chains[chain].fenced |= 1U << client;
}

u16 history_floor(u32 chain, u32 block)
{
	return chains[chain].floors[block];
}

void history_read(u32 store, u32 chain, u32 block, u16 ticket, u16 floor,
		  u32 arrived_at)
{
	u32 undone_at = tickets[ticket].undone_at;

	report_trace(who(store), "reads ticket %u in block %u", ticket, block);
	require(ticket >= floor, who(store),
		"stale read: ticket %u after %u, in block %u of chain %u",
		ticket, floor, block, chain);
	require(!undone_at || arrived_at < undone_at, who(store),
		"stale read: ticket %u is back", ticket);
	tickets[ticket].is_read = true;
	raise_floor(chain, block, ticket);
}

void history_forget(u32 store, u16 ticket)
{
	tickets[ticket].forgotten_by |= 1U << store;
}

static void undo(u32 store, u16 number, bool has_crashed)
{
	struct ticket *ticket = &tickets[number];

	if (ticket->acknowledged_at) {
		require(has_crashed &&
				ticket->acknowledged_at >
					chains[ticket->chain].flushed_before,
			who(store), "lost write: ticket %u", number);
		report_event(who(store), "a crash loses the unflushed ticket",
			     number);
	} else if (ticket->is_read) {
		require(has_crashed || ticket->forgotten_by >> store & 1,
			who(store), "lost write: ticket %u was read", number);
		report_event(who(store),
			     "a restart undoes the unanswered ticket", number);
	}
	ticket->undone_at = ++world.serial;
	ticket->is_lost_in_crash = has_crashed;
}

void history_succeed(u32 store, u32 chain, bool has_crashed)
{
	const struct span *spans = server_spans(store, chain);
	u16 *floors = chains[chain].floors;

	for (u32 number = 1; number < nr_tickets; number++) {
		const struct ticket *ticket = &tickets[number];

		if (ticket->chain != chain)
			continue;
		for_each_set_bit(block, ticket->blocks)
			if (!ticket->undone_at &&
			    ticket_in(spans, block) < number)
				undo(store, number, has_crashed);
	}
	for (u32 block = 0; block < BLOCKS; block++)
		floors[block] = min_t(u16, floors[block],
				      ticket_in(spans, block));
}

static void check_change(const struct chain *old, const struct chain *new)
{
	require(chain_valid(new, STORES), who(META), "an invalid chain");
	require(new->version > old->version || !memcmp(old, new, sizeof(*old)),
		who(META), "a chain changes within its version");
	require(chain_find(old, new->members[0].store) < chain_nr_serving(old),
		who(META), "the last serving member is removed");
}

void history_check_table(const struct table *old, const struct table *new)
{
	for (u32 i = 0; i < world.nr_chains; i++)
		check_change(&old->chains[i], &new->chains[i]);
}

void history_check_rest(u32 index)
{
	const struct chain *chain = &world.table->chains[index];
	const struct span *head = server_spans(chain->members[0].store, index);

	for (u32 i = 0; i < chain->nr_members; i++) {
		u32 store = chain->members[i].store;
		const struct span *spans = server_spans(store, index);

		for (u32 block = 0; block < BLOCKS; block++) {
			u32 span = block / SPAN_BLOCKS;

			history_read(store, index, block,
				     ticket_in(spans, block),
				     history_floor(index, block), world.serial);
			require(ticket_in(spans, block) ==
					ticket_in(head, block),
				who(store),
				"replicas differ: block %u of chain %u", block,
				index);
			require(spans[span].stamp == head[span].stamp ||
					chains[index].recounted >> span & 1,
				who(store),
				"stamps differ: span %u of chain %u", span,
				index);
		}
	}
}
