/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lets threads share something slow. One thread at a time does the jobs of all
 * that are waiting, its own among them.
 */
#ifndef USER_META_GROUP_H
#define USER_META_GROUP_H

#include <pthread.h>

#include "proto/base.h"

struct group_job {
	struct list_head link;
	bool done;
};

struct group {
	/* Gets a list of jobs, oldest first, and leaves it as it is. */
	void (*work)(struct group *group, struct list_head *jobs);
	pthread_mutex_t lock;
	pthread_cond_t idle;
	struct list_head waiting;
	bool busy;
};

void group_init(struct group *group,
		void (*work)(struct group *group, struct list_head *jobs));

/* Returns when this thread or another has done @job. */
void group_run(struct group *group, struct group_job *job);

#endif
