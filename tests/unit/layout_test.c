// SPDX-License-Identifier: GPL-2.0
#include "proto/layout/layout.h"
#include "tests/unit/property.h"

#define NR_CHAINS 1000

static struct layout random_layout(void)
{
	struct layout layout = {
		.chunk_shift = random_edgy(LAYOUT_CHUNK_SHIFT_MIN,
					   LAYOUT_CHUNK_SHIFT_MAX),
		.nr_stripes = random_edgy(1, LAYOUT_STRIPES_MAX),
	};

	for (u32 i = 0; i < layout.nr_stripes; i++)
		layout.chains[i] = random_edgy(0, NR_CHAINS - 1);
	assert_true(layout_valid(&layout, NR_CHAINS));
	return layout;
}

static void a_known_byte_has_a_known_place(void **state)
{
	const struct layout layout = { 20, 3, { 7, 8, 9 } };
	struct layout_extent extent;

	layout_map(&layout, (5ULL << 20) + 10, 1ULL << 32, &extent);
	assert_int_equal(extent.index, 5);
	assert_int_equal(extent.offset, 10);
	assert_int_equal(extent.len, (1 << 20) - 10);
	assert_int_equal(extent.stripe, 2);
	assert_int_equal(extent.chain, 9);
}

static void check_tiling(const struct layout *layout, u64 pos, u64 len)
{
	u64 chunk = 1ULL << layout->chunk_shift;
	struct layout_extent extent;

	for (; len; pos += extent.len, len -= extent.len) {
		layout_map(layout, pos, len, &extent);
		assert_int_equal(extent.index * chunk + extent.offset, pos);
		assert_in_range(extent.len, 1, len);
		assert_true(extent.offset + extent.len <= chunk);
		assert_true(extent.len == len ||
			    extent.offset + extent.len == chunk);
		assert_int_equal(extent.stripe,
				 pos / chunk % layout->nr_stripes);
		assert_int_equal(extent.chain, layout->chains[extent.stripe]);
	}
}

static void extents_tile_any_range(void **state)
{
	for (int round = 0; round < 20000; round++) {
		struct layout layout = random_layout();
		u64 len = random_edgy(1, 5ULL << layout.chunk_shift);

		check_tiling(&layout,
			     random_edgy(0, LAYOUT_FILE_SIZE_MAX - len), len);
	}
}

static void the_stripes_used_are_those_that_hold_a_chunk(void **state)
{
	for (int round = 0; round < 5000; round++) {
		struct layout layout = random_layout();
		u64 chunk = 1ULL << layout.chunk_shift;
		u64 size = random_edgy(0, 70) * chunk + random_edgy(0, chunk);
		struct layout_extent extent;
		u32 used = 0;

		for (u64 pos = 0; pos < size; pos += chunk) {
			layout_map(&layout, pos, 1, &extent);
			used = max_t(u32, used, extent.stripe + 1);
		}
		assert_int_equal(layout_stripes_used(&layout, size), used);
		assert_int_equal(layout_stripes_used(&layout,
						     LAYOUT_FILE_SIZE_MAX),
				 layout.nr_stripes);
	}
}

static void a_layout_past_a_limit_is_refused(void **state)
{
	const struct layout bad[] = {
		{ LAYOUT_CHUNK_SHIFT_MIN - 1, 1, {} },
		{ LAYOUT_CHUNK_SHIFT_MAX + 1, 1, {} },
		{ 20, 0, {} },
		{ 20, LAYOUT_STRIPES_MAX + 1, {} },
		{ 20, 2, { 0, NR_CHAINS } },
	};

	for (u32 i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(layout_valid(&bad[i], NR_CHAINS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_known_byte_has_a_known_place),
		property_test(extents_tile_any_range),
		property_test(the_stripes_used_are_those_that_hold_a_chunk),
		cmocka_unit_test(a_layout_past_a_limit_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
