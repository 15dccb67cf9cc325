// SPDX-License-Identifier: GPL-2.0
#include "user/util/task.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

/* Fields of /proc/PID/stat, counted from 1 as in proc_pid_stat(5). */
#define FIELD_NAME 2
#define FIELD_FLAGS 9
#define FIELD_PENDING 31

#define PF_EXITING 0x4
#define PF_SIGNALED 0x400

static unsigned long field(const char *behind_name, int number)
{
	const char *at = behind_name;
	unsigned long value;

	for (int i = FIELD_NAME + 1; at && i < number; i++)
		at = strchr(at + 1, ' ');
	return at && sscanf(at, "%lu", &value) == 1 ? value : 0;
}

/* The kernel marks every thread of a killed process with SIGKILL. */
static bool is_marked(pid_t pid, unsigned long flags)
{
	char text[1024], *name_end;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%d/stat", pid);
	file = fopen(text, "re");
	if (!file)
		return false;
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	name_end = strrchr(text, ')');
	return name_end &&
	       (field(name_end + 1, FIELD_FLAGS) & flags ||
		field(name_end + 1, FIELD_PENDING) & 1UL << (SIGKILL - 1));
}

bool task_is_dying(pid_t pid)
{
	return is_marked(pid, PF_EXITING | PF_SIGNALED);
}

bool task_is_killed(pid_t pid)
{
	return is_marked(pid, PF_SIGNALED);
}
