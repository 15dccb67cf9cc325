// SPDX-License-Identifier: GPL-2.0
#include "user/selftest/selftest.h"

#include <time.h>

#include "user/cli/tool.h"
#include "user/config/value.h"

static const struct limit size_limit = {
	OPT_SIZE,	   "--size",	      value_size,
	SELFTEST_SIZE_MIN, SELFTEST_SIZE_MAX, "a size from 8M to 64G"
};

static const struct limit time_limit = {
	OPT_TIME, "--time", value_duration,
	100,	  60000,    "a time from 100ms to 1min"
};

static int run_with_report(struct selftest_request *request, const char *path,
			   struct error *err)
{
	time_t now = time(NULL);
	char name[64];
	bool is_whole;
	int ret;

	strftime(name, sizeof(name), "riofs-selftest-%Y%m%d-%H%M%S.txt",
		 gmtime(&now));
	request->report = path ? fopen(path, "we") : fopen(name, "wxe");
	path = path ?: name;
	if (!request->report)
		return error_set(
			err, -errno,
			"cannot write %s (%m); name another file with --report",
			path);
	ret = selftest_run(request, err);
	is_whole = !ferror(request->report);
	if (fclose(request->report) || !is_whole)
		return ret   ?:
			       error_set(
				       err, -EIO,
				       "cannot write all of %s; name another file with --report",
				       path);
	printf("The report is in %s\n", path);
	fflush(stdout);
	return ret;
}

static int run_selftest(const struct args *args, struct error *err)
{
	struct config config;
	struct selftest_request request = {
		.doctor.load = tool_find_config,
		.doctor.operand = args->operand[0],
		.doctor.mount_options = args->mount_options,
		.config = &config,
		.size = 256 << 20,
		.verbose = args->option[OPT_VERBOSE],
	};
	u64 time_ms = 1000;
	int ret;

	if (tool_take_option(args, &size_limit, &request.size, err) ||
	    tool_take_option(args, &time_limit, &time_ms, err) ||
	    config_check_options(args->mount_options, err))
		return -EUSAGE;
	request.time_ms = time_ms;
	ret = tool_find_config(&config, args->operand[0], err);
	if (ret)
		return ret;
	ret = config_apply_options(&config, args->mount_options, err) ?:
		      run_with_report(&request, args->option[OPT_REPORT], err);
	config_free(&config);
	return ret;
}

const struct command selftest_command = {
	.name = "selftest",
	.operands = { "CONFIG" },
	.options = OPT(MOUNT_OPTIONS) | OPT(SIZE) | OPT(TIME) | OPT(REPORT) |
		   OPT(VERBOSE),
	.summary = "check and measure a cluster, and write a report",
	.details =
		"Runs riofs doctor, ping and perf, then data checks and a benchmark in a new\n"
		"directory of the cluster, which it mounts by itself and leaves as it was. It\n"
		"fails if a check does, or if a byte is wrong. The benchmark's file has --size,\n"
		"256M of 8M to 64G, and each of its 30 rounds takes --time, 1s of 100ms to 1min.\n"
		"The report, by default riofs-selftest-DATE-TIME.txt, holds no secret.\n",
	.run = run_selftest,
};
