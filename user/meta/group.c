// SPDX-License-Identifier: GPL-2.0
#include "user/meta/group.h"

void group_init(struct group *group,
		void (*work)(struct group *group, struct list_head *jobs))
{
	*group = (struct group){
		.work = work,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.idle = PTHREAD_COND_INITIALIZER,
	};
	INIT_LIST_HEAD(&group->waiting);
}

/* Drops the lock meanwhile. */
static void lead(struct group *group)
{
	struct group_job *job, *next;
	struct list_head jobs;

	INIT_LIST_HEAD(&jobs);
	list_for_each_entry_safe(job, next, &group->waiting, link)
		list_move_tail(&job->link, &jobs);
	group->busy = true;
	pthread_mutex_unlock(&group->lock);
	group->work(group, &jobs);
	pthread_mutex_lock(&group->lock);
	list_for_each_entry(job, &jobs, link)
		job->done = true;
	group->busy = false;
	pthread_cond_broadcast(&group->idle);
}

void group_run(struct group *group, struct group_job *job)
{
	job->done = false;
	pthread_mutex_lock(&group->lock);
	list_add_tail(&job->link, &group->waiting);
	while (!job->done && group->busy)
		pthread_cond_wait(&group->idle, &group->lock);
	if (!job->done)
		lead(group);
	pthread_mutex_unlock(&group->lock);
}
