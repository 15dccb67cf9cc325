/* SPDX-License-Identifier: GPL-2.0 */
/* Observing the state of a file, on the current side. */
#ifndef DIFFER_INSPECT_H
#define DIFFER_INSPECT_H

#include "tests/differ/target.h"

/* Two targets and their parents. */
#define WATCHED 4

/* A mode of 0 says that there was nothing to see. */
struct snapshot {
	struct timespec coarse_time;
	struct stat of[WATCHED];
};

void inspect_begin_round(void);
/* For the rest of the round, this file of the reference has no certain times. */
void inspect_unsettle_times(ino_t inode);

void inspect_stat(const struct stat *st);
/* After this, a stamp from the coarse clock differs from the earlier ones. */
void await_next_tick(void);
/* Observes the attributes of the two targets at @on, and of their parents. */
void inspect_targets(const struct target *on, struct snapshot *snapshot);
/* Observes which times have moved. */
void inspect_moves(const struct snapshot *before, const struct snapshot *after);

/* Reads around each anchor, and at the end. */
void inspect_contents(int fd, off_t size);
void inspect_listing(int fd);
void inspect_xattr_names(const char *names, size_t len);
/* Everything about the file, which is not followed if it is a link. */
void inspect_path(const char *path);

#endif
