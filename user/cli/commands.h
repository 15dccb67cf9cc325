/* SPDX-License-Identifier: GPL-2.0 */
/* The commands of riofs. Each returns 0, -EUSAGE or a negative errno. */
#ifndef USER_CLI_COMMANDS_H
#define USER_CLI_COMMANDS_H

#include "user/cli/args.h"

extern const struct command format_command;
extern const struct command csd_command;
extern const struct command mount_command;
extern const struct command stats_command;
extern const struct command top_command;
extern const struct command metrics_command;
extern const struct command doctor_command;
extern const struct command selftest_command;
extern const struct command ping_command;
extern const struct command perf_command;
extern const struct command fsck_command;
extern const struct command scrub_command;
extern const struct command dump_command;
extern const struct command load_command;
extern const struct command local_up_command;
extern const struct command local_down_command;

/* Each of these ends with NULL. */
extern const struct command *const cluster_commands[];
extern const struct command *const key_commands[];

#endif
