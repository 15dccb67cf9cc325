/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The workload of the power-cut test. It follows from its seed, so power-work,
 * which runs it, and power-check, which judges what is left, each derive it.
 *
 * Steps and files count from 1. A file's number is also its mode, which it has
 * from its creation on and under any name.
 */
#ifndef TESTS_GUEST_TOOLS_POWER_PLAN_H
#define TESTS_GUEST_TOOLS_POWER_PLAN_H

#include <err.h>
#include <stdio.h>

#include "tests/guest/tools/dice.h"

#define STEPS_MAX 2000
#define FILES_MAX 0777
#define NR_NAMES 6
#define NR_DIRS 2

/* With chunks of 64 KiB, that is two of them on each of two servers. */
#define FILE_BYTES_MAX (256 << 10)
#define WRITE_BYTES_MAX (96 << 10)
#define PAGE 4096U
#define SECTOR 512U

enum action {
	CREATE,
	LINK,
	RENAME,
	UNLINK,
	CLOSE,
	TRUNCATE,
	PUNCH,
	WRITE,
	APPEND,
	WRITE_DIRECT,
	WRITE_MAPPED,
	/* These two promise their own range. */
	WRITE_DIRECT_SYNC,
	WRITE_MSYNC,
	/* So does this, and all names. */
	WRITE_SYNC,
	/* These two promise the whole file, and all names. */
	FSYNC,
	FDATASYNC,
	FSYNC_DIR,
	NR_ACTIONS
};

static const struct {
	const char *name;
	u32 weight;
} actions[NR_ACTIONS] = {
	[CREATE] = { "create", 16 },
	[LINK] = { "link", 4 },
	[RENAME] = { "rename", 4 },
	[UNLINK] = { "unlink", 3 },
	[CLOSE] = { "close", 4 },
	[TRUNCATE] = { "truncate", 8 },
	[PUNCH] = { "punch", 4 },
	[WRITE] = { "write", 14 },
	[APPEND] = { "append", 8 },
	[WRITE_DIRECT] = { "direct write", 8 },
	[WRITE_MAPPED] = { "mapped write", 6 },
	[WRITE_SYNC] = { "O_SYNC write", 4 },
	[WRITE_DIRECT_SYNC] = { "direct O_DSYNC write", 4 },
	[WRITE_MSYNC] = { "mapped write and msync", 4 },
	[FSYNC] = { "fsync", 7 },
	[FDATASYNC] = { "fdatasync", 5 },
	[FSYNC_DIR] = { "directory fsync", 3 },
};

struct step {
	enum action action;
	u32 file;
	u32 name, new_name;
	u32 pos, len; /* the bytes that it writes, or that it cuts away */
	u32 size; /* of the file, afterwards */
	u16 names[NR_NAMES]; /* their files, afterwards; 0 for none */
};

struct plan {
	struct dice dice;
	u32 nr_steps, nr_files;
	u32 sizes[FILES_MAX + 1];
	struct step steps[STEPS_MAX + 1];
};

static inline bool step_writes(const struct step *step)
{
	return step->action >= WRITE && step->action <= WRITE_SYNC;
}

static inline bool step_syncs(const struct step *step)
{
	return step->action >= WRITE_DIRECT_SYNC;
}

static inline bool step_syncs_names(const struct step *step)
{
	return step->action >= WRITE_SYNC;
}

/* What step @number writes at @pos. It is never zero. */
static inline u8 step_byte(u32 number, u32 pos)
{
	return 1 + ((pos + number * 0x51ed27U) * 0x9e3779b1U >> 16) % 255;
}

static inline const char *dir_path(u32 name)
{
	static const char *const paths[NR_DIRS] = { "even", "odd" };

	return paths[name % NR_DIRS];
}

static inline const char *name_path(u32 name)
{
	static char paths[NR_NAMES][16];

	snprintf(paths[name], sizeof(paths[name]), "%s/%u", dir_path(name),
		 name);
	return paths[name];
}

static inline void step_print(const struct plan *plan, u32 number)
{
	const struct step *step = &plan->steps[number];

	fprintf(stderr, "step %u: %s, file %u as %s, %u bytes at %u, size %u\n",
		number, actions[step->action].name, step->file,
		name_path(step->name), step->len, step->pos, step->size);
}

static inline enum action plan_action(struct plan *plan)
{
	enum action action;
	u32 left = 0;

	for (action = 0; action < NR_ACTIONS; action++)
		left += actions[action].weight;
	left = dice_roll(&plan->dice, left);
	for (action = 0; left >= actions[action].weight; action++)
		left -= actions[action].weight;
	return action;
}

/* Below @limit, and half of the time at the start of a page. */
static inline u32 plan_offset(struct plan *plan, u32 limit)
{
	u32 offset = dice_roll(&plan->dice, limit);

	return dice_roll(&plan->dice, 2) ? offset : offset / PAGE * PAGE;
}

/* Somewhere below @limit, in multiples of @unit. */
static inline void plan_range(struct plan *plan, struct step *step, u32 limit,
			      u32 unit)
{
	u32 longest = dice_roll(&plan->dice, 2) ? 2 * PAGE : WRITE_BYTES_MAX;
	u32 len = plan_offset(plan, longest) / unit * unit ?: unit;

	if (step->action == APPEND)
		step->pos = step->size;
	else
		step->pos = plan_offset(plan, limit) / unit * unit;
	step->len = min_t(u32, len, limit - step->pos);
}

/* Returns false if the step cannot be taken now. */
static inline bool plan_data(struct plan *plan, struct step *step)
{
	switch (step->action) {
	case TRUNCATE:
		step->pos = plan_offset(plan, FILE_BYTES_MAX);
		if (step->pos < step->size)
			step->len = step->size - step->pos;
		step->size = step->pos;
		return true;
	case PUNCH:
	case WRITE_MAPPED:
	case WRITE_MSYNC:
		plan_range(plan, step, step->size, 1);
		return step->len;
	case WRITE_DIRECT:
	case WRITE_DIRECT_SYNC:
		plan_range(plan, step, FILE_BYTES_MAX, SECTOR);
		break;
	case WRITE:
	case WRITE_SYNC:
	case APPEND:
		plan_range(plan, step, FILE_BYTES_MAX, 1);
		break;
	default:
		return true;
	}
	step->size = max_t(u32, step->size, step->pos + step->len);
	return step->len;
}

static inline bool plan_step(struct plan *plan, struct step *step)
{
	u16 *name, *new_name;

	step->action = plan_action(plan);
	step->name = dice_roll(&plan->dice, NR_NAMES);
	step->new_name = dice_roll(&plan->dice, NR_NAMES);
	name = &step->names[step->name];
	new_name = &step->names[step->new_name];
	if (step->action == CREATE) {
		if (*name || plan->nr_files == FILES_MAX)
			return false;
		*name = ++plan->nr_files;
	}
	if (!*name)
		return false;
	step->file = *name;
	step->size = plan->sizes[step->file];
	step->pos = 0;
	step->len = 0;

	if (step->action == LINK || step->action == RENAME) {
		if (*new_name == *name || (*new_name && step->action == LINK))
			return false;
		*new_name = *name;
	}
	if (step->action == UNLINK || step->action == RENAME)
		*name = 0;
	return plan_data(plan, step);
}

static inline void plan_create(struct plan *plan, const char *seed,
			       const char *nr_steps)
{
	plan->dice = dice_create(strtoul(seed, NULL, 0), 0);
	plan->nr_steps = strtoul(nr_steps, NULL, 0);
	if (plan->nr_steps > STEPS_MAX)
		errx(2, "a plan has at most %d steps", STEPS_MAX);
	for (u32 i = 1; i <= plan->nr_steps; i++) {
		struct step *step = &plan->steps[i];

		do {
			*step = step[-1];
		} while (!plan_step(plan, step));
		plan->sizes[step->file] = step->size;
	}
}

#endif
