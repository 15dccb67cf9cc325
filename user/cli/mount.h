/* SPDX-License-Identifier: GPL-2.0 */
/* What "riofs mount" shares with the programs that mount(8) and umount(8) run. */
#ifndef USER_CLI_MOUNT_H
#define USER_CLI_MOUNT_H

#include "user/config/config.h"
#include "user/mount/mount.h"

/* The exit statuses of mount(8). */
#define MOUNT_EXIT_USAGE 1
#define MOUNT_EXIT_FAILURE 32

/* Sets the process up for @config, which has its options, and mounts. */
int mount_cluster(const struct config *config, const struct mount_args *args,
		  struct error *err);

/* Each returns the exit status. */
int mount_helper_main(int argc, char **argv);
int umount_helper_main(int argc, char **argv);

#endif
