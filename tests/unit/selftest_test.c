// SPDX-License-Identifier: GPL-2.0
/* The self-test's checks, on local directories, must notice what is wrong. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/property.h"
#include "user/selftest/bench.h"
#include "user/selftest/checks.h"
#include "user/selftest/content.h"
#include "user/selftest/runner.h"

static char top[32] = "/tmp/riofs-selftest.XXXXXX";
static int first = -1, second = -1;
static struct workplace place;
static struct error err;

static int make_dir(const char *name)
{
	return mkdir(name, 0700) ? -1 : open(name, O_RDONLY | O_DIRECTORY);
}

static int setup(void **state)
{
	if (!mkdtemp(top) || chdir(top))
		return -1;
	first = make_dir("first");
	second = make_dir("second");
	place = (struct workplace){ .seed = 7, .size = 8 << 20, .time_ms = 1 };
	return first < 0 || second < 0;
}

static int teardown(void **state)
{
	return rmdir("first") || rmdir("second") || rmdir(top);
}

static void needs_direct_io(void)
{
	int fd = openat(first, "trial", O_RDWR | O_CREAT | O_DIRECT, 0600);

	unlinkat(first, "trial", 0);
	if (fd < 0)
		skip();
	close(fd);
}

static void flip_byte(const char *name, off_t pos)
{
	int fd = openat(second, name, O_RDWR);
	u8 byte;

	assert_int_equal(pread(fd, &byte, 1, pos), 1);
	byte ^= 1;
	assert_int_equal(pwrite(fd, &byte, 1, pos), 1);
	close(fd);
}

static void content_does_not_depend_on_the_pieces(void **state)
{
	u8 whole[64], piece[64];

	content_fill(whole, sizeof(whole), 0, 5);
	for (size_t pos = 0; pos < 20; pos++) {
		for (size_t len = 1; len < 30; len++) {
			content_fill(piece, len, pos, 5);
			assert_memory_equal(piece, whole + pos, len);
		}
	}
	assert_int_equal(content_verify(whole, 64, 0, 5, &err), 0);
	assert_int_equal(content_verify(whole, 64, 8, 5, &err), -EILSEQ);
	assert_int_equal(content_verify(whole, 64, 0, 6, &err), -EILSEQ);
}

/* The second run reads the first one's file, which has one bit changed. */
static void each_check_finds_a_wrong_byte(void **state)
{
	needs_direct_io();
	for (u32 i = 0; i < NR_CHECKS; i++) {
		const char *name = check_name(i);

		place.dir = second;
		place.other_dir = second;
		assert_int_equal(check_run(&place, i, &err), 0);
		flip_byte(name, 123457);
		place.dir = first;
		assert_int_equal(check_run(&place, i, &err), -EILSEQ);
		assert_non_null(strstr(err.text, strcmp(name, "fsync") ?
							 "byte 123457 is" :
							 "the size is"));
		assert_int_equal(unlinkat(first, name, 0), 0);
		assert_int_equal(unlinkat(second, name, 0), 0);
	}
}

/* The second mount goes on showing what the file held at first. */
static void the_benchmark_finds_lost_writes(void **state)
{
	int fd;
	u8 *data;

	needs_direct_io();
	data = malloc(place.size);
	fd = openat(second, BENCH_FILE, O_WRONLY | O_CREAT, 0600);
	content_fill(data, place.size, 0, place.seed);
	assert_int_equal(write(fd, data, place.size), place.size);
	close(fd);
	free(data);
	place.dir = first;
	place.other_dir = second;
	assert_int_equal(bench_run(&place, &err), -EILSEQ);
	assert_non_null(strstr(err.text,
			       "write:4k:32: in the second mount: wrong"));
	assert_int_equal(unlinkat(first, BENCH_FILE, 0), 0);
	assert_int_equal(unlinkat(second, BENCH_FILE, 0), 0);
}

static int hang(void *arg, struct error *why)
{
	return pause();
}

static int crash(void *arg, struct error *why)
{
	return raise(SIGKILL);
}

static void a_part_that_hangs_or_crashes_fails(void **state)
{
	struct runner runner;

	assert_int_equal(runner_init(&runner, stdout, &err), 0);
	assert_int_equal(runner_run(&runner, hang, NULL, 50, &err), -ETIMEDOUT);
	assert_int_equal(runner_run(&runner, crash, NULL, 60000, &err),
			 -EFAULT);
	raise(SIGINT);
	assert_int_equal(runner_run(&runner, hang, NULL, 60000, &err), -EINTR);
}

static int signal_and_finish(void *arg, struct error *why)
{
	kill(getppid(), SIGTERM);
	return 0;
}

static void only_a_second_signal_ends_the_cleanup(void **state)
{
	struct runner runner;

	assert_int_equal(runner_init(&runner, stdout, &err), 0);
	runner_begin_cleanup(&runner);
	assert_int_equal(runner_run(&runner, signal_and_finish, NULL, 60000,
				    &err),
			 0);
	assert_int_equal(runner.nr_signals, 1);
	assert_int_equal(runner_run(&runner, signal_and_finish, NULL, 60000,
				    &err),
			 -EINTR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(content_does_not_depend_on_the_pieces),
		cmocka_unit_test(each_check_finds_a_wrong_byte),
		cmocka_unit_test(the_benchmark_finds_lost_writes),
		cmocka_unit_test(a_part_that_hangs_or_crashes_fails),
		cmocka_unit_test(only_a_second_signal_ends_the_cleanup),
	};

	return cmocka_run_group_tests(tests, setup, teardown);
}
