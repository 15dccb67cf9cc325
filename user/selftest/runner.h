/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Runs the parts of a self-test, each in a process of its own, and copies what they
 * print to stdout and the report. So one that hangs in the file system or crashes can
 * be left behind, and this process lives to clean up. It must have no other thread.
 */
#ifndef USER_SELFTEST_RUNNER_H
#define USER_SELFTEST_RUNNER_H

#include <stdio.h>

#include "proto/base.h"
#include "user/util/error.h"

struct runner {
	FILE *report;
	int signals;
	u32 nr_signals; /* taken so far */
	bool is_cleaning;
};

/* From here on SIGINT, SIGTERM and SIGHUP end only the part that is running. */
int runner_init(struct runner *runner, FILE *report, struct error *err);

/* From here on, only a second signal interrupts. */
void runner_begin_cleanup(struct runner *runner);

/* Whether a second signal has come. */
bool runner_is_hurried(const struct runner *runner);

/* To stdout and the report. */
__attribute__((format(printf, 2, 3))) void
runner_print(struct runner *runner, const char *format, ...);

/* Waits up to @ms for one of those signals, and takes it. -EINTR if it interrupts. */
int runner_pause(struct runner *runner, int ms, struct error *err);

/* Returns what @part does, or -EINTR, -ETIMEDOUT, or -EFAULT if it crashes. */
int runner_run(struct runner *runner, int (*part)(void *arg, struct error *err),
	       void *arg, u64 limit_ms, struct error *err);

#endif
