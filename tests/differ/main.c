// SPDX-License-Identifier: GPL-2.0
/*
 * differ makes the same random system calls in two directories, and compares
 * every result, errno and byte.
 */
#include <getopt.h>
#include <time.h>

#include "tests/differ/ops.h"
#include "tests/differ/round.h"

static const char usage[] =
	"Usage: differ [OPTION...] REFERENCE SUBJECT\n"
	"Compares the directory SUBJECT with REFERENCE, which is on ext4.\n"
	"  --seed N         of the first round; each later one has the next (1)\n"
	"  --operations N   in all; a round has 1000 (1000)\n"
	"  --without NAMES  leave out these operations or classes, with commas between\n"
	"  --strict NAMES   withdraw these exemptions\n"
	"  --keep-going     after a difference, go on with the next round\n"
	"  --compare        only compare again the last round's trees, which stay\n"
	"  --verbose        show each round, and figures for each operation\n"
	"  --list           the operations, their classes and the exemptions\n"
	"The status is 1 for a difference, and 2 if the test could not run.\n";

static long seed = 1, operations = ROUND_OPERATIONS;
static int keep_going, only_compare, verbose;

static long parse_number(const char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (*end || number < 1 || number > INT_MAX)
		errx(BROKEN, "\"%s\" is no number from 1 to %d", text, INT_MAX);
	return number;
}

static void apply_to_names(char *names, bool (*apply)(const char *name))
{
	char *name;

	while ((name = strsep(&names, ",")))
		if (!apply(name))
			errx(BROKEN, "there is no \"%s\"; see --list", name);
}

static void __attribute__((noreturn)) refuse_usage(void)
{
	fputs(usage, stderr);
	exit(BROKEN);
}

static void parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "operations", required_argument, NULL, 'n' },
		{ "without", required_argument, NULL, 'w' },
		{ "strict", required_argument, NULL, 'x' },
		{ "keep-going", no_argument, &keep_going, 1 },
		{ "compare", no_argument, &only_compare, 1 },
		{ "verbose", no_argument, &verbose, 1 },
		{ "list", no_argument, NULL, 'l' },
		{}
	};
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) >= 0) {
		switch (option) {
		case 0:
			break;
		case 's':
			seed = parse_number(optarg);
			break;
		case 'n':
			operations = parse_number(optarg);
			break;
		case 'w':
			apply_to_names(optarg, ops_turn_off);
			break;
		case 'x':
			apply_to_names(optarg, exemption_withdraw);
			break;
		case 'l':
			ops_print();
			putchar('\n');
			exemptions_print();
			exit(AGREED);
		default:
			refuse_usage();
		}
	}
	if (argc - optind != 2)
		refuse_usage();
}

/* Returns the number of rounds that differed. */
static long run_rounds(void)
{
	time_t start = time(NULL);
	long differences = 0;

	for (long first = 0; first < operations; first += ROUND_OPERATIONS) {
		long count = least(operations - first, ROUND_OPERATIONS);
		long round_seed = seed + first / ROUND_OPERATIONS;

		if (verbose)
			printf("Seed %ld begins after %ld s\n", round_seed,
			       time(NULL) - start);
		if (round_run(round_seed, first, count,
			      first + count == operations))
			continue;
		printf("It is in the round that began with operation %ld: repeat it with --seed %ld\n\n",
		       first, round_seed);
		differences++;
		if (!keep_going)
			break;
	}
	return differences;
}

int main(int argc, char **argv)
{
	long differences;

	setlinebuf(stdout);
	parse_options(argc, argv);
	sides_open(argv[optind], argv[optind + 1]);
	draw_init();
	io_init();
	map_init();
	if (only_compare)
		differences = !round_compare(seed + (operations - 1) /
							    ROUND_OPERATIONS);
	else
		differences = run_rounds();
	if (verbose)
		ops_print();
	printf("Seed %ld: %ld differences in %ld results and %ld bytes\n", seed,
	       differences, compared.observations, compared.bytes);
	return differences ? DIFFERED : AGREED;
}
