// SPDX-License-Identifier: GPL-2.0
#include "user/util/process.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/util/file.h"
#include "user/util/task.h"

#define PROC_FILE_MAX 65536
#define DYING_TIMEOUT_MS 30000

static int arrange_descriptors(posix_spawn_file_actions_t *actions, int out_fd,
			       int extra_fd)
{
	int ret;

	ret = posix_spawn_file_actions_addopen(actions, 0, "/dev/null",
					       O_RDONLY, 0);
	ret = ret ?: posix_spawn_file_actions_adddup2(actions, out_fd, 1);
	ret = ret ?: posix_spawn_file_actions_adddup2(actions, out_fd, 2);
	if (!ret && extra_fd >= 0)
		ret = posix_spawn_file_actions_adddup2(actions, extra_fd,
						       PROCESS_EXTRA_FD);
	if (ret)
		return ret;
	return posix_spawn_file_actions_addclosefrom_np(actions,
							PROCESS_EXTRA_FD +
								(extra_fd >=
								 0));
}

static int spawn(pid_t *pid, const char *program, const char *const *argv,
		 int out_fd, int extra_fd)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attr;
	sigset_t none, all;
	int ret;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setsigmask(&attr, &none);
	posix_spawnattr_setsigdefault(&attr, &all);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETSID |
						POSIX_SPAWN_SETSIGMASK |
						POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	ret = arrange_descriptors(&actions, out_fd, extra_fd);
	ret = ret ?: posix_spawn_file_actions_addchdir_np(&actions, "/");
	if (!ret)
		ret = posix_spawnp(pid, program, &actions, &attr,
				   (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attr);
	return -ret;
}

static int start(struct process *process, const char *program,
		 const char *const *argv, int out_fd, int extra_fd,
		 struct error *err)
{
	int ret, pidfd;
	pid_t pid;

	/* Were it ignored, the child's status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	ret = spawn(&pid, program, argv, out_fd, extra_fd);
	if (ret)
		return error_sys(err, ret, "cannot run %s", program);
	pidfd = pidfd_open(pid, 0);
	if (pidfd < 0) {
		ret = error_sys(err, -errno, "cannot watch process %d", pid);
		kill(pid, SIGKILL);
		return ret;
	}
	*process = (struct process){ pid, pidfd };
	return 0;
}

int process_start(struct process *process, const char *const *argv, int out_fd,
		  int extra_fd, struct error *err)
{
	char program[PATH_MAX];

	if (!realpath("/proc/self/exe", program))
		return error_sys(err, -errno, "cannot find /proc/self/exe");
	return start(process, program, argv, out_fd, extra_fd, err);
}

int process_start_other(struct process *process, const char *const *argv,
			int out_fd, struct error *err)
{
	return start(process, argv[0], argv, out_fd, -1, err);
}

/* The caller frees it. NULL if the process is gone. */
static char *read_proc(pid_t pid, const char *name, size_t *len)
{
	char path[64], *data;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return file_read(path, PROC_FILE_MAX, &data, len) ? NULL : data;
}

/* A relative @arg is relative to the directory of process @pid. */
static bool names_file(pid_t pid, const char *arg, const char *path)
{
	char theirs[PATH_MAX + 32];
	struct stat a, b;

	if (!strcmp(arg, path))
		return true;
	snprintf(theirs, sizeof(theirs), "/proc/%d/%s/%s", pid,
		 *arg == '/' ? "root" : "cwd", arg);
	return !stat(theirs, &a) && !stat(path, &b) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

bool process_has_option(const struct process *process, const char *option,
			const char *value)
{
	size_t len;
	char *args = read_proc(process->pid, "cmdline", &len);
	const char *previous = "";
	bool found = false;

	if (!args)
		return false;
	for (char *arg = args; !found && arg < args + len;
	     arg += strlen(arg) + 1) {
		found = !strcmp(previous, option) &&
			names_file(process->pid, arg, value);
		previous = arg;
	}
	free(args);
	return found;
}

/* Returns 0 if the file is missing, or holds no process id. */
static pid_t read_pid_file(const char *path, struct error *err)
{
	char *text;
	size_t len;
	int ret = file_read(path, 32, &text, &len);
	long pid;

	if (ret == -ENOENT || ret == -EFBIG)
		return 0;
	if (ret)
		return error_sys(err, ret, "cannot read %s", path);
	pid = strtol(text, NULL, 10);
	free(text);
	return pid > 0 && pid <= INT_MAX ? pid : 0;
}

int process_find(struct process *process, const char *pid_file,
		 const char *option, const char *path, struct error *err)
{
	struct process found = { .pid = read_pid_file(pid_file, err) };
	int ret;

	*process = (struct process){};
	if (found.pid <= 0)
		return found.pid;
	found.pidfd = pidfd_open(found.pid, 0);
	/* The last two mean that the id is now a thread's. */
	if (found.pidfd < 0 &&
	    (errno == ESRCH || errno == EINVAL || errno == ENOENT))
		return 0;
	if (found.pidfd < 0)
		return error_sys(err, -errno, "cannot watch process %d of %s",
				 found.pid, pid_file);

	/* A dying process loses its arguments before its port and its locks. */
	ret = process_has_option(&found, option, path);
	if (task_is_dying(found.pid)) {
		if (!process_wait(&found, DYING_TIMEOUT_MS) && ret)
			ret = error_set(
				err, -ETIMEDOUT,
				"process %d of %s was killed and does not exit; see dmesg",
				found.pid, pid_file);
	}
	if (ret > 0 && process_wait(&found, 0))
		ret = 0;
	if (ret > 0)
		*process = found;
	else
		process_release(&found);
	return ret;
}

int process_adopt(struct process *process, pid_t pid)
{
	int pidfd = pidfd_open(pid, 0);

	if (pidfd < 0)
		return -errno;
	*process = (struct process){ pid, pidfd };
	return 0;
}

int process_signal(const struct process *process, int sig)
{
	if (!process->pid || !pidfd_send_signal(process->pidfd, sig, NULL, 0))
		return 0;
	return errno == ESRCH ? 0 : -errno;
}

bool process_wait(const struct process *process, int timeout_ms)
{
	struct pollfd exited = { .fd = process->pidfd, .events = POLLIN };

	return !process->pid ||
	       TEMP_FAILURE_RETRY(poll(&exited, 1, timeout_ms)) > 0;
}

int process_reap(const struct process *process)
{
	int status = W_EXITCODE(EXIT_FAILURE, 0);

	waitpid(process->pid, &status, WNOHANG);
	return status;
}

void process_release(struct process *process)
{
	if (process->pid)
		close(process->pidfd);
	*process = (struct process){};
}
