// SPDX-License-Identifier: GPL-2.0
/* Page splitting, against a byte-by-byte model of a memory registration. */
#include "proto/rio/span.h"
#include "tests/unit/property.h"

#define PAGE 4096ULL

struct piece {
	u64 addr;
	u32 len;
};

struct buffer {
	struct piece pieces[12];
	u32 nr;
};

/*
 * A key is a list of pages, read straight through from an offset in the first.
 * Returns how many bytes of @buffer, from byte @skip on, one key can name.
 */
static u32 model_key_len(const struct buffer *buffer, u32 skip, u32 page_size,
			 u32 max_pages)
{
	u32 len = 0, pages = 0;
	u64 next = 0;

	for (u32 i = 0; i < buffer->nr; i++) {
		for (u32 at = 0; at < buffer->pieces[i].len; at++) {
			u64 addr = buffer->pieces[i].addr + at;
			bool new_page = !len || !(next % page_size);

			if (skip) {
				skip--;
				continue;
			}
			if (len && (new_page ? addr % page_size : addr != next))
				return len;
			if (new_page && pages++ == max_pages)
				return len;
			next = addr + 1;
			len++;
		}
	}
	return len;
}

/* Offers every piece, even after a refusal: the length must then be final. */
static u32 span_key_len(const struct buffer *buffer, u32 skip, u32 page_size,
			u32 max_pages)
{
	struct rio_span span;
	u32 offered = 0;

	rio_span_init(&span, page_size, max_pages);
	for (u32 i = 0; i < buffer->nr; i++) {
		const struct piece *piece = &buffer->pieces[i];
		u32 cut = min_t(u32, skip, piece->len);
		bool joined = rio_span_add(&span, piece->addr + cut,
					   piece->len - cut);

		skip -= cut;
		offered += piece->len - cut;
		assert_int_equal(joined, span.len == offered);
	}
	return span.len;
}

/* Covers the buffer to its last byte, and returns how many keys that took. */
static u32 cover(const struct buffer *buffer, u32 page_size, u32 max_pages)
{
	u32 total = 0, done = 0, keys = 0;

	for (u32 i = 0; i < buffer->nr; i++)
		total += buffer->pieces[i].len;
	for (; done < total; keys++) {
		u32 len = span_key_len(buffer, done, page_size, max_pages);

		assert_int_equal(len, model_key_len(buffer, done, page_size,
						    max_pages));
		assert_true(len);
		done += len;
	}
	assert_int_equal(done, total);
	return keys;
}

static void random_buffer(struct buffer *buffer, u32 page_size)
{
	u64 end = 0;

	buffer->nr = random_in(1, ARRAY_SIZE(buffer->pieces));
	for (u32 i = 0; i < buffer->nr; i++) {
		struct piece *piece = &buffer->pieces[i];
		u64 page = (one_in(2) ? end / page_size : random_u64() >> 20);

		piece->addr = page * page_size;
		if (one_in(3))
			piece->addr = end;
		else if (one_in(3))
			piece->addr += random_edgy(0, page_size - 1);
		piece->len = random_edgy(0, 3 * page_size);
		if (one_in(2))
			piece->len += -(piece->addr + piece->len) % page_size;
		end = piece->addr + piece->len;
	}
}

static void each_key_is_the_longest_that_a_device_can_map(void **state)
{
	for (int round = 0; round < 10000; round++) {
		u32 page_size = one_in(200) ? PAGE : 1U << random_in(1, 5);
		struct buffer buffer;

		random_buffer(&buffer, page_size);
		cover(&buffer, page_size, random_edgy(1, 30));
	}
}

static void t21_a_buffer_that_starts_mid_page_takes_a_page_more(void **state)
{
	struct buffer buffer = { { { 7 * PAGE + 100, 2 * PAGE } }, 1 };

	assert_int_equal(cover(&buffer, PAGE, 3), 1);
	assert_int_equal(cover(&buffer, PAGE, 2), 2);
	assert_int_equal(span_key_len(&buffer, 0, PAGE, 2), 2 * PAGE - 100);
}

static void t21_scattered_whole_pages_share_a_key(void **state)
{
	struct buffer buffer = { { { 9 * PAGE + 96, 4000 },
				   { 2 * PAGE, PAGE },
				   { 5 * PAGE, 1 } },
				 3 };

	assert_int_equal(cover(&buffer, PAGE, 3), 1);
	assert_int_equal(cover(&buffer, 16 * PAGE, 3), 3);
}

static void t21_each_gap_starts_a_new_key(void **state)
{
	struct buffer ends_early = { { { 0, 512 }, { PAGE, PAGE } }, 2 };
	struct buffer starts_late = { { { 0, PAGE }, { PAGE + 1, 10 } }, 2 };
	struct buffer in_one_page = { { { 0, 10 }, { 11, 10 } }, 2 };
	struct buffer touching = { { { 0, 10 }, { 10, 10 } }, 2 };

	assert_int_equal(cover(&ends_early, PAGE, 16), 2);
	assert_int_equal(cover(&starts_late, PAGE, 16), 2);
	assert_int_equal(cover(&in_one_page, PAGE, 16), 2);
	assert_int_equal(cover(&touching, PAGE, 1), 1);
}

static void t21_a_short_page_list_takes_several_keys(void **state)
{
	struct buffer buffer = { { { 1, 4 << 20 } }, 1 };

	assert_int_equal(cover(&buffer, PAGE, 256), 5);
}

static void the_smallest_page_size_that_fits_is_chosen(void **state)
{
	const u64 sizes = PAGE | 1 << 16 | 1 << 21 | 1ULL << 40;

	assert_int_equal(rio_span_page_size(1, 16, sizes), PAGE);
	assert_int_equal(rio_span_page_size(16 * PAGE, 16, sizes), PAGE);
	assert_int_equal(rio_span_page_size(16 * PAGE + 1, 16, sizes), 1 << 16);
	assert_int_equal(rio_span_page_size(1 << 30, 1 << 20, sizes), PAGE);
	assert_int_equal(rio_span_page_size(8 << 20, 3, sizes), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		property_test(each_key_is_the_longest_that_a_device_can_map),
		cmocka_unit_test(
			t21_a_buffer_that_starts_mid_page_takes_a_page_more),
		cmocka_unit_test(t21_scattered_whole_pages_share_a_key),
		cmocka_unit_test(t21_each_gap_starts_a_new_key),
		cmocka_unit_test(t21_a_short_page_list_takes_several_keys),
		cmocka_unit_test(the_smallest_page_size_that_fits_is_chosen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
