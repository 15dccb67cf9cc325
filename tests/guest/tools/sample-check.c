// SPDX-License-Identifier: GPL-2.0
/*
 * KIO_IOC_SAMPLE with as many servers as a table can have, and a read waiting for
 * each. They have no address, so nothing is sent.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <uapi/kio.h>

#include "proto/layout/layout.h"
#include "tests/guest/tools/check.h"
#include "user/util/clock.h"

#define NR_SERVERS LAYOUT_STORES_MAX
#define NR_FILES (NR_SERVERS / KIO_STRIPES_MAX)
#define FILE_SIZE (KIO_STRIPES_MAX << LAYOUT_CHUNK_SHIFT_MIN)
#define UNTOUCHED 77

static struct kio_sample samples[NR_SERVERS];
static int dev;

static void set_up(void)
{
	static struct kio_store stores[NR_SERVERS];
	static struct kio_chain chains[NR_SERVERS];
	const struct kio_attach attach = {
		.version = KIO_API_VERSION,
		.rpc_timeout_ms = KIO_TIMEOUT_MAX_MS,
		.timeout_ms = KIO_TIMEOUT_MAX_MS,
		.origin = 1,
	};
	const struct kio_table table = {
		.nr_stores = NR_SERVERS,
		.nr_chains = NR_SERVERS,
		.stores = (size_t)stores,
		.chains = (size_t)chains,
	};

	for (u32 i = 0; i < NR_SERVERS; i++) {
		stores[i] = (struct kio_store){ .uuid = { 1, i >> 8, i } };
		chains[i] = (struct kio_chain){ 1, 1, { i } };
	}
	dev = open(KIO_DEVICE, O_RDWR);
	CHECK_EQ(ioctl(dev, KIO_IOC_ATTACH, &attach), 0);
	CHECK_EQ(ioctl(dev, KIO_IOC_SET_TABLE, &table), 0);
}

/* The readers share @buffer. */
static pid_t start_reader(u32 number, void *buffer)
{
	struct kio_open file = {
		.file = { .inode = number + 1,
			  .generation = 1,
			  .size = FILE_SIZE },
		.chunk_shift = LAYOUT_CHUNK_SHIFT_MIN,
		.nr_stripes = KIO_STRIPES_MAX,
	};
	pid_t pid = fork();
	char path[32];
	int fd;

	CHECK(pid >= 0);
	if (pid)
		return pid;
	for (u32 i = 0; i < KIO_STRIPES_MAX; i++)
		file.chains[i] = number * KIO_STRIPES_MAX + i;
	fd = ioctl(dev, KIO_IOC_OPEN, &file);
	CHECK(fd >= 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	fd = open(path, O_RDONLY | O_DIRECT);
	CHECK(fd >= 0);
	CHECK_EQ(read(fd, buffer, FILE_SIZE), FILE_SIZE);
	_exit(1);
}

/* Returns how many there are, or a negative errno. */
static int sample(void *to, u32 room, u32 reserved)
{
	struct kio_samples request = { room, reserved, (size_t)to };

	return ioctl(dev, KIO_IOC_SAMPLE, &request) ? -errno : (int)request.nr;
}

int main(void)
{
	void *buffer = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t readers[NR_FILES];
	u64 began_ms;

	set_deadline(SCENARIO_TIMEOUT_S);
	set_up();
	CHECK_EQ(sample(NULL, 0, 0), 0);
	CHECK_EQ(sample(NULL, 0, 1), -EINVAL);
	for (u32 i = 0; i < NR_FILES; i++)
		readers[i] = start_reader(i, buffer);
	while (sample(NULL, 0, 0) != NR_SERVERS)
		usleep(100000);

	CHECK_EQ(sample(NULL, 1, 0), -EFAULT);
	samples[1].path = UNTOUCHED;
	CHECK_EQ(sample(samples, 1, 0), NR_SERVERS);
	CHECK_EQ(samples[1].path, UNTOUCHED);
	memset(samples, 0xff, sizeof(samples));
	began_ms = clock_now_ms();
	CHECK_EQ(sample(samples, ~0U, 0), NR_SERVERS);
	printf("%u servers took %llu ms.\n", NR_SERVERS,
	       clock_now_ms() - began_ms);
	for (u32 i = 0; i < NR_SERVERS; i++) {
		CHECK_EQ(samples[i].requests, 1);
		CHECK_EQ(samples[i].state, KIO_SERVER_DOWN);
		CHECK_EQ(samples[i].load.nr_conns, 0);
	}

	for (u32 i = 0; i < NR_FILES; i++)
		kill(readers[i], SIGKILL);
	while (wait(NULL) > 0)
		;
	return 0;
}
