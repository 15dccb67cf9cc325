// SPDX-License-Identifier: GPL-2.0
#include "user/mount/monitor.h"

#include <unistd.h>

#include "user/metrics/endpoint.h"
#include "user/metrics/snapshot.h"
#include "user/mount/counters.h"
#include "user/mount/fast.h"
#include "user/mount/sockets.h"
#include "user/util/clock.h"
#include "user/util/log.h"

struct monitor {
	struct fs *fs;
	const char *mountpoint;
	int port; /* until @http has it; or -1 */
	struct endpoint *http;
	struct endpoint *local;
	struct mount_counters inherited;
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
	head->inherited = monitor->inherited;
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

/* At a takeover the daemon's share of each figure is lost, so all of it goes. */
static void start_from_zero(struct monitor *monitor)
{
	struct fs *fs = monitor->fs;
	int ret;

	if (!fs->path->fast)
		return;
	ret = counters_add_kernel(fs, &monitor->inherited) ?:
		      fast_reset_meters(fs->path);
	if (ret)
		log_warn("%s: cannot reset the metrics of kio.ko: %s",
			 monitor->mountpoint, strerror(-ret));
}

/* A mount works without its local socket, too. */
int monitor_start(struct fs *fs)
{
	struct monitor *monitor = fs->monitor;
	int port = monitor->port;
	int ret;

	start_from_zero(monitor);
	ret = mount_socket_listen(monitor->mountpoint, MONITOR_SOCKET,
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
