/* SPDX-License-Identifier: GPL-2.0 */
/* Where the data checks and the benchmark work, and with what. */
#ifndef USER_SELFTEST_WORKPLACE_H
#define USER_SELFTEST_WORKPLACE_H

#include "proto/base.h"

struct workplace {
	/*
	 * One directory, open in two mounts. What is written in the first is also read
	 * in the second, which has never cached it.
	 */
	int dir;
	int other_dir;
	u64 seed;
	u64 size; /* of the benchmark's file: whole MiB, and at least 8 */
	u32 time_ms; /* of a round */
};

#endif
