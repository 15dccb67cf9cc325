// SPDX-License-Identifier: GPL-2.0
#include "user/meta/format.h"

#include <stdio.h>

#include "user/cli/commands.h"
#include "user/config/config.h"

static int run_format(const struct args *args, struct error *err)
{
	struct config config;
	int ret = config_load(&config, args->operand[0], err);

	if (ret)
		return ret;
	ret = meta_format(&config, err);
	if (!ret)
		printf("Created a cluster of %u server%s in %s\n",
		       config.nr_servers, config.nr_servers == 1 ? "" : "s",
		       config.meta);
	config_free(&config);
	return ret == -EEXIST && args->option[OPT_IF_MISSING] ? 0 : ret;
}

const struct command format_command = {
	.name = "format",
	.operands = { "CONFIG" },
	.options = OPT(IF_MISSING),
	.summary = "create a cluster's metadata",
	.details =
		"Creates the metadata store that CONFIG names, and never overwrites one.\n"
		"The servers need not be running. The smallest CONFIG is:\n\n"
		"  meta = /var/lib/riofs/meta\n"
		"  server = 10.0.0.1\n",
	.run = run_format,
};
