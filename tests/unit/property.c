// SPDX-License-Identifier: GPL-2.0
#include "tests/unit/property.h"

#include <stdio.h>
#include <stdlib.h>

#include "user/util/clock.h"

static u64 generator;

int property_setup(void **state)
{
	const char *seed = getenv("RIOFS_SEED");

	generator = seed && *seed ? strtoull(seed, NULL, 0) : clock_now_ns();
	printf("Replay with RIOFS_SEED=%llu\n", generator);
	return fflush(stdout);
}

void random_seed(u64 seed)
{
	generator = seed;
}

/* SplitMix64. */
u64 random_u64(void)
{
	u64 z = generator += 0x9e3779b97f4a7c15ULL;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
	z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
	return z ^ z >> 31;
}

u64 random_in(u64 low, u64 high)
{
	u64 count = high - low + 1;

	return count ? low + random_u64() % count : random_u64();
}

u64 random_edgy(u64 low, u64 high)
{
	u64 step = random_in(0, min_t(u64, high - low, 2));

	switch (random_in(0, 3)) {
	case 0:
		return low + step;
	case 1:
		return high - step;
	default:
		return random_in(low, high);
	}
}
