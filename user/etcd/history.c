// SPDX-License-Identifier: GPL-2.0
/*
 * etcd keeps every old value until somebody compacts. All our processes look at
 * one key, a period apart. The first to find it unchanged rewrites it, and
 * compacts up to its old revision, which is by then a period old.
 */
#include "user/etcd/store.h"
#include "user/util/clock.h"

struct etcd_history {
	pthread_t thread;
	u32 keep_ms;
	u64 seen; /* the key's revision */
	pthread_mutex_t lock;
	pthread_cond_t stop;
	atomic_bool stopping;
};

static int take_turn(struct etcd_store *store, struct json_object **reply)
{
	struct request request = {};

	request_add(&request, "{\"compare\":[{");
	add_key(&request, store, "key", SPACE_COMPACTION, "", 0);
	request_add(&request, "\"target\":\"MOD\",\"mod_revision\":\"%llu\"}],",
		    store->history->seen);
	request_add(&request, "\"success\":[{\"request_put\":{");
	add_key(&request, store, "key", SPACE_COMPACTION, "", 0);
	request_add(&request, "}}],\"failure\":[{\"request_range\":{");
	add_key(&request, store, "key", SPACE_COMPACTION, "", 0);
	request_add(&request, "}}]}");
	return gateway_call(store->gateway, "kv/txn", &request, reply);
}

static void compact(struct etcd_store *store)
{
	struct etcd_history *history = store->history;
	struct json_object *reply, *range;
	struct request request = {};
	u64 old = history->seen;

	if (take_turn(store, &reply))
		return;
	range = reply_field(reply_item(reply, "responses", 0),
			    "response_range");
	if (reply_flag(reply, "succeeded")) {
		history->seen = reply_number(reply_field(reply, "header"),
					     "revision");
	} else {
		history->seen = reply_number(reply_item(range, "kvs", 0),
					     "mod_revision");
		old = 0;
	}
	json_object_put(reply);
	if (!old)
		return;
	request_add(&request, "{\"revision\":\"%llu\"}", old);
	gateway_call(store->gateway, "kv/compaction", &request, NULL);
}

/* Returns false when it is time to stop. */
static bool await_period(struct etcd_history *history)
{
	struct timespec due = clock_timespec(clock_now_ms() + history->keep_ms);

	pthread_mutex_lock(&history->lock);
	while (!history->stopping &&
	       !pthread_cond_clockwait(&history->stop, &history->lock,
				       CLOCK_MONOTONIC, &due))
		;
	pthread_mutex_unlock(&history->lock);
	return !history->stopping;
}

static bool is_stopping(void *arg)
{
	struct etcd_history *history = arg;

	return history->stopping;
}

static void *run(void *arg)
{
	struct etcd_store *store = arg;

	kv_set_patience((struct kv_patience){ 0, is_stopping, store->history });
	while (await_period(store->history))
		compact(store);
	return NULL;
}

int history_start(struct etcd_store *store, u32 keep_ms)
{
	struct etcd_history *history = calloc(1, sizeof(*history));
	int ret;

	if (!history)
		return -ENOMEM;
	history->keep_ms = keep_ms;
	pthread_mutex_init(&history->lock, NULL);
	pthread_cond_init(&history->stop, NULL);
	store->history = history;
	ret = etcd_start_thread(&history->thread, run, store);
	if (ret) {
		store->history = NULL;
		free(history);
	}
	return ret;
}

void history_stop(struct etcd_store *store)
{
	struct etcd_history *history = store->history;

	pthread_mutex_lock(&history->lock);
	history->stopping = true;
	pthread_cond_signal(&history->stop);
	pthread_mutex_unlock(&history->lock);
	pthread_join(history->thread, NULL);
	free(history);
}
