// SPDX-License-Identifier: GPL-2.0
/*
 * linear-record FILE CLOCK ID SEED WRITE_PERCENT PAUSE_MS >HISTORY
 *
 * Makes direct reads and writes from several threads until it is killed, and
 * prints them for linear-check. FILE starts as a hole of NR_GROUPS MiB. The
 * registers are a group of blocks at the start of each MiB, so that they lie on
 * many chains. Each recorder of a file has its own ID. A thread pauses for
 * up to PAUSE_MS after each operation.
 *
 * CLOCK is a page that all recorders share, even between guests. They use no
 * host's clock, so skew does not matter.
 */

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "tests/guest/tools/check.h"
#include "tests/guest/tools/dice.h"
#include "tests/linear/block.h"
#include "tests/linear/history.h"

#define MAX_RECORDERS 8
#define NR_THREADS 3
#define NR_GROUPS 4
#define GROUP_BLOCKS 8
#define GROUP_STRIDE (1 << 20)

struct worker {
	struct block blocks[GROUP_BLOCKS] __attribute__((aligned(4096)));
	struct dice dice;
	u32 slot;
	u64 last_value;
};

static _Atomic u64 *clock_slots;
static u32 write_percent, max_pause_us;
static int fd;

/*
 * More than every time that was given before this call began. So if one call's
 * time is less than another's, it began before the other returned. Each slot has
 * one writer, since a guest with one emulated CPU has no atomic increment.
 */
static u64 tick(const struct worker *worker)
{
	u64 time = 0;

	for (int i = 0; i < MAX_RECORDERS * NR_THREADS; i++)
		time = max_t(u64, time, clock_slots[i]);
	atomic_store_explicit(&clock_slots[worker->slot], ++time,
			      memory_order_release);
	atomic_thread_fence(memory_order_seq_cst);
	return time;
}

/* @event is of the first of @nr blocks. */
static void record(const struct worker *worker, struct event event, u32 nr)
{
	enum event_kind kind = event.kind;

	for (u32 i = 0; i < nr; i++, event.block++) {
		const struct block *block = &worker->blocks[i];

		if (kind != EVENT_FAILED)
			event.value = block_value(block);
		if (kind == EVENT_READ)
			event.kind = block_is_torn(block) ? EVENT_TORN : kind;
		event_print(stdout, &event);
	}
	CHECK_EQ(fflush(stdout), 0);
}

static void operate(struct worker *worker)
{
	struct dice *dice = &worker->dice;
	bool writes = dice_roll(dice, 100) < write_percent;
	/* Some are large enough to travel in lent memory. */
	u32 nr = dice_roll(dice, 4) ? 1 : 1 + dice_roll(dice, GROUP_BLOCKS);
	u32 first = dice_roll(dice, GROUP_BLOCKS - nr + 1);
	u32 group = dice_roll(dice, NR_GROUPS);
	off_t offset = group * GROUP_STRIDE + first * sizeof(struct block);
	struct event event = { .block = group * GROUP_BLOCKS + first };
	ssize_t len = nr * sizeof(struct block), done;

	if (writes) {
		for (u32 i = 0; i < nr; i++)
			block_fill(&worker->blocks[i], ++worker->last_value);
		event.kind = EVENT_WRITE;
		event.start = tick(worker);
		event.end = event.start;
		record(worker, event, nr);
		done = pwrite(fd, worker->blocks, len, offset);
	} else {
		/* What a read leaves untouched is torn. */
		memset(worker->blocks, 0x55, len);
		event.start = tick(worker);
		done = pread(fd, worker->blocks, len, offset);
	}
	event.end = tick(worker);
	event.kind = writes ? EVENT_WROTE : EVENT_READ;
	if (done != len) {
		event.kind = EVENT_FAILED;
		event.value = done < 0 ? errno : 0;
	}
	record(worker, event, nr);
}

static void *work(void *arg)
{
	struct worker *worker = arg;

	for (;;) {
		operate(worker);
		usleep(dice_roll(&worker->dice, max_pause_us));
	}
	return NULL;
}

static void map_clock(const char *path)
{
	int clock_fd = open(path, O_RDWR | O_CLOEXEC);

	CHECK(clock_fd >= 0);
	clock_slots = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED,
			   clock_fd, 0);
	CHECK(clock_slots != MAP_FAILED);
	close(clock_fd);
}

int main(int argc, char **argv)
{
	static struct worker workers[NR_THREADS];
	pthread_t thread;
	sigset_t signals;
	u32 id;

	if (argc != 7) {
		fputs("Usage: linear-record FILE CLOCK ID SEED WRITE_PERCENT PAUSE_MS\n",
		      stderr);
		return 2;
	}
	fd = open(argv[1], O_RDWR | O_DIRECT | O_CLOEXEC);
	CHECK(fd >= 0);
	CHECK_EQ(lseek(fd, 0, SEEK_END), NR_GROUPS * GROUP_STRIDE);
	map_clock(argv[2]);
	id = atoi(argv[3]);
	CHECK(id < MAX_RECORDERS);
	write_percent = atoi(argv[5]);
	max_pause_us = atoi(argv[6]) * 1000;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	for (int i = 0; i < NR_THREADS; i++) {
		struct worker *worker = &workers[i];

		worker->slot = id * NR_THREADS + i;
		worker->dice = dice_create(atoi(argv[4]), worker->slot);
		worker->last_value = (worker->slot + 1ULL) << 32;
		CHECK_EQ(pthread_create(&thread, NULL, work, worker), 0);
	}
	while (sigwaitinfo(&signals, NULL) < 0)
		CHECK_EQ(errno, EINTR);

	/* Ends between two lines, and abandons the operations in flight. */
	flockfile(stdout);
	CHECK_EQ(fflush(stdout), 0);
	_exit(0);
}
