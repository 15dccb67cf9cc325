/* SPDX-License-Identifier: GPL-2.0 */
/* Random numbers that depend on their seed alone. */
#ifndef TESTS_GUEST_TOOLS_DICE_H
#define TESTS_GUEST_TOOLS_DICE_H

#include <stdlib.h>

#include "proto/base.h"

struct dice {
	unsigned short state[3];
};

/* From 0 to @sides - 1. */
static inline u32 dice_roll(struct dice *dice, u32 sides)
{
	return (u64)nrand48(dice->state) * sides >> 31;
}

/* Each @stream of a @seed is another sequence. */
static inline struct dice dice_create(u32 seed, u16 stream)
{
	struct dice dice = { { stream, seed, seed >> 16 } };

	/* Neighbouring seeds begin alike. */
	for (int i = 0; i < 4; i++)
		dice_roll(&dice, 1);
	return dice;
}

#endif
