/* SPDX-License-Identifier: GPL-2.0 */
/* The whole server's counters, which each thread adds its own to. */
#ifndef USER_CSD_CENSUS_H
#define USER_CSD_CENSUS_H

#include "user/csd/csd.h"
#include "user/csd/session.h"
#include "user/rio/team.h"

struct csd_census {
	struct rio_stats stats;
	u32 nr_sessions[CSD_THREADS_MAX];
	u32 nr_calls;
	u64 buffer_bytes;
	/* private: */
	struct rio_survey survey;
	void (*done)(struct csd_census *census);
};

/* @done runs once, later, on @service's loop. */
void csd_census_take(struct csd_service *service, struct csd_census *census,
		     void (*done)(struct csd_census *census));

/* On @service's thread, or after that has ended. */
void csd_census_add(struct csd_census *census,
		    const struct csd_service *service);

/* As one JSON object. */
void csd_census_log(const struct csd_census *census, u32 nr_threads);

#endif
