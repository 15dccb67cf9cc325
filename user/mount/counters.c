// SPDX-License-Identifier: GPL-2.0
/* A mount's counters, at both ends of their ioctl. */
#include "user/mount/counters.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static_assert(sizeof(struct mount_counters) <= _IOC_SIZEMASK);

static void add(void *arg, const char *name, u64 value)
{
	struct mount_counters *counters = arg;
	struct mount_counter *counter = counters->counter;
	u32 i = 0;

	while (i < counters->nr && strcmp(counter[i].name, name))
		i++;
	if (i == MOUNT_COUNTERS_MAX)
		return;
	if (i == counters->nr)
		snprintf(counter[counters->nr++].name, sizeof(counter->name),
			 "%s", name);
	counter[i].value += value;
}

/* Inodes without a name, of all mounts. An error ends the count early. */
static u64 count_pending_deletes(struct meta *meta)
{
	u64 inos[META_INTENT_BATCH], after = 0, count = 0;
	int nr;

	do {
		nr = meta_list_intents(meta, META_INTENT_DELETE, after, inos);
		if (nr <= 0)
			break;
		after = inos[nr - 1];
		count += nr;
	} while (nr == META_INTENT_BATCH);
	return count;
}

int counters_add_kernel(struct fs *fs, struct mount_counters *counters)
{
	if (!fs->path->ops->counters)
		return 0;
	return fs->path->ops->counters(fs->path, add, counters);
}

int counters_gather_own(struct fs *fs, struct mount_counters *counters)
{
	memset(counters, 0, sizeof(*counters));
	add(counters, "fastpath", fs->path->fast);
	add(counters, "fastpath_read_bytes", 0);
	add(counters, "fastpath_write_bytes", 0);
	add(counters, "daemon_read_bytes", fs->daemon_read_bytes);
	add(counters, "daemon_write_bytes", fs->daemon_write_bytes);
	add(counters, "slowpath_opens", fs->slowpath_opens);
	add(counters, "xattr_requests", fs->xattr_requests);
	add(counters, "nodes", node_count(&fs->nodes));
	add(counters, "deletes_pending", 0);
	client_counters(fs->client, !fs->path->fast, add, counters);
	return counters_add_kernel(fs, counters);
}

int counters_gather(struct fs *fs, struct mount_counters *counters)
{
	int ret = counters_gather_own(fs, counters);

	add(counters, "deletes_pending", count_pending_deletes(fs->meta));
	return ret;
}

/* Any FUSE file system can answer an ioctl. */
static bool is_well_formed(const struct mount_counters *counters)
{
	if (!counters->nr || counters->nr > MOUNT_COUNTERS_MAX)
		return false;
	for (u32 i = 0; i < counters->nr; i++) {
		const char *name = counters->counter[i].name;

		if (!*name ||
		    !memchr(name, 0, sizeof(counters->counter->name)) ||
		    name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
			return false;
	}
	return true;
}

static int ask(const char *path, struct mount_counters *counters)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int ret;

	if (fd < 0)
		return errno == ENOTDIR ? -ENOTTY : -errno;
	memset(counters, 0, sizeof(*counters));
	ret = ioctl(fd, MOUNT_IOC_COUNTERS, counters) ? -errno : 0;
	close(fd);
	if (ret == -ENOSYS || ret == -EINVAL || ret == -EOPNOTSUPP ||
	    (!ret && !is_well_formed(counters)))
		return -ENOTTY;
	return ret;
}

int mount_explain(const char *path, int code, struct error *err)
{
	if (code == -EHOSTDOWN)
		return error_set(
			err, code,
			"%s: the mount's daemon has died; \"riofs mount\" on the same mount point takes it over",
			path);
	if (code == -ENOTTY)
		return error_set(
			err, code,
			"%s: not a riofs mount; name a mount point that \"findmnt -t fuse.riofs\" lists",
			path);
	if (code == -ENOTCONN)
		return error_set(
			err, code,
			"%s: the mount's daemon has died; unmount it and mount again",
			path);
	return error_sys(err, code, "%s", path);
}

int mount_counters_fetch(const char *path, struct mount_counters *counters,
			 struct error *err)
{
	int ret = mount_waiting_keeper(path) ? -EHOSTDOWN : ask(path, counters);

	return ret ? mount_explain(path, ret, err) : 0;
}
