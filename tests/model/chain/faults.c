// SPDX-License-Identifier: GPL-2.0
/*
 * The faults of one seed. It draws from a few kinds only, so that those meet
 * each other, and most strike just when a server has done something.
 */
#include "tests/model/chain/world.h"

#define KINDS_PER_SEED 3
#define AMBUSH_MS 1500

struct fault {
	void (*strike)(u32 store, u32 until);
	bool is_single;
};

static const struct fault *kinds[KINDS_PER_SEED];
static u32 nr_left, ends_at, timer;
static bool is_lurking;

static bool is_running(u32 node)
{
	return world.nodes[node].is_up &&
	       world.now >= world.nodes[node].stopped_until;
}

static void restart_at(u32 node, u32 until)
{
	net_timer(NATURE, RESTART, node, until - world.now);
}

static void kill_server(u32 store, u32 until)
{
	if (!is_running(store))
		return;
	report_event(who(store), "is killed until", until);
	server_kill(store, false);
	restart_at(store, until);
}

static void crash_host(u32 store, u32 until)
{
	if (!is_running(store))
		return;
	report_event(who(store), "crashes until", until);
	server_kill(store, true);
	restart_at(store, until);
}

static void fail_many(u32 store, u32 until)
{
	u32 crash_odds = roll(3);

	for (u32 i = 0; i < world.nr_stores; i++) {
		u32 back_at = until - roll(until - world.now);

		if (!roll(8))
			continue;
		if (roll(2) < crash_odds)
			crash_host(i, back_at);
		else
			kill_server(i, back_at);
	}
}

static void stop_node(u32 node, u32 until)
{
	if (!is_running(node))
		return;
	report_event(who(node), "is stopped until", until);
	world.nodes[node].stopped_until = until;
}

static void wipe(u32 store, u32 until)
{
	if (!is_running(store) || world.nr_stores == STORES)
		return;
	report_event(who(store), "is wiped, and becomes store",
		     world.nr_stores);
	server_kill(store, true);
	world.nodes[store].is_wiped = true;
	server_create(world.nr_stores++, world.table);
}

static void fill_disk(u32 store, u32 until)
{
	report_event(who(store), "is full until", until);
	server_break_disk(store, RPC_E_NO_SPACE, until);
}

static void break_disk(u32 store, u32 until)
{
	report_event(who(store), "has I/O errors until", until);
	server_break_disk(store, RPC_E_IO, until);
}

static void cut(u32 from, u32 to, u32 until)
{
	struct node *node = &world.nodes[from];

	if (from == to)
		return;
	if (!is_cut(from, to))
		node->cut_since[to] = world.now;
	node->cut_until[to] = max_t(u32, node->cut_until[to], until);
	world.cuts_end_at = max_t(u32, world.cuts_end_at, until);
}

/* Between two sets of nodes, in one direction or in both. */
static void partition(u32 these, u32 those, u32 until)
{
	u32 directions = 1 + roll(3);

	report_trace(who(NATURE), "parts nodes %#x from %#x (%u) until %u",
		     these, those, directions, until);
	for_each_set_bit(one, these) {
		for_each_set_bit(other, those) {
			if (directions & 1)
				cut(one, other, until);
			if (directions & 2)
				cut(other, one, until);
		}
	}
}

#define ALL_NODES ((1U << NATURE) - 1)
#define ALL_MANAGERS (((1U << MANAGERS) - 1) << FIRST_MANAGER)

static void cut_link(u32 store, u32 until)
{
	partition(1U << store, 1U << roll(world.nr_stores), until);
}

static void isolate(u32 store, u32 until)
{
	partition(1U << store, ALL_NODES, until);
}

static void hide_from_managers(u32 store, u32 until)
{
	partition(1U << store, ALL_MANAGERS, until);
}

static void cut_at_random(u32 store, u32 until)
{
	u32 these = roll(ALL_NODES);

	partition(these, ALL_NODES & ~these, until);
}

/* One manager loses the metadata, and the other loses a server. */
static void split_brain(u32 store, u32 until)
{
	u32 deposed = 1U << (FIRST_MANAGER + roll(MANAGERS));

	until += LEASE_FAILOVER_MS + LEASE_EVICTION_MS;
	ends_at = max_t(u32, ends_at, until);
	partition(deposed, 1U << META, until);
	partition(ALL_MANAGERS & ~deposed, 1U << store, until);
}

static void lose_meta(u32 store, u32 until)
{
	partition(1U << META, ALL_NODES, until);
}

static void kill_manager(u32 store, u32 until)
{
	u32 node = FIRST_MANAGER + roll(MANAGERS);

	if (!is_running(node))
		return;
	report_event(who(node), "a manager is killed until", until);
	world.nodes[node].is_up = false;
	restart_at(node, until);
}

static void stop_manager(u32 store, u32 until)
{
	stop_node(FIRST_MANAGER + roll(MANAGERS), until);
}

static void move_copy(u32 store, u32 until)
{
	world.moves_wanted |= 1U << roll(world.nr_chains);
}

static const struct fault faults[] = {
	{ kill_server, true },	  { kill_server, true },
	{ crash_host, true },	  { fail_many, false },
	{ fail_many, false },	  { stop_node, true },
	{ wipe, true },		  { fill_disk, false },
	{ break_disk, false },	  { cut_link, true },
	{ isolate, true },	  { hide_from_managers, true },
	{ cut_at_random, false }, { split_brain, false },
	{ lose_meta, true },	  { kill_manager, true },
	{ stop_manager, true },	  { move_copy, true },
};

static u32 choose_time(void)
{
	static const u32 longest[] = { 20, 300, 300, 1500, 1500, 5000, 5000 };

	if (world.is_gentle)
		return 1 + roll(8000);
	return 1 + roll(roll(16) ? longest[roll(ARRAY_SIZE(longest))] : 20000);
}

/* STORES as a timer's handle: lie in wait. */
static void plan_next(void)
{
	if (nr_left)
		timer = net_timer(NATURE, FAULT, STORES, choose_time() / 2);
	else
		world.calm_at = ends_at + 500;
}

static void strike(u32 store)
{
	u32 until = world.now + choose_time();

	is_lurking = false;
	ends_at = max_t(u32, ends_at, until);
	kinds[roll(KINDS_PER_SEED)]->strike(store, until);
	nr_left--;
	plan_next();
}

void faults_tempt(u32 store)
{
	if (!is_lurking || roll(3))
		return;
	is_lurking = false;
	timer = net_timer(NATURE, FAULT,
			  roll(2) ? store : roll(world.nr_stores), roll(4));
}

void faults_receive(const struct message *message)
{
	u32 node = message->handle;

	if (message->kind == RESTART) {
		report_trace(who(node), "starts");
		if (node < STORES)
			server_start(node);
		else
			manager_start(node, false);
	} else if (message->token != timer) {
		return;
	} else if (node < STORES) {
		strike(node);
	} else {
		is_lurking = true;
		timer = net_timer(NATURE, FAULT, roll(world.nr_stores),
				  roll(AMBUSH_MS));
	}
}

void faults_start(void)
{
	for (u32 i = 0; i < KINDS_PER_SEED; i++)
		do
			kinds[i] = &faults[roll(ARRAY_SIZE(faults))];
		while (world.is_gentle && !kinds[i]->is_single);
	nr_left = world.is_gentle ? 1 : 1 + roll(8);
	ends_at = 0;
	is_lurking = false;
	world.calm_at = ~0U;
	timer = net_timer(NATURE, FAULT, STORES, 500 + roll(500));
}
