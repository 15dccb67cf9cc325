/* SPDX-License-Identifier: GPL-2.0 */
/* cmocka, and random numbers that RIOFS_SEED=N replays. */
#ifndef TESTS_UNIT_PROPERTY_H
#define TESTS_UNIT_PROPERTY_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "proto/base.h"

/*
 * A test whose random numbers depend on the seed alone. The seed is printed
 * before it starts, so that a crash leaves it in the log too.
 */
#define property_test(test) cmocka_unit_test_setup(test, property_setup)

int property_setup(void **state);

void random_seed(u64 seed);
u64 random_u64(void);

/* From @low to @high, both included. */
u64 random_in(u64 low, u64 high);

/* The same, but often at or next to one of the ends. */
u64 random_edgy(u64 low, u64 high);

static inline bool one_in(u32 n)
{
	return !random_in(0, n - 1);
}

#define assert_contains(text, part)                                      \
	do {                                                             \
		const char *__text = (text), *__part = (part);           \
		if (!strstr(__text, __part))                             \
			fail_msg("\"%s\" lacks \"%s\"", __text, __part); \
	} while (0)

#endif
