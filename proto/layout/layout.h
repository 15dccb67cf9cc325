/* SPDX-License-Identifier: GPL-2.0 */
/* Where a file's bytes live: chunks, dealt in turn to a list of chains. */
#ifndef PROTO_LAYOUT_LAYOUT_H
#define PROTO_LAYOUT_LAYOUT_H

#include "proto/base.h"

#define LAYOUT_CHUNK_SHIFT_MIN 16U
#define LAYOUT_CHUNK_SHIFT_DEFAULT 20U
#define LAYOUT_CHUNK_SHIFT_MAX 26U
#define LAYOUT_STRIPES_MAX 64U
#define LAYOUT_FILE_SIZE_MAX (1ULL << 60)

/* Limits of a cluster's chain table. A chain's id is its index there. */
#define LAYOUT_STORES_MAX 4096U
#define LAYOUT_CHAINS_MAX 65536U
#define LAYOUT_REPLICAS_MAX 5U

/* Fixed when the file is created. */
struct layout {
	u32 chunk_shift;
	u32 nr_stripes;
	u32 chains[LAYOUT_STRIPES_MAX];
};

/* The part of a range that lies in one chunk. */
struct layout_extent {
	u64 index; /* of the chunk in the file */
	u32 offset; /* in the chunk */
	u32 len;
	u32 stripe;
	u32 chain;
};

/* The other functions need a layout that passed this. */
bool layout_valid(const struct layout *layout, u32 nr_chains);

/* The first extent of the @len bytes at @pos. */
void layout_map(const struct layout *layout, u64 pos, u64 len,
		struct layout_extent *extent);

/* A file of @size bytes has chunks on this many stripes, the first ones. */
u32 layout_stripes_used(const struct layout *layout, u64 size);

#endif
