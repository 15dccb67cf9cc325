// SPDX-License-Identifier: GPL-2.0
/*
 * A cluster of 1,000 servers on paper: how evenly it holds its files through
 * growth and loss, and what its table and its connections cost a client.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "proto/chain/place.h"
#include "proto/chain/rules.h"
#include "tests/model/report.h"
#include "tests/model/simulation.h"
#include "tests/unit/property.h"
#include "user/chains/table.h"
#include "user/config/config.h"
#include "user/meta/records.h"

#define SERVERS 1000U
#define SERVERS_PER_HOST 4U
#define SERVERS_ADDED 100U
#define SERVERS_DRAINED 40U
#define HOSTS_LOST 2U
#define REPLICAS 3U

#define MOUNTS 100U
#define FILES_PER_MOUNT 10000U
#define SIZE_SHIFT_MIN 12
#define SIZE_SHIFT_MAX 34

#define IMBALANCE_MAX 0.10
#define ROUNDS_MAX 1000

/* The defaults, and what the test memory.idle_connection measures. */
#define STRIPES 16U
#define CONNECTIONS_PER_SERVER 4U
#define CONNECTION_MIB 3.4

#define KIB 1024.0
#define MIB (KIB * KIB)

static const char *const flaw_names[] = { "none", "never-moves" };

static struct place_store stores[SERVERS + SERVERS_ADDED];
static struct chain chains[CONFIG_CHAINS_MAX];
static u64 chain_bytes[CONFIG_CHAINS_MAX];
static struct place place;
static bool never_moves;

static void add_file(const struct layout *layout, u64 size)
{
	u64 round = (u64)layout->nr_stripes << layout->chunk_shift;
	struct layout_extent extent;

	for (u32 i = 0; i < layout->nr_stripes; i++)
		chain_bytes[layout->chains[i]] += size / round
						  << layout->chunk_shift;
	for (u64 pos = size - size % round; pos < size; pos += extent.len) {
		layout_map(layout, pos, size - pos, &extent);
		chain_bytes[extent.chain] += extent.len;
	}
}

/* With inode numbers in hand, the allocator needs no metadata store. */
static void mount(struct meta *meta)
{
	*meta = (struct meta){
		.cluster.nr_chains = place.nr_chains,
		.chunk_shift = LAYOUT_CHUNK_SHIFT_DEFAULT,
		.nr_stripes = STRIPES,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.end_ino = META_INO_MAX,
		.next_chain = random_in(0, place.nr_chains - 1),
	};
}

static void create_file(struct meta *meta, struct layout *layout)
{
	struct meta_inode inode = { .mode = S_IFREG };

	require(!inode_allocate(meta, &inode), "mount", "no inode");
	*layout = inode.layout;
}

static void write_files(void)
{
	struct layout layout;
	struct meta meta;

	memset(chain_bytes, 0, sizeof(chain_bytes));
	for (u32 i = 0; i < MOUNTS; i++) {
		mount(&meta);
		for (u32 file = 0; file < FILES_PER_MOUNT; file++) {
			u32 shift = random_in(SIZE_SHIFT_MIN,
					      SIZE_SHIFT_MAX - 1);

			create_file(&meta, &layout);
			add_file(&layout,
				 random_in(1ULL << shift, 2ULL << shift));
		}
	}
}

/* One step of the rules. Returns the bytes of a copy that it has finished. */
static u64 review(u32 index)
{
	struct member_facts facts[CHAIN_MEMBERS_MAX];
	struct chain *chain = &chains[index];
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
	rules_review(chain, facts, REPLICAS);
	return chain_nr_serving(chain) > nr_serving ? chain_bytes[index] : 0;
}

/* Returns the bytes that were copied until nothing changed any more. */
static u64 settle(void)
{
	bool changed = !never_moves;
	u64 copied = 0;

	for (u32 round = 0; changed; round++) {
		require(round < ROUNDS_MAX, "manager", "the moves never end");
		changed = place_next(&place);
		for (u32 i = 0; i < place.nr_chains; i++) {
			u32 version = chains[i].version;

			copied += review(i);
			changed |= chains[i].version != version;
		}
	}
	return copied;
}

static void check_chain(const struct chain *chain)
{
	require(chain_valid(chain, place.nr_stores) &&
			chain->nr_members == REPLICAS &&
			chain_nr_serving(chain) == REPLICAS,
		"manager", "a chain lacks copies");
	for (u32 i = 0; i < REPLICAS; i++) {
		const struct place_store *store =
			&stores[chain->members[i].store];

		require(store->role == PLACE_IN_USE, "manager",
			"a copy stays on a server that has left");
		for (u32 j = 0; j < i; j++)
			require(stores[chain->members[j].store].host !=
					store->host,
				"manager", "two copies share a host");
	}
}

static void check_balance(const char *when)
{
	u64 bytes[ARRAY_SIZE(stores)] = {}, copied = settle();
	double total = 0, least = INFINITY, most = 0, mean;
	u32 nr_in_use = 0;

	for (u32 i = 0; i < place.nr_chains; i++) {
		check_chain(&chains[i]);
		for (u32 j = 0; j < REPLICAS; j++)
			bytes[chains[i].members[j].store] += chain_bytes[i];
	}
	for (u32 i = 0; i < place.nr_stores; i++) {
		if (stores[i].role != PLACE_IN_USE)
			continue;
		total += bytes[i];
		least = fmin(least, bytes[i]);
		most = fmax(most, bytes[i]);
		nr_in_use++;
	}
	mean = total / nr_in_use;
	printf("%-9s %4u servers hold %+.1f%% to %+.1f%% of the mean; %.1f%% of the data was copied\n",
	       when, nr_in_use, 100 * (least / mean - 1),
	       100 * (most / mean - 1), 100 * copied / total);
	require(1 - least / mean <= IMBALANCE_MAX &&
			most / mean - 1 <= IMBALANCE_MAX,
		"manager", "out of balance");
}

static struct chain_table *make_table(void)
{
	struct chain_table *table = chain_table_alloc(SERVERS, place.nr_chains);

	require(table, "table", "no memory");
	table->version = 1;
	table->replicas = REPLICAS;
	memcpy(table->chains, chains, place.nr_chains * sizeof(*chains));
	for (u32 i = 0; i < SERVERS; i++) {
		struct error err;
		char text[32];

		snprintf(text, sizeof(text), "192.168.100.%u:%u",
			 stores[i].host + 1,
			 RPC_DEFAULT_PORT + i % SERVERS_PER_HOST);
		table->stores[i].role = STORE_IN_USE;
		table->stores[i].loss_epoch = 1;
		require(!addr_parse(&table->stores[i].addr, text, 0, &err),
			"table", "%s is no address", text);
	}
	return table;
}

static size_t encoded_size(const struct chain_table *table, u32 store)
{
	size_t len;
	void *data;

	require(!chain_table_encode(table, store, &data, &len), "table",
		"it is too large");
	free(data);
	return len;
}

static void print_table_costs(void)
{
	struct chain_table *table = make_table();
	size_t slice = 0;

	for (u32 i = 0; i < SERVERS; i++)
		slice = max_t(size_t, slice, encoded_size(table, i));
	printf("The table has %u chains: %.0f KiB encoded, and %.0f KiB decoded. The largest slice is %.1f KiB.\n",
	       place.nr_chains, encoded_size(table, CHAIN_TABLE_WHOLE) / KIB,
	       (SERVERS * sizeof(*table->stores) +
		place.nr_chains * sizeof(*chains)) /
		       KIB,
	       slice / KIB);
	free(table);
}

/* A writer needs the heads; a reader may use every member. */
static u32 count_servers(const struct layout *layout, u32 nr_members)
{
	bool is_used[SERVERS] = {};
	u32 count = 0;

	for (u32 i = 0; i < layout->nr_stripes; i++) {
		for (u32 j = 0; j < nr_members; j++) {
			u32 store = chains[layout->chains[i]].members[j].store;

			count += !is_used[store];
			is_used[store] = true;
		}
	}
	return count;
}

static void print_connections(const char *what, u32 nr_servers)
{
	u32 most = nr_servers * CONNECTIONS_PER_SERVER;

	printf("A client that %s has %u to %u connections, in %.0f to %.0f MiB.\n",
	       what, nr_servers, most, nr_servers * CONNECTION_MIB,
	       most * CONNECTION_MIB);
}

static void print_client_costs(void)
{
	u32 nr_heads = 0, nr_members = 0;
	struct layout layout;
	struct meta meta;

	mount(&meta);
	for (u32 i = 0; i < place.nr_chains; i++) {
		create_file(&meta, &layout);
		nr_heads = max_t(u32, nr_heads, count_servers(&layout, 1));
		nr_members = max_t(u32, nr_members,
				   count_servers(&layout, REPLICAS));
	}
	print_connections("writes one large file", nr_heads);
	print_connections("reads one large file", nr_members);
	print_connections("talks to every server", SERVERS);
}

static void format(void)
{
	place = (struct place){
		.replicas = REPLICAS,
		.nr_stores = SERVERS,
		.nr_chains = place_default_chains(SERVERS, CONFIG_CHAINS_MAX),
		.stores = stores,
		.chains = chains,
	};
	for (u32 i = 0; i < ARRAY_SIZE(stores); i++)
		stores[i] = (struct place_store){
			.host = i / SERVERS_PER_HOST,
			.role = PLACE_IN_USE,
			.up = true,
		};
	place_first(&place);
}

/* Whole hosts that are in use, at random. */
static void retire(u32 nr_hosts, enum place_role role)
{
	while (nr_hosts) {
		u32 host = random_in(0, place.nr_stores / SERVERS_PER_HOST - 1);
		struct place_store *first = &stores[host * SERVERS_PER_HOST];

		if (first->role != PLACE_IN_USE)
			continue;
		for (u32 i = 0; i < SERVERS_PER_HOST; i++) {
			first[i].role = role;
			first[i].up = role != PLACE_LOST;
		}
		nr_hosts--;
	}
}

static void run_seed(u64 seed, u32 flaw)
{
	never_moves = flaw;
	random_seed(seed);
	format();
	print_table_costs();
	print_client_costs();
	write_files();
	check_balance("At first");

	place.nr_stores += SERVERS_ADDED;
	check_balance("Added");
	retire(SERVERS_DRAINED / SERVERS_PER_HOST, PLACE_DRAINING);
	check_balance("Drained");
	retire(HOSTS_LOST, PLACE_LOST);
	check_balance("Lost");
	report_event("manager", "keeps the balance, in seed", seed);
}

const struct simulation simulation = {
	.make_command = "make sim MODEL=place",
	.default_seeds = 1,
	.flaw_names = flaw_names,
	.nr_flaws = ARRAY_SIZE(flaw_names),
	.run_seed = run_seed,
};
