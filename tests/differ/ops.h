/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The operations. Each runs twice, once on each side, and draws the same
 * numbers both times. It passes whatever it sees to record.h.
 */
#ifndef DIFFER_OPS_H
#define DIFFER_OPS_H

#include "tests/differ/draw.h"
#include "tests/differ/exempt.h"
#include "tests/differ/inspect.h"
#include "tests/differ/record.h"
#include "tests/differ/side.h"
#include "tests/differ/target.h"

struct op {
	const char *name;
	const char *class;
	int weight;
	/* @on has a target for each of @wants. */
	void (*run)(const struct target *on);
	enum want wants[2];

	bool off;
	long runs, successes, subject_ns;
};

/* Each ends with an entry that has no name. */
extern struct op file_ops[], io_ops[], map_ops[], name_ops[], attr_ops[];

void io_init(void);
void map_init(void);

mode_t draw_mode(void);

/* Brings the sides' times together again, as root. @path may be empty. */
void touch(int at, const char *path);

#endif
