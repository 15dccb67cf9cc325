// SPDX-License-Identifier: GPL-2.0
#include "user/csd/csd.h"

#include <limits.h>
#include <signal.h>

#include "proto/rio/slots.h"
#include "proto/rpc/wire.h"
#include "user/auth/secret.h"
#include "user/cli/commands.h"
#include "user/cli/ready.h"
#include "user/client/ways.h"
#include "user/config/config.h"
#include "user/config/metrics.h"
#include "user/config/value.h"
#include "user/util/log.h"

#define CLIENT_TIMEOUT_MIN_MS 1000
#define CLIENT_TIMEOUT_MAX_MS 86400000

static void report_listening(void *ready_fd)
{
	ready_report(ready_fd, 0, "ready");
}

static int read_client_timeout(const char *text, unsigned int *out,
			       struct error *err)
{
	u64 ms = CSD_CLIENT_TIMEOUT_DEFAULT_MS;

	if (text && (!value_duration(text, &ms) || ms < CLIENT_TIMEOUT_MIN_MS ||
		     ms > CLIENT_TIMEOUT_MAX_MS))
		return error_set(
			err, -EUSAGE,
			"--client-timeout %.20s: give seconds from 1 to 86400",
			text);
	*out = ms;
	return 0;
}

/* Without the option, *@out is 0. */
static int read_count(const char *name, const char *text, unsigned int most,
		      unsigned int *out, struct error *err)
{
	u64 count = 0;

	if (text && (!value_count(text, &count) || !count || count > most))
		return error_set(err, -EUSAGE,
				 "%s %.20s: give a number from 1 to %u", name,
				 text, most);
	*out = count;
	return 0;
}

/* A secret that the config names may yet be made, by "riofs format". */
static int set_up_config(const char *config_path, struct error *err)
{
	struct config config;
	int ret = config_load_unresolved(&config, config_path, err);

	if (ret)
		return ret;
	ret = ways_setup(&config, err) ?: secret_setup(&config, err);
	config_free(&config);
	return ret == -ENOENT ? 0 : ret;
}

static int serve(const struct args *args, int *ready_fd, struct error *err)
{
	struct csd_options options = {
		.dir = args->option[OPT_DIR],
		.strict_acks = args->option[OPT_STRICT_ACKS],
		.ready = report_listening,
		.ready_arg = ready_fd,
	};
	const char *listen = args->option[OPT_LISTEN];
	const char *metrics = args->option[OPT_METRICS];
	int ret;

	if (metrics && metrics_addr_parse(&options.metrics, metrics, err))
		return error_prefix(err, -EUSAGE, "--metrics");
	if (addr_list_check(listen, err))
		return error_prefix(err, -EUSAGE, "--listen");
	ret = read_count("--threads", args->option[OPT_THREADS],
			 CSD_THREADS_MAX, &options.nr_threads, err);
	if (!ret)
		ret = read_count("--flow-slots", args->option[OPT_FLOW_SLOTS],
				 RIO_FLOW_SLOTS_MAX, &options.flow_slots, err);
	if (ret)
		return ret;
	ret = read_client_timeout(args->option[OPT_CLIENT_TIMEOUT], &options.client_timeout_ms, err) ?:
		      set_up_config(args->operand[0], err);
	if (ret)
		return ret;
	ret = addr_list_parse(&options.listen, listen, RPC_DEFAULT_PORT, err);
	if (ret)
		return error_prefix(err, ret, "--listen");

	log_set_timestamps(true);
	secret_warn_if_none();
	return csd_run(&options, err);
}

static int run_csd(const struct args *args, struct error *err)
{
	int ready_fd, ret;

	ret = args_ready_fd(args, &ready_fd, err);
	if (ret)
		return ret;
	/* The server outlives whoever reads its log or waits for its report. */
	signal(SIGPIPE, SIG_IGN);
	ret = serve(args, &ready_fd, err);
	ready_report(&ready_fd, ret ?: -EINTR, ret ? err->text : "stopped");
	return ret;
}

const struct command csd_command = {
	.name = "csd",
	.operands = { "CONFIG" },
	.options = OPT(DIR) | OPT(LISTEN) | OPT(STRICT_ACKS) |
		   OPT(CLIENT_TIMEOUT) | OPT(THREADS) | OPT(FLOW_SLOTS) |
		   OPT(METRICS) | OPT(READY_FD) | OPT(VERBOSE),
	.required = OPT(DIR) | OPT(LISTEN),
	.summary = "run a chunk server",
	.details =
		"Runs a chunk server in the foreground until SIGTERM or SIGINT. A copy of\n"
		"CONFIG is enough: a server never opens the metadata store.\n",
	.run = run_csd,
};
