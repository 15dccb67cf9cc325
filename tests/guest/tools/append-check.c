// SPDX-License-Identifier: GPL-2.0
/*
 * append-check FILE ACTION [NUMBER...]
 *
 *   write WRITER COUNT    appends records, by each kind of call in turn
 *   fast WRITER COUNT     also with RWF_APPEND, and checks the file position
 *   verify WRITERS COUNT  they are all there: once, whole, in order, without gaps
 *   failing               appends that fail or are short leave no gap
 *   large                 the pieces of a long asynchronous append keep their order
 *   mapped                stores to the last page and appends spare each other
 */
#include <fcntl.h>
#include <libaio.h>
#include <liburing.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "tests/guest/tools/check.h"

#define PAGE 4096
#define WRITERS_MAX 16
#define RECORD_MAX 20000

struct label {
	u32 writer;
	u32 number;
};

static const char *path;
static io_context_t aio;
static struct io_uring ring;
static int fd;

/* Most are short, and one in eight covers pages. Returns the length. */
static u32 make_record(struct label label, u8 *record)
{
	unsigned int seed = label.number * WRITERS_MAX + label.writer;
	u32 most = rand_r(&seed) % 8 ? 700 : RECORD_MAX - sizeof(label) - 1;
	u32 len = (sizeof(label) + rand_r(&seed) % most) | 1;

	memcpy(record, &label, sizeof(label));
	for (u32 i = sizeof(label); i < len; i++)
		record[i] = 1 + (seed + i) % 251;
	return len;
}

static long write_aio(int to, void *buf, size_t len)
{
	struct iocb iocb, *list = &iocb;
	struct io_event event;

	io_prep_pwrite(&iocb, to, buf, len, 0);
	CHECK_EQ(io_submit(aio, 1, &list), 1);
	CHECK_EQ(io_getevents(aio, 1, 1, &event, NULL), 1);
	return event.res;
}

static long write_uring(void *buf, size_t len)
{
	struct io_uring_cqe *cqe;
	long done;

	io_uring_prep_write(io_uring_get_sqe(&ring), fd, buf, len, 0);
	CHECK_EQ(io_uring_submit(&ring), 1);
	CHECK_EQ(io_uring_wait_cqe(&ring, &cqe), 0);
	done = cqe->res;
	io_uring_cqe_seen(&ring, cqe);
	return done;
}

static void check_before(off_t end, const u8 *bytes, u32 len)
{
	static u8 back[RECORD_MAX];

	CHECK_EQ(pread(fd, back, len, end - len), len);
	CHECK(!memcmp(back, bytes, len));
}

static void write_records(u32 writer, u32 count, bool fast)
{
	int direct = open(path, O_WRONLY | O_APPEND | O_DIRECT);
	int plain = open(path, O_WRONLY);
	static u8 record[RECORD_MAX];

	CHECK(direct >= 0 && plain >= 0);
	CHECK_EQ(io_uring_queue_init(1, &ring, 0), 0);
	for (u32 i = 0; i < count; i++) {
		u32 len = make_record((struct label){ writer, i }, record);
		struct iovec iov[] = { { record, 5 }, { record + 5, len - 5 } };

		switch (i % 6) {
		case 0:
			CHECK_EQ(write(fd, record, len), len);
			if (fast)
				check_before(lseek(fd, 0, SEEK_CUR), record,
					     len);
			break;
		case 1:
			CHECK_EQ(write_aio(direct, record, len), len);
			break;
		case 2:
			CHECK_EQ(write_uring(record, len), len);
			break;
		case 3:
			CHECK_EQ(pwritev2(fast ? plain : fd, iov, 2, 0,
					  RWF_APPEND),
				 len);
			break;
		default:
			CHECK_EQ(writev(fd, iov, 2), len);
		}
	}
	CHECK(!fsync(fd) && !close(direct) && !close(plain));
}

static void verify_records(u32 nr_writers, u32 count)
{
	static u8 record[RECORD_MAX], back[RECORD_MAX];
	u32 next[WRITERS_MAX] = {}, nr_turns = 0, last = 0;
	FILE *file = fopen(path, "r");
	struct label label;

	CHECK(file && nr_writers <= WRITERS_MAX);
	for (u32 i = 0; i < nr_writers * count; i++) {
		u32 rest;

		CHECK_EQ(fread(&label, sizeof(label), 1, file), 1);
		CHECK(label.writer < nr_writers && label.number < count);
		CHECK_EQ(label.number, next[label.writer]++);
		rest = make_record(label, record) - sizeof(label);
		CHECK_EQ(fread(back, 1, rest, file), rest);
		CHECK(!memcmp(back, record + sizeof(label), rest));
		nr_turns += label.writer != last;
		last = label.writer;
	}
	CHECK_EQ(getc(file), EOF);
	fclose(file);
	printf("The writers took %u turns.\n", nr_turns);
	CHECK(nr_turns > nr_writers);
}

static void *map(size_t len, int flags, int file)
{
	void *memory = mmap(NULL, len, PROT_READ | PROT_WRITE, flags, file, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static void check_next_append(off_t start)
{
	CHECK_EQ(write(fd, "next", 4), 4);
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), start + 4);
	CHECK_EQ(lseek(fd, 0, SEEK_END), start + 4);
	check_before(start + 4, (const u8 *)"next", 4);
}

static void append_failing(void)
{
	u8 *buf = map(2 * PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	struct rlimit limit = { 2 * PAGE, RLIM_INFINITY };

	CHECK(!mprotect(buf + PAGE, PAGE, PROT_NONE));
	check_next_append(0);
	CHECK(write(fd, buf + PAGE, 100) < 0 && errno == EFAULT);
	check_next_append(4);
	CHECK_EQ(write(fd, buf, 2 * PAGE), PAGE);
	check_next_append(PAGE + 8);

	signal(SIGXFSZ, SIG_IGN);
	CHECK(!setrlimit(RLIMIT_FSIZE, &limit));
	CHECK_EQ(write(fd, buf, PAGE), PAGE - 12);
	CHECK(write(fd, buf, 1) < 0 && errno == EFBIG);
	limit.rlim_cur = RLIM_INFINITY;
	CHECK(!setrlimit(RLIMIT_FSIZE, &limit));
	check_next_append(2 * PAGE);
}

static void append_large(void)
{
	int direct = open(path, O_WRONLY | O_APPEND | O_DIRECT);
	const u32 len = (4 << 20) + 123;
	u8 *buf = map(2 * len, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	for (u32 i = 0; i < len; i += 1000)
		buf[i] = i / 1000 % 251;
	for (u32 round = 0; round < 3; round++) {
		CHECK_EQ(write_aio(direct, buf, len), len);
		CHECK_EQ(pread(fd, buf + len, len, round * len), len);
		CHECK(!memcmp(buf, buf + len, len));
	}
}

static atomic_bool appended;

static void *store_counts(void *word)
{
	for (u32 count = 0; !appended; count++) {
		CHECK_EQ(atomic_fetch_add((atomic_uint *)word, 1), count);
		usleep(100);
	}
	return NULL;
}

static void append_mapped(void)
{
	u8 bytes[PAGE] = {};
	pthread_t thread;

	CHECK_EQ(write(fd, bytes, 16), 16);
	CHECK(!pthread_create(&thread, NULL, store_counts,
			      map(PAGE, MAP_SHARED, fd)));
	memset(bytes, 'a', PAGE);
	for (u32 end = 16; end < PAGE; end += 16)
		CHECK_EQ(write(fd, bytes, 16), 16);
	appended = true;
	pthread_join(thread, NULL);
	CHECK(!fsync(fd));
	check_before(PAGE, bytes, PAGE - 16);
}

int main(int argc, char **argv)
{
	const char *action = argc > 2 ? argv[2] : "";

	CHECK(argc == 3 || argc == 5);
	path = argv[1];
	fd = open(path, O_RDWR | O_CREAT | O_APPEND, 0644);
	CHECK(fd >= 0 && !io_setup(1, &aio));
	if (argc == 5 && !strcmp(action, "verify"))
		verify_records(atoi(argv[3]), atoi(argv[4]));
	else if (argc == 5)
		write_records(atoi(argv[3]), atoi(argv[4]),
			      !strcmp(action, "fast"));
	else if (!strcmp(action, "failing"))
		append_failing();
	else if (!strcmp(action, "large"))
		append_large();
	else if (!strcmp(action, "mapped"))
		append_mapped();
	else
		return 2;
	CHECK(!close(fd));
	return 0;
}
