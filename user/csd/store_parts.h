/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the parts of the store share.
 *
 *   queue.c    the lock, and each thread's way in and out
 *   store.c    sorts operations
 *   recover.c  opens and stops
 *   query.c    answers what needs no I/O
 *   read.c     reads
 *   verify.c   checks a file's blocks against their CRCs
 *   check.c    checks and mends the superblock and the journal
 *   mutate.c   orders and commits writes, atomics, cuts and deletions
 *   write.c    puts a write's data into new space
 *   copy.c     offers spans to another replica, and takes them from one
 *   facts.c    lists and merges what else replicas must agree on
 *   chains.c   follows the chains' versions, and drops those that have left
 *   sync.c     makes the journal stable, and compacts it
 *   trim.c     gives stale space back to the file system
 *
 * One lock guards it all. Whoever changes something under it also does the work
 * that follows from that, for any thread's operation, and on its own ring. So a
 * thread is woken only to be handed a finished operation, and one that is alone
 * never is. Submitting I/O and checking a request's CRCs need no lock.
 *
 * The lock is never released with a record unwritten. So nothing is answered
 * before the records that it has seen are in the page cache.
 */
#ifndef USER_CSD_STORE_PARTS_H
#define USER_CSD_STORE_PARTS_H

#include <pthread.h>
#include <stdatomic.h>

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
	u64 asked; /* the journal's end at the last store_start_sync() */
	bool is_owed; /* by some queue, for the records behind that */
	u64 released; /* what was retired before this position is free */
	enum compaction_state compaction;
	bool compaction_blocked; /* by the disk, until the next sync */
	u64 damaged_end; /* compact until the journal starts here or later */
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

struct store_queue {
	struct store *store;

	/* Its thread's own. */
	struct ring ring;
	u32 nr_ops; /* submitted, and not yet handed back */
	bool has_work; /* for the next time that it holds the lock */
	bool owes_sync;
	struct list_head answers;
	struct list_head relays;

	/* Changed under the lock. */
	struct list_head link;
	struct list_head finished;
	struct list_head
		prepared; /* pending, and its owner does not know yet */
	atomic_bool woken; /* @wake_fd is readable */
	int wake_fd;
};

struct store {
	char *path;
	struct store_config config;
	struct store_dir dir;

	pthread_mutex_t lock;
	struct store_queue *holder; /* of the lock, if it came with a queue */
	struct list_head queues;

	struct space space;
	u64 data_places; /* the data file is at least this long */

	struct list_head reads; /* under way, oldest first */
	u64 next_read_ticket;
	struct list_head mutations; /* in order of arrival */
	bool mutations_may_start;
	u32 nr_pending; /* of those */
	u64 next_pending_ticket;
	struct list_head pending_waiters; /* queries and fences */
	bool is_leaving;
	struct chain_settled *settled[LAYOUT_CHAINS_MAX]; /* made on demand */
	struct list_head checks; /* that wait for the journal to be mended */

	struct store_sync sync;
	struct store_trim trim;

	bool dropping; /* the chains that it has left, from @next_to_drop on */
	u32 next_to_drop;
	u64 left_chains[LAYOUT_CHAINS_MAX / 64];

	atomic_int error; /* may be read without the lock */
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

/* Whether a failure to read tells of the file, rather than of this process. */
static inline bool store_is_damage(int error)
{
	return error != -ENOMEM && error != -EMFILE && error != -ENFILE &&
	       error != -EINVAL && error != -ECANCELED;
}

/* Where new I/O goes. */
static inline struct ring *store_ring(struct store *store)
{
	return &store->holder->ring;
}

static inline bool store_is_dirty(const struct store *store)
{
	return store->journal.end > store->sync.stable;
}

/* queue.c */
void store_finish(struct store_op *op, enum rpc_status status);
void store_hand_over(struct store_op *op);
void store_wake_all(struct store *store);
void store_close_queues(struct store *store);

/* Without the lock: sleeps until store_poll() has something to do. */
void store_wait(struct store_queue *queue);

/* store.c: returns true for a read, which store_read_fetch() then continues. */
bool store_start(struct store_op *op, bool is_intact);

/* Does what can be done now, and returns true if there is more. */
bool store_advance(struct store *store);
void store_fail(struct store *store, int error, const char *action);
void store_fail_sync(struct store *store, int error);
enum rpc_status store_io_status(struct store_op *op, int error);
enum rpc_status store_corrupt(struct store_op *op, const char *what);

/* Applies and appends a record; only a full disk leaves the store alive. */
int store_commit(struct store *store, struct record *record,
		 enum journal_spare spare);

static inline bool store_has_left(const struct store *store, u32 chain)
{
	return store->left_chains[chain / 64] >> chain % 64 & 1;
}

static inline bool store_is_current(const struct store *store, u32 chain,
				    u32 version)
{
	return version >= store->catalog.chain_versions[chain] &&
	       !store_has_left(store, chain);
}

static inline bool store_is_stale(const struct store_op *op)
{
	return !store_is_current(op->store, op->req.chain,
				 op->req.chain_version);
}

/* chains.c */
void store_raise_chain(struct store *store, u32 chain, u32 version);
bool store_drop_step(struct store *store);

/* facts.c */
void store_query_stamps(const struct index *index, u32 chain, u64 inode,
			u64 item, struct rpc_stamps_response *stamps);
void store_merge(struct store_op *op);
void store_fence(struct store_op *op);

/* copy.c. The first two need no lock. */
bool store_copy_decode(struct store_op *op);
void store_offer_check(struct store_op *op);
void store_offer_start(struct store_op *op);
void store_mend_start(struct store_op *op);

/* recover.c: marks blocks as lost if the data file has been cut short. */
void store_notice_losses(struct store *store);

/* query.c */
enum rpc_status store_query_file(struct store_op *op);
void store_query_list(struct store_op *op);
void store_query_tombstones(struct store_op *op);

/* verify.c: as store_read_start() and store_read_check(). */
bool store_verify_start(struct store_op *op);
void store_verify_check(struct store_op *op);

/* check.c */
void store_check_start(struct store_op *op);
void store_check_advance(struct store *store);

/* read.c */
bool store_read_start(struct store_op *op);

/* For @op->blocks: finishes @op if they need no I/O, or else returns true. */
bool store_read_begin(struct store_op *op,
		      void (*done)(struct ring_call *call));

/* Without the lock: before a read's I/O, and after it has finished well. */
void store_read_fetch(struct store_op *op, struct ring *ring);
enum rpc_status store_read_check(struct store_op *op);

void store_read_blocks(struct store_op *op, struct ring *ring, u8 *to,
		       u32 place, u32 count);
enum rpc_status store_read_status(struct store_op *op);

/* Checks a block that was read, if @verify, and zeroes what is not its own. */
enum rpc_status store_read_settle(struct store_op *op, u8 *data,
				  const struct block *block, bool verify);

/* mutate.c */
void store_mutate_queue(struct store_op *op);
void store_mutate_advance(struct store *store);

/* Any data is in @op->extent, as @op->blocks describes; or it has failed. */
void store_mutate_prepared(struct store_op *op, enum rpc_status status);
void store_mutate_resume(struct store_op *op, enum rpc_status status);

/* As store_has_older_pending(), under the lock. */
bool store_mutate_lags(const struct store *store, u32 chain, u32 version);

/* Returns true if it keeps a query or a fence, until pending mutations end. */
bool store_await_pending(struct store_op *op);

/* write.c. The first needs no lock. */
bool store_write_is_intact(const struct store_op *op);
void store_write_start(struct store_op *op);

/* Writes @data to new places, for those of @op->req.count blocks that need one. */
void store_write_blocks(struct store_op *op, u8 *data);

/* sync.c: finishes @op when all that is in the journal now is stable. */
void store_sync_wait(struct store_op *op);
void store_sync_soon(struct store *store);

/* Syncs, then gives all free space back to the file system. */
void store_sync_and_trim(struct store *store);
void store_sync_advance(struct store *store);
bool store_compact_step(struct store *store);

/* trim.c */
void store_trim_advance(struct store *store);

#endif
