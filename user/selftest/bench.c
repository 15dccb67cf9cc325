// SPDX-License-Identifier: GPL-2.0
/*
 * It uses the kernel's asynchronous I/O, as fio's libaio does. Each round of writes
 * has a seed of its own, and each page remembers its last one, so a write that was
 * lost shows when the file is read back.
 */
#include "user/selftest/bench.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/selftest/content.h"
#include "user/util/clock.h"

#define PAGE 4096U
#define MIB (1U << 20)
#define DEPTH_MAX 32U
#define BUFFER_SIZE (8 * MIB)

struct load {
	const char *name;
	bool writes;
	u32 size;
	u32 depth; /* times @size, at most BUFFER_SIZE */
};

static const struct load loads[BENCH_LOADS] = {
	{ "4k:1", false, PAGE, 1 },	   { "4k:32", false, PAGE, 32 },
	{ "64k:8", false, 64 << 10, 8 },   { "1m:8", false, MIB, 8 },
	{ "write:4k:32", true, PAGE, 32 }, { "write:1m:8", true, MIB, 8 },
};

struct bench {
	const struct workplace *place;
	struct error *err;
	aio_context_t aio;
	u8 *buffer;
	u8 *versions; /* by page */
	u8 version;
	u64 random;
};

/* One pass of a load: over the whole file in order, or else for a time. */
struct pass {
	const struct load *load;
	int fd;
	bool in_order;
	u64 end_ns;
	u64 nr_started;
	u32 nr_busy;
	struct iocb slots[DEPTH_MAX];
};

/* A file has fewer than 2^40 words, so versions share none. */
static u64 seed_of(const struct bench *bench, u8 version)
{
	return bench->place->seed + ((u64)version << 40);
}

/* Slots keep to their own blocks, so no two writes to one are under way. */
static bool choose_block(struct bench *bench, struct pass *pass, u32 slot,
			 u64 *block)
{
	u64 nr_blocks = bench->place->size / pass->load->size;
	u32 depth = pass->load->depth;

	if (pass->in_order) {
		*block = pass->nr_started;
		return *block < nr_blocks;
	}
	*block = content_random(&bench->random) % (nr_blocks / depth) * depth +
		 slot;
	return pass->nr_started < depth || clock_now_ns() < pass->end_ns;
}

static bool prepare(struct bench *bench, struct pass *pass, u32 slot)
{
	const struct load *load = pass->load;
	u8 *buf = bench->buffer + slot * load->size;
	u64 block, pos;

	if (!choose_block(bench, pass, slot, &block))
		return false;
	pos = block * load->size;
	if (load->writes) {
		content_fill(buf, load->size, pos,
			     seed_of(bench, bench->version));
		memset(bench->versions + pos / PAGE, bench->version,
		       load->size / PAGE);
	}
	/* The same block may come twice, and a read must not find it there. */
	for (u32 done = 0; !load->writes && done < load->size; done += PAGE)
		memset(buf + done, 0, sizeof(u64));
	pass->slots[slot] = (struct iocb){
		.aio_data = slot,
		.aio_lio_opcode = load->writes ? IOCB_CMD_PWRITE :
						 IOCB_CMD_PREAD,
		.aio_fildes = pass->fd,
		.aio_buf = (unsigned long)buf,
		.aio_nbytes = load->size,
		.aio_offset = pos,
	};
	pass->nr_started++;
	return true;
}

static int start(struct bench *bench, struct pass *pass, u32 slot)
{
	struct iocb *iocb = &pass->slots[slot];

	if (!prepare(bench, pass, slot))
		return 0;
	if (syscall(SYS_io_submit, bench->aio, 1, &iocb) != 1)
		return error_sys(bench->err, -errno, "io_submit");
	pass->nr_busy++;
	return 0;
}

static int finish(struct bench *bench, struct pass *pass,
		  const struct io_event *event)
{
	const struct load *load = pass->load;
	const u8 *buf = bench->buffer + event->data * load->size;
	u64 pos = pass->slots[event->data].aio_offset;
	int ret = 0;

	pass->nr_busy--;
	if (event->res != load->size)
		return error_sys(bench->err, event->res < 0 ? event->res : -EIO,
				 "%s of %u bytes at byte %llu",
				 load->writes ? "write" : "read", load->size,
				 pos);
	for (u32 done = 0; !ret && !load->writes && done < load->size;
	     done += PAGE)
		ret = content_verify(buf + done, PAGE, pos + done,
				     seed_of(bench,
					     bench->versions[(pos + done) /
							     PAGE]),
				     bench->err);
	return ret;
}

/* After a failure, I/O is under way until the context is destroyed. */
static int run_pass(struct bench *bench, struct pass *pass)
{
	struct io_event events[DEPTH_MAX];
	int ret = 0;

	for (u32 slot = 0; !ret && slot < pass->load->depth; slot++)
		ret = start(bench, pass, slot);
	while (!ret && pass->nr_busy) {
		long nr = syscall(SYS_io_getevents, bench->aio, 1, DEPTH_MAX,
				  events, NULL);

		if (nr < 0 && errno != EINTR)
			ret = error_sys(bench->err, -errno, "io_getevents");
		for (long i = 0; !ret && i < nr; i++)
			ret = finish(bench, pass, &events[i]) ?:
				      start(bench, pass, events[i].data);
	}
	return ret;
}

static int sweep(struct bench *bench, int fd, bool writes)
{
	const struct load load = { .writes = writes, .size = MIB, .depth = 8 };
	struct pass pass = { .load = &load, .fd = fd, .in_order = true };

	return run_pass(bench, &pass);
}

static int read_back(struct bench *bench, int written)
{
	int fd, ret;

	if (fsync(written))
		return error_sys(bench->err, -errno, "fsync");
	fd = openat(bench->place->other_dir, BENCH_FILE,
		    O_RDONLY | O_DIRECT | O_CLOEXEC);
	if (fd < 0)
		return error_sys(bench->err, -errno,
				 "open in the second mount");
	ret = sweep(bench, fd, false);
	close(fd);
	return ret ? error_prefix(bench->err, ret, "in the second mount") : 0;
}

static int compare_rates(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static int measure(struct bench *bench, int fd, const struct load *load)
{
	double rates[BENCH_ROUNDS], median;
	int ret = 0;

	for (u32 i = 0; !ret && i < BENCH_ROUNDS; i++) {
		u64 start_ns = clock_now_ns();
		struct pass pass = {
			.load = load,
			.fd = fd,
			.end_ns = start_ns +
				  bench->place->time_ms * NSEC_PER_MSEC,
		};

		bench->version += load->writes;
		ret = run_pass(bench, &pass);
		rates[i] = (double)pass.nr_started * NSEC_PER_SEC /
			   (clock_now_ns() - start_ns);
	}
	if (!ret && load->writes)
		ret = read_back(bench, fd);
	if (ret)
		return error_prefix(bench->err, ret, "%s", load->name);
	qsort(rates, BENCH_ROUNDS, sizeof(*rates), compare_rates);
	median = rates[BENCH_ROUNDS / 2];
	printf("%-12s %12.0f %12.2f %14.0f %14.0f\n", load->name, median,
	       median * load->size / MIB, rates[0], rates[BENCH_ROUNDS - 1]);
	return 0;
}

static int run_loads(struct bench *bench)
{
	int fd = openat(bench->place->dir, BENCH_FILE,
			O_RDWR | O_CREAT | O_EXCL | O_DIRECT | O_CLOEXEC, 0600);
	int ret;

	if (fd < 0)
		return error_sys(bench->err, -errno, "open");
	ret = sweep(bench, fd, true) ?: read_back(bench, fd);
	if (!ret)
		printf("%-12s %12s %12s %14s %14s\n", "Load", "I/Os per s",
		       "MiB/s", "slowest round", "fastest round");
	for (u32 i = 0; !ret && i < BENCH_LOADS; i++)
		ret = measure(bench, fd, &loads[i]);
	if (close(fd) && !ret)
		ret = error_sys(bench->err, -errno, "close");
	return ret;
}

int bench_run(const struct workplace *place, struct error *err)
{
	struct bench bench = {
		.place = place,
		.err = err,
		.buffer = aligned_alloc(MIB, BUFFER_SIZE),
		.versions = calloc(place->size / PAGE, 1),
		.random = place->seed,
	};
	int ret;

	if (!bench.buffer || !bench.versions) {
		ret = error_sys(err, -ENOMEM, "cannot get buffers");
	} else if (syscall(SYS_io_setup, DEPTH_MAX, &bench.aio)) {
		ret = error_sys(err, -errno, "io_setup");
	} else {
		ret = run_loads(&bench);
		syscall(SYS_io_destroy, bench.aio);
	}
	free(bench.versions);
	free(bench.buffer);
	return ret;
}
