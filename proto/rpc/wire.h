/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The RPCs between clients and chunk servers. docs/rpc.md describes them.
 *
 * Everything but the data bytes of a read or write, checksums included, lies
 * in the frame's inline part. A response that is not RPC_OK is a bare
 * struct rpc_response. Senders zero reserved fields.
 */
#ifndef PROTO_RPC_WIRE_H
#define PROTO_RPC_WIRE_H

#include "proto/base.h"

#define RPC_VERSION 1
#define RPC_DEFAULT_PORT 7470
#define RPC_UUID_SIZE 16

/* The most data in one read or write. */
#define RPC_IO_MAX (1U << 20)

/*
 * Data is checksummed in pieces: the range, cut at every multiple of the block
 * size within the chunk. Each has a standard CRC-32C ("123456789" gives
 * 0xe3069283).
 */
#define RPC_BLOCK_SIZE 4096U
#define RPC_PIECES_MAX (RPC_IO_MAX / RPC_BLOCK_SIZE + 1)

/* A client has at most this many requests under way on one server. */
#define RPC_CALLS_MAX 256U

/* And this many mutations on all together, since replicas share its slots. */
#define RPC_SLOTS 1024U
#define RPC_SEQUENCE_MAX ((1ULL << 48) - 1)

/* No client reaches this epoch but by RPC_FENCE. */
#define RPC_EPOCH_FENCED 0xffffffffU

/*
 * On each chain a file has this many words of 64 bits beside its bytes, all 0 at
 * first. Appends keep their end in one, which a truncation sets to 0 again.
 */
#define RPC_WORDS 4U
#define RPC_WORD_END 0U

/* The most files, inodes and blocks in one answer about a store's contents. */
#define RPC_LIST_MAX 64U
#define RPC_TOMBSTONES 4096U
#define RPC_VERIFY_BLOCKS (RPC_IO_MAX / RPC_BLOCK_SIZE)

/* What a running server can find wrong with its own files. */
#define RPC_DAMAGE_SUPER 1U /* the superblock is damaged or missing */
#define RPC_DAMAGE_JOURNAL 2U /* the journal is */
#define RPC_DAMAGE_DATA 4U /* the data file was removed or replaced */
#define RPC_DAMAGE_ALL 7U

#define RPC_RESPONSE 1U /* bit 0 of the type */

/* In the type of a mutation that one member of a chain passes to the next. */
#define RPC_RELAYED 0x10000U
#define RPC_INSISTED 0x20000U /* too: some member may have applied it */

/*
 * The xid of a response to RPC_PING that nobody sent. A server shows life with
 * it while it holds a client's input, and probes an idle client.
 */
#define RPC_XID_ALIVE (~0ULL)

enum rpc_type {
	RPC_ECHO = 2, /* only echo servers know these two */
	RPC_DISCARD = 4,
	RPC_HELLO = 0x100, /* must succeed before the others */
	RPC_PING = 0x102,
	RPC_READ = 0x104,
	RPC_WRITE = 0x106,
	RPC_FLUSH = 0x108,
	RPC_TRUNCATE = 0x10a,
	RPC_DELETE = 0x10c,
	RPC_USAGE = 0x10e,
	RPC_FILE_END = 0x110,
	RPC_PUNCH = 0x112,
	RPC_SEEK = 0x114,
	RPC_LIST = 0x116, /* these four address a store, not a chain */
	RPC_LIST_DELETED = 0x118,
	RPC_VERIFY = 0x11a,
	RPC_CHECK = 0x11c,
	RPC_FENCE = 0x11e,
	RPC_REPAIR = 0x120,
	RPC_ATOMIC = 0x122,
	RPC_MEASURE = 0x130,
	RPC_HEARTBEAT = 0x140, /* these are in cluster.h */
	RPC_TABLE = 0x142,
	RPC_CONFIRM = 0x144,
	RPC_STAMPS = 0x146,
	RPC_COPY = 0x148,
	RPC_MERGE = 0x14a,
	RPC_SLICE = 0x14c,
	RPC_CHALLENGE = 0x180, /* before the greeting: see auth.h */
	RPC_PROVE = 0x182,
};

enum rpc_status {
	RPC_OK = 0,
	RPC_E_INVALID = 1,
	RPC_E_UNKNOWN_TYPE = 2,
	RPC_E_VERSION = 3,
	RPC_E_NO_HELLO = 4,
	RPC_E_WRONG_CLUSTER = 5,
	RPC_E_WRONG_STORE = 6,
	RPC_E_STALE_CHAIN = 7, /* refresh the chain table and retry */
	RPC_E_STALE_GENERATION = 8, /* refresh the file and retry */
	RPC_E_STALE_EPOCH = 9, /* send it again with the current epoch */
	RPC_E_STALE_SEQUENCE = 10, /* not applied: take a new sequence */
	RPC_E_DELETED = 11,
	RPC_E_CHECKSUM = 12, /* the data received fails its CRCs */
	RPC_E_CORRUPT = 13, /* the data stored does, or is missing */
	RPC_E_NO_SPACE = 14,
	RPC_E_IO = 15,
	RPC_E_BUSY = 16, /* retry a little later */
	RPC_E_DENIED = 17, /* no proof of the secret, or a wrong one */
	RPC_E_FENCED = 18, /* for good */
	RPC_NR_STATUSES,
};

struct rpc_hdr {
	__le32 len; /* of the whole message */
	__le32 type;
	__le64 origin; /* the client's id: random, and never 0 */
	__le64 xid; /* both are copied into the response */
};

struct rpc_response {
	struct rpc_hdr hdr;
	__le32 status;
	/*
	 * From 1; raised whenever unflushed writes may have been lost. It is the
	 * chain's if the request names one, and otherwise the store's.
	 */
	__le32 loss_epoch;
};

/*
 * A store that belongs to no cluster yet joins the first that greets it. With zeros
 * for @cluster it is a visitor's: the store has no part, and only MEASURE follows.
 */
struct rpc_hello {
	struct rpc_hdr hdr;
	__le32 version;
	__le32 reserved;
	u8 cluster[RPC_UUID_SIZE];
	u8 meta[RPC_UUID_SIZE];
	u8 store[RPC_UUID_SIZE]; /* the one expected; zeros at first contact */
};

struct rpc_hello_response {
	struct rpc_response rsp;
	u8 store[RPC_UUID_SIZE];
	__le64 inode_high_water;
};

/*
 * A chunk, and the route that the client took to it. A server refuses any chain
 * version but its own, and a write whose generation is below the file's. All
 * that a request says of a file concerns its part on this chain.
 */
struct rpc_chunk {
	__le64 inode;
	__le64 generation;
	__le64 index;
	__le32 chain;
	__le32 chain_version;
};

/*
 * With the header's origin, this names a mutation. A retry repeats slot and
 * sequence, and is applied at most once; a slot's sequences rise, from 1. An
 * epoch fences all of that client's mutations from lower epochs.
 */
struct rpc_mutation {
	__le32 epoch;
	__le32 slot;
	__le64 sequence;
};

#define RPC_IO_CHECKSUM 1U /* a CRC per piece goes before the data */

struct rpc_range {
	__le32 offset; /* in the chunk */
	__le32 len; /* 1 to RPC_IO_MAX */
	__le32 flags;
	__le32 admitted; /* if relayed: the version under which the head took it */
};

/* As REPAIR, it says that this range failed its CRCs. The answer is bare. */
struct rpc_read {
	struct rpc_hdr hdr;
	struct rpc_chunk chunk;
	struct rpc_range range;
};

/* Then CRCs, if asked for, and @len bytes. The rest of the range is a hole. */
struct rpc_read_response {
	struct rpc_response rsp;
	__le32 len;
	__le32 flags; /* as in the request */
};

/* Then CRCs, if flagged, and the data. Without them it is stored unchecked. */
struct rpc_write {
	struct rpc_hdr hdr;
	struct rpc_chunk chunk;
	struct rpc_range range;
	struct rpc_mutation mutation;
};

/*
 * FLUSH makes the file's acknowledged writes stable. FILE_END asks where its
 * last byte on this chain is, and how many blocks. Neither uses the index.
 */
struct rpc_file {
	struct rpc_hdr hdr;
	struct rpc_chunk chunk;
};

/* The chain refuses all further mutations of @origin. Stable when answered. */
struct rpc_fence {
	struct rpc_hdr hdr;
	struct rpc_chunk chunk;
	__le64 origin;
};

struct rpc_position {
	__le64 index; /* of a chunk */
	__le32 offset;
	__le32 reserved;
};

struct rpc_file_end_response {
	struct rpc_response rsp;
	struct rpc_position end; /* behind the last byte; zeros without one */
	__le64 nr_blocks;
};

/*
 * TRUNCATE raises the file to @chunk.generation and drops all that this chain
 * has of it from @offset in chunk @chunk.index on. It does nothing, and
 * succeeds, if the file has reached that generation. DELETE drops all that the
 * members have of it, on any chain, and refuses the inode for good. Both are stable when they are answered.
 */
struct rpc_cut {
	struct rpc_hdr hdr;
	struct rpc_chunk chunk;
	struct rpc_mutation mutation;
	__le32 offset;
	__le32 admitted; /* as in struct rpc_range */
};

/* As TRUNCATE, but it drops only up to @end. Both offsets start a block. */
struct rpc_punch {
	struct rpc_cut cut;
	struct rpc_position end;
};

enum rpc_atomic_kind {
	RPC_ATOMIC_ADD = 1, /* max(word, @bound) + @operand, which may wrap */
	RPC_ATOMIC_SWAP = 2, /* @operand */
	RPC_ATOMIC_CAS = 3, /* @operand, if the word is @bound */
};

/*
 * Sets one of the file's words, and is judged and made stable as a write is. It
 * does not use the index. The answer to a relayed one is bare.
 */
struct rpc_atomic {
	struct rpc_hdr hdr;
	struct rpc_chunk chunk;
	struct rpc_mutation mutation;
	__le16 kind;
	__le16 word;
	__le32 admitted; /* as in struct rpc_range */
	__le64 operand;
	__le64 bound;
	__le64 old; /* if relayed: what the head found, which counts for all */
};

struct rpc_atomic_response {
	struct rpc_response rsp;
	__le64 old; /* the same for every repeat of the request */
};

/*
 * With @nr_stripes 0, finds the first block of the file on this chain, from the
 * one with @offset on. Otherwise it finds the first missing one in the chunks of
 * that stripe, or else says where to go on.
 */
struct rpc_seek {
	struct rpc_hdr hdr;
	struct rpc_chunk chunk;
	__le32 offset;
	__le16 chunk_shift;
	__le16 nr_stripes;
};

struct rpc_seek_response {
	struct rpc_response rsp;
	struct rpc_position position;
	__le32 found;
	__le32 reserved;
};

/* For LIST_DELETED, @first_inode is a multiple of RPC_TOMBSTONES. */
struct rpc_list {
	struct rpc_hdr hdr;
	__le64 first_inode;
	__le32 first_chain; /* of that inode */
	__le32 reserved;
};

/* A file's part on one chain. */
struct rpc_stored_file {
	__le64 inode;
	__le32 chain;
	__le32 reserved;
	__le64 generation;
	__le64 nr_blocks;
	__le64 nr_lost;
	struct rpc_position end;
};

struct rpc_list_response {
	struct rpc_response rsp;
	__le32 nr_files;
	__le32 done;
	struct rpc_stored_file files[RPC_LIST_MAX]; /* by inode, then chain */
};

struct rpc_list_deleted_response {
	struct rpc_response rsp;
	__le64 deleted[RPC_TOMBSTONES / 64]; /* a bit for each inode */
};

/* Reads the file's first blocks from @from on, and checks their CRCs. */
struct rpc_verify {
	struct rpc_hdr hdr;
	__le64 inode;
	__le32 chain;
	__le32 reserved;
	struct rpc_position from;
};

struct rpc_verify_response {
	struct rpc_response rsp;
	struct rpc_position start;
	struct rpc_position next;
	__le32 done;
	__le32 nr_checked;
	__le32 nr_unchecked;
	__le32 reserved;
	u8 damaged[RPC_VERIFY_BLOCKS /
		   8]; /* a bit for each block from @start */
};

/* Zeros at first; then @next and the loss epoch of the last response. */
struct rpc_check {
	struct rpc_hdr hdr;
	__le64 position;
	__le32 loss_epoch;
	__le32 reserved;
};

struct rpc_check_response {
	struct rpc_response rsp;
	__le64 next;
	__le32 done;
	__le32 damaged; /* RPC_DAMAGE_* */
	__le32 mended;
	__le32 reserved;
};

/* Moves bytes for no purpose but to time them. One of the two is 0. */
struct rpc_measure {
	struct rpc_hdr hdr;
	__le32 sent; /* so many follow, and are dropped */
	__le32 wanted; /* so many zeros follow the bare response */
};

/* The request, like a PING, is a bare header. */
struct rpc_usage_response {
	struct rpc_response rsp;
	__le64 total_bytes;
	__le64 free_bytes;
	__le64 used_bytes;
	/* Over all connections since the server started. */
	__le64 acks_out_of_order;
	__le64 frames_refused;
};

static_assert(sizeof(struct rpc_hdr) == 24);
static_assert(sizeof(struct rpc_response) == 32);
static_assert(sizeof(struct rpc_hello) == 80);
static_assert(sizeof(struct rpc_hello_response) == 56);
static_assert(sizeof(struct rpc_read) == 72);
static_assert(sizeof(struct rpc_read_response) == 40);
static_assert(sizeof(struct rpc_write) == 88);
static_assert(sizeof(struct rpc_file) == 56);
static_assert(sizeof(struct rpc_fence) == 64);
static_assert(sizeof(struct rpc_file_end_response) == 56);
static_assert(sizeof(struct rpc_cut) == 80);
static_assert(sizeof(struct rpc_punch) == 96);
static_assert(sizeof(struct rpc_atomic) == 104);
static_assert(sizeof(struct rpc_atomic_response) == 40);
static_assert(sizeof(struct rpc_seek) == 64);
static_assert(sizeof(struct rpc_seek_response) == 56);
static_assert(sizeof(struct rpc_list) == 40);
static_assert(sizeof(struct rpc_list_response) == 3624);
static_assert(sizeof(struct rpc_list_deleted_response) == 544);
static_assert(sizeof(struct rpc_verify) == 56);
static_assert(sizeof(struct rpc_verify_response) == 112);
static_assert(sizeof(struct rpc_check) == 40);
static_assert(sizeof(struct rpc_check_response) == 56);
static_assert(sizeof(struct rpc_measure) == 32);
static_assert(sizeof(struct rpc_usage_response) == 72);

#endif
