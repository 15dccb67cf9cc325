/* SPDX-License-Identifier: GPL-2.0 */
/* For tools that run named scenarios: "TOOL IP:PORT [SCENARIO]". */
#ifndef TESTS_GUEST_TOOLS_CHECK_H
#define TESTS_GUEST_TOOLS_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "user/util/addr.h"

#define SCENARIO_TIMEOUT_S 60

struct scenario {
	const char *name;
	void (*run)(const struct addr *addr);
};

static inline void check_equal(const char *file, int line, const char *what,
			       long long value, long long expected)
{
	if (value == expected)
		return;
	fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, what,
		value, expected);
	exit(1);
}

#define CHECK_EQ(value, expected) \
	check_equal(__FILE__, __LINE__, #value, value, expected)
#define CHECK(condition) \
	check_equal(__FILE__, __LINE__, #condition, !!(condition), 1)

/* SIGALRM ends the tool after @seconds, or more on a slow variant. */
static inline void set_deadline(int seconds)
{
	const char *slowdown = getenv("SLOWDOWN");

	alarm(seconds * (slowdown ? atoi(slowdown) : 1));
}

static inline int run_scenarios(const struct scenario *scenarios, size_t nr,
				int argc, char **argv)
{
	struct addr addr;
	int nr_run = 0;

	if (argc < 2 || argc > 3 || addr_parse(&addr, argv[1], 0, NULL)) {
		fprintf(stderr, "Usage: %s IP:PORT [SCENARIO]\n", argv[0]);
		return 2;
	}
	for (size_t i = 0; i < nr; i++) {
		if (argc == 3 && strcmp(argv[2], scenarios[i].name))
			continue;
		fprintf(stderr, "scenario %s\n", scenarios[i].name);
		set_deadline(SCENARIO_TIMEOUT_S);
		scenarios[i].run(&addr);
		nr_run++;
	}
	CHECK(nr_run);
	return 0;
}

#endif
