/* SPDX-License-Identifier: GPL-2.0 */
/* How "riofs local up" runs the other programs. */
#ifndef USER_CLI_LOCAL_START_H
#define USER_CLI_LOCAL_START_H

#include "user/cli/local.h"

#define LOCAL_START_TIMEOUT_S 120
#define LOCAL_READY_OPTION "--ready-fd=3"

/*
 * Starts a riofs that has LOCAL_READY_OPTION in @argv, and waits until it is
 * ready. After a failure, @process may still have to be stopped.
 */
int local_start(struct process *process, const char *const *argv,
		const char *pid_file, const char *log, struct error *err);

/* Runs a riofs to its end. Passes on its warnings, and makes its error ours. */
int local_run(const char *const *argv, struct error *err);

#endif
