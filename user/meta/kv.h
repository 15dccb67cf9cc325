/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The key-value store under the metadata: ordered keys, a revision per key, and
 * optimistic transactions. It asks no more of an engine than etcd offers.
 *
 * Any thread may call anything. Damage gives -EUCLEAN, and a record from a newer
 * riofs -EPROTONOSUPPORT.
 */
#ifndef USER_META_KV_H
#define USER_META_KV_H

#include <pthread.h>
#include <stdatomic.h>

#include "proto/base.h"
#include "user/util/error.h"

#define KV_KEY_MAX 272
#define KV_VALUE_MAX (1U << 20)
/* etcd takes 128 operations and 1.5 MiB, and its engine needs some of both. */
#define KV_TXN_OPS_MAX 127
#define KV_TXN_BYTES_MAX (22U << 16) /* of values */

struct kv_key {
	u32 len;
	u8 bytes[KV_KEY_MAX];
};

static inline bool kv_key_equal(const struct kv_key *a, const struct kv_key *b)
{
	return a->len == b->len && !memcmp(a->bytes, b->bytes, a->len);
}

struct kv_value {
	void *data;
	size_t len;
	u64 revision; /* changes with every put; 0 if the key is absent */
};

enum kv_op_type {
	KV_COMPARE, /* the key must still have @value.revision */
	KV_PUT,
	KV_DELETE,
};

struct kv_op {
	enum kv_op_type type;
	struct kv_key key;
	struct kv_value value;
};

/* Returns 0 to go on, 1 to stop, or an error. It must not call the store. */
typedef int kv_visit_fn(void *arg, const struct kv_key *key,
			const struct kv_value *value);

struct config;
struct kv;

struct kv_engine {
	/* The caller frees @value->data. -ENOENT if the key is absent. */
	int (*get)(struct kv *kv, const struct kv_key *key,
		   struct kv_value *value);
	/* Optional: as get() last saw it, which may be long ago, if it knows. */
	bool (*recall)(struct kv *kv, const struct kv_key *key,
		       struct kv_value *value);
	/* Visits one snapshot's keys in order, from @from to before @to. */
	int (*range)(struct kv *kv, const struct kv_key *from,
		     const struct kv_key *to, kv_visit_fn *visit, void *arg);
	/*
	 * Applies all of @ops, or none: -EAGAIN if a comparison fails. The
	 * comparisons see the state before the commit. A power cut may undo the
	 * latest commits, whole, until sync() has returned. On a full disk one
	 * that adds much gives -ENOSPC, so that those that delete can go on.
	 */
	int (*commit)(struct kv *kv, const struct kv_op *ops, u32 nr);
	/* Makes all commits so far stable, also those of other processes. */
	int (*sync)(struct kv *kv);
	/*
	 * A hold marks a number below 2^63 as in use, for every user of the
	 * store to see. Holds nest, and end with their process, or in etcd a
	 * lease later. Others may see a release late; in doubt, one is held.
	 */
	int (*hold)(struct kv *kv, u64 id);
	void (*release)(struct kv *kv, u64 id);
	bool (*held)(struct kv *kv, u64 id);
	/* With leases: whether the store has another's now. 1, 0 or an error. */
	int (*others_hold)(struct kv *kv, u64 id);
	/* For kv_keep_holds(). */
	int (*holds_fd)(struct kv *kv);
	void (*close)(struct kv *kv);
};

struct kv {
	const struct kv_engine *engine;
	atomic_bool silent; /* the store has stopped answering */
	/* How often our holds have lapsed, with their lease, and been put back. */
	atomic_uint lapses;
	/*
	 * Optional, and set before the first hold. Runs once lapsed holds are
	 * back, until it returns 0; others' holds and changes wait for that.
	 */
	int (*readmit)(void *arg);
	void *readmit_arg;
	atomic_bool fragile; /* the next lapse freezes it */
	atomic_bool frozen; /* every change gives -EIO */
};

/* The store that @config names. Only a file needs @create. Not across a fork. */
int kv_open(const struct config *config, bool create, struct kv **kv,
	    struct error *err);

/*
 * @fd is a copy of holds_fd() of a process that has died. After the first call,
 * its holds last as long as this process has @fd. The second lets them end with
 * the last copy, and not a lease later.
 */
int kv_keep_holds(const struct config *config, int fd);
void kv_end_holds(const struct config *config, int fd);

/* With the same @fd: no commit of that process is made after this. */
int kv_end_commits(const struct config *config, int fd);

/* For engines. The first applies the limits above. */
int kv_check_commit(const struct kv *kv, const struct kv_op *ops, u32 nr);
bool kv_has_changes(const struct kv_op *ops, u32 nr);
void kv_note_lapse(struct kv *kv);

/* What the files of a store have behind its path. */
#define KV_FILE_SUFFIXES "", "-lock", "-holds", "-scratch", "-scratch-lock"

/* A process opens one file at most once at a time, and not across a fork. */
int kv_lmdb_open(const char *path, bool create, struct kv **kv,
		 struct error *err);

/* The same, but never flushed, and without holds. A power cut may tear it. */
int kv_lmdb_open_scratch(const char *path, struct kv **kv, struct error *err);

/*
 * How long this thread's calls wait for a store that does not answer. Without a
 * limit they wait for ever. A commit that was given up may have been made, or
 * be made before this process's next call on the store is answered; never later.
 * LMDB always answers.
 */
struct kv_patience {
	u64 deadline_ms; /* of clock_now_ms(), or 0; then -ETIMEDOUT */
	/* Or NULL. Asked about once a second of waiting; true gives -EINTR. */
	bool (*cancelled)(void *arg);
	void *arg;
};

/* Returns the thread's patience so far, for the caller to restore. */
struct kv_patience kv_set_patience(struct kv_patience patience);

/* The same, but it only brings the deadline forward. */
struct kv_patience kv_limit_wait(u32 ms);

/* For whoever has waited: returns 0 to wait on, or one of those errors. */
int kv_check_patience(void);

/* For a mutex that others hold while they wait for the store. */
int kv_lock_patiently(pthread_mutex_t *mutex);

/* What is left until the deadline, or @most_ms if that is less. */
u32 kv_patience_ms(u32 most_ms);

struct kv_txn;

/*
 * Runs @body and commits what it put and deleted, unless it returns an error.
 * Either result stands only if nothing that it got has changed; otherwise @body
 * runs again. -EBUSY if others keep winning, -E2BIG past a limit above.
 */
int kv_transact(struct kv *kv, int (*body)(struct kv_txn *txn, void *arg),
		void *arg);

/* Does not see @txn's own changes. The value is @txn's to free. */
int kv_txn_get(struct kv_txn *txn, const struct kv_key *key,
	       struct kv_value *value);

/* The last change to a key counts. A failure here fails the transaction. */
void kv_txn_put(struct kv_txn *txn, const struct kv_key *key, const void *data,
		size_t len);
void kv_txn_delete(struct kv_txn *txn, const struct kv_key *key);

#endif
