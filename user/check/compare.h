/* SPDX-License-Identifier: GPL-2.0 */
/* The serving replicas of each chain against each other: stamps, and bytes. */
#ifndef USER_CHECK_COMPARE_H
#define USER_CHECK_COMPARE_H

#include "user/check/fleet.h"

struct difference {
	u64 ino;
	u32 store;
	u32 other;
	bool in_bytes; /* and otherwise only in the stamps */
	struct byte_range range; /* empty if the generations differ */
};

/*
 * Mounts and the manager may be at work. @found runs in any thread. *@bytes are
 * those of files that were read from all replicas.
 */
int compare_replicas(struct fleet *fleet,
		     void (*found)(void *arg,
				   const struct difference *difference),
		     void *arg, u64 *bytes);

#endif
