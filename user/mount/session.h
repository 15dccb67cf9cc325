/* SPDX-License-Identifier: GPL-2.0 */
/* A mount from its start to its end. A process runs one at a time. */
#ifndef USER_MOUNT_SESSION_H
#define USER_MOUNT_SESSION_H

#include "user/config/config.h"
#include "user/mount/keeper.h"

struct session_args {
	const char *mountpoint; /* absolute */
	bool take_over; /* the mount is there, and its daemon has died */
	struct keeper *keeper; /* ours, and not yet armed */
	bool warn_on_stderr;
	/* Called once mounted, before any request. An error unmounts. */
	int (*ready)(void *arg, struct error *err);
	void *arg;
};

/* Returns when everything is flushed and closed. */
int session_run(const struct config *config, const struct session_args *args,
		struct error *err);

#endif
