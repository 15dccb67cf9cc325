/* SPDX-License-Identifier: GPL-2.0 */
/* A thread that passes each newer chain table on, so that nobody else waits. */
#ifndef USER_SERVERS_FOLLOWER_H
#define USER_SERVERS_FOLLOWER_H

#include <pthread.h>
#include <stdatomic.h>

#include "user/meta/table.h"

typedef int follower_publish_fn(void *arg, const struct chain_table *table);

/* Starts zeroed, and may be poked, held or stopped at any time from then on. */
struct follower {
	struct meta *meta;
	follower_publish_fn *publish;
	void *arg;
	pthread_t thread;
	bool started;
	u64 version; /* that was last published */
	bool managed;
	pthread_mutex_t publishing;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t wake;
	bool poked;
	atomic_bool stopping;
};

/* The caller has published @table. */
int follower_start(struct follower *follower, struct meta *meta,
		   const struct chain_table *table,
		   follower_publish_fn *publish, void *arg);
void follower_stop(struct follower *follower);

/* The table may be out of date. Does not block; suits struct client_config. */
void follower_poke(void *follower);

/* Nothing is published in between. */
static inline void follower_hold(struct follower *follower)
{
	pthread_mutex_lock(&follower->publishing);
}

static inline void follower_release(struct follower *follower)
{
	pthread_mutex_unlock(&follower->publishing);
}

#endif
