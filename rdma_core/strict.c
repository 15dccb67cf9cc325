// SPDX-License-Identifier: GPL-2.0
/* Strict mode's switch, and the life of a link's ledger. */
#include <linux/debugfs.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "rdma_core/ledger.h"

static bool strict;
module_param(strict, bool, 0644);
MODULE_PARM_DESC(strict, "Hold new connections to the rules of real adapters");

struct rcore_strict_counts rcore_strict_counts;

void rcore_strict_init(struct dentry *debugfs)
{
	struct rcore_strict_counts *counts = &rcore_strict_counts;
	struct dentry *dir = debugfs_create_dir("strict", debugfs);

	debugfs_create_atomic_t("requests", 0400, dir, &counts->requests);
	debugfs_create_atomic_t("shadows", 0400, dir, &counts->shadows);
	debugfs_create_atomic_t("shadow_pages", 0400, dir,
				&counts->shadow_pages);
	debugfs_create_atomic_t("sink_reads", 0400, dir, &counts->sink_reads);
	debugfs_create_atomic_t("most_slots", 0400, dir, &counts->most_slots);
}

int rcore_strict_create(struct rcore_link *link)
{
	u32 nr_keys = link->attr.nr_windows + RCORE_NR_SINKS;
	struct rcore_ledger *ledger;

	if (!READ_ONCE(strict))
		return 0;
	ledger = rcore_or_null(kvzalloc(struct_size(ledger, keys, nr_keys),
					GFP_KERNEL));
	if (!ledger)
		return -ENOMEM;
	ledger->nr_keys = nr_keys;
	spin_lock_init(&ledger->lock);
	hash_init(ledger->mappings);
	link->ledger = ledger;
	return 0;
}

void rcore_strict_fenced(struct rcore_link *link)
{
	link->ledger->fenced = true;
}

void rcore_strict_destroy(struct rcore_link *link)
{
	rcore_violated(!hash_empty(link->ledger->mappings),
		       "a mapping outlives its link");
	kvfree(link->ledger);
}
