// SPDX-License-Identifier: GPL-2.0
/* The state of other peers is read without their locks: it is only advice. */
#include <linux/random.h>

#include "kio/rpc/peer.h"

static_assert(BITS_PER_TYPE(u8) >= KIO_MEMBERS_MAX);

/* The best first. */
enum kio_rank {
	KIO_RANK_SOUND,
	KIO_RANK_SLOW,
	KIO_RANK_TRIED,
	KIO_RANK_SILENT,
	KIO_RANK_DOWN,
	KIO_RANK_FAILED,
};

static const struct kio_route *kio_route_of(struct kio_cluster *cluster,
					    u32 chain)
{
	return &rcu_dereference(cluster->routes)->route[chain];
}

static enum kio_rank kio_peer_rank(struct kio_peer *peer, bool tried)
{
	u64 slow_until = READ_ONCE(peer->server->slow_until);

	if (READ_ONCE(peer->down)) {
		kio_peer_want(peer);
		return KIO_RANK_DOWN;
	}
	if (READ_ONCE(peer->silent))
		return KIO_RANK_SILENT;
	if (tried)
		return KIO_RANK_TRIED;
	if (time_before64(get_jiffies_64(), slow_until))
		return KIO_RANK_SLOW;
	return KIO_RANK_SOUND;
}

static u32 kio_server_load(const struct kio_server *server)
{
	u32 load = 0;

	for (u32 i = 0; i < server->nr_peers; i++)
		load += READ_ONCE(server->peers[i].nr_calls);
	return load;
}

/* By rank, then by load, then by lot. */
static u32 kio_route_best(const struct kio_route *route,
			  const struct kio_target *target, u32 connection)
{
	u64 least = U64_MAX;
	u32 best = 0;

	for (u32 i = 0; i < route->nr_members; i++) {
		struct kio_server *server = route->members[i];
		u64 cost = KIO_RANK_FAILED;

		if (!(target->failed & BIT(i)))
			cost = kio_peer_rank(&server->peers[connection],
					     target->tried & BIT(i));
		cost = cost << 48 | (u64)kio_server_load(server) << 16 |
		       get_random_u16();
		if (cost < least) {
			least = cost;
			best = i;
		}
	}
	return best;
}

struct kio_peer *kio_route_choose(struct kio_cluster *cluster,
				  struct kio_target *target)
{
	u32 connection = raw_smp_processor_id() % cluster->nr_connections;
	const struct kio_route *route;

	guard(rcu)();
	route = kio_route_of(cluster, target->chain);
	if (target->version != route->version) {
		target->version = route->version;
		target->tried = 0;
		target->failed = 0;
	}
	target->nr_members = route->nr_members;
	target->member = 0;
	if (target->any_member && route->nr_members > 1)
		target->member = kio_route_best(route, target, connection);
	return &route->members[target->member]->peers[connection];
}

bool kio_route_is_stale(struct kio_cluster *cluster,
			const struct kio_target *target)
{
	guard(rcu)();
	return kio_route_of(cluster, target->chain)->version != target->version;
}

bool kio_route_includes(struct kio_cluster *cluster, u32 chain,
			const struct kio_server *server)
{
	const struct kio_route *route;

	guard(rcu)();
	route = kio_route_of(cluster, chain);
	for (u32 i = 0; i < route->nr_members; i++)
		if (route->members[i] == server)
			return true;
	return false;
}

struct kio_server *kio_route_head(struct kio_cluster *cluster, u32 chain)
{
	guard(rcu)();
	return kio_route_of(cluster, chain)->members[0];
}

bool kio_route_has_other(const struct kio_peer *peer,
			 const struct kio_target *target, u8 except)
{
	u32 connection = peer - peer->server->peers;
	const struct kio_route *route;

	if (!target->any_member)
		return false;

	guard(rcu)();
	route = kio_route_of(peer->cluster, target->chain);
	except = route->version == target->version ? except | target->failed :
						     0;
	for (u32 i = 0; i < route->nr_members; i++) {
		struct kio_peer *other = &route->members[i]->peers[connection];

		if (other != peer && !(except & BIT(i)) &&
		    kio_peer_rank(other, false) <= KIO_RANK_SLOW)
			return true;
	}
	return false;
}
