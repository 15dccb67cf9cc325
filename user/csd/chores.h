/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the first thread does unasked. Each chore is poked when the member's bell
 * rings, and winds down by itself once the neighbours are stopping.
 */
#ifndef USER_CSD_CHORES_H
#define USER_CSD_CHORES_H

#include "user/csd/neighbours.h"

/* resync.c: brings the members behind this one up to date. */
struct resync;
struct resync *resync_create(struct neighbours *neighbours,
			     struct store_queue *queue);
void resync_poke(struct resync *resync);

/* mend.c: replaces damaged blocks with another member's. */
struct mender;
struct mender *mender_create(struct neighbours *neighbours,
			     struct store_queue *queue);
void mender_poke(struct mender *mender);

/* probe.c: finds out when an unreachable store can be reached again. */
struct prober;
struct prober *prober_create(struct neighbours *neighbours);
void prober_poke(struct prober *prober);

/* Each is NULL without memory, and free() ends it once its loop is gone. */

#endif
