/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Strict mode's record of what a link has mapped, registered and posted. It
 * learns only from the verbs and their completions, and trusts no pool.
 */
#ifndef RDMA_CORE_LEDGER_H
#define RDMA_CORE_LEDGER_H

#include <linux/hashtable.h>

#include "rdma_core/strict.h"

#define RCORE_LEDGER_BITS 9
/* A key must differ from this many that its region had before. */
#define RCORE_KEY_HISTORY 128U

#define RCORE_ACCESS_REMOTE (IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE)

#define rcore_violated(condition, rule) \
	WARN_ONCE(condition, KBUILD_MODNAME ": strict: " rule "\n")

/* The latest work request that used something. Number 0 is none. */
struct rcore_use {
	u64 number;
	bool read;
};

struct rcore_key {
	struct ib_mr *mr;
	struct scatterlist *sg;
	int nents;
	u32 value;
	int access;
	bool valid; /* once all that is posted has run */
	struct rcore_use change; /* registration or invalidation */
	struct rcore_use transfer;
	u32 nr_registrations;
	u8 history[RCORE_KEY_HISTORY];
};

struct rcore_mapping {
	struct hlist_node node;
	u64 addr;
	u32 len;
	enum dma_data_direction dir;
	void *data;
	/* What the device sees in its place; NULL if memory was short. */
	void *shadow;
	bool for_cpu;
	bool receiving;
	bool unseen; /* received, and not synced yet */
	struct rcore_use use;
	struct rcore_key *key;
};

struct rcore_ledger {
	spinlock_t lock; /* bottom halves off */
	bool fenced;
	bool heard; /* something was received */
	u32 nr_recvs;
	u64 completed; /* the numbers of work requests */
	u64 read_completed;
	DECLARE_HASHTABLE(mappings, RCORE_LEDGER_BITS);
	u32 nr_keys;
	struct rcore_key keys[] __counted_by(nr_keys);
};

/* Since the module was loaded, so that a test can see what was checked. */
struct rcore_strict_counts {
	atomic_t requests;
	atomic_t shadows;
	atomic_t shadow_pages; /* those held now */
	atomic_t sink_reads;
	atomic_t most_slots;
};

extern struct rcore_strict_counts rcore_strict_counts;

/* Only a READ's completion vouches for earlier READs, as on siw. */
static inline bool rcore_in_use(const struct rcore_ledger *ledger,
				struct rcore_use use)
{
	return !ledger->fenced &&
	       use.number >
		       (use.read ? ledger->read_completed : ledger->completed);
}

/*
 * The mapping that starts at @addr and allows this access; or NULL, after a
 * warning. Needs the lock.
 */
struct rcore_mapping *rcore_mapping_find(struct rcore_ledger *ledger, u64 addr,
					 u32 len, enum dma_data_direction dir);

#endif
