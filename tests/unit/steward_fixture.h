/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A steward with imagined servers, which sync at once. Every stored table is
 * checked: it is valid, and takes nobody out of service who has a lease.
 */
#ifndef TESTS_UNIT_STEWARD_FIXTURE_H
#define TESTS_UNIT_STEWARD_FIXTURE_H

#include "tests/unit/property.h"
#include "user/manager/order.h"
#include "user/manager/steward.h"

#define SERVERS_MAX 8
#define REPLACE_AFTER_MS 60000

struct fake_server {
	bool up;
	bool faulty;
	bool refuses_slices;
	u32 cannot_reach; /* a store, or NO_STORE */
	struct addr addr;
	u8 uuid[RPC_UUID_SIZE];
	u64 incarnation;
	u32 loss_epoch;
	struct lease lease;
	struct chain_table *slice;
	u32 nr_slices;
};

struct world {
	u64 now;
	struct steward_policy policy;
	struct steward *steward;
	struct addr listed[SERVERS_MAX];
	struct fake_server servers[SERVERS_MAX];
	struct chain_table *draft;
	bool metadata_stalls; /* drafts wait */
	bool term_lapses;
};

extern struct world world;

#define TABLE (world.steward->table)

/* The first @nr servers are up and in the table; nobody has met them. */
void world_create(u32 nr, u32 replicas);
int world_destroy(void **state);

/* A new term, with @table. */
void world_elect(struct chain_table *table);
void world_run(u32 ms);

/* Runs until the steward is idle, and every chain has all its copies. */
void world_settle(void);

void server_start(u32 server);
void server_wipe(u32 server);

/* Its index in the table, or NO_STORE. */
u32 server_store(u32 server);
u32 server_serves(u32 server);
u32 server_chains(u32 server);

int world_order(enum order_kind kind, u32 server, bool force,
		struct error *err);

#endif
