// SPDX-License-Identifier: GPL-2.0
/* The commands on the cluster's secret. */
#include "user/cli/commands.h"

const struct command *const key_commands[] = { NULL };
