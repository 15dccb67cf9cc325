/* SPDX-License-Identifier: GPL-2.0 */
/* A metadata store of its own, for one test. */
#ifndef TESTS_UNIT_META_FIXTURE_H
#define TESTS_UNIT_META_FIXTURE_H

#include <unistd.h>

#include "tests/unit/property.h"
#include "user/config/config.h"
#include "user/meta/meta.h"
#include "user/util/clock.h"

#define META_FIXTURE_SERVERS 3

struct meta_fixture {
	char *dir;
	struct config config;
	struct meta *meta; /* closed by the teardown, if open */
};

/* The first leaves the file to the test; the second formats and opens it. */
int meta_fixture_bare(void **state);
int meta_fixture_open(void **state);
int meta_fixture_teardown(void **state);

#define bare_meta_test(test)                                     \
	cmocka_unit_test_setup_teardown(test, meta_fixture_bare, \
					meta_fixture_teardown)
#define meta_test(test)                                          \
	cmocka_unit_test_setup_teardown(test, meta_fixture_open, \
					meta_fixture_teardown)

/* One that only makes sense with LMDB. */
#define file_test(test, setup, teardown) \
	cmocka_unit_test_prestate_setup_teardown(test, setup, teardown, "file")
#define bare_file_test(test) \
	file_test(test, meta_fixture_bare, meta_fixture_teardown)

/* On LMDB, and then those with a fixture on etcd; without etcd, as skipped. */
int run_on_engines(const struct CMUnitTest *tests, size_t nr);

/* Closes the store, and leaves none. */
void meta_fixture_wipe(struct meta_fixture *fixture);
void meta_fixture_close(struct meta_fixture *fixture);
void meta_fixture_reopen(struct meta_fixture *fixture);

/* Runs @body in a new process, which exits with 0 if that returns true. */
pid_t in_child(bool (*body)(struct meta_fixture *fixture),
	       struct meta_fixture *fixture);
void assert_child_succeeds(pid_t child);

#define assert_ok(call) assert_int_equal(call, 0)

/* For what etcd shows only after a moment, or after a lease. */
#define assert_soon(condition)                                          \
	do {                                                            \
		u64 __deadline = clock_now_ms() + 30000;                \
		while (!(condition)) {                                  \
			if (!clock_ms_until(__deadline))                \
				fail_msg("never true: %s", #condition); \
			usleep(20000);                                  \
		}                                                       \
	} while (0)

#endif
