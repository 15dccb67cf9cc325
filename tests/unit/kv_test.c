// SPDX-License-Identifier: GPL-2.0
/* The key-value interface, on both engines. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/meta_fixture.h"
#include "user/meta/kv.h"
#include "user/util/crc32c.h"
#include "user/util/file.h"

#define KEY(text) (&(struct kv_key){ sizeof(text) - 1, text })
#define INCREMENTS 300
#define LARGE_VALUES 24
#define THREADS 8
#define MANY_HOLDS 100000

static _Atomic int flushes, failing_flushes;
static _Atomic bool slow_flushes;

/* Replaces the C library's, for LMDB. */
int fdatasync(int fd)
{
	flushes++;
	if (slow_flushes)
		usleep(1000);
	if (!failing_flushes)
		return syscall(SYS_fdatasync, fd);
	failing_flushes--;
	errno = EIO;
	return -1;
}

static struct kv *open_kv(struct meta_fixture *fixture)
{
	struct kv *kv;

	assert_ok(kv_open(&fixture->config, true, &kv, NULL));
	return kv;
}

static struct kv_op put_op(const struct kv_key *key, const char *text)
{
	return (struct kv_op){ KV_PUT,
			       *key,
			       { (void *)text, strlen(text), 0 } };
}

static void put_text(struct kv *kv, const struct kv_key *key, const char *text)
{
	struct kv_op op = put_op(key, text);

	assert_ok(kv->engine->commit(kv, &op, 1));
}

/* Returns the revision. */
static u64 assert_text(struct kv *kv, const struct kv_key *key,
		       const char *text)
{
	struct kv_value value;

	assert_ok(kv->engine->get(kv, key, &value));
	assert_int_equal(value.len, strlen(text));
	assert_memory_equal(value.data, text, value.len);
	free(value.data);
	return value.revision;
}

static void a_commit_is_all_or_nothing(void **state)
{
	struct kv *kv = open_kv(*state);
	struct kv_op ops[] = {
		put_op(KEY("b"), "new"),
		{ KV_DELETE, *KEY("a"), {} },
		{ KV_COMPARE, *KEY("a"), {} },
	};
	struct kv_value value;

	put_text(kv, KEY("a"), "old");
	assert_int_equal(kv->engine->commit(kv, ops, 3), -EAGAIN);
	ops[2].value.revision = assert_text(kv, KEY("a"), "old");
	put_text(kv, KEY("a"), "old");
	assert_int_equal(kv->engine->commit(kv, ops, 3), -EAGAIN);
	assert_int_equal(kv->engine->get(kv, KEY("b"), &value), -ENOENT);

	ops[2].value.revision = assert_text(kv, KEY("a"), "old");
	assert_ok(kv->engine->commit(kv, ops, 3));
	kv->engine->close(kv);
	kv = open_kv(*state);
	assert_text(kv, KEY("b"), "new");
	assert_int_equal(kv->engine->get(kv, KEY("a"), &value), -ENOENT);
	kv->engine->close(kv);
}

static int append_value(void *arg, const struct kv_key *key,
			const struct kv_value *value)
{
	strncat(arg, value->data, value->len);
	return *(char *)value->data == '!';
}

static void a_range_is_ordered_and_half_open(void **state)
{
	struct kv *kv = open_kv(*state);
	char seen[16] = "";

	put_text(kv, KEY("d"), "!");
	put_text(kv, KEY("bb"), "2");
	put_text(kv, KEY("a"), "0");
	put_text(kv, KEY("e"), "5");
	put_text(kv, KEY("c"), "3");
	put_text(kv, KEY("b"), "1");
	assert_ok(kv->engine->range(kv, KEY("b"), KEY("c"), append_value,
				    seen));
	assert_ok(kv->engine->range(kv, KEY("c"), KEY("z"), append_value,
				    seen));
	assert_ok(kv->engine->range(kv, KEY("f"), KEY("z"), append_value,
				    seen));
	assert_string_equal(seen, "123!");
	kv->engine->close(kv);
}

static int put_many(struct kv_txn *txn, void *count)
{
	for (u32 i = 0; i < *(u32 *)count; i++)
		kv_txn_put(txn, &(struct kv_key){ 1, { i } }, "", 0);
	return 0;
}

static void a_transaction_has_a_limit(void **state)
{
	struct kv *kv = open_kv(*state);
	u32 count = KV_TXN_OPS_MAX + 1;
	struct kv_value value;

	assert_int_equal(kv_transact(kv, put_many, &count), -E2BIG);
	assert_int_equal(kv->engine->get(kv, KEY("\1"), &value), -ENOENT);
	count--;
	assert_ok(kv_transact(kv, put_many, &count));
	assert_text(kv, KEY("\1"), "");
	kv->engine->close(kv);
}

/* With the longest keys, every comparison, and not a byte to spare. */
static void a_commit_may_reach_every_limit(void **state)
{
	static struct kv_op ops[KV_TXN_OPS_MAX];
	struct kv *kv = open_kv(*state);
	void *zeros = calloc(1, KV_VALUE_MAX);

	for (u32 i = 0; i < KV_TXN_OPS_MAX; i++)
		ops[i] =
			(struct kv_op){ KV_COMPARE, { KV_KEY_MAX, { i } }, {} };
	assert_ok(kv->engine->commit(kv, ops, KV_TXN_OPS_MAX));
	ops[0] = (struct kv_op){ KV_PUT,
				 ops[0].key,
				 { zeros, KV_VALUE_MAX, 0 } };
	ops[1] = (struct kv_op){ KV_PUT,
				 ops[1].key,
				 { zeros, KV_TXN_BYTES_MAX - KV_VALUE_MAX + 1,
				   0 } };
	assert_int_equal(kv->engine->commit(kv, ops, KV_TXN_OPS_MAX), -E2BIG);
	ops[1].value.len--;
	assert_ok(kv->engine->commit(kv, ops, KV_TXN_OPS_MAX));
	free(zeros);
	kv->engine->close(kv);
}

static void the_last_change_to_a_key_counts(void **state)
{
	struct kv_op ops[] = { put_op(KEY("a"), "1"),
			       { KV_DELETE, *KEY("a"), {} },
			       put_op(KEY("a"), "2") };
	struct kv *kv = open_kv(*state);

	assert_ok(kv->engine->commit(kv, ops, ARRAY_SIZE(ops)));
	assert_text(kv, KEY("a"), "2");
	kv->engine->close(kv);
}

/* Fails on its first run, having seen one key before a change and one after. */
static int read_across_a_change(struct kv_txn *txn, void *kv)
{
	struct kv_value first, second;
	int ret = kv_txn_get(txn, KEY("a"), &first);

	if (ret)
		put_text(kv, KEY("a"), "now");
	kv_txn_get(txn, KEY("b"), &second);
	return ret;
}

static void an_error_from_a_torn_view_is_retried(void **state)
{
	struct kv *kv = open_kv(*state);

	assert_ok(kv_transact(kv, read_across_a_change, kv));
	kv->engine->close(kv);
}

static int increment(struct kv_txn *txn, void *result)
{
	struct kv_value value;
	u64 count = 0;

	if (!kv_txn_get(txn, KEY("count"), &value))
		memcpy(&count, value.data, sizeof(count));
	*(u64 *)result = ++count;
	kv_txn_put(txn, KEY("count"), &count, sizeof(count));
	return 0;
}

static bool increment_often(struct meta_fixture *fixture)
{
	struct kv *kv = open_kv(fixture);
	u64 count;

	for (int i = 0; i < INCREMENTS; i++)
		if (kv_transact(kv, increment, &count))
			return false;
	return true;
}

static void processes_lose_no_update(void **state)
{
	pid_t children[4];
	struct kv *kv;
	u64 count;

	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		children[i] = in_child(increment_often, *state);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		assert_child_succeeds(children[i]);
	kv = open_kv(*state);
	assert_ok(kv_transact(kv, increment, &count));
	assert_int_equal(count, ARRAY_SIZE(children) * INCREMENTS + 1);
	kv->engine->close(kv);
}

struct worker {
	pthread_t thread;
	struct kv *kv;
	struct kv_key key;
	int errors;
};

/* Its own key, the common count, and at times a key that no engine takes. */
static void *work(void *arg)
{
	struct worker *worker = arg;
	struct kv_op own = put_op(&worker->key, "own"),
		     bad = put_op(KEY(""), "");
	struct kv *kv = worker->kv;
	u64 count;

	for (int i = 0; i < INCREMENTS / 10; i++) {
		worker->errors += !!kv->engine->commit(kv, &own, 1);
		worker->errors += !!kv->engine->sync(kv);
		worker->errors += !!kv_transact(kv, increment, &count);
		if (i == own.key.bytes[0])
			worker->errors += !kv->engine->commit(kv, &bad, 1);
	}
	return NULL;
}

static void threads_share_flushes_and_nothing_else(void **state)
{
	struct worker workers[THREADS];
	struct kv *kv = open_kv(*state);
	u64 count;

	flushes = 0;
	slow_flushes = true;
	for (u8 i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){ .kv = kv, .key = { 1, { i } } };
		assert_ok(pthread_create(&workers[i].thread, NULL, work,
					 &workers[i]));
	}
	for (u8 i = 0; i < THREADS; i++)
		pthread_join(workers[i].thread, NULL);
	slow_flushes = false;
	assert_in_range(flushes, 0, 2 * THREADS * (INCREMENTS / 10));
	for (u8 i = 0; i < THREADS; i++) {
		assert_int_equal(workers[i].errors, 0);
		assert_text(kv, &workers[i].key, "own");
	}
	assert_ok(kv_transact(kv, increment, &count));
	assert_int_equal(count, THREADS * (INCREMENTS / 10) + 1);
	kv->engine->close(kv);
}

static int flushes_of_sync(struct kv *kv)
{
	flushes = 0;
	assert_ok(kv->engine->sync(kv));
	return flushes;
}

static void await_stop(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, WUNTRACED), child);
	assert_true(WIFSTOPPED(status));
}

static bool increment_when_continued(struct meta_fixture *fixture)
{
	return !raise(SIGSTOP) && increment_often(fixture);
}

static void a_sync_flushes_if_anyone_has_committed(void **state)
{
	pid_t child = in_child(increment_when_continued, *state);
	struct kv_op nothing = { KV_DELETE, *KEY("absent"), {} };
	struct kv *kv = open_kv(*state);

	await_stop(child);
	put_text(kv, KEY("a"), "1");
	assert_ok(kv->engine->commit(kv, &nothing, 1));
	assert_int_equal(flushes_of_sync(kv), 1);
	assert_int_equal(flushes_of_sync(kv), 0);
	kill(child, SIGCONT);
	assert_child_succeeds(child);
	assert_int_equal(flushes_of_sync(kv), 1);
	kv->engine->close(kv);
}

/* The kernel reports a lost write once, and then calls the page clean. */
static void a_failed_flush_is_not_forgotten(void **state)
{
	struct kv_op op = put_op(KEY("a"), "lost");
	struct kv *kv = open_kv(*state);

	put_text(kv, KEY("a"), "1");
	failing_flushes = 1;
	assert_int_equal(kv->engine->sync(kv), -EIO);
	assert_int_equal(kv->engine->sync(kv), -EIO);
	put_text(kv, KEY("a"), "2");
	failing_flushes = 1;
	assert_int_not_equal(kv->engine->commit(kv, &op, 1), 0);
	assert_int_equal(kv->engine->sync(kv), -EIO);
	assert_text(kv, KEY("a"), "2");
	put_text(kv, KEY("a"), "3");
	assert_int_equal(flushes_of_sync(kv), 1);
	kv->engine->close(kv);
}

static struct kv_op numbered_op(enum kv_op_type type, u32 number, size_t len)
{
	static char value[200];
	struct kv_op op = { type,
			    { .len = sizeof(number) },
			    { value, len, 0 } };

	number *= 0x9e3779b1;
	memcpy(op.key.bytes, &number, sizeof(number));
	return op;
}

/* Returns the first number that had no room. */
static u32 put_until_full(struct kv *kv, u32 number, size_t len)
{
	for (;; number++) {
		struct kv_op op = numbered_op(KV_PUT, number, len);
		int ret = kv->engine->commit(kv, &op, 1);

		if (ret) {
			assert_int_equal(ret, -ENOSPC);
			return number;
		}
	}
}

static void limit_files(rlim_t bytes)
{
	struct rlimit limit;

	assert_ok(getrlimit(RLIMIT_FSIZE, &limit));
	limit.rlim_cur = min_t(rlim_t, bytes, limit.rlim_max);
	assert_ok(setrlimit(RLIMIT_FSIZE, &limit));
	signal(SIGXFSZ, SIG_IGN);
}

static int lift_limit(void **state)
{
	limit_files(RLIM_INFINITY);
	return meta_fixture_teardown(state);
}

static void a_full_store_can_be_emptied(void **state)
{
	struct kv *kv = open_kv(*state);
	struct kv_op ops[KV_TXN_OPS_MAX];
	u32 large, all;

	limit_files((1 << 20) + 100);
	large = put_until_full(kv, 0, 200);
	all = put_until_full(kv, large, 100);
	assert_true(large > 100 && all > large + 100);
	ops[0] = numbered_op(KV_PUT, 0, 200);
	assert_ok(kv->engine->commit(kv, ops, 1));
	assert_ok(kv->engine->sync(kv));

	/* The worst for the reserve: each commit changes pages all over. */
	for (u32 number = 0; number < all;) {
		u32 nr = 0;

		while (nr < KV_TXN_OPS_MAX && number < all) {
			struct kv_value value;

			ops[nr] = numbered_op(KV_DELETE, number++, 0);
			assert_ok(kv->engine->get(kv, &ops[nr++].key, &value));
			free(value.data);
		}
		assert_ok(kv->engine->commit(kv, ops, nr));
	}
	assert_true(put_until_full(kv, 0, 200) > large / 2);
	kv->engine->close(kv);
}

static bool fill_when_continued(struct meta_fixture *fixture)
{
	struct kv_op op = { KV_PUT, { 1, {} }, { .len = KV_VALUE_MAX } };
	struct kv *kv;

	raise(SIGSTOP);
	kv = open_kv(fixture);
	op.value.data = calloc(1, KV_VALUE_MAX);
	while (++op.key.bytes[0] <= LARGE_VALUES)
		if (kv->engine->commit(kv, &op, 1))
			return false;
	return true;
}

static void the_map_follows_another_process(void **state)
{
	pid_t child = in_child(fill_when_continued, *state);
	struct kv *kv = open_kv(*state);
	struct kv_value value;

	await_stop(child);
	kill(child, SIGCONT);
	assert_child_succeeds(child);
	assert_ok(kv->engine->get(kv, &(struct kv_key){ 1, { LARGE_VALUES } },
				  &value));
	assert_int_equal(value.len, KV_VALUE_MAX);
	free(value.data);
	put_text(kv, KEY("more"), "fits");
	kv->engine->close(kv);
}

static bool hold_and_pause(struct meta_fixture *fixture)
{
	struct kv *kv = open_kv(fixture);

	kv->engine->hold(kv, 7);
	kv->engine->hold(kv, 7);
	kv->engine->release(kv, 7);
	kv->engine->hold(kv, 8);
	kv->engine->release(kv, 8);
	put_text(kv, KEY("done"), "");
	return !pause();
}

static bool is_done(struct kv *kv)
{
	struct kv_value value;
	int ret = kv->engine->get(kv, KEY("done"), &value);

	free(value.data);
	return !ret;
}

static void holds_nest_and_die_with_their_process(void **state)
{
	pid_t child = in_child(hold_and_pause, *state);
	struct kv *kv = open_kv(*state);
	bool seven;

	assert_soon(is_done(kv));
	assert_soon(!kv->engine->held(kv, 8));
	seven = kv->engine->held(kv, 7);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	assert_true(seven);
	assert_soon(!kv->engine->held(kv, 7));
	assert_ok(kv->engine->hold(kv, 7));
	assert_true(kv->engine->held(kv, 7));
	kv->engine->close(kv);
}

/* Every second of many numbers, and the largest. */
static bool hold_many_and_stop(struct meta_fixture *fixture)
{
	struct kv *kv = open_kv(fixture);
	int ret = kv->engine->hold(kv, ~0ULL >> 1);

	for (u64 id = 0; id < MANY_HOLDS; id++)
		ret |= kv->engine->hold(kv, id);
	for (u64 id = 1; id < MANY_HOLDS; id += 2)
		kv->engine->release(kv, id);
	return !ret && !raise(SIGSTOP);
}

static int count_locks(int fd)
{
	char name[64], *text, *at;
	int count = 0;
	size_t len;

	snprintf(name, sizeof(name), "/proc/self/fdinfo/%d", fd);
	assert_ok(file_read(name, 1 << 20, &text, &len));
	for (at = text; (at = strstr(at, "lock:")); at++)
		count++;
	free(text);
	return count;
}

static void many_holds_are_exact_and_take_few_locks(void **state)
{
	pid_t first = in_child(hold_and_pause, *state);
	pid_t second = in_child(hold_many_and_stop, *state);
	struct kv *kv = open_kv(*state);
	u32 wrong = 0;

	assert_soon(is_done(kv));
	await_stop(second);
	for (u64 id = 0; id < MANY_HOLDS; id += id < 10 ? 1 : 37)
		wrong += kv->engine->held(kv, id) != (id % 2 == 0 || id == 7);
	wrong += !kv->engine->held(kv, ~0ULL >> 1);
	kill(first, SIGKILL);
	kill(second, SIGKILL);
	waitpid(first, NULL, 0);
	waitpid(second, NULL, 0);
	assert_int_equal(wrong, 0);

	/* These reuse the tables of the dead. */
	for (u64 id = 1; id < MANY_HOLDS; id += 2)
		assert_ok(kv->engine->hold(kv, id));
	for (u64 id = 0; id < MANY_HOLDS; id++)
		assert_int_equal(kv->engine->held(kv, id), id % 2);
	assert_in_range(count_locks(kv->engine->holds_fd(kv)), 0, 8);
	kv->engine->close(kv);
}

static void holds_of_a_newer_version_are_refused(void **state)
{
	struct flock two = { .l_type = F_RDLCK, .l_start = 2, .l_len = 1 };
	struct meta_fixture *fixture = *state;
	struct kv *kv = open_kv(fixture);
	int copy = dup(kv->engine->holds_fd(kv));

	kv->engine->close(kv);
	assert_ok(fcntl(copy, F_OFD_SETLK, &two));
	assert_int_equal(kv_lmdb_open(fixture->config.meta, false, &kv, NULL),
			 -EPROTONOSUPPORT);
	close(copy);
}

static void holds_last_with_their_descriptor(void **state)
{
	struct kv *kv = open_kv(*state);
	int copy = dup(kv->engine->holds_fd(kv));

	assert_ok(kv->engine->hold(kv, 7));
	kv->engine->close(kv);
	kv = open_kv(*state);
	assert_true(kv->engine->held(kv, 7));
	close(copy);
	assert_false(kv->engine->held(kv, 7));
	kv->engine->close(kv);
}

/* Stores one value, lets @spoil at it in the file, and gets it again. */
static int get_spoiled(struct meta_fixture *fixture, void (*spoil)(char *value))
{
	struct kv *kv = open_kv(fixture);
	struct kv_value value;
	char *image;
	size_t len;
	int ret;

	put_text(kv, KEY("k"), "needle");
	kv->engine->close(kv);
	assert_ok(file_read(fixture->config.meta, 1 << 20, &image, &len));
	spoil(memmem(image, len, "needle", 6));
	assert_ok(file_replace(fixture->config.meta, image, len));
	free(image);
	kv = open_kv(fixture);
	ret = kv->engine->get(kv, KEY("k"), &value);
	free(value.data);
	kv->engine->close(kv);
	return ret;
}

static void flip_a_bit(char *value)
{
	value[3] ^= 1;
}

static void damage_is_noticed(void **state)
{
	assert_int_equal(get_spoiled(*state, flip_a_bit), -EUCLEAN);
}

static void raise_the_version(char *value)
{
	__le32 crc;

	value[-12]++;
	crc = cpu_to_le32(crc32c_extend(crc32c("k", 1), value - 12, 12 + 6));
	memcpy(value - 16, &crc, sizeof(crc));
}

static void a_newer_envelope_is_refused(void **state)
{
	assert_int_equal(get_spoiled(*state, raise_the_version),
			 -EPROTONOSUPPORT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		bare_meta_test(a_commit_is_all_or_nothing),
		bare_meta_test(a_range_is_ordered_and_half_open),
		bare_meta_test(a_transaction_has_a_limit),
		bare_meta_test(a_commit_may_reach_every_limit),
		bare_meta_test(the_last_change_to_a_key_counts),
		bare_meta_test(an_error_from_a_torn_view_is_retried),
		bare_meta_test(processes_lose_no_update),
		bare_meta_test(threads_share_flushes_and_nothing_else),
		bare_file_test(a_sync_flushes_if_anyone_has_committed),
		bare_file_test(a_failed_flush_is_not_forgotten),
		file_test(a_full_store_can_be_emptied, meta_fixture_bare,
			  lift_limit),
		bare_meta_test(the_map_follows_another_process),
		bare_meta_test(holds_nest_and_die_with_their_process),
		bare_file_test(holds_last_with_their_descriptor),
		bare_file_test(many_holds_are_exact_and_take_few_locks),
		bare_file_test(holds_of_a_newer_version_are_refused),
		bare_file_test(damage_is_noticed),
		bare_file_test(a_newer_envelope_is_refused),
	};

	return run_on_engines(tests, ARRAY_SIZE(tests));
}
