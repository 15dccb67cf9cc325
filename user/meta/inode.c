// SPDX-License-Identifier: GPL-2.0
/* One inode's attributes, size and intents. */
#include <sys/stat.h>

#include "user/meta/xattr.h"

/* From 1901 to 2446, as on ext4. */
#define TIME_MIN (-(1LL << 31))
#define TIME_MAX (TIME_MIN + (1LL << 34) - 1)

/* Each inode of a batch takes a comparison and five deletions. */
static_assert(META_INTENT_BATCH * 6 <= KV_TXN_OPS_MAX);

struct inode_args {
	struct meta *meta;
	u64 ino;
	struct meta_inode *inode;
	/* What only some calls have */
	const struct meta_change *change;
	u64 generation;
	const struct meta_writes *writes;
	u64 blocks;
	char *target;
};

struct timespec meta_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now;
}

static int get_body(struct kv_txn *txn, void *arg)
{
	struct inode_args *args = arg;

	return inode_get(args->meta, txn, args->ino, args->inode);
}

int meta_get(struct meta *meta, u64 ino, struct meta_inode *inode)
{
	struct inode_args args = { .meta = meta, .ino = ino, .inode = inode };

	return kv_transact(meta->kv, get_body, &args);
}

static int readlink_body(struct kv_txn *txn, void *arg)
{
	struct inode_args *args = arg;
	struct kv_value value;
	int ret = kv_txn_get(txn, INODE_KEY(RECORD_TARGET, args->ino), &value);

	if (ret == -ENOENT)
		return get_body(txn, args) ?: -EINVAL;
	if (ret)
		return ret;
	if (value.len > META_TARGET_MAX)
		return -EUCLEAN;
	memcpy(args->target, value.data, value.len);
	args->target[value.len] = '\0';
	return 0;
}

int meta_readlink(struct meta *meta, u64 ino, char target[META_TARGET_MAX + 1])
{
	struct meta_inode inode;
	struct inode_args args = {
		.meta = meta,
		.ino = ino,
		.inode = &inode,
		.target = target,
	};

	return kv_transact(meta->kv, readlink_body, &args);
}

void meta_add_blocks(struct meta_inode *inode, u64 blocks)
{
	inode->blocks = min_t(u64, inode->blocks + blocks,
			      DIV_ROUND_UP(inode->size, META_BLOCK));
}

static int resize(struct kv_txn *txn, struct meta_inode *inode,
		  const struct meta_change *change)
{
	if (!S_ISREG(inode->mode))
		return S_ISDIR(inode->mode) ? -EISDIR : -EINVAL;
	if (change->size > LAYOUT_FILE_SIZE_MAX)
		return -EFBIG;
	if (inode->cutting)
		return -EINPROGRESS;
	if (change->what & META_PUNCH) {
		if (change->start >= change->size)
			return -EINVAL;
		inode->hole_start = change->start;
		inode->hole_end = change->size;
	} else if (change->what & META_CUT || change->size > inode->size) {
		inode->size = change->size;
		meta_add_blocks(inode, 0);
	}
	inode->cutting = !(change->what & META_GROW);
	if (inode->cutting)
		kv_txn_put(txn, INODE_KEY(RECORD_CUT, inode->ino), NULL, 0);
	inode->data_version++;
	inode->mtime = inode->ctime;
	return 0;
}

static struct timespec clamp_time(struct timespec time)
{
	if (time.tv_sec >= TIME_MIN && time.tv_sec <= TIME_MAX)
		return time;
	return (struct timespec){ time.tv_sec < 0 ? TIME_MIN : TIME_MAX, 0 };
}

static int change_body(struct kv_txn *txn, void *arg)
{
	struct inode_args *args = arg;
	const struct meta_change *change = args->change;
	struct meta_inode *inode = args->inode;
	int ret = get_body(txn, args);

	if (ret)
		return ret;
	inode->ctime = meta_now();
	if (change->what & (META_GROW | META_CUT | META_PUNCH)) {
		ret = resize(txn, inode, change);
		if (ret)
			return ret;
	}
	if (change->what & META_DROP_SUID)
		inode->mode &= ~S_ISUID;
	if (change->what & META_DROP_SGID)
		inode->mode &= ~S_ISGID;
	if (change->what & META_SET_MODE) {
		inode->mode = (inode->mode & S_IFMT) | (change->mode & 07777);
		ret = xattrs_follow_mode(txn, inode);
		if (ret)
			return ret;
	}
	if (change->what & META_SET_UID)
		inode->uid = change->uid;
	if (change->what & META_SET_GID)
		inode->gid = change->gid;
	if (change->what & META_SET_ATIME)
		inode->atime = clamp_time(change->atime);
	if (change->what & META_SET_MTIME)
		inode->mtime = clamp_time(change->mtime);
	inode_put(txn, inode);
	return 0;
}

int meta_change(struct meta *meta, u64 ino, const struct meta_change *change,
		struct meta_inode *inode)
{
	struct inode_args args = {
		.meta = meta,
		.ino = ino,
		.inode = inode,
		.change = change,
	};

	return kv_transact(meta->kv, change_body, &args);
}

static int commit_body(struct kv_txn *txn, void *arg)
{
	struct inode_args *args = arg;
	struct meta_inode *inode = args->inode;
	int ret = get_body(txn, args);

	if (ret)
		return ret;
	if (!S_ISREG(inode->mode))
		return -EINVAL;
	if (meta_size_follows(inode, args->writes->generation))
		inode->size = max_t(u64, inode->size, args->writes->end);
	meta_add_blocks(inode, args->writes->blocks);
	inode->data_version++;
	meta_stamp_write(inode, args->writes->mtime);
	inode_put(txn, inode);
	return 0;
}

void meta_stamp_write(struct meta_inode *inode, struct timespec mtime)
{
	inode->mtime = mtime;
	if (mtime.tv_sec > inode->ctime.tv_sec ||
	    (mtime.tv_sec == inode->ctime.tv_sec &&
	     mtime.tv_nsec > inode->ctime.tv_nsec))
		inode->ctime = mtime;
}

int meta_commit_writes(struct meta *meta, u64 ino,
		       const struct meta_writes *writes,
		       struct meta_inode *inode)
{
	struct inode_args args = {
		.meta = meta,
		.ino = ino,
		.inode = inode,
		.writes = writes,
	};

	if (writes->end > LAYOUT_FILE_SIZE_MAX)
		return -EFBIG;
	return kv_transact(meta->kv, commit_body, &args);
}

static int set_blocks_body(struct kv_txn *txn, void *arg)
{
	const struct inode_args *args = arg;
	struct meta_inode inode;
	int ret = inode_get(args->meta, txn, args->ino, &inode);

	if (ret || inode.data_version != args->inode->data_version)
		return ret;
	inode.blocks = 0;
	meta_add_blocks(&inode, args->blocks);
	inode_put(txn, &inode);
	return 0;
}

int meta_set_blocks(struct meta *meta, const struct meta_inode *seen,
		    u64 blocks)
{
	struct inode_args args = {
		.meta = meta,
		.ino = seen->ino,
		.inode = (struct meta_inode *)seen,
		.blocks = blocks,
	};

	if (blocks == seen->blocks)
		return 0;
	return kv_transact(meta->kv, set_blocks_body, &args);
}

static int finish_cut_body(struct kv_txn *txn, void *arg)
{
	struct inode_args *args = arg;
	struct meta_inode *inode = args->inode;
	int ret = get_body(txn, args);

	if (ret || !inode->cutting || inode->generation != args->generation)
		return ret;
	inode->cutting = false;
	inode->generation++;
	inode->punches = inode->hole_end ? inode->punches + 1 ?: ~0U : 0;
	inode->hole_start = 0;
	inode->hole_end = 0;
	inode_put(txn, inode);
	kv_txn_delete(txn, INODE_KEY(RECORD_CUT, inode->ino));
	return 0;
}

int meta_finish_cut(struct meta *meta, u64 ino, u64 generation,
		    struct meta_inode *inode)
{
	struct inode_args args = {
		.meta = meta,
		.ino = ino,
		.inode = inode,
		.generation = generation,
	};

	return kv_transact(meta->kv, finish_cut_body, &args);
}

struct batch {
	u64 *inos;
	u32 nr;
};

static int finish_deletes_body(struct kv_txn *txn, void *arg)
{
	const struct batch *batch = arg;

	for (u32 i = 0; i < batch->nr; i++) {
		u64 ino = batch->inos[i];
		struct kv_value value;

		if (kv_txn_get(txn, INODE_KEY(RECORD_ORPHAN, ino), &value))
			continue;
		kv_txn_delete(txn, INODE_KEY(RECORD_ORPHAN, ino));
		kv_txn_delete(txn, INODE_KEY(RECORD_CUT, ino));
		kv_txn_delete(txn, INODE_KEY(RECORD_TARGET, ino));
		kv_txn_delete(txn, INODE_KEY(RECORD_XATTRS, ino));
		kv_txn_delete(txn, INODE_KEY(RECORD_INODE, ino));
	}
	return 0;
}

int meta_finish_deletes(struct meta *meta, const u64 *inos, u32 nr)
{
	struct batch batch = { (u64 *)inos, nr };

	return kv_transact(meta->kv, finish_deletes_body, &batch);
}

static int add_to_batch(void *arg, const struct kv_key *key,
			const struct kv_value *value)
{
	struct batch *batch = arg;

	return key_to_inode(key, &batch->inos[batch->nr++]) ?:
		       batch->nr == META_INTENT_BATCH;
}

int meta_list_intents(struct meta *meta, enum meta_intent intent, u64 after,
		      u64 inos[META_INTENT_BATCH])
{
	u8 kind = intent == META_INTENT_CUT ? RECORD_CUT : RECORD_ORPHAN;
	struct batch batch = { inos, 0 };
	int ret = meta->kv->engine->range(meta->kv, INODE_KEY(kind, after + 1),
					  SOLE_KEY(kind + 1), add_to_batch,
					  &batch);

	return ret ?: (int)batch.nr;
}

int meta_hold(struct meta *meta, u64 ino)
{
	return meta->kv->engine->hold(meta->kv, ino);
}

void meta_release(struct meta *meta, u64 ino)
{
	meta->kv->engine->release(meta->kv, ino);
}

bool meta_held(struct meta *meta, u64 ino)
{
	return meta->kv->engine->held(meta->kv, ino);
}

int meta_holds_fd(struct meta *meta)
{
	return meta->kv->engine->holds_fd(meta->kv);
}
