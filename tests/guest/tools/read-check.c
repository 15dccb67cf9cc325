// SPDX-License-Identifier: GPL-2.0
/*
 * Reads ranges of a file, each with one call into a poisoned buffer, and checks
 * the count, the bytes and the buffer's surroundings against a reference file.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tests/guest/tools/stop.h"

#define POISON 0xa5
#define GUARD 4096

enum method {
	BUFFERED,
	DIRECT,
	MAPPED,
	NR_METHODS
};

static const char *const method_names[] = { "buffered", "direct", "mmap" };

struct subject {
	enum method method;
	int fd;
	int reference_fd;
	const u8 *map;
	size_t size;
};

static ssize_t read_subject(const struct subject *subject, u8 *buf, size_t len,
			    size_t pos)
{
	if (subject->method != MAPPED)
		return pread(subject->fd, buf, len, pos);
	if (pos >= subject->size)
		return 0;
	len = min_t(size_t, len, subject->size - pos);
	memcpy(buf, subject->map + pos, len);
	return len;
}

static void wrong_byte(size_t pos, ssize_t index, u8 value)
{
	fprintf(stderr, "read at %zu: byte %zd of the buffer is wrong: %#x\n",
		pos, index, value);
	exit(1);
}

static void check_range(const struct subject *subject, size_t pos, size_t len)
{
	u8 *wanted = malloc(len + 1);
	ssize_t count, nr_wanted;
	void *block;
	u8 *buf;

	CHECK(wanted && !posix_memalign(&block, GUARD, len + 2 * GUARD));
	memset(block, POISON, len + 2 * GUARD);
	buf = (u8 *)block + GUARD;

	nr_wanted = pread(subject->reference_fd, wanted, len, pos);
	CHECK(nr_wanted >= 0);
	count = read_subject(subject, buf, len, pos);
	if (count != nr_wanted) {
		fprintf(stderr, "read of %zu at %zu gave %zd, not %zd: %s\n",
			len, pos, count, nr_wanted,
			count < 0 ? strerror(errno) : "no error");
		exit(1);
	}
	for (ssize_t i = 0; i < count; i++)
		if (buf[i] != wanted[i])
			wrong_byte(pos, i, buf[i]);
	/* Like a disk, it may clear the part of the buffer that it left. */
	for (size_t i = count; i < len; i++)
		if (buf[i] != POISON && buf[i])
			wrong_byte(pos, i, buf[i]);
	for (ssize_t i = 0; i < GUARD; i++) {
		if (buf[-1 - i] != POISON)
			wrong_byte(pos, -1 - i, buf[-1 - i]);
		if (buf[len + i] != POISON)
			wrong_byte(pos, len + i, buf[len + i]);
	}
	free(block);
	free(wanted);
}

static void map_subject(struct subject *subject)
{
	struct stat st;

	CHECK_EQ(fstat(subject->fd, &st), 0);
	subject->size = st.st_size;
	subject->map = mmap(NULL, st.st_size, PROT_READ, MAP_SHARED,
			    subject->fd, 0);
	CHECK(subject->map != MAP_FAILED);
	/* A mapping outlives its descriptor. */
	close(subject->fd);
	for (size_t i = subject->size; i % getpagesize(); i++)
		CHECK_EQ(subject->map[i], 0);
}

static int usage(void)
{
	fputs("Usage: read-check [--stop PID] buffered|direct|mmap FILE REFERENCE OFFSET:LENGTH...\n"
	      "--stop keeps that process stopped, from the open until the last read.\n",
	      stderr);
	return 2;
}

int main(int argc, char **argv)
{
	struct subject subject = {};
	pid_t to_stop = 0;
	size_t pos, len;

	if (argc > 2 && !strcmp(argv[1], "--stop")) {
		to_stop = atoi(argv[2]);
		argc -= 2;
		argv += 2;
	}
	if (argc < 5)
		return usage();
	while (strcmp(argv[1], method_names[subject.method]))
		if (++subject.method == NR_METHODS)
			return usage();

	alarm(SCENARIO_TIMEOUT_S);
	subject.fd = open(argv[2], subject.method == DIRECT ? O_DIRECT : 0);
	subject.reference_fd = open(argv[3], O_RDONLY);
	CHECK(subject.fd >= 0 && subject.reference_fd >= 0);
	if (subject.method == MAPPED)
		map_subject(&subject);
	if (to_stop)
		stop_process(to_stop);
	for (int i = 4; i < argc; i++) {
		if (sscanf(argv[i], "%zu:%zu", &pos, &len) != 2)
			return usage();
		check_range(&subject, pos, len);
	}
	if (to_stop)
		CHECK_EQ(kill(to_stop, SIGCONT), 0);
	return 0;
}
