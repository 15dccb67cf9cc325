// SPDX-License-Identifier: GPL-2.0
#include <uuid/uuid.h>

#include "tests/unit/steward_fixture.h"
#include "user/servers/recover.h"

static void start(u32 nr, u32 replicas)
{
	world_create(nr, replicas);
	world_settle();
	world_run(1000);
}

static bool has_lease(u32 server)
{
	return lease_is_valid(&world.servers[server].lease, world.now);
}

static void order(enum order_kind kind, u32 server)
{
	struct error err;

	if (world_order(kind, server, false, &err))
		fail_msg("%s", err.text);
}

static void assert_refused(enum order_kind kind, u32 server, const char *text)
{
	struct error err;

	assert_true(world_order(kind, server, false, &err) < 0);
	assert_contains(err.text, text);
}

static void a_first_run_changes_no_chain_and_gets_one_slice(void **state)
{
	start(4, 3);
	world_run(20000);
	for (u32 i = 0; i < 4; i++) {
		assert_int_equal(server_store(i), i);
		assert_int_equal(world.servers[i].nr_slices, 1);
		assert_true(has_lease(i));
	}
	for (u32 i = 0; i < TABLE->nr_chains; i++)
		assert_int_equal(TABLE->chains[i].version, 2);
}

static void a_lone_store_keeps_the_epoch_that_it_has_told(void **state)
{
	world_create(2, 1);
	world.servers[1].loss_epoch = 4;
	world_settle();
	assert_int_equal(TABLE->chains[0].loss_epoch, 1);
	assert_int_equal(TABLE->chains[1].loss_epoch, 4);
}

static void a_server_that_is_down_at_first_blocks_nobody(void **state)
{
	world_create(4, 3);
	world.servers[2].up = false;
	world_run(6000);
	assert_int_equal(order_count_serving(TABLE, 2), 0);
	assert_true(has_lease(0) && has_lease(1) && has_lease(3));
	server_start(2);
	world_settle();
	assert_int_equal(server_serves(2), 45);
}

static void a_silent_server_is_evicted_and_comes_back(void **state)
{
	start(4, 3);
	world.servers[1].up = false;
	world_run(2750);
	assert_int_equal(server_serves(1), 45);
	world_run(750);
	assert_int_equal(server_serves(1), 0);
	world_run(REPLACE_AFTER_MS / 2);
	assert_int_equal(server_chains(1), 45);
	world.servers[1].up = true;
	world_settle();
	assert_int_equal(server_serves(1), 45);
}

static void a_lost_server_is_replaced(void **state)
{
	start(5, 3);
	world.servers[1].up = false;
	world_run(REPLACE_AFTER_MS);
	world_settle();
	assert_int_equal(server_chains(1), 0);
}

static void a_stalled_eviction_lets_no_lease_through(void **state)
{
	start(4, 3);
	world.servers[1].up = false;
	world.metadata_stalls = true;
	world_run(4000);
	assert_non_null(world.draft);
	world.servers[1].up = true;
	world_run(2000);
	assert_false(has_lease(1));
	assert_true(has_lease(0));
	world.metadata_stalls = false;
	world_settle();
}

static void leases_end_with_the_term(void **state)
{
	start(4, 3);
	world.term_lapses = true;
	world_run(LEASE_TERM_MS + LEASE_MS);
	assert_false(has_lease(0));
}

/* Either way, one server is heard a second before the others. */
static void our_own_trouble_evicts_nobody(void **state)
{
	for (int paused = 0; paused <= 1; paused++) {
		u64 version;

		start(4, 3);
		version = TABLE->version;
		for (u32 i = 0; i < 4; i++)
			world.servers[i].up = false;
		if (paused)
			world.now += 2 * REPLACE_AFTER_MS;
		else
			world_run(10000);
		world.servers[0].up = true;
		world_run(paused ? 2250 : 1000);
		for (u32 i = 0; i < 4; i++)
			world.servers[i].up = true;
		world_run(5000);
		assert_int_equal(TABLE->version, version);
	}
}

static void an_outage_of_all_replaces_nobody(void **state)
{
	start(6, 3);
	for (u32 i = 0; i < 6; i++)
		world.servers[i].up = false;
	world_run(2 * REPLACE_AFTER_MS);
	for (u32 i = 0; i < 4; i++)
		server_start(i);
	world_run(REPLACE_AFTER_MS / 2);
	assert_int_equal(server_chains(4), 45);
	assert_int_equal(server_chains(5), 45);
}

static void a_faulty_server_is_tried_ever_more_seldom(void **state)
{
	u32 nr_slices;

	start(3, 3);
	world.servers[1].faulty = true;
	world_run(60000);
	nr_slices = world.servers[1].nr_slices;
	world_run(60000);
	assert_in_range(world.servers[1].nr_slices - nr_slices, 2, 8);
	assert_int_equal(server_serves(1), 0);
	world.servers[1].faulty = false;
	world_settle();
}

static void a_server_that_takes_no_slice_is_evicted(void **state)
{
	start(4, 3);
	world.servers[1].refuses_slices = true;
	server_start(0);
	world_run(10000);
	assert_int_equal(server_serves(1), 0);
	assert_int_equal(server_serves(0), 45);
}

static void nobody_is_readmitted_where_it_cannot_be_reached(void **state)
{
	u64 version;

	start(2, 2);
	world.servers[0].cannot_reach = 1;
	world_run(5000);
	assert_int_equal(server_serves(1), 15);
	version = TABLE->version;
	world_run(40000);
	assert_int_equal(TABLE->version, version);
	world.servers[0].cannot_reach = NO_STORE;
	world_settle();
}

static void a_wiped_server_gets_a_new_entry(void **state)
{
	start(4, 3);
	server_wipe(2);
	world_settle();
	assert_int_equal(server_store(2), 4);
	assert_int_equal(TABLE->stores[2].role, STORE_FREE);
	assert_int_equal(server_serves(2), 45);
}

static void a_last_copy_waits_for_its_own_directory(void **state)
{
	struct fake_server original;

	start(2, 1);
	original = world.servers[1];
	original.slice = NULL;
	server_wipe(1);
	world_run(2 * REPLACE_AFTER_MS);
	assert_int_equal(TABLE->stores[1].role, STORE_GONE);
	assert_int_equal(order_count_serving(TABLE, 1), 15);
	assert_int_equal(server_chains(1), 0);

	free(world.servers[1].slice);
	world.servers[1] = original;
	server_start(1);
	world_settle();
	assert_int_equal(TABLE->stores[1].role, STORE_IN_USE);
	assert_int_equal(TABLE->stores[2].role, STORE_FREE);
}

static void wrong_directories_get_nothing_while_a_chain_is_dead(void **state)
{
	start(3, 2);
	server_wipe(0);
	server_wipe(1);
	world_run(2 * REPLACE_AFTER_MS);
	assert_int_equal(server_chains(0) + server_chains(1), 0);
	assert_refused(ORDER_REMOVE, 0, "give the uuid");
}

static void a_store_is_followed_but_its_twin_is_not(void **state)
{
	start(4, 3);
	uuid_copy(world.servers[5].uuid, world.servers[1].uuid);
	world.servers[5].up = true;
	world_run(10000);
	assert_true(addr_equal(&TABLE->stores[1].addr, &world.listed[1]));
	server_wipe(1);
	world.servers[1].up = false;
	world_run(4000);
	world_settle();
	assert_true(addr_equal(&TABLE->stores[1].addr, &world.listed[5]));
	assert_int_equal(server_serves(5), 45);
}

static void servers_come_and_go_by_order(void **state)
{
	for (u32 replicas = 1; replicas <= 3; replicas++) {
		start(4, replicas);
		server_start(4);
		order(ORDER_ADD, 4);
		world_settle();
		assert_int_equal(server_serves(4), 12 * replicas);
		order(ORDER_DRAIN, 0);
		world_settle();
		assert_int_equal(server_chains(0), 0);
		assert_int_equal(world.servers[0].slice->version,
				 TABLE->version);
		order(ORDER_REMOVE, 0);
		world_run(5000);
		assert_int_equal(server_store(0), NO_STORE);
	}
}

static void orders_that_lose_copies_are_refused(void **state)
{
	start(2, 1);
	assert_refused(ORDER_REMOVE, 0, "last usable copy of 15 chains");
	assert_refused(ORDER_DRAIN, 5, "no server of this cluster");
	order(ORDER_DRAIN, 0);
	assert_refused(ORDER_DRAIN, 1, "would leave 0 servers for 1 copy");

	start(3, 3);
	assert_refused(ORDER_REMOVE, 0, "would leave 2 servers for 3 copies");
	server_wipe(0);
	assert_refused(ORDER_ADD, 0, "another store there");
	uuid_copy(world.servers[4].uuid, world.servers[1].uuid);
	assert_refused(ORDER_ADD, 4, "in the cluster already");
}

static void a_removed_server_that_runs_on_stays_out(void **state)
{
	start(4, 3);
	order(ORDER_REMOVE, 3);
	world_settle();
	assert_int_equal(server_store(3), NO_STORE);
}

static int recover(struct chain_table **merged, struct error *err)
{
	struct sounding soundings[SERVERS_MAX] = {};

	for (u32 i = 0; i < SERVERS_MAX; i++) {
		const struct fake_server *server = &world.servers[i];

		soundings[i].addr = server->addr;
		soundings[i].error = server->up ? 0 : -EHOSTDOWN;
		if (!server->up)
			continue;
		uuid_copy(soundings[i].uuid, server->uuid);
		soundings[i].slice = server->slice;
	}
	return recover_merge(TABLE, soundings, SERVERS_MAX, merged, err);
}

static void an_old_table_is_given_to_nobody_and_recovered(void **state)
{
	for (u32 replicas = 1; replicas <= 3; replicas++) {
		struct chain_table *old, *latest, *merged;
		struct error err;

		start(4, replicas);
		assert_int_equal(recover(&merged, &err), 0);
		assert_null(merged);
		old = chain_table_copy(TABLE, TABLE->nr_stores);
		server_start(4);
		order(ORDER_ADD, 4);
		world_settle();
		latest = chain_table_copy(TABLE, TABLE->nr_stores);

		world_elect(old);
		server_start(0);
		world_run(30000);
		assert_ptr_equal(TABLE, old);
		assert_false(has_lease(1));
		world.servers[4].up = false;
		assert_int_equal(recover(&merged, &err), -EHOSTDOWN);
		world.servers[4].up = true;
		assert_int_equal(recover(&merged, &err), 0);
		assert_true(merged->version > latest->version);
		for (u32 i = 0; i < latest->nr_chains; i++)
			assert_int_equal(merged->chains[i].version,
					 latest->chains[i].version);
		free(latest);
		steward_adopt(world.steward, merged, world.now);
		world_settle();
		assert_int_equal(server_serves(4), 12 * replicas);
	}
}

static void upset_something(void)
{
	u32 index = random_in(0, 4);
	struct fake_server *server = &world.servers[index];

	switch (random_in(0, 7)) {
	case 0:
		server->up = !server->up;
		break;
	case 1:
		server->loss_epoch += one_in(2);
		server_start(index);
		break;
	case 2:
		server->faulty = one_in(2);
		break;
	case 3:
		server->cannot_reach = one_in(2) ? NO_STORE : random_in(0, 4);
		break;
	case 4:
		world.metadata_stalls = one_in(2);
		break;
	case 5:
		world_elect(chain_table_copy(TABLE, TABLE->nr_stores));
		break;
	case 6:
		world.now += random_in(0, 5000);
		break;
	default:
		world_order(one_in(2) ? ORDER_ADD : ORDER_DRAIN, index, false,
			    NULL);
	}
}

static void any_upset_ends_with_all_copies(void **state)
{
	for (u32 i = 0; i < 30; i++) {
		start(5, random_in(1, 4));
		for (u32 j = 0; j < 40; j++) {
			upset_something();
			world_run(random_in(0, 4000));
		}
		world.metadata_stalls = false;
		for (u32 j = 0; j < 5; j++) {
			world.servers[j].up = true;
			world.servers[j].faulty = false;
			world.servers[j].cannot_reach = NO_STORE;
		}
		world_settle();
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		property_test(a_first_run_changes_no_chain_and_gets_one_slice),
		property_test(a_lone_store_keeps_the_epoch_that_it_has_told),
		property_test(a_server_that_is_down_at_first_blocks_nobody),
		property_test(a_silent_server_is_evicted_and_comes_back),
		property_test(a_lost_server_is_replaced),
		property_test(a_stalled_eviction_lets_no_lease_through),
		property_test(leases_end_with_the_term),
		property_test(our_own_trouble_evicts_nobody),
		property_test(an_outage_of_all_replaces_nobody),
		property_test(a_faulty_server_is_tried_ever_more_seldom),
		property_test(a_server_that_takes_no_slice_is_evicted),
		property_test(nobody_is_readmitted_where_it_cannot_be_reached),
		property_test(a_wiped_server_gets_a_new_entry),
		property_test(a_last_copy_waits_for_its_own_directory),
		property_test(
			wrong_directories_get_nothing_while_a_chain_is_dead),
		property_test(a_store_is_followed_but_its_twin_is_not),
		property_test(servers_come_and_go_by_order),
		property_test(orders_that_lose_copies_are_refused),
		property_test(a_removed_server_that_runs_on_stays_out),
		property_test(an_old_table_is_given_to_nobody_and_recovered),
		property_test(any_upset_ends_with_all_copies),
	};

	return cmocka_run_group_tests(tests, NULL, world_destroy);
}
