/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Seeded bytes for any place of a file. No two words of one seed are equal, and they
 * are cheap enough to be verified within a benchmark.
 */
#ifndef USER_SELFTEST_CONTENT_H
#define USER_SELFTEST_CONTENT_H

#include "proto/base.h"
#include "user/util/error.h"

/* The next number of a sequence that depends on *@state alone. */
u64 content_random(u64 *state);

void content_fill(void *buf, size_t len, u64 pos, u64 seed);

/* Both give -EILSEQ, and name the first wrong byte by its place in the file. */
int content_verify(const void *buf, size_t len, u64 pos, u64 seed,
		   struct error *err);
int content_compare(const u8 *found, const u8 *wanted, size_t len, u64 pos,
		    struct error *err);

#endif
