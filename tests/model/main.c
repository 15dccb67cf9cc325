// SPDX-License-Identifier: GPL-2.0
/* rio-sim: the simulator's command line. "make sim" runs it. */
#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/model/report.h"
#include "tests/model/simulation.h"

/* For one seed or case, which takes about a millisecond. */
#define WATCHDOG_SECONDS 60

static u32 chosen_flaw;

static _Noreturn void refuse_options(void)
{
	fputs("usage: rio-sim [--seeds COUNT] [--seed FIRST] [--flaw FLAW]\n"
	      "       rio-sim --case NAME | --list\n"
	      "--seed without --seeds runs that one, with a trace.\n"
	      "FLAW is one of:",
	      stderr);
	for (u32 flaw = 0; flaw < simulation.nr_flaws; flaw++)
		fprintf(stderr, " %s", simulation.flaw_names[flaw]);
	fputc('\n', stderr);
	exit(2);
}

static u64 parse_positive(const char *text)
{
	char *rest;
	u64 value;

	errno = 0;
	value = strtoull(text, &rest, 10);
	if (!isdigit((u8)*text) || *rest || errno || !value)
		refuse_options();
	return value;
}

static u32 parse_flaw(const char *name)
{
	for (u32 flaw = 0; flaw < simulation.nr_flaws; flaw++)
		if (!strcmp(name, simulation.flaw_names[flaw]))
			return flaw;
	refuse_options();
}

static int run_case(const char *name)
{
	report_run.case_name = name;
	report_run.tracing = true;
	alarm(WATCHDOG_SECONDS);
	if (!simulation.run_case(name, chosen_flaw)) {
		fprintf(stderr, "There is no case %s. There are:\n", name);
		simulation.list_cases();
		return 2;
	}
	printf("%s passed\n", name);
	return 0;
}

static void run_seed(u64 seed)
{
	report_run.seed = seed;
	alarm(WATCHDOG_SECONDS);
	simulation.run_seed(seed, chosen_flaw);
}

static int replay_seed(u64 seed)
{
	report_run.tracing = true;
	run_seed(seed);
	printf("Seed %llu passed\n", seed);
	return 0;
}

static int run_seeds(u64 first, u64 count)
{
	for (u64 i = 0; i < count; i++)
		run_seed(first + i);
	if (!report_coverage()) {
		printf("FAILED: in %llu seeds, a kind of event never happened\n",
		       count);
		return 1;
	}
	printf("%llu seeds passed, from %llu on\n", count, first);
	return 0;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "seeds", required_argument, NULL, 'n' },
		{ "seed", required_argument, NULL, 's' },
		{ "flaw", required_argument, NULL, 'f' },
		{ "case", required_argument, NULL, 'c' },
		{ "list", no_argument, NULL, 'l' },
		{},
	};
	const char *case_name = NULL;
	u64 first = 0, count = 0;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		switch (option) {
		case 'n':
			count = parse_positive(optarg);
			break;
		case 's':
			first = parse_positive(optarg);
			break;
		case 'f':
			chosen_flaw = parse_flaw(optarg);
			report_run.flaw_name = optarg;
			break;
		case 'c':
			case_name = optarg;
			break;
		case 'l':
			if (simulation.list_cases)
				simulation.list_cases();
			return 0;
		default:
			refuse_options();
		}
	}
	if (optind < argc ||
	    (case_name && (first || count || !simulation.run_case)))
		refuse_options();

	report_run.make_command = simulation.make_command;
	setlinebuf(stdout);
	report_catch_signals();
	if (case_name)
		return run_case(case_name);
	if (first && !count)
		return replay_seed(first);
	return run_seeds(first ?: 1, count ?: simulation.default_seeds);
}
