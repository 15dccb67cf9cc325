/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How whoever unmounts waits for the daemon's last flush, which FUSE does not.
 * The daemon keeps a runtime file locked until it exits, and leaves its result
 * there.
 */
#ifndef USER_MOUNT_ENDING_H
#define USER_MOUNT_ENDING_H

#include "proto/base.h"
#include "user/util/error.h"

/* Once mounted. Returns a descriptor to keep until exit, or a negative errno. */
int ending_open(const char *mountpoint);

/* @code is 0 if all is flushed, and otherwise @err says what is not. */
void ending_record(int fd, int code, const struct error *err);

struct ending_watch {
	int file;
	int connection; /* its directory in fusectl */
};

/* Before the unmount. Returns whether the mount has a daemon to wait for. */
bool ending_watch(struct ending_watch *watch, const char *mountpoint);

/*
 * After it. Returns the daemon's result, or 0 at once if the mount lives on
 * elsewhere. Any fatal signal ends the wait.
 */
int ending_await(const struct ending_watch *watch, struct error *err);

void ending_unwatch(struct ending_watch *watch);

#endif
