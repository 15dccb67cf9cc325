/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A team, as the rest of user/rio sees it.
 *
 *   team.c   its life, errands and surveys
 *   usher.c  finds each new connection a loop, and makes room for it
 *
 * No thread touches another's loop; it sends an errand. Nothing here is on the
 * data path.
 */
#ifndef USER_RIO_MEMBER_H
#define USER_RIO_MEMBER_H

#include <pthread.h>
#include <stdatomic.h>

#include "user/rio/cm.h"
#include "user/rio/team.h"

struct rio_member {
	struct rio_team *team;
	u32 number;
	struct rio_loop *loop;
	struct rio_listener
		listener; /* never bound: it only admits and evicts */
	atomic_bool has_served; /* and so is surveyed */

	struct rio_watch bell; /* an eventfd */
	pthread_mutex_t errands_lock; /* nests inside the usher's */
	struct list_head errands;

	/* Under the usher's lock. */
	u32 nr_conns;
	u32 nr_coming;
};

struct rio_usher {
	pthread_mutex_t lock;
	u32 max_conns;
	/* While anyone is in line, one search for room is under way. */
	struct list_head line;
	u32 line_len;

	/* The search's own. */
	struct rio_survey survey;
	struct rio_errand errand;
	struct rio_member *idlest;
	u64 idlest_standing;
	bool is_settled; /* another search would not help the first in line */
};

struct rio_team {
	atomic_bool stopping;
	struct rio_usher usher;
	u32 size;
	struct rio_member members[];
};

/* team.c. @errand->run runs once, on @member's loop. Any thread may send. */
void rio_errand_send(struct rio_member *member, struct rio_errand *errand);

/* usher.c. All but the first are called on @member's loop. */
void rio_usher_init(struct rio_usher *usher, u32 max_conns);

/* Takes over @request's id or socket. */
void rio_usher_admit(struct rio_member *member,
		     const struct rio_request *request);

/* Closes the team's idlest connection before any later request is admitted. */
void rio_usher_evict(struct rio_member *member);

/* After connections have been destroyed. */
void rio_usher_recount(struct rio_member *member);

#endif
