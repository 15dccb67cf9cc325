// SPDX-License-Identifier: GPL-2.0
#include <sys/statvfs.h>
#include <uuid/uuid.h>

#include "user/csd/store_parts.h"
#include "user/util/log.h"

void store_finish(struct store_op *op, enum rpc_status status)
{
	op->status = status;
	list_move_tail(&op->link, &op->store->finished);
}

void store_fail(struct store *store, int error, const char *action)
{
	if (store->error)
		return;
	store->error = error;
	store->failed_action = action;
	store->mutations_may_start = true;
}

/*
 * The kernel has dropped the dirty pages, and a second sync would succeed
 * without them. So the next start must go back to what was stable. This mark
 * need not reach the disk: after a reboot it goes back anyway.
 */
void store_fail_sync(struct store *store, int error)
{
	store->dir.super.state = cpu_to_le32(DISK_SYNC_FAILED);
	store_dir_sync_super(&store->dir);
	store_fail(store, error, "sync");
}

enum rpc_status store_io_status(struct store_op *op, int error)
{
	if (!error)
		return RPC_OK;
	if (error == -ENOSPC || error == -EDQUOT || error == -EFBIG)
		return RPC_E_NO_SPACE;
	if (error == -ENOMEM)
		return RPC_E_BUSY;
	log_error_ratelimited("%s: inode %llu, chunk %llu, offset %u: %s",
			      op->store->path, op->req.inode, op->req.index,
			      op->req.offset, strerror(-error));
	return RPC_E_IO;
}

enum rpc_status store_corrupt(struct store_op *op, const char *what)
{
	log_error_ratelimited(
		"%s: inode %llu, chunk %llu: a block of the %u bytes at %u %s; check the disk, and restore the file",
		op->store->path, op->req.inode, op->req.index, op->req.len,
		op->req.offset, what);
	return RPC_E_CORRUPT;
}

int store_commit(struct store *store, struct record *record,
		 enum journal_spare spare)
{
	int ret = store->error;

	if (!ret)
		ret = journal_reserve(&store->journal, record_size(record),
				      spare);
	if (ret == -ENOSPC)
		return ret;
	if (!ret)
		ret = catalog_apply(&store->catalog, record);
	if (!ret)
		ret = journal_append(&store->journal, record);
	if (ret)
		store_fail(store, ret, "record a change");
	return ret;
}

enum rpc_status store_greet(struct store *store, const struct rpc_hello *hello)
{
	struct disk_super *super = &store->dir.super;
	bool joined = !uuid_is_null(super->cluster);
	int ret;

	if (store->error)
		return RPC_E_BUSY;
	if (uuid_is_null(hello->cluster))
		return RPC_E_INVALID;
	if (joined && (uuid_compare(hello->cluster, super->cluster) ||
		       uuid_compare(hello->meta, super->meta)))
		return RPC_E_WRONG_CLUSTER;
	if (!uuid_is_null(hello->store) &&
	    uuid_compare(hello->store, super->store))
		return RPC_E_WRONG_STORE;
	if (joined)
		return RPC_OK;

	uuid_copy(super->cluster, hello->cluster);
	uuid_copy(super->meta, hello->meta);
	ret = store_dir_sync_super(&store->dir);
	if (ret)
		store_fail_sync(store, ret);
	return ret ? RPC_E_BUSY : RPC_OK;
}

static void raise_chain(struct store *store, const struct rpc_request *req)
{
	struct record record;

	record_init(&record, RECORD_CHAIN, 0);
	record.head.address = cpu_to_le64(req->chain);
	record.head.value = cpu_to_le64(req->chain_version);
	/* A full disk must not stop reads; the version then holds in memory. */
	if (store_commit(store, &record, JOURNAL_SPARE_SOME) == -ENOSPC)
		catalog_apply(&store->catalog, &record);
}

static enum rpc_status find_file_end(struct store_op *op)
{
	const struct index *index = &op->store->catalog.index;
	u64 address;

	if (index_is_deleted(index, op->req.inode))
		return RPC_E_DELETED;
	op->len = index_last_block(index, op->req.inode, &address);
	op->len += address % DISK_CHUNK_BLOCKS * DISK_BLOCK;
	op->last_chunk = address / DISK_CHUNK_BLOCKS;
	return RPC_OK;
}

void store_submit(struct store *store, struct store_op *op)
{
	u32 version = store->catalog.chain_versions[op->req.chain];

	op->store = store;
	op->address = disk_address(op->req.index, op->req.offset);
	op->nr_blocks = store_read_room(&op->req) / DISK_BLOCK;
	INIT_LIST_HEAD(&op->link);
	if (op->req.chain_version > version)
		raise_chain(store, &op->req);

	if (store->error)
		store_finish(op, RPC_E_BUSY);
	else if (op->req.chain_version < version)
		store_finish(op, RPC_E_STALE_CHAIN);
	else if (op->req.type == RPC_READ)
		store_read_start(op);
	else if (op->req.type == RPC_FLUSH)
		store_sync_wait(op);
	else if (op->req.type == RPC_FILE_END)
		store_finish(op, find_file_end(op));
	else
		store_mutate_queue(op);
}

/* Nothing is answered before the records that it has seen are written. */
static bool deliver(struct store *store)
{
	int ret = store->error ?: journal_write(&store->journal);
	bool any = !list_empty(&store->finished);
	struct store_op *op;

	if (ret)
		store_fail(store, ret, "write the journal");
	while ((op = list_first_entry_or_null(&store->finished, struct store_op,
					      link))) {
		list_del_init(&op->link);
		if (store->error)
			op->status = RPC_E_BUSY;
		op->done(op);
		if (store->journal.buffered)
			break;
	}
	return any;
}

bool store_poll(struct store *store)
{
	bool busy = store_compact_step(store);

	busy |= ring_run(&store->ring);
	store_sync_advance(store);
	store_trim_advance(store);
	store_mutate_advance(store);
	busy |= ring_run(&store->ring);
	if (store->ring.error)
		store_fail(store, store->ring.error, "submit I/O");
	busy |= deliver(store);
	return busy || store->mutations_may_start ||
	       (store->sync.wanted && store->sync.state == SYNC_IDLE);
}

void store_drain(struct store *store)
{
	for (;;) {
		if (store_poll(store))
			continue;
		if (!store->ring.pending || store->ring.error)
			return;
		ring_wait(&store->ring);
	}
}

int store_fd(const struct store *store)
{
	return store->ring.uring.ring_fd;
}

bool store_has_failed(const struct store *store)
{
	return store->error;
}

const u8 *store_uuid(const struct store *store)
{
	return store->dir.super.store;
}

u32 store_loss_epoch(const struct store *store)
{
	return le32_to_cpu(store->dir.super.loss_epoch);
}

u64 store_inode_high_water(const struct store *store)
{
	return store->catalog.index.inode_high_water;
}

int store_usage(const struct store *store, struct store_usage *usage)
{
	const struct space *space = &store->space;
	u64 limit = DISK_PLACES_MAX * DISK_BLOCK;
	u64 waiting = space_nr_waiting(space);
	struct statvfs fs;
	u64 available;

	if (fstatvfs(store->dir.data_fd, &fs))
		return -errno;
	available = (u64)fs.f_bavail * fs.f_frsize + waiting * DISK_BLOCK;
	/* At the start, places count as stale that may be holes already. */
	if (store->trim.has_run)
		available += space->nr_stale * DISK_BLOCK;
	usage->total_bytes = min_t(u64, (u64)fs.f_blocks * fs.f_frsize, limit);
	usage->used_bytes = (space->nr_taken - waiting) * DISK_BLOCK;
	for (u32 i = 0; i < store->trim.nr_extents; i++)
		usage->used_bytes -= store->trim.extents[i].count * DISK_BLOCK;
	available = min_t(u64, available, limit - usage->used_bytes);
	usage->free_bytes = min_t(u64, available, usage->total_bytes);
	return 0;
}
