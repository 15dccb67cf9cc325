/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A steward's connections. A store's line insists on its uuid, and carries
 * heartbeats and slices. A scout's line takes whoever answers at an address, and
 * only asks who that is.
 */
#ifndef USER_MANAGER_LINES_H
#define USER_MANAGER_LINES_H

#include "user/link/link.h"
#include "user/manager/steward.h"
#include "user/meta/meta.h"

struct line;

/* The first five are the owner's to set; the rest starts zeroed. */
struct lines {
	struct rio_loop *loop;
	struct steward *steward;
	const struct meta_cluster *cluster;
	u64 origin;
	void (*news)(struct lines *lines); /* the steward may want to draft */

	struct line *stores[LAYOUT_STORES_MAX];
	struct line *scouts[LAYOUT_STORES_MAX]; /* at the stores' addresses */
	DECLARE_VECTOR(struct line *) strays; /* at the config's other ones */
	bool strays_are_current;
};

/* The round of heartbeats. */
void lines_beat(struct lines *lines);

/* Follows the steward's table, and sends what cannot wait for the next round. */
void lines_hurry(struct lines *lines);

/* The steward is not called again. The loop has to run on, or be destroyed. */
void lines_close(struct lines *lines);

#endif
