/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Private to user/meta: the keys and records that docs/metadata.md lists.
 * Numbers are big-endian in keys, so that they sort, and little-endian in
 * records. The cluster record's version covers them all.
 */
#ifndef USER_META_RECORDS_H
#define USER_META_RECORDS_H

#include <pthread.h>

#include "user/meta/kv.h"
#include "user/meta/meta.h"

#define META_FORMAT_VERSION 1
/* The bits above tell the kinds of hold apart. */
#define META_INO_MAX (1ULL << 61)

#define MOUNTS_HOLD (1ULL << 61)
#define SCRATCH_HOLD (MOUNTS_HOLD | 2)

/* The entries "." and ".." have the cookies 1 and 2. */
#define META_FIRST_COOKIE 3

/* Twice the threads of a mount, so a successor can spare the latest receipts. */
#define RECEIPT_SLOTS 512

/* A key's first byte. */
enum record_kind {
	RECORD_CLUSTER = 'C',
	RECORD_TABLE = 'H',
	RECORD_LOCK = 'L', /* of a repair or a load */
	RECORD_MANAGER = 'M', /* who is elected; no part of a dump */
	RECORD_NEXT_INO = 'N',
	RECORD_MOVES = 'R', /* rewritten whenever a directory changes parent */
	RECORD_TABLE_VERSION = 'S',
	RECORD_UNSETTLED = 'U', /* loaded, and not yet fitted to the chunks */
	RECORD_XATTRS = 'a', /* inode */
	RECORD_ENTRY = 'd', /* directory, name */
	RECORD_EXPELLED = 'f', /* mount */
	RECORD_INODE = 'i', /* inode */
	RECORD_LOCKS = 'k', /* inode; in the scratch store */
	RECORD_LISTING = 'l', /* directory, inverted cookie */
	RECORD_MOUNT = 'm', /* mount */
	RECORD_ORPHAN = 'o', /* inode */
	RECORD_RECEIPT = 'q', /* mount, slot */
	RECORD_TARGET = 't', /* inode */
	RECORD_CLAIM = 'w', /* mount, inode */
	RECORD_CUT = 'x', /* inode */
};

struct cluster_record {
	__le32 version;
	__le32 nr_chains;
	u8 uuid[META_UUID_SIZE];
	u8 meta_uuid[META_UUID_SIZE];
};

struct receipt_record {
	__le64 operation;
	__le64 ino; /* that it made, or 0 */
};

struct mount_record {
	__le64 origin;
	__le32 flags;
	__le32 reserved;
};

struct meta {
	struct kv *kv;
	char *path;
	bool leased; /* holds can lapse while their process lives */
	struct kv *_Atomic scratch; /* or NULL; set under @lock */
	struct meta_cluster cluster;
	u32 chunk_shift;
	u32 nr_stripes;
	u64 mount; /* or 0 */
	atomic_ullong origin;
	atomic_bool has_locked; /* and the roll says so */
	/* An earlier process's. */
	struct receipt_record inherited[RECEIPT_SLOTS];

	pthread_mutex_t slots_lock;
	bool slot_taken[RECEIPT_SLOTS];

	pthread_mutex_t lock; /* for the rest */
	u64 next_ino; /* numbers up to @end_ino are reserved for us */
	u64 end_ino;
	u32 next_chain;
};

/* Returns @key, made of @kind and @ino. */
struct kv_key *key_of_inode(struct kv_key *key, enum record_kind kind, u64 ino);

/* For a call's arguments: the key lives until the enclosing block ends. */
#define SOLE_KEY(kind) (&(struct kv_key){ 1, { kind } })
#define INODE_KEY(kind, ino) key_of_inode(&(struct kv_key){}, kind, ino)

int key_to_inode(const struct kv_key *key, u64 *ino);

/* The same for keys of two numbers. */
struct kv_key *key_of_pair(struct kv_key *key, enum record_kind kind, u64 first,
			   u64 second);
#define PAIR_KEY(kind, first, second) \
	key_of_pair(&(struct kv_key){}, kind, first, second)

int key_to_pair(const struct kv_key *key, u64 *first, u64 *second);

int inode_get(struct meta *meta, struct kv_txn *txn, u64 ino,
	      struct meta_inode *inode);
void inode_put(struct kv_txn *txn, const struct meta_inode *inode);

/* An entry is stored twice: by name for lookups, and by cookie for listings. */
int entry_get(struct kv_txn *txn, u64 dir, const char *name,
	      struct meta_entry *entry);
void entry_put(struct kv_txn *txn, u64 dir, const struct meta_entry *entry);
void entry_delete(struct kv_txn *txn, u64 dir, const struct meta_entry *entry);
int inode_decode(const struct kv_value *value, u64 ino,
		 struct meta_inode *inode);
int entry_decode(const struct kv_value *value, struct meta_entry *entry);
void listing_key(struct kv_key *key, u64 dir, u64 cookie);

/* Whether records of @kind tell of one store and its mounts, not of the cluster. */
bool record_is_transient(u8 kind);

/* For kv.readmit, with a struct meta. */
int roll_readmit(void *meta);

/* For a repair: those that are still on the roll may only be cut off. */
void roll_expel_all(struct meta *meta);

/* Before this mount takes a lock. */
int roll_note_locking(struct meta *meta);

void claim_put(struct meta *meta, struct kv_txn *txn, u64 ino);

/*
 * kv_transact() with a receipt, which also keeps *@ino unless that is NULL. If
 * the receipt is there already, this restores *@ino and returns -EALREADY.
 */
int transact_once(struct meta *meta, int (*body)(struct kv_txn *txn, void *arg),
		  void *arg, u64 *ino);

/* Gives a new inode its number and, if @inode->mode asks for one, a layout. */
int inode_allocate(struct meta *meta, struct meta_inode *inode);

#endif
