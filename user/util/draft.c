// SPDX-License-Identifier: GPL-2.0
#include "user/util/draft.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base.h"
#include "user/util/file.h"

/* Without a name if it can be, so that even a kill leaves nothing behind. */
static int open_temporary(struct draft *draft)
{
	char copy[PATH_MAX];
	const char *dir = dirname(strcpy(copy, draft->path));
	int fd;

	if (snprintf(draft->temporary, PATH_MAX, "%s/.riofs-%08x%08x", dir,
		     arc4random(), arc4random()) >= PATH_MAX) {
		errno = ENAMETOOLONG;
		return -1;
	}
	fd = open(dir, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	if (fd >= 0)
		return fd;
	fd = open(draft->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		  0600);
	draft->named = fd >= 0;
	return fd;
}

int draft_open(struct draft *draft, const char *path)
{
	struct stat st;
	int fd, ret;

	*draft = (struct draft){};
	if (strlen(path) >= PATH_MAX)
		return -ENAMETOOLONG;
	if (!stat(path, &st) && !S_ISREG(st.st_mode)) {
		fd = open(path, O_WRONLY | O_CLOEXEC);
	} else {
		if (!realpath(path, draft->path))
			strcpy(draft->path, path);
		fd = open_temporary(draft);
	}
	if (fd < 0)
		return -errno;
	draft->file = fdopen(fd, "w");
	if (draft->file)
		return 0;
	ret = -errno;
	close(fd);
	draft_close(draft);
	return ret;
}

static int give_name(struct draft *draft)
{
	char self[32];

	snprintf(self, sizeof(self), "/proc/self/fd/%d", fileno(draft->file));
	if (!draft->named && linkat(AT_FDCWD, self, AT_FDCWD, draft->temporary,
				    AT_SYMLINK_FOLLOW))
		return -errno;
	draft->named = rename(draft->temporary, draft->path);
	return draft->named ? -errno : 0;
}

int draft_publish(struct draft *draft)
{
	int ret;

	if (fflush(draft->file))
		return -errno;
	if (!*draft->path)
		return 0;
	ret = fsync(fileno(draft->file)) ? -errno : give_name(draft);
	return ret ?: file_sync_parent(draft->path);
}

void draft_close(struct draft *draft)
{
	if (draft->file)
		fclose(draft->file);
	if (draft->named)
		unlink(draft->temporary);
}
