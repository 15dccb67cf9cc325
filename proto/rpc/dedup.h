/* SPDX-License-Identifier: GPL-2.0 */
/* What a server remembers of a client, so that a mutation lands only once. */
#ifndef PROTO_RPC_DEDUP_H
#define PROTO_RPC_DEDUP_H

#include "proto/rpc/wire.h"

struct dedup_id {
	u32 epoch;
	u32 slot; /* below RPC_SLOTS */
	u64 sequence; /* from 1 */
};

/* All zeros for a new client. Sequences carry on from epoch to epoch. */
struct dedup_client {
	u32 epoch;
	u64 sequences[RPC_SLOTS];
};

enum dedup_verdict {
	DEDUP_NEW,
	DEDUP_REPEATED, /* it has been applied: answer success again */
	DEDUP_STALE_EPOCH,
	DEDUP_STALE_SEQUENCE,
};

/* Binding only if nothing else commits between this and dedup_commit(). */
enum dedup_verdict dedup_check(const struct dedup_client *client,
			       const struct dedup_id *id);

/* Never lowers an epoch or a sequence. */
void dedup_commit(struct dedup_client *client, const struct dedup_id *id);

#endif
