/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of the frames fuzzer that are about wire version 2. */
#ifndef TESTS_FUZZ_FRAMES_H
#define TESTS_FUZZ_FRAMES_H

#include "tests/fuzz/fuzz.h"

void fuzz_frame_v2(struct input *in);
void seed_frame_v2(void);
void fuzz_flow_v2(struct input *in);
void seed_flow_v2(void);

#endif
