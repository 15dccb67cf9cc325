// SPDX-License-Identifier: GPL-2.0
/* The promises of user/client/client.h, against two mock chunk servers. */
#include "mock-csd.h"
#include "user/client/client.h"

#define CHUNK (1U << MOCK_CHUNK_SHIFT)
#define NR_WORKERS 4
#define LARGE 100000
/* A timeout that a scenario does not mean to reach. */
#define NEVER_MS (24 * 3600 * 1000)

static struct mock mocks[2];
static struct chain_store stores[2];
static struct chain chains[2];
static const struct chain_table table = { 1, 1, 2, 2, stores, chains };
static const struct layout layout = { MOCK_CHUNK_SHIFT, 2, { 0, 1 } };
static struct client_unflushed unflushed;
static const struct client_file file = { 5, 3, &layout, &unflushed };
static struct client *client;
static u8 data[LARGE], back[LARGE];

struct counter {
	const char *name;
	u64 value;
};

static void counter_match(void *arg, const char *name, u64 value)
{
	struct counter *wanted = arg;

	if (!strcmp(name, wanted->name))
		wanted->value = value;
}

static u64 counter(const char *name)
{
	struct counter wanted = { name, -1 };

	client_counters(client, false, counter_match, &wanted);
	return wanted.value;
}

/* Leaves the first server connected, with @data stored and nothing logged. */
static void cluster_open(const struct addr *addr, u32 rpc_timeout_ms,
			 u32 timeout_ms, bool checksum)
{
	struct client_config config = {
		.rpc_timeout_ms = rpc_timeout_ms,
		.peer_timeout_ms = NEVER_MS, /* the mocks would count pings */
		.timeout_ms = timeout_ms,
		.checksum = checksum,
	};

	for (u32 i = 0; i < 2; i++) {
		stores[i] = (struct chain_store){ { i + 1 },
						  *addr,
						  STORE_IN_USE,
						  0,
						  1 };
		addr_set_port(&stores[i].addr, addr_port(addr) + i);
		chains[i] = (struct chain){ 7, 1, 1, { { .store = i } } };
		mock_start(&mocks[i], &stores[i].addr, stores[i].uuid);
	}
	for (u32 i = 0; i < LARGE; i++)
		data[i] = i % 251;
	memset(&unflushed, 0, sizeof(unflushed));
	CHECK_EQ(client_create(&config, &client, NULL), 0);
	CHECK_EQ(client_set_table(client, &table), 0);
	CHECK_EQ(client_write(client, &file, data, LARGE, 0, NULL), 0);
	CHECK_EQ(client_flush(client, &file, 0, NULL), 0);
	mocks[0].nr_requests = 0;
}

static void cluster_open_patient(const struct addr *addr)
{
	cluster_open(addr, NEVER_MS, NEVER_MS, true);
}

static void cluster_close(void)
{
	client_destroy(client);
	mock_stop(&mocks[0]);
	mock_stop(&mocks[1]);
}

static int write_some(void)
{
	return client_write(client, &file, data, 100, 0, NULL);
}

static int read_all(struct client_cancel *cancel)
{
	int ret;

	memset(back, 0xee, LARGE);
	ret = client_read(client, &file, back, LARGE, 0, cancel);
	if (!ret)
		CHECK(!memcmp(back, data, LARGE));
	return ret;
}

/* Each worker has two chunks, so two servers, to itself. */
static void *range_worker(void *arg)
{
	static const u32 lens[] = { 1, 4096, 8080, 8089, 8136, 8137, 70001 };
	unsigned int seed = (uintptr_t)arg;
	u64 base = (u64)seed * 2 * CHUNK;
	u8 *shadow = calloc(2, CHUNK), *buf = malloc(2 * CHUNK);

	CHECK(shadow && buf);
	if (!base)
		memcpy(shadow, data, LARGE);
	for (u32 i = 0; i < 30; i++) {
		u32 len = i == 20 ? CHUNK + 4099 : lens[i % ARRAY_SIZE(lens)];
		u32 pos = rand_r(&seed) % (2 * CHUNK - len);

		if (i % 3 == 0)
			pos = CHUNK - len / 2;
		for (u32 j = 0; j < len; j++)
			shadow[pos + j] = i + j + j / 257;
		CHECK_EQ(client_write(client, &file, shadow + pos, len,
				      base + pos, NULL),
			 0);
		CHECK_EQ(client_read(client, &file, buf, len, base + pos, NULL),
			 0);
		CHECK(!memcmp(buf, shadow + pos, len));
	}
	memset(buf, 0xee, 2 * CHUNK);
	CHECK_EQ(client_read(client, &file, buf, 2 * CHUNK, base, NULL), 0);
	CHECK(!memcmp(buf, shadow, 2 * CHUNK));
	free(buf);
	free(shadow);
	return NULL;
}

static void ranges_and_holes(const struct addr *addr)
{
	pthread_t workers[NR_WORKERS];

	for (int checksum = 0; checksum < 2; checksum++) {
		cluster_open(addr, NEVER_MS, NEVER_MS, checksum);
		for (uintptr_t i = 0; i < NR_WORKERS; i++)
			CHECK(!pthread_create(&workers[i], NULL, range_worker,
					      (void *)i));
		for (int i = 0; i < NR_WORKERS; i++)
			pthread_join(workers[i], NULL);
		CHECK_EQ(le32_to_cpu(mock_log(&mocks[0])[0].write.range.flags),
			 checksum ? RPC_IO_CHECKSUM : 0);
		cluster_close();
	}
}

static void stripes_are_all_told(const struct addr *addr)
{
	u64 end;

	cluster_open_patient(addr);
	CHECK_EQ(client_truncate(client, &file, 3 * CHUNK + 9, NULL), 0);
	CHECK_EQ(client_delete(client, &file, 1, NULL), 0);
	for (u32 i = 0; i < 2; i++) {
		const struct rpc_cut *cut = &mock_log(&mocks[i])[0].cut;

		CHECK_EQ(le32_to_cpu(cut->hdr.type), RPC_TRUNCATE);
		CHECK_EQ(le64_to_cpu(cut->chunk.generation), 3);
		CHECK_EQ(le64_to_cpu(cut->chunk.index), 3);
		CHECK_EQ(le32_to_cpu(cut->chunk.chain), i);
		CHECK_EQ(le32_to_cpu(cut->chunk.chain_version), 7);
		CHECK_EQ(le32_to_cpu(cut->offset), 9);
		CHECK_EQ(le32_to_cpu(mock_log(&mocks[i])[1].hdr.type),
			 RPC_DELETE);
	}
	CHECK_EQ(client_write(client, &file, data, 2, 5 * CHUNK, NULL), 0);
	CHECK_EQ(client_file_end(client, &file, &end, NULL), 0);
	CHECK_EQ(end, 5 * CHUNK + 2);
	CHECK_EQ(client_write(client, &file, data, 2, LAYOUT_FILE_SIZE_MAX - 1,
			      NULL),
		 -EFBIG);
	cluster_close();
}

static void late_reply_is_acked(const struct addr *addr)
{
	cluster_open(addr, 1000, NEVER_MS, true);
	mocks[0].withhold = true;
	CHECK_EQ(read_all(NULL), 0);
	/* Its answer comes behind our acks, so the server has seen them. */
	CHECK_EQ(write_some(), 0);
	CHECK(counter("rpc_timeouts") >= 1);
	CHECK(counter("read_reqs_discarded") >= 1);
	CHECK_EQ(counter("read_acks_sent"), counter("read_reqs_received"));
	CHECK_EQ(counter("reconnects"), 0);
	cluster_close();
}

static void check_repeated(const struct rpc_write *a, const struct rpc_write *b)
{
	CHECK(a->hdr.xid != b->hdr.xid);
	CHECK(!memcmp(&a->mutation, &b->mutation, sizeof(a->mutation)));
}

static void retry_is_the_same_mutation(const struct addr *addr)
{
	const struct rpc_write *first, *next;

	cluster_open(addr, 500, NEVER_MS, true);
	mocks[0].ignore = 1;
	CHECK_EQ(write_some(), 0);
	first = &mock_log(&mocks[0])[0].write;
	check_repeated(first, &mock_log(&mocks[0])[1].write);

	CHECK_EQ(write_some(), 0);
	next = &mock_log(&mocks[0])[mocks[0].nr_requests - 1].write;
	CHECK_EQ(next->mutation.epoch, first->mutation.epoch);
	CHECK(le64_to_cpu(next->mutation.sequence) >
	      le64_to_cpu(first->mutation.sequence));
	cluster_close();
}

static void timeout_raises_the_epoch(const struct addr *addr)
{
	cluster_open(addr, NEVER_MS, 4000, true);
	mocks[0].ignore = 1;
	CHECK_EQ(write_some(), -EIO);
	CHECK_EQ(write_some(), 0);
	CHECK(le32_to_cpu(mock_log(&mocks[0])[1].write.mutation.epoch) >
	      le32_to_cpu(mock_log(&mocks[0])[0].write.mutation.epoch));
	cluster_close();
}

static void statuses(const struct addr *addr)
{
	static const struct {
		u32 status;
		int result;
		u32 nr_requests;
	} cases[] = {
		{ RPC_E_BUSY, 0, 2 },
		{ RPC_E_STALE_EPOCH, 0, 2 },
		{ RPC_E_STALE_CHAIN, 0, 2 },
		{ RPC_E_STALE_GENERATION, CLIENT_STALE, 1 },
		{ RPC_E_DELETED, -ESTALE, 1 },
		{ RPC_E_NO_SPACE, -ENOSPC, 1 },
		{ RPC_E_IO, -EIO, 1 },
		{ 12345, -EIO, 1 },
	};

	cluster_open_patient(addr);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		mocks[0].nr_requests = 0;
		mocks[0].status = cases[i].status;
		CHECK_EQ(write_some(), cases[i].result);
		CHECK_EQ(mocks[0].nr_requests, cases[i].nr_requests);
	}
	cluster_close();
}

static void lost_writes_fail_the_flush(const struct addr *addr)
{
	cluster_open_patient(addr);
	mocks[0].loss_epoch++;
	CHECK_EQ(client_flush(client, &file, LARGE, NULL), 0);

	CHECK_EQ(write_some(), 0);
	mocks[0].loss_epoch++;
	CHECK_EQ(client_flush(client, &file, 0, NULL), -EIO);
	CHECK_EQ(client_flush(client, &file, LARGE, NULL), 0);

	/* A later write does not hide the loss. */
	CHECK_EQ(write_some(), 0);
	mocks[0].loss_epoch++;
	CHECK_EQ(write_some(), 0);
	CHECK_EQ(client_flush(client, &file, LARGE, NULL), -EIO);
	CHECK_EQ(mocks[1].nr_requests, 0);
	cluster_close();
}

static void damage_is_an_error(const struct addr *addr)
{
	cluster_open_patient(addr);
	mocks[0].damage_data = true;
	CHECK_EQ(read_all(NULL), -EIO);
	CHECK_EQ(client_read(client, &file, back, 10, 4090, NULL), -EIO);
	CHECK_EQ(counter("checksum_errors"), 2);
	cluster_close();
}

static void answers_without_progress_are_errors(const struct addr *addr)
{
	struct client_verification verification = {};
	struct client_listing listing = {};
	struct client_health health;
	u64 found;

	cluster_open_patient(addr);
	CHECK_EQ(client_seek(client, &file, 0, true, &found, NULL), -EIO);
	CHECK_EQ(client_store_list(client, 0, &listing, NULL), -EIO);
	CHECK_EQ(client_store_verify(client, 0, 5, &verification, NULL), -EIO);
	CHECK_EQ(client_store_check(client, 0, &health, NULL), -EIO);
	mocks[0].ignore = 1;
	CHECK_EQ(client_file_blocks(client, &file, 1, &found), -EIO);
	CHECK_EQ(counter("reconnects"), 0);
	cluster_close();
}

static void reconnects(const struct addr *addr)
{
	cluster_open_patient(addr);
	mocks[0].hang_up = true;
	CHECK_EQ(client_write(client, &file, data, LARGE, 0, NULL), 0);
	check_repeated(&mock_log(&mocks[0])[0].write,
		       &mock_log(&mocks[0])[1].write);
	CHECK_EQ(counter("reconnects"), 1);

	mocks[0].overlong_reply = true;
	CHECK_EQ(read_all(NULL), 0);
	CHECK_EQ(counter("reconnects"), 2);
	cluster_close();
}

static void *reader(void *cancel)
{
	return (void *)(intptr_t)read_all(cancel);
}

static pthread_t start_unanswered_read(struct client_cancel *cancel)
{
	pthread_t thread;

	mocks[0].ignore = 1;
	CHECK(!pthread_create(&thread, NULL, reader, cancel));
	sem_wait(&mocks[0].ignored_one);
	return thread;
}

static int result_of(pthread_t thread)
{
	void *result;

	pthread_join(thread, &result);
	return (intptr_t)result;
}

static void cancel_one_call(const struct addr *addr)
{
	struct client_cancel cancel = {};
	pthread_t thread;

	cluster_open_patient(addr);
	thread = start_unanswered_read(&cancel);
	client_cancel(client, &cancel);
	CHECK_EQ(result_of(thread), -EINTR);
	CHECK_EQ(read_all(&cancel), -EINTR);
	CHECK_EQ(read_all(NULL), 0);
	CHECK_EQ(counter("reconnects"), 0);
	cluster_close();
}

static void requests_follow_the_table(const struct addr *addr)
{
	const struct chain_table smaller = { 2, 1, 1, 2, &stores[1], chains };
	pthread_t thread;

	cluster_open_patient(addr);
	pthread_mutex_lock(&mocks[1].lock);
	memcpy(mocks[1].chunks, data, LARGE);
	mocks[1].ends[0] = LARGE;
	pthread_mutex_unlock(&mocks[1].lock);
	thread = start_unanswered_read(NULL);

	CHECK_EQ(client_set_table(client, &smaller), -EINVAL);
	chains[0] = (struct chain){ 8, 1, 1, { { .store = 0 } } };
	chains[1] = chains[0];
	CHECK_EQ(client_set_table(client, &smaller), 0);
	CHECK_EQ(result_of(thread), 0);
	CHECK_EQ(le32_to_cpu(mock_log(&mocks[1])[0].write.chunk.chain_version),
		 8);
	cluster_close();
}

static void greeting_and_usage(const struct addr *addr)
{
	struct client_greeting greeting;
	struct client_usage usage;
	struct error err;

	cluster_open_patient(addr);
	/* An unanswered greeting succeeds too, but only after 12 s. */
	set_deadline(10);
	CHECK_EQ(client_greet(client, &stores[1].addr, NULL, &greeting, &err),
		 0);
	set_deadline(SCENARIO_TIMEOUT_S);
	CHECK_EQ(greeting.store[0], 2);
	CHECK_EQ(greeting.inode_high_water, 77);
	CHECK_EQ(client_greet(client, addr, stores[1].uuid, &greeting, &err),
		 -EREMOTEIO);
	CHECK(strstr(err.text, "another store"));
	CHECK_EQ(client_usage(client, &usage), 0);
	CHECK_EQ(usage.total_bytes, 2000);

	mock_stop(&mocks[1]);
	CHECK_EQ(client_greet(client, &stores[1].addr, NULL, &greeting, &err),
		 -ECONNREFUSED);
	CHECK(strstr(err.text, addr_str(&stores[1].addr)));
	CHECK_EQ(client_usage(client, &usage), 0);
	CHECK_EQ(usage.nr_answered, 1);
	mocks[0].ignore = 1;
	CHECK_EQ(client_usage(client, &usage), -EIO);
	cluster_close();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "ranges-and-holes", ranges_and_holes },
		{ "stripes-are-all-told", stripes_are_all_told },
		{ "late-reply-is-acked", late_reply_is_acked },
		{ "retry-is-the-same-mutation", retry_is_the_same_mutation },
		{ "timeout-raises-the-epoch", timeout_raises_the_epoch },
		{ "statuses", statuses },
		{ "lost-writes-fail-the-flush", lost_writes_fail_the_flush },
		{ "damage-is-an-error", damage_is_an_error },
		{ "no-progress", answers_without_progress_are_errors },
		{ "reconnects", reconnects },
		{ "cancel", cancel_one_call },
		{ "requests-follow-the-table", requests_follow_the_table },
		{ "greeting-and-usage", greeting_and_usage },
	};

	return run_scenarios(scenarios, ARRAY_SIZE(scenarios), argc, argv);
}
