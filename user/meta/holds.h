/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Holds among the processes of one host. Each keeps its numbers in hash tables
 * in a common file. A table counts while it is locked, and the kernel unlocks
 * it when the last copy of its owner's descriptor is closed.
 */
#ifndef USER_META_HOLDS_H
#define USER_META_HOLDS_H

#include <pthread.h>

#include "proto/base.h"

/* Each is four times the one before. They take some 10 million numbers. */
#define HOLD_TABLES_MAX 7

struct hold;

struct holds {
	int fd;
	pthread_mutex_t lock;
	u32 nr_tables;
	struct hold *tables[HOLD_TABLES_MAX];
	u64 end; /* of the last one, in the file */
};

/* Makes the file if need be. -EPROTONOSUPPORT: another version is using it. */
int holds_open(struct holds *holds, const char *path);
void holds_close(struct holds *holds);

/* -ENFILE past the limit; -ENOSPC if the disk has no room for a table. */
int holds_take(struct holds *holds, u64 id);
void holds_drop(struct holds *holds, u64 id);

/* By this process or another. In doubt, true. */
bool holds_taken(struct holds *holds, u64 id);

#endif
