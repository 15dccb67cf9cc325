// SPDX-License-Identifier: GPL-2.0
#include "user/cli/commands.h"
#include "user/mount/monitor_client.h"

static int run_metrics(const struct args *args, struct error *err)
{
	struct snapshot snapshot = {};
	int ret = monitor_fetch(args->operand[0], &snapshot, err);

	if (!ret && snapshot_write_metrics(&snapshot, stdout))
		ret = error_sys(err, -ENOMEM, "cannot print the metrics");
	snapshot_free(&snapshot);
	return ret;
}

const struct command metrics_command = {
	.name = "metrics",
	.operands = { "MOUNTPOINT" },
	.summary = "print a mount's metrics for Prometheus",
	.details =
		"Prints once what the mount option metrics=[IP:]PORT serves over HTTP. The\n"
		"mount does not need that option.\n",
	.run = run_metrics,
};
