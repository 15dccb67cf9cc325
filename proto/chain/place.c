// SPDX-License-Identifier: GPL-2.0
/*
 * A chain always has as many members that stay as there are replicas, and at
 * most one that is leaving. A store's load counts the chains that it stays in.
 */
#include "proto/chain/place.h"

#include "proto/chain/rules.h"

#define CHAINS_PER_STORE 16U
#define CHAINS_LEAST 240U

/* The best of so many stores is as good as the best of all. */
#define SAMPLE 64U

#define NOBODY CHAIN_MEMBERS_MAX
#define NO_STORE LAYOUT_STORES_MAX

struct plan {
	struct place place;
	u32 nr_targets; /* listed in the stores' @target */
	u32 nr_hosts; /* of the targets */
	u32 share_down; /* the mean load, rounded */
	u32 share_up;
	u32 nr_changed;
	bool waiting; /* a move is due, and cannot start yet */
	u64 random;
};

u32 place_default_chains(u32 nr_stores, u32 most)
{
	u32 each = max_t(u32, CHAINS_PER_STORE,
			 DIV_ROUND_UP(CHAINS_LEAST, nr_stores));

	return min_t(u32, each, most / nr_stores) * nr_stores;
}

static u32 plan_random(struct plan *plan, u32 below)
{
	plan->random = plan->random * 6364136223846793005ULL + 1;
	return (plan->random >> 32) * below >> 32;
}

static bool have_common_factor(u32 a, u32 b)
{
	while (b) {
		u32 rest = a % b;

		a = b;
		b = rest;
	}
	return a > 1;
}

/* Steps of this size visit all of @nr, and any run of them is evenly spread. */
static u32 golden_step(u32 nr)
{
	u32 step = nr * 40503ULL >> 16;

	while (have_common_factor(nr, step))
		step++;
	return step;
}

/* Lists the stores that can take a copy and have less than @load. */
static void plan_list_targets(struct plan *plan, u32 load)
{
	struct place_store *stores = plan->place.stores;

	plan->nr_targets = 0;
	plan->nr_hosts = 0;
	for (u32 i = 0; i < plan->place.nr_stores; i++)
		stores[i].names_host = false;
	for (u32 i = 0; i < plan->place.nr_stores; i++) {
		u32 at;

		if (stores[i].role != PLACE_IN_USE || !stores[i].up ||
		    stores[i].full || stores[i].load >= load)
			continue;
		at = plan_random(plan, plan->nr_targets + 1);
		stores[plan->nr_targets++].target = stores[at].target;
		stores[at].target = i;
		plan->nr_hosts += !stores[stores[i].host].names_host;
		stores[stores[i].host].names_host = true;
	}
}

/* How many members, but the one at @except, are on the host of @store. */
static u32 plan_neighbours(const struct plan *plan, const struct chain *chain,
			   u32 except, u32 store)
{
	const struct place_store *stores = plan->place.stores;
	u32 nr = 0;

	for (u32 i = 0; i < chain->nr_members; i++)
		nr += i != except && stores[chain->members[i].store].host ==
					     stores[store].host;
	return nr;
}

/* Whether some target is on a host that no member but @except is on. */
static bool plan_has_spare_host(const struct plan *plan,
				const struct chain *chain, u32 except)
{
	const struct place_store *stores = plan->place.stores;
	u32 nr_used = 0;

	for (u32 i = 0; i < chain->nr_members; i++) {
		u32 host = stores[chain->members[i].store].host;
		bool counts = i != except && stores[host].names_host;

		for (u32 j = 0; counts && j < i; j++)
			counts = j == except ||
				 stores[chain->members[j].store].host != host;
		nr_used += counts;
	}
	return nr_used < plan->nr_hosts;
}

/* The best target to take the place of the member at @position, or NO_STORE. */
static u32 plan_pick(struct plan *plan, const struct chain *chain, u32 position)
{
	const struct place_store *stores = plan->place.stores;
	bool has_spare_host = plan_has_spare_host(plan, chain, position);
	u32 start = plan_random(plan, plan->nr_targets), best = NO_STORE;
	u64 least = ~0ULL;

	for (u32 i = 0; i < plan->nr_targets; i++) {
		u32 store = stores[(start + i) % plan->nr_targets].target;
		u64 cost;

		if (i >= SAMPLE && !(has_spare_host && least >> 48))
			break;
		if (chain_find(chain, store) != NOBODY)
			continue;
		cost = (u64)plan_neighbours(plan, chain, position, store)
			       << 48 |
		       (u64)stores[store].load << 24 |
		       (stores[store].moves >= PLACE_MOVES_MAX) << 16 |
		       plan_random(plan, 1U << 16);
		if (cost < least) {
			least = cost;
			best = store;
		}
	}
	return best;
}

static void plan_join(struct plan *plan, struct chain *chain, u32 store)
{
	chain->members[chain->nr_members++].store = store;
	plan->place.stores[store].load++;
}

/* Gives the place of a follower to a store with less load, if that is as safe. */
static bool plan_even_out(struct plan *plan, struct chain *chain, u32 position)
{
	struct place_store *stores = plan->place.stores;
	u32 from = chain->members[position].store;
	u32 to = plan_pick(plan, chain, position);

	if (to == NO_STORE || stores[to].load + 1 >= stores[from].load ||
	    plan_neighbours(plan, chain, position, to) >
		    plan_neighbours(plan, chain, position, from))
		return false;
	chain->members[position].store = to;
	stores[from].load--;
	stores[to].load++;
	return true;
}

static u32 plan_highest_load(const struct plan *plan)
{
	u32 highest = 0;

	for (u32 i = 0; i < plan->place.nr_stores; i++)
		if (plan->place.stores[i].role == PLACE_IN_USE)
			highest = max_t(u32, highest,
					plan->place.stores[i].load);
	return highest;
}

/* Leaves place_next() nothing to balance. */
static void plan_even_out_all(struct plan *plan)
{
	const struct place *place = &plan->place;
	bool changed;

	do {
		changed = false;
		plan_list_targets(plan, plan_highest_load(plan) - 1);
		for (u32 i = 0; plan->nr_targets && i < place->nr_chains; i++)
			for (u32 j = 1; j < place->replicas; j++)
				changed |= plan_even_out(plan,
							 &place->chains[i], j);
	} while (changed);
}

void place_first(const struct place *place)
{
	struct plan plan = { .place = *place };

	for (u32 i = 0; i < place->nr_stores; i++)
		place->stores[i] = (struct place_store){
			.host = place->stores[i].host,
			.role = PLACE_IN_USE,
			.up = true,
		};
	for (u32 i = 0; i < place->nr_chains; i++) {
		place->chains[i] = (struct chain){
			.version = CHAIN_VERSION_SOLE + (place->replicas > 1),
			.loss_epoch = 1,
		};
		plan_join(&plan, &place->chains[i], i % place->nr_stores);
	}
	for (u32 i = 0; i < place->nr_chains; i++) {
		struct chain *chain = &place->chains[i];

		/* In a new order, so that partners vary. */
		if (!(i % place->nr_stores))
			plan_list_targets(&plan, ~0U);
		while (chain->nr_members < place->replicas)
			plan_join(&plan, chain,
				  plan_pick(&plan, chain, NOBODY));
	}
	plan_even_out_all(&plan);
}

static struct place_store *plan_member(const struct plan *plan,
				       const struct chain *chain, u32 position)
{
	return &plan->place.stores[chain->members[position].store];
}

static struct place_store *plan_source(const struct plan *plan,
				       const struct chain *chain)
{
	return plan_member(plan, chain, chain_nr_serving(chain) - 1);
}

static u32 find_leaver(const struct chain *chain)
{
	for (u32 i = 0; i < chain->nr_members; i++)
		if (chain->members[i].leaving)
			return i;
	return NOBODY;
}

/* A move has a member to spare, so one that has failed goes at once. */
static void plan_undo(struct plan *plan, struct chain *chain)
{
	u32 leaver = find_leaver(chain);

	if (leaver == NOBODY)
		return;
	if (rules_drop(chain, leaver)) {
		plan->nr_changed++;
		return;
	}
	for (u32 i = chain->nr_members; i-- > chain_nr_active(chain);) {
		if (!plan_member(plan, chain, i)->up) {
			rules_drop(chain, i);
			rules_set_leaving(chain, leaver, false);
			plan->nr_changed++;
			return;
		}
	}
}

/* A lost member is replaced once it has been evicted, which takes another. */
static bool plan_awaits_eviction(const struct plan *plan,
				 const struct chain *chain)
{
	bool has_lost = false, has_up = false;

	for (u32 i = 0; i < chain_nr_serving(chain); i++) {
		has_lost |= plan_member(plan, chain, i)->role == PLACE_LOST;
		has_up |= plan_member(plan, chain, i)->up;
	}
	return has_lost && has_up;
}

static void plan_count(struct plan *plan, const struct chain *chain)
{
	plan->waiting |= plan_awaits_eviction(plan, chain);
	for (u32 i = 0; i < chain->nr_members; i++) {
		struct place_store *store = plan_member(plan, chain, i);

		store->load += !chain->members[i].leaving;
		if (chain->members[i].state != CHAIN_SERVING && store->up) {
			store->moves++;
			plan_source(plan, chain)->moves++;
		}
	}
}

static void plan_find_share(struct plan *plan)
{
	u32 nr = 0, sum = 0;

	for (u32 i = 0; i < plan->place.nr_stores; i++) {
		if (plan->place.stores[i].role == PLACE_IN_USE) {
			sum += plan->place.stores[i].load;
			nr++;
		}
	}
	plan->share_down = nr ? sum / nr : 0;
	plan->share_up = nr ? DIV_ROUND_UP(sum, nr) : 0;
}

/* Waits for a busy target, or the copy would have to move a second time. */
static void plan_move(struct plan *plan, struct chain *chain, u32 position,
		      u32 to)
{
	struct place_store *source = plan_source(plan, chain), *target;

	if (to == NO_STORE || !source->up)
		return;
	target = &plan->place.stores[to];
	if (source->moves >= PLACE_MOVES_MAX ||
	    target->moves >= PLACE_MOVES_MAX) {
		plan->waiting = true;
		return;
	}
	plan_member(plan, chain, position)->load--;
	if (!rules_drop(chain, position))
		rules_set_leaving(chain, position, true);
	rules_add(chain, to);
	target->load++;
	target->moves++;
	source->moves++;
	plan->nr_changed++;
}

static void plan_replace(struct plan *plan, struct chain *chain)
{
	for (u32 i = chain_nr_active(chain); i < chain->nr_members; i++) {
		const struct place_store *store = plan_member(plan, chain, i);

		if (store->role != PLACE_IN_USE && !store->up) {
			plan_move(plan, chain, i, plan_pick(plan, chain, i));
			return;
		}
	}
}

static void plan_replace_last(struct plan *plan, struct chain *chain)
{
	if (chain_nr_active(chain) == 1)
		plan_replace(plan, chain);
}

static bool plan_is_at_rest(const struct plan *plan, const struct chain *chain)
{
	if (chain->nr_members != plan->place.replicas ||
	    chain_nr_serving(chain) != chain->nr_members)
		return false;
	for (u32 i = 0; i < chain->nr_members; i++)
		if (!plan_member(plan, chain, i)->up)
			return false;
	return true;
}

static void plan_drain(struct plan *plan, struct chain *chain)
{
	for (u32 i = 0; i < chain->nr_members; i++)
		if (plan_member(plan, chain, i)->role == PLACE_DRAINING &&
		    plan_is_at_rest(plan, chain))
			plan_move(plan, chain, i, plan_pick(plan, chain, i));
}

/* Parts two copies that share a host, once there is another. */
static void plan_spread(struct plan *plan, struct chain *chain)
{
	u32 most = 0, position = NOBODY;

	if (!plan_is_at_rest(plan, chain) ||
	    !plan_has_spare_host(plan, chain, NOBODY))
		return;
	for (u32 i = 0; i < chain->nr_members; i++) {
		if (plan_neighbours(plan, chain, i, chain->members[i].store) &&
		    plan_member(plan, chain, i)->load > most) {
			most = plan_member(plan, chain, i)->load;
			position = i;
		}
	}
	if (position != NOBODY)
		plan_move(plan, chain, position,
			  plan_pick(plan, chain, position));
}

/* From the member with the most load, above @above, to a store below @below. */
static void plan_balance(struct plan *plan, struct chain *chain, u32 above,
			 u32 below)
{
	const struct place_store *stores = plan->place.stores;
	u32 position = NOBODY, target = NO_STORE;

	if (!plan_is_at_rest(plan, chain))
		return;
	for (u32 i = 0; i < chain->nr_members; i++) {
		u32 from = chain->members[i].store, to;

		if (stores[from].load <= above)
			continue;
		to = plan_pick(plan, chain, i);
		if (to == NO_STORE || stores[to].load >= below ||
		    stores[to].load + 1 >= stores[from].load ||
		    plan_neighbours(plan, chain, i, to) >
			    plan_neighbours(plan, chain, i, from))
			continue;
		above = stores[from].load;
		position = i;
		target = to;
	}
	plan_move(plan, chain, position, target);
}

static void plan_balance_to_share(struct plan *plan, struct chain *chain)
{
	plan_balance(plan, chain, plan->share_up, plan->share_down);
}

/* What rounding leaves, and hosts of unequal size. */
static void plan_balance_rest(struct plan *plan, struct chain *chain)
{
	plan_balance(plan, chain, 0, ~0U);
}

/*
 * Takes @step on each chain, for targets below @load. A file's stripes are
 * consecutive chains, so the first to move are far apart. Returns whether
 * anything moves, or waits to.
 */
static bool plan_pass(struct plan *plan, u32 load,
		      void (*step)(struct plan *plan, struct chain *chain))
{
	u32 nr = plan->place.nr_chains, stride = golden_step(nr);
	u32 before = plan->nr_changed;

	plan_list_targets(plan, load);
	for (u32 i = 0, at = 0; plan->nr_targets && i < nr; i++) {
		step(plan, &plan->place.chains[at]);
		at = (at + stride) % nr;
	}
	return plan->waiting || plan->nr_changed != before;
}

u32 place_next(const struct place *place)
{
	struct plan plan = { .place = *place };
	bool busy;

	for (u32 i = 0; i < place->nr_stores; i++) {
		place->stores[i].load = 0;
		place->stores[i].moves = 0;
	}
	for (u32 i = 0; i < place->nr_chains; i++) {
		plan_undo(&plan, &place->chains[i]);
		plan_count(&plan, &place->chains[i]);
	}
	plan_find_share(&plan);

	busy = plan_pass(&plan, ~0U, plan_replace_last);
	busy |= plan_pass(&plan, ~0U, plan_replace);
	if (!busy && !plan_pass(&plan, ~0U, plan_drain) &&
	    !plan_pass(&plan, ~0U, plan_spread) &&
	    !plan_pass(&plan, plan.share_down, plan_balance_to_share))
		plan_pass(&plan, max_t(u32, plan_highest_load(&plan), 1) - 1,
			  plan_balance_rest);
	return plan.nr_changed;
}
