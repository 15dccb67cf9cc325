// SPDX-License-Identifier: GPL-2.0
/*
 * One sync runs at a time, for everyone who was waiting when it began. It
 * moves the superblock's stable position only after the data and the records
 * before that are on disk.
 *
 * A compaction restates the catalog into a second journal file, a little at a
 * time and among the live records. The sync after it drops the first file.
 */
#include "user/csd/store_parts.h"

/* Trim when this many times the threshold for a sync lies stale. */
#define STALE_LIMIT_FACTOR 8

/* A step of a compaction writes this fraction of the journal's slack. */
#define COMPACTION_STEPS 32

void store_sync_soon(struct store *store)
{
	if (store->journal.end > store->sync.target && store_is_dirty(store))
		store->sync.wanted = true;
}

void store_sync_and_trim(struct store *store)
{
	store->sync.wanted = true;
	store->sync.trim_next = true;
}

void store_sync_wait(struct store_op *op)
{
	struct store *store = op->store;

	if (!store_is_dirty(store)) {
		store_finish(op, RPC_OK);
		return;
	}
	op->mark = store->journal.end;
	list_move_tail(&op->link, &store->sync.waiters);
	store_sync_soon(store);
}

static void finish_waiters(struct store *store)
{
	struct store_op *op, *next;

	list_for_each_entry_safe(op, next, &store->sync.waiters, link) {
		if (op->mark > store->sync.stable && !store->error)
			break;
		store_finish(op, RPC_OK);
	}
}

static void add_fsync(struct store *store, int fd, u32 flags)
{
	struct io_uring_sqe request = {};

	io_uring_prep_fsync(&request, fd, flags);
	ring_add(store_ring(store), &store->sync.call, &request);
}

static void super_synced(struct ring_call *call)
{
	struct store *store = container_of(call, struct store, sync.call);
	struct store_sync *sync = &store->sync;

	if (call->error) {
		store_fail_sync(store, call->error);
		return;
	}
	sync->stable = sync->target;
	if (sync->compaction == COMPACTION_SYNCING) {
		journal_drop_older_file(&store->journal);
		sync->compaction = COMPACTION_IDLE;
	}
	sync->compaction_blocked = false;
	sync->state = SYNC_READERS;
	finish_waiters(store);
}

static void files_synced(struct ring_call *call)
{
	struct store *store = container_of(call, struct store, sync.call);
	struct disk_super *super = &store->dir.super;
	int ret = call->error;

	if (!ret) {
		super->journal_stable = cpu_to_le64(store->sync.target);
		super->inode_high_water =
			cpu_to_le64(store->catalog.index.inode_high_water);
		if (store->sync.compaction == COMPACTION_SYNCING)
			super->journal_start =
				cpu_to_le64(store->journal.files[1].start);
		ret = store_dir_write_super(&store->dir);
	}
	if (ret) {
		store_fail_sync(store, ret);
		return;
	}
	store->sync.state = SYNC_SUPER;
	ring_call_init(call, super_synced);
	add_fsync(store, store->dir.super_fd, IORING_FSYNC_DATASYNC);
}

static void begin_sync(struct store *store)
{
	struct journal *journal = &store->journal;
	struct store_sync *sync = &store->sync;
	int ret = journal_write(journal);

	if (ret) {
		store_fail(store, ret, "write the journal");
		return;
	}
	sync->state = SYNC_FILES;
	sync->wanted = false;
	sync->trim_this = sync->trim_next;
	sync->trim_next = false;
	sync->target = journal->end;
	sync->read_ticket = store->next_read_ticket;
	if (sync->compaction == COMPACTION_RESTATED)
		sync->compaction = COMPACTION_SYNCING;
	space_begin_cooling(&store->space);

	ring_call_init(&sync->call, files_synced);
	add_fsync(store, store->dir.data_fd, IORING_FSYNC_DATASYNC);
	for (u32 i = 0; i < journal->nr_files; i++)
		add_fsync(store, journal->files[i].fd, IORING_FSYNC_DATASYNC);
	if (journal->nr_files > 1)
		add_fsync(store, store->dir.fd, 0);
}

static bool cooling_is_read(struct store *store)
{
	struct store_op *oldest =
		list_first_entry_or_null(&store->reads, struct store_op, link);

	return store->space.cooling.nr && oldest &&
	       oldest->mark < store->sync.read_ticket;
}

static void end_sync(struct store *store)
{
	u64 stale_limit = STALE_LIMIT_FACTOR * store->config.retired_bytes;

	space_end_cooling(&store->space);
	store->sync.released = store->sync.target;
	store->sync.state = SYNC_IDLE;
	store->mutations_may_start = true;
	if (store->sync.trim_this ||
	    store->space.nr_stale * DISK_BLOCK > stale_limit)
		store->trim.wanted = true;
}

void store_sync_advance(struct store *store)
{
	u64 retired = store->space.retired.nr_places * DISK_BLOCK;
	struct store_sync *sync = &store->sync;

	if (sync->state == SYNC_READERS && !cooling_is_read(store))
		end_sync(store);
	if (!store->error && sync->state == SYNC_IDLE &&
	    (sync->wanted || retired > store->config.retired_bytes))
		begin_sync(store);
	if (store->error) {
		sync->wanted = false;
		finish_waiters(store);
	}
}

static bool journal_is_bloated(const struct store *store)
{
	u64 size = store->journal.end - store->journal.files[0].start;
	u64 slack = store->config.journal_slack;

	return size > slack && size - slack > 2 * catalog_size(&store->catalog);
}

static int begin_compaction(struct store *store)
{
	int ret = journal_write(&store->journal);

	if (ret)
		return ret;
	if (journal_add_file(&store->journal))
		return -ENOSPC;
	store->sync.cursor = (struct catalog_cursor){};
	store->sync.compaction = COMPACTION_RESTATING;
	return 0;
}

bool store_compact_step(struct store *store)
{
	u64 step = store->config.journal_slack / COMPACTION_STEPS;
	struct store_sync *sync = &store->sync;
	int ret;

	if (store->error || sync->compaction_blocked)
		return false;
	if (sync->compaction == COMPACTION_RESTATING)
		ret = catalog_restate(&store->catalog, &sync->cursor,
				      &store->journal, step);
	else if (sync->compaction == COMPACTION_IDLE &&
		 (journal_is_bloated(store) ||
		  store->journal.files[0].start < sync->damaged_end))
		ret = begin_compaction(store);
	else
		return false;

	if (ret == -ENOSPC) {
		sync->compaction_blocked = true;
	} else if (ret < 0) {
		store_fail(store, ret, "write the journal");
	} else if (ret) {
		sync->compaction = COMPACTION_RESTATED;
		sync->wanted = true;
	}
	return true;
}
