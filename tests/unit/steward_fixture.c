// SPDX-License-Identifier: GPL-2.0
#include "tests/unit/steward_fixture.h"

#include <stdio.h>
#include <uuid/uuid.h>

#include "user/chains/hosts.h"
#include "user/util/log.h"

struct world world;

void server_start(u32 server)
{
	world.servers[server].up = true;
	world.servers[server].incarnation = random_u64() | 1;
	world.servers[server].lease = (struct lease){};
}

void server_wipe(u32 server)
{
	uuid_generate_random(world.servers[server].uuid);
	world.servers[server].loss_epoch = 1;
	free(world.servers[server].slice);
	world.servers[server].slice = NULL;
	server_start(server);
}

u32 server_store(u32 server)
{
	return chain_table_find(TABLE, world.servers[server].uuid);
}

u32 server_serves(u32 server)
{
	return order_count_serving(TABLE, server_store(server));
}

u32 server_chains(u32 server)
{
	return order_count_chains(TABLE, server_store(server));
}

void world_elect(struct chain_table *table)
{
	if (world.steward)
		steward_destroy(world.steward);
	free(world.draft);
	world.draft = NULL;
	world.steward = steward_create(&world.policy, table, world.now);
}

void world_create(u32 nr, u32 replicas)
{
	struct chain_table *table = chain_table_alloc(nr, 15 * nr);
	struct place place;

	log_set_level(LOG_LEVEL_ERROR);
	world_destroy(NULL);
	world.now = 1000;
	world.policy = (struct steward_policy){ 1, REPLACE_AFTER_MS,
						world.listed, nr };
	for (u32 i = 0; i < SERVERS_MAX; i++) {
		char text[20];

		snprintf(text, sizeof(text), "192.0.2.%u", i + 1);
		assert_int_equal(addr_parse(&world.listed[i], text, 1, NULL),
				 0);
		world.servers[i].addr = world.listed[i];
		world.servers[i].cannot_reach = NO_STORE;
		server_wipe(i);
		world.servers[i].up = i < nr;
	}
	table->version = 1;
	table->replicas = replicas;
	for (u32 i = 0; i < nr; i++)
		table->stores[i] = (struct chain_store){
			.addr = world.listed[i],
			.role = STORE_IN_USE,
			.loss_epoch = 1,
		};
	assert_int_equal(hosts_prepare_place(&place, table), 0);
	place_first(&place);
	free(place.stores);
	world_elect(table);
}

int world_destroy(void **state)
{
	if (world.steward)
		steward_destroy(world.steward);
	for (u32 i = 0; i < SERVERS_MAX; i++)
		free(world.servers[i].slice);
	free(world.draft);
	world = (struct world){};
	return 0;
}

static struct chain_table *recode(const struct chain_table *table, u32 store)
{
	struct chain_table *copy;
	void *data;
	size_t len;

	assert_int_equal(chain_table_encode(table, store, &data, &len), 0);
	assert_int_equal(chain_table_decode(data, len, store == NO_STORE,
					    &copy),
			 0);
	free(data);
	return copy;
}

static void check_leases(const struct chain_table *next)
{
	for (u32 i = 0; i < SERVERS_MAX; i++) {
		const struct fake_server *server = &world.servers[i];
		u32 store = server_store(i);

		if (!lease_is_valid(&server->lease, world.now))
			continue;
		for (u32 id = 0; id < next->nr_chains; id++) {
			const struct chain *own = &server->slice->chains[id];
			const struct chain *new = &next->chains[id];

			if (chain_find(own, store) < chain_nr_serving(own))
				assert_true(chain_find(new, store) <
					    chain_nr_serving(new));
		}
	}
}

static void store_table(struct chain_table *table)
{
	assert_int_equal(table->version, TABLE->version + 1);
	check_leases(table);
	steward_adopt(world.steward, recode(table, NO_STORE), world.now);
	free(table);
}

static void report(struct rpc_heartbeat_response *answer, u32 kind, u32 subject,
		   u32 version)
{
	u32 nr = le32_to_cpu(answer->nr_reports);

	answer->reports[nr] = (struct rpc_report){ cpu_to_le16(kind),
						   cpu_to_le16(subject),
						   cpu_to_le32(version) };
	answer->nr_reports = cpu_to_le32(nr + 1);
}

static bool store_is_up(u32 store)
{
	for (u32 i = 0; i < SERVERS_MAX; i++)
		if (server_store(i) == store)
			return world.servers[i].up;
	return false;
}

static void add_reports(const struct fake_server *server, u32 store,
			struct rpc_heartbeat_response *answer)
{
	if (server->cannot_reach != NO_STORE)
		report(answer, RPC_REPORT_UNREACHABLE, server->cannot_reach, 0);
	for (u32 id = 0; server->slice && id < server->slice->nr_chains; id++) {
		const struct chain *chain = &server->slice->chains[id];
		u32 position = chain_find(chain, store);

		if (position >= chain_nr_active(chain))
			continue;
		if (server->faulty)
			report(answer, RPC_REPORT_FAULTY, id, chain->version);
		else if (chain_is_source(chain, position) &&
			 store_is_up(chain->members[position + 1].store))
			report(answer, RPC_REPORT_SYNCED, id, chain->version);
	}
}

static u64 version_of(const struct fake_server *server)
{
	return server->slice ? server->slice->version : 0;
}

static void beat(struct fake_server *server, u32 store)
{
	struct rpc_heartbeat_response answer = {
		.rsp.loss_epoch = cpu_to_le32(server->loss_epoch),
		.incarnation = cpu_to_le64(server->incarnation),
		.table_version = cpu_to_le64(version_of(server)),
		.stamp = cpu_to_le64(world.now),
	};
	struct rpc_heartbeat heartbeat;

	steward_heartbeat(world.steward, store, world.now, &heartbeat);
	if (heartbeat.flags)
		lease_give_up(&server->lease, world.now);
	else if (heartbeat.incarnation == answer.incarnation &&
		 le64_to_cpu(heartbeat.table_version) <= version_of(server))
		lease_take(&server->lease, world.now,
			   le64_to_cpu(heartbeat.lease_stamp));
	add_reports(server, store, &answer);
	steward_hear(world.steward, store, world.now, &heartbeat, &answer);
}

static void push(struct fake_server *server, u32 store)
{
	if (!steward_owes_slice(world.steward, store))
		return;
	assert_true(TABLE->version > version_of(server));
	steward_slice_answered(world.steward, store, TABLE->version,
			       server->refuses_slices ? RPC_E_IO : RPC_OK,
			       world.now);
	if (server->refuses_slices)
		return;
	free(server->slice);
	server->slice = recode(TABLE, store);
	server->nr_slices++;
	for (u32 id = 0; id < TABLE->nr_chains; id++) {
		const struct chain *chain = &server->slice->chains[id];

		if (chain_find(chain, store) >= chain_nr_active(chain))
			continue;
		for (u32 i = 0; i < chain_nr_active(chain); i++)
			assert_false(uuid_is_null(
				TABLE->stores[chain->members[i].store].uuid));
	}
}

static void visit(u32 index)
{
	struct fake_server *server = &world.servers[index];
	u32 store = server_store(index);
	struct sighting sighting = {
		.addr = server->addr,
		.table_version = version_of(server),
		.at = world.now,
	};

	if (!server->up)
		return;
	uuid_copy(sighting.uuid, server->uuid);
	if (store == NO_STORE || !store_is_present(&TABLE->stores[store]) ||
	    !addr_equal(&TABLE->stores[store].addr, &server->addr)) {
		steward_sight(world.steward, &sighting);
		return;
	}
	beat(server, store);
	push(server, store);
}

void world_run(u32 ms)
{
	for (u64 end = world.now + ms; world.now < end;) {
		world.now += LEASE_HEARTBEAT_MS;
		if (!world.term_lapses)
			world.steward->term_ends = world.now + LEASE_TERM_MS;
		steward_tick(world.steward, world.now);
		if (world.draft && !world.metadata_stalls) {
			store_table(world.draft);
			world.draft = NULL;
			steward_end_draft(world.steward);
		} else if (!world.draft) {
			world.draft = steward_draft(world.steward, world.now);
		}
		for (u32 i = 0; i < SERVERS_MAX; i++)
			visit(i);
	}
}

static bool is_whole(void)
{
	for (u32 i = 0; i < TABLE->nr_chains; i++)
		if (TABLE->chains[i].nr_members != TABLE->replicas ||
		    chain_nr_serving(&TABLE->chains[i]) != TABLE->replicas)
			return false;
	return world.steward->idle;
}

void world_settle(void)
{
	u64 deadline = world.now + 5 * REPLACE_AFTER_MS;

	world_run(1000);
	while (!is_whole()) {
		assert_true(world.now < deadline);
		world_run(LEASE_HEARTBEAT_MS);
	}
}

int world_order(enum order_kind kind, u32 server, bool force, struct error *err)
{
	struct chain_table *table = chain_table_copy(TABLE,
						     TABLE->nr_stores + 1);
	struct order order = {
		.kind = kind,
		.force = force,
		.addr = world.servers[server].addr,
		.incarnation = world.servers[server].incarnation,
		.loss_epoch = world.servers[server].loss_epoch,
	};
	int ret;

	table->nr_stores--;
	table->version++;
	if (kind == ORDER_ADD)
		uuid_copy(order.uuid, world.servers[server].uuid);
	ret = order_apply(&order, table, err);
	if (ret) {
		free(table);
		return ret;
	}
	store_table(table);
	free(world.draft);
	world.draft = NULL;
	steward_end_draft(world.steward);
	return 0;
}
