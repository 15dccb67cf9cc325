// SPDX-License-Identifier: GPL-2.0
/*
 * A commit whose answer is lost may have been made, and may still be on its way.
 *
 * So each has a slot, whose key in etcd is its *marker*. It compares the
 * marker's revision, and puts its own id there. To *settle* it, we void the
 * marker under the same comparison. Only one of the two can succeed, and the
 * marker then tells which.
 */
#include "user/etcd/store.h"
#include "user/util/clock.h"
#include "user/util/log.h"

/* The last is for the thread that renews the holds, for which the others wait. */
#define SLOTS 33
#define VOID_ID 0

/* The markers of a process that dies go with this lease. We use its first half. */
#define MARKER_LEASE_MS (24 * 3600 * MSEC_PER_SEC)

/* The marker is not as we knew it, and nothing was done. */
#define MARKER_MOVED (-EBADSLT)

static_assert(KV_TXN_OPS_MAX < ETCD_TXN_OPS_MAX);

struct slot {
	/* For the thread that has made it @busy */
	u64 revision; /* of the marker */
	u64 id; /* of the last commit */
	u64 sent_ms;

	bool busy;
	bool doubted; /* its last commit was given up, and is not settled */
};

struct etcd_commits {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct lease lease;
	atomic_uint nr_doubted;
	struct slot slots[SLOTS];
};

struct commit {
	struct etcd_store *store;
	const struct kv_op *ops;
	const struct kv_op *end;
	struct slot *slot; /* NULL if it only compares */
};

struct etcd_commits *commits_create(void)
{
	struct etcd_commits *commits = calloc(1, sizeof(*commits));

	if (commits) {
		pthread_mutex_init(&commits->lock, NULL);
		pthread_cond_init(&commits->changed, NULL);
	}
	return commits;
}

/* Without its lease, a commit that is still on its way fails. */
void commits_destroy(struct etcd_store *store)
{
	lease_revoke(store->gateway, store->commits->lease.id);
	free(store->commits);
}

static bool is_fresh(const struct lease *lease)
{
	return lease->id &&
	       clock_ms_until(lease->renewed_ms + MARKER_LEASE_MS / 2);
}

/* Threads that ask together use the first that comes; the others run out. */
static int get_lease(struct etcd_store *store, u64 *id)
{
	struct etcd_commits *commits = store->commits;
	struct lease lease;
	int ret = 0;

	pthread_mutex_lock(&commits->lock);
	if (!is_fresh(&commits->lease)) {
		pthread_mutex_unlock(&commits->lock);
		ret = lease_grant(store->gateway, MARKER_LEASE_MS, &lease);
		pthread_mutex_lock(&commits->lock);
		if (!ret && !is_fresh(&commits->lease)) {
			ret = kept_lease_write(etcd_holds_fd(&store->kv),
					       LEASE_OF_MARKERS, &lease);
			commits->lease = ret ? commits->lease : lease;
		}
	}
	*id = commits->lease.id;
	pthread_mutex_unlock(&commits->lock);
	return ret;
}

static void drop_lease(struct etcd_commits *commits, u64 id)
{
	pthread_mutex_lock(&commits->lock);
	if (commits->lease.id == id)
		commits->lease.id = 0;
	pthread_mutex_unlock(&commits->lock);
}

static void add_marker_key(struct request *request, struct etcd_store *store,
			   const struct slot *slot)
{
	__be64 rest[] = { htobe64(store->session),
			  htobe64(slot - store->commits->slots) };

	add_key(request, store, "key", SPACE_MARKERS, rest, sizeof(rest));
}

static void end_comparison(struct request *request, u64 revision)
{
	request_add(
		request,
		"\"target\":\"MOD\",\"result\":\"EQUAL\",\"mod_revision\":\"%llu\"},",
		revision);
}

static void add_comparisons(struct request *request,
			    const struct commit *commit)
{
	for (const struct kv_op *op = commit->ops; op < commit->end; op++) {
		if (op->type != KV_COMPARE)
			continue;
		request_add(request, "{");
		add_key(request, commit->store, "key", SPACE_RECORDS,
			op->key.bytes, op->key.len);
		end_comparison(request, op->value.revision);
	}
	if (!commit->slot)
		return;
	request_add(request, "{");
	add_marker_key(request, commit->store, commit->slot);
	end_comparison(request, commit->slot->revision);
}

/* etcd refuses two changes to one key. */
static bool counts(const struct commit *commit, const struct kv_op *op)
{
	for (const struct kv_op *later = op + 1; later < commit->end; later++)
		if (later->type != KV_COMPARE &&
		    kv_key_equal(&later->key, &op->key))
			return false;
	return true;
}

static void add_changes(struct request *request, const struct commit *commit,
			u64 id, u64 lease)
{
	__be64 value = htobe64(id);

	for (const struct kv_op *op = commit->ops; op < commit->end; op++) {
		if (op->type == KV_COMPARE || !counts(commit, op))
			continue;
		if (op->type == KV_PUT) {
			request_add(request, "{\"request_put\":{");
			add_record(request, commit->store, op);
		} else {
			request_add(request, "{\"request_delete_range\":{");
			add_key(request, commit->store, "key", SPACE_RECORDS,
				op->key.bytes, op->key.len);
		}
		request_add(request, "}},");
	}
	if (!commit->slot)
		return;
	request_add(request, "{\"request_put\":{");
	add_marker_key(request, commit->store, commit->slot);
	request_add_bytes(request, "value", &value, sizeof(value));
	request_add(request, "\"lease\":\"%llu\"}},", lease);
}

/*
 * A conflict brings what the next try needs. These reads also make the
 * comparisons linearizable: a transaction with no operation at all counts as
 * serializable, and a member that is behind would answer it.
 */
static void add_reads(struct request *request, const struct commit *commit)
{
	if (commit->slot) {
		request_add(request, "{\"request_range\":{");
		add_marker_key(request, commit->store, commit->slot);
		request_add(request, "}},");
	}
	for (const struct kv_op *op = commit->ops; op < commit->end; op++) {
		if (op->type != KV_COMPARE)
			continue;
		request_add(request, "{\"request_range\":{");
		add_key(request, commit->store, "key", SPACE_RECORDS,
			op->key.bytes, op->key.len);
		request_add(request, "}},");
	}
}

static int send_txn(const struct commit *commit, u64 id, u64 lease, u32 round,
		    struct json_object **reply)
{
	struct request request = {};
	int ret;

	request_add(&request, "{\"compare\":[");
	add_comparisons(&request, commit);
	request_add(&request, "],\"success\":[");
	add_changes(&request, commit, id, lease);
	request_add(&request, "],\"failure\":[");
	add_reads(&request, commit);
	request_add(&request, "]}");
	ret = gateway_try(commit->store->gateway, "kv/txn", &request, round,
			  reply);
	request_free(&request);
	if (ret == ETCD_NO_LEASE)
		drop_lease(commit->store->commits, lease);
	return ret;
}

/* What the read at @index has found, or NULL. */
static struct json_object *found_by(struct json_object *reply, size_t index)
{
	struct json_object *response = reply_item(reply, "responses", index);

	return reply_item(reply_field(response, "response_range"), "kvs", 0);
}

static u64 revision_of(struct json_object *reply)
{
	return reply_number(reply_field(reply, "header"), "revision");
}

/* Returns 1 if @marker shows that the slot's last commit was made, or 0. */
static int learn_marker(struct slot *slot, struct json_object *marker)
{
	__be64 id = htobe64(slot->id);
	size_t len;
	u8 *value;
	int ret = reply_bytes(marker, "value", &value, &len);

	if (ret)
		return ret;
	slot->revision = reply_number(marker, "mod_revision");
	ret = len == sizeof(id) && !memcmp(value, &id, len);
	free(value);
	return ret;
}

/* The same, for a commit that can no longer be on its way. */
static int read_marker(struct etcd_store *store, struct slot *slot)
{
	struct request request = {};
	struct json_object *reply;
	int ret;

	request_add(&request, "{");
	add_marker_key(&request, store, slot);
	request_add(&request, "}");
	ret = gateway_call(store->gateway, "kv/range", &request, &reply);
	if (ret)
		return ret;
	ret = learn_marker(slot, reply_item(reply, "kvs", 0));
	json_object_put(reply);
	return ret;
}

/* Returns 1 if the slot's last commit was made, and 0 if it never will be. */
static int settle(struct etcd_store *store, struct slot *slot)
{
	struct commit voiding = { .store = store, .slot = slot };
	struct json_object *reply = NULL;
	int ret = ETCD_LOST;
	u64 lease;

	for (u32 round = 0; ret == ETCD_LOST || ret == ETCD_NO_LEASE; round++)
		ret = get_lease(store, &lease) ?:
			      send_txn(&voiding, VOID_ID, lease, round, &reply);
	/* While etcd is full, it makes that one no more than this. */
	if (ret == -ENOSPC)
		return read_marker(store, slot);
	if (ret)
		return ret;
	if (reply_flag(reply, "succeeded"))
		slot->revision = revision_of(reply);
	else
		ret = learn_marker(slot, found_by(reply, 0));
	json_object_put(reply);
	return ret;
}

static void put_slot(struct etcd_commits *commits, struct slot *slot,
		     bool doubted)
{
	pthread_mutex_lock(&commits->lock);
	commits->nr_doubted += doubted - slot->doubted;
	slot->doubted = doubted;
	slot->busy = false;
	pthread_cond_broadcast(&commits->changed);
	pthread_mutex_unlock(&commits->lock);
}

static struct slot *find_slot(struct etcd_commits *commits, bool doubted)
{
	u32 nr = doubted || gateway_is_urgent() ? SLOTS : SLOTS - 1;

	for (struct slot *slot = commits->slots; slot < commits->slots + nr;
	     slot++)
		if (!slot->busy && slot->doubted == doubted)
			return slot;
	return NULL;
}

/* Gives NULL if the other kind is called for: a doubted one comes first. */
static int take_slot(struct etcd_commits *commits, bool doubted,
		     struct slot **slot)
{
	int ret = 0;

	*slot = NULL;
	pthread_mutex_lock(&commits->lock);
	while (!ret && !*slot && !!commits->nr_doubted == doubted) {
		*slot = find_slot(commits, doubted);
		if (*slot)
			(*slot)->busy = true;
		else
			ret = etcd_wait(&commits->changed, &commits->lock);
	}
	pthread_mutex_unlock(&commits->lock);
	return ret;
}

int commits_settle(struct etcd_store *store)
{
	int ret = 0;

	while (ret >= 0 && store->commits->nr_doubted) {
		struct slot *slot;

		ret = take_slot(store->commits, true, &slot);
		if (!slot)
			continue;
		ret = settle(store, slot);
		put_slot(store->commits, slot, ret < 0);
	}
	return min_t(int, ret, 0);
}

static void note_changes(const struct commit *commit, u64 revision)
{
	for (const struct kv_op *op = commit->ops; op < commit->end; op++) {
		struct kv_value value = {};

		if (op->type == KV_PUT)
			value = (struct kv_value){ op->value.data,
						   op->value.len, revision };
		if (op->type != KV_COMPARE)
			memory_note(commit->store->memory, &op->key, &value);
	}
}

static void note_conflict(const struct commit *commit,
			  struct json_object *reply)
{
	struct etcd_memory *memory = commit->store->memory;
	size_t index = !!commit->slot;

	for (const struct kv_op *op = commit->ops; op < commit->end; op++) {
		struct kv_value value = {};
		struct json_object *item;

		if (op->type != KV_COMPARE)
			continue;
		item = found_by(reply, index++);
		if (item && read_value(item, &op->key, &value))
			memory_forget(memory, &op->key);
		else
			memory_note(memory, &op->key, &value);
		free(value.data);
	}
}

static int read_outcome(const struct commit *commit, struct json_object *reply)
{
	struct slot *slot = commit->slot;
	u64 expected = slot ? slot->revision : 0;

	if (reply_flag(reply, "succeeded")) {
		if (slot)
			slot->revision = revision_of(reply);
		note_changes(commit, revision_of(reply));
		return 0;
	}
	/* A proxy may have sent it twice. */
	if (slot && learn_marker(slot, found_by(reply, 0)) > 0)
		return 0;
	note_conflict(commit, reply);
	return slot && slot->revision != expected ? MARKER_MOVED : -EAGAIN;
}

static int try_once(const struct commit *commit, u64 id, u64 lease, u32 round)
{
	struct json_object *reply;
	int ret = send_txn(commit, id, lease, round, &reply);

	ret = ret ?: read_outcome(commit, reply);
	json_object_put(reply);
	return ret;
}

static bool is_certain(int result)
{
	return !result || result == -EAGAIN || result == MARKER_MOVED ||
	       result == ETCD_NO_LEASE || result == -E2BIG || result == -EACCES;
}

/* Finds out what became of a commit that ended with @result. */
static int resolve(const struct commit *commit, int result, bool *doubted)
{
	struct slot *slot = commit->slot;
	int made = result;

	/* The commit that fills etcd is made, and reported as refused. */
	if (result == -ENOSPC)
		made = read_marker(commit->store, slot);
	else if (result != -EINTR && result != -ETIMEDOUT)
		made = settle(commit->store, slot);
	*doubted = made < 0;
	if (made > 0)
		note_changes(commit, slot->revision);
	if (made)
		return min_t(int, made, 0);
	if (clock_ms_until(slot->sent_ms + MARKER_LEASE_MS / 2))
		return result;
	log_error(
		"etcd was away for too long to tell whether a change was made");
	return -EIO;
}

static int run_changes(const struct commit *commit, bool *doubted)
{
	struct slot *slot = commit->slot;
	int ret = ETCD_LOST;

	for (u32 round = 0;
	     ret == ETCD_LOST || ret == ETCD_NO_LEASE || ret == MARKER_MOVED;
	     round++) {
		u64 lease;

		ret = etcd_await_holds(commit->store);
		if (!ret && commit->store->kv.frozen)
			ret = -EIO;
		ret = ret ?: get_lease(commit->store, &lease);
		if (ret)
			break;
		slot->id++;
		slot->sent_ms = clock_now_ms();
		ret = try_once(commit, slot->id, lease, round);
		if (!is_certain(ret))
			ret = resolve(commit, ret, doubted);
	}
	return ret;
}

static int run_comparisons(const struct commit *commit)
{
	int ret = commits_settle(commit->store) ?: ETCD_LOST;

	for (u32 round = 0; ret == ETCD_LOST; round++)
		ret = try_once(commit, VOID_ID, 0, round);
	return ret;
}

int etcd_commit(struct kv *kv, const struct kv_op *ops, u32 nr)
{
	struct commit commit = { to_store(kv), ops, ops + nr, NULL };
	struct etcd_commits *commits = commit.store->commits;
	int ret = kv_check_commit(kv, ops, nr);
	bool doubted = false;

	if (ret || !nr)
		return ret;
	if (!kv_has_changes(ops, nr))
		return run_comparisons(&commit);
	while (!ret && !commit.slot)
		ret = commits_settle(commit.store) ?:
			      take_slot(commits, false, &commit.slot);
	if (ret)
		return ret;
	ret = run_changes(&commit, &doubted);
	put_slot(commits, commit.slot, doubted);
	return ret;
}
