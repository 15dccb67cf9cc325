/* SPDX-License-Identifier: GPL-2.0 */
/* The bytes of a block that holds a value. Those of value 0 are a hole's. */
#ifndef TESTS_LINEAR_BLOCK_H
#define TESTS_LINEAR_BLOCK_H

#include "proto/base.h"

struct block {
	u64 words[512];
};

/* The factor is odd, so two values differ in every word. */
static inline u64 block_word(u64 value, size_t index)
{
	return value * (2 * index + 1);
}

static inline void block_fill(struct block *block, u64 value)
{
	for (size_t i = 0; i < ARRAY_SIZE(block->words); i++)
		block->words[i] = block_word(value, i);
}

static inline u64 block_value(const struct block *block)
{
	return block->words[0];
}

static inline bool block_is_torn(const struct block *block)
{
	for (size_t i = 0; i < ARRAY_SIZE(block->words); i++)
		if (block->words[i] != block_word(block_value(block), i))
			return true;
	return false;
}

#endif
