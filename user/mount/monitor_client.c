// SPDX-License-Identifier: GPL-2.0
#include "user/mount/monitor_client.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/metrics/endpoint.h"
#include "user/mount/monitor.h"
#include "user/mount/sockets.h"
#include "user/util/clock.h"

static int explain_silence(const char *path, struct error *err)
{
	return error_set(
		err, -ETIMEDOUT,
		"%s: the mount's daemon has not answered in %u s; see whether it is stopped",
		path, MOUNT_SOCKET_TIMEOUT_S);
}

/* Returns -ENOTTY if @path is in no riofs mount. */
static int find_mount(const char *path)
{
	int ret = -ENOTTY;
	char *line = NULL;
	u32 major, minor;
	size_t room = 0;
	struct statx st;
	FILE *table;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &st))
		return -errno;
	table = fopen("/proc/self/mountinfo", "re");
	if (!table)
		return -errno;
	while (ret && getline(&line, &room, table) > 0)
		if (sscanf(line, "%*u %*u %u:%u", &major, &minor) == 2 &&
		    major == st.stx_dev_major && minor == st.stx_dev_minor &&
		    strstr(line, " - " MOUNT_TYPE " "))
			ret = 0;
	free(line);
	fclose(table);
	return ret;
}

static int explain_absence(const char *path, int code, struct error *err)
{
	int ret = find_mount(path);

	if (!ret && mount_waiting_keeper(path))
		ret = -EHOSTDOWN;
	if (ret)
		return mount_explain(path, ret, err);
	return error_set(
		err, code,
		"%s: cannot reach the mount's daemon: %s; it may have died, or be another user's or of an older release; see its log",
		path, strerror(-code));
}

static int fetch(const char *path, struct snapshot *snapshot, struct error *err)
{
	int fd = mount_socket_connect(path, MONITOR_SOCKET, SOCK_STREAM);
	FILE *in;
	int ret;

	if (fd == -EAGAIN)
		return explain_silence(path, err);
	if (fd < 0)
		return explain_absence(path, fd, err);
	in = fdopen(fd, "r");
	if (!in) {
		close(fd);
		return error_sys(err, -ENOMEM, "%s", path);
	}
	ret = snapshot_read(snapshot, in);
	fclose(in);

	if (ret == -EAGAIN)
		return explain_silence(path, err);
	if (ret == -EPROTO)
		return error_set(
			err, ret,
			"%s: the mount's daemon is of another release; use that one's riofs",
			path);
	if (ret == -EPIPE || ret == -ECONNRESET)
		return error_set(
			err, ret,
			"%s: the mount's daemon broke off its answer; see its log",
			path);
	return ret ? error_sys(err, ret, "%s", path) : 0;
}

int monitor_fetch(const char *path, struct snapshot *snapshot,
		  struct error *err)
{
	u64 began_ns = clock_now_ns();
	int ret = fetch(path, snapshot, err);

	if (ret || snapshot->head.taken_ns >= began_ns)
		return ret;
	/* It was made for an earlier client. The next one is new enough. */
	snapshot_free(snapshot);
	poll(NULL, 0, ENDPOINT_REUSE_MS);
	return fetch(path, snapshot, err);
}
