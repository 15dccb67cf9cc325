// SPDX-License-Identifier: GPL-2.0
#include "proto/chain/place.h"

#include <stdlib.h>

#include "proto/chain/rules.h"
#include "tests/unit/property.h"

#define STORES_MAX 1024
#define CHAINS_MAX 32768

static struct place_store stores[STORES_MAX];
static struct chain chains[CHAINS_MAX];
static struct place place = { .stores = stores, .chains = chains };

static void format(u32 nr_stores, u32 per_host, u32 replicas)
{
	place.replicas = replicas;
	place.nr_stores = nr_stores;
	place.nr_chains = place_default_chains(nr_stores, CHAINS_MAX);
	for (u32 i = 0; i < nr_stores; i++)
		stores[i].host = i / per_host;
	place_first(&place);
}

static u32 add_store(u32 host)
{
	stores[place.nr_stores] = (struct place_store){
		.host = host,
		.role = PLACE_IN_USE,
		.up = true,
	};
	return place.nr_stores++;
}

static u32 load_of(u32 store)
{
	u32 load = 0;

	for (u32 i = 0; i < place.nr_chains; i++)
		load += chain_find(&chains[i], store) != CHAIN_MEMBERS_MAX;
	return load;
}

static void assert_balanced(void)
{
	u32 least = ~0U, most = 0;

	for (u32 i = 0; i < place.nr_stores; i++) {
		if (stores[i].role == PLACE_IN_USE) {
			least = min_t(u32, least, load_of(i));
			most = max_t(u32, most, load_of(i));
		} else {
			assert_int_equal(load_of(i), 0);
		}
	}
	assert_in_range(most - least, 0, 1);
}

static void assert_hosts(u32 expected)
{
	for (u32 i = 0; i < place.nr_chains; i++) {
		bool used[STORES_MAX] = {};
		u32 nr = 0;

		assert_true(chain_valid(&chains[i], place.nr_stores));
		assert_int_equal(chains[i].nr_members, place.replicas);
		assert_int_equal(chain_nr_serving(&chains[i]), place.replicas);
		for (u32 j = 0; j < place.replicas; j++) {
			u32 host = stores[chains[i].members[j].store].host;

			nr += !used[host];
			used[host] = true;
		}
		assert_int_equal(nr, expected);
	}
}

/* Lets the rules take one step. Returns whether a copy was finished. */
static bool review(struct chain *chain)
{
	struct member_facts facts[CHAIN_MEMBERS_MAX];
	u32 nr_serving = chain_nr_serving(chain);

	for (u32 i = 0; i < chain->nr_members; i++) {
		bool up = stores[chain->members[i].store].up;

		facts[i] = (struct member_facts){
			.silent_ms = up ? 0 : RULES_SUCCESSION_MS,
			.heard = up,
			.synced = up,
			.may_join = up,
		};
	}
	assert_int_equal(rules_review(chain, facts, place.replicas), 0);
	assert_true(chain_valid(chain, place.nr_stores));
	return chain_nr_serving(chain) > nr_serving;
}

/* Returns how many copies were made until nothing changed any more. */
static u32 settle(void)
{
	u32 nr_copied = 0;

	for (u32 round = 0;; round++) {
		bool changed = place_next(&place);

		assert_in_range(round, 0, 2000);
		for (u32 i = 0; i < place.nr_chains; i++) {
			u32 version = chains[i].version;

			nr_copied += review(&chains[i]);
			changed |= chains[i].version != version;
		}
		if (!changed)
			return nr_copied;
	}
}

static void the_first_table_is_balanced_and_at_rest(void **state)
{
	for (u32 i = 0; i < 100; i++) {
		u32 per_host = random_in(1, 4), nr_hosts = random_edgy(1, 30);
		u32 nr = per_host * nr_hosts;
		u32 replicas = random_in(1,
					 min_t(u32, nr, LAYOUT_REPLICAS_MAX));

		format(nr, per_host, replicas);
		assert_true(place.nr_chains >= max_t(u32, 240, 16 * nr));
		assert_hosts(min_t(u32, replicas, nr_hosts));
		assert_balanced();
		for (u32 c = 0; c < place.nr_chains; c++) {
			assert_int_equal(chains[c].members[0].store, c % nr);
			assert_int_equal(chains[c].version, 1 + (replicas > 1));
		}
		assert_int_equal(place_next(&place), 0);
	}
}

static void a_thousand_stores_have_many_partners(void **state)
{
	bool is_partner[STORES_MAX] = {};
	u32 nr = 0, added;

	format(1000, 4, 3);
	assert_hosts(3);
	assert_balanced();
	for (u32 i = 0; i < place.nr_chains; i++)
		for (u32 j = 0; j < 3; j++)
			if (chain_find(&chains[i], 7) != CHAIN_MEMBERS_MAX)
				is_partner[chains[i].members[j].store] = true;
	for (u32 i = 0; i < 1000; i++)
		nr += is_partner[i];
	assert_in_range(nr, 80, 97);

	added = add_store(250);
	assert_int_equal(settle(), 47);
	assert_int_equal(load_of(added), 47);
}

static void a_fifth_store_gets_a_fifth_of_every_stretch(void **state)
{
	for (u32 replicas = 1; replicas <= 4; replicas++) {
		format(4, 1, replicas);
		add_store(4);
		assert_int_equal(place_next(&place), PLACE_MOVES_MAX);
		assert_int_equal(place_next(&place), 0);
		assert_int_equal(settle(), 48 * replicas);
		assert_balanced();
		for (u32 first = 0; first < 200; first++) {
			u32 nr = 0;

			for (u32 i = first; i < first + 40; i++)
				nr += chain_find(&chains[i], 4) < replicas;
			assert_in_range(nr, 8 * replicas - 3, 8 * replicas + 3);
		}
	}
}

static void draining_and_losing_move_little_else(void **state)
{
	for (u32 i = 0; i < 60; i++) {
		u32 nr = random_in(4, 20), replicas = random_in(1, 3);
		u32 victim = random_in(0, nr - 1), load;

		format(nr, 1, replicas);
		load = load_of(victim);
		stores[victim].up = replicas == 1 || one_in(2);
		stores[victim].role = stores[victim].up ? PLACE_DRAINING :
							  PLACE_LOST;
		assert_in_range(settle(), load, load + load / 4);
		assert_hosts(replicas);
		assert_balanced();
	}
}

static void a_wiped_store_is_refilled_with_no_detour(void **state)
{
	format(4, 4, 3);
	stores[1] = (struct place_store){ .role = PLACE_LOST };
	add_store(0);
	assert_in_range(settle(), 180, 184);
	assert_balanced();
}

static void a_store_that_is_only_down_keeps_its_chains(void **state)
{
	format(4, 1, 3);
	stores[2].up = false;
	assert_int_equal(settle(), 0);
	assert_int_equal(load_of(2), 180);
}

static void a_move_to_a_dead_store_is_undone(void **state)
{
	format(4, 1, 3);
	add_store(4);
	place_next(&place);
	for (u32 i = 0; i < place.nr_chains; i++)
		review(&chains[i]);
	assert_int_equal(load_of(4), PLACE_MOVES_MAX);
	stores[4].up = false;
	assert_int_equal(settle(), 0);
	assert_int_equal(load_of(4), 0);
	assert_hosts(3);
}

static void a_full_store_gets_nothing(void **state)
{
	format(4, 1, 2);
	stores[0].role = PLACE_DRAINING;
	stores[1].full = true;
	settle();
	assert_int_equal(load_of(0), 0);
	assert_in_range(load_of(1), 0, 120);
}

static void copies_part_when_a_host_is_added(void **state)
{
	format(4, 2, 3);
	assert_hosts(2);
	add_store(2);
	settle();
	assert_hosts(3);
	add_store(2);
	settle();
	assert_hosts(3);
	assert_balanced();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		property_test(the_first_table_is_balanced_and_at_rest),
		cmocka_unit_test(a_thousand_stores_have_many_partners),
		cmocka_unit_test(a_fifth_store_gets_a_fifth_of_every_stretch),
		property_test(draining_and_losing_move_little_else),
		cmocka_unit_test(a_wiped_store_is_refilled_with_no_detour),
		cmocka_unit_test(a_store_that_is_only_down_keeps_its_chains),
		cmocka_unit_test(a_move_to_a_dead_store_is_undone),
		cmocka_unit_test(a_full_store_gets_nothing),
		cmocka_unit_test(copies_part_when_a_host_is_added),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
