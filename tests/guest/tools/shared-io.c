// SPDX-License-Identifier: GPL-2.0
/*
 * One synchronous direct read or write, whose buffer is a shared mapping of a
 * file. The pages outlive the process, so a test can see if they are touched.
 * "readv" reads into two halves that one key cannot cover.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "tests/guest/tools/check.h"

/* The first ends mid-page, and the second is elsewhere. */
static ssize_t read_halves(int fd, void *buffer, size_t len)
{
	size_t first = len / 2 + 512;
	void *other = aligned_alloc(4096, len);
	struct iovec iov[] = { { buffer, first }, { other, len - first } };
	ssize_t done;

	CHECK(other);
	done = preadv(fd, iov, 2, 0);
	memcpy(buffer + first, other, len - first);
	free(other);
	return done;
}

int main(int argc, char **argv)
{
	int fd, buffer_fd;
	ssize_t len, done;
	void *buffer;

	if (argc != 4 || (strcmp(argv[1], "read") && strcmp(argv[1], "readv") &&
			  strcmp(argv[1], "write"))) {
		fputs("Usage: shared-io read|readv|write FILE BUFFER_FILE\n",
		      stderr);
		return 2;
	}
	fd = open(argv[2], O_RDWR | O_DIRECT);
	buffer_fd = open(argv[3], O_RDWR);
	CHECK(fd >= 0 && buffer_fd >= 0);
	len = lseek(buffer_fd, 0, SEEK_END);
	buffer = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, buffer_fd,
		      0);
	CHECK(buffer != MAP_FAILED);

	if (!strcmp(argv[1], "write"))
		done = pwrite(fd, buffer, len, 0);
	else if (!strcmp(argv[1], "read"))
		done = pread(fd, buffer, len, 0);
	else
		done = read_halves(fd, buffer, len);
	if (done < 0)
		perror(argv[2]);
	CHECK_EQ(done, len);
	return 0;
}
