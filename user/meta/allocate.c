// SPDX-License-Identifier: GPL-2.0
/* What a new inode is given for good: its number and its layout. */
#include <sys/stat.h>

#include "user/meta/records.h"

#define INO_BATCH 4096

struct reservation {
	u64 floor;
	u64 count;
	u64 first;
};

static int reserve_body(struct kv_txn *txn, void *arg)
{
	struct reservation *want = arg;
	struct kv_value value;
	__le64 next;
	int ret = kv_txn_get(txn, SOLE_KEY(RECORD_NEXT_INO), &value);

	if (ret == -ENOENT || (!ret && value.len != sizeof(next)))
		return -EUCLEAN;
	if (ret)
		return ret;
	memcpy(&next, value.data, sizeof(next));
	if (le64_to_cpu(next) <= META_ROOT)
		return -EUCLEAN;
	want->first = max_t(u64, le64_to_cpu(next), want->floor);
	if (want->first > META_INO_MAX - want->count)
		return -ENOSPC;
	if (want->first + want->count == le64_to_cpu(next))
		return 0;
	next = cpu_to_le64(want->first + want->count);
	kv_txn_put(txn, SOLE_KEY(RECORD_NEXT_INO), &next, sizeof(next));
	return 0;
}

/* Stable before use: after a power cut, servers may know these numbers. */
static int refill(struct meta *meta)
{
	struct reservation want = { .count = INO_BATCH };
	int ret = kv_transact(meta->kv, reserve_body, &want) ?: meta_sync(meta);

	if (ret)
		return ret;
	meta->next_ino = want.first;
	meta->end_ino = want.first + want.count;
	return 0;
}

int meta_skip_inodes(struct meta *meta, u64 high_water)
{
	struct reservation want = { .floor = high_water + 1 };

	if (high_water >= META_INO_MAX)
		return -ERANGE;
	pthread_mutex_lock(&meta->lock);
	if (meta->next_ino <= high_water)
		meta->next_ino = meta->end_ino;
	pthread_mutex_unlock(&meta->lock);
	return kv_transact(meta->kv, reserve_body, &want);
}

/* Neighbouring chains start on different stores. */
static void deal_layout(struct meta *meta, struct layout *layout)
{
	u32 nr_chains = meta->cluster.nr_chains;

	layout->chunk_shift = meta->chunk_shift;
	layout->nr_stripes = meta->nr_stripes;
	for (u32 i = 0; i < layout->nr_stripes; i++)
		layout->chains[i] = (meta->next_chain + i) % nr_chains;
	meta->next_chain = (meta->next_chain + 1) % nr_chains;
}

int inode_allocate(struct meta *meta, struct meta_inode *inode)
{
	int ret = kv_lock_patiently(&meta->lock);

	if (ret)
		return ret;
	if (meta->next_ino == meta->end_ino)
		ret = refill(meta);
	if (!ret) {
		inode->ino = meta->next_ino++;
		if (S_ISREG(inode->mode))
			deal_layout(meta, &inode->layout);
	}
	pthread_mutex_unlock(&meta->lock);
	return ret;
}
