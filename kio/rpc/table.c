// SPDX-License-Identifier: GPL-2.0
/*
 * Taking a new table from the daemon.
 *
 * A server is known by its store's uuid. Calls point to it without a reference,
 * so one that leaves the table is kept, and only loses its address.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/rhashtable.h>
#include <linux/slab.h>

#include "kio/rpc/io.h"
#include "proto/kio/args.h"

static_assert(KIO_UUID_SIZE == RPC_UUID_SIZE);
static_assert(KIO_AF_INET == AF_INET && KIO_AF_INET6 == AF_INET6);

static const struct rhashtable_params kio_server_params = {
	.key_len = KIO_UUID_SIZE,
	.key_offset = offsetof(struct kio_server, uuid),
	.head_offset = offsetof(struct kio_server, hash),
};

int kio_servers_init(struct kio_cluster *cluster)
{
	INIT_LIST_HEAD(&cluster->servers);
	return rhashtable_init(&cluster->servers_by_uuid, &kio_server_params);
}

void kio_servers_destroy(struct kio_cluster *cluster)
{
	struct kio_server *server, *next;

	rhashtable_destroy(&cluster->servers_by_uuid);
	list_for_each_entry_safe(server, next, &cluster->servers, node) {
		for (u32 i = 0; i < server->nr_peers; i++)
			kio_peer_destroy(&server->peers[i]);
		kfree(rcu_dereference_protected(server->ways, true));
		kfree(server);
	}
	kvfree(rcu_dereference_protected(cluster->routes, true));
}

static struct kio_server *kio_server_find_or_add(struct kio_cluster *cluster,
						 const u8 *uuid)
{
	struct kio_server *server;
	int err;

	server = rhashtable_lookup_fast(&cluster->servers_by_uuid, uuid,
					kio_server_params);
	if (server)
		return server;

	if (cluster->nr_servers == KIO_STORES_SEEN_MAX) {
		pr_warn_ratelimited(
			"a mount has seen %u stores come and go; mount again\n",
			KIO_STORES_SEEN_MAX);
		return ERR_PTR(-E2BIG);
	}
	server = kzalloc(struct_size(server, peers, cluster->nr_connections),
			 GFP_KERNEL);
	if (!server)
		return ERR_PTR(-ENOMEM);
	memcpy(server->uuid, uuid, KIO_UUID_SIZE);
	kio_share_init(&server->share);
	server->nr_peers = cluster->nr_connections;
	for (u32 i = 0; i < server->nr_peers; i++)
		kio_peer_init(&server->peers[i], cluster, server);

	err = rhashtable_insert_fast(&cluster->servers_by_uuid, &server->hash,
				     kio_server_params);
	if (err) {
		kfree(server);
		return ERR_PTR(err);
	}
	list_add_tail(&server->node, &cluster->servers);
	cluster->nr_servers++;
	return server;
}

/* @addr is zeros. */
static void kio_addr_set(union rio_addr *addr, const struct kio_address *from)
{
	addr->sa.sa_family = from->family;
	if (from->family == AF_INET) {
		addr->in.sin_port = htons(from->port);
		memcpy(&addr->in.sin_addr, from->ip, sizeof(addr->in.sin_addr));
	} else if (from->family == AF_INET6) {
		addr->in6.sin6_port = htons(from->port);
		addr->in6.sin6_scope_id = from->scope_id;
		memcpy(&addr->in6.sin6_addr, from->ip,
		       sizeof(addr->in6.sin6_addr));
	}
}

/* Without memory, it is reached by its one address until the next table. */
static void kio_server_set_ways(struct kio_cluster *cluster,
				struct kio_server *server,
				const struct kio_path *paths, u32 nr)
{
	struct kio_ways *ways = NULL;

	static_assert(KIO_PATHS_MAX <= RIO_PATHS_MAX);
	if (nr)
		ways = kzalloc(struct_size(ways, routes, nr), GFP_KERNEL);
	if (ways)
		ways->nr = nr;
	for (u32 i = 0; ways && i < nr; i++) {
		kio_addr_set(&ways->routes[i].local, &paths[i].local);
		kio_addr_set(&ways->routes[i].remote, &paths[i].remote);
	}
	ways = rcu_replace_pointer(server->ways, ways,
				   lockdep_is_held(&cluster->mutex));
	if (ways)
		kfree_rcu(ways, rcu);
}

/* Without @store, it has no address. */
static void kio_server_place(struct kio_server *server,
			     const struct kio_store *store)
{
	union rio_addr addr;

	memset(&addr, 0, sizeof(addr));
	if (store)
		kio_addr_set(&addr, &store->address);
	for (u32 i = 0; i < server->nr_peers; i++)
		kio_peer_set_addr(&server->peers[i], &addr);
}

static void kio_servers_place(struct kio_cluster *cluster,
			      const struct kio_table_copy *table,
			      struct kio_server **servers)
{
	u64 number = ++cluster->nr_tables;
	struct kio_server *server;
	u32 end = 0;

	for (u32 i = 0; i < table->nr_stores; i++) {
		u32 first = end;

		while (end < table->nr_paths && table->paths[end].store == i)
			end++;
		if (!table->stores[i].address.family ||
		    servers[i]->placed_by == number)
			continue;
		servers[i]->placed_by = number;
		kio_server_set_ways(cluster, servers[i], table->paths + first,
				    end - first);
		kio_server_place(servers[i], &table->stores[i]);
	}
	list_for_each_entry(server, &cluster->servers, node)
		if (server->placed_by != number)
			kio_server_place(server, NULL);
}

/* Returns whether some chain has several members. */
static bool kio_routes_fill(struct kio_routes *routes,
			    const struct kio_chain *chains,
			    struct kio_server **servers)
{
	bool replicated = false;

	for (u32 i = 0; i < routes->nr; i++) {
		struct kio_route *route = &routes->route[i];

		route->version = chains[i].version;
		route->nr_members = chains[i].nr_members;
		for (u32 j = 0; j < route->nr_members; j++)
			route->members[j] = servers[chains[i].members[j]];
		replicated |= route->nr_members > 1;
	}
	return replicated;
}

static int kio_servers_find(struct kio_cluster *cluster,
			    const struct kio_store *stores, u32 nr_stores,
			    struct kio_server **servers)
{
	for (u32 i = 0; i < nr_stores; i++) {
		servers[i] = kio_server_find_or_add(cluster, stores[i].uuid);
		if (IS_ERR(servers[i]))
			return PTR_ERR(servers[i]);
		cond_resched();
	}
	return 0;
}

/* Whatever is under way or waits finds out for itself if it has to move. */
static void kio_cluster_reroute(struct kio_cluster *cluster)
{
	struct kio_server *server;

	list_for_each_entry(server, &cluster->servers, node)
		for (u32 i = 0; i < server->nr_peers; i++)
			kio_peer_hurry(&server->peers[i]);
	kio_slots_hurry(&cluster->slots);
	kio_io_wake_stale(cluster);
}

int kio_cluster_set_table(struct kio_cluster *cluster,
			  const struct kio_table_copy *table)
{
	u32 nr_stores = table->nr_stores, nr_chains = table->nr_chains;
	struct kio_routes *routes;
	struct kio_server **servers;
	int err;

	err = kio_table_check(table->stores, nr_stores, table->chains, nr_chains) ?:
		      kio_paths_check(table->paths, table->nr_paths, nr_stores);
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
		err = kio_servers_find(cluster, table->stores, nr_stores,
				       servers);
	if (!err) {
		routes->nr = nr_chains;
		WRITE_ONCE(cluster->replicated,
			   kio_routes_fill(routes, table->chains, servers));
		kio_servers_place(cluster, table, servers);
		routes = rcu_replace_pointer(cluster->routes, routes,
					     lockdep_is_held(&cluster->mutex));
		kio_cluster_reroute(cluster);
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

	guard(rcu)();
	routes = rcu_dereference(cluster->routes);
	return routes ? routes->nr : 0;
}

void kio_cluster_want_table(struct kio_cluster *cluster, unsigned long interval)
{
	unsigned long asked_at = READ_ONCE(cluster->table_asked_at);
	unsigned long now = jiffies;

	if (now - asked_at < interval ||
	    !try_cmpxchg(&cluster->table_asked_at, &asked_at, now))
		return;
	kio_count(cluster, KIO_COUNT_TABLES_ASKED, 1);
	kio_upcall_hint(&cluster->upcalls, KIO_UPCALL_REFRESH_TABLE, 0);
}
