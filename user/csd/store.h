/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A store: the chunks in one directory. It knows nothing of the network. Each
 * thread that uses it has a queue of its own; any may call the rest.
 *
 * An operation and its memory are the store's from store_submit() until @done,
 * which runs once, from store_poll() of the same queue. By then a mutation is
 * in the page cache, so it survives the death of this process.
 */
#ifndef USER_CSD_STORE_H
#define USER_CSD_STORE_H

#include "user/chains/table.h"
#include "user/csd/index.h"
#include "user/csd/journal.h"
#include "user/csd/ring.h"

struct store;
struct store_queue;

struct store_config {
	/* Under the same id, the page cache has outlived the last server. */
	u8 boot_id[RPC_UUID_SIZE];
	/* Sync when this much replaced data waits to be reused. */
	u64 retired_bytes;
	/* Compact when the journal is this much over twice what it needs. */
	u64 journal_slack;
};

#define STORE_CONFIG_DEFAULT                               \
	((struct store_config){ .retired_bytes = 32 << 20, \
				.journal_slack = 4 << 20 })

enum store_op_state {
	STORE_OP_QUEUED,
	STORE_OP_RUNNING,
	STORE_OP_STARVED, /* of disk space, until it has been reclaimed */
	STORE_OP_PENDING, /* with its owner, until store_resume() */
};

/* Types of operation that only the server itself submits. */
enum {
	/*
	 * Holds @req.item, puts what a COPY of it carries into @data, which has
	 * STORE_COPY_SIZE_MAX bytes, and fills in @req to match. Needs @relay.
	 */
	STORE_OFFER = 0x1000,
	/*
	 * Replaces @req.count blocks of one span with @data, whose CRCs are in
	 * @crcs, unless the span's stamp is no longer @req.stamp.
	 */
	STORE_MEND = 0x1002,
};

#define STORE_COPY_SIZE_MAX \
	(RPC_IO_MAX + SPAN_BLOCKS * sizeof(struct rpc_block))

/* The room that a VERIFY or a CHECK works in. */
#define STORE_SCRATCH_SIZE RPC_IO_MAX

/* A request for chunks, or about them. */
struct store_op {
	struct rpc_request req; /* has passed rpc_request_check() */
	/*
	 * The request's data. For a read, room for store_read_room() bytes: the
	 * result starts at the offset that the range has in its first block.
	 * For VERIFY and CHECK, STORE_SCRATCH_SIZE bytes that start a page.
	 */
	u8 *data;
	__le32 *crcs; /* with RPC_IO_CHECKSUM: a write's, or room for a read's */
	void (*done)(struct store_op *op);
	/*
	 * If set, an ordered mutation that is ready to commit comes here first,
	 * from store_poll(). It is pending until store_resume().
	 */
	void (*relay)(struct store_op *op);
	bool insisted; /* on by the owner, while it is pending */

	enum rpc_status status;
	bool found_damage; /* that another replica could mend */
	u64 stamp; /* of the span that a VERIFY has looked at */
	u32 len; /* of a read, before the final hole */
	/* Of the other requests that have one. Its header is left alone. */
	union {
		struct rpc_response rsp;
		struct rpc_file_end_response file_end;
		struct rpc_atomic_response atomic;
		struct rpc_seek_response seek;
		struct rpc_list_response list;
		struct rpc_list_deleted_response tombstones;
		struct rpc_verify_response verify;
		struct rpc_check_response check;
		struct rpc_stamps_response stamps;
	} result;

	/* private: */
	struct store *store;
	struct store_queue *queue;
	struct list_head link;
	struct list_head relay_link;
	struct ring_call call;
	enum store_op_state state;
	bool has_starved;
	u64 part;
	u64 address;
	u32 nr_blocks;
	u32 next_block; /* of a verification that goes block by block */
	u64 expected_bytes;
	u64 mark; /* a ticket, or the journal position waited for */
	struct extent extent;
	struct journal_piece piece;
	struct iovec iov[3];
	struct block blocks[RPC_PIECES_MAX];
	u8 edges[2]
		[DISK_BLOCK]; /* a write's first and last block, if partial */
};

struct store_usage {
	u64 total_bytes;
	u64 free_bytes;
	u64 used_bytes;
};

static inline u32 store_read_room(const struct rpc_request *req)
{
	return DIV_ROUND_UP(req->offset % DISK_BLOCK + req->len, DISK_BLOCK) *
	       DISK_BLOCK;
}

/* Makes a store at @path if that is empty or missing, and recovers it. */
int store_open(const char *path, const struct store_config *config,
	       struct store **store, struct error *err);

/*
 * Completes every operation, makes everything stable and records a clean stop.
 * The other threads have drained their queues and ended. Returns the error that
 * has stopped the store, if any. Only closing is left.
 */
int store_stop(struct store *store, struct error *err);

/* Without store_stop(), it leaves the files as a killed server would. */
void store_close(struct store *store);

/* Checks a greeting, and joins its cluster if the store has none. */
enum rpc_status store_greet(struct store *store, const struct rpc_hello *hello);

/* The queue lasts until store_close(). */
int store_add_queue(struct store *store, struct store_queue **queue,
		    struct error *err);

void store_submit(struct store_queue *queue, struct store_op *op);

/*
 * Ends a pending operation: with RPC_OK it commits. Returns false, and leaves it
 * pending, if it would commit although its chain has gone beyond @version.
 */
bool store_resume(struct store_op *op, enum rpc_status status, u32 version);

/*
 * From now on the store, which is number @self in @slice, refuses lower versions
 * of its chains. It refuses all of the others, and drops its parts of them.
 * @is_news: the slice has just arrived.
 */
void store_set_chains(struct store *store, const struct chain_table *slice,
		      u32 self, bool is_news);
bool store_is_dropping(struct store *store);

/* Fills @stamps for @chain, from @from's inode and item on. */
void store_list_stamps(struct store *store, u32 chain, u64 inode, u64 item,
		       struct rpc_stamps_response *stamps);

/* For store_list_facts(), in place of a chain. */
#define STORE_TOMBSTONES LAYOUT_CHAINS_MAX

/*
 * Puts up to RPC_MERGE_MAX facts, about tombstones or about a chain's clients,
 * and returns how many. *@cursor starts at 0, and is 0 again after the last.
 */
u32 store_list_facts(struct store *store, u32 chain, size_t *cursor,
		     struct rpc_fact *facts);

/*
 * Before pending mutations are given up: from now on it serves no chain. With an
 * @error they will not even be resumed, and the store has failed.
 */
void store_leave(struct store *store, int error);

/* Whether a mutation that came before @version of @chain is still pending. */
bool store_has_older_pending(struct store *store, u32 chain, u32 version);

/* Does what can be done now. After false, sleep until a descriptor is readable. */
bool store_poll(struct store_queue *queue);

#define STORE_QUEUE_FDS 2
void store_queue_fds(const struct store_queue *queue, int *fds);

/*
 * Polls and sleeps until the queue has no operation and no housekeeping left.
 * A thread calls it before it ends, or the kernel would cancel its I/O.
 */
void store_drain(struct store_queue *queue);

/*
 * Unsynced changes are the charge of one queue at a time, until its thread has
 * called store_start_sync().
 */
bool store_owes_sync(const struct store_queue *queue);
void store_start_sync(struct store_queue *queue);

/* It can no longer keep its promises, answers RPC_E_BUSY, and must stop. */
bool store_has_failed(const struct store *store);

/* The greeting that its cluster uses, but for header and store. */
void store_cluster(struct store *store, u8 *cluster, u8 *meta);

const u8 *store_uuid(const struct store *store);
u32 store_loss_epoch(const struct store *store);
u64 store_inode_high_water(struct store *store);
int store_usage(struct store *store, struct store_usage *usage);

#endif
