// SPDX-License-Identifier: GPL-2.0
/* The commands fsck and scrub. */
#include "user/cli/tool.h"

static int conclude(int ret, const struct report *report)
{
	if (!ret && !report->json && !report->nr_faults)
		puts(report->nr_repaired ? "All faults were repaired." :
					   "The cluster is clean.");
	return ret;
}

static int fsck(const struct args *args, const struct config *config,
		struct report *report, struct error *err)
{
	return conclude(check_fsck(config, args->option[OPT_REPAIR], report,
				   err),
			report);
}

static int scrub(const struct args *args, const struct config *config,
		 struct report *report, struct error *err)
{
	return conclude(check_scrub(config, report, err), report);
}

static int run_fsck(const struct args *args, struct error *err)
{
	const char *advice =
		args->option[OPT_REPAIR] ?
			"do as the findings say, and run this again" :
			"with all servers running and nothing mounted, --repair mends what it can";

	return tool_run(args, fsck, advice, err);
}

static int run_scrub(const struct args *args, struct error *err)
{
	return tool_run(args, scrub, "do as the findings say", err);
}

const struct command fsck_command = {
	.name = "fsck",
	.operands = { "CONFIG" },
	.options = TOOL_OPTIONS | OPT(REPAIR),
	.summary = "check the metadata, and repair it",
	.details =
		"Checks the metadata against itself and against the servers' chunks. The\n"
		"servers must be running. The cluster may be mounted, unless --repair is given.\n"
		"The status is 0 if no fault remains.\n",
	.run = run_fsck,
};

const struct command scrub_command = {
	.name = "scrub",
	.operands = { "CONFIG" },
	.options = TOOL_OPTIONS,
	.summary = "verify all stored data",
	.details =
		"Has every server read and verify all that it stores, and names the files that\n"
		"are damaged or out of reach. The cluster may be mounted. The status is 0 if\n"
		"no fault remains.\n",
	.run = run_scrub,
};
