/* SPDX-License-Identifier: GPL-2.0 */
/* The inodes that the kernel knows, from their first LOOKUP to their FORGET. */
#ifndef USER_MOUNT_NODE_H
#define USER_MOUNT_NODE_H

#include <pthread.h>

#include "proto/base.h"

struct slow_file;

struct node {
	u64 ino;
	/* The kernel's references. Changed only with one of ours in hand. */
	_Atomic u64 lookups;

	/* Under the table's lock */
	struct node *next;
	u32 refs;

	/* Under the reaper's lock */
	struct list_head reap_link;

	/*
	 * Orders opens, resizes and the FORGET. It is held while waiting for
	 * writes, so nothing that a write waits for may take it.
	 */
	pthread_mutex_t io_lock;

	/* For the rest. Inside @io_lock; never held while waiting for a server. */
	pthread_mutex_t lock;
	u32 opens;
	u32 writers;
	int error; /* of a lost write; see file_sync() */
	bool error_seen; /* by a close */
	bool attached; /* to the data path; changes under both locks */
	bool orphan; /* we removed its last name, and hold it */
	bool unflushed; /* committed writes that may not be stable */
	bool cutting; /* a truncate of ours is under way */
	bool pages_stale; /* FUSE's page cache is older than the file */
	bool pages_dropping; /* an open that drops them may be under way */
	u64 path_version; /* the data version that the data path has seen */
	u64 attr_version; /* and the one in the kernel's attributes */
	u64 committed_writes; /* the data path's state at the last commit */
	s64 committed_mtime_ns;
	s64 resized_ns;

	/* The data path's, while attached */
	int backing_id;
	struct slow_file *slow;
};

struct node_table {
	pthread_mutex_t lock;
	struct node **buckets;
	u32 bits;
	size_t count;
};

int node_table_init(struct node_table *table);

/* No other thread may be left. */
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
