// SPDX-License-Identifier: GPL-2.0
#include "user/csd/space.h"

#include <stdlib.h>

#define WORD_BITS 64

/* A punch holds up the data file's other I/O, so each is kept short. */
#define PUNCH_MAX_PLACES ((64U << 20) / DISK_BLOCK)

static bool test_bit(const u64 *map, u64 bit)
{
	return map[bit / WORD_BITS] >> bit % WORD_BITS & 1;
}

static void flip_bit(u64 *map, u64 bit)
{
	map[bit / WORD_BITS] ^= 1ULL << bit % WORD_BITS;
}

/* The first bit in [@from, @end) that has @value, or else @end. */
static u64 find_bit(const u64 *map, u64 from, u64 end, bool value)
{
	while (from < end) {
		u64 word = map[from / WORD_BITS];

		word = (value ? word : ~word) >> from % WORD_BITS;
		if (word)
			return min_t(u64, from + __builtin_ctzll(word), end);
		from += WORD_BITS - from % WORD_BITS;
	}
	return end;
}

static int grow_bitmap(u64 **map, u64 old_words, u64 new_words)
{
	u64 *bigger = reallocarray(*map, new_words, sizeof(u64));

	if (!bigger)
		return -ENOMEM;
	memset(bigger + old_words, 0, (new_words - old_words) * sizeof(u64));
	*map = bigger;
	return 0;
}

static int cover(struct space *space, u64 nr_places)
{
	u64 old_words = space->nr_places / WORD_BITS;
	u64 words = DIV_ROUND_UP(nr_places, WORD_BITS);

	if (words <= old_words)
		return 0;
	words = min_t(u64, words + words / 4, DISK_PLACES_MAX / WORD_BITS);
	if (grow_bitmap(&space->taken, old_words, words) ||
	    grow_bitmap(&space->stale, old_words, words))
		return -ENOMEM;
	space->nr_places = words * WORD_BITS;
	return 0;
}

static void take(struct space *space, struct extent extent)
{
	for (u32 at = extent.place; at < extent.place + extent.count; at++) {
		flip_bit(space->taken, at);
		if (test_bit(space->stale, at)) {
			flip_bit(space->stale, at);
			space->nr_stale--;
		}
	}
	space->nr_taken += extent.count;
}

static void untake(struct space *space, struct extent extent)
{
	for (u32 i = 0; i < extent.count; i++)
		flip_bit(space->taken, extent.place + i);
	space->nr_taken -= extent.count;
}

static void make_stale(struct space *space, struct extent extent)
{
	for (u32 i = 0; i < extent.count; i++)
		flip_bit(space->stale, extent.place + i);
	space->nr_stale += extent.count;
	space->first_stale = min_t(u64, space->first_stale, extent.place);
}

/* @place has become free, and may end a run of any length. */
static void rewind_fits(struct space *space, u32 place)
{
	for (u32 count = 1; count <= RPC_PIECES_MAX; count++) {
		u32 start = place - min_t(u32, place, count - 1);

		if (start < space->first_fit[count])
			space->first_fit[count] = start;
	}
}

int space_init(struct space *space, u64 nr_places)
{
	int ret = cover(space, nr_places);

	if (!ret)
		make_stale(space, (struct extent){ 0, nr_places });
	return ret;
}

void space_destroy(struct space *space)
{
	free(space->taken);
	free(space->stale);
	free(space->retired.items);
	free(space->cooling.items);
}

bool space_claim(struct space *space, u32 place)
{
	if (test_bit(space->taken, place))
		return false;
	take(space, (struct extent){ place, 1 });
	return true;
}

int space_alloc(struct space *space, u32 count, struct extent *extent)
{
	u64 start, stop = space->first_fit[count];
	int ret;

	do {
		start = find_bit(space->taken, stop, space->nr_places, false);
		if (start + count > DISK_PLACES_MAX)
			return -ENOSPC;
		ret = cover(space, start + count);
		if (ret)
			return ret;
		stop = find_bit(space->taken, start, start + count, true);
	} while (stop < start + count);

	space->first_fit[count] = stop;
	*extent = (struct extent){ start, count };
	take(space, *extent);
	return 0;
}

void space_cancel(struct space *space, struct extent extent)
{
	untake(space, extent);
	make_stale(space, extent);
	rewind_fits(space, extent.place);
}

static struct extent *extents_add(struct extents *list)
{
	if (list->nr == list->capacity) {
		size_t capacity = 2 * list->capacity + 64;
		struct extent *items;

		items = reallocarray(list->items, capacity, sizeof(*items));
		if (!items)
			return NULL;
		list->items = items;
		list->capacity = capacity;
	}
	return &list->items[list->nr++];
}

void space_retire(struct space *space, u32 place)
{
	struct extents *list = &space->retired;
	struct extent *last = list->nr ? &list->items[list->nr - 1] : NULL;

	if (!last || last->place + last->count != place) {
		last = extents_add(list);
		if (!last)
			return; /* it stays taken until the next start */
		*last = (struct extent){ place, 0 };
	}
	last->count++;
	list->nr_places++;
}

void space_begin_cooling(struct space *space)
{
	space->cooling = space->retired;
	space->retired = (struct extents){};
}

void space_end_cooling(struct space *space)
{
	u32 lowest = DISK_PLACES_MAX;

	for (size_t i = 0; i < space->cooling.nr; i++) {
		struct extent extent = space->cooling.items[i];

		untake(space, extent);
		make_stale(space, extent);
		lowest = min_t(u32, lowest, extent.place);
	}
	rewind_fits(space, lowest);
	free(space->cooling.items);
	space->cooling = (struct extents){};
}

bool space_take_stale(struct space *space, u64 from, struct extent *extent)
{
	u64 start, limit;

	if (!space->nr_stale)
		return false;
	start = find_bit(space->stale, max_t(u64, from, space->first_stale),
			 space->nr_places, true);
	if (start == space->nr_places)
		return false;
	limit = min_t(u64, start + PUNCH_MAX_PLACES, space->nr_places);
	extent->place = start;
	extent->count = find_bit(space->stale, start, limit, false) - start;
	take(space, *extent);
	if (from <= space->first_stale)
		space->first_stale = start + extent->count;
	return true;
}

void space_punched(struct space *space, struct extent extent)
{
	untake(space, extent);
	rewind_fits(space, extent.place);
}
