// SPDX-License-Identifier: GPL-2.0
/* What a store makes of crashes, of damage, and of the wrong directory. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/store_fixture.h"

#define ONE_BLOCK_RECORD \
	(sizeof(struct disk_record) + sizeof(struct disk_block))

static void assert_refused(int error, const char *words)
{
	assert_int_equal(fx_try_open(), error);
	if (!strstr(fx.err.text, words) || !strstr(fx.err.text, fx.dir))
		fail_msg("\"%s\" lacks \"%s\"", fx.err.text, words);
}

static void write_flushed_then_unflushed(void)
{
	assert_ok(fx_fill(0, DISK_BLOCK, 'a'));
	assert_ok(fx_call(RPC_FLUSH, 0));
	assert_ok(fx_fill(0, DISK_BLOCK, 'b'));
}

static void a_kill_loses_nothing(void **state)
{
	write_flushed_then_unflushed();
	fx_kill();
	fx_open();
	assert_true(fx_holds(0, DISK_BLOCK, 'b'));
	assert_int_equal(store_loss_epoch(fx.store), 1);
}

static void a_reboot_after_a_clean_stop_loses_nothing(void **state)
{
	write_flushed_then_unflushed();
	fx_stop();
	fx_reboot();
	fx_open();
	assert_true(fx_holds(0, DISK_BLOCK, 'b'));
	assert_int_equal(store_loss_epoch(fx.store), 1);
}

static void a_record_without_its_unchecked_data_is_dropped(void **state)
{
	fx.next.flags = 0;
	write_flushed_then_unflushed();
	fx_kill();
	fx_flip(fx_path(DISK_DATA_NAME), DISK_BLOCK);
	fx_reboot();
	fx_open();
	assert_true(fx_holds(0, DISK_BLOCK, 'a'));
	assert_int_equal(store_loss_epoch(fx.store), 2);

	/* The lost write is sent again, and is not taken for a repeat. */
	fx.next.mutation.sequence--;
	assert_ok(fx_fill(0, DISK_BLOCK, 'b'));
	assert_true(fx_holds(0, DISK_BLOCK, 'b'));
}

static void cuts_are_stable_when_answered(void **state)
{
	assert_ok(fx_fill(0, 100, 'a'));
	fx.next.generation++;
	assert_ok(fx_call(RPC_TRUNCATE, 10));
	assert_false(store_is_dirty(fx.store));
	assert_ok(fx_call(RPC_DELETE, 0));
	fx_kill();
	fx_reboot();
	fx_open();
	assert_int_equal(fx_call(RPC_FILE_END, 0), RPC_E_DELETED);
}

static void a_torn_record_is_dropped_at_any_length(void **state)
{
	write_flushed_then_unflushed();
	for (u32 len = 1; len < ONE_BLOCK_RECORD; len++) {
		fx_kill();
		assert_int_equal(truncate(fx_journal_path(),
					  ONE_BLOCK_RECORD + len),
				 0);
		fx_open();
		assert_true(fx_holds(0, DISK_BLOCK, 'a'));
		assert_int_equal(store_loss_epoch(fx.store), 1);
		assert_int_equal(fx_file_size(fx_journal_path()),
				 ONE_BLOCK_RECORD);
		assert_ok(fx_fill(0, DISK_BLOCK, 'b'));
	}
}

static void a_damaged_tail_raises_the_loss_epoch(void **state)
{
	write_flushed_then_unflushed();
	for (u32 at = 0; at < ONE_BLOCK_RECORD; at++) {
		fx_kill();
		fx_flip(fx_journal_path(), ONE_BLOCK_RECORD + at);
		fx_open();
		assert_true(fx_holds(0, DISK_BLOCK, 'a'));
		assert_int_equal(store_loss_epoch(fx.store), 2 + at);
		assert_ok(fx_fill(0, DISK_BLOCK, 'b'));
	}
}

static void any_damage_to_flushed_records_is_refused(void **state)
{
	write_flushed_then_unflushed();
	assert_ok(fx_call(RPC_FLUSH, 0));
	fx_kill();
	for (u32 at = 0; at < 2 * ONE_BLOCK_RECORD; at++) {
		fx_flip(fx_journal_path(), at);
		assert_refused(-EBADMSG, "journal is damaged");
		fx_flip(fx_journal_path(), at);
	}
	fx_open();
	assert_true(fx_holds(0, DISK_BLOCK, 'b'));
	fx_kill();

	assert_int_equal(truncate(fx_journal_path(), ONE_BLOCK_RECORD), 0);
	assert_refused(-EBADMSG, "journal is damaged");
	assert_int_equal(unlink(fx_journal_path()), 0);
	assert_refused(-EBADMSG, "journal is damaged or missing");
}

static void assert_record_refused(struct record *record, const char *words)
{
	u64 end = fx.store->journal.end;

	assert_int_equal(journal_append(&fx.store->journal, record), 0);
	assert_int_equal(journal_write(&fx.store->journal), 0);
	fx_kill();
	assert_refused(-EBADMSG, words);
	assert_int_equal(truncate(fx_journal_path(), end), 0);
	fx_open();
}

static void nonsense_with_a_good_crc_is_refused(void **state)
{
	static const struct block bad_blocks[] = {
		{ .len = DISK_BLOCK + 1, .state = BLOCK_CHECKED },
		{ .len = 0, .state = BLOCK_CHECKED },
		{ .len = 1, .state = BLOCK_LOST + 1 },
		{ .len = 1, .state = BLOCK_CHECKED, .place = ~0U },
	};
	struct block twin = { .len = 1, .state = BLOCK_CHECKED };
	struct record record;

	assert_ok(fx_fill(0, 1, 1));
	record_init(&record, RECORD_BLOCKS, sizeof(struct disk_block));
	for (u32 i = 0; i < ARRAY_SIZE(bad_blocks); i++) {
		catalog_encode_block(record.blocks, &bad_blocks[i]);
		assert_record_refused(&record, "journal is damaged");
	}
	catalog_encode_block(record.blocks, &twin);
	assert_record_refused(&record, "two blocks one place");

	record_init(&record, RECORD_CHAIN, 0);
	record.head.address = cpu_to_le64(LAYOUT_CHAINS_MAX);
	assert_record_refused(&record, "journal is damaged");
	record_init(&record, RECORD_CLIENT, 0);
	record.head.client = cpu_to_le64(1);
	record.head.slot = cpu_to_le16(RPC_SLOTS);
	assert_record_refused(&record, "journal is damaged");
	record_init(&record, RECORD_PUNCH, 0);
	record.head.address = cpu_to_le64(1);
	assert_record_refused(&record, "journal is damaged");
	record_init(&record, 99, 0);
	assert_record_refused(&record, "journal is damaged");
}

static void any_damage_to_the_superblock_is_refused(void **state)
{
	fx_stop();
	for (u32 at = 0; at < sizeof(struct disk_super); at++) {
		fx_flip(fx_path(DISK_SUPER_NAME), at);
		assert_int_not_equal(fx_try_open(), 0);
		fx_flip(fx_path(DISK_SUPER_NAME), at);
	}
	fx_open();
}

static void a_newer_format_is_refused(void **state)
{
	fx.store->dir.super.version = cpu_to_le32(DISK_VERSION + 1);
	fx_stop();
	assert_refused(-EPROTONOSUPPORT, "upgrade riofs");
}

static void the_loss_epoch_is_never_zero(void **state)
{
	fx.store->dir.super.loss_epoch = cpu_to_le32(~0U);
	assert_int_equal(store_dir_write_super(&fx.store->dir), 0);
	fx_kill();
	fx_reboot();
	fx_open();
	assert_int_equal(store_loss_epoch(fx.store), 1);

	fx.store->dir.super.loss_epoch = 0;
	fx_stop();
	assert_refused(-EBADMSG, "superblock is damaged");
}

static void a_journal_that_could_wrap_is_refused(void **state)
{
	fx.store->dir.super.journal_start = cpu_to_le64(~0ULL);
	fx.store->dir.super.journal_stable = cpu_to_le64(~0ULL);
	assert_int_equal(store_dir_write_super(&fx.store->dir), 0);
	fx_kill();
	assert_refused(-EBADMSG, "superblock is damaged");
}

static void a_flipped_data_byte_is_never_vouched_for(void **state)
{
	u8 data[DISK_BLOCK];

	assert_ok(fx_fill(0, 3 * DISK_BLOCK, 'a'));
	fx_flip(fx_path(DISK_DATA_NAME), DISK_BLOCK + 2000);

	/* A whole block travels with its stored CRC, and fails at the reader. */
	assert_int_equal(fx_read(DISK_BLOCK, DISK_BLOCK, data), RPC_E_CHECKSUM);
	assert_int_equal(fx_read(DISK_BLOCK, 10, data), RPC_E_CORRUPT);
	assert_int_equal(fx_fill(DISK_BLOCK, 10, 'b'), RPC_E_CORRUPT);
	fx.next.flags = 0;
	assert_int_equal(fx_fill(DISK_BLOCK, 10, 'b'), RPC_E_CORRUPT);
	fx.next.flags = RPC_IO_CHECKSUM;
	assert_true(fx_holds(0, DISK_BLOCK, 'a'));
	assert_true(fx_holds(2 * DISK_BLOCK, DISK_BLOCK, 'a'));
	assert_ok(fx_fill(DISK_BLOCK, DISK_BLOCK, 'c'));
	assert_true(fx_holds(DISK_BLOCK, 10, 'c'));
}

static void assert_second_block_missing(void)
{
	u8 data[DISK_BLOCK];

	assert_true(fx_holds(0, DISK_BLOCK, 'a'));
	assert_int_equal(fx_read(DISK_BLOCK, DISK_BLOCK, data), RPC_E_CORRUPT);
}

static void cut_data_file(bool while_running)
{
	fx.next.flags = 0;
	assert_ok(fx_fill(0, 2 * DISK_BLOCK, 'a'));
	if (!while_running)
		fx_stop();
	assert_int_equal(truncate(fx_path(DISK_DATA_NAME), DISK_BLOCK + 9), 0);
	if (!while_running)
		fx_open();
	assert_second_block_missing();

	assert_ok(fx_fill(MIB, 64 * KIB, 'b'));
	assert_second_block_missing();
	fx_kill();
	fx_open();
	assert_second_block_missing();
	assert_int_equal(fx_fill(DISK_BLOCK, 1, 'c'), RPC_E_CORRUPT);
	assert_ok(fx_fill(DISK_BLOCK, DISK_BLOCK, 'c'));
	assert_true(fx_holds(DISK_BLOCK, DISK_BLOCK, 'c'));
}

static void data_cut_off_while_running_is_never_zeros(void **state)
{
	cut_data_file(true);
}

static void data_cut_off_while_stopped_is_never_zeros(void **state)
{
	cut_data_file(false);
	fx_stop();
	assert_int_equal(unlink(fx_path(DISK_DATA_NAME)), 0);
	assert_refused(-EBADMSG, "\"data\" is missing");
}

static void a_failed_sync_stops_the_store_and_counts_as_a_loss(void **state)
{
	int unsyncable = open("/dev/null", O_RDWR);

	write_flushed_then_unflushed();
	assert_true(dup2(unsyncable, fx.store->dir.data_fd) >= 0);
	close(unsyncable);
	assert_int_equal(fx_call(RPC_FLUSH, 0), RPC_E_BUSY);
	assert_true(store_has_failed(fx.store));
	assert_int_equal(fx_fill(0, 1, 'c'), RPC_E_BUSY);
	assert_int_not_equal(store_stop(fx.store, &fx.err), 0);
	assert_non_null(strstr(fx.err.text, "cannot sync"));
	fx_kill();
	fx_open();
	assert_int_equal(store_loss_epoch(fx.store), 2);
	assert_true(fx_holds(0, DISK_BLOCK, 'a'));
}

static void crash_after_compaction_steps(u32 nr_steps, bool power_cut)
{
	const u32 nr_files = 20;

	fx.next.inode = 0;
	fx.store->config.journal_slack = ~0ULL;
	while (fx.store->journal.end - fx.store->journal.files[0].start <
	       3 * catalog_size(&fx.store->catalog) + 16 * KIB)
		assert_ok(fx_fill(0, 256 * KIB, 1));
	for (fx.next.inode = 1; fx.next.inode <= nr_files; fx.next.inode++)
		assert_ok(fx_fill(0, 1, nr_steps));
	assert_ok(fx_call(RPC_FLUSH, 0));
	fx.store->config.journal_slack = 1;
	for (u32 i = 0; i < nr_steps; i++)
		store_compact_step(fx.store);
	assert_int_equal(fx.store->journal.nr_files, 2);
	assert_int_equal(journal_write(&fx.store->journal), 0);
	if (power_cut)
		fx_reboot();
	fx_kill();

	fx_open();
	store_drain(fx.queue);
	assert_ok(fx_fill(0, 1, 1));
	assert_ok(fx_call(RPC_FLUSH, 0));
	assert_int_equal(fx.store->journal.nr_files, 1);
	fx_kill();
	fx_open();
	for (fx.next.inode = 1; fx.next.inode <= nr_files; fx.next.inode++)
		assert_true(fx_holds(0, 1, nr_steps));
}

static void a_compaction_can_be_cut_short_anywhere(void **state)
{
	for (u32 nr_steps = 1; nr_steps < 45; nr_steps++)
		crash_after_compaction_steps(nr_steps, nr_steps % 3 == 0);
}

static void a_second_server_is_refused(void **state)
{
	assert_refused(-EBUSY, "another chunk server");
}

static void only_an_empty_directory_becomes_a_store(void **state)
{
	char super[PATH_MAX];

	fx_stop();
	strcpy(super, fx_path(DISK_SUPER_NAME));
	assert_int_equal(rename(super, fx_path("notes")), 0);
	assert_refused(-ENOTEMPTY, "not a store");

	/* A creation that was cut short is done again. */
	strcpy(super, fx_path("notes"));
	assert_int_equal(rename(super, fx_path("super.new")), 0);
	fx_open();
	fx_stop();

	assert_int_equal(unlink(fx_path(DISK_SUPER_NAME)), 0);
	assert_int_equal(unlink(fx_path(DISK_DATA_NAME)), 0);
	assert_int_equal(unlink(fx_journal_path()), 0);
	assert_int_equal(mkdir(fx_path("lost+found"), 0700), 0);
	fx_open();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(a_kill_loses_nothing),
		store_test(a_reboot_after_a_clean_stop_loses_nothing),
		store_test(a_record_without_its_unchecked_data_is_dropped),
		store_test(cuts_are_stable_when_answered),
		store_test(a_torn_record_is_dropped_at_any_length),
		store_test(a_damaged_tail_raises_the_loss_epoch),
		store_test(any_damage_to_flushed_records_is_refused),
		store_test(nonsense_with_a_good_crc_is_refused),
		store_test(any_damage_to_the_superblock_is_refused),
		store_test(a_newer_format_is_refused),
		store_test(the_loss_epoch_is_never_zero),
		store_test(a_journal_that_could_wrap_is_refused),
		store_test(a_flipped_data_byte_is_never_vouched_for),
		store_test(data_cut_off_while_running_is_never_zeros),
		store_test(data_cut_off_while_stopped_is_never_zeros),
		store_test(a_failed_sync_stops_the_store_and_counts_as_a_loss),
		store_test(a_compaction_can_be_cut_short_anywhere),
		store_test(a_second_server_is_refused),
		store_test(only_an_empty_directory_becomes_a_store),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
