// SPDX-License-Identifier: GPL-2.0
/*
 * linear-check HISTORY...
 *
 * Judges the files as one history. The status is 0 if it is linearizable, 1 if
 * not, and 2 if it cannot be judged.
 */

#include <err.h>

#include "tests/linear/check.h"

static const char *const flaws[] = {
	[FLAW_TORN] = "a torn read",
	[FLAW_UNWRITTEN] = "a value was read before any write of it began",
	[FLAW_ORDER] = "each of two values must come before the other",
};

static void read_file(struct history *history, const char *path)
{
	FILE *file = fopen(path, "re");
	size_t line;

	if (!file)
		err(2, "%s", path);
	line = history_read(history, file);
	if (line)
		errx(2, "%s:%zu: not KIND BLOCK VALUE START END", path, line);
	if (ferror(file))
		err(2, "%s", path);
	fclose(file);
}

static void print_counts(const struct history *history)
{
	size_t nr[NR_EVENT_KINDS] = {};

	for (size_t i = 0; i < history->nr; i++)
		nr[history->events[i].kind]++;
	if (!nr[EVENT_READ] && !nr[EVENT_TORN])
		errx(2, "the history has no read, so it shows nothing");
	printf("%zu reads, %zu writes, %zu indeterminate, %zu errors\n",
	       nr[EVENT_READ], nr[EVENT_WROTE],
	       nr[EVENT_WRITE] - nr[EVENT_WROTE], nr[EVENT_FAILED]);
}

int main(int argc, char **argv)
{
	struct history history = {};
	struct verdict verdict;

	if (argc < 2)
		errx(2, "usage: linear-check HISTORY...");
	for (int i = 1; i < argc; i++)
		read_file(&history, argv[i]);
	print_counts(&history);

	verdict = linear_check(&history);
	if (verdict.flaw == FLAW_NOT_UNIQUE)
		errx(2, "the value %llx is written twice",
		     verdict.witnesses[0]->value);
	if (verdict.flaw)
		printf("NOT linearizable: %s\n", flaws[verdict.flaw]);
	else
		puts("linearizable");
	for (size_t i = 0; i < ARRAY_SIZE(verdict.witnesses); i++)
		if (verdict.witnesses[i])
			event_print(stdout, verdict.witnesses[i]);
	history_free(&history);
	return !!verdict.flaw;
}
