// SPDX-License-Identifier: GPL-2.0
/* What a store says about its contents, and what it finds on its own disk. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/store_fixture.h"

#define FAR_CHUNK (1ULL << 30)

static struct store_op last;

static enum rpc_status ask(u32 type, u32 offset)
{
	return fx_ask(type, offset, &last);
}

static void assert_position(struct rpc_position position, u64 index, u32 offset)
{
	assert_int_equal(le64_to_cpu(position.index), index);
	assert_int_equal(le32_to_cpu(position.offset), offset);
}

static void restart_after_kill(void)
{
	fx_kill();
	fx_open();
}

static u32 depth_of(const struct tree_node *node)
{
	u32 lower = node ? depth_of(node->lower) + 1 : 0;
	u32 higher = node ? depth_of(node->higher) + 1 : 0;

	return max_t(u32, lower, higher);
}

static void a_tree_of_rising_keys_stays_shallow(void **state)
{
	static struct tree_node nodes[100000];
	struct tree_node *root = NULL;

	for (u32 i = 0; i < ARRAY_SIZE(nodes); i++)
		tree_add(&root, &nodes[i], i);
	assert_in_range(depth_of(root), 17, 70);
	for (u32 i = 0; i < ARRAY_SIZE(nodes); i += 2)
		tree_remove(&root, &nodes[i]);
	assert_in_range(depth_of(root), 16, 70);
	for (u32 i = 0; i < ARRAY_SIZE(nodes); i++)
		assert_ptr_equal(tree_first_from(root, i), &nodes[i | 1]);
	assert_null(tree_first_from(root, ARRAY_SIZE(nodes)));
	assert_ptr_equal(tree_last(root), &nodes[ARRAY_SIZE(nodes) - 1]);
}

static void a_punch_happens_once_and_frees_its_space(void **state)
{
	assert_ok(fx_fill(0, MIB, 'a'));
	fx.next.index = FAR_CHUNK;
	assert_ok(fx_fill(0, MIB, 'b'));

	fx.next.index = 0;
	fx.next.end_index = FAR_CHUNK;
	fx.next.end_offset = MIB - DISK_BLOCK;
	assert_ok(fx_call(RPC_PUNCH, DISK_BLOCK));
	assert_true(fx_holds(0, MIB, 'a'));
	fx.next.generation++;
	assert_ok(fx_call(RPC_PUNCH, DISK_BLOCK));
	assert_false(store_is_dirty(fx.store));
	store_drain(fx.queue);
	assert_in_range(fx_disk_bytes(fx_path(DISK_DATA_NAME)), 0, 64 * KIB);

	assert_ok(fx_fill(DISK_BLOCK, DISK_BLOCK, 'a'));
	assert_ok(fx_call(RPC_PUNCH, DISK_BLOCK));
	assert_true(fx_holds(0, 2 * DISK_BLOCK, 'a'));
	assert_ok(ask(RPC_FILE_END, 0));
	assert_int_equal(le64_to_cpu(last.result.file_end.nr_blocks), 3);
	fx.next.generation--;
	assert_int_equal(fx_fill(0, 1, 'c'), RPC_E_STALE_GENERATION);
}

static void a_search_for_a_hole_keeps_to_its_stripe_and_pauses(void **state)
{
	const struct rpc_seek_response *seek = &last.result.seek;
	struct block lost = { .len = DISK_BLOCK, .state = BLOCK_LOST };
	struct index *index = &fx.store->catalog.index;
	struct index_file *file = index_raise(index, fx.next.inode, 0);
	u32 nr_rounds = 0;

	for (u32 chunk = 1; chunk < 9000; chunk += 3)
		for (u32 at = 0; at < 64 * KIB; at += DISK_BLOCK)
			index_set(index, file, disk_address(chunk, at), &lost);
	fx.next.index = 1;
	fx.next.chunk_shift = 16;
	fx.next.nr_stripes = 3;
	do {
		assert_ok(ask(RPC_SEEK, 0));
		fx.next.index = le64_to_cpu(seek->position.index);
		nr_rounds++;
	} while (!seek->found);
	assert_position(seek->position, 9001, 0);
	assert_int_equal(nr_rounds, 3);
}

static void a_listing_survives_changes_and_restarts(void **state)
{
	const struct rpc_list_response *list = &last.result.list;
	u64 next = 0, expected = 1000;

	for (fx.next.inode = 1000; fx.next.inode < 1200; fx.next.inode++)
		assert_ok(fx_fill(DISK_BLOCK - 1, 2, 'a'));
	do {
		fx.next.inode = next;
		assert_ok(ask(RPC_LIST, 0));
		for (u32 i = 0; i < le32_to_cpu(list->nr_files); i++) {
			const struct rpc_stored_file *file = &list->files[i];

			assert_int_equal(le64_to_cpu(file->inode), expected++);
			assert_int_equal(le64_to_cpu(file->nr_blocks), 2);
			assert_position(file->end, 0, DISK_BLOCK + 1);
		}
		next = expected;
		fx.next.inode = next - 1;
		assert_ok(fx_call(RPC_DELETE, 0));
		fx.next.inode = next - 1000;
		assert_ok(fx_fill(0, 1, 'b'));
		restart_after_kill();
	} while (!list->done);
	assert_int_equal(expected, 1200);

	fx.next.inode = 0;
	assert_ok(ask(RPC_LIST_DELETED, 0));
	for (u32 i = 0; i < RPC_TOMBSTONES; i++) {
		u64 bits = le64_to_cpu(last.result.tombstones.deleted[i / 64]);

		assert_int_equal(bits >> i % 64 & 1, i == 1063 || i == 1127 ||
							     i == 1191 ||
							     i == 1199);
	}
}

static void assert_verified(u32 nr_checked, u32 nr_unchecked, u8 damaged)
{
	const struct rpc_verify_response *verify = &last.result.verify;

	assert_int_equal(le32_to_cpu(verify->nr_checked), nr_checked);
	assert_int_equal(le32_to_cpu(verify->nr_unchecked), nr_unchecked);
	assert_int_equal(verify->damaged[0], damaged);
	for (u32 i = 1; i < sizeof(verify->damaged); i++)
		assert_int_equal(verify->damaged[i], 0);
}

static void a_verification_skips_holes_and_names_blocks(void **state)
{
	const struct rpc_verify_response *verify = &last.result.verify;

	assert_ok(ask(RPC_VERIFY, 0));
	assert_true(verify->done);
	assert_ok(fx_fill(DISK_BLOCK, 2 * DISK_BLOCK + 1, 'a'));
	fx.next.flags = 0;
	assert_ok(fx_fill(5 * DISK_BLOCK, 1, 'a'));
	fx.next.index = FAR_CHUNK;
	assert_ok(fx_fill(0, 3 * DISK_BLOCK, 'a'));
	fx_flip(fx_path(DISK_DATA_NAME), DISK_BLOCK);

	fx.next.index = 0;
	assert_ok(ask(RPC_VERIFY, 0));
	assert_position(verify->start, 0, DISK_BLOCK);
	assert_verified(2, 1, 0x2);
	assert_false(verify->done);
	assert_position(verify->next, FAR_CHUNK, 0);

	assert_int_equal(truncate(fx_path(DISK_DATA_NAME), 5 * DISK_BLOCK), 0);
	fx.next.index = FAR_CHUNK;
	assert_ok(ask(RPC_VERIFY, 0));
	assert_verified(0, 1, 0x6);
	assert_true(verify->done);
	assert_ok(ask(RPC_LIST, 0));
	assert_int_equal(le64_to_cpu(last.result.list.files[0].nr_blocks), 7);
	assert_int_equal(le64_to_cpu(last.result.list.files[0].nr_lost), 2);

	assert_ok(fx_call(RPC_DELETE, 0));
	assert_int_equal(ask(RPC_VERIFY, 0), RPC_E_DELETED);
}

static void a_failed_read_costs_only_its_blocks(void **state)
{
	struct test_op *t = fx_op(RPC_VERIFY, 0, 0, NULL);

	assert_ok(fx_fill(0, 4 * DISK_BLOCK, 'a'));
	fx_submit(t);
	assert_int_equal(truncate(fx_path(DISK_DATA_NAME), 3 * DISK_BLOCK), 0);
	assert_ok(fx_wait(t));
	last = t->op;
	free(t);
	assert_verified(3, 0, 0x8);
}

/* Returns the number of requests that it took. */
static u32 assert_health(u32 damaged, u32 mended)
{
	const struct rpc_check_response *check = &last.result.check;
	u32 all_damaged = 0, all_mended = 0, nr = 0;

	fx.next.position = 0;
	fx.next.loss_epoch = store_loss_epoch(fx.store);
	do {
		assert_ok(ask(RPC_CHECK, 0));
		all_damaged |= le32_to_cpu(check->damaged);
		all_mended |= le32_to_cpu(check->mended);
		fx.next.position = le64_to_cpu(check->next);
		nr++;
	} while (!check->done);
	assert_int_equal(all_damaged, damaged);
	assert_int_equal(all_mended, mended);
	return nr;
}

static void assert_mended(u32 what)
{
	assert_health(what, what);
	assert_health(0, 0);
	assert_ok(fx_fill(1, 1, 'a'));
	assert_ok(fx_call(RPC_FLUSH, 0));
	fx_reboot();
	restart_after_kill();
	assert_true(fx_holds(0, 2, 'a'));
}

static void a_superblock_is_mended(void **state)
{
	assert_ok(fx_fill(0, 1, 'a'));
	assert_health(0, 0);
	fx_flip(fx_path(DISK_SUPER_NAME), 20);
	assert_mended(RPC_DAMAGE_SUPER);
	assert_int_equal(truncate(fx_path(DISK_SUPER_NAME), 50), 0);
	assert_mended(RPC_DAMAGE_SUPER);
	assert_int_equal(unlink(fx_path(DISK_SUPER_NAME)), 0);
	assert_mended(RPC_DAMAGE_SUPER);
}

static void a_journal_is_mended(void **state)
{
	assert_int_equal(unlink(fx_journal_path()), 0);
	assert_health(RPC_DAMAGE_JOURNAL, RPC_DAMAGE_JOURNAL);
	for (u32 i = 0; i < 8000; i++)
		assert_ok(fx_fill(0, 1, 'a'));
	assert_int_equal(assert_health(0, 0), 3);

	fx_flip(fx_journal_path(), fx_file_size(fx_journal_path()) - 1);
	assert_mended(RPC_DAMAGE_JOURNAL);
	assert_int_equal(truncate(fx_journal_path(), 0), 0);
	assert_mended(RPC_DAMAGE_JOURNAL);
	assert_int_equal(unlink(fx_journal_path()), 0);
	assert_mended(RPC_DAMAGE_JOURNAL);
}

static void a_journal_is_mended_during_a_compaction(void **state)
{
	for (u32 i = 0; i < 200; i++)
		assert_ok(fx_fill(0, 1, 'a'));
	fx.store->config.journal_slack = 1;
	store_compact_step(fx.store);
	store_compact_step(fx.store);
	fx.store->config.journal_slack = ~0U;
	fx.store->sync.compaction_blocked = true;
	assert_int_equal(journal_write(&fx.store->journal), 0);
	assert_int_equal(assert_health(0, 0), 2);
	fx_flip(fx_journal_path(), 0);
	assert_mended(RPC_DAMAGE_JOURNAL);
}

static void what_cannot_be_mended_is_said(void **state)
{
	assert_ok(fx_fill(0, 1, 'a'));
	assert_int_equal(unlink(fx_path(DISK_DATA_NAME)), 0);
	assert_health(RPC_DAMAGE_DATA, 0);

	assert_int_equal(unlink(fx_path(DISK_SUPER_NAME)), 0);
	assert_int_equal(unlink(fx_journal_path()), 0);
	assert_int_equal(rmdir(fx.dir), 0);
	assert_health(RPC_DAMAGE_ALL, 0);
	assert_true(fx_holds(0, 1, 'a'));
	assert_int_equal(mkdir(fx.dir, 0700), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_tree_of_rising_keys_stays_shallow),
		store_test(a_punch_happens_once_and_frees_its_space),
		store_test(a_search_for_a_hole_keeps_to_its_stripe_and_pauses),
		store_test(a_listing_survives_changes_and_restarts),
		store_test(a_verification_skips_holes_and_names_blocks),
		store_test(a_failed_read_costs_only_its_blocks),
		store_test(a_superblock_is_mended),
		store_test(a_journal_is_mended),
		store_test(a_journal_is_mended_during_a_compaction),
		store_test(what_cannot_be_mended_is_said),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
