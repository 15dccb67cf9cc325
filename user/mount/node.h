/* SPDX-License-Identifier: GPL-2.0 */
/* The inodes that the kernel knows, from their first LOOKUP to their FORGET. */
#ifndef USER_MOUNT_NODE_H
#define USER_MOUNT_NODE_H

#include <pthread.h>

#include "proto/base.h"

struct ledger;
struct meta_inode;
struct slow_file;

/*
 * It lives in the ledger. A daemon that takes over inherits all before @next, so
 * a change there needs a new LEDGER_VERSION.
 */
struct node {
	u64 ino;
	/* The kernel's references. Changed only with one of ours in hand. */
	_Atomic u64 lookups;

	/* Under @lock */
	u64 path_version; /* the data version that the data path has seen */
	u64 attr_version; /* and the one in the kernel's attributes */
	u64 committed_writes; /* the data path's state at the last commit */
	u64 committed_blocks;
	s64 committed_mtime_ns;
	s64 resized_ns;
	u64 own_cut; /* the generation that our truncate or punch is ending */
	u64 told_to; /* the request that took @told_error, and may be resent */
	int told_error;
	u32 opens;
	u32 writers;
	int error; /* of a lost write; see file_sync() */
	bool error_seen; /* by a close */
	bool attached; /* to the data path; changes under @io_lock too */
	bool orphan; /* we removed its last name, and hold it */
	bool unflushed; /* committed writes that may not be stable */
	bool pages_stale; /* FUSE's page cache is older than the file */
	bool pages_dropping; /* an open that drops them may be under way */
	bool blocks_guessed; /* by a commit, since the servers last counted */

	int backing_id; /* the fast path's, while attached */
	bool has_locks; /* or has had, since it was opened; under @lock */

	/* Under the table's lock */
	struct node *next;
	u32 refs;

	/* Under the reaper's lock */
	struct list_head reap_link;

	/* Under the mappings' lock */
	struct list_head mapping_link;

	/* Under the claims' lock */
	struct list_head claim_link;
	u32 claim_users;
	bool claimed;

	/*
	 * Orders opens, resizes and the FORGET. It is held while waiting for
	 * writes, so nothing that a write waits for may take it.
	 */
	pthread_mutex_t io_lock;

	/*
	 * Inside @io_lock. Held from a call on the inode's record until its
	 * result is noted here; never while waiting for a server.
	 */
	pthread_mutex_t record_lock;

	/* Inside both; never held while waiting for a server or the store. */
	pthread_mutex_t lock;
	bool cutting; /* a thread of ours is at work on @own_cut */
	u64 blocks_counted_ms;
	u64 foreign_version; /* the last data version that another mount made */
	u64 dropped_version; /* and the last for which a lock dropped our pages */
	struct meta_inode *seen; /* its record as last read, while attached */

	/* Closes that have been answered, and have yet to end their locks. */
	_Atomic u32 late_flushes;

	struct slow_file *slow; /* the slow path's, while attached */
};

#define NODE_KEPT_SIZE offsetof(struct node, next)
static_assert(NODE_KEPT_SIZE == 112);

struct node_table {
	struct ledger *ledger;
	pthread_mutex_t lock;
	struct node **buckets;
	u32 bits;
	size_t count;
};

int node_table_init(struct node_table *table, struct ledger *ledger);

/* No other thread may be left. The nodes go with the ledger. */
void node_table_destroy(struct node_table *table);

size_t node_count(struct node_table *table);

/* Gives @take a reference to each node. It runs under the table's lock. */
void node_take_all(struct node_table *table,
		   void (*take)(struct node *node, void *arg), void *arg);

/* Both return a reference or NULL: no such node, or no memory to make it. */
struct node *node_find(struct node_table *table, u64 ino);
struct node *node_find_or_add(struct node_table *table, u64 ino);

/* Frees the node when neither we nor the kernel refer to it. */
void node_put(struct node_table *table, struct node *node);

#endif
