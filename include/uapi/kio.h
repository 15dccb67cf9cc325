/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * /dev/kio: how a mount daemon drives the in-kernel I/O client.
 *
 * Opening it and every ioctl need CAP_SYS_ADMIN. One descriptor serves one
 * mount: KIO_IOC_ATTACH, KIO_IOC_SET_KEYS if there is a secret,
 * KIO_IOC_SET_TABLE, then all but the first from any thread.
 * Unknown flags and non-zero reserved fields give EINVAL. An ioctl on an inode
 * that the kernel does not hold gives ENOENT.
 */
#ifndef _UAPI_KIO_H
#define _UAPI_KIO_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define KIO_DEVICE "/dev/kio"
#define KIO_API_VERSION 3

#define KIO_UUID_SIZE 16
#define KIO_STRIPES_MAX 64
#define KIO_MEMBERS_MAX 6
#define KIO_STORES_SEEN_MAX 16384
#define KIO_KEYS_MAX 4
#define KIO_KEY_SIZE 32
#define KIO_CONNECTIONS_MAX 16
#define KIO_PATHS_MAX 8
#define KIO_TIMEOUT_MIN_MS 100
#define KIO_TIMEOUT_MAX_MS 86400000

#define KIO_ATTACH_CHECKSUM 0x1
#define KIO_ATTACH_HEDGE 0x2 /* send a late read to a second replica too */
#define KIO_ATTACH_LOCAL 0x4 /* shared memory to a server on this host */
#define KIO_ATTACH_LOCAL_APPEND 0x8 /* append at our own size */
#define KIO_ATTACH_ALL 0xf

/* Another @version gives EPROTONOSUPPORT; a second attach gives EBUSY. */
struct kio_attach {
	__u32 version;
	__u32 flags;
	__u32 rpc_timeout_ms;
	__u32 timeout_ms;
	__u8 cluster[KIO_UUID_SIZE];
	__u8 meta[KIO_UUID_SIZE];
	__u32 peer_timeout_ms; /* to find a stopped server; 0 means 15 s */
	/* The terms to offer, as in docs/wire-v2.md; all 0 for the default. */
	__u8 wire_version;
	__u8 wire_slots;
	__u16 wire_depth;
	__u32 wire_features;
	__u32 wire_frame;
	__u32 wire_medium_max;
	__u32 connections; /* to each server; 0 goes by the number of CPUs */
	__u32 idle_timeout_ms; /* until an unused one closes; 0 means never */
	/* As in struct rio_fabric; each is 0 for its default. */
	__u8 tos;
	__u8 ack_exponent;
	__u8 tries;
	__u8 rnr_tries;
	/* Names this client to the servers. Not 0, and never used before. */
	__aligned_u64 origin;
};

struct kio_key {
	__u32 id; /* not 0 */
	__u8 secret[KIO_KEY_SIZE];
};

/*
 * The preferred key first, and zeros behind the last. Connections that were not
 * proved with one of them are made anew. No ioctl gives a key back.
 */
struct kio_keys {
	__u32 nr_keys;
	__u32 reserved;
	struct kio_key keys[KIO_KEYS_MAX];
};

struct kio_address {
	__u16 family; /* AF_INET or AF_INET6; or 0 for none */
	__u16 port; /* in host order */
	__u32 scope_id;
	__u8 ip[16]; /* an IPv4 address is the first four bytes */
};

/* One that cannot be reached has no address, and only then a uuid of zeros. */
struct kio_store {
	__u8 uuid[KIO_UUID_SIZE];
	struct kio_address address;
};

/* A store that has some of these is reached by them, at most KIO_PATHS_MAX. */
struct kio_path {
	__u32 store; /* its index; paths are sorted by this */
	__u32 reserved;
	struct kio_address local; /* with none, routing chooses */
	struct kio_address remote;
};

struct kio_chain {
	__u32 version;
	__u32 nr_members; /* those that serve: at least one */
	__u32 members[KIO_MEMBERS_MAX]; /* indexes of stores, the head first */
};

/*
 * A later table may not have fewer chains. A mount's tables together may name
 * KIO_STORES_SEEN_MAX stores; more give E2BIG.
 */
struct kio_table {
	__u32 nr_stores;
	__u32 nr_chains;
	__aligned_u64 stores; /* struct kio_store[] */
	__aligned_u64 chains; /* struct kio_chain[], indexed by chain id */
	__u32 nr_paths;
	__u32 reserved;
	__aligned_u64 paths; /* struct kio_path[] */
};

/* Another mount may have written: drop the clean pages. */
#define KIO_REFRESH_INVALIDATE 0x1
/*
 * Only let refused writes go on with the new generation, and wait for nothing.
 * A refresh without this flag has to follow, or to be under way.
 */
#define KIO_REFRESH_NOWAIT 0x2

/*
 * What the metadata says of a file now. The size never falls below this
 * mount's own writes since the last truncate, and an older generation is
 * ignored. So it may race with writes and with itself; only KIO_IOC_CUT shrinks
 * a file within a generation.
 */
struct kio_refresh {
	__u64 inode;
	__u64 generation;
	__u64 size;
	__u32 flags;
	__u32 punches; /* the latest generations that no truncate has begun */
};

/*
 * Returns a descriptor to register as the passthrough backing file; it can be
 * closed after that. An inode that is still cached is refreshed.
 */
struct kio_open {
	struct kio_refresh file;
	__u32 chunk_shift;
	__u32 nr_stripes;
	__u32 chains[KIO_STRIPES_MAX];
};

/*
 * The first half of a truncate: set the size, drop the pages behind it and
 * wait for all writes under way. The daemon then cuts the chunks, and
 * refreshes the file with its new generation.
 */
struct kio_cut {
	__u64 inode;
	__u64 size;
};

/*
 * The first half of punching a hole: drop the range's pages, and hold its I/O
 * back until a refresh takes the file beyond @generation.
 */
struct kio_punch {
	__u64 inode;
	__u64 generation;
	__u64 start;
	__u64 end;
};

#define KIO_STAT_WRITEBACK 0x1 /* first send dirty pages, as close does */
#define KIO_STAT_FLUSH 0x2 /* that, and make them stable, as fsync does */

/* A failed write is reported once, by the next call with either flag. */
struct kio_stat {
	__u64 inode;
	__u32 flags;
	/* The rest is output. */
	__s32 error; /* of the writeback or flush: 0 or a negative errno */
	__u64 generation;
	__u64 size; /* for stat(2): it includes dirty pages */
	__u64 written_end; /* to commit: acknowledged, since a truncate */
	__u64 writes; /* rises with every acknowledged write */
	__s64 mtime_ns; /* of the last write through this mount, or 0 */
	__u64 written_blocks; /* rises by the blocks that each of those touches */
	__u64 dirty_blocks; /* no more than these have yet to be written */
	__u32 mapped; /* 1 while some process has the file mapped */
	__u32 reserved;
};

enum kio_upcall_type {
	/* O_SYNC or msync: commit the size, then KIO_IOC_UPCALL_DONE. */
	KIO_UPCALL_COMMIT = 1,
	/* These two are hints, repeated while they apply, and need no reply. */
	KIO_UPCALL_REFRESH_FILE = 2,
	KIO_UPCALL_REFRESH_TABLE = 3,
};

/* The device polls readable while one waits; otherwise NEXT gives EAGAIN. */
struct kio_upcall {
	__u64 id;
	__u64 inode;
	__u32 type;
	__s32 error; /* DONE: 0 or a negative errno */
};

struct kio_counter {
	char name[40];
	__u64 value;
};

/* Fills at most @nr counters, and sets @nr to how many there are. */
struct kio_counters {
	__u32 nr;
	__u32 reserved;
	__aligned_u64 counters; /* struct kio_counter[] */
};

enum kio_meter_op {
	KIO_METER_READ,
	KIO_METER_WRITE,
	KIO_METER_FLUSH,
	KIO_METER_OTHER,
};

#define KIO_METER_OPS 4
#define KIO_METER_BUCKETS 49

/* Requests that have succeeded. docs/monitoring.md has the buckets' bounds. */
struct kio_meter {
	__aligned_u64 bytes;
	__u64 total_ns;
	__u64 buckets[KIO_METER_BUCKETS];
};

#define KIO_WORK_SEND 1
#define KIO_WORK_READ 2
#define KIO_WORK_WRITE 3
#define KIO_WORK_KEY 4 /* a registration or an invalidation */

/* What the connections on one path have under way. */
struct kio_load {
	__u32 nr_conns;
	__u32 nr_local; /* of those: through shared memory */
	__u32 credits; /* of the one that has the fewest */
	__u32 queued; /* messages that wait for a credit, a slot or a key */
	__u32 acks_pending; /* acks that we owe, and loans to return */
	__u32 acks_awaited; /* the same, owed to us */
	__u32 oldest_work; /* the kind of the oldest work request, or 0 */
	__u32 oldest_work_ms;
};

/*
 * A server has the highest that any connection to it has. But of the first two,
 * it has that of the connection that was greeted or failed last.
 */
enum kio_server_state {
	KIO_SERVER_IDLE,
	KIO_SERVER_DOWN, /* the last one failed */
	KIO_SERVER_CONNECTING, /* requests wait for one */
	KIO_SERVER_UP,
	KIO_SERVER_SILENT, /* requests wait, and no frame comes */
};

/* One path to a server that the mount has used. */
struct kio_sample {
	struct kio_address
		server; /* none if it or the path has left the table */
	struct kio_address local; /* as in struct kio_path */
	struct kio_address remote;
	__u32 path; /* from 0 for each server */
	/* These four are the whole server's, and 0 but on its path 0. */
	__u32 state;
	__u32 requests; /* under way, or in line */
	__u32 oldest_request_ms;
	__u64 outcome_ns; /* the last greeting or failure; CLOCK_MONOTONIC */
	struct kio_load load;
	struct kio_meter meters[KIO_METER_OPS];
};

/* Fills at most @nr samples, and sets @nr to how many there are. */
struct kio_samples {
	__u32 nr;
	__u32 reserved;
	__aligned_u64 samples; /* struct kio_sample[] */
};

#define KIO_IOC_MAGIC 0xbb

#define KIO_IOC_ATTACH _IOW(KIO_IOC_MAGIC, 0x40, struct kio_attach)
#define KIO_IOC_SET_TABLE _IOW(KIO_IOC_MAGIC, 0x41, struct kio_table)
#define KIO_IOC_OPEN _IOW(KIO_IOC_MAGIC, 0x42, struct kio_open)
#define KIO_IOC_REFRESH _IOW(KIO_IOC_MAGIC, 0x43, struct kio_refresh)
#define KIO_IOC_CUT _IOW(KIO_IOC_MAGIC, 0x44, struct kio_cut)
#define KIO_IOC_STAT _IOWR(KIO_IOC_MAGIC, 0x45, struct kio_stat)
#define KIO_IOC_UPCALL_NEXT _IOR(KIO_IOC_MAGIC, 0x46, struct kio_upcall)
#define KIO_IOC_UPCALL_DONE _IOW(KIO_IOC_MAGIC, 0x47, struct kio_upcall)
#define KIO_IOC_COUNTERS _IOWR(KIO_IOC_MAGIC, 0x48, struct kio_counters)
#define KIO_IOC_PUNCH _IOW(KIO_IOC_MAGIC, 0x49, struct kio_punch)
/* For a daemon that takes over: upcalls without an answer come again. */
#define KIO_IOC_UPCALL_RESEND _IO(KIO_IOC_MAGIC, 0x4a)
#define KIO_IOC_SET_KEYS _IOW(KIO_IOC_MAGIC, 0x4b, struct kio_keys)
#define KIO_IOC_SAMPLE _IOWR(KIO_IOC_MAGIC, 0x4c, struct kio_samples)
/* For a daemon that takes over: all meters start at 0 again. */
#define KIO_IOC_SAMPLE_RESET _IO(KIO_IOC_MAGIC, 0x4d)

#endif
