// SPDX-License-Identifier: GPL-2.0
#include <sys/statvfs.h>
#include <uuid/uuid.h>

#include "user/csd/store_parts.h"
#include "user/util/log.h"

void store_fail(struct store *store, int error, const char *action)
{
	if (store->error)
		return;
	store->error = error;
	store->failed_action = action;
	store->mutations_may_start = true;
	store_wake_all(store);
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
	op->found_damage = true;
	log_error_ratelimited("%s: inode %llu, chunk %llu, offset %u: %s",
			      op->store->path, op->req.inode, op->req.index,
			      op->req.offset, strerror(-error));
	return RPC_E_IO;
}

enum rpc_status store_corrupt(struct store_op *op, const char *what)
{
	op->found_damage = true;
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

static enum rpc_status greet(struct store *store, const struct rpc_hello *hello)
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

enum rpc_status store_greet(struct store *store, const struct rpc_hello *hello)
{
	enum rpc_status status;

	pthread_mutex_lock(&store->lock);
	status = greet(store, hello);
	pthread_mutex_unlock(&store->lock);
	return status;
}

static bool start_on_store(struct store_op *op)
{
	store_notice_losses(op->store);
	if (op->store->error) {
		store_finish(op, RPC_E_BUSY);
	} else if (op->req.type == RPC_VERIFY) {
		return store_verify_start(op);
	} else if (op->req.type == RPC_CHECK) {
		store_check_start(op);
	} else {
		if (op->req.type == RPC_LIST)
			store_query_list(op);
		else
			store_query_tombstones(op);
		store_finish(op, RPC_OK);
	}
	return false;
}

static bool names_no_version(u32 type)
{
	return type == RPC_LIST || type == RPC_LIST_DELETED ||
	       type == RPC_VERIFY || type == RPC_CHECK;
}

static bool start_on_chain(struct store_op *op)
{
	const struct rpc_request *req = &op->req;

	switch (req->type) {
	case RPC_READ:
		/* Another replica may have shown those to a reader already. */
		return !store_await_pending(op) && store_read_start(op);
	case RPC_FLUSH:
		store_sync_wait(op);
		break;
	case RPC_FILE_END:
	case RPC_SEEK:
		if (!store_await_pending(op))
			store_finish(op, store_query_file(op));
		break;
	case RPC_STAMPS:
		/* No sync may end while we could still commit one of those. */
		if (store_mutate_lags(op->store, req->chain,
				      req->chain_version)) {
			store_finish(op, RPC_E_BUSY);
			break;
		}
		store_query_stamps(&op->store->catalog.index, req->chain,
				   req->inode, req->item, &op->result.stamps);
		store_finish(op, RPC_OK);
		break;
	case RPC_MERGE:
		store_merge(op);
		break;
	case RPC_FENCE:
		store_fence(op);
		break;
	default:
		store_mutate_queue(op);
	}
	return false;
}

bool store_start(struct store_op *op, bool is_intact)
{
	struct store *store = op->store;

	if (names_no_version(op->req.type))
		return start_on_store(op);
	store_raise_chain(store, op->req.chain, op->req.chain_version);

	if (store->error || store->is_leaving)
		store_finish(op, RPC_E_BUSY);
	else if (store_is_stale(op))
		store_finish(op, RPC_E_STALE_CHAIN);
	else if (!is_intact)
		store_finish(op, RPC_E_CHECKSUM);
	else
		return start_on_chain(op);
	return false;
}

bool store_advance(struct store *store)
{
	bool compacting = store_compact_step(store);
	bool dropping = store_drop_step(store);

	store_sync_advance(store);
	store_trim_advance(store);
	store_mutate_advance(store);
	store_check_advance(store);
	return compacting || dropping || store->mutations_may_start ||
	       (store->sync.wanted && store->sync.state == SYNC_IDLE);
}

void store_leave(struct store *store, int error)
{
	pthread_mutex_lock(&store->lock);
	if (error)
		store_fail(store, error, "run its event loop");
	store->is_leaving = true;
	pthread_mutex_unlock(&store->lock);
}

void store_cluster(struct store *store, u8 *cluster, u8 *meta)
{
	pthread_mutex_lock(&store->lock);
	uuid_copy(cluster, store->dir.super.cluster);
	uuid_copy(meta, store->dir.super.meta);
	pthread_mutex_unlock(&store->lock);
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

u64 store_inode_high_water(struct store *store)
{
	u64 inode;

	pthread_mutex_lock(&store->lock);
	inode = store->catalog.index.inode_high_water;
	pthread_mutex_unlock(&store->lock);
	return inode;
}

int store_usage(struct store *store, struct store_usage *usage)
{
	const struct space *space = &store->space;
	u64 limit = DISK_PLACES_MAX * DISK_BLOCK;
	u64 available, waiting;
	struct statvfs fs;

	if (fstatvfs(store->dir.data_fd, &fs))
		return -errno;
	pthread_mutex_lock(&store->lock);
	waiting = space_nr_waiting(space);
	available = (u64)fs.f_bavail * fs.f_frsize + waiting * DISK_BLOCK;
	/* At the start, places count as stale that may be holes already. */
	if (store->trim.has_run)
		available += space->nr_stale * DISK_BLOCK;
	usage->total_bytes = min_t(u64, (u64)fs.f_blocks * fs.f_frsize, limit);
	usage->used_bytes = (space->nr_taken - waiting) * DISK_BLOCK;
	for (u32 i = 0; i < store->trim.nr_extents; i++)
		usage->used_bytes -= store->trim.extents[i].count * DISK_BLOCK;
	pthread_mutex_unlock(&store->lock);
	available = min_t(u64, available, limit - usage->used_bytes);
	usage->free_bytes = min_t(u64, available, usage->total_bytes);
	return 0;
}
