// SPDX-License-Identifier: GPL-2.0
/*
 * vector-check FILE: direct I/O with vectors of every shape, against a model.
 * The bytes between a vector's pieces must stay as they were.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "proto/base.h"
#include "tests/guest/tools/check.h"

#define PAGE 4096
#define FILE_SIZE (4 << 20)
#define ARENA (8 << 20)
#define PIECES_MAX 600
#define ROUNDS 40
#define POISON 0xa5

static u8 model[FILE_SIZE];
static u8 expected[ARENA];
static struct iovec iov[PIECES_MAX];
static u8 *arena;
static atomic_bool stop_scribbling;
static int fd;

static size_t random_size(size_t most)
{
	size_t size = 1 + random() % most;

	return random() % 3 ? size : DIV_ROUND_UP(size, PAGE) * PAGE;
}

/* Pieces in ascending order, some adjacent. Returns their number. */
static int random_vector(size_t *total)
{
	static const size_t scales[] = { 40, PAGE, 5 * PAGE, 300 * PAGE };
	size_t scale = scales[random() % ARRAY_SIZE(scales)];
	int wanted = 1 + random() % PIECES_MAX;
	size_t at = 0;
	int nr;

	for (nr = 0, *total = 0; nr < wanted; nr++) {
		size_t len = random_size(scale);

		at += random() % 4 ? random_size(PAGE) : 0;
		if (at + len > ARENA || *total + len > FILE_SIZE / 2)
			break;
		iov[nr] = (struct iovec){ arena + at, len };
		at += len;
		*total += len;
	}
	return nr;
}

static void write_some(void)
{
	size_t pos = random() % (FILE_SIZE / 2), total;
	int nr = random_vector(&total);
	u8 *to = model + pos;
	u32 state = random();

	for (int i = 0; i < nr; to += iov[i++].iov_len) {
		for (size_t j = 0; j < iov[i].iov_len; j++) {
			state = state * 1664525 + 1013904223;
			to[j] = state >> 24;
		}
		memcpy(iov[i].iov_base, to, iov[i].iov_len);
	}
	CHECK_EQ(pwritev(fd, iov, nr, pos), total);
}

static void read_some(void)
{
	size_t pos = random() % (FILE_SIZE / 2), total;
	int nr = random_vector(&total);
	u8 *from = model + pos;

	memset(arena, POISON, ARENA);
	memset(expected, POISON, ARENA);
	for (int i = 0; i < nr; from += iov[i++].iov_len)
		memcpy(expected + ((u8 *)iov[i].iov_base - arena), from,
		       iov[i].iov_len);
	CHECK_EQ(preadv(fd, iov, nr, pos), total);
	CHECK(!memcmp(arena, expected, ARENA));
}

/* The last piece wins, although the earlier ones then fail their checksums. */
static void check_overlap(void)
{
	for (int i = 0; i < 4; i++)
		iov[i] = (struct iovec){ arena, 3 * PAGE };
	memset(model, 1, 9 * PAGE);
	CHECK_EQ(pwrite(fd, model, 9 * PAGE, 0), 9 * PAGE);
	CHECK_EQ(preadv(fd, iov, 4, 0), 12 * PAGE);
	CHECK(!memcmp(arena, model + 9 * PAGE, 3 * PAGE));
}

static void *scribble(void *unused)
{
	while (!atomic_load(&stop_scribbling))
		atomic_fetch_add((atomic_ullong *)arena, 1);
	return NULL;
}

/* A buffer that changes under a write spoils only the bytes that change. */
static void check_changing_buffer(void)
{
	const size_t len = 16 * PAGE, skip = sizeof(atomic_ullong);
	pthread_t thread;

	memset(arena, 2, len);
	CHECK_EQ(pthread_create(&thread, NULL, scribble, NULL), 0);
	for (int i = 0; i < 8; i++)
		CHECK_EQ(pwrite(fd, arena, len, 0), len);
	atomic_store(&stop_scribbling, true);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	CHECK_EQ(pread(fd, model, len, 0), len);
	CHECK(!memcmp(model + skip, arena + skip, len - skip));
}

/* What precedes an unmapped page is transferred, and counted. */
static void check_bad_address(void)
{
	u8 *edge = arena + 16 * PAGE;

	CHECK_EQ(munmap(edge, PAGE), 0);
	CHECK_EQ(pread(fd, edge, PAGE, 0), -1);
	CHECK_EQ(errno, EFAULT);
	CHECK_EQ(pread(fd, arena, 32 * PAGE, 0), 16 * PAGE);
	CHECK(!memcmp(arena, model, 16 * PAGE));
	CHECK_EQ(pwrite(fd, arena, 32 * PAGE, FILE_SIZE), 16 * PAGE);
	CHECK_EQ(lseek(fd, 0, SEEK_END), FILE_SIZE + 16 * PAGE);
}

int main(int argc, char **argv)
{
	CHECK_EQ(argc, 2);
	fd = open(argv[1], O_RDWR | O_CREAT | O_EXCL | O_DIRECT, 0600);
	CHECK(fd >= 0);
	arena = mmap(NULL, ARENA, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(arena != MAP_FAILED);
	CHECK_EQ(ftruncate(fd, FILE_SIZE), 0);

	srandom(1);
	for (int round = 0; round < ROUNDS; round++) {
		write_some();
		read_some();
	}
	CHECK_EQ(pread(fd, arena, ARENA, 0), FILE_SIZE);
	CHECK(!memcmp(arena, model, FILE_SIZE));
	check_overlap();
	check_changing_buffer();
	check_bad_address();
	return 0;
}
