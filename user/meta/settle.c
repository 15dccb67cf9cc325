// SPDX-License-Identifier: GPL-2.0
/* The metadata's side of agreeing with the chunks. Safe beside mounts. */
#include "user/meta/admin.h"
#include "user/meta/mend.h"

static int unsettled_body(struct kv_txn *txn, void *arg)
{
	struct kv_value value;
	int ret = kv_txn_get(txn, SOLE_KEY(RECORD_UNSETTLED), &value);

	return ret == -ENOENT ? 0 : ret ?: 1;
}

int meta_is_unsettled(struct meta *meta)
{
	return kv_transact(meta->kv, unsettled_body, NULL);
}

int meta_set_settled(struct meta *meta)
{
	return mend_drop_key(meta, SOLE_KEY(RECORD_UNSETTLED)) ?:
								 meta_sync(meta);
}

struct follow {
	struct meta *meta;
	const struct meta_inode *seen;
	const struct meta_chunks *chunks;
};

static int follow_body(struct kv_txn *txn, void *arg)
{
	const struct follow *follow = arg;
	struct meta_inode inode;
	int ret = inode_get(follow->meta, txn, follow->seen->ino, &inode);

	if (ret)
		return ret;
	if (!meta_same_content(&inode, follow->seen))
		return -ECANCELED;
	inode.generation = follow->chunks->generation;
	inode.size = follow->chunks->size;
	inode.blocks = 0;
	meta_add_blocks(&inode, follow->chunks->nr_blocks);
	inode.punches = 0;
	inode.cutting = false;
	inode.hole_start = 0;
	inode.hole_end = 0;
	inode.data_version++;
	meta_stamp_write(&inode, meta_now());
	inode_put(txn, &inode);
	kv_txn_delete(txn, INODE_KEY(RECORD_CUT, inode.ino));
	return 0;
}

int meta_follow_chunks(struct meta *meta, const struct meta_inode *seen,
		       const struct meta_chunks *chunks)
{
	struct follow follow = { meta, seen, chunks };

	return kv_transact(meta->kv, follow_body, &follow);
}
