// SPDX-License-Identifier: GPL-2.0
#include "user/mount/claims.h"

#include "user/meta/kv.h"
#include "user/mount/fs.h"
#include "user/util/log.h"

/* Opens and closes wait for the lock meanwhile, and cannot be killed there. */
#define DROP_PATIENCE_MS 3000

void claims_init(struct claims *claims)
{
	pthread_mutex_init(&claims->lock, NULL);
	INIT_LIST_HEAD(&claims->idle);
}

int claim_take(struct fs *fs, struct node *node, bool recorded)
{
	bool claimed, was_idle;
	int ret;

	pthread_mutex_lock(&fs->claims.lock);
	node->claim_users++;
	claimed = node->claimed;
	was_idle = !list_empty(&node->claim_link);
	list_del_init(&node->claim_link);
	pthread_mutex_unlock(&fs->claims.lock);
	if (was_idle)
		node_put(&fs->nodes, node);
	if (claimed)
		return 0;

	ret = recorded ? 0 : meta_claim(fs->meta, node->ino);
	/* Truncating a file is one way to make room, and starts with an open. */
	if (ret == -ENOSPC || ret == -EDQUOT)
		return meta_sync(fs->meta);
	ret = ret ?: meta_sync(fs->meta);

	pthread_mutex_lock(&fs->claims.lock);
	node->claimed = !ret;
	pthread_mutex_unlock(&fs->claims.lock);
	return ret;
}

void claim_release(struct fs *fs, struct node *node, bool committed)
{
	pthread_mutex_lock(&fs->claims.lock);
	if (!--node->claim_users)
		node->claimed &= committed;
	if (!node->claim_users && node->claimed)
		list_add_tail(&node_find(&fs->nodes, node->ino)->claim_link,
			      &fs->claims.idle);
	pthread_mutex_unlock(&fs->claims.lock);
}

/* Under the lock, or a new claim on one of them could go with the old. */
static u32 drop_batch(struct fs *fs)
{
	struct list_head *idle = &fs->claims.idle;
	u64 inos[META_CLAIM_BATCH];
	struct kv_patience old;
	u32 nr = 0;
	int ret;

	while (nr < META_CLAIM_BATCH && !list_empty(idle)) {
		struct node *node = list_entry(idle->next, struct node,
					       claim_link);

		list_del_init(&node->claim_link);
		node->claimed = false;
		inos[nr++] = node->ino;
		node_put(&fs->nodes, node);
	}
	old = kv_limit_wait(DROP_PATIENCE_MS);
	ret = meta_drop_claims(fs->meta, fs->mount_id, inos, nr);
	kv_set_patience(old);
	if (ret)
		log_warn_ratelimited(
			"dropping the claims on closed files: %s; the next mount will",
			strerror(-ret));
	return nr;
}

void claims_drop_idle(struct fs *fs)
{
	u32 nr = META_CLAIM_BATCH;

	while (nr == META_CLAIM_BATCH && !meta_is_silent(fs->meta)) {
		pthread_mutex_lock(&fs->claims.lock);
		nr = drop_batch(fs);
		pthread_mutex_unlock(&fs->claims.lock);
	}
}
