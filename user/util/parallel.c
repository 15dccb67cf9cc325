// SPDX-License-Identifier: GPL-2.0
#include "user/util/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

struct job {
	void (*work)(void *arg, u32 index);
	void *arg;
	u32 nr;
	atomic_uint next;
};

static void *worker(void *arg)
{
	struct job *job = arg;

	for (u32 i = job->next++; i < job->nr; i = job->next++)
		job->work(job->arg, i);
	return NULL;
}

void parallel_for(u32 nr, void (*work)(void *arg, u32 index), void *arg)
{
	struct job job = { .work = work, .arg = arg, .nr = nr };
	pthread_t threads[PARALLEL_THREADS_MAX];
	u32 started = 0;

	while (started + 1 < min_t(u32, nr, PARALLEL_THREADS_MAX) &&
	       !pthread_create(&threads[started], NULL, worker, &job))
		started++;
	worker(&job);
	while (started)
		pthread_join(threads[--started], NULL);
}
