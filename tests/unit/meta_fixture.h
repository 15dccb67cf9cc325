/* SPDX-License-Identifier: GPL-2.0 */
/* A metadata file in a directory of its own, for one test. */
#ifndef TESTS_UNIT_META_FIXTURE_H
#define TESTS_UNIT_META_FIXTURE_H

#include "tests/unit/property.h"
#include "user/config/config.h"
#include "user/meta/meta.h"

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

void meta_fixture_close(struct meta_fixture *fixture);
void meta_fixture_reopen(struct meta_fixture *fixture);

/* Runs @body in a new process, which exits with 0 if that returns true. */
pid_t in_child(bool (*body)(struct meta_fixture *fixture),
	       struct meta_fixture *fixture);
void assert_child_succeeds(pid_t child);

#define assert_ok(call) assert_int_equal(call, 0)

#endif
