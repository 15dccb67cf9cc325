/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Holds among the processes of one host: a shared lock on byte N of a file
 * holds the number N. The kernel drops it when the process dies.
 */
#ifndef USER_META_HOLDS_H
#define USER_META_HOLDS_H

#include <pthread.h>

#include "proto/base.h"

struct holds {
	int fd;
	pthread_mutex_t lock;
	void *counts; /* a tsearch(3) tree */
};

int holds_open(struct holds *holds, const char *path);
void holds_close(struct holds *holds);
int holds_take(struct holds *holds, u64 id);
void holds_drop(struct holds *holds, u64 id);

/* By this process or another. In doubt, true. */
bool holds_taken(struct holds *holds, u64 id);

#endif
