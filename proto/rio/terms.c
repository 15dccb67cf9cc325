// SPDX-License-Identifier: GPL-2.0
#include "proto/rio/terms.h"

bool rio_terms_agree(const struct rio_terms *own, const struct rio_terms *peer,
		     struct rio_terms *agreed)
{
	u32 payload;

	if (!rio_terms_reach_least(peer))
		return false;
	*agreed = *own;
	rio_terms_keep_least(agreed, peer);

	/* An idle sender is sure of half of its credits, and no more. */
	payload = rio_terms_payload(agreed);
	agreed->medium_max = min_t(u32, agreed->medium_max,
				   rio_noop_threshold(agreed->depth) * payload);
	if (agreed->medium_max <= payload)
		agreed->features &= ~RIO_FEATURE_MEDIUM;
	if (!(agreed->features & RIO_FEATURE_MEDIUM))
		agreed->medium_max = 0;

	if (agreed->frame_size == RIO_FRAME_SIZE)
		agreed->features &= ~RIO_FEATURE_PATHS;

	agreed->window = peer->window;
	if (!(agreed->features & RIO_FEATURE_LEND)) {
		agreed->features &= ~(RIO_FEATURE_INVALIDATE |
				      RIO_FEATURE_GRANTS);
		agreed->window = 0;
	}
	return true;
}

struct rio_terms rio_terms_room(const struct rio_terms *own)
{
	struct rio_terms room = *own;

	room.slots = max_t(u32, own->slots, rio_terms_base_depth(own));
	return room;
}
