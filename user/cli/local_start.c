// SPDX-License-Identifier: GPL-2.0
#include "user/cli/local_start.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/cli/ready.h"
#include "user/util/clock.h"
#include "user/util/log.h"

#define KILL_TIMEOUT_MS 10000

static_assert(PROCESS_EXTRA_FD == 3, "LOCAL_READY_OPTION names it");

static int spawn(struct process *process, const char *const *argv,
		 const char *log, int ready_fd, struct error *err)
{
	int fd = local_open_log(log, err), ret;

	if (fd < 0)
		return fd;
	ret = process_start(process, argv, fd, ready_fd, err);
	close(fd);
	return ret;
}

static int await_ready(int ready_fd, const char *log, struct error *err)
{
	int ret = ready_wait(ready_fd, LOCAL_START_TIMEOUT_S * MSEC_PER_SEC,
			     err);

	if (ret == -ETIME)
		return error_set(err, ret, "not ready after %d s; see %s",
				 LOCAL_START_TIMEOUT_S, log);
	if (ret == -ECHILD)
		return error_set(err, ret, "died while starting; see %s", log);
	return ret;
}

int local_start(struct process *process, const char *const *argv,
		const char *pid_file, const char *log, struct error *err)
{
	int ready[2], ret;

	if (pipe2(ready, O_CLOEXEC))
		return error_sys(err, -errno, "cannot make a pipe");
	ret = spawn(process, argv, log, ready[1], err);
	close(ready[1]);
	if (!ret)
		ret = local_write_pid(process, pid_file, err);
	if (!ret)
		ret = await_ready(ready[0], log, err);
	close(ready[0]);
	return ret;
}

static bool relay_output(int fd, struct error *err)
{
	const char *mark = LOG_ERROR_MARK;
	FILE *output = fdopen(fd, "r");
	bool has_error = false;
	char line[8192];

	if (!output) {
		close(fd);
		return false;
	}
	rewind(output);
	while (fgets(line, sizeof(line), output)) {
		if (!has_error && !strncmp(line, mark, strlen(mark))) {
			line[strcspn(line, "\n")] = '\0';
			error_set(err, -EIO, "%s", line + strlen(mark));
			has_error = true;
		} else {
			fputs(line, stderr);
		}
	}
	fclose(output);
	return has_error;
}

/* The output goes to a file: a daemon that kept it cannot hold us up. */
int local_run(const char *const *argv, struct error *err)
{
	int fd = memfd_create("output", MFD_CLOEXEC);
	bool finished, explained;
	struct process child;
	int ret, status;

	if (fd < 0)
		return error_sys(err, -errno, "cannot run riofs %s", argv[1]);
	ret = process_start(&child, argv, fd, -1, err);
	if (ret) {
		close(fd);
		return ret;
	}
	finished = process_wait(&child, LOCAL_START_TIMEOUT_S * MSEC_PER_SEC);
	if (!finished) {
		process_signal(&child, SIGKILL);
		process_wait(&child, KILL_TIMEOUT_MS);
	}
	status = process_reap(&child);
	process_release(&child);
	explained = relay_output(fd, err);

	if (!status || explained)
		return status ? -EIO : 0;
	if (!finished)
		return error_set(err, -ETIMEDOUT,
				 "riofs %s did not finish in %d s; see dmesg",
				 argv[1], LOCAL_START_TIMEOUT_S);
	return error_set(err, -EIO, "riofs %s failed: %s", argv[1],
			 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) :
					       "it gave no reason");
}
