/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How far the process has come, on stderr: one line that is redrawn on a
 * terminal, and elsewhere a line a second. Silent until it is enabled.
 */
#ifndef USER_UTIL_PROGRESS_H
#define USER_UTIL_PROGRESS_H

#include "proto/base.h"

void progress_enable(void);

/* The strings must last until progress_end(). @total is 0 if unknown. */
void progress_begin(const char *step, const char *unit, u64 total);

/* From any thread. */
void progress_add(u64 count);
void progress_end(void);

/* Takes the line off the terminal, for other output. */
void progress_hide(void);

#endif
