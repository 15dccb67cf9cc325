/* SPDX-License-Identifier: GPL-2.0 */
/* A tour takes a gauge over every path to some servers, and prints a row for each. */
#ifndef USER_GAUGE_TOUR_H
#define USER_GAUGE_TOUR_H

#include "user/config/config.h"
#include "user/gauge/gauge.h"

struct tour {
	struct gauge_plan
		plan; /* with a count for latency, or else bandwidth */
	bool json;
	/* private: */
	struct rio_loop *loop;
	bool local;
	bool multipath;
	u32 nr_rows;
	u32 nr_failed;
};

/* After secret_setup(). Fails also if a path does. */
int tour_run(struct tour *tour, const struct config *config,
	     const struct addr_list *servers, u32 nr_servers,
	     struct error *err);

/* Completes the output, whatever went wrong. @failure may be NULL. */
void tour_end(const struct tour *tour, const char *failure);

#endif
