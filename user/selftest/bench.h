/* SPDX-License-Identifier: GPL-2.0 */
/* The benchmark: direct I/O at random places of one file, all of it verified. */
#ifndef USER_SELFTEST_BENCH_H
#define USER_SELFTEST_BENCH_H

#include "user/selftest/workplace.h"
#include "user/util/error.h"

#define BENCH_FILE "benchmark"
#define BENCH_LOADS 6U
#define BENCH_ROUNDS 5U

/* Prints a row for each load. -EILSEQ for a wrong byte. The file stays. */
int bench_run(const struct workplace *place, struct error *err);

#endif
