// SPDX-License-Identifier: GPL-2.0
/* The parts in their order. Those that take a void pointer run in a process each. */
#include "user/selftest/selftest.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "user/auth/secret.h"
#include "user/client/ways.h"
#include "user/gauge/tour.h"
#include "user/mount/fast.h"
#include "user/mount/mount.h"
#include "user/selftest/bench.h"
#include "user/selftest/checks.h"
#include "user/selftest/mounts.h"
#include "user/util/clock.h"

#define MIB (1ULL << 20)
#define SERVERS_GAUGED_MAX 4U
/* What a part may take beside its rounds, and beside its time for each MiB. */
#define PART_MS (300 * MSEC_PER_SEC)
#define PER_MIB_MS (4 * MSEC_PER_SEC)
#define BRIEF_PART_MS (30 * MSEC_PER_SEC)

struct selftest {
	const struct selftest_request *request;
	struct runner runner;
	struct own_mounts mounts;
	struct workplace place;
	char dir[40]; /* in the cluster's root */
	int error; /* the first */
	struct error why;
	bool interrupted;
};

static void print_processor(struct runner *runner)
{
	FILE *info = fopen("/proc/cpuinfo", "re");
	char line[256], model[128] = "an unknown model";

	while (info && fgets(line, sizeof(line), info))
		if (sscanf(line, "model name : %127[^\n]", model) == 1)
			break;
	if (info)
		fclose(info);
	runner_print(runner, "CPUs:      %ld of %s\n",
		     sysconf(_SC_NPROCESSORS_ONLN), model);
}

/* Of the config it gives chosen values, and never the text. */
static void print_setting(struct selftest *test)
{
	const struct selftest_request *request = test->request;
	const struct config *config = request->config;
	struct runner *runner = &test->runner;
	time_t now = time(NULL);
	struct utsname host;
	char date[32];

	uname(&host);
	strftime(date, sizeof(date), "%F %T UTC", gmtime(&now));
	runner_print(runner, "# riofs selftest, %s\n\n", date);
	runner_print(runner, "Program:   riofs %s\n", RIOFS_VERSION);
	runner_print(runner, "Kernel:    Linux %s %s %s\n", host.release,
		     host.version, host.machine);
	print_processor(runner);
	runner_print(runner, "Memory:    %llu MiB, in pages of %d KiB\n",
		     (u64)sysconf(_SC_PHYS_PAGES) * getpagesize() / MIB,
		     getpagesize() >> 10);
	runner_print(runner, "Cluster:   %s, chunk_size=%uK, stripes=%u\n",
		     config->etcd.name ? "etcd" : "LMDB",
		     1U << (config->chunk_shift - 10), config->stripes);
	runner_print(runner, "Mounts:    checksum=%s, local=%s\n",
		     config->mount.checksum ? "on" : "off",
		     config->mount.local == CONFIG_LOCAL_AUTO ? "auto" : "off");
	if (*request->doctor.mount_options)
		runner_print(runner, "Options:   %s\n",
			     request->doctor.mount_options);
	runner_print(runner,
		     "Test:      %llu MiB, rounds of %u ms, seed %llx\n",
		     test->place.size / MIB, test->place.time_ms,
		     test->place.seed);
	runner_print(runner, "Directory: /%s\n", test->dir);
}

static int see_doctor(void *arg, struct error *err)
{
	const struct selftest *test = arg;

	/* The mounts would load it, but only after the doctor has missed it. */
	if (!geteuid() &&
	    test->request->config->mount.fastpath != CONFIG_FASTPATH_OFF)
		fast_load_module();
	return doctor_run(&test->request->doctor, err);
}

static int take_tour(const struct selftest *test, struct gauge_plan plan,
		     struct error *err)
{
	const struct config *config = test->request->config;
	struct tour tour = { .plan = plan, .spares_loopback = true };

	return ways_setup(config, err)		 ?:
		       secret_setup(config, err) ?:
		       tour_run(&tour, config, config->addresses,
				min_t(u32, config->nr_servers,
				      SERVERS_GAUGED_MAX),
				err);
}

static int ping(void *test, struct error *err)
{
	return take_tour(test, GAUGE_PING, err);
}

static int perf(void *arg, struct error *err)
{
	const struct selftest *test = arg;
	struct gauge_plan plan = GAUGE_PERF;

	plan.time_ms = test->place.time_ms;
	return take_tour(test, plan, err);
}

static int open_in_mount(const struct selftest *test, int mount,
			 const char *name, struct error *err)
{
	char path[PATH_MAX + sizeof(test->dir)];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", test->mounts.mount[mount].path,
		 name);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? error_sys(err, -errno, "%s", path) : fd;
}

static int make_directory(void *arg, struct error *err)
{
	const struct selftest *test = arg;
	u64 needed = test->place.size + check_size(&test->place) * NR_CHECKS;
	int root = open_in_mount(test, 0, ".", err);
	struct statvfs fs;

	if (root < 0)
		return root;
	if (fstatvfs(root, &fs))
		return error_sys(err, -errno, "cannot learn the free space");
	if ((u64)fs.f_bavail * fs.f_frsize < needed)
		return error_set(
			err, -ENOSPC,
			"it needs %llu MiB, and the cluster has %llu MiB free; give a smaller --size",
			needed / MIB, (u64)fs.f_bavail * fs.f_frsize / MIB);
	if (mkdirat(root, test->dir, 0700))
		return error_sys(err, -errno, "cannot make /%s", test->dir);
	return 0;
}

static int enter_directory(struct selftest *test, struct error *err)
{
	struct workplace *place = &test->place;

	place->dir = open_in_mount(test, 0, test->dir, err);
	if (place->dir < 0)
		return place->dir;
	place->other_dir = open_in_mount(test, 1, test->dir, err);
	return place->other_dir < 0 ? place->other_dir : 0;
}

static int check_data(void *arg, struct error *err)
{
	struct selftest *test = arg;
	int ret = enter_directory(test, err);

	for (u32 i = 0; !ret && i < NR_CHECKS; i++) {
		ret = check_run(&test->place, i, err);
		if (ret)
			return error_prefix(err, ret, "%s", check_name(i));
		printf("ok    %s\n", check_name(i));
	}
	return ret;
}

static int run_benchmark(void *arg, struct error *err)
{
	struct selftest *test = arg;

	return enter_directory(test, err) ?: bench_run(&test->place, err);
}

static int print_counters(void *arg, struct error *err)
{
	const struct selftest *test = arg;
	struct mount_counters counters;
	int ret = mount_counters_fetch(test->mounts.mount[0].path, &counters,
				       err);

	for (u32 i = 0; !ret && i < counters.nr; i++)
		if (counters.counter[i].value ||
		    !strcmp(counters.counter[i].name, "fastpath"))
			printf("%-28s %15llu\n", counters.counter[i].name,
			       counters.counter[i].value);
	return ret;
}

/* Only the names that the test makes, so never another's file. */
static int remove_directory(void *arg, struct error *err)
{
	const struct selftest *test = arg;
	int root = open_in_mount(test, 0, ".", err);
	int dir = root < 0 ? root : open_in_mount(test, 0, test->dir, err);

	if (dir < 0)
		return dir == -ENOENT ? 0 : dir;
	for (u32 i = 0; i < NR_CHECKS; i++)
		unlinkat(dir, check_name(i), 0);
	unlinkat(dir, BENCH_FILE, 0);
	if (unlinkat(root, test->dir, AT_REMOVEDIR))
		return error_sys(err, -errno, "rmdir");
	return 0;
}

/* Returns whether @ret is success. */
static bool note(struct selftest *test, const char *title, int ret,
		 const struct error *why)
{
	if (!ret)
		return true;
	runner_print(&test->runner, "FAILED: %s: %s\n", title, why->text);
	test->interrupted |= ret == -EINTR;
	/* What is wrong with the data matters most. */
	if (!test->error || ret == -EILSEQ)
		test->error = error_set(&test->why, ret, "%s: %s", title,
					why->text);
	return false;
}

static bool run_part(struct selftest *test, const char *title,
		     int (*part)(void *arg, struct error *err), u64 limit_ms)
{
	struct error why;

	if (test->interrupted)
		return false;
	runner_print(&test->runner, "\n## %s\n\n", title);
	return note(test, title,
		    runner_run(&test->runner, part, test, limit_ms, &why),
		    &why);
}

static void work_in_directory(struct selftest *test)
{
	const struct workplace *place = &test->place;
	u64 limit_ms = PART_MS + place->size / MIB * PER_MIB_MS;
	struct error why;
	int ret = runner_run(&test->runner, make_directory, test,
			     2 * BRIEF_PART_MS, &why);

	if (note(test, "Directory", ret, &why)) {
		if (run_part(test, "Data checks", check_data, limit_ms))
			run_part(test, "Benchmark", run_benchmark,
				 limit_ms + (u64)BENCH_LOADS * BENCH_ROUNDS *
						    place->time_ms);
		run_part(test, "Counters", print_counters, BRIEF_PART_MS);
	}
	if (ret == -EEXIST)
		return;
	runner_begin_cleanup(&test->runner);
	ret = runner_run(&test->runner, remove_directory, test, BRIEF_PART_MS,
			 &why);
	error_set(&why, ret, "%s; remove /%s from the cluster by hand",
		  why.text, test->dir);
	note(test, "Cleaning up", ret, &why);
}

static void work_in_mounts(struct selftest *test)
{
	const struct selftest_request *request = test->request;
	const char *given = request->doctor.mount_options;
	struct error why;
	char *options;
	int ret;

	/* Another mount may have the address of the metrics. */
	if (asprintf(&options, "rw%s%s%s", *given ? "," : "", given,
		     request->config->mount.metrics.sa.sa_family ?
			     ",metrics=off" :
			     "") < 0) {
		note(test, "Mounting", error_sys(&why, -ENOMEM, "options"),
		     &why);
		return;
	}
	ret = mounts_start(&test->mounts, &test->runner, request->config->path,
			   options, request->verbose, &why);
	free(options);
	if (note(test, "Mounting", ret, &why))
		work_in_directory(test);
	note(test, "Unmounting", mounts_end(&test->mounts, &test->runner, &why),
	     &why);
}

int selftest_run(const struct selftest_request *request, struct error *err)
{
	struct selftest test = {
		.request = request,
		.place.size = request->size / MIB * MIB,
		.place.time_ms = request->time_ms,
	};
	u64 perf_ms = 2ULL * SERVERS_GAUGED_MAX * (RIO_PATHS_MAX + 2) *
		      request->time_ms;
	int ret = runner_init(&test.runner, request->report, err);

	if (ret)
		return ret;
	arc4random_buf(&test.place.seed, sizeof(test.place.seed));
	snprintf(test.dir, sizeof(test.dir), "riofs-selftest-%016llx",
		 test.place.seed);
	print_setting(&test);
	run_part(&test, "Doctor", see_doctor, PART_MS);
	run_part(&test, "Ping", ping, PART_MS);
	run_part(&test, "Perf", perf, PART_MS + perf_ms);
	if (!test.interrupted)
		work_in_mounts(&test);
	runner_print(&test.runner, "\n## Result\n\n%s%s\n",
		     test.error ? "Failed: " : "Passed.", test.why.text);
	close(test.runner.signals);
	return error_set(err, test.error, "%s", test.why.text);
}
