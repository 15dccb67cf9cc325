// SPDX-License-Identifier: GPL-2.0
#include "user/rio/team.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "user/rio/device.h"
#include "user/rio/member.h"

void rio_errand_send(struct rio_member *member, struct rio_errand *errand)
{
	pthread_mutex_lock(&member->errands_lock);
	list_add_tail(&errand->link, &member->errands);
	pthread_mutex_unlock(&member->errands_lock);
	eventfd_write(member->bell.fd, 1);
}

static bool rio_run_errand(struct rio_member *member)
{
	struct rio_errand *errand;

	pthread_mutex_lock(&member->errands_lock);
	errand = list_first_entry_or_null(&member->errands, struct rio_errand,
					  link);
	if (errand)
		list_del_init(&errand->link);
	pthread_mutex_unlock(&member->errands_lock);
	if (errand)
		errand->run(errand, member);
	return errand;
}

/*
 * One errand for each ring, and one in an iteration: so a storm of them does
 * not stall the rest, and what one has closed is gone before the next runs.
 */
static void rio_bell_rang(struct rio_watch *watch)
{
	struct rio_member *member = container_of(watch, struct rio_member,
						 bell);
	eventfd_t one;

	eventfd_read(watch->fd, &one);
	if (member->team->stopping)
		rio_loop_stop(member->loop);
	else
		rio_run_errand(member);
}

void rio_team_stop(struct rio_team *team)
{
	if (atomic_exchange(&team->stopping, true))
		return;
	for (u32 i = 0; i < team->size; i++)
		eventfd_write(team->members[i].bell.fd, 1);
}

static void rio_survey_return(struct rio_errand *errand,
			      struct rio_member *member)
{
	struct rio_survey *survey = container_of(errand, struct rio_survey,
						 errand);

	survey->done(survey);
}

static void rio_survey_visit(struct rio_errand *errand,
			     struct rio_member *member)
{
	struct rio_survey *survey = container_of(errand, struct rio_survey,
						 errand);
	struct rio_team *team = member->team;

	survey->visit(survey, member->loop, member->listener.context);
	for (u32 i = member->number + 1; i < team->size; i++) {
		if (team->members[i].has_served) {
			rio_errand_send(&team->members[i], errand);
			return;
		}
	}
	errand->run = rio_survey_return;
	rio_errand_send(survey->origin, errand);
}

void rio_survey_start(struct rio_loop *loop, struct rio_survey *survey)
{
	survey->origin = loop->member;
	survey->errand.run = rio_survey_visit;
	rio_errand_send(&loop->member->team->members[0], &survey->errand);
}

struct rio_loop *rio_team_loop(struct rio_team *team, u32 number)
{
	return team->members[number].loop;
}

void rio_team_set_context(struct rio_team *team, u32 number, void *context)
{
	team->members[number].listener.context = context;
}

int rio_team_listen(struct rio_team *team, const struct addr *addr,
		    const struct rio_listener_ops *ops, struct error *err)
{
	struct rio_listener *listener;

	for (u32 i = 0; i < team->size; i++)
		team->members[i].listener.ops = ops;
	return rio_listen(team->members[0].loop, addr, ops, NULL, &listener,
			  err);
}

/* Errands go first: a request's id is on loop 0's channel until it is seated. */
void rio_team_destroy(struct rio_team *team)
{
	bool any;

	team->stopping = true;
	do {
		any = false;
		for (u32 i = 0; i < team->size; i++)
			any |= rio_run_errand(&team->members[i]);
	} while (any);

	for (u32 i = 0; i < team->size; i++) {
		struct rio_member *member = &team->members[i];

		rio_loop_destroy(member->loop);
		if (member->bell.fd >= 0)
			close(member->bell.fd);
	}
	free(team);
}

static int rio_team_grow(struct rio_team *team, const struct rio_config *config,
			 struct error *err)
{
	struct rio_member *member = &team->members[team->size];
	int ret = rio_loop_create(config, &member->loop, err);

	if (ret)
		return ret;
	member->team = team;
	member->number = team->size++;
	member->loop->member = member;
	member->listener.loop = member->loop;
	pthread_mutex_init(&member->errands_lock, NULL);
	INIT_LIST_HEAD(&member->errands);
	member->bell.ready = rio_bell_rang;
	member->bell.fd = eventfd(0,
				  EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
	ret = member->bell.fd < 0 ? -errno :
				    rio_watch_add(member->loop, &member->bell);
	return ret ? error_sys(err, ret, "cannot create an event loop") : 0;
}

u32 rio_team_size_allowed(const struct rio_config *config)
{
	return rio_memlock_nr_loops(config);
}

int rio_team_create(const struct rio_config *config, u32 size,
		    struct rio_team **out, struct error *err)
{
	struct rio_config whole = *config;
	struct rio_team *team;
	int ret;

	whole.pool_mib *= size;
	ret = rio_host_check(&whole, err);
	if (ret)
		return ret;
	team = calloc(1, sizeof(*team) + size * sizeof(*team->members));
	if (!team)
		return error_sys(err, -ENOMEM, "cannot create an event loop");
	rio_usher_init(&team->usher, config->max_conns);
	while (!ret && team->size < size)
		ret = rio_team_grow(team, config, err);
	if (ret) {
		rio_team_destroy(team);
		return ret;
	}
	*out = team;
	return 0;
}
