// SPDX-License-Identifier: GPL-2.0
#include "user/cli/mount.h"

#include "user/auth/secret.h"
#include "user/cli/commands.h"
#include "user/client/ways.h"
#include "user/util/log.h"

int mount_cluster(const struct config *config, const struct mount_args *args,
		  struct error *err)
{
	int ret = ways_setup(config, err) ?: secret_setup(config, err);

	if (ret)
		return ret;
	secret_warn_if_none();
	if (config->mount.wants_atime)
		log_warn(
			"reading never changes a file's times, so the mount is noatime");
	return mount_run(config, args, err);
}

static int run_mount(const struct args *args, struct error *err)
{
	const struct mount_args mount = {
		.mountpoint = args->operand[1],
		.foreground = args->option[OPT_FOREGROUND],
		.pid_file = args->option[OPT_PID_FILE],
		.log_file = args->option[OPT_LOG_FILE],
	};
	struct config config;
	int ret;

	if (config_check_options(args->mount_options, err))
		return -EUSAGE;
	ret = config_load(&config, args->operand[0], err);
	if (ret)
		return ret;
	log_set_timestamps(mount.foreground);
	ret = config_apply_options(&config, args->mount_options, err) ?:
		      mount_cluster(&config, &mount, err);
	config_free(&config);
	return ret;
}

const struct command mount_command = {
	.name = "mount",
	.operands = { "CONFIG", "MOUNTPOINT" },
	.options = OPT(MOUNT_OPTIONS) | OPT(FOREGROUND) | OPT(PID_FILE) |
		   OPT(LOG_FILE) | OPT(VERBOSE),
	.summary = "mount a cluster",
	.details =
		"Mounts the cluster that CONFIG describes, and returns once it is mounted.\n"
		"\"umount MOUNTPOINT\" ends it. -o overrides the mount options in CONFIG.\n"
		"If the daemon of a mount at MOUNTPOINT has died, this takes that mount over,\n"
		"with its open files.\n",
	.run = run_mount,
};
