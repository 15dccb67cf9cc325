// SPDX-License-Identifier: GPL-2.0
/* The holds of a process that has died: keeping them, and ending them. */
#include <unistd.h>

#include "user/etcd/engine.h"
#include "user/etcd/store.h"
#include "user/util/clock.h"
#include "user/util/log.h"

#define RENEWALS_PER_LEASE 4

struct heir {
	struct gateway *gateway;
	atomic_bool silent;
	struct lease lease;
};

int kept_lease_write(int fd, enum kept_lease which, const struct lease *lease)
{
	return pwrite(fd, lease, sizeof(*lease), which * sizeof(*lease)) < 0 ?
		       -errno :
		       0;
}

/* -ENOENT if the process had no such lease. */
static int heir_open(struct heir *heir, const struct config *config, int fd,
		     enum kept_lease which)
{
	struct lease *lease = &heir->lease;

	if (pread(fd, lease, sizeof(*lease), which * sizeof(*lease)) !=
		    sizeof(*lease) ||
	    !lease->id)
		return -ENOENT;
	return gateway_create(&config->etcd, &heir->silent, &heir->gateway,
			      NULL);
}

static void *keep(void *arg)
{
	struct heir *heir = arg;
	u64 interval_ms = heir->lease.ttl_ms / RENEWALS_PER_LEASE;
	int ret = 0;

	while (ret != ETCD_NO_LEASE) {
		u64 due_ms = clock_now_ms() + interval_ms;
		struct timespec due = clock_timespec(due_ms);

		kv_set_patience((struct kv_patience){ .deadline_ms = due_ms });
		ret = lease_renew(heir->gateway, &heir->lease);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
	log_warn("the dead daemon's lease in etcd has expired");
	gateway_destroy(heir->gateway);
	free(heir);
	return NULL;
}

int kv_etcd_keep_holds(const struct config *config, int fd)
{
	struct heir *heir = calloc(1, sizeof(*heir));
	pthread_t thread;
	int ret = heir ? heir_open(heir, config, fd, LEASE_OF_HOLDS) : -ENOMEM;

	ret = ret ?: etcd_start_thread(&thread, keep, heir);
	if (!ret)
		return -pthread_detach(thread);
	if (heir && heir->gateway)
		gateway_destroy(heir->gateway);
	free(heir);
	return ret;
}

static int end_lease(const struct config *config, int fd, enum kept_lease which)
{
	struct heir heir = {};
	int ret = heir_open(&heir, config, fd, which);

	if (ret)
		return ret == -ENOENT ? 0 : ret;
	ret = lease_revoke(heir.gateway, heir.lease.id);
	gateway_destroy(heir.gateway);
	return ret;
}

void kv_etcd_end_holds(const struct config *config, int fd)
{
	end_lease(config, fd, LEASE_OF_HOLDS);
}

/* Each puts its marker with that lease. */
int kv_etcd_end_commits(const struct config *config, int fd)
{
	return end_lease(config, fd, LEASE_OF_MARKERS);
}
