/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Other processes. Each is held by a pidfd, so a signal never reaches a
 * stranger that was given the same id.
 */
#ifndef USER_UTIL_PROCESS_H
#define USER_UTIL_PROCESS_H

#include <sys/types.h>

#include "proto/base.h"
#include "user/util/error.h"

/* Where a child finds the @extra_fd of process_start(). */
#define PROCESS_EXTRA_FD 3

/* All zeros is no process. */
struct process {
	pid_t pid;
	int pidfd;
};

/*
 * Runs this program with @argv, in a session of its own and in "/". It inherits
 * only @out_fd, as stdout and stderr, and @extra_fd unless that is -1.
 */
int process_start(struct process *process, const char *const *argv, int out_fd,
		  int extra_fd, struct error *err);

/* The same for the program @argv[0] on the PATH; -ENOENT if there is none. */
int process_start_other(struct process *process, const char *const *argv,
			int out_fd, struct error *err);

/*
 * Finds the process in @pid_file, if it still runs with "@option @path".
 * One that is being killed is waited for. Returns 1 if found, 0 if not.
 */
int process_find(struct process *process, const char *pid_file,
		 const char *option, const char *path, struct error *err);

/* Holds the process @pid, which the caller has just heard from; 0 is none. */
int process_adopt(struct process *process, pid_t pid);

/* Whether its arguments include @option, then @value or a name of that file. */
bool process_has_option(const struct process *process, const char *option,
			const char *value);

int process_signal(const struct process *process, int sig);

/* True once it has exited and closed its files. */
bool process_wait(const struct process *process, int timeout_ms);

/* The wait status of a child of ours that has exited. */
int process_reap(const struct process *process);

void process_release(struct process *process);

#endif
