/* SPDX-License-Identifier: GPL-2.0 */
/* One thread of the server: a loop, its sessions and a queue to the store. */
#ifndef USER_CSD_WORKER_H
#define USER_CSD_WORKER_H

#include <pthread.h>

#include "user/csd/chores.h"
#include "user/csd/session.h"
#include "user/rio/team.h"

struct csd_worker {
	struct csd_service service;
	struct rio_team *team;
	struct rio_watch store_watches[STORE_QUEUE_FDS];
	struct rio_timer sync_timer;
	struct rio_timer exit_timer;
	struct rio_watch bell;
	/* Only the first has these. */
	struct resync *resync;
	struct mender *mender;
	struct prober *prober;
	pthread_t thread;
	int error; /* that ended its loop */
};

/* For loop @number of @team. Even after a failure, *@worker needs destroying. */
int csd_worker_create(struct rio_team *team, u32 number,
		      struct csd_member *member, struct installer *installer,
		      u32 client_timeout_ms, struct csd_worker **worker,
		      struct error *err);

/* After the team has been destroyed. @worker may be NULL. */
void csd_worker_destroy(struct csd_worker *worker);

/*
 * Serves until the team stops, then drains its queue. A failure of the loop or
 * the store stops the team.
 */
void csd_worker_run(struct csd_worker *worker);

/* The same on a new thread, which the caller joins. */
int csd_worker_start(struct csd_worker *worker);

#endif
