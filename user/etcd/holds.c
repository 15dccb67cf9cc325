// SPDX-License-Identifier: GPL-2.0
/*
 * A hold is a key with this process's lease. A key is never used twice, so a
 * deletion that arrives late cannot remove a newer hold.
 *
 * A thread, the tender, gets and renews the lease and deletes the keys. If the
 * lease has run out, it gets another and puts all keys again.
 */
#include <search.h>
#include <sys/mman.h>
#include <unistd.h>

#include "user/etcd/store.h"
#include "user/util/clock.h"
#include "user/util/log.h"

#define RENEWALS_PER_LEASE 4
#define RETRY_MS 200
#define IDLE_MS 3600000
/* After an outage, the time that others get to put their holds back. */
#define GRACE_MAX_MS 5000

struct hold_key {
	__be64 id;
	__be64 session;
	__be64 serial;
};

struct hold {
	u64 id;
	u64 serial;
	u64 count;
	u64 lease; /* that etcd has it with, or 0 */
	struct list_head link; /* in @taken or @dropped */
};

struct etcd_holds {
	pthread_t tender;
	u32 lease_ms;
	int fd; /* has a copy of @lease */
	atomic_bool stopping;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t work; /* for the tender */
	pthread_cond_t renewed;
	void *tree; /* of those taken */
	struct list_head taken;
	struct list_head dropped;
	u64 last_serial;
	struct lease lease; /* only the tender changes it */
	struct lease
		pending; /* the tender's: the next, until it has all keys */
	u64 ended_lease; /* etcd has said so */
	int refusal; /* of the last lease or renewal that we asked for */
	bool incomplete; /* etcd lacks some that count as taken */
	u64 trusted_from_ms;
};

static int compare_holds(const void *a, const void *b)
{
	const struct hold *first = a, *second = b;

	return (first->id > second->id) - (first->id < second->id);
}

static struct hold *find_hold(struct etcd_holds *holds, u64 id)
{
	struct hold **node = tfind(&(struct hold){ .id = id }, &holds->tree,
				   compare_holds);

	return node ? *node : NULL;
}

static struct hold *add_hold(struct etcd_holds *holds, u64 id)
{
	struct hold *hold = malloc(sizeof(*hold));

	if (!hold)
		return NULL;
	*hold = (struct hold){ .id = id, .serial = ++holds->last_serial };
	if (!tsearch(hold, &holds->tree, compare_holds)) {
		free(hold);
		return NULL;
	}
	list_add_tail(&hold->link, &holds->taken);
	return hold;
}

static struct hold_key key_of(struct etcd_store *store, const struct hold *hold)
{
	return (struct hold_key){ htobe64(hold->id), htobe64(store->session),
				  htobe64(hold->serial) };
}

/* Puts them with @lease, or deletes them if that is 0. */
static int send_keys(struct etcd_store *store, const struct hold_key *keys,
		     size_t nr, u64 lease)
{
	struct request request = {};

	request_add(&request, "{\"success\":[");
	for (size_t i = 0; i < nr; i++) {
		request_add(&request, "{\"request_%s\":{",
			    lease ? "put" : "delete_range");
		add_key(&request, store, "key", SPACE_HOLDS, &keys[i],
			sizeof(*keys));
		if (lease)
			request_add(&request, "\"lease\":\"%llu\"", lease);
		request_add(&request, "}},");
	}
	request_add(&request, "]}");
	return gateway_call(store->gateway, "kv/txn", &request, NULL);
}

static bool has_ended(const struct etcd_holds *holds)
{
	return !holds->lease.id || holds->lease.id == holds->ended_lease;
}

static int await_lease(struct etcd_holds *holds)
{
	int ret = 0;

	while (!ret &&
	       (has_ended(holds) || !clock_ms_until(holds->lease.renewed_ms +
						    holds->lease.ttl_ms))) {
		pthread_cond_signal(&holds->work);
		ret = etcd_wait(&holds->renewed, &holds->lock) ?:
								 holds->refusal;
	}
	return ret;
}

/* Drops the lock meanwhile. */
static int publish(struct etcd_store *store, struct hold *hold)
{
	struct etcd_holds *holds = store->holds;
	struct hold_key key = key_of(store, hold);
	u64 lease = holds->lease.id;
	int ret;

	pthread_mutex_unlock(&holds->lock);
	ret = send_keys(store, &key, 1, lease);
	pthread_mutex_lock(&holds->lock);
	if (ret == ETCD_NO_LEASE && lease == holds->lease.id)
		holds->ended_lease = lease;
	/* Files stay readable: while etcd is full, nobody can unlink one. */
	holds->incomplete |= ret == -ENOSPC;
	if (!ret || ret == -ENOSPC)
		hold->lease = lease;
	return ret == ETCD_NO_LEASE || ret == -ENOSPC ? 0 : ret;
}

static void drop(struct etcd_holds *holds, struct hold *hold)
{
	if (--hold->count)
		return;
	tdelete(hold, &holds->tree, compare_holds);
	list_move_tail(&hold->link, &holds->dropped);
	pthread_cond_signal(&holds->work);
}

int etcd_hold(struct kv *kv, u64 id)
{
	struct etcd_store *store = to_store(kv);
	struct etcd_holds *holds = store->holds;
	struct hold *hold;
	int ret = -ENOMEM;

	pthread_mutex_lock(&holds->lock);
	hold = find_hold(holds, id) ?: add_hold(holds, id);
	if (hold) {
		hold->count++;
		ret = await_lease(holds);
		while (!ret && hold->lease != holds->lease.id)
			ret = publish(store, hold) ?: await_lease(holds);
		if (ret)
			drop(holds, hold);
	}
	pthread_mutex_unlock(&holds->lock);
	return ret;
}

void etcd_release(struct kv *kv, u64 id)
{
	struct etcd_holds *holds = to_store(kv)->holds;
	struct hold *hold;

	pthread_mutex_lock(&holds->lock);
	hold = find_hold(holds, id);
	if (hold)
		drop(holds, hold);
	pthread_mutex_unlock(&holds->lock);
}

/* Our own keys do not count: they may only be waiting for their deletion. */
int etcd_others_hold(struct kv *kv, u64 id)
{
	struct etcd_store *store = to_store(kv);
	__be64 borders[][2] = {
		{ htobe64(id), 0 },
		{ htobe64(id), htobe64(store->session) },
		{ htobe64(id), htobe64(store->session + 1) },
		{ htobe64(id + 1), 0 },
	};
	struct request request = {};
	struct json_object *reply;
	bool found = false;
	int ret;

	request_add(&request, "{\"success\":[");
	for (size_t i = 0; i < ARRAY_SIZE(borders); i += 2) {
		request_add(&request,
			    "{\"request_range\":{\"count_only\":true,");
		add_key(&request, store, "key", SPACE_HOLDS, borders[i],
			sizeof(*borders));
		add_key(&request, store, "range_end", SPACE_HOLDS,
			borders[i + 1], sizeof(*borders));
		request_add(&request, "}},");
	}
	request_add(&request, "]}");
	ret = gateway_call(store->gateway, "kv/txn", &request, &reply);
	if (ret)
		return ret;
	for (size_t i = 0; i < ARRAY_SIZE(borders) / 2; i++) {
		struct json_object *range =
			reply_field(reply_item(reply, "responses", i),
				    "response_range");

		found |= !range || reply_number(range, "count");
	}
	json_object_put(reply);
	return found;
}

static bool is_overdue(const struct lease *lease)
{
	return lease->id &&
	       !clock_ms_until(lease->renewed_ms + lease->ttl_ms / 2);
}

/* If our renewals were held up, those of others may have been, too. */
static bool is_ours_or_in_doubt(struct etcd_holds *holds, u64 id)
{
	bool held;

	pthread_mutex_lock(&holds->lock);
	held = find_hold(holds, id) || is_overdue(&holds->lease) ||
	       holds->incomplete || clock_ms_until(holds->trusted_from_ms);
	pthread_mutex_unlock(&holds->lock);
	return held;
}

bool etcd_held(struct kv *kv, u64 id)
{
	struct etcd_store *store = to_store(kv);

	return is_ours_or_in_doubt(store->holds, id) ||
	       etcd_others_hold(kv, id) ||
	       is_ours_or_in_doubt(store->holds, id);
}

int etcd_holds_fd(struct kv *kv)
{
	return to_store(kv)->holds->fd;
}

int etcd_await_holds(struct etcd_store *store)
{
	struct etcd_holds *holds = store->holds;
	int ret = 0;

	pthread_mutex_lock(&holds->lock);
	if (holds->lease.id && !gateway_is_urgent())
		ret = await_lease(holds);
	pthread_mutex_unlock(&holds->lock);
	return ret;
}

static bool is_stopping(void *arg)
{
	struct etcd_holds *holds = arg;

	return holds->stopping;
}

static u64 renewal_interval(const struct etcd_holds *holds)
{
	return holds->lease_ms / RENEWALS_PER_LEASE;
}

/* For the tender's next call, so that a hung endpoint cannot cost the lease. */
static void limit_wait(struct etcd_holds *holds)
{
	kv_set_patience((struct kv_patience){
		clock_now_ms() + renewal_interval(holds), is_stopping, holds });
}

static int put_keys(struct etcd_store *store, const struct hold_key *keys,
		    size_t nr, struct lease *lease)
{
	int ret = 0;

	for (size_t at = 0; !ret && at < nr; at += ETCD_TXN_OPS_MAX) {
		limit_wait(store->holds);
		if (!clock_ms_until(lease->renewed_ms +
				    renewal_interval(store->holds)))
			ret = lease_renew(store->gateway, lease);
		ret = ret   ?:
			      send_keys(store, keys + at,
					min_t(size_t, nr - at,
					      ETCD_TXN_OPS_MAX),
					lease->id);
	}
	return ret;
}

/* From here on, all are the tender's. They have the lock, and drop it to call. */
static int publish_all(struct etcd_store *store, struct lease *lease)
{
	struct etcd_holds *holds = store->holds;
	DECLARE_VECTOR(struct hold_key) keys = {};
	u64 last_serial = holds->last_serial;
	struct hold *hold;
	int ret = 0;

	list_for_each_entry(hold, &holds->taken, link) {
		struct hold_key key = key_of(store, hold);

		ret = ret ?: vector_push(&keys, &key);
	}
	pthread_mutex_unlock(&holds->lock);
	ret = ret ?: put_keys(store, keys.at, keys.nr, lease);
	free(keys.at);
	pthread_mutex_lock(&holds->lock);
	if (ret)
		return ret;
	list_for_each_entry(hold, &holds->taken, link)
		if (hold->serial <= last_serial)
			hold->lease = lease->id;
	holds->incomplete = false;
	return 0;
}

static void begin_grace(struct etcd_holds *holds)
{
	holds->trusted_from_ms = clock_now_ms() +
				 min_t(u64, holds->lease_ms / 2, GRACE_MAX_MS);
}

static int readmit(struct etcd_store *store)
{
	struct etcd_holds *holds = store->holds;
	int ret;

	if (!holds->lease.id || !store->kv.readmit)
		return 0;
	pthread_mutex_unlock(&holds->lock);
	limit_wait(holds);
	ret = store->kv.readmit(store->kv.readmit_arg);
	pthread_mutex_lock(&holds->lock);
	return ret;
}

/* Whoever waits for the lease gets an error that waiting will not end. */
static void note_answer(struct etcd_holds *holds, int ret)
{
	holds->refusal = ret == -ETIMEDOUT || ret == ETCD_NO_LEASE ? 0 : ret;
}

/* A put that comes late must not move a key to a lease that nobody renews. */
static int replace_lease(struct etcd_store *store)
{
	struct etcd_holds *holds = store->holds;
	struct lease *lease = &holds->pending;
	int ret = 0;

	pthread_mutex_unlock(&holds->lock);
	if (!lease->id)
		ret = lease_grant(store->gateway, holds->lease_ms, lease);
	pthread_mutex_lock(&holds->lock);
	ret = ret ?: publish_all(store, lease);
	ret = ret ?: kept_lease_write(holds->fd, LEASE_OF_HOLDS, lease);
	ret = ret ?: readmit(store);
	if (ret == ETCD_NO_LEASE)
		lease->id = 0;
	note_answer(holds, ret);
	if (ret)
		return ret;
	if (holds->lease.id) {
		log_warn(
			"our lease in etcd had expired, after %llu s without a renewal; we have a new one",
			(clock_now_ms() - holds->lease.renewed_ms) /
				MSEC_PER_SEC);
		begin_grace(holds);
		kv_note_lapse(&store->kv);
	}
	holds->lease = *lease;
	lease->id = 0;
	return 0;
}

static int renew(struct etcd_store *store)
{
	struct etcd_holds *holds = store->holds;
	struct lease lease = holds->lease;
	int ret;

	pthread_mutex_unlock(&holds->lock);
	ret = lease_renew(store->gateway, &lease);
	pthread_mutex_lock(&holds->lock);
	note_answer(holds, ret);
	if (ret == ETCD_NO_LEASE)
		holds->ended_lease = lease.id;
	if (ret)
		return ret == ETCD_NO_LEASE ? 0 : ret;
	if (is_overdue(&holds->lease))
		begin_grace(holds);
	if (holds->incomplete && !publish_all(store, &lease))
		begin_grace(holds);
	holds->lease = lease;
	return 0;
}

static int delete_dropped(struct etcd_store *store)
{
	struct etcd_holds *holds = store->holds;
	struct hold_key keys[ETCD_TXN_OPS_MAX];
	struct hold *hold, *next;
	size_t nr = 0;
	int ret;

	list_for_each_entry(hold, &holds->dropped, link) {
		keys[nr++] = key_of(store, hold);
		if (nr == ARRAY_SIZE(keys))
			break;
	}
	pthread_mutex_unlock(&holds->lock);
	ret = send_keys(store, keys, nr, 0);
	pthread_mutex_lock(&holds->lock);
	list_for_each_entry_safe(hold, next, &holds->dropped, link) {
		if (ret || !nr--)
			break;
		list_del_init(&hold->link);
		free(hold);
	}
	return ret;
}

/* Returns when there may be more to do. */
static u64 tend_once(struct etcd_store *store)
{
	struct etcd_holds *holds = store->holds;
	u64 due_ms = holds->lease.renewed_ms + renewal_interval(holds);
	int ret;

	limit_wait(holds);
	if (!holds->lease.id && list_empty(&holds->taken))
		return clock_now_ms() + IDLE_MS;
	if (has_ended(holds))
		ret = replace_lease(store);
	else if (!clock_ms_until(due_ms))
		ret = renew(store);
	else if (!list_empty(&holds->dropped))
		ret = delete_dropped(store);
	else
		return due_ms;
	pthread_cond_broadcast(&holds->renewed);
	return ret && ret != -ETIMEDOUT ? clock_now_ms() + RETRY_MS : 0;
}

static void *tend(void *arg)
{
	struct etcd_store *store = arg;
	struct etcd_holds *holds = store->holds;

	gateway_set_urgent();
	pthread_mutex_lock(&holds->lock);
	while (!holds->stopping) {
		u64 due_ms = tend_once(store);
		struct timespec due = clock_timespec(due_ms);

		if (due_ms && !holds->stopping)
			pthread_cond_clockwait(&holds->work, &holds->lock,
					       CLOCK_MONOTONIC, &due);
	}
	pthread_mutex_unlock(&holds->lock);
	return NULL;
}

int etcd_holds_start(struct etcd_store *store, u32 lease_ms)
{
	struct etcd_holds *holds = calloc(1, sizeof(*holds));
	int ret;

	if (!holds)
		return -ENOMEM;
	holds->lease_ms = lease_ms;
	pthread_mutex_init(&holds->lock, NULL);
	pthread_cond_init(&holds->work, NULL);
	pthread_cond_init(&holds->renewed, NULL);
	INIT_LIST_HEAD(&holds->taken);
	INIT_LIST_HEAD(&holds->dropped);
	holds->fd = memfd_create("riofs-lease", MFD_CLOEXEC);
	store->holds = holds;
	ret = holds->fd < 0 ? -errno :
			      etcd_start_thread(&holds->tender, tend, store);
	if (!ret)
		return 0;
	if (holds->fd >= 0)
		close(holds->fd);
	free(holds);
	store->holds = NULL;
	return ret;
}

void etcd_holds_stop(struct etcd_store *store)
{
	struct etcd_holds *holds = store->holds;
	struct hold *hold, *next;

	pthread_mutex_lock(&holds->lock);
	holds->stopping = true;
	pthread_cond_signal(&holds->work);
	pthread_mutex_unlock(&holds->lock);
	pthread_join(holds->tender, NULL);
	lease_revoke(store->gateway, holds->pending.id ?: holds->lease.id);
	tdestroy(holds->tree, free);
	list_for_each_entry_safe(hold, next, &holds->dropped, link)
		free(hold);
	close(holds->fd);
	free(holds);
}
