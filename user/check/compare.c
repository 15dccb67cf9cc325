// SPDX-License-Identifier: GPL-2.0
/*
 * A write reaches the replicas one after another. So a difference counts only if
 * it lasts, while no stamp changes and the chain keeps its version.
 */
#include "user/check/compare.h"

#include <sys/stat.h>
#include <unistd.h>

#include "proto/rpc/request.h"
#include "user/util/parallel.h"
#include "user/util/progress.h"

#define LANES_MAX 16U
#define SPANS_PER_CHUNK (RPC_CHUNK_SIZE_MAX / RPC_IO_MAX)
#define LOOKS 5
#define LOOK_PAUSE_US 250000
#define RESTARTS_MAX 40

struct comparison {
	struct fleet *fleet;
	void (*found)(void *arg, const struct difference *difference);
	void *arg;
	atomic_uint next_chain;
	atomic_ullong bytes;
	atomic_int error;
};

struct cursor {
	struct client_stamps page;
	u32 at;
};

/* One thread's work, on one chain at a time. */
struct lane {
	struct comparison *comparison;
	struct fleet *fleet;
	u32 chain;
	struct replicas replicas;
	struct cursor cursors[CHAIN_MEMBERS_MAX];
	struct client_stamp key; /* the item in hand */
	struct meta_inode inode; /* its file, or without a mode */
	u8 first[RPC_IO_MAX];
	u8 other[RPC_IO_MAX];
};

static bool is_before(const struct client_stamp *a,
		      const struct client_stamp *b)
{
	return a->inode < b->inode ||
	       (a->inode == b->inode && a->item < b->item);
}

static bool chain_has_changed(struct lane *lane)
{
	struct replicas now;

	fleet_refresh(lane->fleet);
	fleet_replicas(lane->fleet, lane->chain, &now);
	return now.version != lane->replicas.version;
}

/* -EAGAIN if the replicas have changed. */
static int list_from_key(struct lane *lane, u32 replica)
{
	struct cursor *cursor = &lane->cursors[replica];
	u32 store = lane->replicas.stores[replica];
	int ret;

	cursor->at = 0;
	cursor->page.next = lane->key;
	ret = client_store_stamps(lane->fleet->client, store, lane->chain,
				  &cursor->page, NULL);
	if (ret == CLIENT_STALE) {
		follower_poke(&lane->fleet->follower);
		usleep(LOOK_PAUSE_US);
	} else if (ret && !chain_has_changed(lane)) {
		fleet_fail(lane->fleet, store, ret);
	}
	return ret ? -EAGAIN : 0;
}

static int list_all_from_key(struct lane *lane)
{
	int ret = 0;

	for (u32 i = 0; !ret && i < lane->replicas.nr; i++)
		ret = list_from_key(lane, i);
	return ret;
}

static const struct client_stamp *peek(const struct cursor *cursor)
{
	return cursor->at < cursor->page.nr_stamps ?
		       &cursor->page.stamps[cursor->at] :
		       NULL;
}

/* Moves the key to the first item from there on. Returns 1 if there is none. */
static int find_item(struct lane *lane)
{
	const struct client_stamp *least = NULL;

	for (u32 i = 0; i < lane->replicas.nr; i++) {
		struct cursor *cursor = &lane->cursors[i];

		while (peek(cursor) && is_before(peek(cursor), &lane->key))
			cursor->at++;
		if (!peek(cursor) && !cursor->page.done &&
		    list_from_key(lane, i))
			return -EAGAIN;
		if (peek(cursor) && (!least || is_before(peek(cursor), least)))
			least = peek(cursor);
	}
	if (least)
		lane->key = *least;
	return !least;
}

/* A file that a replica lacks is as one in its first generation. */
static void take_stamps(const struct lane *lane, u64 *stamps)
{
	for (u32 i = 0; i < CHAIN_MEMBERS_MAX; i++) {
		const struct client_stamp *next =
			i < lane->replicas.nr ? peek(&lane->cursors[i]) : NULL;

		stamps[i] = next && !is_before(&lane->key, next) ? next->stamp :
								   0;
		if (!lane->key.item && !stamps[i])
			stamps[i] = 1;
	}
}

static struct client_position span_start(const struct lane *lane)
{
	return (struct client_position){
		.index = (lane->key.item - 1) / SPANS_PER_CHUNK,
		.offset = (lane->key.item - 1) % SPANS_PER_CHUNK * RPC_IO_MAX,
	};
}

static u32 span_len(const struct lane *lane)
{
	if (!lane->key.item)
		return 0;
	return min_t(u32, RPC_IO_MAX, 1U << lane->inode.layout.chunk_shift);
}

static int read_span(struct lane *lane, u32 replica, u8 *buf)
{
	return client_store_read(lane->fleet->client,
				 lane->replicas.stores[replica], lane->chain,
				 lane->key.inode, span_start(lane), buf,
				 span_len(lane), NULL);
}

/* Returns a replica that differs from the first, or 0; or a read's error. */
static int look(struct lane *lane, const u64 *stamps, bool *in_bytes)
{
	u32 len = span_len(lane), odd = 0;
	int ret = len ? read_span(lane, 0, lane->first) : 0;

	*in_bytes = false;
	for (u32 i = 1; !ret && i < lane->replicas.nr; i++) {
		ret = len ? read_span(lane, i, lane->other) : 0;
		*in_bytes = !ret && memcmp(lane->first, lane->other, len);
		if (*in_bytes)
			return i;
		if (stamps[i] != stamps[0])
			odd = i;
	}
	return ret ?: (int)odd;
}

/* Deletions and cuts reach a file's chains at any pace. */
static bool is_at_rest(struct lane *lane)
{
	struct meta_inode *inode = &lane->inode;

	if (meta_get(lane->fleet->meta, lane->key.inode, inode) ||
	    !S_ISREG(inode->mode) || !inode->nlink || inode->cutting)
		*inode = (struct meta_inode){ .ino = lane->key.inode };
	return inode->mode;
}

static void report(struct lane *lane, u32 odd, bool in_bytes)
{
	struct difference difference = {
		.ino = lane->key.inode,
		.store = lane->replicas.stores[odd],
		.other = lane->replicas.stores[0],
		.in_bytes = in_bytes,
	};
	struct client_position start = span_start(lane);

	if (lane->key.item) {
		difference.range.start =
			position_in_file(&start,
					 lane->inode.layout.chunk_shift);
		difference.range.end = difference.range.start + span_len(lane);
	}
	lane->comparison->found(lane->comparison->arg, &difference);
	/* One finding for a part is enough. */
	lane->inode.mode = 0;
}

/* Damage that fails a read has been reported by the verification. */
static int compare_item(struct lane *lane)
{
	u64 stamps[CHAIN_MEMBERS_MAX], later[CHAIN_MEMBERS_MAX];
	bool in_bytes;
	int odd;

	take_stamps(lane, stamps);
	for (u32 i = 0; i < LOOKS; i++) {
		if (i)
			usleep(LOOK_PAUSE_US);
		odd = look(lane, stamps, &in_bytes);
		if (!odd) {
			lane->comparison->bytes += span_len(lane);
			return 0;
		}
		if (list_all_from_key(lane) || chain_has_changed(lane))
			return -EAGAIN;
		take_stamps(lane, later);
		if (odd < 0 || memcmp(stamps, later, sizeof(stamps)) ||
		    !is_at_rest(lane))
			return 0;
	}
	report(lane, odd, in_bytes);
	return 0;
}

static int compare_from_key(struct lane *lane)
{
	int ret;

	fleet_replicas(lane->fleet, lane->chain, &lane->replicas);
	if (lane->replicas.nr < 2)
		return 0;
	ret = list_all_from_key(lane);
	while (!ret && !(ret = find_item(lane))) {
		if (lane->inode.ino != lane->key.inode)
			is_at_rest(lane);
		if (lane->inode.mode)
			ret = compare_item(lane);
		lane->key.item += !ret;
	}
	return min_t(int, ret, 0);
}

static void run_lane(void *arg, u32 index)
{
	struct comparison *comparison = arg;
	u32 nr_chains = meta_cluster(comparison->fleet->meta)->nr_chains;
	struct lane *lane = calloc(1, sizeof(*lane));

	if (!lane) {
		comparison->error = -ENOMEM;
		return;
	}
	lane->comparison = comparison;
	lane->fleet = comparison->fleet;
	while ((lane->chain = comparison->next_chain++) < nr_chains) {
		u32 restarts = 0;

		lane->key = (struct client_stamp){};
		lane->inode.ino = 0;
		while (compare_from_key(lane))
			if (++restarts == RESTARTS_MAX)
				break;
		if (restarts == RESTARTS_MAX)
			comparison->error = -EAGAIN;
		progress_add(1);
	}
	free(lane);
}

int compare_replicas(struct fleet *fleet,
		     void (*found)(void *arg,
				   const struct difference *difference),
		     void *arg, u64 *bytes)
{
	struct comparison comparison = {
		.fleet = fleet,
		.found = found,
		.arg = arg,
	};

	*bytes = 0;
	fleet_refresh(fleet);
	if (fleet->table->replicas == 1)
		return 0;
	progress_begin("Comparing", "chains", fleet->table->nr_chains);
	parallel_for(min_t(u32, fleet->nr_stores, LANES_MAX), run_lane,
		     &comparison);
	progress_end();
	*bytes = comparison.bytes;
	return comparison.error;
}
