// SPDX-License-Identifier: GPL-2.0
#include "tests/differ/round.h"

#include <dirent.h>
#include <time.h>

#include "tests/differ/ops.h"

/* stat refreshes what the kernel has cached, so most operations go without. */
enum watching {
	UNWATCHED,
	AFTERWARDS,
	THROUGHOUT
};

struct plan {
	struct op *op;
	struct target on[2];
	const struct user *user;
	mode_t umask;
	enum watching watching;
	uint64_t seed;
};

static struct op *const groups[] = { file_ops, io_ops, map_ops, name_ops,
				     attr_ops };
static bool drops_caches = true;

/* The operation after @op, the first after NULL, and NULL after the last. */
static struct op *next_op(struct op *op, size_t *group)
{
	if (op && op[1].name)
		return op + 1;
	*group = op ? *group + 1 : 0;
	return *group < COUNT(groups) ? groups[*group] : NULL;
}

bool ops_turn_off(const char *name)
{
	struct op *op = NULL;
	bool found = false;
	size_t group;

	while ((op = next_op(op, &group))) {
		if (!strcmp(op->name, name) || !strcmp(op->class, name)) {
			op->off = true;
			found = true;
			drops_caches &= !!strcmp(op->name, "drop_caches");
		}
	}
	return found;
}

void ops_print(void)
{
	struct op *op = NULL;
	size_t group;

	printf("%-18s %-13s %7s %9s %7s\n", "operation", "class", "runs",
	       "succeeded", "ms");
	while ((op = next_op(op, &group)))
		printf("%-18s %-13s %7ld %9ld %7ld\n", op->name, op->class,
		       op->runs, op->successes, op->subject_ns / 1000000);
}

static struct op *draw_op(void)
{
	struct op *op = NULL;
	long weight = 0;
	size_t group;

	while ((op = next_op(op, &group)))
		weight += op->weight;
	weight = draw(weight);
	do {
		op = next_op(op, &group);
		weight -= op->weight;
	} while (weight >= 0);
	return op;
}

static const struct user *draw_user(uid_t owner)
{
	int choice = draw(3);

	for (int i = 0; choice == 1 && i < USERS; i++)
		if (users[i].uid == owner)
			return &users[i];
	return choice ? &DRAW_FROM(users) : &users[0];
}

static void make_plan(struct plan *plan)
{
	static const mode_t umasks[] = { 0, 0, 0, 0, 002, 022, 077 };
	static const enum watching choices[] = { UNWATCHED, UNWATCHED,
						 UNWATCHED, AFTERWARDS,
						 THROUGHOUT };
	int tries = 0;

	do {
		if (++tries > STEPS_MAX)
			errx(BROKEN, "too many operations are turned off");
		plan->op = draw_op();
	} while (plan->op->off ||
		 !target_choose(&plan->on[0], plan->op->wants[0]) ||
		 !target_choose(&plan->on[1], plan->op->wants[1]));
	plan->user = draw_user(plan->on[0].st.st_uid);
	plan->umask = DRAW_FROM(umasks);
	plan->watching = DRAW_FROM(choices);
	plan->seed = draw(LONG_MAX);
}

static void act(const struct plan *plan)
{
	struct snapshot before, after;

	if (plan->watching == THROUGHOUT) {
		/* The subject must move each time that the reference moved. */
		if (!on_reference())
			await_next_tick();
		inspect_targets(plan->on, &before);
	}
	observe("the operation", 0);
	draw_seed(plan->seed);
	become(plan->user);
	plan->op->run(plan->on);
	become(&users[0]);
	if (plan->watching != UNWATCHED)
		inspect_targets(plan->on, &after);
	if (plan->watching == THROUGHOUT)
		inspect_moves(&before, &after);
}

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool operate(uint64_t seed, long number)
{
	static struct plan plan;
	long start;

	side_enter(&reference);
	draw_seed(seed);
	make_plan(&plan);
	record_begin_step(number, plan.on[0].st.st_ino, plan.on[1].st.st_ino);
	describe("uid %u%s: %s", plan.user->uid,
		 plan.watching ? ", watched" : "", plan.op->name);
	target_describe(&plan.on[0]);
	target_describe(&plan.on[1]);
	umask(plan.umask);
	act(&plan);
	start = now_ns();
	side_enter(&subject);
	act(&plan);
	plan.op->subject_ns += now_ns() - start;
	plan.op->runs++;
	plan.op->successes += step_succeeded();
	return record_end_step();
}

static void remove_path(const char *path)
{
	if (strcmp(path, "/"))
		observe_call("remove", remove(path));
}

static bool visit(const char *path, ino_t inode, long number,
		  void (*action)(const char *path))
{
	record_begin_step(number, inode, 0);
	for (int i = 0; i < 2; i++) {
		side_enter(i ? &subject : &reference);
		describe("at the end:");
		describe_path(path);
		draw_seed(number);
		action(path);
	}
	return record_end_step();
}

/* Goes by the reference's tree, and visits a directory after its entries. */
static bool walk(const char *path, long number,
		 void (*action)(const char *path))
{
	struct dirent **entries = NULL;
	bool agreed = true;
	struct stat st;
	int count = 0;

	side_enter(&reference);
	must(!lstat(path, &st), "lstat");
	if (S_ISDIR(st.st_mode))
		count = scandir(path, &entries, NULL, alphasort);
	must(count >= 0, "scandir");
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		char *child;

		must(asprintf(&child, "%s/%s", path[1] ? path : "", name) > 0,
		     "asprintf");
		if (agreed && strcmp(name, ".") && strcmp(name, ".."))
			agreed = walk(child, number, action);
		free(child);
		free(entries[i]);
	}
	free(entries);
	return agreed && visit(path, st.st_ino, number, action);
}

/* With nothing open or cached, every byte comes from the servers. */
static bool compare_trees(long number)
{
	side_enter(&reference);
	side_release();
	side_enter(&subject);
	side_release();
	if (drops_caches)
		forget_cached();
	return walk("/", number, inspect_path);
}

static const char *begin(uint64_t seed, bool create)
{
	static char name[32];

	snprintf(name, sizeof(name), "seed-%lu", seed);
	sides_begin(name, create);
	record_begin_round();
	inspect_begin_round();
	return name;
}

bool round_run(uint64_t seed, long first, long count, bool keep)
{
	const char *name = begin(seed, true);
	bool agreed = true;

	for (long i = 0; agreed && i < count; i++)
		agreed = operate(seed * ROUND_OPERATIONS + i, first + i);
	agreed = agreed && compare_trees(first + count) &&
		 (keep || walk("/", first + count, remove_path));
	sides_end();
	if (agreed && !keep)
		must(!unlinkat(reference.top, name, AT_REMOVEDIR) &&
			     !unlinkat(subject.top, name, AT_REMOVEDIR),
		     name);
	return agreed;
}

bool round_compare(uint64_t seed)
{
	bool agreed;

	begin(seed, false);
	agreed = walk("/", 0, inspect_path);
	sides_end();
	return agreed;
}
