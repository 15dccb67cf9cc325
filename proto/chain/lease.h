/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Read leases. A lease promises a server that no chain loses it as a serving
 * member without its knowing.
 *
 * Each answer to a heartbeat carries the server's clock, and a later heartbeat
 * grants a lease that counts from that reading. So no delay can lengthen it,
 * and clocks need not agree: one may run up to half as fast again as another.
 *
 * Times are milliseconds from 1, on clocks that go on through a suspend.
 */
#ifndef PROTO_CHAIN_LEASE_H
#define PROTO_CHAIN_LEASE_H

#include "proto/base.h"

#define LEASE_HEARTBEAT_MS 250U
#define LEASE_MS 2000U
#define LEASE_EVICTION_MS 3000U

/* A candidate takes over when the manager's record has not changed this long. */
#define LEASE_FAILOVER_MS 10000U
/* So a manager grants only this long from the start of its last renewal. */
#define LEASE_TERM_MS (LEASE_FAILOVER_MS * 2 / 3)

/* The server's side. Starts zeroed. */
struct lease {
	u64 ends_at;
	u64 revoked_at;
};

/* The server has the table that the heartbeat asks for. */
static inline void lease_take(struct lease *lease, u64 now, u64 stamp)
{
	if (stamp > lease->revoked_at && stamp <= now)
		lease->ends_at = max_t(u64, lease->ends_at, stamp + LEASE_MS);
}

/* Also voids the grants that are still on their way. */
static inline void lease_give_up(struct lease *lease, u64 now)
{
	*lease = (struct lease){ .revoked_at = now };
}

static inline bool lease_is_valid(const struct lease *lease, u64 now)
{
	return now < lease->ends_at;
}

/* The manager's side, for one server. */
struct lessor {
	u64 stamp; /* in the last answer, or 0 */
	u64 heard_at;
	u64 ends_at; /* no lease outlasts this */
};

/* At the election: the last manager's grants may still count. */
static inline void lessor_init(struct lessor *lessor, u64 now)
{
	*lessor = (struct lessor){
		.heard_at = now,
		.ends_at = now + LEASE_EVICTION_MS,
	};
}

/* Returns the stamp for a heartbeat. Only within the manager's term. */
static inline u64 lessor_grant(struct lessor *lessor)
{
	if (lessor->stamp)
		lessor->ends_at = max_t(u64, lessor->ends_at,
					lessor->heard_at + LEASE_EVICTION_MS);
	return lessor->stamp;
}

/*
 * @revoked: it answers a heartbeat that revoked the lease, and none that was
 * sent since has granted one.
 */
static inline void lessor_heard(struct lessor *lessor, u64 now, u64 stamp,
				bool revoked)
{
	lessor->stamp = stamp;
	lessor->heard_at = now;
	if (revoked)
		lessor->ends_at = now;
}

static inline bool lessor_is_leased(const struct lessor *lessor, u64 now)
{
	return now < lessor->ends_at;
}

#endif
