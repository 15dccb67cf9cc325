/* SPDX-License-Identifier: GPL-2.0 */
/* Stopping a process, and seeing what state one is in. */
#ifndef TESTS_GUEST_TOOLS_STOP_H
#define TESTS_GUEST_TOOLS_STOP_H

#include <glob.h>
#include <signal.h>
#include <string.h>

#include "tests/guest/tools/check.h"

#define POLL_US 10000

struct task_state {
	char letter;
	unsigned int flags;
};

/* @path is a task's "stat" file. */
static inline struct task_state task_state(const char *path)
{
	FILE *file = fopen(path, "re");
	struct task_state state;
	char line[1024];
	int nr;

	CHECK(file && fgets(line, sizeof(line), file));
	fclose(file);
	nr = sscanf(strrchr(line, ')'), ") %c %*d %*d %*d %*d %*d %u",
		    &state.letter, &state.flags);
	CHECK_EQ(nr, 2);
	return state;
}

/* Returns once every thread has stopped; the caller's alarm is the deadline. */
static inline void stop_process(pid_t pid)
{
	char pattern[64];
	glob_t tasks;

	CHECK(pid > 1);
	CHECK_EQ(kill(pid, SIGSTOP), 0);
	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/stat", pid);
	CHECK_EQ(glob(pattern, 0, NULL, &tasks), 0);
	for (size_t i = 0; i < tasks.gl_pathc; i++)
		while (task_state(tasks.gl_pathv[i]).letter != 'T')
			usleep(POLL_US);
	globfree(&tasks);
}

#endif
