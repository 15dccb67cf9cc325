/* SPDX-License-Identifier: GPL-2.0 */
/* The doctor, the gauges, the data checks and the benchmark, with one report. */
#ifndef USER_SELFTEST_SELFTEST_H
#define USER_SELFTEST_SELFTEST_H

#include <stdio.h>

#include "user/doctor/doctor.h"

#define SELFTEST_SIZE_MIN (8ULL << 20)
#define SELFTEST_SIZE_MAX (64ULL << 30)

struct selftest_request {
	struct doctor_request doctor; /* with an operand and options */
	const struct config *config; /* from those */
	u64 size;
	u32 time_ms;
	bool verbose;
	FILE *report;
};

/* The caller must have no other thread. It leaves some signals blocked. */
int selftest_run(const struct selftest_request *request, struct error *err);

#endif
