/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The userspace client of the chunk servers. It runs a thread of its own, with
 * all signals blocked, so create it after any fork. Every call blocks, and may
 * come from any thread. Connections open on demand and reopen by themselves.
 *
 * Calls return 0 or a negative errno, among them:
 *   -EIO          no answer within the timeout, or damage; the log has the cause
 *   -ENOSPC       a server's disk is full
 *   -ESTALE       the file was deleted
 *   CLIENT_STALE  the file has a newer generation: refresh it and call again
 *   -EINTR        cancelled; a mutation may have been applied, or part of it
 *   -ESHUTDOWN    after client_shutdown()
 * When a call returns, the client is done with all that was passed to it.
 */
#ifndef USER_CLIENT_CLIENT_H
#define USER_CLIENT_CLIENT_H

#include <stdatomic.h>

#include "proto/layout/layout.h"
#include "proto/rio/terms.h"
#include "proto/rpc/cluster.h"
#include "proto/rpc/word.h"
#include "user/chains/table.h"
#include "user/metrics/samples.h"
#include "user/util/addr.h"
#include "user/util/error.h"

#define CLIENT_STALE (-EREMCHG)

struct client;

/*
 * What names a client's mutations. One that goes on where a dead client stopped
 * starts in the next epoch, which fences that one's writes.
 */
struct client_identity {
	u64 origin; /* 0: the client draws one */
	u64 last_sequence;
	u32 epoch;
};

struct client_config {
	struct client_identity *identity; /* kept up to date; or NULL */
	u8 cluster[RPC_UUID_SIZE];
	u8 meta[RPC_UUID_SIZE];
	u32 rpc_timeout_ms; /* until one attempt is given up and repeated */
	u32 peer_timeout_ms; /* until a silent server is dead; 0 means 15 s */
	u32 timeout_ms; /* until an RPC fails */
	u32 idle_timeout_ms; /* until an unused connection closes; 0: never */
	bool checksum;
	/* Optional: a newer table would help. From the client's thread, often. */
	void (*table_is_stale)(void *arg);
	void *arg;
	struct rio_terms terms; /* to offer; zeros mean the default */
};

/* Fails if the host has no RDMA device, or too low a memlock limit. */
int client_create(const struct client_config *config, struct client **client,
		  struct error *err);

/* Ends every call, under way or still to come. */
void client_shutdown(struct client *client);

/* No call may be under way. */
void client_destroy(struct client *client);

/* Starts zeroed. Wherever a call takes one, it may be NULL. */
struct client_cancel {
	atomic_bool requested;
};

/* Ends the calls that were or will be given @cancel. Does not block. */
void client_cancel(struct client *client, struct client_cancel *cancel);

struct client_store {
	u8 uuid[RPC_UUID_SIZE];
	struct addr addr;
};

/*
 * Takes a copy of a whole table, with no fewer chains than the one before. RPCs
 * under way move to it. -EEXIST if it lists a store twice.
 */
int client_set_table(struct client *client, const struct chain_table *table);

struct client_greeting {
	u8 store[RPC_UUID_SIZE];
	u64 inode_high_water;
};

/*
 * Greets the server at @addr once, within seconds, and needs no table. @store
 * is the uuid expected there, or NULL at first contact. -ECONNREFUSED says that
 * nobody listens, and -EREMOTEIO that the server answered with a refusal.
 */
int client_greet(struct client *client, const struct addr *addr,
		 const u8 *store, struct client_greeting *greeting,
		 struct error *err);

/* Sums over the stores that answered. */
struct client_usage {
	u32 nr_stores;
	u32 nr_answered;
	u64 total_bytes;
	u64 free_bytes;
	u64 used_bytes;
	u64 acks_out_of_order;
	u64 frames_refused;
};

/* Waits two seconds at most. -EIO if no store answered. */
int client_usage(struct client *client, struct client_usage *usage);

/*
 * A file's writes that no flush has covered. The caller keeps one per inode,
 * zeroed at first; its fields are the client's.
 */
struct client_unflushed {
	u32 loss_epoch[LAYOUT_STRIPES_MAX]; /* of the store; 0 if clean */
	u32 writes[LAYOUT_STRIPES_MAX];
	bool lost;
};

struct client_file {
	u64 inode;
	u64 generation;
	const struct layout *layout;
	struct client_unflushed
		*unflushed; /* for write, atomic and flush; or NULL */
};

/* Fills all of @buf, holes with zeros: the caller knows where the file ends. */
int client_read(struct client *client, const struct client_file *file,
		void *buf, size_t len, u64 pos, struct client_cancel *cancel);

int client_write(struct client *client, const struct client_file *file,
		 const void *buf, size_t len, u64 pos,
		 struct client_cancel *cancel);

/*
 * Applies @atomic to a word of the file's first chain, exactly once if it returns
 * 0, and gives what the word held before. A flush makes it stable.
 */
int client_atomic(struct client *client, const struct client_file *file,
		  const struct word_op *atomic, u64 *old,
		  struct client_cancel *cancel);

/*
 * Makes the file stable on the stripes that @size bytes reach, and on any other
 * with unflushed writes. -EIO, once, if a server has lost some of those.
 */
int client_flush(struct client *client, const struct client_file *file,
		 u64 size, struct client_cancel *cancel);

/* Cuts every stripe at @size and raises it to @file->generation. Repeatable. */
int client_truncate(struct client *client, const struct client_file *file,
		    u64 size, struct client_cancel *cancel);

/*
 * Drops the blocks from @start to @end, which are multiples of RPC_BLOCK_SIZE
 * and may be equal, and raises every stripe to @file->generation. Repeatable.
 */
int client_punch(struct client *client, const struct client_file *file,
		 u64 start, u64 end, struct client_cancel *cancel);

/* Repeatable. After a failure, any of them may be left. */
int client_delete(struct client *client, const struct client_file *files,
		  u32 nr, struct client_cancel *cancel);

/* The offset behind the last byte that any server has of the file. */
int client_file_end(struct client *client, const struct client_file *file,
		    u64 *end, struct client_cancel *cancel);

/*
 * The first offset from @pos on that is in a stored block or, with @hole, in
 * none; LAYOUT_FILE_SIZE_MAX if there is none. A damaged or lost block is stored.
 */
int client_seek(struct client *client, const struct client_file *file, u64 pos,
		bool hole, u64 *found, struct client_cancel *cancel);

/*
 * Counts the file's blocks of RPC_BLOCK_SIZE on the stores that @size bytes
 * reach. Waits two seconds at most.
 */
int client_file_blocks(struct client *client, const struct client_file *file,
		       u64 size, u64 *blocks);

/* kio.ko's origin, given the daemon's, which is not 1. A takeover keeps it. */
static inline u64 fast_origin(u64 daemon_origin)
{
	return daemon_origin ^ 1;
}

/*
 * From now on each of @file's chains, or with NULL every chain, refuses the
 * mutations of the daemon @origin and of its kio.ko, and none that it has taken
 * is still under way. Repeatable.
 */
int client_fence_mount(struct client *client, u64 origin,
		       const struct client_file *file,
		       struct client_cancel *cancel);

/*
 * The client_store_*() calls address one store, by its index in the table, and
 * need no layout. -ENXIO says that the table has no such store.
 */

/* In a file, the byte at (@index << chunk_shift) + @offset. */
struct client_position {
	u64 index;
	u32 offset;
};

/* What one store has of a file on one chain. That may be no block. */
struct client_stored_file {
	u64 inode;
	u32 chain;
	u64 generation;
	u64 nr_blocks; /* the lost ones included */
	u64 nr_lost;
	struct client_position
		end; /* behind its last byte; zeros without one */
};

struct client_listing {
	u64 next; /* the lowest inode to list: 0 at first; each call moves it */
	u32 next_chain; /* the lowest to list of that inode; the same */
	bool done; /* nothing follows this batch */
	u32 nr_files;
	struct client_stored_file files[RPC_LIST_MAX];
};

/*
 * Lists the next batch, by inode and then chain. A part that exists throughout is
 * listed exactly once, even if the server restarts.
 */
int client_store_list(struct client *client, u32 store,
		      struct client_listing *listing,
		      struct client_cancel *cancel);

/*
 * Sets bit n % 64 of @deleted[n / 64] if the store has deleted inode @first + n.
 * @first is a multiple of RPC_TOMBSTONES.
 */
int client_store_tombstones(struct client *client, u32 store, u64 first,
			    u64 deleted[RPC_TOMBSTONES / 64],
			    struct client_cancel *cancel);

/* As client_delete(), on one chain that this store is active in. */
int client_store_delete(struct client *client, u32 store, u64 inode,
			struct client_cancel *cancel);

struct client_damage {
	struct client_position start;
	u32 len; /* whole blocks, in one chunk */
};

/* The counts and ranges are those of the last call. A block counts once. */
struct client_verification {
	u32 chain; /* the caller's to set */
	struct client_position next; /* zeros at first; each call moves it */
	bool done; /* the store has no more of the file */
	u32 nr_checked; /* blocks that match their CRC */
	u32 nr_unchecked; /* that can be read, and have none */
	u32 nr_damaged; /* that fail it, cannot be read, or are lost */
	u32 nr_ranges;
	struct client_damage ranges[RPC_VERIFY_BLOCKS / 2];
};

/* Has the server read the next MiB at most of @inode from its disk. */
int client_store_verify(struct client *client, u32 store, u64 inode,
			struct client_verification *verification,
			struct client_cancel *cancel);

/*
 * These two ask an active member of @chain, and the second a serving one. They
 * give CLIENT_STALE if the server has a newer version of the chain.
 */

struct client_stamp {
	u64 inode;
	u64 item; /* as in struct rpc_stamp */
	u64 stamp;
};

struct client_stamps {
	struct client_stamp next; /* zeros at first; each call moves it */
	bool done;
	u32 nr_stamps;
	struct client_stamp stamps[RPC_STAMPS_MAX];
};

int client_store_stamps(struct client *client, u32 store, u32 chain,
			struct client_stamps *stamps,
			struct client_cancel *cancel);

/* Reads up to RPC_IO_MAX within one chunk, verified, with zeros for holes. */
int client_store_read(struct client *client, u32 store, u32 chain, u64 inode,
		      struct client_position at, void *buf, u32 len,
		      struct client_cancel *cancel);

/* Masks of RPC_DAMAGE_*. */
struct client_health {
	u32 damaged;
	u32 mended; /* those of @damaged that the server has put right */
};

/* Has the server check its superblock, its journal and its files' names. */
int client_store_check(struct client *client, u32 store,
		       struct client_health *health,
		       struct client_cancel *cancel);

/*
 * Calls @each, in this thread, for the transport's counters (proto/rio/stats.h)
 * and for the client's own; with @terms, also for the least that was agreed with
 * any server. The names are static.
 */
void client_counters(struct client *client, bool terms,
		     void (*each)(void *arg, const char *name, u64 value),
		     void *arg);

/* Adds a sample of each path that it has used. It waits for no server. */
int client_sample(struct client *client, struct samples *samples);

#endif
