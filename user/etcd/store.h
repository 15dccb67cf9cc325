/* SPDX-License-Identifier: GPL-2.0 */
/* Private to user/etcd: what the parts of the engine share. */
#ifndef USER_ETCD_STORE_H
#define USER_ETCD_STORE_H

#include "user/etcd/lease.h"
#include "user/meta/kv.h"

#define ETCD_TXN_OPS_MAX 128

/* Every key is "/riofs/NAME/", one of these, and the rest. */
enum space {
	SPACE_COMPACTION = 'c',
	SPACE_HOLDS = 'h', /* number, session, serial */
	SPACE_MARKERS = 'o', /* session, slot */
	SPACE_RECORDS = 'r', /* a kv_key */
};

#define PREFIX_SIZE (sizeof("/riofs//") + CONFIG_ETCD_NAME_MAX)

struct etcd_store {
	struct kv kv;
	struct gateway *gateway;
	char prefix[PREFIX_SIZE];
	u64 session; /* random: tells this process's keys from others' */
	struct etcd_memory *memory;
	struct etcd_commits *commits;
	struct etcd_holds *holds;
	struct etcd_history *history;
};

static inline struct etcd_store *to_store(struct kv *kv)
{
	return container_of(kv, struct etcd_store, kv);
}

/* record.c. @len is at most KV_KEY_MAX + 1. */
void add_key(struct request *request, const struct etcd_store *store,
	     const char *field, enum space space, const void *rest, size_t len);

/* The fields "key" and "value" of a put. */
void add_record(struct request *request, const struct etcd_store *store,
		const struct kv_op *op);

/* These read an item of "kvs". The caller frees @value->data. */
int read_key(const struct etcd_store *store, struct json_object *item,
	     struct kv_key *key);
int read_value(struct json_object *item, const struct kv_key *key,
	       struct kv_value *value);

/* memory.c: some small records as last seen; revision 0 for an absent one. */
struct etcd_memory *memory_create(void);
void memory_destroy(struct etcd_memory *memory);
void memory_note(struct etcd_memory *memory, const struct kv_key *key,
		 const struct kv_value *value);
void memory_forget(struct etcd_memory *memory, const struct kv_key *key);
bool memory_recall(struct etcd_memory *memory, const struct kv_key *key,
		   struct kv_value *value);

/* commit.c */
struct etcd_commits *commits_create(void);
void commits_destroy(struct etcd_store *store);
int etcd_commit(struct kv *kv, const struct kv_op *ops, u32 nr);

/* Returns once no commit that was given up can still be made. */
int commits_settle(struct etcd_store *store);

/* holds.c. The first starts a thread, which the second stops. */
int etcd_holds_start(struct etcd_store *store, u32 lease_ms);
void etcd_holds_stop(struct etcd_store *store);
int etcd_hold(struct kv *kv, u64 id);
void etcd_release(struct kv *kv, u64 id);
bool etcd_held(struct kv *kv, u64 id);
int etcd_others_hold(struct kv *kv, u64 id);
int etcd_holds_fd(struct kv *kv);

/* A process that has had holds makes no change while they may have lapsed. */
int etcd_await_holds(struct etcd_store *store);

/* The file behind holds_fd() has a copy of each, for the process's heir. */
enum kept_lease {
	LEASE_OF_HOLDS,
	LEASE_OF_MARKERS,
};

int kept_lease_write(int fd, enum kept_lease which, const struct lease *lease);

/* history.c: a thread that compacts. */
int history_start(struct etcd_store *store, u32 keep_ms);
void history_stop(struct etcd_store *store);

/* engine.c: starts a thread with all signals blocked. */
int etcd_start_thread(pthread_t *thread, void *(*run)(void *), void *arg);

#endif
