/* SPDX-License-Identifier: GPL-2.0 */
/* riofs top: asks mounts for snapshots, and prints what lies between them. */
#ifndef USER_TOP_TOP_H
#define USER_TOP_TOP_H

#include "proto/base.h"
#include "user/util/error.h"

struct top_options {
	const char
		*mountpoint; /* or NULL, for all that there are at the start */
	u64 interval_ms;
	u64 updates; /* 0 for no end */
	bool json;
};

/* Fails if no mount answers at the start, or some mount does not at the end. */
int top_run(const struct top_options *options, struct error *err);

#endif
