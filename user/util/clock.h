/* SPDX-License-Identifier: GPL-2.0 */
/* Time for deadlines and intervals: it never steps when the date is set. */
#ifndef USER_UTIL_CLOCK_H
#define USER_UTIL_CLOCK_H

#include <limits.h>
#include <time.h>

#include "proto/base.h"

#define MSEC_PER_SEC 1000ULL
#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_SEC 1000000000ULL

static inline u64 clock_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

static inline u64 clock_now_ms(void)
{
	return clock_now_ns() / NSEC_PER_MSEC;
}

/* A timeout for poll(2): 0 once the deadline has passed. */
static inline int clock_ms_until(u64 deadline_ms)
{
	u64 now = clock_now_ms();

	return deadline_ms > now ? min_t(u64, deadline_ms - now, INT_MAX) : 0;
}

/* For waits that take a time on CLOCK_MONOTONIC. */
static inline struct timespec clock_timespec(u64 ms)
{
	return (struct timespec){ ms / MSEC_PER_SEC,
				  ms % MSEC_PER_SEC * NSEC_PER_MSEC };
}

#endif
