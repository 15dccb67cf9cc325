// SPDX-License-Identifier: GPL-2.0
/* mount.riofs, which mount(8) runs for "-t riofs" and for lines of fstab. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "user/cli/args.h"
#include "user/cli/mount.h"
#include "user/util/log.h"

static const char usage[] =
	"Usage: mount.riofs CONFIG MOUNTPOINT [-sfnv] [-o OPTIONS] [-t TYPE]\n"
	"\n"
	"Mounts the cluster that CONFIG describes. mount(8) runs it for the type riofs.\n"
	"\n"
	"Options:\n"
	"  -o OPTIONS     those of \"riofs mount --help\", and the generic ones of mount(8)\n"
	"  -s             leave out unknown mount options, with a warning\n"
	"  -f             check CONFIG and the options, and do not mount\n"
	"  -n             accepted; this program never writes /etc/mtab\n"
	"  -v             log debugging detail\n"
	"  -t TYPE        riofs or fuse.riofs\n"
	"  -h, --help     show this text\n"
	"  -V, --version  print the version\n";

struct request {
	struct args args;
	bool sloppy;
	bool fake;
	bool answered; /* by the help or the version */
};

static int take_flag(struct request *request, int flag, const char *word,
		     struct error *err)
{
	char *options = request->args.mount_options;
	size_t len = strlen(options);
	int room = sizeof(request->args.mount_options) - len;

	switch (flag) {
	case 'o':
		if (snprintf(options + len, room, "%s%s", len ? "," : "",
			     optarg) < room)
			return 0;
		return error_set(err, -EUSAGE,
				 "-o is longer than %zu bytes; shorten it",
				 len + room - 1);
	case 's':
		request->sloppy = true;
		return 0;
	case 'f':
		request->fake = true;
		return 0;
	case 'n':
		return 0;
	case 'v':
		log_set_level(LOG_LEVEL_DEBUG);
		return 0;
	case 't':
		if (!strcmp(optarg, "riofs") || !strcmp(optarg, "fuse.riofs"))
			return 0;
		return error_set(err, -EUSAGE,
				 "-t %.80s: the type is riofs or fuse.riofs",
				 optarg);
	case 'N':
		return error_set(
			err, -EUSAGE,
			"-N is not supported, since the daemon must run in the mount's namespace; use nsenter");
	case 'h':
	case 'V':
		fputs(flag == 'h' ? usage : "riofs " RIOFS_VERSION "\n",
		      stdout);
		request->answered = true;
		return 0;
	case ':':
		return error_set(err, -EUSAGE, "-%c needs a value", optopt);
	default:
		if (optopt)
			return error_set(err, -EUSAGE, "unknown option -%c",
					 optopt);
		return error_set(err, -EUSAGE, "unknown option %.80s", word);
	}
}

static int parse(struct request *request, int argc, char **argv,
		 struct error *err)
{
	static const struct option words[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{},
	};
	int flag, ret;

	/* mount(8) puts the operands first. */
	unsetenv("POSIXLY_CORRECT");
	while ((flag = getopt_long(argc, argv, ":o:sfnvt:N:hV", words, NULL)) >=
	       0) {
		ret = take_flag(request, flag, argv[optind - 1], err);
		if (ret || request->answered)
			return ret;
	}
	if (argc - optind != 2)
		return error_set(err, -EUSAGE, "give CONFIG and MOUNTPOINT");
	request->args.operand[0] = argv[optind];
	request->args.operand[1] = argv[optind + 1];
	return 0;
}

static void drop_unknown(char *options)
{
	while (*options) {
		size_t len = config_option_length(options);
		char *next = options + len + (options[len] == ',');

		if (config_knows_option(options, len)) {
			options = next;
			continue;
		}
		log_warn("leaving out the unknown option \"%.*s\"", (int)len,
			 options);
		memmove(options, next, strlen(next) + 1);
	}
}

/* mount(8) says rw unless it is told ro, so that must not override the file. */
static int apply_options(struct config *config, const char *options,
			 struct error *err)
{
	bool ro = config->mount.ro;
	int ret = config_apply_options(config, options, err);

	if (!ret && ro && !config->mount.ro) {
		log_warn("%s says ro, so the mount is read-only", config->path);
		config->mount.ro = true;
	}
	return ret;
}

static int run(struct request *request, struct error *err)
{
	const struct mount_args mount = {
		.mountpoint = request->args.operand[1],
	};
	const char *path = request->args.operand[0];
	char *options = request->args.mount_options;
	struct config config;
	int ret;

	if (request->sloppy)
		drop_unknown(options);
	config_init(&config);
	if (config_apply_options(&config, options, err))
		return -EUSAGE;
	if (config.mount.nofail && access(path, F_OK) && errno == ENOENT) {
		log_warn("%s does not exist, so nothing is mounted", path);
		return 0;
	}
	ret = config_load(&config, path, err);
	if (ret)
		return ret;
	ret = apply_options(&config, options, err);
	if (!ret && !request->fake)
		ret = mount_cluster(&config, &mount, err);
	config_free(&config);
	return ret;
}

int mount_helper_main(int argc, char **argv)
{
	struct request request = {};
	struct error err = {};
	int ret = parse(&request, argc, argv, &err);

	if (!ret && !request.answered)
		ret = run(&request, &err);
	if (ret == -EUSAGE) {
		log_error("%s (see \"mount.riofs --help\")", err.text);
		return MOUNT_EXIT_USAGE;
	}
	if (ret)
		log_error("%s", *err.text ? err.text : strerror(-ret));
	return ret ? MOUNT_EXIT_FAILURE : EXIT_SUCCESS;
}
