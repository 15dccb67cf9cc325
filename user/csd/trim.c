// SPDX-License-Identifier: GPL-2.0
/*
 * A pass goes up the data file once and punches out its stale places. Space
 * that overwrites free is mostly reused before that, which is cheaper.
 */
#include <fcntl.h>

#include "user/csd/store_parts.h"
#include "user/util/log.h"

static void punched(struct ring_call *call)
{
	struct store *store = container_of(call, struct store, trim.call);
	struct store_trim *trim = &store->trim;

	if (call->error)
		log_warn_ratelimited(
			"%s: cannot punch holes in the data file: %s; its free space is reused, but not given back",
			store->path, strerror(-call->error));
	while (trim->nr_extents)
		space_punched(&store->space, trim->extents[--trim->nr_extents]);
}

static bool punch_next(struct store *store)
{
	struct store_trim *trim = &store->trim;
	struct extent *extent = &trim->extents[trim->nr_extents];
	struct io_uring_sqe request = {};

	if (!space_take_stale(&store->space, trim->next_place, extent))
		return false;
	trim->nr_extents++;
	trim->next_place = extent->place + extent->count;
	io_uring_prep_fallocate(&request, store->dir.data_fd,
				FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				extent->place * DISK_BLOCK,
				extent->count * DISK_BLOCK);
	ring_add(store_ring(store), &trim->call, &request);
	return true;
}

void store_trim_advance(struct store *store)
{
	struct store_trim *trim = &store->trim;

	while (!store->error && !trim->nr_extents &&
	       (trim->running || trim->wanted)) {
		if (!trim->running) {
			trim->wanted = false;
			trim->running = true;
			trim->next_place = 0;
			trim->target = store->sync.released;
		}
		ring_call_init(&trim->call, punched);
		while (trim->nr_extents < TRIM_BATCH && punch_next(store))
			;
		if (!trim->nr_extents) {
			trim->running = false;
			trim->has_run = true;
			trim->trimmed = trim->target;
			store->mutations_may_start = true;
		}
	}
}
