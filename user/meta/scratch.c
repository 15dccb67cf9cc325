// SPDX-License-Identifier: GPL-2.0
#include "user/meta/scratch.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "user/util/log.h"

static const char *name_file(const struct meta *meta, const char *suffix,
			     char name[PATH_MAX])
{
	snprintf(name, PATH_MAX, "%s-scratch%s", meta->path, suffix);
	return name;
}

static int join(struct meta *meta)
{
	char name[PATH_MAX];

	if (!meta_held(meta, SCRATCH_HOLD)) {
		if (unlink(name_file(meta, "", name)) && errno != ENOENT)
			return -errno;
		unlink(name_file(meta, "-lock", name));
	}
	return meta_hold(meta, SCRATCH_HOLD);
}

int scratch_join(struct meta *meta)
{
	int fd, ret;

	if (meta->leased)
		return 0;
	fd = open(meta->path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	ret = TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) ? -errno : join(meta);
	close(fd);
	return ret;
}

int scratch_get(struct meta *meta, struct kv **kv)
{
	char name[PATH_MAX];
	struct error err;
	int ret = 0;

	*kv = meta->leased ? meta->kv : meta->scratch;
	if (*kv)
		return 0;
	pthread_mutex_lock(&meta->lock);
	*kv = meta->scratch;
	if (!*kv)
		ret = kv_lmdb_open_scratch(name_file(meta, "", name), kv, &err);
	meta->scratch = *kv;
	pthread_mutex_unlock(&meta->lock);
	if (ret)
		log_error_ratelimited("no file can be locked: %s", err.text);
	return ret ? -ENOLCK : 0;
}
