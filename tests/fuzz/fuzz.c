// SPDX-License-Identifier: GPL-2.0
/*
 * libFuzzer's entry points. The first argument may be --seeds=DIR, to write the
 * seeds and exit, or --cpu-seconds=N, to end the run by CPU time.
 */
#include "tests/fuzz/fuzz.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "user/util/file.h"

#define SEEDS_OPTION "--seeds="
#define CPU_OPTION "--cpu-seconds="

/* The rig has binutils, and not LLVM's tools. */
#define SYMBOLIZER "external_symbolizer_path=/usr/bin/addr2line"

static u32 nr_parts;

static struct {
	const char *dir;
	u32 part;
	u32 count;
	FILE *file;
} seeds;

static char scratch_path[PATH_MAX];

void fuzz_fail(const char *file, int line, const char *property)
{
	fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line,
		property);
	abort();
}

void take(struct input *in, void *out, size_t len)
{
	size_t there = min_t(size_t, len, in->len);

	memcpy(out, in->data, there);
	memset(out + there, 0, len - there);
	in->data += there;
	in->len -= there;
}

static u64 take_number(struct input *in, size_t size)
{
	__le64 value = 0;

	take(in, &value, size);
	return le64_to_cpu(value);
}

u8 take_u8(struct input *in)
{
	return take_number(in, sizeof(u8));
}

u16 take_u16(struct input *in)
{
	return take_number(in, sizeof(u16));
}

u32 take_u32(struct input *in)
{
	return take_number(in, sizeof(u32));
}

u64 take_u64(struct input *in)
{
	return take_number(in, sizeof(u64));
}

void *take_copy(struct input *in, size_t len)
{
	void *copy = malloc(len);

	require(copy);
	take(in, copy, len);
	return copy;
}

char *take_text(struct input *in)
{
	return take_copy(in, in->len + 1);
}

static void seed_end(void)
{
	if (seeds.file)
		require(!fclose(seeds.file));
}

void seed_begin(void)
{
	char path[PATH_MAX];

	seed_end();
	snprintf(path, sizeof(path), "%s/%s-%02u", seeds.dir,
		 fuzz_parts[seeds.part].name, seeds.count++);
	seeds.file = fopen(path, "w");
	require(seeds.file);
	seed_u8(seeds.part);
}

void seed_put(const void *data, size_t len)
{
	require(fwrite(data, 1, len, seeds.file) == len);
}

static void seed_number(u64 value, size_t size)
{
	__le64 bytes = cpu_to_le64(value);

	seed_put(&bytes, size);
}

void seed_u8(u8 value)
{
	seed_number(value, sizeof(value));
}

void seed_u16(u16 value)
{
	seed_number(value, sizeof(value));
}

void seed_u32(u32 value)
{
	seed_number(value, sizeof(value));
}

void seed_u64(u64 value)
{
	seed_number(value, sizeof(value));
}

void seed_text(const char *text)
{
	seed_begin();
	seed_put(text, strlen(text));
}

static void write_seeds(const char *dir)
{
	seeds.dir = dir;
	for (seeds.part = 0; seeds.part < nr_parts; seeds.part++)
		fuzz_parts[seeds.part].seed();
	seed_end();
}

void scratch_clear(void)
{
	DIR *dir = opendir(scratch_dir());
	struct dirent *entry;

	require(dir);
	while ((entry = readdir(dir)))
		if (entry->d_name[0] != '.')
			require(!unlinkat(dirfd(dir), entry->d_name, 0));
	closedir(dir);
}

static void scratch_remove(void)
{
	scratch_clear();
	rmdir(scratch_path);
}

const char *scratch_dir(void)
{
	if (!*scratch_path) {
		snprintf(scratch_path, sizeof(scratch_path),
			 "%s/riofs-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
		require(mkdtemp(scratch_path));
		atexit(scratch_remove);
	}
	return scratch_path;
}

const char *scratch_file(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", scratch_dir(), name);
	return path;
}

void scratch_write(const char *name, const void *data, size_t len)
{
	int fd = open(scratch_file(name), O_WRONLY | O_CREAT | O_TRUNC, 0600);

	require(fd >= 0 && write(fd, data, len) == (ssize_t)len);
	close(fd);
}

bool scratch_holds(const char *name, const void *data, size_t len)
{
	size_t found_len;
	char *found;
	bool holds;

	if (file_read(scratch_file(name), INT_MAX, &found, &found_len))
		return false;
	holds = found_len >= len && !memcmp(found, data, len);
	free(found);
	return holds;
}

int explained(int ret, const struct error *err)
{
	require(ret <= 0);
	require(!ret || *err->text);
	return ret;
}

size_t LLVMFuzzerMutate(u8 *data, size_t len, size_t max_len);

/*
 * Every other mutation moves a field to where checks go wrong: by one, or next
 * to a power of two, or to all ones.
 */
size_t LLVMFuzzerCustomMutator(u8 *data, size_t len, size_t max_len,
			       unsigned int seed)
{
	size_t size = 1 << rand_r(&seed) % 4;
	__le64 field = 0;
	u64 value;

	if (len <= size || rand_r(&seed) % 2)
		return LLVMFuzzerMutate(data, len, max_len);
	data += 1 + rand_r(&seed) % (len - size);
	memcpy(&field, data, size);
	value = le64_to_cpu(field);
	if (rand_r(&seed) % 2)
		value = rand_r(&seed) % 4 ? 1ULL << rand_r(&seed) % (8 * size) :
					    0;
	field = cpu_to_le64(value + rand_r(&seed) % 3 - 1);
	memcpy(data, &field, size);
	return len;
}

/* A small quarantine saves page faults, and holds all that one input frees. */
const char *__asan_default_options(void)
{
	return SYMBOLIZER ":quarantine_size_mb=16";
}

const char *__ubsan_default_options(void)
{
	return SYMBOLIZER ":print_stacktrace=1";
}

/* On SIGUSR1, libFuzzer ends as it does after its last run. */
static void limit_cpu_time(time_t seconds)
{
	struct itimerspec limit = { .it_value.tv_sec = seconds };
	struct sigevent event = {
		.sigev_notify = SIGEV_SIGNAL,
		.sigev_signo = SIGUSR1,
	};
	timer_t timer;

	require(!timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer));
	require(!timer_settime(timer, 0, &limit, NULL));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *option = (*argv)[1] ?: "";

	while (fuzz_parts[nr_parts].name)
		nr_parts++;
	if (!strncmp(option, SEEDS_OPTION, strlen(SEEDS_OPTION))) {
		write_seeds(option + strlen(SEEDS_OPTION));
		exit(0);
	}
	if (!strncmp(option, CPU_OPTION, strlen(CPU_OPTION)))
		limit_cpu_time(atol(option + strlen(CPU_OPTION)));
	return 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t len)
{
	struct input in = { data, len };
	u8 part = take_u8(&in);

	if (part < nr_parts)
		fuzz_parts[part].run(&in);
	return 0;
}
