// SPDX-License-Identifier: GPL-2.0
/* riofs ping and riofs perf. */
#include "proto/rpc/wire.h"
#include "user/auth/secret.h"
#include "user/cli/tool.h"
#include "user/client/ways.h"
#include "user/config/value.h"
#include "user/gauge/tour.h"

#define COUNT_MAX 1000000U
#define TIME_MIN_MS 100U
#define TIME_MAX_MS 3600000U

static const struct limit count_limit = {
	OPT_COUNT, "--count", value_count,
	1,	   COUNT_MAX, "a number from 1 to 1000000"
};

static const struct limit ping_size_limit = {
	OPT_SIZE, "--size", value_size, 0, RPC_IO_MAX, "a size from 0 to 1M"
};

static const struct limit perf_size_limit = {
	OPT_SIZE, "--size", value_size, 1, RPC_IO_MAX, "a size from 1 to 1M"
};

static const struct limit depth_limit = {
	OPT_DEPTH, "--depth",	    value_count,
	1,	   GAUGE_DEPTH_MAX, "a number from 1 to 64"
};

static const struct limit time_limit = {
	OPT_TIME,    "--time",	  value_duration,
	TIME_MIN_MS, TIME_MAX_MS, "a time from 100ms to 1h"
};

static int take(const struct args *args, const struct limit *limit, u32 *out,
		struct error *err)
{
	u64 value = *out;
	int ret = tool_take_option(args, limit, &value, err);

	*out = value;
	return ret;
}

/* One address of a server that the config has stands for all of them. */
static int find_server(const struct config *config, const char *text,
		       struct addr_list *server, struct error *err)
{
	int ret;

	if (addr_list_check(text, err))
		return -EUSAGE;
	ret = addr_list_parse(server, text, RPC_DEFAULT_PORT, err);
	for (u32 i = 0; !ret && server->nr == 1 && i < config->nr_servers; i++)
		for (u32 j = 0; j < config->addresses[i].nr; j++)
			if (addr_equal(&config->addresses[i].addr[j],
				       server->addr))
				*server = config->addresses[i];
	return ret;
}

static int visit_servers(const struct config *config, const char *only,
			 struct tour *tour, struct error *err)
{
	struct addr_list server;
	int ret = only ? find_server(config, only, &server, err) : 0;

	if (!ret)
		ret = ways_setup(config, err) ?: secret_setup(config, err);
	if (ret)
		return ret;
	return tour_run(tour, config, only ? &server : config->addresses,
			only ? 1 : config->nr_servers, err);
}

static int run_tour(const struct args *args, const struct gauge_plan *plan,
		    struct error *err)
{
	struct tour tour = { .plan = *plan, .json = args->option[OPT_JSON] };
	struct config config;
	int ret = tool_find_config(&config, args->operand[0], err);

	if (!ret) {
		ret = visit_servers(&config, args->operand[1], &tour, err);
		config_free(&config);
	}
	if (ret != -EUSAGE)
		tour_end(&tour, ret ? err->text : NULL);
	return ret;
}

static int run_ping(const struct args *args, struct error *err)
{
	struct gauge_plan plan = GAUGE_PING;

	if (take(args, &count_limit, &plan.count, err) ||
	    take(args, &ping_size_limit, &plan.size, err))
		return -EUSAGE;
	return run_tour(args, &plan, err);
}

static int run_perf(const struct args *args, struct error *err)
{
	struct gauge_plan plan = GAUGE_PERF;

	if (take(args, &perf_size_limit, &plan.size, err) ||
	    take(args, &depth_limit, &plan.depth, err) ||
	    take(args, &time_limit, &plan.time_ms, err))
		return -EUSAGE;
	return run_tour(args, &plan, err);
}

const struct command ping_command = {
	.name = "ping",
	.operands = { "CONFIG", "[SERVER]" },
	.options = OPT(COUNT) | OPT(SIZE) | OPT(JSON) | OPT(VERBOSE),
	.summary = "measure the latency of each path to the servers",
	.details =
		"Times round trips on each path to SERVER, or to every server of CONFIG,\n"
		"and touches no disk. By default there are 100, of up to 1000000, and\n"
		"their answers carry 0 bytes, of up to 1M. It fails if a path does.\n",
	.run = run_ping,
};

const struct command perf_command = {
	.name = "perf",
	.operands = { "CONFIG", "[SERVER]" },
	.options = OPT(SIZE) | OPT(DEPTH) | OPT(TIME) | OPT(JSON) |
		   OPT(VERBOSE),
	.summary = "measure the bandwidth of each path to the servers",
	.details =
		"Moves bytes to and from SERVER, or every server of CONFIG, on each path\n"
		"and on all RDMA paths together, and touches no disk. By default messages\n"
		"have 1M, which is the most, 8 of up to 64 are under way, and a direction\n"
		"takes 1s, of 100ms to 1h. It fails if a path does.\n",
	.run = run_perf,
};
