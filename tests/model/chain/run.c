// SPDX-License-Identifier: GPL-2.0
/* One seed: a cluster, its faults, and the rest that must follow them. */
#include "tests/model/chain/history.h"
#include "tests/model/simulation.h"

#define RECOVERY_LIMIT_MS 60000
#define SURVEY_MS 500

struct world world;

static const char *const flaw_names[NR_FLAWS] = {
	[FLAW_NONE] = "none",
	[FLAW_TAKES_ANY_VERSION] = "takes-any-version",
	[FLAW_READS_WITHOUT_LEASE] = "reads-without-lease",
	[FLAW_READS_PAST_PENDING] = "reads-past-pending",
	[FLAW_FETCHES_ON_ARRIVAL] = "fetches-on-arrival",
	[FLAW_NEVER_INSISTS] = "never-insists",
	[FLAW_REPEATS_WRITES] = "repeats-writes",
	[FLAW_TAKES_LATE_COPIES] = "takes-late-copies",
	[FLAW_REFUSES_OVERTAKEN] = "refuses-overtaken",
	[FLAW_KEEPS_EPOCH] = "keeps-epoch",
	[FLAW_HIDES_RESTART] = "hides-restart",
	[FLAW_HIDES_LOSSES] = "hides-losses",
	[FLAW_DROPS_FAILED_COMMIT] = "drops-failed-commit",
	[FLAW_FENCES_PAST_PENDING] = "fences-past-pending",
	[FLAW_SERVES_UNSYNCED] = "serves-unsynced",
	[FLAW_SYNCS_PAST_PENDING] = "syncs-past-pending",
	[FLAW_SYNCS_WITHOUT_MERGE] = "syncs-without-merge",
	[FLAW_SYNCS_WITHOUT_RESULTS] = "syncs-without-results",
	[FLAW_SYNCS_WITHOUT_FLUSH] = "syncs-without-flush",
	[FLAW_COPIES_WITHOUT_HOLD] = "copies-without-hold",
	[FLAW_KEEPS_SLOTS] = "keeps-slots",
	[FLAW_KEEPS_PENDING] = "keeps-pending",
	[FLAW_STAMPS_WITHOUT_VERSION] = "stamps-without-version",
	[FLAW_EVICTS_LEASED] = "evicts-leased",
	[FLAW_GRANTS_PAST_TERM] = "grants-past-term",
	[FLAW_GRANTS_DURING_COMMIT] = "grants-during-commit",
	[FLAW_CLOCKS_TOO_FAST] = "clocks-too-fast",
	[FLAW_NEVER_READMITS] = "never-readmits",
	[FLAW_EVICTS_LATE] = "evicts-late",
};

static void choose_world(enum flaw flaw)
{
	static const u8 replicas[] = { 1, 2, 2, 2, 2, 3, 3, 3, 3, 3, 4, 5 };
	static const u8 odds[] = { 0, 2, 8, 24 };

	world = (struct world){ .flaw = flaw };
	world.replicas = replicas[roll(ARRAY_SIZE(replicas))];
	world.nr_stores = world.replicas + roll(2);
	world.nr_chains = 1 + roll(CHAINS);
	world.nr_blocks = 1 + roll(BLOCKS);
	world.is_gentle = world.replicas > 1 && !roll(8);
	if (!world.is_gentle) {
		world.lose_odds = odds[roll(ARRAY_SIZE(odds))];
		world.delay_odds = odds[roll(ARRAY_SIZE(odds))];
		world.slow_kinds = random_u64() & random_u64();
		if (roll(2))
			world.slow_kinds &= ~(1U << HEARTBEAT | 1U << READ);
		world.give_up_odds = 2 * odds[roll(ARRAY_SIZE(odds))];
	}
	world.nodes[META].is_up = true;
	world.nodes[NATURE].is_up = true;
}

/* No clock runs more than half as fast again as another. */
static void set_clocks(void)
{
	u32 spread = world.is_gentle		    ? 0 :
		     has_flaw(FLAW_CLOCKS_TOO_FAST) ? 2048 :
						      512;

	for (u32 i = 0; i < NODES; i++) {
		world.nodes[i].clock_rate = 1024 + random_edgy(0, spread);
		world.nodes[i].clock_offset = 1 + roll(100000);
	}
}

/* Now and then the chains start with one member, and a manager fills them. */
static void make_cluster(void)
{
	bool is_new = !world.is_gentle && !roll(8);
	struct table *table = meta_reset();

	for (u32 i = 0; i < world.nr_chains; i++) {
		struct chain *chain = &table->chains[i];
		u32 first = roll(world.nr_stores);

		chain->version = CHAIN_VERSION_SOLE + !is_new;
		chain->loss_epoch = 1;
		chain->nr_members = is_new ? 1 : world.replicas;
		for (u32 j = 0; j < chain->nr_members; j++)
			chain->members[j].store = (first + j) % world.nr_stores;
	}
	for (u32 i = 0; i < STORES; i++) {
		table->incarnations[i] = !is_new && i < world.nr_stores;
		table->loss_epochs[i] = 1;
	}
	for (u32 i = 0; i < world.nr_stores; i++)
		server_create(i, table);
	for (u32 i = 0; i < MANAGERS; i++)
		manager_start(FIRST_MANAGER + i, !i);
}

/* Every serving member is wiped, so it gives errors for good. */
static bool is_dead(const struct chain *chain)
{
	for (u32 i = 0; i < chain_nr_serving(chain); i++)
		if (!world.nodes[chain->members[i].store].is_wiped)
			return false;
	return true;
}

static bool is_whole(const struct chain *chain)
{
	if (chain->nr_members != world.replicas ||
	    chain_nr_serving(chain) != world.replicas)
		return false;
	for (u32 i = 0; i < chain->nr_members; i++) {
		const struct chain_member *member = &chain->members[i];

		if (member->doubt || member->leaving ||
		    world.nodes[member->store].is_wiped ||
		    !server_is_at_rest(member->store,
				       chain - world.table->chains))
			return false;
	}
	return true;
}

static bool is_at_rest(void)
{
	for (u32 i = 0; i < world.nr_chains; i++) {
		const struct chain *chain = &world.table->chains[i];

		if (is_dead(chain) ||
		    (is_whole(chain) && !client_is_waiting_for(i)))
			continue;
		require(world.now < world.calm_at + RECOVERY_LIMIT_MS,
			who(NATURE), "no recovery: of chain %u", i);
		return false;
	}
	return true;
}

static void step(void)
{
	struct message message;

	net_next(&message);
	if (message.to < STORES)
		server_receive(&message);
	else if (message.to < META)
		manager_receive(&message);
	else if (message.to == META)
		meta_receive(&message);
	else if (message.to < NATURE)
		client_receive(&message);
	else
		faults_receive(&message);
}

static void run_seed(u64 seed, u32 flaw)
{
	random_seed(seed);
	choose_world(flaw);
	report_trace(who(NATURE), "%u copies on %u stores, %u chains",
		     world.replicas, world.nr_stores, world.nr_chains);
	set_clocks();
	net_reset();
	history_reset();
	faults_start();
	make_cluster();
	clients_start();

	while (!is_calm())
		step();
	while (!is_at_rest())
		for (u32 until = world.now + SURVEY_MS; world.now < until;)
			step();

	for (u32 i = 0; i < world.nr_chains; i++)
		if (is_dead(&world.table->chains[i]))
			report_event(who(NATURE), "all copies are wiped, chain",
				     i);
		else
			history_check_rest(i);
}

const struct simulation simulation = {
	.make_command = "make sim MODEL=chain",
	.default_seeds = 10000,
	.flaw_names = flaw_names,
	.nr_flaws = NR_FLAWS,
	.run_seed = run_seed,
};
