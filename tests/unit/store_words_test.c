// SPDX-License-Identifier: GPL-2.0
/* A file's words in one store. store_replica_test.c has them on a chain. */
#include "tests/unit/store_fixture.h"

#define ADD RPC_ATOMIC_ADD
#define SWAP RPC_ATOMIC_SWAP
#define CAS RPC_ATOMIC_CAS

static void each_operation_gives_the_old_value(void **state)
{
	assert_int_equal(fx_atomic(ADD, 1, 5, 0), 0);
	assert_int_equal(fx_atomic(ADD, 1, 1, 3), 5);
	assert_int_equal(fx_atomic(ADD, 1, 1, 10), 6);
	assert_int_equal(fx_atomic(SWAP, 1, 20, 0), 11);
	assert_int_equal(fx_atomic(CAS, 1, 30, 19), 20);
	assert_int_equal(fx_atomic(CAS, 1, ~0ULL, 20), 20);
	assert_int_equal(fx_atomic(ADD, 1, 3, 0), ~0ULL);
	assert_int_equal(fx_word(1), 2);

	assert_int_equal(fx_word(2), 0);
	fx.next.chain++;
	assert_int_equal(fx_word(1), 0);
}

static void words_are_not_among_the_bytes(void **state)
{
	struct store_op op;

	fx_atomic(SWAP, RPC_WORD_END, MIB, 0);
	assert_ok(fx_ask(RPC_FILE_END, 0, &op));
	assert_false(op.result.file_end.end.offset ||
		     op.result.file_end.nr_blocks);
	assert_true(fx_holds(0, 4 * KIB, 0));
}

static void only_a_truncation_clears_the_end(void **state)
{
	fx_atomic(SWAP, RPC_WORD_END, 100, 0);
	fx_atomic(SWAP, 1, 200, 0);
	fx.next.generation = 2;
	assert_ok(fx_call(RPC_PUNCH, 0));
	assert_int_equal(fx_word(RPC_WORD_END), 100);
	fx.next.generation = 3;
	assert_ok(fx_call(RPC_TRUNCATE, 50));
	assert_int_equal(fx_atomic(ADD, RPC_WORD_END, 10, 50), 0);

	/* Any mount may finish the same truncation again. */
	assert_ok(fx_call(RPC_TRUNCATE, 50));
	assert_int_equal(fx_word(RPC_WORD_END), 60);
	assert_int_equal(fx_word(1), 200);

	fx.next.generation = 2;
	assert_int_equal(fx_call(RPC_ATOMIC, 0), RPC_E_STALE_GENERATION);
	assert_ok(fx_call(RPC_DELETE, 0));
	assert_int_equal(fx_call(RPC_ATOMIC, 0), RPC_E_DELETED);
}

static void assert_repeat_is_answered(struct dedup_id first)
{
	struct dedup_id next = fx.next.mutation;

	fx.next.mutation = first;
	assert_int_equal(fx_atomic(ADD, 1, 5, 0), 70);
	fx.next.mutation = next;
	assert_int_equal(fx_word(1), 80);
}

static void a_repeat_gets_the_first_answer(void **state)
{
	struct dedup_id first = { .slot = 9 };
	u64 start;

	fx_atomic(SWAP, 1, 70, 0);
	fx.next.mutation = first;
	fx_atomic(ADD, 1, 5, 0);
	fx.next.mutation.slot = 0;
	fx_atomic(ADD, 1, 5, 0);
	assert_repeat_is_answered(first);

	fx_kill();
	fx.config.journal_slack = KIB;
	fx_open();
	assert_repeat_is_answered(first);

	/* Until the records of both the word and the answer have gone. */
	start = fx.store->journal.end;
	fx.next.inode++;
	while (fx.store->journal.files[0].start < start)
		fx_word(1);
	fx.next.inode--;
	assert_ok(fx_call(RPC_FLUSH, 0));
	fx_kill();
	fx_reboot();
	fx_open();
	assert_repeat_is_answered(first);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(each_operation_gives_the_old_value),
		store_test(words_are_not_among_the_bytes),
		store_test(only_a_truncation_clears_the_end),
		store_test(a_repeat_gets_the_first_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
