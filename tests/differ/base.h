/* SPDX-License-Identifier: GPL-2.0 */
#ifndef DIFFER_BASE_H
#define DIFFER_BASE_H

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

#define KiB 1024L
#define PAGE (4 * KiB)
/* The cluster's chunk_size should be this, for the boundaries to be met. */
#define CHUNK (64 * KiB)
/* The most that one operation moves. */
#define IO_MAX (4 * CHUNK)

enum exit_status {
	AGREED,
	DIFFERED,
	BROKEN
};

/* For a call that is not under test. */
static inline void must(bool succeeded, const char *call)
{
	if (!succeeded)
		err(BROKEN, "%s", call);
}

static inline long least(long a, long b)
{
	return a < b ? a : b;
}

static inline long most(long a, long b)
{
	return a > b ? a : b;
}

#endif
