/* SPDX-License-Identifier: GPL-2.0 */
/* A cluster's servers as a tool sees them: any or all may be out of reach. */
#ifndef USER_CHECK_FLEET_H
#define USER_CHECK_FLEET_H

#include "user/meta/audit.h"
#include "user/servers/greet.h"

struct fleet {
	const struct config *config;
	struct meta *meta;
	struct client *client; /* NULL if this host can have none */
	struct follower follower;
	u32 nr_stores;
	struct contact *servers; /* by store, as it was at the start */
	u64 high_water;
	u32 nr_stripes; /* of a new file */

	pthread_mutex_t lock;
	struct chain_table *table;
};

/* A chain's serving members. */
struct replicas {
	u32 version;
	u32 nr; /* that can be asked */
	u32 stores[CHAIN_MEMBERS_MAX];
	u32 nr_lacking; /* the others */
	u32 lacking[CHAIN_MEMBERS_MAX];
	bool wiped; /* none is left, and waiting is of no use */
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

/* For a finding: NULL if the store has no address. */
static inline const struct addr *fleet_address(const struct fleet *fleet,
					       u32 store)
{
	const struct addr *addr = &fleet->servers[store].addr;

	return addr->sa.sa_family ? addr : NULL;
}

/* The first that serves a chain, and is neither usable nor wiped; or NULL. */
const struct contact *fleet_first_down(const struct fleet *fleet);

/* Notes each server that cannot be used. */
void fleet_report(const struct fleet *fleet, struct audit *audit);

/* Any thread may call these three. The first takes in a newer table. */
void fleet_refresh(struct fleet *fleet);
void fleet_replicas(struct fleet *fleet, u32 chain, struct replicas *replicas);
bool fleet_serves(struct fleet *fleet, u32 store, u32 chain);

/* Whether no earlier stripe of @layout is on the same chain. */
bool stripe_is_first(const struct layout *layout, u32 stripe);

/*
 * Visits the parts of files on the chains that @store serves, from the inode
 * @first on, until @visit returns anything but 0 or the server fails.
 */
int fleet_list(struct fleet *fleet, u32 store, u64 first,
	       int (*visit)(void *arg, u32 store,
			    const struct client_stored_file *file),
	       void *arg);

/* @file is zeroed if @store has no such part. False if it cannot be asked. */
bool fleet_stat(struct fleet *fleet, u32 store, u64 ino, u32 chain,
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
