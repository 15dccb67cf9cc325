// SPDX-License-Identifier: GPL-2.0
#include "user/csd/worker.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

/* Writes that nobody flushes start for the disk after this long. */
#define SYNC_DELAY_MS 5000

/* A store that has failed may never end what a chore has asked of it. */
#define FAILED_EXIT_MS 2000

static void sync_is_due(struct rio_timer *timer)
{
	struct csd_worker *worker = container_of(timer, struct csd_worker,
						 sync_timer);

	store_start_sync(worker->service.queue);
}

static bool poll_store(void *arg)
{
	struct csd_worker *worker = arg;
	struct csd_service *service = &worker->service;
	bool busy = store_poll(service->queue);

	if (service->stopping ? !service->neighbours.nr_busy :
				store_has_failed(service->store))
		rio_loop_stop(service->loop);
	if (!rio_timer_running(&worker->sync_timer) &&
	    store_owes_sync(service->queue))
		rio_timer_start(service->loop, &worker->sync_timer,
				SYNC_DELAY_MS);
	return busy;
}

static void do_chores(struct csd_worker *worker)
{
	if (worker->service.number)
		return;
	resync_poke(worker->resync);
	mender_poke(worker->mender);
	prober_poke(worker->prober);
}

static void bell_rang(struct rio_watch *watch)
{
	struct csd_worker *worker = container_of(watch, struct csd_worker,
						 bell);
	eventfd_t count;

	eventfd_read(watch->fd, &count);
	neighbours_view(&worker->service.neighbours);
	csd_service_answer_installed(&worker->service);
	do_chores(worker);
}

static void stop_waiting(struct rio_timer *timer)
{
	struct csd_worker *worker = container_of(timer, struct csd_worker,
						 exit_timer);

	if (store_has_failed(worker->service.store))
		rio_loop_stop(worker->service.loop);
	else
		rio_timer_start(worker->service.loop, timer, FAILED_EXIT_MS);
}

/* What waits for other servers ends here, while the loop can still run. */
static void leave_chains(struct csd_worker *worker)
{
	struct csd_service *service = &worker->service;

	store_leave(service->store, 0);
	neighbours_stop(&service->neighbours);
	do_chores(worker);
	worker->exit_timer.fire = stop_waiting;
	rio_timer_start(service->loop, &worker->exit_timer, FAILED_EXIT_MS);
	while (service->neighbours.nr_busy && !worker->error &&
	       rio_timer_running(&worker->exit_timer))
		worker->error = rio_loop_run(service->loop);
	rio_timer_stop(&worker->exit_timer);
	if (service->neighbours.nr_busy)
		store_leave(service->store, worker->error);
}

void csd_worker_run(struct csd_worker *worker)
{
	struct csd_service *service = &worker->service;

	rio_loop_set_poller(service->loop, poll_store, worker);
	worker->error = rio_loop_run(service->loop);
	rio_team_stop(worker->team);
	service->stopping = true;
	leave_chains(worker);
	rio_loop_set_poller(service->loop, NULL, NULL);
	rio_timer_stop(&worker->sync_timer);
	store_drain(service->queue);
}

static void *run_thread(void *arg)
{
	struct csd_worker *worker = arg;
	char name[16];

	snprintf(name, sizeof(name), "csd-%u", worker->service.number);
	pthread_setname_np(pthread_self(), name);
	csd_worker_run(worker);
	return NULL;
}

int csd_worker_start(struct csd_worker *worker)
{
	return -pthread_create(&worker->thread, NULL, run_thread, worker);
}

static int watch_store(struct csd_worker *worker, struct error *err)
{
	int fds[STORE_QUEUE_FDS], ret = 0;

	store_queue_fds(worker->service.queue, fds);
	for (u32 i = 0; !ret && i < STORE_QUEUE_FDS; i++) {
		worker->store_watches[i].fd = fds[i];
		ret = rio_watch_add(worker->service.loop,
				    &worker->store_watches[i]);
	}
	return ret ? error_sys(err, ret, "cannot watch a descriptor") : 0;
}

static int join_chains(struct csd_worker *worker, struct csd_member *member)
{
	struct csd_service *service = &worker->service;
	struct neighbours *neighbours = &service->neighbours;

	neighbours_init(neighbours, service->loop, member);
	if (!service->number) {
		worker->resync = resync_create(neighbours, service->queue);
		worker->mender = mender_create(neighbours, service->queue);
		worker->prober = prober_create(neighbours);
		if (!worker->resync || !worker->mender || !worker->prober)
			return -ENOMEM;
	}
	worker->bell.ready = bell_rang;
	worker->bell.fd = member_add_bell(member);
	if (worker->bell.fd < 0)
		return worker->bell.fd;
	return rio_watch_add(service->loop, &worker->bell);
}

int csd_worker_create(struct rio_team *team, u32 number,
		      struct csd_member *member, struct installer *installer,
		      u32 client_timeout_ms, struct csd_worker **result,
		      struct error *err)
{
	struct csd_worker *worker = calloc(1, sizeof(*worker));
	struct csd_service *service;
	int ret;

	*result = worker;
	if (!worker)
		return error_sys(err, -ENOMEM, "cannot make a worker");
	worker->team = team;
	worker->sync_timer.fire = sync_is_due;
	service = &worker->service;
	csd_service_init(service, client_timeout_ms);
	service->number = number;
	service->loop = rio_team_loop(team, number);
	service->store = member->store;
	service->installer = installer;
	rio_team_set_context(team, number, service);
	ret = store_add_queue(member->store, &service->queue, err) ?:
		      watch_store(worker, err);
	if (ret)
		return ret;
	ret = join_chains(worker, member);
	return ret ? error_sys(err, ret, "cannot make a worker") : 0;
}

void csd_worker_destroy(struct csd_worker *worker)
{
	if (!worker)
		return;
	csd_service_destroy(&worker->service);
	free(worker->prober);
	free(worker->mender);
	free(worker->resync);
	free(worker);
}
