// SPDX-License-Identifier: GPL-2.0
/*
 * A store as a member of chains. The test plays the other members, and copies
 * between two chains of one store.
 */
#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/property.h"
#include "tests/unit/store_fixture.h"
#include "user/csd/shares.h"
#include "user/util/crc32c.h"

#define SOURCE 1
#define TARGET 2

static struct store_op *last_relayed;
static u32 nr_relayed;

static void note_relay(struct store_op *op)
{
	last_relayed = op;
	nr_relayed++;
}

static void settle(void)
{
	while (store_poll(fx.queue) || fx.queue->ring.pending)
		;
}

static struct test_op *write_op(u32 offset, u32 len, u8 byte)
{
	static u8 bytes[MIB];

	memset(bytes, byte, len);
	return fx_op(RPC_WRITE, offset, len, bytes);
}

static struct test_op *start(struct test_op *t, bool relayed)
{
	t->op.relay = relayed ? note_relay : NULL;
	fx_submit(t);
	settle();
	return t;
}

static struct test_op *make_pending(struct test_op *t)
{
	last_relayed = NULL;
	start(t, true);
	assert_ptr_equal(&t->op, last_relayed);
	assert_false(t->done);
	return t;
}

static enum rpc_status finish(struct test_op *t)
{
	enum rpc_status status = fx_wait(t);

	free(t);
	return status;
}

static enum rpc_status resume(struct test_op *t, enum rpc_status status)
{
	assert_true(store_resume(&t->op, status, fx.next.chain_version));
	return finish(t);
}

/* We are store 0, in @state in both chains unless TARGET is left out. */
static void set_chains(u32 version, enum chain_state state, bool has_target)
{
	struct chain_table *slice = chain_table_alloc(2, 3);
	struct chain chain = { version,
			       1,
			       2,
			       { { .store = 1 }, { .state = state } } };

	slice->chains[SOURCE] = chain;
	if (has_target)
		slice->chains[TARGET] = chain;
	store_set_chains(fx.store, slice, 0, true);
	fx.next.chain_version = version;
	free(slice);
}

static void a_read_waits_for_a_pending_write(void **state)
{
	struct test_op *write, *read;
	u8 back[8 * KIB];

	assert_ok(fx_fill(0, 16 * KIB, 'a'));
	write = make_pending(write_op(4 * KIB, 4 * KIB, 'b'));
	read = start(fx_op(RPC_READ, 0, sizeof(back), NULL), false);
	assert_false(read->done);
	assert_true(fx_holds(8 * KIB, 8 * KIB, 'a'));

	assert_ok(resume(write, RPC_OK));
	assert_ok(fx_wait(read));
	assert_ok(fx_read_result(read, back));
	assert_true(back[0] == 'a' && back[4 * KIB] == 'b');
	free(read);
}

static void a_refused_write_leaves_no_trace(void **state)
{
	struct store_usage usage;

	assert_ok(fx_fill(0, 4 * KIB, 'a'));
	assert_int_equal(resume(make_pending(write_op(0, MIB, 'b')),
				RPC_E_NO_SPACE),
			 RPC_E_NO_SPACE);
	assert_true(fx_holds(0, 4 * KIB, 'a'));
	assert_ok(store_usage(fx.store, &usage));
	assert_int_equal(usage.used_bytes, 4 * KIB);

	fx.next.mutation.sequence--;
	assert_ok(resume(make_pending(write_op(0, MIB, 'b')), RPC_OK));
	assert_true(fx_holds(0, MIB, 'b'));
}

static void an_answer_counts_for_its_version(void **state)
{
	struct test_op *write, *read, *behind;

	fx.next.chain = SOURCE;
	set_chains(2, CHAIN_SERVING, true);
	write = make_pending(write_op(0, 100, 'a'));
	read = start(fx_op(RPC_FILE_END, 0, 0, NULL), false);
	behind = start(write_op(0, 100, 'b'), true);
	assert_false(store_has_older_pending(fx.store, SOURCE, 2));
	set_chains(3, CHAIN_SERVING, true);
	assert_true(store_has_older_pending(fx.store, SOURCE, 3));
	assert_int_equal(finish(behind), RPC_E_STALE_CHAIN);
	assert_false(store_resume(&write->op, RPC_OK, 2));
	assert_ok(resume(write, RPC_OK));
	assert_int_equal(finish(read), RPC_E_STALE_CHAIN);
	assert_true(fx_holds(0, 100, 'a'));
}

/* Otherwise two servers could each wait for the other. */
static void pending_writes_hold_up_no_other_chain(void **state)
{
	struct test_op *writes[200];

	fx.next.chain = SOURCE;
	nr_relayed = 0;
	for (u32 i = 0; i < ARRAY_SIZE(writes); i++) {
		fx.next.mutation.slot = i;
		writes[i] = start(write_op(i % 100 * 4 * KIB, 100, 'a'), true);
	}
	assert_int_equal(nr_relayed, 100);
	fx.next.chain = TARGET;
	fx.next.mutation.slot = RPC_SLOTS - 1;
	assert_ok(fx_fill(0, 100, 'b'));
	assert_ok(fx_call(RPC_DELETE, 0));
	for (u32 i = 0; i < 100; i++)
		assert_int_equal(resume(writes[i], RPC_OK), RPC_E_DELETED);
	for (u32 i = 100; i < ARRAY_SIZE(writes); i++)
		assert_int_equal(finish(writes[i]), RPC_E_DELETED);
}

static void every_member_deduplicates(void **state)
{
	fx.next.route = RPC_RELAYED;
	fx.next.mutation.epoch = 5;
	assert_ok(fx_fill(0, 100, 'a'));
	fx.next.mutation.sequence--;
	assert_int_equal(fx_fill(0, 100, 'b'), RPC_E_STALE_SEQUENCE);
	fx.next.route |= RPC_INSISTED;
	fx.next.mutation.sequence--;
	assert_ok(fx_fill(0, 100, 'b'));
	assert_true(fx_holds(0, 100, 'a'));

	/* The head has judged the epoch. */
	fx.next.mutation.epoch = 4;
	assert_ok(fx_fill(0, 100, 'c'));
	assert_ok(fx_fill(0, 100, 'd'));
	fx.next.mutation.sequence -= 2;
	assert_ok(fx_fill(0, 100, 'c'));
	assert_true(fx_holds(0, 100, 'd'));
}

static struct test_op *add_op(u64 operand)
{
	fx.next.atomic = (struct word_op){ RPC_ATOMIC_ADD, 1, operand, 0 };
	return fx_op(RPC_ATOMIC, 0, 0, NULL);
}

static void atomics_take_turns_and_hold_up_no_data(void **state)
{
	struct test_op *refused = make_pending(add_op(100)), *first, *repeat;

	fx.next.mutation.slot++;
	first = start(add_op(5), true);
	assert_ptr_equal(last_relayed, &refused->op);
	assert_int_equal(resume(refused, RPC_E_NO_SPACE), RPC_E_NO_SPACE);
	settle();
	assert_ptr_equal(last_relayed, &first->op);

	fx.next.mutation.sequence--;
	repeat = start(add_op(5), true);
	fx.next.mutation.slot++;
	assert_ok(fx_fill(0, 100, 'a'));
	assert_true(fx_holds(0, 100, 'a'));
	assert_false(repeat->done);
	assert_ok(resume(first, RPC_OK));
	assert_ok(finish(repeat));
	assert_int_equal(fx_word(1), 5);
}

/* This member's word is out of date, and then it becomes the head. */
static void a_member_keeps_what_the_head_found(void **state)
{
	fx.next.route = RPC_RELAYED;
	fx.next.old = 70;
	assert_ok(fx_run(add_op(5)));
	fx.next.route = 0;
	fx.next.old = 0;
	fx.next.mutation.sequence--;
	assert_int_equal(fx_atomic(RPC_ATOMIC_ADD, 1, 5, 0), 70);
	assert_int_equal(fx_word(1), 75);
}

static void a_syncing_member_forgets_its_last_writes(void **state)
{
	fx.next.chain = TARGET;
	set_chains(2, CHAIN_SERVING, true);
	assert_ok(fx_fill(0, 100, 'a'));
	set_chains(3, CHAIN_SYNCING, true);
	fx_kill();
	fx_open();
	fx.next.mutation.sequence--;
	assert_ok(fx_fill(0, 100, 'b'));
	assert_true(fx_holds(0, 100, 'b'));
}

static void a_fence_waits_and_lasts(void **state)
{
	struct test_op *write = make_pending(write_op(0, 100, 'a')), *fence;

	fx.next.fenced = fx.next.origin;
	fence = start(fx_op(RPC_FENCE, 0, 0, NULL), false);
	assert_false(fence->done);
	assert_ok(resume(write, RPC_OK));
	assert_ok(finish(fence));
	fx_kill();
	fx_reboot();
	fx_open();
	fx.next.mutation.epoch += 1000;
	assert_int_equal(fx_fill(0, 100, 'b'), RPC_E_FENCED);
	assert_true(fx_holds(0, 100, 'a'));
	fx.next.origin++;
	assert_ok(fx_fill(0, 100, 'b'));
}

static void copy_item(u64 item)
{
	struct test_op *offer, *copy;

	fx.next.chain = SOURCE;
	fx.next.item = item;
	offer = make_pending(fx_op(STORE_OFFER, 0, 0, NULL));
	fx.next.chain = TARGET;
	copy = fx_op(RPC_COPY, 0, 0, NULL);
	copy->op.req.generation = offer->op.req.generation;
	copy->op.req.stamp = offer->op.req.stamp;
	memcpy(copy->op.req.words, offer->op.req.words, sizeof(fx.next.words));
	copy->op.req.count = offer->op.req.count;
	copy->op.req.data_len = offer->op.req.data_len;
	memcpy(copy->data, offer->data, offer->op.req.data_len);
	assert_ok(fx_run(copy));
	assert_ok(resume(offer, RPC_OK));
}

static u64 stamp_of(u32 chain, u64 item)
{
	static struct rpc_stamps_response list;

	store_list_stamps(fx.store, chain, fx.next.inode, item, &list);
	if (!list.nr_stamps || le64_to_cpu(list.stamps[0].item) != item)
		return 0;
	return le64_to_cpu(list.stamps[0].stamp);
}

static bool spans_agree(u32 span)
{
	static u8 a[MIB], b[MIB];

	fx.next.chain = SOURCE;
	assert_ok(fx_read(span * MIB, MIB, a));
	fx.next.chain = TARGET;
	assert_ok(fx_read(span * MIB, MIB, b));
	return !memcmp(a, b, MIB);
}

#define NR_SPANS 3

/* One mutation, on the chains whose bits are set. */
static void mutate(u32 chains)
{
	u32 offset = random_in(0, NR_SPANS * MIB - 2), kind = random_in(0, 5);
	u32 len = 1 +
		  random_in(0, min_t(u32, NR_SPANS * MIB - offset, MIB) - 1);
	u8 byte = random_in(1, 255);

	fx.next.route = RPC_RELAYED;
	fx.next.generation += kind < 2;
	fx.next.flags = one_in(2) ? RPC_IO_CHECKSUM : 0;
	fx.next.end_offset = (offset + len) & -DISK_BLOCK;
	for (fx.next.chain = SOURCE; fx.next.chain <= TARGET; fx.next.chain++) {
		struct record forget;

		if (!(chains & fx.next.chain))
			continue;
		if (!kind)
			assert_ok(fx_call(RPC_TRUNCATE, offset));
		else if (kind == 1)
			assert_ok(fx_call(RPC_PUNCH, offset & -DISK_BLOCK));
		else
			assert_ok(fx_fill(offset, len, byte));
		/* The other chain stands for another store, which has not seen it. */
		record_init(&forget, RECORD_FORGET, 0);
		forget.head.address = cpu_to_le64(fx.next.chain);
		assert_ok(catalog_apply(&fx.store->catalog, &forget));
		fx.next.mutation.sequence--;
	}
	fx.next.mutation.sequence++;
	fx.next.route = 0;
}

static void stamps_find_what_differs(void **state)
{
	u32 nr_equal = 0, nr_copied = 0;

	property_setup(state);
	fx.config.journal_slack = 16 * KIB;
	for (u32 round = 0; round < 40; round++) {
		for (u32 i = 0; i < 3; i++)
			mutate(!one_in(4) ? SOURCE | TARGET :
					    random_in(SOURCE, TARGET));
		if (round % 4 == 0) {
			fx_kill();
			fx_open();
		}
		for (u32 item = 0; item <= NR_SPANS; item++) {
			if (stamp_of(SOURCE, item) == stamp_of(TARGET, item)) {
				nr_equal += item && stamp_of(SOURCE, item);
			} else {
				copy_item(item);
				nr_copied++;
			}
			assert_int_equal(stamp_of(SOURCE, item),
					 stamp_of(TARGET, item));
			assert_true(!item || spans_agree(item - 1));
		}
	}
	assert_true(nr_equal && nr_copied);
}

static void words_are_compared_and_copied(void **state)
{
	fx.next.generation = 1;
	for (fx.next.chain = SOURCE; fx.next.chain <= TARGET; fx.next.chain++)
		fx_atomic(RPC_ATOMIC_SWAP, fx.next.chain, 7, 0);
	assert_int_not_equal(stamp_of(SOURCE, 0), stamp_of(TARGET, 0));
	assert_true(stamp_of(SOURCE, 0) & RPC_STAMP_WORDS);
	copy_item(0);
	assert_int_equal(stamp_of(SOURCE, 0), stamp_of(TARGET, 0));
	assert_int_equal(fx_word(SOURCE), 7);
	assert_int_equal(fx_word(TARGET), 0);

	/* The source has no such file. */
	fx.next.inode++;
	fx_atomic(RPC_ATOMIC_SWAP, 1, 7, 0);
	copy_item(0);
	assert_int_equal(stamp_of(TARGET, 0), 0);
}

static void damage_is_copied_as_a_loss(void **state)
{
	u8 back[4 * KIB];

	fx.next.chain = SOURCE;
	assert_ok(fx_fill(0, 12 * KIB, 'a'));
	fx_flip(fx_path(DISK_DATA_NAME), 5 * KIB);
	copy_item(1);
	assert_true(fx_holds(0, 4 * KIB, 'a') &&
		    fx_holds(8 * KIB, 4 * KIB, 'a'));
	assert_int_equal(fx_read(4 * KIB, sizeof(back), back), RPC_E_CORRUPT);
}

static void unreadable_blocks_are_copied_as_losses(void **state)
{
	struct test_op *offer;

	assert_ok(fx_fill(0, 12 * KIB, 'a'));
	fx.next.item = 1;
	offer = fx_op(STORE_OFFER, 0, 0, NULL);
	/* The store notices a short file only by its own idea of the length. */
	fx.store->data_places = 0;
	assert_ok(truncate(fx_path(DISK_DATA_NAME), 8 * KIB));
	make_pending(offer);
	assert_int_equal(offer->op.req.data_len,
			 3 * sizeof(struct rpc_block) + 8 * KIB);
	assert_int_equal(offer->op.blocks[2].state, BLOCK_LOST);
	assert_ok(resume(offer, RPC_OK));
}

static void a_bad_copy_is_refused(void **state)
{
	struct rpc_block block = { 0, cpu_to_le16(DISK_BLOCK),
				   cpu_to_le16(RPC_BLOCK_CHECKED) };

	fx.next.item = 1;
	fx.next.count = 1;
	for (u32 len = 0; len <= DISK_BLOCK; len += DISK_BLOCK) {
		struct test_op *copy = fx_op(RPC_COPY, 0, 0, NULL);

		copy->op.req.data_len = sizeof(block) + len;
		memcpy(copy->data, &block, sizeof(block));
		assert_int_equal(fx_run(copy), RPC_E_CHECKSUM);
	}
}

static enum rpc_status mend(u64 stamp, u8 byte)
{
	struct test_op *t = fx_op(STORE_MEND, 4 * KIB, 0, NULL);

	t->op.req.origin = 0;
	t->op.req.stamp = stamp;
	t->op.req.count = 1;
	memset(t->data, byte, DISK_BLOCK);
	t->crcs[0] = cpu_to_le32(crc32c(t->data, DISK_BLOCK));
	return fx_run(t);
}

static void a_mend_undoes_no_write(void **state)
{
	u64 stamp;

	assert_ok(fx_fill(0, 12 * KIB, 'a'));
	stamp = stamp_of(0, 1);
	fx_flip(fx_path(DISK_DATA_NAME), 5 * KIB);
	assert_ok(mend(stamp, 'a'));
	assert_true(fx_holds(0, 12 * KIB, 'a'));
	assert_int_equal(stamp_of(0, 1), stamp);

	assert_ok(fx_fill(4 * KIB, 4 * KIB, 'b'));
	assert_int_equal(mend(stamp, 'a'), RPC_E_STALE_GENERATION);
	assert_true(fx_holds(4 * KIB, 4 * KIB, 'b'));
}

static void a_chain_that_has_left_is_dropped(void **state)
{
	struct store_usage usage;

	set_chains(2, CHAIN_SERVING, true);
	for (fx.next.inode = 1; fx.next.inode <= 100; fx.next.inode++)
		for (fx.next.chain = SOURCE; fx.next.chain <= TARGET;
		     fx.next.chain++)
			assert_ok(fx_fill(0, 4 * KIB, 'a'));
	set_chains(2, CHAIN_SERVING, false);
	settle();
	assert_false(store_is_dropping(fx.store));
	assert_ok(store_usage(fx.store, &usage));
	assert_int_equal(usage.used_bytes, 400 * KIB);

	fx.next.inode = 1;
	fx.next.chain = TARGET;
	assert_int_equal(fx_call(RPC_FILE_END, 0), RPC_E_STALE_CHAIN);
	fx.next.chain = SOURCE;
	assert_true(fx_holds(0, 4 * KIB, 'a'));
}

static struct test_op *list_facts(u32 chain)
{
	struct test_op *t = fx_op(RPC_MERGE, 0, 0, NULL);
	struct rpc_fact *facts = (void *)t->data;
	size_t cursor = 0;

	do
		t->op.req.count += store_list_facts(fx.store, chain, &cursor,
						    facts + t->op.req.count);
	while (cursor);
	return t;
}

static void a_new_member_learns_tombstones_and_clients(void **state)
{
	struct test_op *tombstones, *clients;
	struct rpc_request next;

	fx.next.chain = TARGET;
	fx.next.mutation.slot = 1;
	assert_ok(fx_fill(0, 100, 'a'));
	fx.next.chain = SOURCE;
	fx.next.mutation = (struct dedup_id){ .epoch = 3 };
	assert_ok(fx_call(RPC_DELETE, 0));
	tombstones = list_facts(STORE_TOMBSTONES);
	clients = list_facts(SOURCE);
	next = fx.next;
	assert_ok(fixture_teardown(NULL));
	assert_ok(fixture_setup(NULL));

	fx.next = next;
	assert_ok(fx_run(tombstones));
	assert_ok(fx_run(clients));
	assert_int_equal(fx_fill(0, 100, 'b'), RPC_E_DELETED);
	fx.next.inode++;
	fx.next.mutation = (struct dedup_id){ .epoch = 2, .slot = 2 };
	assert_int_equal(fx_fill(0, 100, 'b'), RPC_E_STALE_EPOCH);
	fx.next.mutation = (struct dedup_id){ .epoch = 3 };
	assert_ok(fx_fill(0, 100, 'b'));
	assert_true(fx_holds(0, 100, 0));

	/* What another chain has seen is not passed on. */
	fx.next.mutation = (struct dedup_id){ .epoch = 3, .slot = 1 };
	assert_ok(fx_fill(0, 100, 'b'));
	assert_true(fx_holds(0, 100, 'b'));
}

/* The member had a first try of its own, which the chain has forgotten. */
static void a_syncing_member_learns_results(void **state)
{
	struct test_op *clients;

	fx.next.chain = SOURCE;
	fx_atomic(RPC_ATOMIC_SWAP, 1, 70, 0);
	fx_atomic(RPC_ATOMIC_ADD, 1, 5, 0);
	clients = list_facts(SOURCE);
	assert_ok(fixture_teardown(NULL));
	assert_ok(fixture_setup(NULL));

	fx.next.chain = SOURCE;
	fx_atomic(RPC_ATOMIC_SWAP, 1, 60, 0);
	fx_atomic(RPC_ATOMIC_ADD, 1, 5, 0);
	set_chains(2, CHAIN_SYNCING, true);
	clients->op.req.chain_version = 2;
	assert_ok(fx_run(clients));
	fx.next.mutation.sequence--;
	assert_int_equal(fx_atomic(RPC_ATOMIC_ADD, 1, 5, 0), 70);
}

static void ignore_wake(struct share_waiter *waiter)
{
}

static void shares_are_apart_and_fair(void **state)
{
	struct share_waiter waiters[2] = { { .wake = ignore_wake },
					   { .wake = ignore_wake } };
	struct shares shares = {};
	struct share share = {};

	shares_init(&shares);
	INIT_LIST_HEAD(&waiters[0].link);
	INIT_LIST_HEAD(&waiters[1].link);
	share_set(&shares, &share, 2, SHARE_BYTES);
	assert_true(shares_admit(&shares, 0, &waiters[0]));
	assert_true(shares_admit(&shares, 1, &waiters[0]));
	assert_false(shares_admit(&shares, 2, &waiters[0]));
	assert_false(shares_admit(&shares, 2, &waiters[1]));

	share_set(&shares, &share, 3, SHARE_BYTES);
	assert_true(waiters[0].has_turn && !waiters[1].has_turn);
	assert_true(shares_admit(&shares, 2, &waiters[0]));
	shares_end_turn(&shares, &waiters[0]);
	assert_false(shares_admit(&shares, 2, &waiters[0]));
	assert_true(waiters[1].has_turn && !waiters[0].has_turn);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(a_read_waits_for_a_pending_write),
		store_test(a_refused_write_leaves_no_trace),
		store_test(an_answer_counts_for_its_version),
		store_test(pending_writes_hold_up_no_other_chain),
		store_test(every_member_deduplicates),
		store_test(atomics_take_turns_and_hold_up_no_data),
		store_test(a_member_keeps_what_the_head_found),
		store_test(a_syncing_member_forgets_its_last_writes),
		store_test(a_fence_waits_and_lasts),
		store_test(stamps_find_what_differs),
		store_test(words_are_compared_and_copied),
		store_test(damage_is_copied_as_a_loss),
		store_test(unreadable_blocks_are_copied_as_losses),
		store_test(a_bad_copy_is_refused),
		store_test(a_mend_undoes_no_write),
		store_test(a_chain_that_has_left_is_dropped),
		store_test(a_new_member_learns_tombstones_and_clients),
		store_test(a_syncing_member_learns_results),
		cmocka_unit_test(shares_are_apart_and_fair),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
