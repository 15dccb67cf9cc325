// SPDX-License-Identifier: GPL-2.0
/*
 * A running store never reads its superblock or its journal, so damage to them
 * would show only at the next start, when nothing can mend it. A check reads
 * them from the disk, a piece for each request, while memory still has it all.
 */
#include <unistd.h>

#include "user/csd/store_parts.h"
#include "user/util/log.h"

/* Its records are verified under the lock. */
#define PIECE_SIZE (256U << 10)

static void note_damage(struct store_op *op, u32 what, bool mended)
{
	op->result.check.damaged |= cpu_to_le32(what);
	if (mended)
		op->result.check.mended |= cpu_to_le32(what);
}

static void finish(struct store_op *op, u64 next, bool done)
{
	op->result.check.next = cpu_to_le64(next);
	op->result.check.done = cpu_to_le32(done);
	store_finish(op, RPC_OK);
}

static int check_super(struct store_op *op)
{
	struct store *store = op->store;
	int ret = store_dir_verify_super(&store->dir, op->data);

	if (!ret || !store_is_damage(ret))
		return ret;
	ret = store_dir_remake_super(&store->dir);
	note_damage(op, RPC_DAMAGE_SUPER, !ret);
	if (ret)
		log_error_ratelimited(
			"%s: the superblock is damaged or missing, and cannot be written again: %s; put that right and scrub again before the server stops",
			store->path, strerror(-ret));
	else
		log_warn_ratelimited(
			"%s: the superblock was damaged or missing, and has been written again; check the disk",
			store->path);
	return 0;
}

static void check_data_name(struct store_op *op)
{
	const struct store_dir *dir = &op->store->dir;

	if (store_dir_has(dir->fd, DISK_DATA_NAME, dir->data_fd))
		return;
	note_damage(op, RPC_DAMAGE_DATA, false);
	log_error_ratelimited(
		"%s: \"%s\" was removed or replaced, and its blocks last only while this server runs; put it back, or copy the files out now",
		op->store->path, DISK_DATA_NAME);
}

/* A compaction replaces the file that has @position. */
static void mend_journal(struct store_op *op, u64 position)
{
	struct store *store = op->store;
	struct record record;

	/* The new file is named by the journal's end, which must have moved. */
	record_init(&record, RECORD_CLIENT, 0);
	store->sync.compaction_blocked = store_commit(store, &record,
						      JOURNAL_SPARE_SOME);
	store->sync.damaged_end = max_t(u64, store->sync.damaged_end,
					position + 1);
	op->mark = position;
	list_add_tail(&op->link, &store->checks);
}

void store_check_advance(struct store *store)
{
	struct store_op *op, *next;

	list_for_each_entry_safe(op, next, &store->checks, link) {
		bool mended = store->journal.files[0].start > op->mark;

		if (mended)
			log_warn_ratelimited(
				"%s: the journal was damaged or missing at position %#llx, and has been written again; check the disk",
				store->path, op->mark);
		else if (store->sync.compaction_blocked || store->error)
			log_error_ratelimited(
				"%s: the journal is damaged or missing at position %#llx, and cannot be written again; make room on the disk and scrub again before the server stops",
				store->path, op->mark);
		else
			continue;
		note_damage(op, RPC_DAMAGE_JOURNAL, mended);
		finish(op, store->journal.end, true);
	}
}

static void piece_read(struct ring_call *call)
{
	struct store_op *op = container_of(call, struct store_op, call);
	struct journal_piece *piece = &op->piece;
	int ret = call->error;

	close(piece->fd);
	if (!ret)
		ret = journal_verify_piece(piece, op->data, call->bytes);
	if (!ret)
		finish(op, piece->position, piece->ends_journal);
	else if (store_is_damage(ret))
		mend_journal(op, piece->position);
	else
		store_finish(op, store_io_status(op, ret));
}

static int read_piece(struct store_op *op)
{
	struct journal_piece *piece = &op->piece;
	struct io_uring_sqe request = {};
	int ret = journal_open_piece(&op->store->journal, piece, PIECE_SIZE);

	if (ret)
		return ret;
	io_uring_prep_read(&request, piece->fd, op->data, PIECE_SIZE,
			   piece->offset);
	ring_call_init(&op->call, piece_read);
	ring_add(store_ring(op->store), &op->call, &request);
	return 0;
}

void store_check_start(struct store_op *op)
{
	struct store *store = op->store;
	u64 position = op->req.position;
	int ret = 0;

	/* After a loss, other records may lie where the client had got to. */
	if (op->req.loss_epoch != store_loss_epoch(store) ||
	    position > store->journal.end)
		position = 0;
	op->result.check = (struct rpc_check_response){};
	op->piece.position = position;
	if (!position) {
		check_data_name(op);
		ret = check_super(op);
	}
	if (!ret)
		ret = read_piece(op);
	if (ret && store_is_damage(ret))
		mend_journal(op, op->piece.position);
	else if (ret)
		store_finish(op, store_io_status(op, ret));
}
