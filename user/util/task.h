/* SPDX-License-Identifier: GPL-2.0 */
/* What /proc says of another process's thread. */
#ifndef USER_UTIL_TASK_H
#define USER_UTIL_TASK_H

#include <stdbool.h>
#include <sys/types.h>

/* It has been killed, or is in exit(). False for one that is not to be found. */
bool task_is_dying(pid_t pid);

/* The same, but false for one that exits of its own accord. */
bool task_is_killed(pid_t pid);

#endif
