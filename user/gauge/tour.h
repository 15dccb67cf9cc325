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

/* No RDMA device has such an address. */
static inline bool is_loopback(const struct addr *addr)
{
	if (addr->sa.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&addr->in6.sin6_addr);
	return ntohl(addr->in.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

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
