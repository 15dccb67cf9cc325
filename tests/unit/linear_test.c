// SPDX-License-Identifier: GPL-2.0
/* The checker for linearizability, on known histories and against a search. */

#include <stdlib.h>

#include "tests/linear/block.h"
#include "tests/linear/check.h"
#include "tests/unit/property.h"

#define MAX_OPS 7

/* Of block 0. */
#define BEGUN(value, start) "write 0 " #value " " #start " " #start "\n"
#define WROTE(value, start, end) \
	BEGUN(value, start) "wrote 0 " #value " " #start " " #end "\n"
#define READ(value, start, end) "read 0 " #value " " #start " " #end "\n"

static size_t parse(struct history *history, const char *text)
{
	FILE *file = fmemopen((char *)text, strlen(text), "r");
	size_t line = history_read(history, file);

	fclose(file);
	return line;
}

static void assert_flaw(enum flaw flaw, const char *text)
{
	struct history history = {};

	assert_int_equal(parse(&history, text), 0);
	if (linear_check(&history).flaw != flaw)
		fail_msg("not flaw %d:\n%s", flaw, text);
	history_free(&history);
}

static void accepts_good_histories(void **state)
{
	assert_flaw(FLAW_NONE, READ(0, 1, 2) WROTE(a, 3, 4) READ(a, 5, 6));
	assert_flaw(FLAW_NONE, WROTE(a, 1, 9) READ(0, 2, 3) READ(a, 4, 5));
	assert_flaw(FLAW_NONE, WROTE(a, 1, 4) WROTE(b, 2, 3) READ(a, 5, 6));
	assert_flaw(FLAW_NONE, WROTE(a, 1, 4) WROTE(b, 2, 3) READ(b, 5, 6));
	/* Equal times give no order, and blocks are independent. */
	assert_flaw(FLAW_NONE, WROTE(a, 1, 2) READ(0, 2, 3));
	assert_flaw(FLAW_NONE, WROTE(a, 1, 2) "read 1 0 3 4\n");
}

static void accepts_indeterminate_writes(void **state)
{
	assert_flaw(FLAW_NONE, BEGUN(a, 1) READ(0, 8, 9));
	assert_flaw(FLAW_NONE, BEGUN(a, 1) "failed 0 5 1 2\n" READ(a, 8, 9));
	assert_flaw(FLAW_NONE, BEGUN(a, 1) WROTE(b, 2, 3) READ(a, 8, 9));
}

static void rejects_stale_reads(void **state)
{
	assert_flaw(FLAW_ORDER, WROTE(a, 1, 2) WROTE(b, 3, 4) READ(a, 5, 6));
	/* One replica has the write, and another not yet. */
	assert_flaw(FLAW_ORDER, WROTE(a, 1, 9) READ(a, 2, 3) READ(0, 4, 5));
}

static void rejects_lost_writes(void **state)
{
	assert_flaw(FLAW_ORDER, WROTE(a, 1, 2) READ(0, 3, 4));
	assert_flaw(FLAW_ORDER, BEGUN(a, 1) READ(a, 2, 3) READ(0, 4, 5));
}

static void rejects_resurrected_writes(void **state)
{
	assert_flaw(FLAW_ORDER,
		    BEGUN(a, 1) READ(a, 2, 3) WROTE(b, 4, 5) READ(a, 6, 7));
}

static void rejects_values_from_nowhere(void **state)
{
	assert_flaw(FLAW_UNWRITTEN, READ(a, 1, 2));
	assert_flaw(FLAW_UNWRITTEN, READ(a, 1, 2) WROTE(a, 3, 4));
	assert_flaw(FLAW_UNWRITTEN, WROTE(a, 1, 2) "read 1 a 3 4\n");
}

static void rejects_torn_writes(void **state)
{
	struct block old, new, mixed;

	assert_flaw(FLAW_TORN, WROTE(a, 1, 2) "torn 0 a 3 4\n");
	block_fill(&new, random_in(1, UINT32_MAX));
	block_fill(&old, 0);
	assert_false(block_is_torn(&old) || block_is_torn(&new));
	for (size_t i = 0; i < ARRAY_SIZE(mixed.words); i++) {
		mixed = new;
		mixed.words[i] = old.words[i];
		assert_true(block_is_torn(&mixed));
	}
}

static void refuses_bad_input(void **state)
{
	static const char *const lines[] = {
		"read 0 a 1 2",	  "read 0 a 1\n",   "read 0 a 1 2 3\n",
		"seek 0 a 1 2\n", "read 0 a 2 1\n", "read 0 a 0 1\n",
	};
	struct history history = {};

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_int_equal(parse(&history, lines[i]), 1);
	assert_flaw(FLAW_NOT_UNIQUE, WROTE(a, 1, 2) WROTE(a, 3, 4));
	assert_flaw(FLAW_NOT_UNIQUE, WROTE(0, 1, 2));
}

static bool must_wait(const struct event *ops, u32 left, const struct event *op)
{
	for (int i = 0; i < MAX_OPS; i++)
		if (left >> i & 1 && ops[i].kind != EVENT_WRITE &&
		    ops[i].end < op->start)
			return true;
	return false;
}

/* The definition: tries every order of the operations in the mask @left. */
static bool has_order(const struct event *ops, u32 left, u64 value)
{
	for (int i = 0; i < MAX_OPS; i++) {
		if (!(left >> i & 1) || must_wait(ops, left, &ops[i]))
			continue;
		if (ops[i].kind == EVENT_READ && ops[i].value != value)
			continue;
		if (has_order(ops, left & ~(1U << i), ops[i].value))
			return true;
	}
	return !left;
}

static void draw_history(struct event *ops, u32 nr, struct history *history)
{
	u32 nr_writes = random_in(1, nr - 1);
	struct event begun;

	for (u32 i = 0; i < nr; i++) {
		ops[i] = (struct event){ .start = random_in(1, 12) };
		ops[i].end = ops[i].start + random_in(0, 6);
		if (i < nr_writes) {
			ops[i].value = i + 1;
			begun = ops[i];
			history_add(history, &begun);
			if (one_in(4))
				continue;
			ops[i].kind = EVENT_WROTE;
		} else {
			ops[i].kind = EVENT_READ;
			ops[i].value = random_in(0, nr_writes);
		}
		history_add(history, &ops[i]);
	}
}

static void agrees_with_a_search_of_all_orders(void **state)
{
	u32 verdicts[FLAW_NOT_UNIQUE + 1] = {};
	struct event ops[MAX_OPS];

	for (int round = 0; round < 50000; round++) {
		u32 nr = random_in(2, MAX_OPS);
		struct history history = {};
		enum flaw flaw;

		draw_history(ops, nr, &history);
		flaw = linear_check(&history).flaw;
		assert_int_equal(!flaw, has_order(ops, (1U << nr) - 1, 0));
		verdicts[flaw]++;
		history_free(&history);
	}
	assert_true(verdicts[FLAW_NONE] > 5000 && verdicts[FLAW_ORDER] > 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(accepts_good_histories),
		cmocka_unit_test(accepts_indeterminate_writes),
		cmocka_unit_test(rejects_stale_reads),
		cmocka_unit_test(rejects_lost_writes),
		cmocka_unit_test(rejects_resurrected_writes),
		cmocka_unit_test(rejects_values_from_nowhere),
		property_test(rejects_torn_writes),
		cmocka_unit_test(refuses_bad_input),
		property_test(agrees_with_a_search_of_all_orders),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
