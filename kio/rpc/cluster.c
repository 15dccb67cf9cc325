// SPDX-License-Identifier: GPL-2.0
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/nsproxy.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "kio/rpc/peer.h"
#include "proto/kio/args.h"

static_assert(KIO_UUID_SIZE == RPC_UUID_SIZE);
static_assert(KIO_AF_INET == AF_INET && KIO_AF_INET6 == AF_INET6);

struct kio_routes {
	struct rcu_head rcu;
	u32 nr;
	struct kio_route route[] __counted_by(nr);
};

static const char *const kio_count_names[KIO_NR_COUNTS] = {
	[KIO_COUNT_READ_BYTES] = "fastpath_read_bytes",
	[KIO_COUNT_WRITE_BYTES] = "fastpath_write_bytes",
	[KIO_COUNT_RECONNECTS] = "reconnects",
	[KIO_COUNT_RPC_TIMEOUTS] = "rpc_timeouts",
	[KIO_COUNT_CHECKSUM_ERRORS] = "checksum_errors",
	[KIO_COUNT_REQUESTS_EXPIRED] = "requests_expired",
	[KIO_COUNT_PINGS_SENT] = "pings_sent",
	[KIO_COUNT_PEERS_DECLARED_DEAD] = "peers_declared_dead",
	[KIO_COUNT_CONNECTS_FAILED] = "connects_failed",
};

struct kio_cluster *kio_cluster_create(const struct kio_attach *attach)
{
	struct kio_cluster *cluster = kzalloc(sizeof(*cluster), GFP_KERNEL);

	if (!cluster)
		return NULL;
	cluster->counts = alloc_percpu(struct kio_counts);
	if (!cluster->counts) {
		kfree(cluster);
		return NULL;
	}
	cluster->net = get_net(current->nsproxy->net_ns);
	cluster->origin = get_random_u64() ?: 1;
	memcpy(cluster->cluster_uuid, attach->cluster, KIO_UUID_SIZE);
	memcpy(cluster->meta_uuid, attach->meta, KIO_UUID_SIZE);
	cluster->rpc_timeout = msecs_to_jiffies(attach->rpc_timeout_ms);
	cluster->timeout = msecs_to_jiffies(attach->timeout_ms);
	cluster->peer_timeout =
		msecs_to_jiffies(attach->peer_timeout_ms ?:
					 RPC_PEER_TIMEOUT_DEFAULT_MS);
	cluster->checksum = attach->flags & KIO_ATTACH_CHECKSUM;
	cluster->max_pages = U32_MAX;
	atomic_set(&cluster->epoch, 1);
	mutex_init(&cluster->mutex);
	INIT_LIST_HEAD(&cluster->peers);
	kio_upcalls_init(&cluster->upcalls);
	return cluster;
}

void kio_cluster_destroy(struct kio_cluster *cluster)
{
	struct kio_peer *peer, *next;

	list_for_each_entry_safe(peer, next, &cluster->peers, node)
		kio_peer_destroy(peer);
	kvfree(rcu_dereference_protected(cluster->routes, true));
	mutex_destroy(&cluster->mutex);
	put_net(cluster->net);
	free_percpu(cluster->counts);
	kfree(cluster);
}

static void kio_store_addr(const struct kio_store *store,
			   struct sockaddr_storage *addr)
{
	struct sockaddr_in6 *in6 = (struct sockaddr_in6 *)addr;
	struct sockaddr_in *in = (struct sockaddr_in *)addr;

	memset(addr, 0, sizeof(*addr));
	addr->ss_family = store->family;
	if (store->family == AF_INET) {
		in->sin_port = htons(store->port);
		memcpy(&in->sin_addr, store->addr, sizeof(in->sin_addr));
	} else {
		in6->sin6_port = htons(store->port);
		in6->sin6_scope_id = store->scope_id;
		memcpy(&in6->sin6_addr, store->addr, sizeof(in6->sin6_addr));
	}
}

static struct kio_peer *kio_cluster_peer(struct kio_cluster *cluster,
					 const u8 *uuid)
{
	struct kio_peer *peer;

	list_for_each_entry(peer, &cluster->peers, node)
		if (!memcmp(peer->uuid, uuid, KIO_UUID_SIZE))
			return peer;

	if (cluster->nr_peers == LAYOUT_STORES_MAX)
		return ERR_PTR(-E2BIG);
	peer = kio_peer_create(cluster, uuid);
	if (!peer)
		return ERR_PTR(-ENOMEM);
	list_add_tail(&peer->node, &cluster->peers);
	cluster->nr_peers++;
	return peer;
}

static int kio_cluster_find_peers(struct kio_cluster *cluster,
				  const struct kio_store *stores, u32 nr_stores,
				  struct kio_peer **peers)
{
	struct sockaddr_storage addr;

	for (u32 i = 0; i < nr_stores; i++) {
		peers[i] = kio_cluster_peer(cluster, stores[i].uuid);
		if (IS_ERR(peers[i]))
			return PTR_ERR(peers[i]);
		kio_store_addr(&stores[i], &addr);
		kio_peer_set_addr(peers[i], &addr);
		cond_resched();
	}
	return 0;
}

int kio_cluster_set_table(struct kio_cluster *cluster,
			  const struct kio_store *stores, u32 nr_stores,
			  const struct kio_chain *chains, u32 nr_chains)
{
	struct kio_routes *routes;
	struct kio_peer **peers;
	int err;

	err = kio_table_check(stores, nr_stores, chains, nr_chains);
	if (err)
		return err;

	routes = kvzalloc(struct_size(routes, route, nr_chains), GFP_KERNEL);
	peers = kvcalloc(nr_stores, sizeof(*peers), GFP_KERNEL);

	mutex_lock(&cluster->mutex);
	if (!routes || !peers)
		err = -ENOMEM;
	else if (nr_chains < kio_cluster_nr_chains(cluster))
		err = -EINVAL;
	else
		err = kio_cluster_find_peers(cluster, stores, nr_stores, peers);
	if (!err) {
		routes->nr = nr_chains;
		for (u32 i = 0; i < nr_chains; i++) {
			routes->route[i].peer = peers[chains[i].members[0]];
			routes->route[i].version = chains[i].version;
		}
		routes = rcu_replace_pointer(cluster->routes, routes,
					     lockdep_is_held(&cluster->mutex));
	}
	mutex_unlock(&cluster->mutex);

	kvfree(peers);
	if (routes)
		kvfree_rcu(routes, rcu);
	return err;
}

u32 kio_cluster_nr_chains(struct kio_cluster *cluster)
{
	const struct kio_routes *routes;
	u32 nr;

	rcu_read_lock();
	routes = rcu_dereference(cluster->routes);
	nr = routes ? routes->nr : 0;
	rcu_read_unlock();
	return nr;
}

struct kio_route kio_cluster_route(struct kio_cluster *cluster, u32 chain)
{
	struct kio_route route;

	rcu_read_lock();
	route = rcu_dereference(cluster->routes)->route[chain];
	rcu_read_unlock();
	return route;
}

void kio_cluster_counters(struct kio_cluster *cluster,
			  struct kio_counter counters[KIO_NR_COUNTERS])
{
	struct kio_counter *counter = counters;
	struct rio_stats stats = {};
	struct kio_peer *peer;
	int cpu;

	mutex_lock(&cluster->mutex);
	list_for_each_entry(peer, &cluster->peers, node)
		kio_peer_add_stats(peer, &stats);
	mutex_unlock(&cluster->mutex);

	for (int i = 0; i < KIO_NR_COUNTS; i++, counter++) {
		strscpy_pad(counter->name, kio_count_names[i]);
		counter->value = 0;
		for_each_possible_cpu(cpu)
			counter->value +=
				per_cpu_ptr(cluster->counts, cpu)->count[i];
	}
	for (int i = 0; i < RIO_NR_STATS; i++, counter++) {
		strscpy_pad(counter->name, rio_stat_name(i));
		counter->value = stats.count[i];
	}
}
