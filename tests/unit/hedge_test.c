// SPDX-License-Identifier: GPL-2.0
#include "proto/kio/hedge.h"
#include "tests/unit/property.h"

static void every_length_has_a_class(void **state)
{
	assert_int_equal(hedge_class(1), 0);
	for (u32 i = 0; i < HEDGE_CLASSES - 1; i++) {
		assert_int_equal(hedge_class(RPC_BLOCK_SIZE << i), i);
		assert_int_equal(hedge_class((RPC_BLOCK_SIZE << i) + 1), i + 1);
	}
	assert_int_equal(RPC_BLOCK_SIZE << (HEDGE_CLASSES - 1), RPC_IO_MAX);
	assert_int_equal(hedge_class(~0U), HEDGE_CLASSES - 1);
}

/* Whatever came before, and even if it answers every third read. */
static void a_slow_replica_does_not_become_the_norm(void **state)
{
	for (int round = 0; round < 200; round++) {
		u32 usual = random_in(HEDGE_DELAY_MIN_US, 100000), delay = 0;
		struct hedge_policy policy = {};

		hedge_note_read(&policy, 0, random_edgy(0, ~0ULL - 1));
		for (int i = 1; i <= 600; i++)
			delay = hedge_note_read(&policy, 0,
						i % 3 ? usual : 100 * usual);
		assert_in_range(delay, usual * HEDGE_FACTOR,
				usual * HEDGE_FACTOR * 5 / 4);
	}
}

static void sizes_are_told_apart(void **state)
{
	struct hedge_policy policy = {};

	for (int i = 0; i < 100; i++) {
		assert_int_equal(hedge_note_read(&policy, 0, random_in(0, 100)),
				 HEDGE_DELAY_MIN_US);
		assert_int_equal(hedge_note_read(&policy, 1, 50000),
				 50000 * HEDGE_FACTOR);
	}
}

/* A long calm saves up no more than one burst. */
static void hedges_add_little_load(void **state)
{
	struct hedge_policy policy = {};

	for (int round = 0; round < 100; round++) {
		u32 reads = random_in(0, 2000), hedges = 0;

		for (u32 i = random_in(HEDGE_BURST * HEDGE_PRICE, 5000); i; i--)
			hedge_note_read(&policy, 0, 100);
		for (u32 i = 0;; i++) {
			while (hedges <= 2000 && hedge_afford(&policy))
				hedges++;
			if (i == reads)
				break;
			hedge_note_read(&policy, 0, 100);
		}
		assert_int_equal(hedges, HEDGE_BURST + reads / HEDGE_PRICE);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_length_has_a_class),
		property_test(a_slow_replica_does_not_become_the_norm),
		property_test(sizes_are_told_apart),
		property_test(hedges_add_little_load),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
