/* SPDX-License-Identifier: GPL-2.0 */
/* A cluster's servers as a tool sees them: any or all may be out of reach. */
#ifndef USER_CHECK_FLEET_H
#define USER_CHECK_FLEET_H

#include "user/meta/audit.h"
#include "user/servers/greet.h"

struct fleet {
	const struct config *config;
	struct client *client; /* NULL if this host can have none */
	u32 nr_stores;
	struct contact *servers; /* by store */
	struct chain_table *table;
	u64 high_water;
};

/* Changes no metadata. After a failure it has no stores. */
int fleet_open(struct fleet *fleet, const struct config *config,
	       struct meta *meta, struct error *err);
void fleet_close(struct fleet *fleet);

/* A call has failed with @error, so @store is asked no more. */
void fleet_fail(struct fleet *fleet, u32 store, int error);

/* Another store answers at its address, so waiting is of no use. */
static inline bool fleet_is_wiped(const struct fleet *fleet, u32 store)
{
	return fleet->servers[store].error == -ENXIO;
}

/* The first server that is neither usable nor wiped, or NULL. */
const struct contact *fleet_first_down(const struct fleet *fleet);

/* Notes each server that cannot be used. */
void fleet_report(const struct fleet *fleet, struct audit *audit);

/* Whether @stripe is the first of @layout on its store, which is *@store. */
bool fleet_stripe_store(const struct fleet *fleet, const struct layout *layout,
			u32 stripe, u32 *store);

/* Visits the files of @store until @visit, or the server, gives an error. */
int fleet_list(struct fleet *fleet, u32 store,
	       int (*visit)(void *arg, u32 store,
			    const struct client_stored_file *file),
	       void *arg);

/* @file is zeroed if @store has nothing of @ino. False if it cannot be asked. */
bool fleet_stat(struct fleet *fleet, u32 store, u64 ino,
		struct client_stored_file *file);

/* Fills @deleted for the RPC_TOMBSTONES inodes around @ino, or returns false. */
bool fleet_tombstones(struct fleet *fleet, u32 store, u64 ino, u64 *deleted);

static inline bool is_tombstone(const u64 *deleted, u64 ino)
{
	return deleted[ino % RPC_TOMBSTONES / 64] >> ino % 64 & 1;
}

/* No more than LAYOUT_FILE_SIZE_MAX. */
u64 position_in_file(const struct client_position *position, u32 chunk_shift);

#endif
