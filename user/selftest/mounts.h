/* SPDX-License-Identifier: GPL-2.0 */
/* A self-test's own mounts, in a new directory for temporary files. */
#ifndef USER_SELFTEST_MOUNTS_H
#define USER_SELFTEST_MOUNTS_H

#include <limits.h>

#include "user/util/process.h"
#include "user/selftest/runner.h"

#define NR_MOUNTS 2

struct own_mount {
	char path[PATH_MAX];
	FILE *log;
	struct process daemon;
};

/* Starts zeroed. */
struct own_mounts {
	char parent[PATH_MAX - 8];
	struct own_mount mount[NR_MOUNTS];
};

int mounts_start(struct own_mounts *mounts, struct runner *runner,
		 const char *config, const char *options, bool verbose,
		 struct error *err);

/* Undoes whatever was started, and puts the daemons' logs into the report. */
int mounts_end(struct own_mounts *mounts, struct runner *runner,
	       struct error *err);

#endif
