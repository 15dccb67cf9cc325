// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "user/cli/commands.h"
#include "user/cli/local.h"

static int run_local_down(const struct args *args, struct error *err)
{
	struct local local;
	int ret = local_open(&local, args->operand[0], err);

	/* The config is not read: a damaged one must not prevent a stop. */
	if (!ret && !local.servers[0].pid && local.mount == LOCAL_UNMOUNTED &&
	    access(local.config.text, F_OK) &&
	    access(local_server_path(&local, 0, ".log"), F_OK))
		ret = error_set(
			err, -ENOENT,
			"%s holds no cluster; give the directory of \"riofs local up\"",
			local.dir);
	if (!ret)
		ret = local_stop(&local, err);
	if (!ret && *local.daemon_error.text) {
		ret = error_set(err, -EIO, "the cluster is stopped: %s",
				local.daemon_error.text);
		*local.daemon_error.text = '\0';
	}
	local_close(&local);
	return ret;
}

const struct command local_down_command = {
	.name = "local down",
	.operands = { "DIR" },
	.summary = "stop that cluster, and keep its data",
	.details =
		"Unmounts DIR/mnt, stops the other processes and waits until all have exited.\n"
		"The data stays in DIR. If the mount is busy, nothing is stopped.\n",
	.run = run_local_down,
};
