// SPDX-License-Identifier: GPL-2.0
/* The simulation of wire version 1, which sim.h introduces. */
#include "tests/model/sim.h"
#include "tests/model/simulation.h"

static const char *const flaw_names[HOST_NR_FLAWS] = {
	[HOST_SOUND] = "none",
	[HOST_REUSES_EARLY] = "reuses-early",
	[HOST_LACKS_A_RECEIVE] = "lacks-a-receive",
	[HOST_LOSES_READS] = "loses-reads",
};

static struct sim sim;

static void run_seed(u64 seed, u32 flaw)
{
	sim.flaw = flaw;
	schedule_run(&sim, seed);
}

static bool run_case(const char *name, u32 flaw)
{
	sim.flaw = flaw;
	return cases_run(&sim, name);
}

const struct simulation simulation = {
	.make_command = "make sim",
	.default_seeds = 10000,
	.flaw_names = flaw_names,
	.nr_flaws = HOST_NR_FLAWS,
	.run_seed = run_seed,
	.run_case = run_case,
	.list_cases = cases_list,
};
