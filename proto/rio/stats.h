/* SPDX-License-Identifier: GPL-2.0 */
/* A connection's counters. Their names are keys of `riofs stats --json`. */
#ifndef PROTO_RIO_STATS_H
#define PROTO_RIO_STATS_H

#include "proto/base.h"

enum rio_stat {
	RIO_STAT_IMMEDIATES_SENT,
	RIO_STAT_IMMEDIATES_RECEIVED,
	RIO_STAT_IMMEDIATES_DISCARDED,
	RIO_STAT_NOOPS_SENT,
	RIO_STAT_NOOPS_RECEIVED,
	RIO_STAT_READ_REQS_SENT,
	RIO_STAT_READ_REQS_RECEIVED,
	RIO_STAT_READ_REQS_DISCARDED,
	RIO_STAT_READ_ACKS_SENT,
	RIO_STAT_READ_ACKS_RECEIVED,
	RIO_STAT_READ_ACKS_OUT_OF_ORDER,
	RIO_STAT_BATCHES_SENT,
	RIO_STAT_BATCHES_RECEIVED,
	RIO_STAT_MEDIUMS_SENT,
	RIO_STAT_MEDIUMS_RECEIVED,
	RIO_STAT_LOANS_SENT,
	RIO_STAT_LOANS_RECEIVED,
	RIO_STAT_REPLIES_SENT,
	RIO_STAT_REPLIES_RECEIVED,
	RIO_STAT_RETURNS_SENT,
	RIO_STAT_RETURNS_RECEIVED,
	RIO_STAT_BUSY_SENT,
	RIO_STAT_BUSY_RECEIVED,
	RIO_STAT_GRANTS_SENT,
	RIO_STAT_GRANTS_RECEIVED,
	RIO_STAT_PROBES_SENT,
	RIO_STAT_PROBES_RECEIVED,
	RIO_STAT_ECHOES_SENT,
	RIO_STAT_ECHOES_RECEIVED,
	RIO_STAT_STALE_REPLIES,
	RIO_STAT_FRAMES_REFUSED,
	/* The rest is counted by the host, not by rio_flow. */
	RIO_STAT_SENDS_QUEUED,
	RIO_STAT_SENDS_COPIED,
	RIO_STAT_RECEIVES_FAILED,
	RIO_STAT_LOCAL_INVALIDATIONS,
	RIO_STAT_REMOTE_INVALIDATIONS,
	RIO_STAT_SLOT_WAITS,
	RIO_STAT_WORK_REQUESTS,
	RIO_STAT_LOCAL_LINKS,
	RIO_STAT_LOCAL_BYTES,
	/* And these by the channel. */
	RIO_STAT_PATHS_JOINED,
	RIO_STAT_PATHS_LOST,
	RIO_STAT_MESSAGES_MOVED,
	RIO_STAT_DUPLICATES_DROPPED,
	RIO_STAT_EARLY_ARRIVALS,
	RIO_NR_STATS,
};

struct rio_stats {
	u64 count[RIO_NR_STATS];
};

static inline const char *rio_stat_name(enum rio_stat stat)
{
	static const char *const names[RIO_NR_STATS] = {
		[RIO_STAT_IMMEDIATES_SENT] = "immediates_sent",
		[RIO_STAT_IMMEDIATES_RECEIVED] = "immediates_received",
		[RIO_STAT_IMMEDIATES_DISCARDED] = "immediates_discarded",
		[RIO_STAT_NOOPS_SENT] = "noops_sent",
		[RIO_STAT_NOOPS_RECEIVED] = "noops_received",
		[RIO_STAT_READ_REQS_SENT] = "read_reqs_sent",
		[RIO_STAT_READ_REQS_RECEIVED] = "read_reqs_received",
		[RIO_STAT_READ_REQS_DISCARDED] = "read_reqs_discarded",
		[RIO_STAT_READ_ACKS_SENT] = "read_acks_sent",
		[RIO_STAT_READ_ACKS_RECEIVED] = "read_acks_received",
		[RIO_STAT_READ_ACKS_OUT_OF_ORDER] = "read_acks_out_of_order",
		[RIO_STAT_BATCHES_SENT] = "batches_sent",
		[RIO_STAT_BATCHES_RECEIVED] = "batches_received",
		[RIO_STAT_MEDIUMS_SENT] = "mediums_sent",
		[RIO_STAT_MEDIUMS_RECEIVED] = "mediums_received",
		[RIO_STAT_LOANS_SENT] = "loans_sent",
		[RIO_STAT_LOANS_RECEIVED] = "loans_received",
		[RIO_STAT_REPLIES_SENT] = "replies_sent",
		[RIO_STAT_REPLIES_RECEIVED] = "replies_received",
		[RIO_STAT_RETURNS_SENT] = "returns_sent",
		[RIO_STAT_RETURNS_RECEIVED] = "returns_received",
		[RIO_STAT_BUSY_SENT] = "busy_sent",
		[RIO_STAT_BUSY_RECEIVED] = "busy_received",
		[RIO_STAT_GRANTS_SENT] = "grants_sent",
		[RIO_STAT_GRANTS_RECEIVED] = "grants_received",
		[RIO_STAT_PROBES_SENT] = "probes_sent",
		[RIO_STAT_PROBES_RECEIVED] = "probes_received",
		[RIO_STAT_ECHOES_SENT] = "echoes_sent",
		[RIO_STAT_ECHOES_RECEIVED] = "echoes_received",
		[RIO_STAT_STALE_REPLIES] = "stale_replies",
		[RIO_STAT_FRAMES_REFUSED] = "frames_refused",
		[RIO_STAT_SENDS_QUEUED] = "sends_queued",
		[RIO_STAT_SENDS_COPIED] = "sends_copied",
		[RIO_STAT_RECEIVES_FAILED] = "receives_failed",
		[RIO_STAT_LOCAL_INVALIDATIONS] = "local_invalidations",
		[RIO_STAT_REMOTE_INVALIDATIONS] = "remote_invalidations",
		[RIO_STAT_SLOT_WAITS] = "slot_waits",
		[RIO_STAT_WORK_REQUESTS] = "work_requests",
		[RIO_STAT_LOCAL_LINKS] = "local_links",
		[RIO_STAT_LOCAL_BYTES] = "local_bytes",
		[RIO_STAT_PATHS_JOINED] = "paths_joined",
		[RIO_STAT_PATHS_LOST] = "paths_lost",
		[RIO_STAT_MESSAGES_MOVED] = "messages_moved",
		[RIO_STAT_DUPLICATES_DROPPED] = "duplicates_dropped",
		[RIO_STAT_EARLY_ARRIVALS] = "early_arrivals",
	};

	return names[stat];
}

static inline void rio_stats_add(struct rio_stats *sum,
				 const struct rio_stats *stats)
{
	for (int i = 0; i < RIO_NR_STATS; i++)
		sum->count[i] += stats->count[i];
}

#endif
