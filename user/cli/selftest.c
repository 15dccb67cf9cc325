// SPDX-License-Identifier: GPL-2.0
#include "user/cli/commands.h"

const struct command selftest_command = { .name = "selftest", .summary = "" };
