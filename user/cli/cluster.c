// SPDX-License-Identifier: GPL-2.0
/* The commands on a cluster's servers and chains. */
#include "user/cli/commands.h"

const struct command *const cluster_commands[] = { NULL };
