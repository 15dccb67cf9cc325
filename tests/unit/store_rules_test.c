// SPDX-License-Identifier: GPL-2.0
/* What a healthy store answers, and what it does with its space. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "tests/unit/store_fixture.h"

static void restart_after_kill(void)
{
	fx_kill();
	fx_open();
}

/* Until the records that were in the journal are gone. */
static void force_compaction(void)
{
	struct rpc_request saved = fx.next;
	u64 end = fx.store->journal.end;

	fx.store->config.journal_slack = 1;
	fx.next.inode = 1;
	fx.next.origin = ~0ULL;
	fx.next.mutation.sequence = end;
	while (fx.store->journal.files[0].start < end) {
		assert_ok(fx_fill(0, MIB, 1));
		store_drain(fx.queue);
	}
	fx.next = saved;
	restart_after_kill();
}

static enum rpc_status fill_as(u32 epoch, u64 sequence, u8 byte)
{
	fx.next.mutation.epoch = epoch;
	fx.next.mutation.sequence = sequence - 1;
	return fx_fill(0, 100, byte);
}

static void largest_io_at_any_offset(void **state)
{
	static const u32 offsets[] = { 0, 1, 4095, RPC_CHUNK_SIZE_MAX - MIB };

	fx.next.index = RPC_CHUNKS_MAX;
	for (u32 i = 0; i < ARRAY_SIZE(offsets); i++) {
		assert_ok(fx_fill(offsets[i], MIB, i + 1));
		restart_after_kill();
		assert_true(fx_holds(offsets[i], MIB, i + 1));
	}
	assert_in_range(fx_disk_bytes(fx_path(DISK_DATA_NAME)), 0, 4 * MIB);
}

static void a_read_ends_at_the_final_hole(void **state)
{
	struct test_op *t = fx_op(RPC_READ, 100, 64 * KIB, NULL);

	assert_ok(fx_fill(9000, 10, 1));
	fx_submit(t);
	assert_ok(fx_wait(t));
	assert_int_equal(t->op.len, 9010 - 100);
	t->op.req.offset = 9010;
	t->op.req.len = 10;
	fx_submit(t);
	assert_ok(fx_wait(t));
	assert_int_equal(t->op.len, 0);
	free(t);
}

static void sequential_data_is_one_read(void **state)
{
	struct test_op *t = fx_op(RPC_READ, 0, MIB, NULL);

	for (u32 offset = 0; offset < MIB; offset += 4 * KIB)
		assert_ok(fx_fill(offset, 4 * KIB, 1));
	fx_submit(t);
	assert_int_equal(t->op.call.pending, 1);
	assert_ok(fx_wait(t));
	free(t);
}

static void concurrent_writes_to_a_block_all_land(void **state)
{
	struct test_op *ops[200];
	u8 data[ARRAY_SIZE(ops)];

	for (u8 i = 0; i < ARRAY_SIZE(ops); i++) {
		fx.next.mutation.slot = i;
		ops[i] = fx_op(RPC_WRITE, 4000 + i, 1, &i);
		fx_submit(ops[i]);
	}
	for (u8 i = 0; i < ARRAY_SIZE(ops); i++) {
		assert_ok(fx_wait(ops[i]));
		free(ops[i]);
	}
	assert_ok(fx_read(4000, sizeof(data), data));
	for (u8 i = 0; i < ARRAY_SIZE(ops); i++)
		assert_int_equal(data[i], i);
}

static void a_write_that_fails_its_crc_changes_nothing(void **state)
{
	static const u8 data[3 * DISK_BLOCK] = { 1 };

	for (u32 piece = 0; piece < 4; piece++) {
		struct test_op *t = fx_op(RPC_WRITE, 10, sizeof(data), data);

		t->crcs[piece] ^= 1;
		assert_int_equal(fx_run(t), RPC_E_CHECKSUM);
	}
	assert_true(fx_holds(10, 1, 0));
}

static void check_fences(void)
{
	assert_ok(fill_as(3, 5, 'r'));
	assert_int_equal(fill_as(3, 4, 's'), RPC_E_STALE_SEQUENCE);
	assert_int_equal(fill_as(2, 6, 'e'), RPC_E_STALE_EPOCH);
	fx.next.generation = 8;
	assert_int_equal(fill_as(3, 6, 'g'), RPC_E_STALE_GENERATION);
	assert_true(fx_holds(0, 100, 'a'));
	fx.next.generation = 9;
	fx.next.chain_version = 3;
	assert_int_equal(fill_as(3, 6, 'c'), RPC_E_STALE_CHAIN);
	assert_int_equal(fx_call(RPC_FLUSH, 0), RPC_E_STALE_CHAIN);
	fx.next.chain_version = 4;
	fx.next.inode = 1000;
	assert_int_equal(fill_as(3, 6, 'd'), RPC_E_DELETED);
	fx.next.inode = 7;
	assert_int_equal(store_inode_high_water(fx.store), 1000);
}

static void fences_outlive_kills_and_compaction(void **state)
{
	fx.next.chain = 11;
	fx.next.chain_version = 4;
	fx.next.inode = 1000;
	assert_ok(fx_call(RPC_DELETE, 0));
	fx.next.inode = 7;
	fx.next.generation = 9;
	assert_ok(fill_as(3, 5, 'a'));

	check_fences();
	restart_after_kill();
	check_fences();
	force_compaction();
	check_fences();
}

static void a_repeat_in_a_new_epoch_fences_the_old(void **state)
{
	assert_ok(fill_as(1, 1, 'a'));
	assert_ok(fill_as(2, 1, 'a'));
	assert_int_equal(fill_as(1, 2, 'b'), RPC_E_STALE_EPOCH);
}

/* F3: the fence comes while the old write's data is on its way to the disk. */
static void a_write_is_judged_when_it_commits(void **state)
{
	struct test_op *old = fx_op(RPC_WRITE, 0, 3, "old"), *fence;

	fx.next.mutation = (struct dedup_id){ .epoch = 1, .slot = 1 };
	fx.next.inode++;
	fence = fx_op(RPC_DELETE, 0, 0, NULL);
	fx.next.inode--;
	fx_submit(old);
	fx_submit(fence);
	assert_int_equal(fx_wait(old), RPC_E_STALE_EPOCH);
	assert_int_equal(old->op.call.bytes, DISK_BLOCK);
	assert_ok(fx_wait(fence));
	assert_true(fx_holds(0, 3, 0));
	store_drain(fx.queue);
	assert_int_equal(fx.store->space.nr_taken, 0);
	free(old);
	free(fence);
}

static void the_idlest_client_is_forgotten(void **state)
{
	const struct catalog *catalog = &fx.store->catalog;

	for (u32 id = 1; id <= CATALOG_CLIENTS_MAX + 1; id++) {
		fx.next.origin = id;
		assert_ok(fill_as(5, 1, 1));
		fx.next.origin = 1;
		if (id == 10)
			assert_ok(fill_as(5, 2, 1));
	}
	assert_int_equal(catalog->clients.nr_nodes, CATALOG_CLIENTS_MAX);
	assert_int_equal(catalog_client(catalog, 1)->epoch, 5);
	assert_int_equal(catalog_client(catalog, 2)->epoch, 0);
	assert_int_equal(catalog_client(catalog, 3)->epoch, 5);
}

static void a_truncation_happens_once_per_generation(void **state)
{
	assert_ok(fx_fill(0, 8 * KIB, 'a'));
	fx.next.generation = 1;
	assert_ok(fx_call(RPC_TRUNCATE, 100));
	assert_ok(fx_fill(200, 100, 'b'));
	assert_ok(fx_call(RPC_TRUNCATE, 100));
	assert_true(fx_holds(0, 100, 'a'));
	assert_true(fx_holds(100, 100, 0));
	assert_true(fx_holds(200, 100, 'b'));
	assert_true(fx_holds(300, 8 * KIB, 0));

	/* A store that has nothing of a file remembers its generation too. */
	fx.next.inode++;
	assert_ok(fx_call(RPC_TRUNCATE, 0));
	force_compaction();
	fx.next.generation = 0;
	assert_int_equal(fx_fill(0, 1, 1), RPC_E_STALE_GENERATION);
}

static void a_deleted_inode_is_refused(void **state)
{
	u8 byte;

	assert_ok(fx_fill(0, 1, 1));
	assert_ok(fx_call(RPC_DELETE, 0));
	assert_ok(fx_call(RPC_DELETE, 0));
	fx.next.generation = 5;
	assert_int_equal(fx_read(0, 1, &byte), RPC_E_DELETED);
	assert_int_equal(fx_fill(0, 1, 1), RPC_E_DELETED);
	assert_int_equal(fx_call(RPC_TRUNCATE, 0), RPC_E_DELETED);
	fx.next.inode++;
	assert_ok(fx_fill(0, 1, 1));
}

static void a_store_joins_one_cluster(void **state)
{
	struct rpc_hello ours = { .cluster = { 1 }, .meta = { 2 } };
	struct rpc_hello other = { .cluster = { 3 }, .meta = { 2 } };

	assert_int_equal(store_greet(fx.store, &(struct rpc_hello){}),
			 RPC_E_INVALID);
	other.store[0] = 9;
	assert_int_equal(store_greet(fx.store, &other), RPC_E_WRONG_STORE);
	assert_ok(store_greet(fx.store, &ours));
	fx_reboot();
	restart_after_kill();

	other.store[0] = 0;
	assert_int_equal(store_greet(fx.store, &other), RPC_E_WRONG_CLUSTER);
	other = ours;
	other.meta[0]++;
	assert_int_equal(store_greet(fx.store, &other), RPC_E_WRONG_CLUSTER);
	memcpy(ours.store, store_uuid(fx.store), RPC_UUID_SIZE);
	assert_ok(store_greet(fx.store, &ours));
}

static void endless_overwriting_stays_bounded(void **state)
{
	fx.config.retired_bytes = 256 * KIB;
	fx.config.journal_slack = 16 * KIB;
	restart_after_kill();
	for (u32 i = 0; i < 1000; i++)
		assert_ok(fx_fill(i % 4 * 64 * KIB, 64 * KIB, i));
	store_drain(fx.queue);
	assert_in_range(fx_file_size(fx_path(DISK_DATA_NAME)), 0, 2 * MIB);
	assert_in_range(fx_file_size(fx_journal_path()), 0, 32 * KIB);
	assert_int_equal(fx.store->journal.nr_files, 1);
}

static void deleted_space_returns(void **state)
{
	struct store_usage usage;

	for (fx.next.inode = 1; fx.next.inode <= 8; fx.next.inode++)
		assert_ok(fx_fill(0, MIB, 1));
	for (fx.next.inode = 1; fx.next.inode <= 4; fx.next.inode++)
		assert_ok(fx_call(RPC_DELETE, 0));
	store_drain(fx.queue);
	assert_in_range(fx_disk_bytes(fx_path(DISK_DATA_NAME)), 4 * MIB,
			4 * MIB + 64 * KIB);
	assert_int_equal(store_usage(fx.store, &usage), 0);
	assert_int_equal(usage.used_bytes, 4 * MIB);

	/* The server dies between the answer and the punch. */
	fx.store->trim.nr_extents = 1;
	assert_ok(fx_call(RPC_DELETE, 0));
	restart_after_kill();
	store_drain(fx.queue);
	assert_in_range(fx_disk_bytes(fx_path(DISK_DATA_NAME)), 3 * MIB,
			3 * MIB + 64 * KIB);
}

static u32 overwrite_and_locate(void)
{
	struct block block;

	assert_ok(fx_fill(0, DISK_BLOCK, 1));
	index_get(&fx.store->catalog.index, fx.next.inode, 0, 1, &block);
	return block.place;
}

static void space_waits_for_the_sync_and_for_older_reads(void **state)
{
	static struct store_op slow_read;

	assert_int_equal(overwrite_and_locate(), 0);
	slow_read.mark = fx.store->next_read_ticket++;
	list_add_tail(&slow_read.link, &fx.store->reads);
	assert_int_equal(overwrite_and_locate(), 1);
	assert_int_equal(overwrite_and_locate(), 2);
	assert_ok(fx_call(RPC_FLUSH, 0));
	store_drain(fx.queue);
	assert_int_equal(overwrite_and_locate(), 3);
	list_del_init(&slow_read.link);
	store_drain(fx.queue);
	assert_int_equal(overwrite_and_locate(), 0);
}

static void a_full_disk_loses_nothing(void **state)
{
	struct rlimit old, limit;

	signal(SIGXFSZ, SIG_IGN);
	assert_int_equal(getrlimit(RLIMIT_FSIZE, &old), 0);
	limit = (struct rlimit){ 4 * MIB + 8 * KIB, old.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);

	/* Replaced space is reclaimed before a write is refused. */
	for (u32 i = 0; i < 10; i++)
		assert_ok(fx_fill(0, MIB, 1));
	for (u32 i = 1; i < 4; i++)
		assert_ok(fx_fill(i * MIB, MIB, 1));
	assert_int_equal(fx_fill(0, MIB, 2), RPC_E_NO_SPACE);
	assert_true(fx_holds(0, MIB, 1));
	fx.next.generation++;
	assert_ok(fx_call(RPC_TRUNCATE, 2 * MIB + 1));
	assert_ok(fx_fill(0, MIB, 2));
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &old), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(largest_io_at_any_offset),
		store_test(a_read_ends_at_the_final_hole),
		store_test(sequential_data_is_one_read),
		store_test(concurrent_writes_to_a_block_all_land),
		store_test(a_write_that_fails_its_crc_changes_nothing),
		store_test(fences_outlive_kills_and_compaction),
		store_test(a_repeat_in_a_new_epoch_fences_the_old),
		store_test(a_write_is_judged_when_it_commits),
		store_test(the_idlest_client_is_forgotten),
		store_test(a_truncation_happens_once_per_generation),
		store_test(a_deleted_inode_is_refused),
		store_test(a_store_joins_one_cluster),
		store_test(endless_overwriting_stays_bounded),
		store_test(deleted_space_returns),
		store_test(space_waits_for_the_sync_and_for_older_reads),
		store_test(a_full_disk_loses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
