/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which places of the data file are free. It is rebuilt from the index at
 * start-up, and does no I/O. A place goes round like this:
 *
 *   free -> used -> retired -> cooling -> stale -> free
 *
 * Retired: the index has let go of it. Cooling: the sync under way will make
 * that stable. Stale: free for reuse, but still taking up the disk.
 */
#ifndef USER_CSD_SPACE_H
#define USER_CSD_SPACE_H

#include "user/csd/disk.h"

struct extent {
	u32 place;
	u32 count;
};

struct extents {
	struct extent *items;
	size_t nr;
	size_t capacity;
	u64 nr_places;
};

/* Starts zeroed. */
struct space {
	u64 *taken; /* bitmap: used, retired, cooling or being punched */
	u64 *stale; /* bitmap */
	u64 nr_places; /* that the bitmaps cover; the rest are free */
	u64 nr_taken;
	u64 nr_stale;
	u64 first_stale; /* none is lower */
	u32 first_fit[RPC_PIECES_MAX + 1]; /* no run of n free ones is lower */
	struct extents retired;
	struct extents cooling;
};

/* Begins with @nr_places stale places. */
int space_init(struct space *space, u64 nr_places);
void space_destroy(struct space *space);

/* Takes one of those first places; false if it is taken already. */
bool space_claim(struct space *space, u32 place);

/* The lowest run of @count places, at most RPC_PIECES_MAX. */
int space_alloc(struct space *space, u32 count, struct extent *extent);

/* Gives back places that the index never had. */
void space_cancel(struct space *space, struct extent extent);

void space_retire(struct space *space, u32 place);
void space_begin_cooling(struct space *space);
void space_end_cooling(struct space *space);

/* Takes the first stale run from @from on, if any, until it is punched. */
bool space_take_stale(struct space *space, u64 from, struct extent *extent);
void space_punched(struct space *space, struct extent extent);

static inline u64 space_nr_waiting(const struct space *space)
{
	return space->retired.nr_places + space->cooling.nr_places;
}

#endif
