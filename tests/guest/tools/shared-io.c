// SPDX-License-Identifier: GPL-2.0
/*
 * One synchronous direct read or write, whose buffer is a shared mapping of a
 * file. The pages outlive the process, so a test can see if they are touched.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/guest/tools/check.h"

int main(int argc, char **argv)
{
	int fd, buffer_fd;
	ssize_t len, done;
	void *buffer;

	if (argc != 4 ||
	    (strcmp(argv[1], "read") && strcmp(argv[1], "write"))) {
		fputs("Usage: shared-io read|write FILE BUFFER_FILE\n", stderr);
		return 2;
	}
	fd = open(argv[2], O_RDWR | O_DIRECT);
	buffer_fd = open(argv[3], O_RDWR);
	CHECK(fd >= 0 && buffer_fd >= 0);
	len = lseek(buffer_fd, 0, SEEK_END);
	buffer = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, buffer_fd,
		      0);
	CHECK(buffer != MAP_FAILED);

	done = strcmp(argv[1], "read") ? pwrite(fd, buffer, len, 0) :
					 pread(fd, buffer, len, 0);
	if (done < 0)
		perror(argv[2]);
	CHECK_EQ(done, len);
	return 0;
}
