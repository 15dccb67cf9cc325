// SPDX-License-Identifier: GPL-2.0
#include "proto/rpc/dedup.h"

enum dedup_verdict dedup_check(const struct dedup_client *client,
			       const struct dedup_id *id)
{
	u64 last = client->sequences[id->slot];

	if (id->epoch < client->epoch)
		return DEDUP_STALE_EPOCH;
	if (id->sequence < last)
		return DEDUP_STALE_SEQUENCE;
	return id->sequence == last ? DEDUP_REPEATED : DEDUP_NEW;
}

void dedup_commit(struct dedup_client *client, const struct dedup_id *id)
{
	u64 *last = &client->sequences[id->slot];

	client->epoch = max_t(u32, client->epoch, id->epoch);
	*last = max_t(u64, *last, id->sequence);
}
