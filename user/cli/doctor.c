// SPDX-License-Identifier: GPL-2.0
#include "user/cli/commands.h"

const struct command doctor_command = { .name = "doctor", .summary = "" };
