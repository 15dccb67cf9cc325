/* SPDX-License-Identifier: GPL-2.0 */
/* Work that mostly waits, done side by side. */
#ifndef USER_UTIL_PARALLEL_H
#define USER_UTIL_PARALLEL_H

#include "proto/base.h"

#define PARALLEL_THREADS_MAX 64

/* Calls @work for each index below @nr, in as many threads as can be had. */
void parallel_for(u32 nr, void (*work)(void *arg, u32 index), void *arg);

#endif
