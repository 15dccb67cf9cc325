/* SPDX-License-Identifier: GPL-2.0 */
/* The terms of a connection: what one side offers, or what both agreed. */
#ifndef PROTO_RIO_TERMS_H
#define PROTO_RIO_TERMS_H

#include "proto/rio/credits.h"
#include "proto/rio/wire_paths.h"

struct rio_terms {
	u32 version; /* in an offer, the highest */
	u32 features;
	u32 depth; /* credits */
	u32 slots;
	u32 frame_size;
	u32 medium_max; /* the longest message that travels in several frames */
	/*
	 * Bytes on loan at a time, or 0 for no loans. In an offer, what this
	 * side will borrow; once agreed, what the other side will.
	 */
	u32 window;
};

#define RIO_TERMS_V1(q)                              \
	((struct rio_terms){ .version = RIO_VERSION, \
			     .depth = (q),           \
			     .slots = (q),           \
			     .frame_size = RIO_FRAME_SIZE })

/* A medium message has room for this much beside its data. */
#define RIO_MEDIUM_HEADERS 1024U
#define RIO_MEDIUM_MAX ((1U << 20) + RIO_MEDIUM_HEADERS)

#define RIO_WINDOW_DEFAULT (8U << 20)

/* docs/performance.md has the sweep that these come from. */
#define RIO_TERMS_DEFAULT                                              \
	((struct rio_terms){ .version = RIO_VERSION_MAX,               \
			     .features = RIO_FEATURES_ALL,             \
			     .depth = 64,                              \
			     .slots = 32,                              \
			     .frame_size = 16384,                      \
			     .medium_max = 16384 + RIO_MEDIUM_HEADERS, \
			     .window = RIO_WINDOW_DEFAULT })

/* For a listener that leaves the choice to its connectors. */
#define RIO_TERMS_MOST                                         \
	((struct rio_terms){ .version = RIO_VERSION_MAX,       \
			     .features = RIO_FEATURES_ALL,     \
			     .depth = RIO_DEPTH_MAX,           \
			     .slots = RIO_SLOTS_MAX,           \
			     .frame_size = RIO_FRAME_SIZE_MAX, \
			     .medium_max = RIO_MEDIUM_MAX,     \
			     .window = RIO_WINDOW_DEFAULT })

static inline bool rio_terms_extended(const struct rio_terms *terms)
{
	return terms->version > RIO_VERSION;
}

/* Q, should the listener turn out to speak version 1 only. */
static inline u32 rio_terms_base_depth(const struct rio_terms *own)
{
	if (!rio_terms_extended(own))
		return own->depth;
	return min_t(u32, own->depth, RIO_DEPTH_DEFAULT);
}

static inline bool rio_terms_have_paths(const struct rio_terms *terms)
{
	return terms->features & RIO_FEATURE_PATHS;
}

/* A frame must hold the longest head, and its envelope. */
static inline void rio_terms_add_paths(struct rio_terms *own)
{
	if (!rio_terms_extended(own))
		return;
	own->features |= RIO_FEATURE_PATHS;
	own->frame_size = max_t(u32, own->frame_size,
				RIO_FRAME_SIZE + RIO_FRAME_SIZE_STEP);
}

/* A listener takes paths from any connector that offers them. */
static inline struct rio_terms rio_terms_of_listener(struct rio_terms own)
{
	if (rio_terms_extended(&own))
		own.features |= RIO_FEATURE_PATHS;
	return own;
}

/* With paths, a PROBE and an ECHO can be on their way too. */
static inline u32 rio_terms_receives(const struct rio_terms *terms)
{
	return rio_recv_depth(terms->depth, terms->slots) +
	       (rio_terms_have_paths(terms) ? 2 : 0);
}

/* The longest message in one frame, and what each frame of a longer one has. */
static inline u32 rio_terms_payload(const struct rio_terms *terms)
{
	return terms->frame_size - (u32)sizeof(struct rio_wire_hdr);
}

/* The longest message that travels without a key. */
static inline u32 rio_terms_copied_max(const struct rio_terms *terms)
{
	return max_t(u32, rio_terms_payload(terms), terms->medium_max);
}

static inline bool rio_terms_reach_least(const struct rio_terms *terms)
{
	return terms->depth >= RIO_DEPTH_MIN && terms->slots &&
	       terms->frame_size >= RIO_FRAME_SIZE &&
	       !(terms->frame_size % RIO_FRAME_SIZE_STEP);
}

/* Whether this side can offer @own. */
static inline bool rio_terms_valid(const struct rio_terms *own)
{
	if (!rio_terms_reach_least(own) || own->depth > RIO_DEPTH_MAX)
		return false;
	if (own->version == RIO_VERSION)
		return !memcmp(own, &RIO_TERMS_V1(own->depth), sizeof(*own));
	return own->version == RIO_VERSION_MAX &&
	       !(own->features & ~RIO_FEATURES_ALL) &&
	       own->slots <= RIO_SLOTS_MAX &&
	       own->frame_size <= RIO_FRAME_SIZE_MAX &&
	       own->medium_max <= RIO_MEDIUM_MAX;
}

/* Both are extended. False if a limit of @peer is below the least. */
bool rio_terms_agree(const struct rio_terms *own, const struct rio_terms *peer,
		     struct rio_terms *agreed);

/* A connector sets up before the answer: this much serves for any. */
struct rio_terms rio_terms_room(const struct rio_terms *own);

/* How many receives that is; an odd depth can need one more than a larger. */
static inline u32 rio_terms_room_receives(const struct rio_terms *own)
{
	struct rio_terms room = rio_terms_room(own);

	return rio_terms_receives(&room) + rio_terms_extended(own);
}

/* Keeps in @least what it has in common with @terms. It starts zeroed. */
static inline void rio_terms_keep_least(struct rio_terms *least,
					const struct rio_terms *terms)
{
	if (!least->version)
		*least = *terms;
	least->version = min_t(u32, least->version, terms->version);
	least->features &= terms->features;
	least->depth = min_t(u32, least->depth, terms->depth);
	least->slots = min_t(u32, least->slots, terms->slots);
	least->frame_size = min_t(u32, least->frame_size, terms->frame_size);
	least->medium_max = min_t(u32, least->medium_max, terms->medium_max);
	least->window = min_t(u32, least->window, terms->window);
}

#define RIO_NR_TERMS 11

/* Term number @i as `riofs stats` shows it: returns the name. */
static inline const char *rio_terms_show(const struct rio_terms *terms, u32 i,
					 u64 *value)
{
	const struct {
		const char *name;
		u32 value;
	} all[RIO_NR_TERMS] = {
		{ "wire_version", terms->version },
		{ "wire_depth", terms->depth },
		{ "wire_slots", terms->slots },
		{ "wire_frame", terms->frame_size },
		{ "wire_medium_max", terms->medium_max },
		{ "wire_window", terms->window },
		{ "wire_batch", !!(terms->features & RIO_FEATURE_BATCH) },
		{ "wire_medium", !!(terms->features & RIO_FEATURE_MEDIUM) },
		{ "wire_lend", !!(terms->features & RIO_FEATURE_LEND) },
		{ "wire_invalidate",
		  !!(terms->features & RIO_FEATURE_INVALIDATE) },
		{ "wire_grants", !!(terms->features & RIO_FEATURE_GRANTS) },
	};

	*value = all[i].value;
	return all[i].name;
}

#endif
