// SPDX-License-Identifier: GPL-2.0
/*
 * umount.fuse.riofs, which umount(8) runs. It hands the work back, and then waits
 * for the daemon, so that a shutdown keeps the network until all is flushed.
 */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/cli/mount.h"
#include "user/mount/ending.h"
#include "user/util/log.h"

#define UMOUNT "/bin/umount"
#define FLAGS_MAX 16

static const char usage[] =
	"Usage: umount.fuse.riofs MOUNTPOINT [-flnrv] [-N NAMESPACE] [-t TYPE]\n"
	"\n"
	"Unmounts, and waits until the daemon has flushed every file. umount(8) runs it,\n"
	"and describes the options. With -l or -N it does not wait.\n";

/* @argv ends with NULL. Returns umount's status. */
static int run_umount(char **argv)
{
	int status;
	pid_t pid;

	errno = posix_spawn(&pid, UMOUNT, NULL, NULL, argv, environ);
	if (errno || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0) {
		log_error("cannot run %s: %m", UMOUNT);
		return MOUNT_EXIT_FAILURE;
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : MOUNT_EXIT_FAILURE;
}

static int unmount_and_wait(char **argv, const char *mountpoint)
{
	struct ending_watch watch;
	struct error err;
	int status;

	if (!ending_watch(&watch, mountpoint))
		return run_umount(argv);
	status = run_umount(argv);
	if (!status && ending_await(&watch, &err)) {
		log_error("%s", err.text);
		status = MOUNT_EXIT_FAILURE;
	}
	ending_unwatch(&watch);
	return status;
}

int umount_helper_main(int argc, char **argv)
{
	/* The mount point is canonical, and its daemon may not answer a stat. */
	char *command[FLAGS_MAX + 5] = { "umount", "--internal-only",
					 "--no-canonicalize" };
	bool help = argc == 2 &&
		    (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"));
	int nr = getuid() ? 2 : 3; /* only root may give the last */
	bool waits = true;

	if (argc < 2 || argc - 2 > FLAGS_MAX || *argv[1] == '-') {
		fputs(usage, help ? stdout : stderr);
		return help ? EXIT_SUCCESS : MOUNT_EXIT_USAGE;
	}
	for (int i = 1; i < argc; i++) {
		/* The type has chosen us, and only root may give one. */
		if (!strcmp(argv[i], "-t")) {
			i++;
			continue;
		}
		waits &= strcmp(argv[i], "-l") && strcmp(argv[i], "-N");
		command[nr++] = argv[i];
	}
	return waits ? unmount_and_wait(command, argv[1]) : run_umount(command);
}
