// SPDX-License-Identifier: GPL-2.0
#include "user/gauge/tour.h"

#include <stdlib.h>

#include "user/check/report.h"
#include "user/rio/fabric.h"
#include "user/util/clock.h"

#define JSON_OPENING "{\n  \"paths\": ["
#define PATH_WIDTH 38

struct row {
	const struct addr *server;
	const char *link;
	const char *path;
	struct gauge_result writes;
	struct gauge_result reads;
};

static int compare_times(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) -
	       (*(const u64 *)a < *(const u64 *)b);
}

static void print_latency(const struct tour *tour)
{
	u64 *ns = tour->plan.times_ns;
	u32 nr = tour->plan.count;

	qsort(ns, nr, sizeof(*ns), compare_times);
	if (tour->json)
		printf("\"count\": %u, ", nr);
	printf(tour->json ?
		       "\"min_us\": %.1f, \"median_us\": %.1f, \"p99_us\": %.1f, \"max_us\": %.1f" :
		       "%10.1f %10.1f %10.1f %10.1f",
	       ns[0] / 1e3, ns[(nr - 1) / 2] / 1e3,
	       ns[DIV_ROUND_UP(nr * 99, 100) - 1] / 1e3, ns[nr - 1] / 1e3);
}

static void print_bandwidth(const struct tour *tour, const char *name,
			    const struct gauge_result *result)
{
	u64 bytes = result->nr_answers * tour->plan.size;
	double rate = (double)bytes * NSEC_PER_SEC / result->elapsed_ns;

	if (tour->json)
		printf("\"%s_bytes\": %llu, \"%s_bytes_per_s\": %.0f", name,
		       bytes, name, rate);
	else
		printf("%12.2f", rate / (1 << 20));
}

static void print_heading(const struct tour *tour, const struct addr *server)
{
	printf("%sServer %-*s ", tour->nr_rows ? "\n" : "", PATH_WIDTH - 5,
	       addr_str(server));
	if (tour->plan.count)
		printf("%10s %10s %10s %10s\n", "min us", "median us", "p99 us",
		       "max us");
	else
		printf("%12s %12s\n", "write MiB/s", "read MiB/s");
	fflush(stdout);
}

static void print_json_names(const struct tour *tour, const struct row *row)
{
	printf("%s\n    { ", tour->nr_rows ? "," : JSON_OPENING);
	report_put_string(stdout, "server", addr_str(row->server));
	printf(", \"link\": \"%s\", ", row->link);
	report_put_string(stdout, "path", row->path);
	fputs(", ", stdout);
}

static void print_row(struct tour *tour, const struct row *row,
		      const char *failure)
{
	if (tour->json)
		print_json_names(tour, row);
	else
		printf("  %-*s ", PATH_WIDTH, row->path);

	if (failure && tour->json) {
		report_put_string(stdout, "error", failure);
	} else if (failure) {
		printf("failed: %s", failure);
	} else if (tour->plan.count) {
		print_latency(tour);
	} else {
		print_bandwidth(tour, "write", &row->writes);
		fputs(tour->json ? ", " : " ", stdout);
		print_bandwidth(tour, "read", &row->reads);
	}
	fputs(tour->json ? " }" : "\n", stdout);
	fflush(stdout);
	tour->nr_rows++;
	tour->nr_failed += !!failure;
}

static int measure(struct tour *tour, const struct rio_target *target,
		   const struct addr *server, const char *link,
		   const char *path)
{
	struct row row = { .server = server, .link = link, .path = path };
	struct gauge_plan writing = tour->plan;
	struct gauge *gauge;
	struct error why;
	int ret = gauge_open(tour->loop, target, &gauge, &why);

	writing.writes = true;
	if (!ret) {
		if (!tour->plan.count)
			ret = gauge_run(gauge, &writing, &row.writes, &why);
		if (!ret)
			ret = gauge_run(gauge, &tour->plan, &row.reads, &why);
		gauge_close(gauge);
	}
	print_row(tour, &row, ret ? why.text : NULL);
	return ret;
}

const char *tour_name_route(const struct rio_route *route,
			    struct route_text *out)
{
	if (route->local.sa.sa_family)
		snprintf(out->text, sizeof(out->text), "%s > %s",
			 addr_host_str(&route->local),
			 addr_str(&route->remote));
	else
		snprintf(out->text, sizeof(out->text), "%s",
			 addr_str(&route->remote));
	return out->text;
}

static int measure_route(struct tour *tour, const struct addr *server,
			 const struct rio_route *route)
{
	struct rio_target target = {
		.peer = route->remote,
		.nr_routes = 1,
		.routes[0] = *route,
	};
	struct route_text path;

	return measure(tour, &target, server, "rdma",
		       tour_name_route(route, &path));
}

void tour_choose_paths(struct rio_target *target, bool local,
		       bool spares_loopback)
{
	u32 nr = 0;

	target->local = local && addr_is_ours(&target->peer);
	if (!target->local || !spares_loopback)
		return;
	for (u32 i = 0; i < target->nr_routes; i++)
		if (!addr_is_loopback(&target->routes[i].remote))
			target->routes[nr++] = target->routes[i];
	target->nr_routes = nr;
}

bool tour_is_bad_guess(const struct rio_route *route, int error,
		       const struct rio_target *working)
{
	if (error != -ENODEV || rio_fabric_sources()->nr)
		return false;
	for (u32 i = 0; i < working->nr_routes; i++)
		if (addr_equal(&working->routes[i].remote, &route->remote))
			return true;
	return false;
}

static void visit(struct tour *tour, const struct addr_list *addrs)
{
	const struct addr *server = addrs->addr;
	struct rio_target local = { .peer = *server, .local = true };
	struct rio_target all, working = { .peer = *server };
	int errors[RIO_PATHS_MAX];

	if (!tour->json)
		print_heading(tour, server);
	rio_target_init(&all, addrs);
	tour_choose_paths(&all, tour->local, tour->spares_loopback);
	if (all.local)
		measure(tour, &local, server, "local", "shared memory");
	for (u32 i = 0; i < all.nr_routes; i++) {
		errors[i] = measure_route(tour, server, &all.routes[i]);
		if (!errors[i])
			working.routes[working.nr_routes++] = all.routes[i];
	}
	for (u32 i = 0; i < all.nr_routes; i++)
		if (tour_is_bad_guess(&all.routes[i], errors[i], &working))
			tour->nr_failed--;
	if (!tour->plan.count && tour->multipath && working.nr_routes > 1)
		measure(tour, &working, server, "all", "all RDMA paths");
}

struct rio_config tour_transport(const struct config *config)
{
	struct rio_config transport =
		RIO_CONFIG_WITH(config_terms(&config->mount));

	transport.terms.window = 0;
	/* So that the lack of a device is each RDMA path's failure. */
	transport.local = true;
	return transport;
}

bool tour_includes_local(const struct config *config)
{
	return config->mount.local == CONFIG_LOCAL_AUTO &&
	       config_terms(&config->mount).features & RIO_FEATURE_LEND;
}

int tour_run(struct tour *tour, const struct config *config,
	     const struct addr_list *servers, u32 nr_servers, struct error *err)
{
	struct rio_config transport = tour_transport(config);
	struct rio_terms terms = config_terms(&config->mount);
	u32 count = tour->plan.count;
	int ret;

	tour->local = tour_includes_local(config);
	tour->multipath = rio_terms_extended(&terms);
	tour->plan.times_ns = count ? calloc(count, sizeof(u64)) : NULL;
	if (count && !tour->plan.times_ns)
		return error_sys(err, -ENOMEM, "cannot keep %u times", count);
	ret = rio_loop_create(&transport, &tour->loop, err);
	if (!ret) {
		for (u32 i = 0; i < nr_servers; i++)
			visit(tour, &servers[i]);
		rio_loop_destroy(tour->loop);
	}
	free(tour->plan.times_ns);
	if (tour->nr_failed)
		return error_set(err, -EIO, "%u of %u paths failed",
				 tour->nr_failed, tour->nr_rows);
	return ret;
}

void tour_end(const struct tour *tour, const char *failure)
{
	if (!tour->json)
		return;
	printf("%s]", tour->nr_rows ? "\n  " : JSON_OPENING);
	if (failure) {
		fputs(",\n  ", stdout);
		report_put_string(stdout, "error", failure);
	}
	puts("\n}");
}
