/* SPDX-License-Identifier: GPL-2.0 */
/* What main.c needs of a simulation. */
#ifndef TESTS_MODEL_SIMULATION_H
#define TESTS_MODEL_SIMULATION_H

#include "proto/base.h"

struct simulation {
	const char *make_command;
	u32 default_seeds;
	/* A flaw is a place in this list, which starts with "none". */
	const char *const *flaw_names;
	u32 nr_flaws;
	void (*run_seed)(u64 seed, u32 flaw);
	/* Both NULL if it has no scripts. False if there is no such case. */
	bool (*run_case)(const char *name, u32 flaw);
	void (*list_cases)(void);
};

extern const struct simulation simulation;

#endif
