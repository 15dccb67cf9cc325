// SPDX-License-Identifier: GPL-2.0
#include "user/selftest/runner.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/util/clock.h"

/* A part that is killed first waits for its asynchronous I/O. */
#define DEATH_MS 5000U
#define DEATH_POLL_US 10000

struct outcome {
	bool is_set;
	int ret;
	struct error err;
};

int runner_init(struct runner *runner, FILE *report, struct error *err)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	*runner = (struct runner){ .report = report };
	runner->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (runner->signals < 0)
		return error_sys(err, -errno, "cannot watch for signals");
	return 0;
}

void runner_begin_cleanup(struct runner *runner)
{
	runner->is_cleaning = true;
}

bool runner_is_hurried(const struct runner *runner)
{
	return runner->nr_signals > 1;
}

void runner_print(struct runner *runner, const char *format, ...)
{
	FILE *outs[] = { runner->report, stdout };

	for (size_t i = 0; i < ARRAY_SIZE(outs); i++) {
		va_list args;

		va_start(args, format);
		vfprintf(outs[i], format, args);
		va_end(args);
		fflush(outs[i]);
	}
}

int runner_pause(struct runner *runner, int ms, struct error *err)
{
	struct pollfd signals = { .fd = runner->signals, .events = POLLIN };
	struct signalfd_siginfo info;

	poll(&signals, 1, ms);
	if (read(runner->signals, &info, sizeof(info)) <= 0)
		return 0;
	runner->nr_signals++;
	if (runner->is_cleaning && !runner_is_hurried(runner))
		return 0;
	return error_set(err, -EINTR, "interrupted");
}

/* Until the part has closed its end of @fd. */
static int relay(struct runner *runner, int fd, u64 limit_ms, struct error *err)
{
	u64 deadline_ms = clock_now_ms() + limit_ms;
	struct pollfd fds[] = {
		{ .fd = fd, .events = POLLIN },
		{ .fd = runner->signals, .events = POLLIN },
	};

	while (clock_ms_until(deadline_ms)) {
		char text[4096];
		ssize_t len;

		if (poll(fds, ARRAY_SIZE(fds), clock_ms_until(deadline_ms)) <=
		    0)
			continue;
		if (fds[1].revents && runner_pause(runner, 0, err))
			return -EINTR;
		if (!fds[0].revents)
			continue;
		len = read(fd, text, sizeof(text));
		if (len <= 0)
			return 0;
		runner_print(runner, "%.*s", (int)len, text);
	}
	return error_set(err, -ETIMEDOUT, "not done after %llu s",
			 limit_ms / MSEC_PER_SEC);
}

static int end_part(pid_t pid)
{
	u64 deadline_ms = clock_now_ms() + DEATH_MS;
	int status = 0;

	kill(pid, SIGKILL);
	while (!waitpid(pid, &status, WNOHANG) && clock_ms_until(deadline_ms))
		usleep(DEATH_POLL_US);
	return status;
}

static int watch_part(struct runner *runner, pid_t pid, int fd, u64 limit_ms,
		      const struct outcome *outcome, struct error *err)
{
	int ret = relay(runner, fd, limit_ms, err);
	int status = end_part(pid);

	if (ret)
		return ret;
	if (outcome->is_set)
		return error_set(err, outcome->ret, "%s", outcome->err.text);
	return error_set(err, -EFAULT, "its process ended early: %s",
			 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) :
					       "it exited");
}

/* A stream that has been used keeps its old ways unless it gets a new buffer. */
static void print_lines_to(int fd)
{
	static char buffer[BUFSIZ];

	dup2(fd, STDOUT_FILENO);
	dup2(fd, STDERR_FILENO);
	setvbuf(stdout, buffer, _IOLBF, sizeof(buffer));
}

int runner_run(struct runner *runner, int (*part)(void *arg, struct error *err),
	       void *arg, u64 limit_ms, struct error *err)
{
	struct outcome *outcome = mmap(NULL, sizeof(*outcome),
				       PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int ends[2], ret;
	pid_t pid;

	if (outcome == MAP_FAILED)
		return error_sys(err, -errno, "cannot start a process");
	if (pipe2(ends, O_CLOEXEC)) {
		ret = error_sys(err, -errno, "cannot start a process");
		goto unmap;
	}
	pid = fork();
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		print_lines_to(ends[1]);
		outcome->ret = part(arg, &outcome->err);
		outcome->is_set = true;
		fflush(stdout);
		_exit(0);
	}
	ret = pid < 0 ? error_sys(err, -errno, "cannot start a process") : 0;
	close(ends[1]);
	if (!ret)
		ret = watch_part(runner, pid, ends[0], limit_ms, outcome, err);
	close(ends[0]);
unmap:
	munmap(outcome, sizeof(*outcome));
	return ret;
}
