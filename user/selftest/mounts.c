// SPDX-License-Identifier: GPL-2.0
/* Nothing here looks into a mount, since that could hang. */
#include "user/selftest/mounts.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/util/clock.h"
#include "user/util/mount_table.h"
#include "user/util/unmount.h"

#define START_MS 120000U
#define POLL_MS 50
#define END_MS 30000
#define HURRIED_END_MS 1000
#define LOG_TAIL (32 << 10)

static bool is_mounted(const char *path)
{
	struct mount_type type;

	return mount_table_find(path, &type) > 0;
}

/* The end of the log, valid until the next call. */
static const char *read_log(const struct own_mount *mount)
{
	static char text[LOG_TAIL + 1];
	int fd = fileno(mount->log);
	struct stat st;
	ssize_t len = fstat(fd, &st) ?:
				       pread(fd, text, LOG_TAIL,
					     max_t(off_t, st.st_size - LOG_TAIL, 0));

	text[len < 0 ? 0 : len] = '\0';
	return text;
}

static int explain_exit(const struct own_mount *mount, struct error *err)
{
	const char *cause = strstr(read_log(mount), "error: ");

	if (!cause)
		return error_set(err, -EIO, "riofs mount ended; see its log");
	cause += strlen("error: ");
	return error_set(err, -EIO, "%.*s", (int)strcspn(cause, "\n"), cause);
}

static int await_mount(struct own_mount *mount, struct runner *runner,
		       struct error *err)
{
	u64 deadline_ms = clock_now_ms() + START_MS;
	int ret = 0;

	while (!ret && !is_mounted(mount->path)) {
		if (process_wait(&mount->daemon, 0))
			return explain_exit(mount, err);
		if (!clock_ms_until(deadline_ms))
			return error_set(err, -ETIMEDOUT,
					 "not mounted after %u s",
					 START_MS / 1000);
		ret = runner_pause(runner, POLL_MS, err);
	}
	return ret;
}

static int make_parent(struct own_mounts *mounts, struct error *err)
{
	const char *base = getenv("TMPDIR") ?: "/tmp";
	char real[PATH_MAX];
	int ret = 0;

	if (!realpath(base, real))
		ret = -errno;
	else if (snprintf(mounts->parent, sizeof(mounts->parent),
			  "%s/riofs-selftest.XXXXXX",
			  strcmp(real, "/") ? real : "") >=
		 (int)sizeof(mounts->parent))
		ret = -ENAMETOOLONG;
	else if (!mkdtemp(mounts->parent))
		ret = -errno;
	if (!ret)
		return 0;
	*mounts->parent = '\0';
	return error_sys(err, ret, "cannot make mount points in %s", base);
}

int mounts_start(struct own_mounts *mounts, struct runner *runner,
		 const char *config, const char *options, bool verbose,
		 struct error *err)
{
	int ret = make_parent(mounts, err);

	for (int i = 0; !ret && i < NR_MOUNTS; i++) {
		struct own_mount *mount = &mounts->mount[i];
		const char *const argv[] = {
			"riofs", "mount", config,  mount->path,
			"-f",	 "-o",	  options, verbose ? "-v" : NULL,
			NULL,
		};

		sprintf(stpcpy(mount->path, mounts->parent), "/%c", '1' + i);
		mount->log = tmpfile();
		if (!mount->log || mkdir(mount->path, 0700))
			return error_sys(err, -errno, "%s", mount->path);
		ret = process_start(&mount->daemon, argv, fileno(mount->log), -1, err) ?:
			      await_mount(mount, runner, err);
	}
	return ret;
}

static int await_exit(const struct own_mount *mount, struct runner *runner,
		      struct error *err)
{
	u64 start_ms = clock_now_ms();

	while (!process_wait(&mount->daemon, POLL_MS)) {
		u64 waited_ms = clock_now_ms() - start_ms;

		runner_pause(runner, 0, NULL);
		if (runner_is_hurried(runner) && waited_ms >= HURRIED_END_MS)
			return error_set(
				err, -EINTR,
				"interrupted, so a mount's daemon was killed");
		if (waited_ms >= END_MS)
			return error_set(
				err, -ETIMEDOUT,
				"a mount's daemon did not end within %u s, and was killed",
				END_MS / 1000);
	}
	return 0;
}

static int end_daemon(struct own_mount *mount, struct runner *runner,
		      struct error *err)
{
	bool was_mounted = is_mounted(mount->path);
	int ret;

	process_signal(&mount->daemon, SIGTERM);
	ret = await_exit(mount, runner, err);
	if (ret)
		process_signal(&mount->daemon, SIGKILL);
	else if (process_reap(&mount->daemon) && was_mounted)
		ret = error_set(err, -EIO,
				"a mount's daemon failed; see its log");
	process_release(&mount->daemon);
	/* A mount outlives a daemon that was killed. */
	if (is_mounted(mount->path))
		unmount_fuse(mount->path, true);
	return ret;
}

int mounts_end(struct own_mounts *mounts, struct runner *runner,
	       struct error *err)
{
	int ret = 0;

	for (int i = NR_MOUNTS - 1; i >= 0; i--) {
		struct own_mount *mount = &mounts->mount[i];

		if (mount->daemon.pid)
			ret = end_daemon(mount, runner, err) ?: ret;
		if (!mount->log)
			continue;
		fprintf(runner->report, "\n## Log of mount %d\n\n%s", i + 1,
			read_log(mount));
		fclose(mount->log);
		rmdir(mount->path);
	}
	fflush(runner->report);
	if (*mounts->parent && rmdir(mounts->parent) && !ret)
		ret = error_sys(err, -errno, "cannot remove %s",
				mounts->parent);
	return ret;
}
