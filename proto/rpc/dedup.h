/* SPDX-License-Identifier: GPL-2.0 */
/* What a server remembers of a client, so that a mutation lands only once. */
#ifndef PROTO_RPC_DEDUP_H
#define PROTO_RPC_DEDUP_H

#include "proto/rpc/wire.h"

/* In place of a chain. No table has room for so many. */
#define DEDUP_FORGOTTEN 0xffffU

struct dedup_id {
	u32 epoch;
	u32 slot; /* below RPC_SLOTS */
	u64 sequence; /* from 1 */
	u16 chain;
};

/* All zeros for a new client. Sequences carry on from epoch to epoch. */
struct dedup_client {
	u32 epoch;
	u64 sequences[RPC_SLOTS];
	u16 chains[RPC_SLOTS]; /* of those sequences */
};

enum dedup_verdict {
	DEDUP_NEW,
	DEDUP_REPEATED, /* it has been applied: answer success again */
	DEDUP_STALE_EPOCH,
	DEDUP_STALE_SEQUENCE,
};

/* Judges the slot alone, whatever the epoch. */
enum dedup_verdict dedup_check_sequence(const struct dedup_client *client,
					const struct dedup_id *id);

/* Binding only if nothing else commits between this and dedup_commit(). */
enum dedup_verdict dedup_check(const struct dedup_client *client,
			       const struct dedup_id *id);

/* Never lowers an epoch or a sequence. */
void dedup_commit(struct dedup_client *client, const struct dedup_id *id);

/*
 * The last mutations on @chain count as new again, since a sync may undo them.
 * Earlier sequences stay stale.
 */
void dedup_forget(struct dedup_client *client, u16 chain);

#endif
