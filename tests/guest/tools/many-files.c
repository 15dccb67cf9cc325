// SPDX-License-Identifier: GPL-2.0
/*
 * Works on a directory of numbered empty files, for the benchmark's loads on
 * names. A file's name and mode follow from its number, so every result can be
 * checked. It prints the number of entries, the milliseconds, the 99th
 * percentile in microseconds, and the clock ticks for which this host was busy.
 */
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "tests/guest/tools/check.h"
#include "user/mount/mount.h"

#define FILES_MAX 10000000
#define POLL_US 10000
#define STALL_SECONDS 120

/* Scatter the names, as real ones are. Each is the other's inverse. */
#define SCATTER 0x9e3779b1U
#define GATHER 0x0e8b2f51U

static const char *path;
static int dir;
static u32 others, count;

static u64 *latencies;
static u32 nr_latencies;

static u64 now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static u64 busy_ticks(void)
{
	u64 user, nice, system, irq, softirq;
	FILE *file = fopen("/proc/stat", "r");

	CHECK(file);
	CHECK_EQ(fscanf(file, "cpu %llu %llu %llu %*u %*u %llu %llu", &user,
			&nice, &system, &irq, &softirq),
		 5);
	fclose(file);
	return user + nice + system + irq + softirq;
}

static void check_call(int ret, const char *name)
{
	if (ret >= 0)
		return;
	fprintf(stderr, "%s/%s: %m\n", path, name);
	exit(1);
}

static mode_t mode_of(u32 number)
{
	return S_IFREG | 0600 | number % 61;
}

static void make_node(const char *name, u32 number)
{
	check_call(mknodat(dir, name, mode_of(number), 0), name);
}

static void create_file(const char *name, u32 number)
{
	int fd = openat(dir, name, O_WRONLY | O_CREAT, mode_of(number));

	check_call(fd, name);
	check_call(close(fd), name);
}

static void stat_file(const char *name, u32 number)
{
	struct stat st;

	check_call(fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW), name);
	CHECK_EQ(st.st_mode, mode_of(number));
	CHECK_EQ(st.st_size, 0);
}

static void delete_file(const char *name, u32 number)
{
	check_call(unlinkat(dir, name, 0), name);
}

static u32 for_files(void (*act)(const char *name, u32 number), u32 first,
		     u32 stride)
{
	for (u32 i = 0; i < count; i++) {
		u32 number = first + i * stride;
		u64 start = now_ns();
		char name[16];

		snprintf(name, sizeof(name), "file-%08x", number * SCATTER);
		act(name, number);
		latencies[nr_latencies++] = now_ns() - start;
	}
	return count;
}

/* Each file must come once, and nothing else. */
static u32 list(bool with_attributes)
{
	u32 total = others + count, nr_seen = 0;
	bool *seen = calloc(total + 1, sizeof(*seen));
	DIR *stream = fdopendir(dup(dir));
	struct dirent *entry;

	CHECK(seen && stream);
	while ((errno = 0, entry = readdir(stream))) {
		u32 number;

		if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
			continue;
		CHECK_EQ(sscanf(entry->d_name, "file-%x", &number), 1);
		number *= GATHER;
		CHECK(number < total && !seen[number]);
		seen[number] = true;
		nr_seen++;
		if (with_attributes)
			stat_file(entry->d_name, number);
	}
	CHECK_EQ(errno, 0);
	CHECK_EQ(nr_seen, total);
	closedir(stream);
	free(seen);
	return total;
}

/* 0 if this is no riofs. */
static u64 pending_deletes(void)
{
	static struct mount_counters counters;
	int ret = mount_counters_fetch(path, &counters, NULL);
	u32 i = 0;

	if (ret == -ENOTTY)
		return 0;
	CHECK_EQ(ret, 0);
	while (strcmp(counters.counter[i].name, "deletes_pending"))
		CHECK(++i < counters.nr);
	return counters.counter[i].value;
}

/* riofs tells its servers in the background, which is part of the work. */
static u32 run_delete(void)
{
	u64 before = pending_deletes(), least = ~0ULL, pending;

	for_files(delete_file, others, 1);
	while ((pending = pending_deletes()) > before) {
		if (pending < least)
			set_deadline(STALL_SECONDS);
		least = min_t(u64, least, pending);
		usleep(POLL_US);
	}
	return count;
}

static u32 run_mknod(void)
{
	return for_files(make_node, others, 1);
}

static u32 run_create(void)
{
	return for_files(create_file, others, 1);
}

static u32 run_stat(void)
{
	return for_files(stat_file, 0, count ? (others + count) / count : 0);
}

static u32 run_list(void)
{
	return list(false);
}

static u32 run_list_long(void)
{
	return list(true);
}

static const struct verb {
	const char *name;
	u32 (*run)(void);
} verbs[] = {
	{ "mknod", run_mknod },	     { "create", run_create },
	{ "stat", run_stat },	     { "list", run_list },
	{ "list-l", run_list_long }, { "delete", run_delete },
};

static int compare(const void *left, const void *right)
{
	const u64 *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static void measure(const struct verb *verb)
{
	u64 ticks = busy_ticks(), ns = now_ns();
	u32 entries = verb->run();

	ns = now_ns() - ns;
	ticks = busy_ticks() - ticks;
	qsort(latencies, nr_latencies, sizeof(*latencies), compare);
	printf("%u %.3f ", entries, ns / 1e6);
	if (nr_latencies)
		printf("%llu", latencies[nr_latencies * 99 / 100] / 1000);
	else
		putchar('-');
	printf(" %llu\n", ticks);
}

int main(int argc, char **argv)
{
	const struct verb *verb = NULL;

	for (size_t i = 0; argc == 5 && i < ARRAY_SIZE(verbs); i++)
		if (!strcmp(argv[1], verbs[i].name))
			verb = &verbs[i];
	if (!verb) {
		fputs("Usage: many-files mknod|create|stat|list|list-l|delete DIRECTORY OTHERS COUNT\n"
		      "Makes, examines or deletes COUNT files beside OTHERS that stay, or lists them all.\n",
		      stderr);
		return 2;
	}
	path = argv[2];
	others = atoi(argv[3]);
	count = atoi(argv[4]);
	CHECK(others <= FILES_MAX && count <= FILES_MAX);
	latencies = calloc(count + 1, sizeof(*latencies));
	CHECK(latencies);
	dir = open(path, O_RDONLY | O_DIRECTORY);
	check_call(dir, ".");
	/* NFS keeps a listing in the directory's pages. */
	CHECK_EQ(posix_fadvise(dir, 0, 0, POSIX_FADV_DONTNEED), 0);
	umask(0);
	measure(verb);
	return 0;
}
