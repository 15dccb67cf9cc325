/* SPDX-License-Identifier: GPL-2.0 */
/*
 * FUSE's requests while a mount has no daemon. They wait for the next one, to
 * which the kernel sends them again. But a task that is killed gets its answer at
 * once, and after the mount's timeout every task does. What mount and umount ask
 * is answered from the ledger.
 */
#ifndef USER_MOUNT_VIGIL_H
#define USER_MOUNT_VIGIL_H

#include <sys/types.h>

#include "user/mount/ledger.h"

struct waiter {
	u64 unique;
	pid_t pid;
};

/* It lasts as long as its process. */
struct vigil {
	int fuse;
	int leftovers;
	struct ledger_head head;
	u64 deadline_ms;
	u64 next_check_ms;
	void *request;
	struct waiter *waiters;
	size_t nr_waiters;
	size_t room;
};

/* Adds KEPT_LEFTOVERS to @fds, and makes KEPT_FUSE non-blocking. */
int vigil_begin(struct vigil *vigil, int *fds);

/* Does not wait. -ENODEV: the mount is gone. */
int vigil_serve(struct vigil *vigil);

/* For poll(): until vigil_serve() has work, if no request comes. */
int vigil_pause_ms(const struct vigil *vigil);

/* Has the kernel send every unanswered request again. */
int fuse_resend_requests(int fuse);

#endif
