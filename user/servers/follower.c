// SPDX-License-Identifier: GPL-2.0
#include "user/servers/follower.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "user/meta/kv.h"
#include "user/util/clock.h"
#include "user/util/log.h"

/* Pokes that come faster than this share one look. */
#define PAUSE_US 20000

/* So that an idle mount, too, counts a new server's space. */
#define UNPOKED_MS 10000

static bool is_stopping(void *arg)
{
	return ((struct follower *)arg)->stopping;
}

/* Returns false when it is time to stop. */
static bool await_poke(struct follower *follower)
{
	struct timespec until = clock_timespec(clock_now_ms() + UNPOKED_MS);

	pthread_mutex_lock(&follower->lock);
	while (!follower->poked && !follower->stopping) {
		if (!follower->managed)
			pthread_cond_wait(&follower->wake, &follower->lock);
		else if (pthread_cond_clockwait(&follower->wake,
						&follower->lock,
						CLOCK_MONOTONIC, &until))
			break;
	}
	follower->poked = false;
	pthread_mutex_unlock(&follower->lock);
	return !follower->stopping;
}

static int refresh(struct follower *follower)
{
	struct chain_table *table;
	u64 version;
	int ret = meta_get_table_version(follower->meta, &version);

	if (ret || version <= follower->version)
		return ret;
	ret = meta_get_table(follower->meta, &table);
	if (ret)
		return ret;
	if (table->version > follower->version) {
		follower_hold(follower);
		ret = follower->publish(follower->arg, table);
		follower_release(follower);
		if (!ret)
			follower->version = table->version;
		follower->managed = chain_table_is_managed(table);
	}
	free(table);
	return ret;
}

static void *follow(void *arg)
{
	struct follower *follower = arg;

	kv_set_patience((struct kv_patience){ .cancelled = is_stopping,
					      .arg = follower });
	while (await_poke(follower)) {
		int ret = refresh(follower);

		if (ret && !follower->stopping)
			log_warn_ratelimited("refreshing the chain table: %s",
					     strerror(-ret));
		usleep(PAUSE_US);
	}
	return NULL;
}

int follower_start(struct follower *follower, struct meta *meta,
		   const struct chain_table *table,
		   follower_publish_fn *publish, void *arg)
{
	sigset_t all, old;
	int ret;

	follower->meta = meta;
	follower->publish = publish;
	follower->arg = arg;
	follower->version = table->version;
	follower->managed = chain_table_is_managed(table);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	ret = -pthread_create(&follower->thread, NULL, follow, follower);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	follower->started = !ret;
	return ret;
}

void follower_poke(void *arg)
{
	struct follower *follower = arg;

	pthread_mutex_lock(&follower->lock);
	follower->poked = true;
	pthread_cond_signal(&follower->wake);
	pthread_mutex_unlock(&follower->lock);
}

void follower_stop(struct follower *follower)
{
	if (!follower->started)
		return;
	follower->stopping = true;
	follower_poke(follower);
	pthread_join(follower->thread, NULL);
	follower->started = false;
}
