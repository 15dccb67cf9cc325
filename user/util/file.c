// SPDX-License-Identifier: GPL-2.0
#include "user/util/file.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base.h"

/* Files in /proc and pipes have no size, so this reads until the end. */
static int read_all(int fd, size_t max, char **data, size_t *len)
{
	size_t size = 0;

	for (*len = 0; *len <= max;) {
		ssize_t got;

		if (*len == size) {
			char *larger;

			size = min_t(size_t, 2 * size + 4096, max + 1);
			larger = realloc(*data, size);
			if (!larger)
				return -ENOMEM;
			*data = larger;
		}
		got = TEMP_FAILURE_RETRY(read(fd, *data + *len, size - *len));
		if (got < 0)
			return -errno;
		if (!got) {
			(*data)[*len] = '\0';
			return 0;
		}
		*len += got;
	}
	return -EFBIG;
}

int file_read(const char *path, size_t max, char **data, size_t *len)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int ret;

	*data = NULL;
	if (fd < 0)
		return -errno;
	ret = read_all(fd, max, data, len);
	close(fd);
	if (ret) {
		free(*data);
		*data = NULL;
	}
	return ret;
}

static int write_stable(int fd, const char *data, size_t len)
{
	while (len) {
		ssize_t put = TEMP_FAILURE_RETRY(write(fd, data, len));

		if (put < 0)
			return -errno;
		data += put;
		len -= put;
	}
	return fsync(fd) ? -errno : 0;
}

int file_sync_parent(const char *path)
{
	char copy[PATH_MAX];
	int fd, ret;

	if (snprintf(copy, sizeof(copy), "%s", path) >= PATH_MAX)
		return -ENAMETOOLONG;
	fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	ret = fsync(fd) ? -errno : 0;
	close(fd);
	return ret;
}

int file_replace(const char *path, const void *data, size_t len)
{
	char draft[PATH_MAX];
	struct stat old;
	int fd, ret = 0;

	if (snprintf(draft, sizeof(draft), "%s.new", path) >= PATH_MAX)
		return -ENAMETOOLONG;
	unlink(draft);
	fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (fd < 0)
		return -errno;
	if (!stat(path, &old) && fchmod(fd, old.st_mode & 0777))
		ret = -errno;
	if (!ret)
		ret = write_stable(fd, data, len);
	close(fd);
	if (!ret && rename(draft, path))
		ret = -errno;
	if (ret) {
		unlink(draft);
		return ret;
	}
	return file_sync_parent(path);
}

int file_write_zeros(int fd, off_t pos, size_t len)
{
	static const char zeros[16384];

	while (len) {
		size_t part = min_t(size_t, len, sizeof(zeros));
		ssize_t done = TEMP_FAILURE_RETRY(pwrite(fd, zeros, part, pos));

		if (done <= 0)
			return done ? -errno : -EIO;
		pos += done;
		len -= done;
	}
	return 0;
}

int file_make_dirs(const char *path)
{
	char prefix[PATH_MAX];
	size_t len = strlen(path);

	if (len >= sizeof(prefix))
		return -ENAMETOOLONG;
	for (size_t i = 1; i <= len; i++) {
		if (i < len && path[i] != '/')
			continue;
		memcpy(prefix, path, i);
		prefix[i] = '\0';
		if (mkdir(prefix, 0755) && errno != EEXIST)
			return -errno;
	}
	return 0;
}
