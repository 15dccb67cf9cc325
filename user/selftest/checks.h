/* SPDX-License-Identifier: GPL-2.0 */
/* The data checks: each changes a new file in one way, and verifies all of it. */
#ifndef USER_SELFTEST_CHECKS_H
#define USER_SELFTEST_CHECKS_H

#include "user/selftest/workplace.h"
#include "user/util/error.h"

#define NR_CHECKS 8U

/* Also that of its file. */
const char *check_name(u32 index);
u64 check_size(const struct workplace *place);

/* -EILSEQ for a wrong byte or size. The file stays. */
int check_run(const struct workplace *place, u32 index, struct error *err);

#endif
