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

/* Without the option: a connection for each CPU, and at most so many. */
#define KIO_CONNECTIONS_AUTO_MAX 4U

struct kio_server {
	struct list_head node;
	struct kio_peer *peers[KIO_CONNECTIONS_MAX];
};

struct kio_routes {
	struct rcu_head rcu;
	u32 nr;
	struct {
		struct kio_server *server;
		u32 version;
	} route[] __counted_by(nr);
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

static u32 kio_default_connections(void)
{
	return min(num_online_cpus(), KIO_CONNECTIONS_AUTO_MAX);
}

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
	cluster->terms = attach->wire_version ? kio_attach_terms(attach) :
						RIO_TERMS_DEFAULT;
	cluster->terms.window = 0;
	cluster->nr_connections = attach->connections ?:
							kio_default_connections();
	cluster->max_pages = U32_MAX;
	atomic_set(&cluster->epoch, 1);
	mutex_init(&cluster->mutex);
	INIT_LIST_HEAD(&cluster->servers);
	kio_upcalls_init(&cluster->upcalls);
	return cluster;
}

static void kio_server_destroy(struct kio_server *server)
{
	for (u32 i = 0; i < KIO_CONNECTIONS_MAX && server->peers[i]; i++)
		kio_peer_destroy(server->peers[i]);
	kfree(server);
}

void kio_cluster_destroy(struct kio_cluster *cluster)
{
	struct kio_server *server, *next;

	list_for_each_entry_safe(server, next, &cluster->servers, node)
		kio_server_destroy(server);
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

static struct kio_server *kio_cluster_server(struct kio_cluster *cluster,
					     const u8 *uuid)
{
	struct kio_server *server;

	list_for_each_entry(server, &cluster->servers, node)
		if (!memcmp(server->peers[0]->uuid, uuid, KIO_UUID_SIZE))
			return server;

	if (cluster->nr_servers == LAYOUT_STORES_MAX)
		return ERR_PTR(-E2BIG);
	server = kzalloc(sizeof(*server), GFP_KERNEL);
	if (!server)
		return ERR_PTR(-ENOMEM);
	for (u32 i = 0; i < cluster->nr_connections; i++) {
		server->peers[i] = kio_peer_create(cluster, uuid, i);
		if (!server->peers[i]) {
			kio_server_destroy(server);
			return ERR_PTR(-ENOMEM);
		}
	}
	list_add_tail(&server->node, &cluster->servers);
	cluster->nr_servers++;
	return server;
}

static int kio_cluster_find_servers(struct kio_cluster *cluster,
				    const struct kio_store *stores,
				    u32 nr_stores, struct kio_server **servers)
{
	struct sockaddr_storage addr;

	for (u32 i = 0; i < nr_stores; i++) {
		servers[i] = kio_cluster_server(cluster, stores[i].uuid);
		if (IS_ERR(servers[i]))
			return PTR_ERR(servers[i]);
		kio_store_addr(&stores[i], &addr);
		for (u32 j = 0; j < cluster->nr_connections; j++)
			kio_peer_set_addr(servers[i]->peers[j], &addr);
		cond_resched();
	}
	return 0;
}

int kio_cluster_set_table(struct kio_cluster *cluster,
			  const struct kio_store *stores, u32 nr_stores,
			  const struct kio_chain *chains, u32 nr_chains)
{
	struct kio_routes *routes;
	struct kio_server **servers;
	int err;

	err = kio_table_check(stores, nr_stores, chains, nr_chains);
	if (err)
		return err;

	routes = kvzalloc(struct_size(routes, route, nr_chains), GFP_KERNEL);
	servers = kvcalloc(nr_stores, sizeof(*servers), GFP_KERNEL);

	mutex_lock(&cluster->mutex);
	if (!routes || !servers)
		err = -ENOMEM;
	else if (nr_chains < kio_cluster_nr_chains(cluster))
		err = -EINVAL;
	else
		err = kio_cluster_find_servers(cluster, stores, nr_stores,
					       servers);
	if (!err) {
		routes->nr = nr_chains;
		for (u32 i = 0; i < nr_chains; i++) {
			routes->route[i].server = servers[chains[i].members[0]];
			routes->route[i].version = chains[i].version;
		}
		routes = rcu_replace_pointer(cluster->routes, routes,
					     lockdep_is_held(&cluster->mutex));
	}
	mutex_unlock(&cluster->mutex);

	kvfree(servers);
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
	u32 connection = raw_smp_processor_id() % cluster->nr_connections;
	const struct kio_routes *routes;
	struct kio_route route;

	rcu_read_lock();
	routes = rcu_dereference(cluster->routes);
	route.peer = routes->route[chain].server->peers[connection];
	route.version = routes->route[chain].version;
	rcu_read_unlock();
	return route;
}

void kio_cluster_counters(struct kio_cluster *cluster,
			  struct kio_counter counters[KIO_NR_COUNTERS])
{
	struct kio_counter *counter = counters;
	struct rio_stats stats = {};
	struct rio_terms terms = {};
	struct kio_server *server;
	int cpu;

	mutex_lock(&cluster->mutex);
	list_for_each_entry(server, &cluster->servers, node)
		for (u32 i = 0; i < cluster->nr_connections; i++)
			kio_peer_add_stats(server->peers[i], &stats, &terms);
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
	for (u32 i = 0; i < RIO_NR_TERMS; i++, counter++)
		strscpy_pad(counter->name,
			    rio_terms_show(&terms, i, &counter->value));
	strscpy_pad(counter->name, "connections");
	counter->value = cluster->nr_connections;
}
