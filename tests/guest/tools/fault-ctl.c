// SPDX-License-Identifier: GPL-2.0
/*
 * The fault points of a running process (user/util/fault.h):
 *
 *   fault-ctl PID POINT arm [times=N] [skip=N] [ms=N]
 *   fault-ctl PID POINT disarm
 *   fault-ctl PID POINT fired
 */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "user/util/fault.h"

static const char *const names[FAULT_NR_POINTS] = {
	[FAULT_DELAY_REPLY] = "delay_reply",
	[FAULT_DROP_REPLY] = "drop_reply",
	[FAULT_HOLD_READ] = "hold_read",
	[FAULT_FAIL_POST] = "fail_post",
	[FAULT_FAIL_REG] = "fail_reg",
	[FAULT_FAIL_ALLOC] = "fail_alloc",
	[FAULT_WRONG_KEY] = "wrong_key",
	[FAULT_STALE_REPLY] = "stale_reply",
	[FAULT_DIE_UNANSWERED] = "die_unanswered",
	[FAULT_SKIP_VERSION_CHECK] = "skip_version_check",
};

static bool is_fault_file(const char *link)
{
	char target[PATH_MAX] = {};

	return readlink(link, target, sizeof(target) - 1) > 0 &&
	       !strcmp(target, "/memfd:" FAULT_FILE_NAME " (deleted)");
}

static struct fault *map_faults(const char *pid)
{
	char pattern[64];
	void *faults;
	glob_t links;
	int fd = -1;

	snprintf(pattern, sizeof(pattern), "/proc/%d/fd/*", atoi(pid));
	if (glob(pattern, 0, NULL, &links))
		errx(1, "there is no process %s", pid);
	for (size_t i = 0; fd < 0 && i < links.gl_pathc; i++)
		if (is_fault_file(links.gl_pathv[i]))
			fd = open(links.gl_pathv[i], O_RDWR);
	globfree(&links);
	if (fd < 0)
		errx(1, "process %s has no fault points; build with TESTING=y",
		     pid);
	faults = mmap(NULL, FAULT_NR_POINTS * sizeof(struct fault),
		      PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (faults == MAP_FAILED)
		err(1, "mmap");
	return faults;
}

static int find_point(const char *name)
{
	for (int point = 0; point < FAULT_NR_POINTS; point++)
		if (!strcmp(names[point], name))
			return point;
	errx(2, "%s: no such fault point", name);
}

static void arm(struct fault *fault, char **settings)
{
	unsigned int times = 1, skip = 0, ms = 0;

	for (; *settings; settings++)
		if (sscanf(*settings, "times=%u", &times) != 1 &&
		    sscanf(*settings, "skip=%u", &skip) != 1 &&
		    sscanf(*settings, "ms=%u", &ms) != 1)
			errx(2, "%s: not times=N, skip=N or ms=N", *settings);
	fault->times = 0;
	fault->fired = 0;
	fault->skip = skip;
	fault->ms = ms;
	fault->times = times;
}

int main(int argc, char **argv)
{
	struct fault *fault;

	if (argc < 4)
		errx(2, "usage: fault-ctl PID POINT arm|disarm|fired");
	fault = map_faults(argv[1]) + find_point(argv[2]);
	if (!strcmp(argv[3], "arm"))
		arm(fault, argv + 4);
	else if (!strcmp(argv[3], "disarm"))
		fault->times = 0;
	else if (!strcmp(argv[3], "fired"))
		printf("%u\n", fault->fired);
	else
		errx(2, "%s: not arm, disarm or fired", argv[3]);
	return 0;
}
