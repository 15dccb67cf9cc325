/* SPDX-License-Identifier: GPL-2.0 */
/* Which member of its chain a call goes to. Nothing here sleeps or waits. */
#ifndef KIO_RPC_ROUTE_H
#define KIO_RPC_ROUTE_H

#include "kio/rpc/cluster.h"

struct kio_peer;

struct kio_route {
	u32 version;
	u32 nr_members;
	struct kio_server
		*members[KIO_MEMBERS_MAX]; /* serving; the head first */
};

struct kio_routes {
	struct rcu_head rcu;
	u32 nr;
	struct kio_route route[] __counted_by(nr);
};

/* A call's way through its chain, over all its submissions. */
struct kio_target {
	u32 chain;
	bool any_member; /* or else the head */

	/* As of the last choice. The sets have a bit for each member. */
	u32 version;
	u8 nr_members;
	u8 member;
	u8 tried; /* since the last pause */
	u8 failed; /* their copy is bad */
};

/* The best member's connection for this CPU. A new version empties the sets. */
struct kio_peer *kio_route_choose(struct kio_cluster *cluster,
				  struct kio_target *target);

/* The chain has changed since the choice. */
bool kio_route_is_stale(struct kio_cluster *cluster,
			const struct kio_target *target);

bool kio_route_includes(struct kio_cluster *cluster, u32 chain,
			const struct kio_server *server);
struct kio_server *kio_route_head(struct kio_cluster *cluster, u32 chain);

/*
 * Whether a member other than @peer's could take the call and seems alive,
 * leaving out those that have failed, and the set @except.
 */
bool kio_route_has_other(const struct kio_peer *peer,
			 const struct kio_target *target, u8 except);

#endif
