/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What an elected manager knows and decides, for one term. It does no I/O and
 * reads no clock. steward.c takes in answers and tables; draft.c decides.
 */
#ifndef USER_MANAGER_STEWARD_H
#define USER_MANAGER_STEWARD_H

#include "proto/chain/rules.h"
#include "proto/rpc/cluster.h"
#include "proto/rpc/rpc.h"
#include "user/chains/stores.h"
#include "user/util/vector.h"

/* What is known of one store's server. */
struct view {
	struct lessor lessor;
	bool heard; /* in this term, and since our own last pause */
	u64 quiet_since;
	u64 excused_ms; /* of its silence, while nobody else answered either */
	bool said_silent;
	bool said_twin;
	enum chain_state standing; /* as last logged */

	/* From its last answer */
	u64 incarnation;
	u32 loss_epoch;
	u64 table_version;
	bool full;
	u32 nr_reports;
	struct rpc_report reports[RPC_REPORTS_MAX];

	u64 slice_version; /* of the table that last changed its slice */
	bool slice_is_ready; /* we have met all its partners */
	bool slice_refused;
	u64 slice_taken_at; /* or when it last lacked none */

	bool revoke; /* its lease stands in the way */
	bool withheld; /* a draft takes it out of service */
	bool barred; /* a chain waits for it, and cannot reach it */
	bool blamed; /* a chain cannot work with it */

	u32 failures; /* evictions of this run, with no long rest between */
	u64 first_failed_at;
	u64 join_after;
};

/* Who has answered at an address where we expected nobody, or somebody else. */
struct sighting {
	struct addr addr;
	u8 uuid[RPC_UUID_SIZE];
	u64 table_version;
	u64 at;
};

struct steward_policy {
	u64 resync_rate;
	u32 replace_after_ms;
	const struct addr *listed; /* in the config */
	u32 nr_listed;
};

struct steward {
	const struct steward_policy *policy;
	struct chain_table *table; /* stable */
	struct view *views; /* by store */
	DECLARE_VECTOR(struct sighting) sightings;
	u64 term_ends;
	u64 ticked_at;
	u64 calm_until; /* nothing is decided until then, unless all answer */
	bool mustered; /* the term's first calm is over */
	bool drafting;
	bool outdated; /* a server has a newer table */
	bool idle; /* the last look found nothing to do, or to wait for */
};

/* Takes @table, also on failure. @policy has to last, and may change. */
struct steward *steward_create(const struct steward_policy *policy,
			       struct chain_table *table, u64 now);
void steward_destroy(struct steward *steward);

/* Once per heartbeat. A longer gap is our own pause, and nobody's silence. */
void steward_tick(struct steward *steward, u64 now);

/* Fills all but the header, and counts the lease as granted. */
void steward_heartbeat(struct steward *steward, u32 store, u64 now,
		       struct rpc_heartbeat *heartbeat);

/*
 * @answer is to @heartbeat, the last one for @store. Returns whether it may call
 * for a change.
 */
bool steward_hear(struct steward *steward, u32 store, u64 now,
		  const struct rpc_heartbeat *heartbeat,
		  const struct rpc_heartbeat_response *answer);

void steward_sight(struct steward *steward, const struct sighting *sighting);

bool steward_owes_slice(const struct steward *steward, u32 store);

/* Its server has answered a slice with @status. */
void steward_slice_answered(struct steward *steward, u32 store, u64 version,
			    u32 status, u64 now);

/*
 * Returns the next table, for the caller to store and free; or NULL. There is no
 * other until steward_end_draft().
 */
struct chain_table *steward_draft(struct steward *steward, u64 now);

/* Takes @table, which is stable and newer. */
void steward_adopt(struct steward *steward, struct chain_table *table, u64 now);

/* The draft has been adopted, or can no longer be stored. */
void steward_end_draft(struct steward *steward);

static inline u64 view_silent_ms(const struct view *view, u64 now)
{
	return now - view->quiet_since;
}

/* The silence that counts against it. */
static inline u64 view_absent_ms(const struct view *view, u64 now)
{
	u64 silent = view_silent_ms(view, now);

	if (silent <= RULES_FRESH_MS)
		return silent;
	return silent - min_t(u64, view->excused_ms, silent - RULES_FRESH_MS);
}

static inline bool view_is_fresh(const struct view *view, u64 now)
{
	return view->heard && view_silent_ms(view, now) < RULES_FRESH_MS;
}

#endif
