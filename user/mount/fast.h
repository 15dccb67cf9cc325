/* SPDX-License-Identifier: GPL-2.0 */
/* The fast path: kio.ko's files, registered for FUSE passthrough. */
#ifndef USER_MOUNT_FAST_H
#define USER_MOUNT_FAST_H

#include "user/config/config.h"
#include "user/mount/datapath.h"

/*
 * Loads the module if it must. @origin is the daemon's. @err says why the fast
 * path cannot be had.
 */
int fast_create(const struct meta_cluster *cluster,
		const struct mount_options *options, u64 origin,
		struct datapath **path, struct error *err);

/* For root. Whether it worked shows when /dev/kio is opened. */
void fast_load_module(void);

/* Before the first attach. @fuse_fd stays open until the last detach. */
void fast_bind(struct datapath *path, int fuse_fd);

/* The descriptor of /dev/kio, for its upcalls. */
int fast_device(struct datapath *path);

/* The path of a dead daemon, whose /dev/kio was @fd. It takes that over. */
int fast_inherit(int fd, struct datapath **path, struct error *err);
void fast_resend_upcalls(struct datapath *path);

/* Those of its samples start at 0 again. */
int fast_reset_meters(struct datapath *path);

#endif
