// SPDX-License-Identifier: GPL-2.0
/*
 * Opening and stopping a store.
 *
 * Behind the stable position, a record may have reached the disk without its
 * data, and unchecked data cannot show that. So those records count only while
 * the page cache that took them is still there. Otherwise the store goes back
 * to the stable position, whose data nothing has overwritten.
 */
#include <stdlib.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include "user/csd/store_parts.h"
#include "user/util/log.h"

static int visit_spans(struct store *store,
		       int (*visit)(struct store *store,
				    struct index_span *span))
{
	struct table *spans = &store->catalog.index.spans;
	struct table_node *node;
	int ret;

	for (size_t i = 0; i < spans->nr_buckets; i++) {
		for (node = spans->buckets[i]; node; node = node->next) {
			ret = visit(store, (struct index_span *)node);
			if (ret)
				return ret;
		}
	}
	return 0;
}

/* It is recorded, because a file that grows again has zeros there. */
static int mark_lost_blocks(struct store *store, struct index_span *span)
{
	struct index *index = &store->catalog.index;
	u32 nr_lost = 0;

	for (u32 i = 0; i < span->nr_blocks; i++) {
		const struct block *block = &span->blocks[i];
		struct block lost = { .len = block->len, .state = BLOCK_LOST };

		if (!block_has_place(block) ||
		    block->place < store->data_places)
			continue;
		/* The span has room for it, so this cannot fail. */
		index_set(index, index_find(index, span->node.key),
			  span->node.subkey + i, &lost);
		nr_lost++;
	}
	if (!nr_lost)
		return 0;
	log_error_ratelimited(
		"%s: the data file was cut short, and %u blocks of inode %llu are lost; restore that file",
		store->path, nr_lost, part_inode(span->node.key));
	return catalog_restate_span(span, &store->journal);
}

static int check_data_size(struct store *store)
{
	off_t size = lseek(store->dir.data_fd, 0, SEEK_END);
	int ret;

	if (size < 0)
		return -errno;
	if (size / DISK_BLOCK >= store->data_places)
		return 0;
	store->data_places = size / DISK_BLOCK;
	ret = visit_spans(store, mark_lost_blocks);
	return ret ?: journal_write(&store->journal);
}

void store_notice_losses(struct store *store)
{
	int ret = store->error ?: check_data_size(store);

	if (ret)
		store_fail(store, ret, "account for the data file");
}

static int claim_places(struct store *store, struct index_span *span)
{
	for (u32 i = 0; i < span->nr_blocks; i++)
		if (block_has_place(&span->blocks[i]) &&
		    !space_claim(&store->space, span->blocks[i].place))
			return -EBADMSG;
	return 0;
}

static int rebuild_space(struct store *store, struct error *err)
{
	int ret;

	store->data_places = DISK_PLACES_MAX;
	ret = check_data_size(store);
	if (!ret)
		ret = space_init(&store->space, store->data_places);
	if (ret)
		return error_sys(err, ret, "cannot account for the data file");
	if (visit_spans(store, claim_places))
		return error_set(err, -EBADMSG,
				 "the journal gives two blocks one place; %s",
				 DIR_REMEDY);
	store->catalog.index.space = &store->space;
	return 0;
}

static int apply_record(void *catalog, const struct record *record)
{
	return catalog_apply(catalog, record);
}

static void raise_loss_epoch(struct store *store, const char *why)
{
	/* To a client, 0 means that there is nothing to flush. */
	u32 epoch = store_loss_epoch(store) + 1 ?: 1;

	store->dir.super.loss_epoch = cpu_to_le32(epoch);
	log_warn("%s: %s, so unflushed writes may be lost (loss epoch %u)",
		 store->path, why, epoch);
}

static int replay_journal(struct store *store, struct error *err)
{
	struct disk_super *super = &store->dir.super;
	u32 state = le32_to_cpu(super->state);
	struct journal_replay replay = {
		.start = le64_to_cpu(super->journal_start),
		.stable = le64_to_cpu(super->journal_stable),
		.trust_tail = state == DISK_RUNNING &&
			      !uuid_compare(super->boot, store->config.boot_id),
		.apply = apply_record,
		.arg = &store->catalog,
	};
	int ret;

	/* Journal files go on its word, which a killed server left unsynced. */
	ret = store_dir_sync_super(&store->dir);
	if (ret)
		return error_sys(err, ret, "cannot sync the superblock");
	store->catalog.index.inode_high_water =
		le64_to_cpu(super->inode_high_water);
	ret = journal_open(&store->journal, store->dir.fd, &replay, err);
	if (ret)
		return ret;
	if (state == DISK_SYNC_FAILED)
		raise_loss_epoch(store, "a sync had failed");
	else if (state == DISK_RUNNING && !replay.trust_tail)
		raise_loss_epoch(store, "the host went down under the server");
	else if (replay.tail_damaged)
		raise_loss_epoch(store, "the journal's tail was damaged");
	return 0;
}

static int sync_files(struct store *store)
{
	for (u32 i = 0; i < store->journal.nr_files; i++)
		if (fdatasync(store->journal.files[i].fd))
			return -errno;
	if (fdatasync(store->dir.data_fd) || fsync(store->dir.fd))
		return -errno;
	return 0;
}

/* With nothing else going on: makes all stable, and records @state. */
static int checkpoint(struct store *store, enum disk_state state)
{
	struct disk_super *super = &store->dir.super;
	int ret = sync_files(store);

	if (!ret) {
		super->state = cpu_to_le32(state);
		uuid_copy(super->boot, store->config.boot_id);
		super->journal_stable = cpu_to_le64(store->journal.end);
		super->inode_high_water =
			cpu_to_le64(store->catalog.index.inode_high_water);
		ret = store_dir_sync_super(&store->dir);
	}
	if (ret)
		store_fail_sync(store, ret);
	return ret;
}

static int recover(struct store *store, struct error *err)
{
	int ret;

	if (catalog_init(&store->catalog))
		return error_sys(err, -ENOMEM, "cannot make the index");
	ret = replay_journal(store, err) ?: rebuild_space(store, err);
	if (ret)
		return ret;
	ret = checkpoint(store, DISK_RUNNING);
	if (ret)
		return error_set(err, ret, "cannot sync: %s; check the disk",
				 strerror(-ret));

	store->sync.stable = store->journal.end;
	store->sync.asked = store->journal.end;
	store->sync.released = store->journal.end;
	if (store->journal.nr_files > 1)
		store->sync.compaction = COMPACTION_RESTATING;
	/* The last server may have died before it gave its space back. */
	store->trim.wanted = true;
	return 0;
}

int store_open(const char *path, const struct store_config *config,
	       struct store **result, struct error *err)
{
	struct store *store = calloc(1, sizeof(*store));
	int ret;

	if (store)
		store->path = strdup(path);
	if (!store || !store->path) {
		free(store);
		return error_sys(err, -ENOMEM, "%s", path);
	}
	store->config = *config;
	store->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	INIT_LIST_HEAD(&store->queues);
	INIT_LIST_HEAD(&store->reads);
	INIT_LIST_HEAD(&store->pending_waiters);
	INIT_LIST_HEAD(&store->mutations);
	INIT_LIST_HEAD(&store->checks);
	INIT_LIST_HEAD(&store->sync.waiters);

	ret = store_dir_open(&store->dir, path, err) ?: recover(store, err);
	if (ret) {
		store_close(store);
		return error_prefix(err, ret, "%s", path);
	}
	*result = store;
	return 0;
}

int store_stop(struct store *store, struct error *err)
{
	struct store_queue *queue;

	list_for_each_entry(queue, &store->queues, link)
		store_drain(queue);
	if (!store->error && !checkpoint(store, DISK_STOPPED))
		return 0;
	return error_set(
		err, store->error,
		"%s: cannot %s: %s; put that right, then start the server again",
		store->path, store->failed_action, strerror(-store->error));
}

void store_close(struct store *store)
{
	store_close_queues(store);
	for (u32 i = 0; i < LAYOUT_CHAINS_MAX; i++)
		free(store->settled[i]);
	journal_close(&store->journal);
	catalog_destroy(&store->catalog);
	space_destroy(&store->space);
	store_dir_close(&store->dir);
	pthread_mutex_destroy(&store->lock);
	free(store->path);
	free(store);
}
