// SPDX-License-Identifier: GPL-2.0
/*
 * A request is seated at once if the team has room. Otherwise it waits in line,
 * and for the first in line a search runs: a survey finds the loop with the
 * idlest connection, that loop closes it, and then the line moves on.
 *
 * A request's id moves to its loop's channel just before it is accepted. The
 * kernel reports no event for it until then.
 */
#include <stdlib.h>

#include "user/rio/conn.h"
#include "user/rio/member.h"
#include "user/rio/unplug.h"

#define RIO_LINE_MAX 1024U

/* The idlest connection can get busy before its loop comes to close it. */
#define RIO_SEARCHES_MAX 3U

struct rio_newcomer {
	struct rio_errand errand; /* its link serves for the line too */
	bool connects; /* or else it only asks for an eviction */
	struct rio_request request;
	struct ibv_context *held;
	u32 nr_searches;
};

static void rio_line_advance(struct rio_member *member);

static struct rio_newcomer *rio_newcomer_of(struct rio_errand *errand)
{
	return container_of(errand, struct rio_newcomer, errand);
}

static void rio_newcomer_free(struct rio_newcomer *newcomer)
{
	if (newcomer->held)
		rio_unplug_put(newcomer->held);
	free(newcomer);
}

static void rio_newcomer_decline(struct rio_errand *errand,
				 struct rio_member *member)
{
	struct rio_newcomer *newcomer = rio_newcomer_of(errand);

	if (newcomer->connects)
		rio_request_decline(&newcomer->request, RIO_NO_ROOM);
	rio_newcomer_free(newcomer);
}

static void rio_newcomer_arrive(struct rio_errand *errand,
				struct rio_member *member)
{
	struct rio_newcomer *newcomer = rio_newcomer_of(errand);
	const struct rio_request *request = &newcomer->request;
	struct rio_usher *usher = &member->team->usher;

	if (member->team->stopping)
		rio_request_decline(request, "shutting down");
	else if (request->id && rio_is_unplugged(request->id->verbs))
		rio_request_decline(request, "the RDMA device was removed");
	else if (request->id &&
		 (rio_cm_open(member->loop, NULL) ||
		  rdma_migrate_id(request->id, member->loop->cm_channel)))
		rio_request_decline(request,
				    "it cannot be moved to its thread");
	else
		rio_listener_admit(&member->listener, request);
	rio_newcomer_free(newcomer);

	pthread_mutex_lock(&usher->lock);
	member->nr_coming--;
	member->nr_conns = member->loop->nr_conns;
	pthread_mutex_unlock(&usher->lock);
}

void rio_usher_recount(struct rio_member *member)
{
	struct rio_usher *usher = &member->team->usher;

	pthread_mutex_lock(&usher->lock);
	member->nr_conns = member->loop->nr_conns;
	pthread_mutex_unlock(&usher->lock);
}

static u32 rio_member_load(const struct rio_member *member)
{
	return member->nr_conns + member->nr_coming;
}

/* Under the lock. NULL if the team is full. */
static struct rio_member *rio_find_seat(struct rio_team *team)
{
	struct rio_member *emptiest = team->members;
	u32 total = 0;

	for (u32 i = 0; i < team->size; i++) {
		struct rio_member *member = &team->members[i];

		total += rio_member_load(member);
		if (rio_member_load(member) < rio_member_load(emptiest))
			emptiest = member;
	}
	return total < team->usher.max_conns ? emptiest : NULL;
}

static struct rio_newcomer *rio_first_in_line(struct rio_usher *usher)
{
	return list_first_entry_or_null(&usher->line, struct rio_newcomer,
					errand.link);
}

static void rio_search_end(struct rio_errand *errand, struct rio_member *member)
{
	struct rio_usher *usher = &member->team->usher;

	pthread_mutex_lock(&usher->lock);
	if (usher->is_settled)
		rio_first_in_line(usher)->nr_searches = RIO_SEARCHES_MAX;
	rio_line_advance(member);
	pthread_mutex_unlock(&usher->lock);
}

/* The search ends in a later iteration, when the room is there. */
static void rio_search_evict(struct rio_errand *errand,
			     struct rio_member *member)
{
	struct rio_usher *usher = &member->team->usher;

	usher->is_settled = !usher->idlest ||
			    rio_listener_evict(&member->listener);
	errand->run = rio_search_end;
	rio_errand_send(member, errand);
}

static void rio_search_visit(struct rio_survey *survey, struct rio_loop *loop,
			     void *context)
{
	struct rio_usher *usher = &loop->member->team->usher;
	struct rio_chan *chan = rio_listener_idlest(&loop->member->listener);

	if (chan && (!usher->idlest ||
		     rio_chan_standing(chan) < usher->idlest_standing)) {
		usher->idlest = loop->member;
		usher->idlest_standing = rio_chan_standing(chan);
	}
}

static void rio_search_surveyed(struct rio_survey *survey)
{
	struct rio_usher *usher = container_of(survey, struct rio_usher,
					       survey);

	usher->errand.run = rio_search_evict;
	rio_errand_send(usher->idlest ?: survey->origin, &usher->errand);
}

/* Under the lock, with no search under way. */
static void rio_line_advance(struct rio_member *member)
{
	struct rio_team *team = member->team;
	struct rio_usher *usher = &team->usher;
	struct rio_newcomer *first;

	while ((first = rio_first_in_line(usher))) {
		struct rio_member *seat = first->connects ?
						  rio_find_seat(team) :
						  NULL;

		if (!seat && !team->stopping &&
		    first->nr_searches++ < RIO_SEARCHES_MAX) {
			usher->idlest = NULL;
			rio_survey_start(member->loop, &usher->survey);
			return;
		}
		list_del_init(&first->errand.link);
		usher->line_len--;
		if (seat) {
			seat->nr_coming++;
			seat->has_served = true;
		}
		first->errand.run = seat ? rio_newcomer_arrive :
					   rio_newcomer_decline;
		rio_errand_send(seat ?: member, &first->errand);
	}
}

static void rio_line_join(struct rio_member *member,
			  struct rio_newcomer *newcomer)
{
	struct rio_usher *usher = &member->team->usher;
	bool fits;

	pthread_mutex_lock(&usher->lock);
	fits = usher->line_len < RIO_LINE_MAX;
	if (fits) {
		list_add_tail(&newcomer->errand.link, &usher->line);
		if (!usher->line_len++)
			rio_line_advance(member);
	}
	pthread_mutex_unlock(&usher->lock);
	if (!fits)
		rio_newcomer_decline(&newcomer->errand, member);
}

/* A further path goes to its channel's loop, and only if there is room now. */
static void rio_usher_lead(struct rio_member *member,
			   struct rio_newcomer *newcomer)
{
	u32 number = newcomer->request.join.channel % RIO_CHANNEL_LOOPS;
	struct rio_team *team = member->team;
	struct rio_member *seat = NULL;

	pthread_mutex_lock(&team->usher.lock);
	if (number < team->size && rio_find_seat(team)) {
		seat = &team->members[number];
		seat->nr_coming++;
	}
	pthread_mutex_unlock(&team->usher.lock);
	newcomer->errand.run = seat ? rio_newcomer_arrive :
				      rio_newcomer_decline;
	rio_errand_send(seat ?: member, &newcomer->errand);
}

void rio_usher_admit(struct rio_member *member,
		     const struct rio_request *request)
{
	struct ibv_context *verbs = request->id ? request->id->verbs : NULL;
	struct rio_newcomer *newcomer = calloc(1, sizeof(*newcomer));

	if (!newcomer || (verbs && !rio_unplug_hold(verbs))) {
		free(newcomer);
		rio_request_decline(request, "out of memory");
		return;
	}
	newcomer->connects = true;
	newcomer->request = *request;
	newcomer->held = verbs;
	if (request->join.channel)
		rio_usher_lead(member, newcomer);
	else
		rio_line_join(member, newcomer);
}

void rio_usher_evict(struct rio_member *member)
{
	struct rio_newcomer *newcomer = calloc(1, sizeof(*newcomer));

	if (newcomer)
		rio_line_join(member, newcomer);
}

void rio_usher_init(struct rio_usher *usher, u32 max_conns)
{
	pthread_mutex_init(&usher->lock, NULL);
	usher->max_conns = max_conns;
	INIT_LIST_HEAD(&usher->line);
	usher->survey.visit = rio_search_visit;
	usher->survey.done = rio_search_surveyed;
}
