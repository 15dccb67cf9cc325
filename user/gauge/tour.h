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
	bool spares_loopback; /* no RDMA to it, where shared memory serves */
	/* private: */
	struct rio_loop *loop;
	bool local;
	bool multipath;
	u32 nr_rows;
	u32 nr_failed;
};

struct route_text {
	char text[2 * sizeof(struct addr_text) + 3];
};

/* "TO", or "FROM > TO". Returns @out->text. */
const char *tour_name_route(const struct rio_route *route,
			    struct route_text *out);

/*
 * Leaves in @target the paths to try. With @local, that is shared memory for a server
 * of this host; @spares_loopback is as in struct tour.
 */
void tour_choose_paths(struct rio_target *target, bool local,
		       bool spares_loopback);

/*
 * Whether @route has failed with @error only for being a bad guess: its interface has
 * no RDMA, nobody asked for it, and one of @working leads to the same address.
 */
bool tour_is_bad_guess(const struct rio_route *route, int error,
		       const struct rio_target *working);

/* For a loop of gauges. */
struct rio_config tour_transport(const struct config *config);

/* Mounts reach the servers of their own host through shared memory. */
bool tour_includes_local(const struct config *config);

/* After secret_setup(). Fails also if a path does. */
int tour_run(struct tour *tour, const struct config *config,
	     const struct addr_list *servers, u32 nr_servers,
	     struct error *err);

/* Completes the output, whatever went wrong. @failure may be NULL. */
void tour_end(const struct tour *tour, const char *failure);

#endif
