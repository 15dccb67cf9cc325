// SPDX-License-Identifier: GPL-2.0
#include "proto/rpc/dedup.h"

enum dedup_verdict dedup_check_sequence(const struct dedup_client *client,
					const struct dedup_id *id)
{
	u64 last = client->sequences[id->slot];

	if (id->sequence < last)
		return DEDUP_STALE_SEQUENCE;
	if (id->sequence > last || client->chains[id->slot] == DEDUP_FORGOTTEN)
		return DEDUP_NEW;
	return DEDUP_REPEATED;
}

enum dedup_verdict dedup_check(const struct dedup_client *client,
			       const struct dedup_id *id)
{
	if (id->epoch < client->epoch)
		return DEDUP_STALE_EPOCH;
	return dedup_check_sequence(client, id);
}

void dedup_commit(struct dedup_client *client, const struct dedup_id *id)
{
	client->epoch = max_t(u32, client->epoch, id->epoch);
	if (id->sequence && dedup_check_sequence(client, id) == DEDUP_NEW) {
		client->sequences[id->slot] = id->sequence;
		client->chains[id->slot] = id->chain;
	}
}

void dedup_forget(struct dedup_client *client, u16 chain)
{
	for (u32 slot = 0; slot < RPC_SLOTS; slot++)
		if (client->chains[slot] == chain && client->sequences[slot])
			client->chains[slot] = DEDUP_FORGOTTEN;
}
