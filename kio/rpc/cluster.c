// SPDX-License-Identifier: GPL-2.0
#include <linux/nsproxy.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "kio/rpc/errand.h"
#include "proto/kio/args.h"

/* Without the option: a connection for each CPU, and at most so many. */
#define KIO_CONNECTIONS_AUTO_MAX 4U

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
	[KIO_COUNT_FAILOVERS] = "failovers",
	[KIO_COUNT_HEDGES_SENT] = "hedges_sent",
	[KIO_COUNT_HEDGES_WON] = "hedges_won",
	[KIO_COUNT_REPAIRS_ASKED] = "repairs_asked",
	[KIO_COUNT_TABLES_ASKED] = "tables_asked",
	[KIO_COUNT_PROOFS_FAILED] = "proofs_failed",
	[KIO_COUNT_IDLE_CLOSES] = "idle_closes",
	[KIO_COUNT_CONNECTIONS_OPEN] = "connections_open",
};

static u32 kio_default_connections(void)
{
	return min(num_online_cpus(), KIO_CONNECTIONS_AUTO_MAX);
}

struct kio_cluster *kio_cluster_create(const struct kio_attach *attach)
{
	struct kio_cluster *cluster = kvzalloc(sizeof(*cluster), GFP_KERNEL);

	if (!cluster)
		return NULL;
	cluster->counts = alloc_percpu(struct kio_counts);
	if (!cluster->counts || kio_servers_init(cluster)) {
		free_percpu(cluster->counts);
		kvfree(cluster);
		return NULL;
	}
	cluster->net = get_net(current->nsproxy->net_ns);
	cluster->origin = attach->origin;
	memcpy(cluster->cluster_uuid, attach->cluster, KIO_UUID_SIZE);
	memcpy(cluster->meta_uuid, attach->meta, KIO_UUID_SIZE);
	cluster->rpc_timeout = msecs_to_jiffies(attach->rpc_timeout_ms);
	cluster->timeout = msecs_to_jiffies(attach->timeout_ms);
	cluster->peer_timeout =
		msecs_to_jiffies(attach->peer_timeout_ms ?:
					 RPC_PEER_TIMEOUT_DEFAULT_MS);
	cluster->idle_timeout = msecs_to_jiffies(attach->idle_timeout_ms);
	cluster->hedge = attach->flags & KIO_ATTACH_HEDGE;
	cluster->local = attach->flags & KIO_ATTACH_LOCAL;
	cluster->local_append = attach->flags & KIO_ATTACH_LOCAL_APPEND;
	cluster->checksum = attach->flags & KIO_ATTACH_CHECKSUM;
	cluster->terms = attach->wire_version ? kio_attach_terms(attach) :
						RIO_TERMS_DEFAULT;
	cluster->terms.window = 0;
	cluster->fabric = kio_attach_fabric(attach);
	cluster->nr_connections = attach->connections ?:
							kio_default_connections();
	cluster->max_pages = U32_MAX;
	atomic_set(&cluster->epoch, 1);
	mutex_init(&cluster->mutex);
	spin_lock_init(&cluster->pause_lock);
	INIT_LIST_HEAD(&cluster->paused);
	spin_lock_init(&cluster->hedge_lock);
	kio_keyring_init(&cluster->keys);
	kio_slots_init(&cluster->slots);
	kio_upcalls_init(&cluster->upcalls);
	return cluster;
}

void kio_cluster_destroy(struct kio_cluster *cluster)
{
	kio_errands_stop(cluster);
	kio_slots_destroy(&cluster->slots);
	kio_servers_destroy(cluster);
	kio_keyring_destroy(&cluster->keys);
	mutex_destroy(&cluster->mutex);
	put_net(cluster->net);
	free_percpu(cluster->counts);
	kvfree(cluster);
}

int kio_cluster_set_keys(struct kio_cluster *cluster,
			 const struct kio_keys *keys)
{
	int err = kio_keyring_set(&cluster->keys, keys);
	struct kio_server *server;

	if (err)
		return err;
	mutex_lock(&cluster->mutex);
	list_for_each_entry(server, &cluster->servers, node)
		for (u32 i = 0; i < server->nr_peers; i++)
			kio_greet_check_key(&server->peers[i]);
	mutex_unlock(&cluster->mutex);
	return 0;
}

void kio_cluster_counters(struct kio_cluster *cluster,
			  struct kio_counter counters[KIO_NR_COUNTERS])
{
	struct kio_counter *counter = counters;
	struct rio_stats stats = {};
	struct rio_terms terms = {};
	struct kio_server *server;
	u32 nr_paths = 0;
	int cpu;

	mutex_lock(&cluster->mutex);
	list_for_each_entry(server, &cluster->servers, node)
		for (u32 i = 0; i < server->nr_peers; i++)
			nr_paths += kio_peer_add_stats(&server->peers[i],
						       &stats, &terms);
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
	counter++;
	strscpy_pad(counter->name, "paths_open");
	counter->value = nr_paths;
}
