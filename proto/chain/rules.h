/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How the manager may change a chain. place.h decides where copies should be;
 * these rules say what is safe now. Each change needs a new version, which the
 * caller makes stable before anybody hears of it.
 */
#ifndef PROTO_CHAIN_RULES_H
#define PROTO_CHAIN_RULES_H

#include "proto/chain/chain.h"
#include "proto/chain/lease.h"

/* Others are evicted only in favour of a member that has answered this lately. */
#define RULES_FRESH_MS 1000U

/* With no sure member left, one that may have more is awaited this long. */
#define RULES_SUCCESSION_MS 15000U

/* What the manager knows of one member. Reports count for this version only. */
struct member_facts {
	u64 silent_ms; /* since its last answer, or since the election */
	bool heard; /* in this term, as the run that the table has */
	bool leased;
	bool gone; /* wiped or removed: it will not be back */
	bool faulty; /* it has asked to be evicted */
	bool cut_off; /* the member before it cannot reach it */
	bool synced; /* its source says so */
	bool may_join; /* if it is offline */
};

/*
 * The table is taking in a new run of the member at @position, whose store's
 * loss epoch has risen by @losses.
 */
void rules_restart(struct chain *chain, u32 position, u32 losses);

/*
 * Evicts, promotes, readmits and drops members, for a cluster with @replicas.
 * @facts go by position. If a lease stands in the way, it changes nothing, and
 * returns a bit for each serving member that is to go: revoke their leases, grant
 * none of them another, and call again.
 */
u32 rules_review(struct chain *chain, const struct member_facts *facts,
		 u32 replicas);

/* Appends @store as offline, if it is no member and there is room. */
bool rules_add(struct chain *chain, u32 store);

/* Drops the member at @position, if it is offline. */
bool rules_drop(struct chain *chain, u32 position);

void rules_set_leaving(struct chain *chain, u32 position, bool leaving);

#endif
