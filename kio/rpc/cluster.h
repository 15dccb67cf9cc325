/* SPDX-License-Identifier: GPL-2.0 */
/* One mount's view of its cluster: identity, deadlines, chains and servers. */
#ifndef KIO_RPC_CLUSTER_H
#define KIO_RPC_CLUSTER_H

#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/rhashtable-types.h>
#include <linux/workqueue.h>

#include "kio/rpc/keys.h"
#include "kio/rpc/slots.h"
#include "kio/upcall.h"
#include "proto/kio/hedge.h"
#include "proto/kio/state.h"
#include "proto/rio/fabric.h"
#include "proto/rio/stats.h"
#include "proto/rio/terms.h"

/* How often deadlines are looked at, and reads that may need a hedge. */
#define KIO_TICK (HZ / 10)
#define KIO_HEDGE_TICK (HZ / 50)

/* After so long without an answer, the table may be out of date. */
#define KIO_PATIENCE (KIO_PATIENCE_MS * HZ / 1000)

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
	KIO_COUNT_FAILOVERS,
	KIO_COUNT_HEDGES_SENT,
	KIO_COUNT_HEDGES_WON,
	KIO_COUNT_REPAIRS_ASKED,
	KIO_COUNT_TABLES_ASKED,
	KIO_COUNT_PROOFS_FAILED,
	KIO_COUNT_IDLE_CLOSES,
	KIO_COUNT_CONNECTIONS_OPEN,
	KIO_NR_COUNTS,
};

/* The last is the number of connections to a server. */
#define KIO_NR_COUNTERS (KIO_NR_COUNTS + RIO_NR_STATS + RIO_NR_TERMS + 2)

struct kio_counts {
	u64 count[KIO_NR_COUNTS];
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
	unsigned long idle_timeout; /* or 0 */
	bool checksum;
	bool hedge;
	bool local;
	bool local_append;
	struct rio_terms terms;
	struct rio_fabric fabric;
	u32 nr_connections; /* to each server */
	struct kio_counts __percpu *counts;

	atomic_t epoch;
	u32 max_pages; /* in one key, at the latest connect */

	struct mutex mutex; /* changes of the table and of the servers */
	struct kio_routes __rcu *routes;
	bool replicated; /* some chain has more than one member */
	struct list_head servers; /* each lives as long as the cluster */
	struct rhashtable servers_by_uuid;
	u32 nr_servers;
	u64 nr_tables;

	struct kio_keyring keys;
	struct kio_upcalls upcalls;
	unsigned long table_asked_at;

	spinlock_t pause_lock; /* bottom halves off */
	struct list_head paused; /* I/Os that wait to be sent again */

	atomic_t nr_errands;
	unsigned long closed_at; /* abandons the errands */

	/* Bottom halves off. The delays are read without it. */
	spinlock_t hedge_lock;
	struct hedge_policy hedge_policy;
	u32 hedge_delays[HEDGE_CLASSES]; /* in jiffies; 0 while unknown */

	struct kio_slots slots;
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

/* Closes the connections that the new keys do not cover. */
int kio_cluster_set_keys(struct kio_cluster *cluster,
			 const struct kio_keys *keys);

void kio_cluster_counters(struct kio_cluster *cluster,
			  struct kio_counter counters[KIO_NR_COUNTERS]);

/* What a struct kio_table points to. */
struct kio_table_copy {
	u32 nr_stores;
	u32 nr_chains;
	u32 nr_paths;
	struct kio_store *stores;
	struct kio_chain *chains;
	struct kio_path *paths;
};

/* table.c. Setting one checks the contents of its arrays. */
int kio_servers_init(struct kio_cluster *cluster);
void kio_servers_destroy(struct kio_cluster *cluster);
int kio_cluster_set_table(struct kio_cluster *cluster,
			  const struct kio_table_copy *table);
/* It never falls, so a layout that was valid stays valid. */
u32 kio_cluster_nr_chains(struct kio_cluster *cluster);
/* Asks the daemon, unless somebody has within @interval. Does not sleep. */
void kio_cluster_want_table(struct kio_cluster *cluster,
			    unsigned long interval);

#endif
