/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the parts of the store share.
 *
 *   store.c    takes operations in and hands them back
 *   recover.c  opens and stops
 *   read.c     reads
 *   mutate.c   orders and commits writes, truncations and deletions
 *   write.c    puts a write's data into new space
 *   sync.c     makes the journal stable, and compacts it
 *   trim.c     gives stale space back to the file system
 */
#ifndef USER_CSD_STORE_PARTS_H
#define USER_CSD_STORE_PARTS_H

#include "user/csd/catalog.h"
#include "user/csd/dir.h"
#include "user/csd/store.h"

#define TRIM_BATCH 16

enum sync_state {
	SYNC_IDLE,
	SYNC_FILES, /* the data and the journal go to disk */
	SYNC_SUPER, /* the superblock, which says so, follows */
	SYNC_READERS, /* earlier reads may still use the cooling places */
};

enum compaction_state {
	COMPACTION_IDLE,
	COMPACTION_RESTATING,
	COMPACTION_RESTATED,
	COMPACTION_SYNCING,
};

struct store_sync {
	enum sync_state state;
	struct ring_call call;
	struct list_head waiters; /* by rising position */
	bool wanted;
	bool trim_next; /* trim after the next sync */
	bool trim_this;
	u64 target; /* the journal's end when this sync began */
	u64 read_ticket; /* and the next read's ticket */
	u64 stable;
	u64 released; /* what was retired before this position is free */
	enum compaction_state compaction;
	bool compaction_blocked; /* by the disk, until the next sync */
	struct catalog_cursor cursor;
};

struct store_trim {
	struct ring_call call;
	bool wanted;
	bool running;
	bool has_run;
	u64 next_place;
	u64 target; /* what was released when this pass began */
	u64 trimmed; /* the target of the last whole pass */
	u32 nr_extents;
	struct extent extents[TRIM_BATCH];
};

struct store {
	char *path;
	struct store_config config;
	struct store_dir dir;
	struct ring ring;
	struct space space;
	u64 data_places; /* the data file is at least this long */

	struct list_head reads; /* under way, oldest first */
	u64 next_read_ticket;
	struct list_head mutations; /* in order of arrival */
	bool mutations_may_start;
	struct list_head finished;

	struct store_sync sync;
	struct store_trim trim;

	int error;
	const char *failed_action;

	struct journal journal;
	struct catalog catalog;
};

/* The bytes [from, to) of one block. */
struct piece {
	u32 from;
	u32 to;
};

/* What @len bytes at @op's offset cover of its block number @i. */
static inline struct piece op_piece(const struct store_op *op, u32 len, u32 i)
{
	u32 start = op->req.offset % DISK_BLOCK;

	return (struct piece){
		.from = i ? 0 : start,
		.to = min_t(u32, start + len - i * DISK_BLOCK, DISK_BLOCK),
	};
}

static inline bool piece_is_whole(struct piece piece)
{
	return piece.to - piece.from == DISK_BLOCK;
}

/* store.c */
void store_finish(struct store_op *op, enum rpc_status status);
void store_fail(struct store *store, int error, const char *action);
void store_fail_sync(struct store *store, int error);
enum rpc_status store_io_status(struct store_op *op, int error);
enum rpc_status store_corrupt(struct store_op *op, const char *what);

/* Applies and appends a record; only a full disk leaves the store alive. */
int store_commit(struct store *store, struct record *record,
		 enum journal_spare spare);

/* recover.c: marks blocks as lost if the data file has been cut short. */
int store_check_data_size(struct store *store);

/* read.c */
void store_read_start(struct store_op *op);
void store_read_blocks(struct store_op *op, u8 *to, u32 place, u32 count);
enum rpc_status store_read_status(struct store_op *op);

/* Checks a block that was read, if @verify, and zeroes what is not its own. */
enum rpc_status store_read_settle(struct store_op *op, u8 *data,
				  const struct block *block, bool verify);

/* mutate.c */
void store_mutate_queue(struct store_op *op);
void store_mutate_advance(struct store *store);

/* A write's data is in @op->extent, as @op->blocks describes; or it failed. */
void store_mutate_written(struct store_op *op, enum rpc_status status);

/* write.c */
enum rpc_status store_write_verify(const struct store_op *op);
void store_write_start(struct store_op *op);

/* sync.c: finishes @op when all that is in the journal now is stable. */
void store_sync_wait(struct store_op *op);

/* Syncs, then gives all free space back to the file system. */
void store_sync_and_trim(struct store *store);
void store_sync_advance(struct store *store);
bool store_compact_step(struct store *store);

/* trim.c */
void store_trim_advance(struct store *store);

#endif
