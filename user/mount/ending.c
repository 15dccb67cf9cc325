// SPDX-License-Identifier: GPL-2.0
#include "user/mount/ending.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/mount/runtime.h"
#include "user/util/log.h"

#define KIND "daemon"
#define FLUSHED "flushed"

int ending_open(const char *mountpoint)
{
	struct runtime_path file;
	int fd, ret = runtime_claim(&file, KIND, mountpoint);

	if (ret)
		return ret;
	fd = open(file.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	if (!TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)))
		return fd;
	ret = -errno;
	close(fd);
	return ret;
}

void ending_record(int fd, int code, const struct error *err)
{
	if (dprintf(fd, "%s", code ? err->text : FLUSHED) < 0)
		log_warn("cannot leave the result for umount: %m");
}

static int open_connection(const char *mountpoint)
{
	struct statx st;
	char path[64];

	if (statx(AT_FDCWD, mountpoint, AT_STATX_DONT_SYNC, 0, &st))
		return -1;
	snprintf(path, sizeof(path), "/sys/fs/fuse/connections/%u",
		 st.stx_dev_minor);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool ending_watch(struct ending_watch *watch, const char *mountpoint)
{
	struct runtime_path file;

	if (runtime_find(&file, KIND, mountpoint, !geteuid()))
		return false;
	watch->file = open(file.text, O_RDONLY | O_CLOEXEC);
	watch->connection = open_connection(mountpoint);
	if (watch->file >= 0 && watch->connection >= 0 &&
	    flock(watch->file, LOCK_SH | LOCK_NB))
		return true;
	ending_unwatch(watch);
	return false;
}

int ending_await(const struct ending_watch *watch, struct error *err)
{
	char result[ERROR_TEXT_SIZE] = "";

	/* The last unmount empties the directory before it returns. */
	if (!faccessat(watch->connection, "waiting", F_OK, 0))
		return 0;
	if (TEMP_FAILURE_RETRY(flock(watch->file, LOCK_SH)) ||
	    read(watch->file, result, sizeof(result) - 1) < 0)
		return error_sys(err, -errno, "waiting for the daemon");
	if (!*result)
		return error_set(
			err, -EIO,
			"unmounted, but the daemon died during its last flush; see its log");
	return strcmp(result, FLUSHED) ? error_set(err, -EIO, "%s", result) : 0;
}

void ending_unwatch(struct ending_watch *watch)
{
	if (watch->file >= 0)
		close(watch->file);
	if (watch->connection >= 0)
		close(watch->connection);
}
