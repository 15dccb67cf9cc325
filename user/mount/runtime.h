/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The files that stand for a mount while it runs: in /run/riofs for root, and in
 * $XDG_RUNTIME_DIR/riofs for others. Only its owner can write there, so nobody
 * else can take a daemon's place. A file is named after the mount's device
 * number, and stays until the next mount with that number replaces it.
 */
#ifndef USER_MOUNT_RUNTIME_H
#define USER_MOUNT_RUNTIME_H

#include "proto/base.h"

struct runtime_path {
	char text[108]; /* fits a socket's address */
};

/* For the mount that has @path in it. It asks the daemon nothing. */
int runtime_find(struct runtime_path *file, const char *kind, const char *path,
		 bool of_root);

/* The same for this user's own mount, and makes way for a new file there. */
int runtime_claim(struct runtime_path *file, const char *kind,
		  const char *path);

#endif
