// SPDX-License-Identifier: GPL-2.0
#include "user/cli/commands.h"

const struct command top_command = { .name = "top", .summary = "" };
