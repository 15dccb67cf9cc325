/* SPDX-License-Identifier: GPL-2.0 */
/* One mount's view of its cluster: identity, deadlines, chains and peers. */
#ifndef KIO_RPC_CLUSTER_H
#define KIO_RPC_CLUSTER_H

#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/workqueue.h>

#include "kio/upcall.h"
#include "proto/rio/stats.h"
#include "proto/rio/terms.h"

enum kio_count {
	KIO_COUNT_READ_BYTES,
	KIO_COUNT_WRITE_BYTES,
	KIO_COUNT_RECONNECTS,
	KIO_COUNT_RPC_TIMEOUTS,
	KIO_COUNT_CHECKSUM_ERRORS,
	KIO_COUNT_REQUESTS_EXPIRED,
	KIO_COUNT_PINGS_SENT,
	KIO_COUNT_PEERS_DECLARED_DEAD,
	KIO_COUNT_CONNECTS_FAILED,
	KIO_NR_COUNTS,
};

/* The last is the number of connections to a server. */
#define KIO_NR_COUNTERS (KIO_NR_COUNTS + RIO_NR_STATS + RIO_NR_TERMS + 1)

struct kio_counts {
	u64 count[KIO_NR_COUNTS];
};

struct kio_route {
	struct kio_peer *peer;
	u32 version;
};

struct kio_cluster {
	/* Constant. */
	struct net *net;
	u64 origin;
	u8 cluster_uuid[KIO_UUID_SIZE];
	u8 meta_uuid[KIO_UUID_SIZE];
	unsigned long rpc_timeout;
	unsigned long timeout;
	unsigned long peer_timeout;
	bool checksum;
	struct rio_terms terms;
	u32 nr_connections; /* to each server */
	struct kio_counts __percpu *counts;

	atomic_t epoch;
	u32 max_pages; /* in one key, at the latest connect */

	struct mutex mutex; /* changes of the table and of the servers */
	struct kio_routes __rcu *routes;
	struct list_head servers; /* each lives as long as the cluster */
	u32 nr_servers;

	struct kio_upcalls upcalls;
};

/* Short work that I/O waits for. It makes progress under memory reclaim. */
extern struct workqueue_struct *kio_wq;

static inline void kio_count(struct kio_cluster *cluster, enum kio_count count,
			     u64 value)
{
	this_cpu_add(cluster->counts->count[count], value);
}

struct kio_cluster *kio_cluster_create(const struct kio_attach *attach);
/* No I/O may be under way. */
void kio_cluster_destroy(struct kio_cluster *cluster);

/* Checks the contents of both arrays. */
int kio_cluster_set_table(struct kio_cluster *cluster,
			  const struct kio_store *stores, u32 nr_stores,
			  const struct kio_chain *chains, u32 nr_chains);
/* It never falls, so a layout that was valid stays valid. */
u32 kio_cluster_nr_chains(struct kio_cluster *cluster);
/* By the connection that this CPU uses. */
struct kio_route kio_cluster_route(struct kio_cluster *cluster, u32 chain);

void kio_cluster_counters(struct kio_cluster *cluster,
			  struct kio_counter counters[KIO_NR_COUNTERS]);

#endif
