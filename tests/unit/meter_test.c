// SPDX-License-Identifier: GPL-2.0
#include "proto/meter/meter.h"

#include <stdlib.h>

#include "tests/unit/property.h"

static u32 bucket_of(u64 ns)
{
	struct kio_meter meter = {};
	u32 bucket = 0;

	meter_note(&meter, ns, 0);
	assert_int_equal(meter_count(&meter), 1);
	while (!meter.buckets[bucket])
		bucket++;
	return bucket;
}

static void a_bound_belongs_to_its_bucket(void **state)
{
	assert_int_equal(meter_bound_ns(0), 1000);
	assert_int_equal(meter_bound_ns(METER_BOUNDS - 1), 70000000000ULL);
	assert_int_equal(bucket_of(0), 0);
	for (u32 i = 0; i < METER_BOUNDS; i++) {
		assert_int_equal(bucket_of(meter_bound_ns(i)), i);
		assert_int_equal(bucket_of(meter_bound_ns(i) + 1), i + 1);
	}
	assert_int_equal(bucket_of(~0ULL), METER_BOUNDS);
}

static int compare_times(const void *a, const void *b)
{
	return (*(u64 *)a > *(u64 *)b) - (*(u64 *)a < *(u64 *)b);
}

static void a_quantile_is_in_the_bucket_of_the_true_one(void **state)
{
	for (int round = 0; round < 500; round++) {
		u32 nr = random_in(1, 1000), part = random_in(1, 1024);
		struct kio_meter meter = {};
		u64 times[1000];

		for (u32 i = 0; i < nr; i++) {
			times[i] = random_in(0, 1ULL << random_in(8, 36));
			meter_note(&meter, times[i], 0);
		}
		qsort(times, nr, sizeof(*times), compare_times);
		assert_int_equal(bucket_of(meter_quantile_ns(&meter,
							     part / 1024.0)),
				 bucket_of(times[DIV_ROUND_UP(nr * part, 1024) -
						 1]));
	}
}

static void quantiles_are_interpolated_and_bounded(void **state)
{
	struct kio_meter meter = {};

	assert_int_equal(meter_quantile_ns(&meter, 0.5), 0);
	for (u32 ns = 3001; ns <= 5000; ns++)
		meter_note(&meter, ns, 0);
	assert_int_equal(meter_quantile_ns(&meter, 0.25), 3500);
	meter_note(&meter, 1000000000000ULL, 0);
	assert_int_equal(meter_quantile_ns(&meter, 1), 70000000000ULL);
}

static void subtracting_undoes_adding(void **state)
{
	struct kio_meter first = {}, second = {}, sum, empty = {};

	for (int i = 0; i < 1000; i++)
		meter_note(i % 2 ? &first : &second,
			   random_in(0, 1ULL << random_in(8, 40)), 3);
	sum = first;
	meter_add(&sum, &second);
	assert_int_equal(meter_count(&sum), 1000);
	assert_int_equal(sum.bytes, 3000);

	meter_subtract(&second, &empty);
	meter_subtract(&empty, &sum);
	assert_memory_equal(&empty, &(struct kio_meter){}, sizeof(empty));
	meter_subtract(&sum, &first);
	assert_memory_equal(&sum, &second, sizeof(sum));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bound_belongs_to_its_bucket),
		property_test(a_quantile_is_in_the_bucket_of_the_true_one),
		cmocka_unit_test(quantiles_are_interpolated_and_bounded),
		property_test(subtracting_undoes_adding),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
