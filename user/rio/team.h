/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A team: loops that serve the same addresses, each run by a thread of the caller's.
 * A connection goes to the loop that has the fewest, the lowest among equals,
 * and stays there. The limit on connections, and the choice of the one to
 * evict, hold for the team as a whole. Each loop has its own pools.
 */
#ifndef USER_RIO_TEAM_H
#define USER_RIO_TEAM_H

#include "user/rio/rio.h"

struct rio_member;
struct rio_team;

/* For how many loops this process may lock memory; 0 if not for one. */
u32 rio_team_size_allowed(const struct rio_config *config);

/* Fails as rio_loop_create() does; the memlock limit must cover all @size. */
int rio_team_create(const struct rio_config *config, u32 size,
		    struct rio_team **team, struct error *err);

/* With no loop running: finishes the surveys, then destroys the loops. */
void rio_team_destroy(struct rio_team *team);

struct rio_loop *rio_team_loop(struct rio_team *team, u32 number);

/* What @accept and a survey are given on that loop. Before any loop runs. */
void rio_team_set_context(struct rio_team *team, u32 number, void *context);

/* As rio_listen(), on loop 0: for each address, before any loop runs. */
int rio_team_listen(struct rio_team *team, const struct addr *addr,
		    const struct rio_listener_ops *ops, struct error *err);

/* Stops every loop, even one that has yet to run. Any thread may call it. */
void rio_team_stop(struct rio_team *team);

/* Something for another loop to do. */
struct rio_errand {
	struct list_head link;
	void (*run)(struct rio_errand *errand, struct rio_member *member);
};

/*
 * A round of the team. @visit runs on one loop after the other, but for those
 * that never had a connection. Then @done runs on the @loop of its start.
 */
struct rio_survey {
	void (*visit)(struct rio_survey *survey, struct rio_loop *loop,
		      void *context);
	void (*done)(struct rio_survey *survey);
	/* private: */
	struct rio_errand errand;
	struct rio_member *origin;
};

/* Any thread may start one, until the team is destroyed. */
void rio_survey_start(struct rio_loop *loop, struct rio_survey *survey);

#endif
