// SPDX-License-Identifier: GPL-2.0
#include "proto/chain/chain.h"

#include "proto/rpc/cluster.h"

bool chain_valid(const struct chain *chain, u32 nr_stores)
{
	const struct chain_member *members = chain->members;

	if (!chain->version || !chain->loss_epoch || !chain->nr_members ||
	    chain->nr_members > CHAIN_MEMBERS_MAX ||
	    members[0].state != CHAIN_SERVING)
		return false;
	if (chain->version == CHAIN_VERSION_SOLE && chain->nr_members > 1)
		return false;
	for (u32 i = 0; i < chain->nr_members; i++) {
		if (members[i].store >= nr_stores ||
		    members[i].state > CHAIN_OFFLINE ||
		    members[i].doubt > CHAIN_CRASHED ||
		    (members[i].doubt && members[i].state != CHAIN_SERVING) ||
		    (i && members[i].state < members[i - 1].state) ||
		    chain_find(chain, members[i].store) != i)
			return false;
	}
	return true;
}

static u32 chain_count_up_to(const struct chain *chain, enum chain_state state)
{
	u32 nr = 0;

	while (nr < chain->nr_members && chain->members[nr].state <= state)
		nr++;
	return nr;
}

u32 chain_nr_serving(const struct chain *chain)
{
	return chain_count_up_to(chain, CHAIN_SERVING);
}

u32 chain_nr_active(const struct chain *chain)
{
	return chain_count_up_to(chain, CHAIN_SYNCING);
}

u32 chain_find(const struct chain *chain, u32 store)
{
	for (u32 i = 0; i < chain->nr_members; i++)
		if (chain->members[i].store == store)
			return i;
	return CHAIN_MEMBERS_MAX;
}

static bool chain_has_role(const struct chain *chain, u32 position,
			   enum chain_access access)
{
	switch (access) {
	case CHAIN_READ:
		return position < chain_nr_serving(chain);
	case CHAIN_MUTATE:
		return !position;
	case CHAIN_RELAY:
		return position;
	case CHAIN_SYNC:
		return position == chain_nr_serving(chain);
	default:
		return true;
	}
}

enum rpc_status chain_admit(const struct chain *chain, u32 position, bool known,
			    enum chain_access access, u32 version)
{
	u32 nr_active = chain_nr_active(chain);

	if (version < chain->version)
		return RPC_E_STALE_CHAIN;
	/* Our own table is on its way. */
	if (version > chain->version)
		return RPC_E_BUSY;
	if (position >= nr_active || !chain_has_role(chain, position, access))
		return RPC_E_STALE_CHAIN;
	if (access == CHAIN_CONFIRM)
		return RPC_OK;
	/* A lone member has relayed nothing, so it has forgotten nothing. */
	if (chain->members[position].doubt || (!known && nr_active > 1))
		return RPC_E_BUSY;
	return RPC_OK;
}

enum chain_verdict chain_judge_relayed(const struct dedup_client *client,
				       const struct dedup_id *id, bool insisted)
{
	enum dedup_verdict verdict = dedup_check_sequence(client, id);

	if (verdict == DEDUP_NEW)
		return CHAIN_APPLY;
	return verdict == DEDUP_REPEATED && insisted ? CHAIN_APPLIED :
						       CHAIN_REFUSE;
}

void chain_settle(struct chain_settled *settled, u32 version, u64 stamp)
{
	if (settled->version != version) {
		settled->version = version;
		settled->count = 0;
	}
	if (settled->count < CHAIN_SETTLED_MAX)
		settled->stamps[settled->count] = stamp;
	settled->count = min_t(u32, settled->count, CHAIN_SETTLED_MAX) + 1;
}

enum chain_verdict chain_judge_overtaken(const struct chain_settled *settled,
					 u32 version, u64 stamp)
{
	u32 count = settled->version == version ? settled->count : 0;

	for (u32 i = 0; i < count && i < CHAIN_SETTLED_MAX; i++)
		if (settled->stamps[i] == stamp)
			return CHAIN_APPLIED;
	return count > CHAIN_SETTLED_MAX ? CHAIN_REFUSE : CHAIN_APPLY;
}

bool chain_may_refuse(const struct chain *chain, u32 position, u32 status,
		      bool insisted)
{
	u32 nr_serving = chain_nr_serving(chain);

	if (status == RPC_E_BUSY || status == RPC_E_STALE_CHAIN ||
	    status == RPC_E_DELETED)
		return true;
	if (insisted)
		return false;
	if (status == RPC_E_IO)
		return !position && nr_serving == 1;
	/* What only a copy under construction lacks must not fail a write. */
	return position < nr_serving || status == RPC_E_STALE_SEQUENCE ||
	       status == RPC_E_CHECKSUM;
}

enum chain_outcome chain_relay_outcome(u32 status, bool insisted)
{
	switch (status) {
	case RPC_OK:
		return CHAIN_COMMIT;
	case RPC_E_DELETED:
		return CHAIN_CANCEL;
	case RPC_E_STALE_SEQUENCE:
	case RPC_E_CHECKSUM:
	case RPC_E_CORRUPT:
	case RPC_E_NO_SPACE:
		return insisted ? CHAIN_INSIST : CHAIN_CANCEL;
	default:
		return CHAIN_INSIST;
	}
}

static u64 chain_mix(u64 value)
{
	for (int round = 0; round < 3; round++) {
		value *= 0x9e3779b97f4a7c15ULL;
		value ^= value >> 29;
	}
	return value;
}

u64 chain_stamp(u64 origin, const struct dedup_id *id, u32 admitted)
{
	u64 place = (u64)admitted << 32 | id->slot;

	return chain_mix(chain_mix(chain_mix(origin) + place) + id->sequence);
}

u64 chain_file_stamp(u64 generation, const u64 *words)
{
	u64 hash = generation, any = 0;

	for (u32 i = 0; i < RPC_WORDS; i++) {
		hash = chain_mix(hash) + words[i];
		any |= words[i];
	}
	return any ? chain_mix(hash) | RPC_STAMP_WORDS : generation;
}
