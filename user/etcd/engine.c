// SPDX-License-Identifier: GPL-2.0
/* Opening the store, and reading it. */
#include "user/etcd/engine.h"

#include <signal.h>
#include <stdio.h>

#include "user/etcd/store.h"
#include "user/util/log.h"

#define OPEN_TIMEOUT_MS 10000

/* Most ranges are left after a few records, and a dump reads millions. */
#define PAGE_FIRST 32
#define PAGE_GROWTH 4
#define PAGE_MAX 8192

int etcd_start_thread(pthread_t *thread, void *(*run)(void *), void *arg)
{
	sigset_t all, old;
	int ret;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	ret = -pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return ret;
}

static int etcd_get(struct kv *kv, const struct kv_key *key,
		    struct kv_value *value)
{
	struct etcd_store *store = to_store(kv);
	struct json_object *reply, *item;
	struct request request = {};
	int ret = commits_settle(store);

	*value = (struct kv_value){};
	if (ret)
		return ret;
	request_add(&request, "{");
	add_key(&request, store, "key", SPACE_RECORDS, key->bytes, key->len);
	request_add(&request, "}");
	ret = gateway_call(store->gateway, "kv/range", &request, &reply);
	if (ret)
		return ret;
	item = reply_item(reply, "kvs", 0);
	ret = item ? read_value(item, key, value) : -ENOENT;
	json_object_put(reply);
	if (!ret || ret == -ENOENT)
		memory_note(store->memory, key, value);
	return ret;
}

static bool etcd_recall(struct kv *kv, const struct kv_key *key,
			struct kv_value *value)
{
	return memory_recall(to_store(kv)->memory, key, value);
}

struct walk {
	struct etcd_store *store;
	u8 from[KV_KEY_MAX + 1];
	u32 from_len;
	const struct kv_key *to;
	u64 revision; /* of the snapshot; 0 before the first page */
	u32 limit;
	kv_visit_fn *visit;
	void *arg;
};

static int fetch_page(struct walk *walk, struct json_object **reply)
{
	struct request request = {};

	request_add(&request, "{");
	add_key(&request, walk->store, "key", SPACE_RECORDS, walk->from,
		walk->from_len);
	add_key(&request, walk->store, "range_end", SPACE_RECORDS,
		walk->to->bytes, walk->to->len);
	request_add(&request, "\"limit\":%u,\"revision\":\"%llu\"}",
		    walk->limit, walk->revision);
	return gateway_call(walk->store->gateway, "kv/range", &request, reply);
}

static int visit_item(struct walk *walk, struct json_object *item)
{
	struct kv_value value;
	struct kv_key key;
	int ret = read_key(walk->store, item, &key) ?:
			  read_value(item, &key, &value);

	if (ret)
		return ret;
	memcpy(walk->from, key.bytes, key.len);
	walk->from[key.len] = 0;
	walk->from_len = key.len + 1;
	memory_note(walk->store->memory, &key, &value);
	ret = walk->visit(walk->arg, &key, &value);
	free(value.data);
	return ret;
}

/* Returns 1 at the end. */
static int walk_page(struct walk *walk)
{
	struct json_object *reply;
	int ret = fetch_page(walk, &reply);
	size_t nr;

	if (ret == -EMSGSIZE && walk->limit > 1) {
		walk->limit = walk->limit / (PAGE_GROWTH * PAGE_GROWTH) ?: 1;
		return 0;
	}
	if (ret)
		return ret;
	if (!walk->revision)
		walk->revision = reply_number(reply_field(reply, "header"),
					      "revision");
	nr = reply_count(reply, "kvs");
	for (size_t i = 0; !ret && i < nr; i++)
		ret = visit_item(walk, reply_item(reply, "kvs", i));
	if (!ret && !reply_flag(reply, "more"))
		ret = 1;
	json_object_put(reply);
	walk->limit = min_t(u32, walk->limit * PAGE_GROWTH, PAGE_MAX);
	return ret ?: nr ? 0 : -EPROTO;
}

static int etcd_range(struct kv *kv, const struct kv_key *from,
		      const struct kv_key *to, kv_visit_fn *visit, void *arg)
{
	struct walk walk = {
		.store = to_store(kv),
		.from_len = from->len,
		.to = to,
		.limit = PAGE_FIRST,
		.visit = visit,
		.arg = arg,
	};
	int ret = commits_settle(walk.store);

	memcpy(walk.from, from->bytes, from->len);
	while (!ret)
		ret = walk_page(&walk);
	if (ret == ETCD_COMPACTED)
		log_error_ratelimited(
			"etcd has compacted a snapshot that we were still reading; try again, or have it keep more history (etcd_history)");
	return min_t(int, ret, 0);
}

/* etcd answers a commit when most of its members have it on disk. */
static int etcd_sync(struct kv *kv)
{
	return 0;
}

static void etcd_close(struct kv *kv)
{
	struct etcd_store *store = to_store(kv);

	if (store->history)
		history_stop(store);
	if (store->commits)
		commits_destroy(store);
	if (store->holds)
		etcd_holds_stop(store);
	if (store->memory)
		memory_destroy(store->memory);
	if (store->gateway)
		gateway_destroy(store->gateway);
	free(store);
}

static const struct kv_engine etcd_engine = {
	.get = etcd_get,
	.recall = etcd_recall,
	.range = etcd_range,
	.commit = etcd_commit,
	.sync = etcd_sync,
	.hold = etcd_hold,
	.release = etcd_release,
	.held = etcd_held,
	.others_hold = etcd_others_hold,
	.holds_fd = etcd_holds_fd,
	.close = etcd_close,
};

static int probe(struct etcd_store *store, struct error *err)
{
	struct kv_patience old = kv_limit_wait(OPEN_TIMEOUT_MS);
	struct request request = {};
	int ret;

	request_add(&request, "{");
	add_key(&request, store, "key", SPACE_COMPACTION, "", 0);
	request_add(&request, "}");
	ret = gateway_probe(store->gateway, "kv/range", &request, err);
	kv_set_patience(old);
	return ret;
}

static int start(struct etcd_store *store, const struct config *config,
		 struct error *err)
{
	int ret = -ENOMEM;

	store->memory = memory_create();
	store->commits = commits_create();
	if (store->memory && store->commits)
		ret = etcd_holds_start(store, config->mount.lease_ms);
	if (!ret && config->etcd.history_ms)
		ret = history_start(store, config->etcd.history_ms);
	return ret ? error_sys(err, ret, "starting") : 0;
}

int kv_etcd_open(const struct config *config, struct kv **kv, struct error *err)
{
	struct etcd_store *store = calloc(1, sizeof(*store));
	int ret;

	if (!store)
		return error_sys(err, -ENOMEM, "%s", config->meta);
	store->kv.engine = &etcd_engine;
	snprintf(store->prefix, sizeof(store->prefix), "/riofs/%s/",
		 config->etcd.name);
	arc4random_buf(&store->session, sizeof(store->session));
	store->session >>= 1;
	ret = gateway_create(&config->etcd, &store->kv.silent, &store->gateway,
			     err);
	ret = ret ?: probe(store, err);
	ret = ret ?: start(store, config, err);
	if (ret) {
		etcd_close(&store->kv);
		return error_prefix(err, ret, "%s", config->meta);
	}
	*kv = &store->kv;
	return 0;
}
