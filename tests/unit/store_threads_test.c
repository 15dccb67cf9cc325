// SPDX-License-Identifier: GPL-2.0
/* One store behind several queues: in lockstep, and then on real threads. */
#include <poll.h>
#include <stdlib.h>

#include "tests/unit/store_fixture.h"

#define NR_THREADS 4U
#define NR_ROUNDS 300U
#define READS_PER_ROUND 4U

/* Each stripe of the shared file has one writer, and shares two blocks. */
#define SHARED_INODE 1
#define NR_STRIPES (3 * NR_THREADS)
#define STRIPE_LEN 9000U

#define OWN_LEN 20000U
#define ROOM (32 * KIB)

/* cmocka's assertions are for the main thread alone. */
#define require(condition)                                                 \
	do {                                                               \
		if (!(condition)) {                                        \
			fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, \
				#condition);                               \
			abort();                                           \
		}                                                          \
	} while (0)

struct job {
	struct store_op op;
	struct user *user;
	u32 oldest; /* the version that a read of a stripe must not be behind */
	__le32 crcs[RPC_PIECES_MAX];
	u8 data[ROOM];
};

struct user {
	u32 number;
	pthread_t thread;
	pthread_t self;
	struct store_queue *queue;
	unsigned int seed;
	u64 sequence;
	u32 nr_started;
	u32 nr_done;
	struct job jobs[READS_PER_ROUND + 3];
	/* Its own file. */
	u64 generation;
	u32 size;
	u8 bytes[OWN_LEN];
};

static struct user users[NR_THREADS];
static atomic_uint submitted[NR_STRIPES], answered[NR_STRIPES];

static void fill_stripe(u8 *data, u32 stripe, u32 version)
{
	for (u32 i = 0; i < STRIPE_LEN; i++)
		data[i] = i + i / 251 + 31 * stripe + 7 * version;
	memcpy(data, &version, sizeof(version));
}

static const u8 *read_result(const struct job *job)
{
	const struct rpc_request *req = &job->op.req;
	const u8 *data = job->data + req->offset % DISK_BLOCK;
	__le32 crcs[RPC_PIECES_MAX];

	fx_checksum(data, req->offset, job->op.len, crcs);
	require(!memcmp(crcs, job->crcs,
			rpc_crcs_size(req->offset, job->op.len, req->flags)));
	return data;
}

static void check_stripe(const struct job *job)
{
	u32 stripe = job->op.req.offset / STRIPE_LEN, version;
	const u8 *data = read_result(job);
	u8 expected[STRIPE_LEN];

	require(job->op.len == STRIPE_LEN);
	memcpy(&version, data, sizeof(version));
	require(version >= job->oldest && version <= submitted[stripe]);
	fill_stripe(expected, stripe, version);
	require(!memcmp(data, expected, STRIPE_LEN));
}

static void check_own_file(const struct job *job)
{
	const struct user *user = job->user;

	require(job->op.len <= user->size);
	require(!memcmp(read_result(job), user->bytes, job->op.len));
	for (u32 i = job->op.len; i < OWN_LEN; i++)
		require(!user->bytes[i]);
}

static void job_done(struct store_op *op)
{
	struct job *job = container_of(op, struct job, op);
	bool is_shared = op->req.inode == SHARED_INODE;

	require(pthread_equal(pthread_self(), job->user->self));
	require(op->status == RPC_OK);
	if (op->req.type == RPC_WRITE && is_shared)
		answered[op->req.offset / STRIPE_LEN]++;
	else if (op->req.type == RPC_READ && is_shared)
		check_stripe(job);
	else if (op->req.type == RPC_READ)
		check_own_file(job);
	job->user->nr_done++;
}

static struct job *next_job(struct user *user)
{
	return &user->jobs[user->nr_started];
}

static void start(struct user *user, u32 type, bool is_shared, u32 offset,
		  u32 len)
{
	struct job *job = next_job(user);

	job->user = user;
	job->op.req = (struct rpc_request){
		.type = type,
		.origin = 1 + user->number,
		.inode = SHARED_INODE + (is_shared ? 0 : 1 + user->number),
		.generation = is_shared ? 0 : user->generation,
		.offset = offset,
		.len = len,
		.flags = RPC_IO_CHECKSUM,
		.mutation = { .slot = user->nr_started++,
			      .sequence = ++user->sequence },
	};
	job->op.data = job->data;
	job->op.crcs = job->crcs;
	job->op.done = job_done;
	if (type == RPC_WRITE)
		fx_checksum(job->data, offset, len, job->crcs);
	store_submit(user->queue, &job->op);
}

static void finish(struct user *user)
{
	while (user->nr_done < user->nr_started)
		if (!store_poll(user->queue))
			store_wait(user->queue);
	user->nr_done = 0;
	user->nr_started = 0;
}

static u32 below(struct user *user, u32 limit)
{
	return rand_r(&user->seed) % limit;
}

static void write_stripe(struct user *user, u32 stripe)
{
	fill_stripe(next_job(user)->data, stripe, ++submitted[stripe]);
	start(user, RPC_WRITE, true, stripe * STRIPE_LEN, STRIPE_LEN);
}

static void read_stripe(struct user *user, u32 stripe)
{
	next_job(user)->oldest = answered[stripe];
	start(user, RPC_READ, true, stripe * STRIPE_LEN, STRIPE_LEN);
}

static void use_own_file(struct user *user)
{
	u32 offset = below(user, OWN_LEN), choice = below(user, 16);
	u32 len = 1 + below(user, OWN_LEN - offset);
	u8 *data = next_job(user)->data;

	if (!choice) {
		user->generation++;
		user->size = min_t(u32, user->size, offset);
		memset(user->bytes + offset, 0, OWN_LEN - offset);
		start(user, RPC_TRUNCATE, false, offset, 0);
	} else if (choice < 8) {
		for (u32 i = 0; i < len; i++)
			data[i] = 1 + below(user, 255);
		user->size = max_t(u32, user->size, offset + len);
		memcpy(user->bytes + offset, data, len);
		start(user, RPC_WRITE, false, offset, len);
	} else {
		start(user, RPC_READ, false, 0, OWN_LEN);
	}
}

static void *run_user(void *arg)
{
	struct user *user = arg;

	user->self = pthread_self();
	for (u32 round = 0; round < NR_ROUNDS; round++) {
		write_stripe(user,
			     (round * NR_THREADS + user->number) % NR_STRIPES);
		for (u32 i = 0; i < READS_PER_ROUND; i++)
			read_stripe(user, below(user, NR_STRIPES));
		use_own_file(user);
		if (!below(user, 32))
			start(user, RPC_FLUSH, true, 0, 0);
		else if (!below(user, 32))
			store_start_sync(user->queue);
		finish(user);
	}
	store_drain(user->queue);
	return NULL;
}

static struct store_queue *add_queue(void)
{
	struct store_queue *queue;

	assert_int_equal(store_add_queue(fx.store, &queue, NULL), 0);
	return queue;
}

static struct user *on_main_thread(u32 number)
{
	users[number].self = pthread_self();
	users[number].queue = fx.queue;
	return &users[number];
}

static void threads_see_every_byte_right(void **state)
{
	/* Space is reused, and the journal compacted, all the time. */
	fx.store->config.retired_bytes = 256 * KIB;
	fx.store->config.journal_slack = 8 * KIB;
	for (u32 i = 0; i < NR_STRIPES; i++) {
		write_stripe(on_main_thread(0), i);
		finish(&users[0]);
	}
	store_drain(fx.queue);

	for (u32 i = 0; i < NR_THREADS; i++) {
		users[i].number = i;
		users[i].seed = i;
		users[i].queue = add_queue();
		require(!pthread_create(&users[i].thread, NULL, run_user,
					&users[i]));
	}
	for (u32 i = 0; i < NR_THREADS; i++)
		pthread_join(users[i].thread, NULL);
	assert_true(fx.store->journal.files[0].start > 0);
	assert_true(fx_file_size(fx_path(DISK_DATA_NAME)) <
		    NR_THREADS * NR_ROUNDS * STRIPE_LEN / 2);

	fx_kill();
	fx_open();
	for (u32 i = 0; i < NR_STRIPES; i++) {
		struct user *user = on_main_thread(i % NR_THREADS);

		assert_int_equal(answered[i], submitted[i]);
		read_stripe(user, i);
		start(user, RPC_READ, false, 0, OWN_LEN);
		finish(user);
	}
}

static bool would_wake(const struct store_queue *queue)
{
	struct pollfd pollfds[STORE_QUEUE_FDS];
	int fds[STORE_QUEUE_FDS];

	store_queue_fds(queue, fds);
	for (u32 i = 0; i < STORE_QUEUE_FDS; i++)
		pollfds[i] = (struct pollfd){ .fd = fds[i], .events = POLLIN };
	return poll(pollfds, STORE_QUEUE_FDS, 0);
}

static struct test_op *submit_to(struct store_queue *queue, u32 type, u32 len)
{
	static const u8 data[DISK_BLOCK] = { 1 };
	struct test_op *t = fx_op(type, 0, len, data);

	t->done = false;
	store_submit(queue, &t->op);
	return t;
}

static void a_lone_user_wakes_nobody(void **state)
{
	struct store_queue *other = add_queue();

	assert_int_equal(fx_fill(1, MIB, 1), RPC_OK);
	assert_true(fx_holds(1, MIB, 1));
	assert_int_equal(fx_call(RPC_FLUSH, 0), RPC_OK);
	assert_int_equal(fx_call(RPC_DELETE, 0), RPC_OK);
	store_drain(fx.queue);
	assert_false(would_wake(other));
	assert_false(would_wake(fx.queue));
	assert_false(store_poll(other));
}

static void an_answer_goes_home_after_its_record(void **state)
{
	struct store_queue *other = add_queue();
	struct test_op *t = submit_to(other, RPC_WRITE, DISK_BLOCK);

	store_drain(fx.queue);
	assert_false(t->done);
	assert_true(would_wake(other));
	assert_true(fx.store->journal.end > 0);
	assert_int_equal(fx_file_size(fx_journal_path()),
			 fx.store->journal.end);
	assert_true(store_poll(other));
	assert_true(t->done);
	assert_int_equal(t->op.status, RPC_OK);
	assert_false(would_wake(other));
	free(t);
}

static void a_slow_queue_keeps_what_it_reads(void **state)
{
	struct store_queue *other = add_queue();
	u8 data[DISK_BLOCK];
	struct test_op *t;

	assert_int_equal(fx_fill(0, DISK_BLOCK, 1), RPC_OK);
	t = submit_to(other, RPC_READ, DISK_BLOCK);
	for (u32 i = 0; i < 3; i++)
		assert_int_equal(fx_fill(0, DISK_BLOCK, 2), RPC_OK);
	assert_int_equal(fx_call(RPC_FLUSH, 0), RPC_OK);
	store_drain(fx.queue);
	assert_int_equal(fx_fill(0, DISK_BLOCK, 3), RPC_OK);
	assert_int_equal(fx.store->sync.state, SYNC_READERS);

	store_drain(other);
	assert_int_equal(fx_read_result(t, data), RPC_OK);
	for (u32 i = 0; i < DISK_BLOCK; i++)
		assert_int_equal(data[i], 1);
	assert_int_equal(fx.store->sync.state, SYNC_IDLE);
	free(t);
}

static void one_queue_at_a_time_owes_the_sync(void **state)
{
	struct store_queue *other = add_queue();

	for (u32 i = 0; i < 2; i++) {
		struct test_op *t;

		if (!i)
			assert_int_equal(fx_fill(0, 1, 1), RPC_OK);
		t = submit_to(other, RPC_WRITE, 1);
		store_drain(other);
		free(t);
		assert_int_equal(store_owes_sync(fx.queue), !i);
		assert_int_equal(store_owes_sync(other), i);
		store_start_sync(i ? other : fx.queue);
		store_drain(i ? other : fx.queue);
		assert_false(store_is_dirty(fx.store));
	}
	assert_false(store_owes_sync(other));
}

static void a_failure_reaches_every_queue(void **state)
{
	struct store_queue *other = add_queue(), *idle = add_queue();
	struct test_op *t = submit_to(other, RPC_WRITE, 1);

	fx.queue->ring.error = -EBADF;
	store_poll(fx.queue);
	assert_true(would_wake(other));
	assert_true(would_wake(idle));
	assert_int_equal(store_stop(fx.store, &fx.err), -EBADF);
	assert_true(t->done);
	assert_int_equal(t->op.status, RPC_E_BUSY);
	free(t);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(a_lone_user_wakes_nobody),
		store_test(an_answer_goes_home_after_its_record),
		store_test(a_slow_queue_keeps_what_it_reads),
		store_test(one_queue_at_a_time_owes_the_sync),
		store_test(a_failure_reaches_every_queue),
		store_test(threads_see_every_byte_right),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
