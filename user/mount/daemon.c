// SPDX-License-Identifier: GPL-2.0
/* The daemon as a process: its fork, log, pid file and report to the caller. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/meta/meta.h"
#include "user/mount/ending.h"
#include "user/mount/mount.h"
#include "user/mount/session.h"
#include "user/util/log.h"
#include "user/util/mount_table.h"
#include "user/util/notify.h"
#include "user/util/unmount.h"

#define REPORT_FD (STDERR_FILENO + 1)

/* Small enough for one write to a pipe. */
struct report {
	int code;
	struct error err;
};

struct daemon {
	const struct config *config;
	const struct mount_args *args;
	char *mountpoint;
	char *pid_file; /* absolute, once it is written */
	int ending; /* negative until mounted */
	bool take_over;
	bool reported;
};

static int write_pid_file(struct daemon *daemon, struct error *err)
{
	const char *path = daemon->args->pid_file;
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	int ret = fd < 0 || dprintf(fd, "%d\n", getpid()) < 0 ? -errno : 0;

	if (fd >= 0) {
		daemon->pid_file = realpath(path, NULL);
		close(fd);
	}
	return ret ? error_sys(err, ret, "%s: writing the pid file", path) : 0;
}

/* The next daemon may have replaced it while we flushed. */
static void remove_pid_file(const char *path)
{
	FILE *file = fopen(path, "re");
	int pid;

	if (!file)
		return;
	if (fscanf(file, "%d", &pid) == 1 && pid == getpid())
		unlink(path);
	fclose(file);
}

static void send_report(struct daemon *daemon, int code,
			const struct error *err)
{
	struct report report = { .code = code };

	if (code)
		report.err = *err;
	if (write(REPORT_FD, &report, sizeof(report)) < 0)
		log_warn("the command that mounts has gone away");
	close(REPORT_FD);
	daemon->reported = true;
}

/* Before the report, or a caller who reads our output would wait for ever. */
static int leave_terminal(struct error *err)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null < 0 || chdir("/"))
		return error_sys(err, -errno, "leaving the terminal");
	setsid();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	close(null);
	return 0;
}

static int on_ready(void *arg, struct error *err)
{
	struct daemon *daemon = arg;
	int ret;

	daemon->ending = ending_open(daemon->mountpoint);
	if (daemon->ending < 0)
		log_info("%s: umount will not wait for the last flush: %s",
			 daemon->mountpoint, strerror(-daemon->ending));
	if (daemon->args->foreground) {
		notify_ready();
		return 0;
	}
	ret = leave_terminal(err);
	if (!ret)
		send_report(daemon, 0, NULL);
	return ret;
}

static int open_log(const struct mount_args *args, struct error *err)
{
	int ret = args->log_file ? log_to_file(args->log_file) : 0;

	if (ret)
		return error_sys(err, ret, "%s: opening the log",
				 args->log_file);
	if (!args->foreground)
		log_detach();
	return 0;
}

/* Moves @fd to REPORT_FD, and closes all above: they may carry locks. */
static void keep_only(int fd)
{
	log_to_stderr();
	if (fd != REPORT_FD)
		dup3(fd, REPORT_FD, O_CLOEXEC);
	closefrom(REPORT_FD + 1);
}

/* First of all, while there is one thread and nothing to inherit. */
static int fork_keeper(struct daemon *daemon, struct keeper *keeper,
		       struct error *err)
{
	int ends[2], ret;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_sys(err, -errno, "starting the keeper");
	ret = fork();
	if (!ret) {
		close(ends[0]);
		keep_only(ends[1]);
		open_log(daemon->args, err);
		log_detach();
		if (!leave_terminal(err))
			keeper_run(REPORT_FD, daemon->mountpoint,
				   daemon->config);
		_exit(EXIT_SUCCESS);
	}
	if (ret < 0) {
		ret = error_sys(err, -errno, "starting the keeper");
		close(ends[0]);
	} else {
		*keeper = (struct keeper){ ret, ends[0] };
	}
	close(ends[1]);
	return min_t(int, ret, 0);
}

static int run(struct daemon *daemon, struct error *err)
{
	const struct mount_args *args = daemon->args;
	struct keeper keeper = {};
	struct session_args session = {
		.mountpoint = daemon->mountpoint,
		.take_over = daemon->take_over,
		.keeper = &keeper,
		.warn_on_stderr = args->log_file || !args->foreground,
		.ready = on_ready,
		.arg = daemon,
	};
	int ret = open_log(args, err) ?: fork_keeper(daemon, &keeper, err);

	/* Before mounting: a path through our own mount would wait for us. */
	if (!ret && args->pid_file)
		ret = write_pid_file(daemon, err);
	if (!ret)
		ret = session_run(daemon->config, &session, err);
	keeper_dismiss(&keeper);
	if (ret && session.warn_on_stderr)
		log_error("%s", err->text);
	if (daemon->pid_file)
		remove_pid_file(daemon->pid_file);
	free(daemon->pid_file);
	if (daemon->ending >= 0)
		ending_record(daemon->ending, ret, err);
	return ret;
}

static void run_child(struct daemon *daemon, int report_fd)
{
	struct error err;
	int ret;

	keep_only(report_fd);
	ret = run(daemon, &err);
	if (!daemon->reported)
		send_report(daemon, ret, &err);
	_exit(ret ? EXIT_FAILURE : EXIT_SUCCESS);
}

static int await_report(pid_t child, int fd, struct error *err)
{
	struct report report;
	ssize_t len = TEMP_FAILURE_RETRY(read(fd, &report, sizeof(report)));
	int status = 0;

	if (len == sizeof(report) && !report.code)
		return 0;
	TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	if (len == sizeof(report))
		return error_set(err, report.code, "%s", report.err.text);
	return error_set(err, -ECHILD,
			 "the daemon died while mounting (%s); see its log",
			 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) :
					       "it exited");
}

static int run_in_background(struct daemon *daemon, struct error *err)
{
	int fds[2], ret;
	pid_t child;

	if (pipe2(fds, O_CLOEXEC))
		return error_sys(err, -errno, "starting the daemon");
	fflush(NULL);
	child = fork();
	if (!child)
		run_child(daemon, fds[1]);
	ret = child < 0 ? error_sys(err, -errno, "starting the daemon") : 0;
	close(fds[1]);
	if (!ret)
		ret = await_report(child, fds[0], err);
	close(fds[0]);
	return ret;
}

static bool is_mount_root(const char *path)
{
	struct statx st;

	return !statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &st) &&
	       st.stx_ino == META_ROOT;
}

/* The caller frees it. With a final slash, realpath() would ask a dead mount. */
static char *resolve_mountpoint(const char *path)
{
	size_t len = strlen(path);
	char *bare, *real;

	while (len > 1 && path[len - 1] == '/')
		len--;
	bare = strndup(path, len);
	real = bare ? realpath(bare, NULL) : NULL;
	free(bare);
	return real;
}

/* Detaches a mount of ours that nobody can take over. Returns whether it has. */
static bool detach_dead_mount(const char *path)
{
	char *real = resolve_mountpoint(path);
	struct mount_type type;
	bool detached = real && mount_table_find(real, &type) > 0 &&
			!strcmp(type.text, MOUNT_TYPE) && is_mount_root(real) &&
			!mount_waiting_keeper(real) &&
			!unmount_fuse(real, true);

	free(real);
	if (detached)
		log_warn(
			"%s: detached a mount whose daemon had died; files that were open there must be opened again",
			path);
	return detached;
}

static int check_mountpoint(const char *path, bool *take_over,
			    struct error *err)
{
	struct mount_counters counters;
	struct stat st;
	int ret = mount_counters_fetch(path, &counters, err);

	if (ret == -ENOTCONN && detach_dead_mount(path))
		ret = mount_counters_fetch(path, &counters, err);
	*take_over = ret == -EHOSTDOWN && is_mount_root(path);
	if (*take_over)
		return 0;
	if (ret == -ENOTCONN || ret == -EHOSTDOWN)
		return ret;
	if (ret == -ENOENT)
		return error_set(
			err, ret,
			"%s: the mount point does not exist; create it with mkdir",
			path);
	if (stat(path, &st))
		return error_sys(err, -errno, "%s", path);
	if (!S_ISDIR(st.st_mode))
		return error_set(err, -ENOTDIR,
				 "%s: not a directory; name one to mount on",
				 path);
	if (!ret && st.st_ino == META_ROOT)
		return error_set(
			err, -EBUSY,
			"%s: riofs is already mounted here; unmount it, or choose another mount point",
			path);
	return 0;
}

int mount_run(const struct config *config, const struct mount_args *args,
	      struct error *err)
{
	struct daemon daemon = { .config = config, .args = args, .ending = -1 };
	int ret = check_mountpoint(args->mountpoint, &daemon.take_over, err);

	if (ret)
		return ret;
	daemon.mountpoint = resolve_mountpoint(args->mountpoint);
	if (!daemon.mountpoint)
		return error_sys(err, -errno, "%s", args->mountpoint);
	ret = args->foreground ? run(&daemon, err) :
				 run_in_background(&daemon, err);
	free(daemon.mountpoint);
	return ret;
}
