/* SPDX-License-Identifier: GPL-2.0 */
/* The RPCs of the manager, and those between servers. See docs/rpc.md. */
#ifndef PROTO_RPC_CLUSTER_H
#define PROTO_RPC_CLUSTER_H

#include "proto/rpc/wire.h"

#define RPC_REPORTS_MAX 256U
#define RPC_STAMPS_MAX 256U
#define RPC_SLICE_PAGE 4096U
#define RPC_MERGE_MAX 8192U

/* Replicas are compared and copied in spans: the aligned MiBs of a chunk. */
#define RPC_SPAN_BLOCKS (RPC_IO_MAX / RPC_BLOCK_SIZE)

#define RPC_HEARTBEAT_REVOKE 1U /* give the lease up */

/* The lease counts only if the server has @table_version, or a later one. */
struct rpc_heartbeat {
	struct rpc_hdr hdr;
	__le64 table_version;
	__le64 lease_stamp; /* from an answer of @incarnation; 0 grants nothing */
	__le64 incarnation;
	__le64 resync_rate; /* in bytes per second; 0 changes nothing */
	__le32 flags;
	__le32 reserved;
};

/* Each is repeated for as long as it holds. */
enum rpc_report_kind {
	RPC_REPORT_SYNCED = 1, /* the chain's first syncing member is */
	RPC_REPORT_FAULTY = 2, /* evict the sender from the chain */
	RPC_REPORT_UNREACHABLE = 3, /* the sender cannot reach a store */
};

struct rpc_report {
	__le16 kind;
	__le16 subject; /* a chain, or a store's index */
	__le32 version; /* of the chain */
};

struct rpc_heartbeat_response {
	struct rpc_response rsp;
	__le64 incarnation; /* random, never 0: this run of the server */
	__le64 table_version; /* 0 without a table */
	__le64 stamp; /* the server's clock */
	__le64 total_bytes;
	__le64 free_bytes;
	__le64 used_bytes;
	__le64 copied_bytes; /* to other members, in this run */
	__le64 mended_blocks; /* from other members, in this run */
	__le32 dropping; /* it still has data of chains that it has left */
	__le32 nr_reports;
	struct rpc_report reports[RPC_REPORTS_MAX];
};

/*
 * Then @len bytes, at most RPC_IO_MAX: the server's slice of the table, as in
 * user/chains/table.h. It is stable when answered. One that is older than the
 * server's gives RPC_E_STALE_CHAIN.
 */
struct rpc_table {
	struct rpc_hdr hdr;
	__le32 len;
	__le32 reserved;
};

/* Reads the server's slice back. Its CRC shows a change between two pages. */
struct rpc_slice {
	struct rpc_hdr hdr;
	__le32 offset;
	__le32 reserved;
};

struct rpc_slice_response {
	struct rpc_response rsp;
	__le32 len; /* of all of it; 0 without one */
	__le32 reserved;
	u8 bytes[RPC_SLICE_PAGE]; /* from @offset on, then zeros */
};

/*
 * What a store has of a chain sorts by inode and then by item. Item 0 is the
 * file: its generation and its words. Span s of chunk c is item 1 + 64 c + s.
 */
struct rpc_stamp {
	__le64 inode;
	__le64 item;
	__le64 stamp;
};

/* In a file's stamp, if a word is not 0. Otherwise that is its generation. */
#define RPC_STAMP_WORDS (1ULL << 63)

/* Lists from @chunk.inode and @item on. */
struct rpc_stamps {
	struct rpc_hdr hdr;
	struct rpc_chunk chunk;
	__le64 item;
};

struct rpc_stamps_response {
	struct rpc_response rsp;
	__le32 nr_stamps; /* fewer than the most: these are the last */
	__le32 reserved;
	struct rpc_stamp stamps[RPC_STAMPS_MAX];
};

enum rpc_block_state {
	RPC_BLOCK_HOLE = 0,
	RPC_BLOCK_UNCHECKED = 1,
	RPC_BLOCK_CHECKED = 2,
	RPC_BLOCK_LOST = 3,
};

struct rpc_block {
	__le32 crc; /* of all RPC_BLOCK_SIZE bytes, whatever @len is */
	__le16 len;
	__le16 state;
};

/*
 * Replaces an item. Its data are @nr_blocks of struct rpc_block, and @len bytes:
 * the checked and unchecked ones, whole. The source is the mutation's client.
 */
struct rpc_copy {
	struct rpc_hdr hdr;
	struct rpc_chunk chunk;
	struct rpc_mutation mutation;
	__le64 item;
	__le64 stamp;
	__le32 nr_blocks;
	__le32 len;
	__le64 words[RPC_WORDS]; /* of item 0 */
};

/* With @origin 0, @value has a bit for each deleted inode from @key on. */
struct rpc_fact {
	__le64 origin;
	__le32 epoch;
	__le32 reserved;
	__le64 key; /* a slot */
	__le64 value; /* its last sequence, if that was on this chain; or 0 */
	__le64 result; /* the answer to that, if it was an ATOMIC; or 0 */
};

/* Then, as data, @nr_facts of struct rpc_fact. With none, it is a flush. */
struct rpc_merge {
	struct rpc_hdr hdr;
	struct rpc_chunk chunk;
	__le32 nr_facts;
	__le32 reserved;
};

static_assert(sizeof(struct rpc_heartbeat) == 64);
static_assert(sizeof(struct rpc_heartbeat_response) == 2152);
static_assert(sizeof(struct rpc_table) == 32);
static_assert(sizeof(struct rpc_slice) == 32);
static_assert(sizeof(struct rpc_slice_response) == 4136);
static_assert(sizeof(struct rpc_stamps) == 64);
static_assert(sizeof(struct rpc_stamps_response) == 6184);
static_assert(sizeof(struct rpc_copy) == 128);
static_assert(sizeof(struct rpc_fact) == 40);
static_assert(sizeof(struct rpc_merge) == 64);

#endif
