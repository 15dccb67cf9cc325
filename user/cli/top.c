// SPDX-License-Identifier: GPL-2.0
#include "user/top/top.h"

#include "user/cli/commands.h"
#include "user/config/value.h"

#define INTERVAL_DEFAULT_MS 1000
#define INTERVAL_MIN_MS 100
#define INTERVAL_MAX_MS 3600000

static int run_top(const struct args *args, struct error *err)
{
	const char *interval = args->option[OPT_INTERVAL];
	const char *updates = args->option[OPT_UPDATES];
	struct top_options options = {
		.mountpoint = args->operand[0],
		.interval_ms = INTERVAL_DEFAULT_MS,
		.updates = args->option[OPT_JSON] ? 1 : 0,
		.json = args->option[OPT_JSON],
	};

	if (interval && (!value_duration(interval, &options.interval_ms) ||
			 options.interval_ms < INTERVAL_MIN_MS ||
			 options.interval_ms > INTERVAL_MAX_MS))
		return error_set(
			err, -EUSAGE,
			"--interval %.20s: give a time from 100ms to 1h",
			interval);
	if (updates && !value_count(updates, &options.updates))
		return error_set(
			err, -EUSAGE,
			"--updates %.20s: give a number, or 0 for no end",
			updates);
	return top_run(&options, err);
}

const struct command top_command = {
	.name = "top",
	.operands = { "[MOUNTPOINT]" },
	.options = OPT(INTERVAL) | OPT(UPDATES) | OPT(JSON),
	.summary = "watch a mount's I/O by server and path",
	.details =
		"Shows what a mount, or every mount, does with each server that it has used,\n"
		"until Ctrl-C. Servers in trouble come first. --json prints one update, or\n"
		"with --updates a line for each; 0 means no end.\n"
		"\n"
		"  P50, P99   the latency of the requests that ended in the interval\n"
		"  REQS       requests under way; WAIT is the age of the oldest\n"
		"  CRED       send credits of the connection that has the fewest\n"
		"  QUEUE      messages that wait for a credit, a slot or a key\n"
		"  ACKS       acks that this host owes the server\n"
		"  OLDEST-WR  the work request that the device has had for longest\n",
	.run = run_top,
};
