// SPDX-License-Identifier: GPL-2.0
#include "proto/layout/layout.h"

bool layout_valid(const struct layout *layout, u32 nr_chains)
{
	if (layout->chunk_shift < LAYOUT_CHUNK_SHIFT_MIN ||
	    layout->chunk_shift > LAYOUT_CHUNK_SHIFT_MAX)
		return false;
	if (!layout->nr_stripes || layout->nr_stripes > LAYOUT_STRIPES_MAX)
		return false;
	for (u32 i = 0; i < layout->nr_stripes; i++)
		if (layout->chains[i] >= nr_chains)
			return false;
	return true;
}

void layout_map(const struct layout *layout, u64 pos, u64 len,
		struct layout_extent *extent)
{
	u32 chunk_size = 1U << layout->chunk_shift;

	extent->index = pos >> layout->chunk_shift;
	extent->offset = pos & (chunk_size - 1);
	extent->len = min_t(u64, len, chunk_size - extent->offset);
	extent->stripe = extent->index % layout->nr_stripes;
	extent->chain = layout->chains[extent->stripe];
}

u32 layout_stripes_used(const struct layout *layout, u64 size)
{
	if (!size)
		return 0;
	return min_t(u64, ((size - 1) >> layout->chunk_shift) + 1,
		     layout->nr_stripes);
}
