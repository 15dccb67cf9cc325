// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "user/cli/commands.h"
#include "user/cli/mount.h"
#include "user/util/log.h"
#include "user/util/suggest.h"

#define EXIT_USAGE 2
#define EXIT_UNFLUSHED 3

static const struct command *const basic_commands[] = {
	&local_up_command,
	&local_down_command,
	&format_command,
	&csd_command,
	&mount_command,
	&stats_command,
	&top_command,
	&metrics_command,
	&doctor_command,
	&selftest_command,
	&ping_command,
	&perf_command,
	&fsck_command,
	&scrub_command,
	&dump_command,
	&load_command,
	NULL,
};

/* In the order of the overview; NULL behind the last. */
static const struct command *command_at(size_t number)
{
	const struct command *const *groups[] = {
		basic_commands,
		cluster_commands,
		key_commands,
	};

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		for (size_t j = 0; groups[i][j]; j++)
			if (!number--)
				return groups[i][j];
	return NULL;
}

static void print_overview(FILE *out)
{
	fputs("Usage: riofs COMMAND [ARGUMENT...]\n\n", out);
	fputs("A cluster file system over RDMA.\n\nCommands:\n", out);
	for (size_t i = 0; command_at(i); i++)
		fprintf(out, "  %-14s %s\n", command_at(i)->name,
			command_at(i)->summary);
	fputs("\n\"riofs COMMAND --help\" describes one command, and\n", out);
	fputs("\"riofs --version\" prints the version.\n", out);
}

static bool asks_for_help(const char *arg)
{
	return !strcmp(arg, "--help") || !strcmp(arg, "-h") ||
	       !strcmp(arg, "help");
}

/* How many words of @argv spell @name, or 0. */
static int words_matched(const char *name, char **argv)
{
	size_t len = strcspn(name, " ");

	if (strlen(argv[0]) != len || strncmp(argv[0], name, len))
		return 0;
	if (!name[len])
		return 1;
	return argv[1] && !strcmp(argv[1], name + len + 1) ? 2 : 0;
}

static bool is_first_of_two_words(const char *word)
{
	size_t len = strlen(word);

	for (size_t i = 0; command_at(i); i++)
		if (!strncmp(command_at(i)->name, word, len) &&
		    command_at(i)->name[len] == ' ')
			return true;
	return false;
}

static int unknown_command(char **argv)
{
	bool two_words = is_first_of_two_words(argv[0]) && argv[1];
	char typed[80];
	struct suggestion hint = { .word = typed };

	if (two_words && asks_for_help(argv[1])) {
		print_overview(stdout);
		return EXIT_SUCCESS;
	}
	snprintf(typed, sizeof(typed), "%s%s%s", argv[0], two_words ? " " : "",
		 two_words ? argv[1] : "");
	for (size_t i = 0; command_at(i); i++)
		suggestion_offer(&hint, command_at(i)->name);
	log_error(
		"unknown command \"%s\"; the nearest is \"%s\", and \"riofs --help\" lists all",
		typed, hint.nearest);
	return EXIT_USAGE;
}

static int run_command(const struct command *command, char **argv, bool help)
{
	struct error err = {};
	struct args args;
	int ret = help ? 0 : args_parse(&args, command, argv, &err);

	if (!ret && (help || args.option[OPT_HELP])) {
		args_print_help(command);
	} else if (!ret) {
		if (args.option[OPT_VERBOSE])
			log_set_level(LOG_LEVEL_DEBUG);
		ret = command->run(&args, &err);
	}
	if (ret == -EUSAGE) {
		log_error("%s (see \"riofs %s --help\")", err.text,
			  command->name);
		return EXIT_USAGE;
	}
	if (ret)
		log_error("%s", *err.text ? err.text : strerror(-ret));
	if (ret == -EUNFLUSHED)
		return EXIT_UNFLUSHED;
	return ret ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int dispatch(char **argv)
{
	bool help = *argv && asks_for_help(*argv);

	argv += help;
	if (!*argv) {
		print_overview(help ? stdout : stderr);
		return help ? EXIT_SUCCESS : EXIT_USAGE;
	}
	if (!strcmp(*argv, "--version") || !strcmp(*argv, "-V")) {
		puts("riofs " RIOFS_VERSION);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; command_at(i); i++) {
		int words = words_matched(command_at(i)->name, argv);

		if (words)
			return run_command(command_at(i), argv + words, help);
	}
	return unknown_command(argv);
}

/* mount(8) and umount(8) find us through links with these names. */
static int run_by_name(int argc, char **argv)
{
	const char *name = basename(argv[0]);

	if (!strcmp(name, "mount.riofs") || !strcmp(name, "mount.fuse.riofs"))
		return mount_helper_main(argc, argv);
	if (!strcmp(name, "umount.fuse.riofs"))
		return umount_helper_main(argc, argv);
	return dispatch(argv + 1);
}

/* Otherwise a store could be opened as descriptor 2, and be logged into. */
static void fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 1)
		return EXIT_USAGE;
	fill_standard_descriptors();
	log_set_timestamps(false);
	status = run_by_name(argc, argv);
	if (fflush(stdout) || ferror(stdout)) {
		log_error("cannot write the output: %m");
		return EXIT_FAILURE;
	}
	return status;
}
