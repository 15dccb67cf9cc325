/* SPDX-License-Identifier: GPL-2.0 */
/* The disk fuzzer's parts. */
#ifndef TESTS_FUZZ_DISK_H
#define TESTS_FUZZ_DISK_H

#include "tests/fuzz/fuzz.h"

void fuzz_store(struct input *in);
void seed_store(void);

void fuzz_meta(struct input *in);
void seed_meta(void);

#endif
