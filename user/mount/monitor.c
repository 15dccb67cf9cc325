// SPDX-License-Identifier: GPL-2.0
#include "user/mount/monitor.h"

#include <unistd.h>

#include "user/metrics/endpoint.h"
#include "user/mount/counters.h"
#include "user/mount/sockets.h"
#include "user/util/clock.h"
#include "user/util/log.h"

#define SOCKET_NAME "monitor"

struct monitor {
	struct fs *fs;
	const char *mountpoint;
	int port; /* until @http has it; or -1 */
	struct endpoint *http;
	struct endpoint *local;
};

static int take_snapshot(const struct monitor *monitor,
			 struct snapshot *snapshot)
{
	struct snapshot_head *head = &snapshot->head;
	struct datapath *path = monitor->fs->path;
	int ret;

	snprintf(head->release, sizeof(head->release), "%s", RIOFS_VERSION);
	snprintf(head->mountpoint, sizeof(head->mountpoint), "%s",
		 monitor->mountpoint);
	ret = counters_gather_own(monitor->fs, &head->counters);
	if (ret)
		return ret;
	head->taken_ns = clock_now_ns();
	if (path->ops->sample)
		ret = path->ops->sample(path, &snapshot->samples);
	ret = ret ?: client_sample(monitor->fs->client, &snapshot->samples);
	samples_merge(&snapshot->samples);
	return ret;
}

static int write_snapshot(void *monitor, FILE *out)
{
	struct snapshot snapshot = {};
	int ret = take_snapshot(monitor, &snapshot);

	if (!ret)
		snapshot_write(&snapshot, out);
	snapshot_free(&snapshot);
	return ret;
}

static int write_metrics(void *monitor, FILE *out)
{
	struct snapshot snapshot = {};
	int ret = take_snapshot(monitor, &snapshot);

	if (!ret)
		ret = snapshot_write_metrics(&snapshot, out);
	snapshot_free(&snapshot);
	return ret;
}

int monitor_open(struct fs *fs, const char *mountpoint, struct error *err)
{
	const struct addr *addr = &fs->config->mount.metrics;
	struct monitor *monitor = malloc(sizeof(*monitor));

	if (!monitor)
		return error_sys(err, -ENOMEM, "%s", mountpoint);
	*monitor = (struct monitor){
		.fs = fs,
		.mountpoint = mountpoint,
		.port = -1,
	};
	fs->monitor = monitor;
	if (!addr->sa.sa_family)
		return 0;
	monitor->port = endpoint_listen(addr, err);
	return min_t(int, monitor->port, 0);
}

/* A mount works without its local socket, too. */
int monitor_start(struct fs *fs)
{
	struct monitor *monitor = fs->monitor;
	int port = monitor->port;
	int ret;

	ret = mount_socket_listen(monitor->mountpoint, SOCKET_NAME,
				  SOCK_STREAM);
	if (ret >= 0)
		ret = endpoint_start(ret, ENDPOINT_PLAIN, write_snapshot,
				     monitor, &monitor->local);
	if (ret)
		log_warn(
			"%s: riofs top will not find this mount, which has no socket in %s/riofs: %s",
			monitor->mountpoint,
			geteuid() ? "$XDG_RUNTIME_DIR" : "/run",
			strerror(-ret));
	if (port < 0)
		return 0;
	monitor->port = -1;
	return endpoint_start(port, ENDPOINT_HTTP, write_metrics, monitor,
			      &monitor->http);
}

void monitor_close(struct fs *fs)
{
	struct monitor *monitor = fs->monitor;

	if (!monitor)
		return;
	endpoint_stop(monitor->http);
	endpoint_stop(monitor->local);
	if (monitor->port >= 0)
		close(monitor->port);
	free(monitor);
	fs->monitor = NULL;
}

static int explain_silence(const char *path, struct error *err)
{
	return error_set(
		err, -ETIMEDOUT,
		"%s: the mount's daemon has not answered in %u s; see whether it is stopped",
		path, MOUNT_SOCKET_TIMEOUT_S);
}

/* Nobody listens. The mount itself shows why. */
static int explain_absence(const char *path, int code, struct error *err)
{
	struct mount_counters counters;
	int ret = mount_counters_fetch(path, &counters, err);

	if (ret)
		return ret;
	return error_set(
		err, code,
		"%s: cannot reach the mount's daemon: %s; it may be of an older release, or see its log",
		path, strerror(-code));
}

int monitor_fetch(const char *path, struct snapshot *snapshot,
		  struct error *err)
{
	int fd = mount_socket_connect(path, SOCKET_NAME, SOCK_STREAM);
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
