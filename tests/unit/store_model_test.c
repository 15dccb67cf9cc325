// SPDX-License-Identifier: GPL-2.0
/*
 * Seeded random operations, several at a time, against a model in memory, with
 * stops, kills and power cuts in between. RIOFS_SEED picks one seed.
 */
#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/store_fixture.h"
#include "user/util/log.h"

#define NR_SEEDS 4
#define NR_ROUNDS 600
#define BATCH_MAX 6
#define NR_FILES 3
#define NR_CHUNKS 3

/* The part of each chunk that is used lies across two spans. */
#define WINDOW (96 * KIB)
#define WINDOW_START (MIB - WINDOW / 2)
#define FILE_BYTES (NR_CHUNKS * WINDOW)
#define FILE_BLOCKS (FILE_BYTES / DISK_BLOCK)

static const u64 chunk_indexes[NR_CHUNKS] = { 0, 1, 1ULL << 34 };

struct model_file {
	u64 inode;
	u64 generation;
	u32 size;
	u8 bytes[FILE_BYTES];
	bool stored[FILE_BLOCKS];
};

struct change {
	u32 type;
	u32 file;
	u32 pos;
	u32 len;
	u32 pattern;
	u64 journal_end; /* before it */
	struct extent extent;
};

static struct model_file files[NR_FILES];

/* Change number n is the client's sequence n + 1 in slot n % BATCH_MAX. */
static struct change history[NR_ROUNDS * BATCH_MAX];
static u32 nr_changes, nr_flushed, nr_compactions_seen;
static unsigned int random_state;

static u32 below(u32 limit)
{
	return rand_r(&random_state) % limit;
}

static void model_apply(const struct change *change)
{
	struct model_file *file = &files[change->file];
	u32 first = change->pos / DISK_BLOCK;
	u32 end = DIV_ROUND_UP(change->pos + change->len, DISK_BLOCK);

	if (change->type == RPC_PUNCH) {
		memset(file->bytes + change->pos, 0, change->len);
		memset(file->stored + first, false, end - first);
		file->generation++;
		return;
	}
	if (change->type == RPC_WRITE) {
		memset(file->stored + first, true, end - first);
		for (u32 i = 0; i < change->len; i++)
			file->bytes[change->pos + i] =
				1 + (change->pattern + i + i / 977) % 255;
		file->size = max_t(u32, file->size, change->pos + change->len);
		return;
	}
	memset(file->bytes + change->pos, 0, FILE_BYTES - change->pos);
	first = DIV_ROUND_UP(change->pos, DISK_BLOCK);
	memset(file->stored + first, false, FILE_BLOCKS - first);
	file->size = min_t(u32, file->size, change->pos);
	file->generation++;
	if (change->type == RPC_DELETE)
		file->inode += NR_FILES;
}

static void model_rebuild(void)
{
	memset(files, 0, sizeof(files));
	for (u32 i = 0; i < NR_FILES; i++)
		files[i].inode = 60 + i;
	for (u32 i = 0; i < nr_changes; i++)
		model_apply(&history[i]);
}

static u32 aim(u32 file, u32 pos)
{
	fx.next.inode = files[file].inode;
	fx.next.generation = files[file].generation;
	fx.next.index = chunk_indexes[pos / WINDOW];
	fx.next.flags = below(2) ? RPC_IO_CHECKSUM : 0;
	return WINDOW_START + pos % WINDOW;
}

static void pick_range(u32 *pos, u32 *len)
{
	u32 unit = below(2) ? 1 : DISK_BLOCK;
	u32 limit = below(4) ? 3 * DISK_BLOCK : WINDOW;

	*pos = below(FILE_BYTES / unit) * unit;
	limit = min_t(u32, limit, WINDOW - *pos % WINDOW);
	*len = (1 + below(limit / unit)) * unit;
}

static void pick_punch(struct change *change)
{
	u32 first = below(FILE_BLOCKS), end;

	change->pos = first * DISK_BLOCK;
	change->len = (below(FILE_BLOCKS - first) >> below(4)) * DISK_BLOCK;
	end = change->pos + change->len;
	fx.next.end_index = chunk_indexes[end / WINDOW];
	fx.next.end_offset = WINDOW_START + end % WINDOW;
}

static struct test_op *start_change(u32 type)
{
	struct change *change = &history[nr_changes];
	struct model_file *file;
	struct test_op *t;
	u32 offset;

	*change = (struct change){ .type = type, .file = below(NR_FILES) };
	change->pattern = below(255);
	change->journal_end = fx.store->journal.end;
	if (type == RPC_PUNCH)
		pick_punch(change);
	else if (type != RPC_DELETE)
		pick_range(&change->pos, &change->len);
	file = &files[change->file];
	offset = aim(change->file, change->pos);
	fx.next.generation += type == RPC_TRUNCATE || type == RPC_PUNCH;
	fx.next.mutation.slot = nr_changes % BATCH_MAX;
	fx.next.mutation.sequence = nr_changes++;
	model_apply(change);
	if (type == RPC_WRITE)
		t = fx_op(type, offset, change->len, file->bytes + change->pos);
	else
		t = fx_op(type, type == RPC_DELETE ? 0 : offset, 0, NULL);
	fx_submit(t);
	return t;
}

static u32 pick_type(void)
{
	u32 dice = below(100);

	if (dice < 8)
		return RPC_PUNCH;
	return dice < 94 ? RPC_WRITE : dice < 99 ? RPC_TRUNCATE : RPC_DELETE;
}

static void check_range(u32 file, u32 pos, u32 len)
{
	static u8 data[WINDOW];

	assert_int_equal(fx_read(aim(file, pos), len, data), RPC_OK);
	assert_memory_equal(data, files[file].bytes + pos, len);
}

/* A read that began before the batch sees none of it. */
static void run_batch(u32 count)
{
	static u8 before[WINDOW], after[WINDOW];
	u32 first = nr_changes, file = below(NR_FILES), pos, len;
	struct test_op *ops[BATCH_MAX], *read;

	pick_range(&pos, &len);
	memcpy(before, files[file].bytes + pos, len);
	read = fx_op(RPC_READ, aim(file, pos), len, NULL);
	fx_submit(read);
	for (u32 i = 0; i < count; i++)
		ops[i] = start_change(pick_type());
	for (u32 i = 0; i < count; i++) {
		assert_int_equal(fx_wait(ops[i]), RPC_OK);
		if (history[first + i].type == RPC_WRITE)
			history[first + i].extent = ops[i]->op.extent;
		else if (count == 1)
			nr_flushed = nr_changes;
		free(ops[i]);
	}
	fx_wait(read);
	assert_int_equal(fx_read_result(read, after), RPC_OK);
	assert_memory_equal(before, after, len);
	free(read);
}

static void flush(void)
{
	assert_int_equal(fx_call(RPC_FLUSH, 0), RPC_OK);
	nr_flushed = nr_changes;
}

static u32 pos_of(struct rpc_position position)
{
	for (u32 i = 0; i < NR_CHUNKS && position.offset; i++)
		if (chunk_indexes[i] == le64_to_cpu(position.index))
			return i * WINDOW + le32_to_cpu(position.offset) -
			       WINDOW_START;
	return 0;
}

/* A truncation into a hole may leave the end anywhere in that hole. */
static void check_file_end(u32 file)
{
	u32 last_byte = FILE_BYTES, nr_stored = 0;
	static struct store_op op;

	aim(file, 0);
	assert_int_equal(fx_ask(RPC_FILE_END, 0, &op), RPC_OK);
	while (last_byte && !files[file].bytes[last_byte - 1])
		last_byte--;
	assert_in_range(pos_of(op.result.file_end.end), last_byte,
			files[file].size);
	for (u32 i = 0; i < FILE_BLOCKS; i++)
		nr_stored += files[file].stored[i];
	assert_int_equal(le64_to_cpu(op.result.file_end.nr_blocks), nr_stored);
}

/* There is a hole behind each window. */
static void check_seek(u32 file, u32 pos, bool hole)
{
	u32 end = hole ? pos - pos % WINDOW + WINDOW : FILE_BYTES;
	u32 expected = pos - pos % DISK_BLOCK;
	static struct store_op op;

	while (expected < end &&
	       files[file].stored[expected / DISK_BLOCK] == hole)
		expected += DISK_BLOCK;
	fx.next.chunk_shift = 21;
	fx.next.nr_stripes = hole;
	assert_int_equal(fx_ask(RPC_SEEK, aim(file, pos), &op), RPC_OK);
	assert_int_equal(!!op.result.seek.found, hole || expected < end);
	if (op.result.seek.found)
		assert_int_equal(pos_of(op.result.seek.position), expected);
}

static void check_all(void)
{
	for (u32 file = 0; file < NR_FILES; file++) {
		for (u32 chunk = 0; chunk < NR_CHUNKS; chunk++)
			check_range(file, chunk * WINDOW, WINDOW);
		check_file_end(file);
		aim(file, 0);
		for (fx.next.inode -= NR_FILES; fx.next.inode >= 60;
		     fx.next.inode -= NR_FILES)
			assert_int_equal(fx_call(RPC_FILE_END, 0),
					 RPC_E_DELETED);
	}
}

/* What no sync has covered reaches the disk in part, or not at all. */
static void cut_power(void)
{
	const struct journal *journal = &fx.store->journal;
	u64 stable = le64_to_cpu(fx.store->dir.super.journal_stable);
	u64 start = journal->files[journal->nr_files - 1].start;
	u64 tail = max_t(u64, stable, start);
	u64 tail_size = journal->end - tail;

	fx_kill();
	fx_reboot();
	for (u32 i = 0; i < nr_changes; i++)
		if (history[i].journal_end >= stable && history[i].extent.count)
			fx_flip(fx_path(DISK_DATA_NAME),
				history[i].extent.place * DISK_BLOCK);
	if (tail_size && below(2))
		fx_flip(fx_journal_path(), tail - start + below(tail_size));
}

/* With one change at a time since the last flush, a prefix must be left. */
static void survive_power_cut(void)
{
	u32 epoch = store_loss_epoch(fx.store), kept = 0;
	const struct dedup_client *client;

	flush();
	for (u32 i = below(BATCH_MAX + 1); i; i--)
		run_batch(1);
	cut_power();
	fx_open();
	assert_int_equal(store_loss_epoch(fx.store), epoch + 1);
	client = catalog_client(&fx.store->catalog, fx.next.origin);
	for (u32 slot = 0; slot < BATCH_MAX; slot++)
		kept = max_t(u64, kept, client->sequences[slot]);
	assert_in_range(kept, nr_flushed, nr_changes);
	nr_changes = kept;
	model_rebuild();
}

static void restart(void (*end)(void))
{
	u32 epoch = store_loss_epoch(fx.store);

	end();
	fx_open();
	assert_int_equal(store_loss_epoch(fx.store), epoch);
}

static void run_round(void)
{
	bool compacting = fx.store->sync.compaction != COMPACTION_IDLE;
	u32 dice = below(compacting ? 25 : 100), pos, len;

	if (dice > 3) {
		run_batch(1 + below(BATCH_MAX));
		pick_range(&pos, &len);
		check_range(below(NR_FILES), pos, len);
		check_seek(below(NR_FILES), pos, below(2));
		return;
	}
	nr_compactions_seen += compacting;
	if (!dice)
		restart(fx_stop);
	else if (dice == 1)
		survive_power_cut();
	else
		restart(fx_kill);
	check_all();
}

static void run_seed(unsigned int seed)
{
	print_message("RIOFS_SEED=%u\n", seed);
	fixture_teardown(NULL);
	assert_int_equal(fixture_setup(NULL), 0);
	fx.config.retired_bytes = 512 * KIB;
	fx.config.journal_slack = 256;
	restart(fx_stop);

	random_state = seed;
	nr_changes = 0;
	nr_flushed = 0;
	model_rebuild();
	for (u32 round = 0; round < NR_ROUNDS; round++)
		run_round();
	check_all();
}

static void random_operations_match_the_model(void **state)
{
	const char *seed = getenv("RIOFS_SEED");

	if (seed) {
		run_seed(atoi(seed));
		return;
	}
	for (unsigned int i = 1; i <= NR_SEEDS; i++)
		run_seed(i);
	assert_int_not_equal(nr_compactions_seen, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(random_operations_match_the_model),
	};

	log_set_level(LOG_LEVEL_ERROR);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
