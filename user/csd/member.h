/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The server as a member of chains: its slice of the table, its lease, and what
 * it has to tell the manager. All threads share it, and may call anything.
 */
#ifndef USER_CSD_MEMBER_H
#define USER_CSD_MEMBER_H

#include <pthread.h>
#include <stdatomic.h>

#include "proto/chain/lease.h"
#include "user/csd/csd.h"
#include "user/csd/store.h"

#define MEMBER_DAMAGE_MAX 256U

/* One slice. It never changes, and lives while anybody has a reference. */
struct csd_view {
	atomic_uint refs;
	struct chain_table *table; /* NULL if no manager has sent one */
	u32 self;
	bool known; /* it was made for this run */
	void *encoded;
	size_t len;
};

/* The server's place in a chain. Without one, @chain is NULL. */
struct csd_place {
	const struct chain *chain;
	u32 position;
};

/* A span that may need mending. */
struct csd_damage {
	u64 part;
	u64 address;
};

struct csd_member {
	struct store *store;
	u64 incarnation;
	/* Eventfds, rung for a new view, an installation's end, and damage. */
	int bells[CSD_THREADS_MAX];
	u32 nr_bells;

	_Atomic(struct csd_view *) view; /* replaced under the lock */
	_Atomic u64 lease_ends_at;
	_Atomic u64 resync_rate;
	_Atomic u64 copied_bytes;
	_Atomic u64 mended_blocks;

	pthread_mutex_t lock; /* for the rest */
	struct lease lease;
	u32 synced[LAYOUT_CHAINS_MAX]; /* the version for which that holds */
	u32 faulty[LAYOUT_CHAINS_MAX];
	bool unreachable[LAYOUT_STORES_MAX];
	u32 next_report; /* the chain that goes first */
	struct csd_damage damage[MEMBER_DAMAGE_MAX];
	u32 nr_damage;
};

/* Starts without a table. NULL without memory. */
struct csd_member *member_create(struct store *store);
void member_destroy(struct csd_member *member);

/* Before the threads start. The descriptor stays the member's. */
int member_add_bell(struct csd_member *member);
void member_ring(struct csd_member *member);

/* Copies @data. -EUCLEAN or -EPROTONOSUPPORT if it is no slice of this store. */
int view_create(const struct csd_member *member, const void *data, size_t len,
		struct csd_view **view);
struct csd_view *view_get(struct csd_view *view);
void view_put(struct csd_view *view);

static inline u64 view_version(const struct csd_view *view)
{
	return view->table ? view->table->version : 0;
}

struct csd_place view_place(const struct csd_view *view, u32 chain);

/* As chain_admit(). */
enum rpc_status view_admit(const struct csd_view *view, u32 chain,
			   enum chain_access access, u32 version);

/* What answers about @chain say, in a store that has @store_epoch. */
u32 view_loss_epoch(const struct csd_view *view, u32 chain, u32 store_epoch);

/* Takes the reference. The store follows first, so nothing old gets through. */
void member_set_view(struct csd_member *member, struct csd_view *view,
		     bool is_news);

/* Makes *@view, which may be NULL, the current one. True if that is another. */
bool member_follow(struct csd_member *member, struct csd_view **view);

bool member_has_lease(struct csd_member *member);

/* Fills in all of @answer but its header. */
void member_heartbeat(struct csd_member *member,
		      const struct rpc_heartbeat *heartbeat,
		      struct rpc_heartbeat_response *answer);

void member_report(struct csd_member *member, enum rpc_report_kind kind,
		   u32 chain, u32 version);
bool member_has_synced(struct csd_member *member, u32 chain, u32 version);

/* Returns true if that is a change. */
bool member_set_unreachable(struct csd_member *member, u32 store,
			    bool unreachable);

/* The first from @store on, or LAYOUT_STORES_MAX. */
u32 member_next_unreachable(struct csd_member *member, u32 store);

/* Damage that finds no room is dropped: the next reader finds it again. */
void member_note_damage(struct csd_member *member, u64 part, u64 address);
bool member_take_damage(struct csd_member *member, struct csd_damage *damage);

#endif
