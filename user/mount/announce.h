/* SPDX-License-Identifier: GPL-2.0 */
/* Warnings that whoever mounts must see. */
#ifndef USER_MOUNT_ANNOUNCE_H
#define USER_MOUNT_ANNOUNCE_H

#include <stdio.h>

#include "user/mount/fs.h"
#include "user/util/log.h"

/* @warning holds no text of the user's, since the terminal gets it raw. */
static inline void announce(const struct fs *fs, const struct error *warning)
{
	log_warn("%s", warning->text);
	if (fs->warn_on_stderr)
		fprintf(stderr, "riofs: warning: %s\n", warning->text);
}

#endif
