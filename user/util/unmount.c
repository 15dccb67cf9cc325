// SPDX-License-Identifier: GPL-2.0
#include "user/util/unmount.h"

#include <errno.h>
#include <spawn.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

/* An ordinary user needs libfuse's helper, which explains its own failures. */
static int fusermount(const char *path, bool lazy)
{
	const char *const argv[] = { "fusermount3", lazy ? "-uz" : "-u", path,
				     NULL };
	int status;
	pid_t pid;

	if (posix_spawnp(&pid, argv[0], NULL, NULL, (char *const *)argv,
			 environ) ||
	    waitpid(pid, &status, 0) < 0 || status)
		return -EPERM;
	return 0;
}

int unmount_fuse(const char *path, bool lazy)
{
	if (!umount2(path, UMOUNT_NOFOLLOW | (lazy ? MNT_DETACH : 0)))
		return 0;
	return errno == EPERM ? fusermount(path, lazy) : -errno;
}
