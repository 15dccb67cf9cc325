// SPDX-License-Identifier: GPL-2.0
/*
 * Submits direct reads while the server is stopped, so that they are surely in
 * flight, does something to the process or its memory, and lets the server go.
 * A submission that waits for the server ends in SIGALRM.
 */
#include <fcntl.h>
#include <libaio.h>
#include <liburing.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/guest/tools/stop.h"

#define DEPTH 32
#define BLOCK (64 * 1024)
#define TOTAL (DEPTH * BLOCK)
#define POISON 0xa5

/* Enough to be given the pages that a buffer's end has just freed. */
#define CANARY_SIZE (16 * TOTAL)

/* A task's flags in /proc. */
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10

struct engine {
	const char *name;
	void (*submit)(u8 *buf);
	unsigned int (*nr_complete)(void);
	void (*finish)(void);
};

static const struct engine *engine;
static u8 expected[TOTAL];
static pid_t server;
static int fd;

static io_context_t aio;
static struct io_uring ring;

static void aio_submit(u8 *buf)
{
	struct iocb iocbs[DEPTH], *list[DEPTH];

	CHECK_EQ(io_setup(DEPTH, &aio), 0);
	for (int i = 0; i < DEPTH; i++) {
		list[i] = &iocbs[i];
		io_prep_pread(list[i], fd, buf + i * BLOCK, BLOCK, i * BLOCK);
	}
	CHECK_EQ(io_submit(aio, DEPTH, list), DEPTH);
}

static unsigned int aio_nr_complete(void)
{
	struct io_event events[DEPTH];
	struct timespec now = {};

	return io_getevents(aio, 0, DEPTH, events, &now);
}

static void aio_finish(void)
{
	struct io_event events[DEPTH];

	CHECK_EQ(io_getevents(aio, DEPTH, DEPTH, events, NULL), DEPTH);
	for (int i = 0; i < DEPTH; i++)
		CHECK_EQ(events[i].res, BLOCK);
}

/* io_uring gives a read that would block to a thread, which only looks async. */
static void check_no_worker_thread(void)
{
	glob_t tasks;

	CHECK_EQ(glob("/proc/self/task/*/stat", 0, NULL, &tasks), 0);
	for (size_t i = 0; i < tasks.gl_pathc; i++)
		CHECK(!(task_state(tasks.gl_pathv[i]).flags & PF_IO_WORKER));
	globfree(&tasks);
}

static void uring_submit(u8 *buf)
{
	CHECK_EQ(io_uring_queue_init(DEPTH, &ring, 0), 0);
	for (int i = 0; i < DEPTH; i++)
		io_uring_prep_read(io_uring_get_sqe(&ring), fd, buf + i * BLOCK,
				   BLOCK, i * BLOCK);
	CHECK_EQ(io_uring_submit(&ring), DEPTH);
	check_no_worker_thread();
}

static unsigned int uring_nr_complete(void)
{
	return io_uring_cq_ready(&ring);
}

static void uring_finish(void)
{
	struct io_uring_cqe *cqe;

	for (int i = 0; i < DEPTH; i++) {
		CHECK_EQ(io_uring_wait_cqe(&ring, &cqe), 0);
		CHECK_EQ(cqe->res, BLOCK);
		io_uring_cqe_seen(&ring, cqe);
	}
}

static const struct engine engines[] = {
	{ "libaio", aio_submit, aio_nr_complete, aio_finish },
	{ "io_uring", uring_submit, uring_nr_complete, uring_finish },
};

/* With @file -1, the memory is private and anonymous. */
static u8 *map_poisoned(size_t len, int file)
{
	int flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
	u8 *buf = mmap(NULL, len, PROT_READ | PROT_WRITE, flags, file, 0);

	CHECK(buf != MAP_FAILED);
	return memset(buf, POISON, len);
}

static void check_poisoned(const u8 *buf, size_t len)
{
	CHECK(buf[0] == POISON && !memcmp(buf, buf + 1, len - 1));
}

static long long pinned_pages(void)
{
	FILE *refresh = fopen("/proc/sys/vm/stat_refresh", "we");
	long long value, pinned = 0;
	char name[64];
	FILE *file;

	CHECK(refresh && fputs("1", refresh) >= 0 && !fclose(refresh));
	file = fopen("/proc/vmstat", "re");
	CHECK(file);
	while (fscanf(file, "%63s %lld", name, &value) == 2) {
		if (!strcmp(name, "nr_foll_pin_acquired"))
			pinned += value;
		else if (!strcmp(name, "nr_foll_pin_released"))
			pinned -= value;
	}
	fclose(file);
	return pinned;
}

static void start_reads(u8 *buf)
{
	long long pinned;

	stop_process(server);
	pinned = pinned_pages();
	engine->submit(buf);
	CHECK_EQ(engine->nr_complete(), 0);
	CHECK(pinned_pages() - pinned >= TOTAL / getpagesize());
}

static void finish_reads(void)
{
	CHECK_EQ(kill(server, SIGCONT), 0);
	engine->finish();
}

static void await_success(pid_t child)
{
	int status;

	CHECK_EQ(waitpid(child, &status, 0), child);
	CHECK_EQ(status, 0);
}

static void plain(void)
{
	u8 *buf = map_poisoned(TOTAL, -1);

	start_reads(buf);
	finish_reads();
	CHECK(!memcmp(buf, expected, TOTAL));
}

/* Were the pages not pinned, the parent's writes would move it to copies. */
static void across_fork(void)
{
	u8 *buf = map_poisoned(TOTAL, -1);
	int finished[2];
	pid_t child;
	char byte;

	start_reads(buf);
	CHECK_EQ(pipe(finished), 0);
	child = fork();
	CHECK(child >= 0);
	if (!child) {
		close(finished[1]);
		CHECK_EQ(read(finished[0], &byte, 1), 0);
		check_poisoned(buf, TOTAL);
		_exit(0);
	}
	memset(buf, ~POISON, TOTAL);
	finish_reads();
	CHECK(!memcmp(buf, expected, TOTAL));
	close(finished[1]);
	await_success(child);
}

static void across_munmap(void)
{
	u8 *buf = map_poisoned(TOTAL, -1);

	start_reads(buf);
	CHECK_EQ(munmap(buf, TOTAL), 0);
	buf = map_poisoned(CANARY_SIZE, -1);
	finish_reads();
	check_poisoned(buf, CANARY_SIZE);
}

static void across_exit(void)
{
	pid_t child = fork();
	char path[64];
	u8 *canary;

	CHECK(child >= 0);
	if (!child) {
		alarm(SCENARIO_TIMEOUT_S);
		start_reads(map_poisoned(TOTAL, -1));
		_exit(0);
	}
	/* Under libaio the exit waits for the reads. */
	snprintf(path, sizeof(path), "/proc/%d/stat", child);
	while (!(task_state(path).flags & PF_EXITING))
		usleep(POLL_US);
	canary = map_poisoned(CANARY_SIZE, -1);
	CHECK_EQ(kill(server, SIGCONT), 0);
	await_success(child);

	/* These queue behind the child's reads, and show that all is well. */
	CHECK_EQ(pread(fd, map_poisoned(TOTAL, -1), TOTAL, 0), TOTAL);
	check_poisoned(canary, CANARY_SIZE);
}

/* The pages are cleaned in flight: only dirtying them anew saves the data. */
static void into_mapped_file(void)
{
	int file = open(".", O_TMPFILE | O_RDWR, 0600);
	u8 *buf;

	CHECK(file >= 0 && !ftruncate(file, TOTAL));
	buf = map_poisoned(TOTAL, file);
	start_reads(buf);
	CHECK_EQ(fsync(file), 0);
	finish_reads();
	CHECK(!munmap(buf, TOTAL) && !fsync(file));

	buf = map_poisoned(TOTAL, -1);
	CHECK_EQ(fcntl(file, F_SETFL, O_DIRECT), 0);
	CHECK_EQ(pread(file, buf, TOTAL, 0), TOTAL);
	CHECK(!memcmp(buf, expected, TOTAL));
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	{ "plain", plain },
	{ "fork", across_fork },
	{ "munmap", across_munmap },
	{ "exit", across_exit },
	{ "dirty", into_mapped_file },
};

int main(int argc, char **argv)
{
	void (*run)(void) = NULL;

	for (size_t i = 0; argc == 6 && i < ARRAY_SIZE(cases); i++)
		if (!strcmp(argv[1], cases[i].name))
			run = cases[i].run;
	for (size_t i = 0; run && i < ARRAY_SIZE(engines); i++)
		if (!strcmp(argv[2], engines[i].name))
			engine = &engines[i];
	if (!engine) {
		fputs("Usage: async-check plain|fork|munmap|exit|dirty libaio|io_uring FILE REFERENCE SERVER_PID\n",
		      stderr);
		return 2;
	}

	alarm(SCENARIO_TIMEOUT_S);
	CHECK_EQ(read(open(argv[4], O_RDONLY), expected, TOTAL), TOTAL);
	fd = open(argv[3], O_RDONLY | O_DIRECT);
	CHECK(fd >= 0);
	server = atoi(argv[5]);
	run();
	return 0;
}
