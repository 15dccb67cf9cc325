/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A private file that takes its name only when it is complete and stable. What
 * is no regular file, such as a pipe, is written in place.
 */
#ifndef USER_UTIL_DRAFT_H
#define USER_UTIL_DRAFT_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

struct draft {
	FILE *file;
	char path[PATH_MAX]; /* empty if it is written in place */
	char temporary[PATH_MAX];
	bool named; /* @temporary exists */
};

/* These return 0 or a negative errno. */
int draft_open(struct draft *draft, const char *path);
int draft_publish(struct draft *draft);

/* After a successful draft_open(). Discards what was not published. */
void draft_close(struct draft *draft);

#endif
