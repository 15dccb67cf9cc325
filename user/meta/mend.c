// SPDX-License-Identifier: GPL-2.0
#include "user/meta/mend.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* How many names are tried, when the first choice is taken. */
#define NAME_TRIES 32

struct mend {
	struct meta *meta;
	const struct item *item;
	const struct meta_inode *inode;
	u64 dir;
	struct meta_entry entry;
	u64 spare_cookie;
};

int mend_put_key(struct meta *meta, const struct kv_key *key, const void *data,
		 size_t len)
{
	struct kv_op op = { KV_PUT, *key, { (void *)data, len, 0 } };

	return meta->kv->engine->commit(meta->kv, &op, 1);
}

int mend_drop_key(struct meta *meta, const struct kv_key *key)
{
	struct kv_op op = { .type = KV_DELETE, .key = *key };

	return meta->kv->engine->commit(meta->kv, &op, 1);
}

static int put_inode_body(struct kv_txn *txn, void *arg)
{
	const struct mend *mend = arg;

	inode_put(txn, mend->inode);
	return 0;
}

int mend_put_inode(struct meta *meta, const struct meta_inode *inode)
{
	struct mend mend = { .inode = inode };

	return kv_transact(meta->kv, put_inode_body, &mend);
}

int mend_put_counts(struct meta *meta, const struct item *item)
{
	struct meta_inode inode;
	int ret = meta_get(meta, item->ino, &inode);

	if (ret)
		return ret;
	inode.nlink = item->nlink;
	inode.size = item->size;
	if (S_ISDIR(inode.mode)) {
		inode.parent = item->parent;
		inode.next_cookie = item->next_cookie;
	}
	return mend_put_inode(meta, &inode);
}

static void describe(struct mend *mend, const struct inventory *inventory,
		     const struct link *link)
{
	mend->dir = link->dir;
	mend->entry.ino = link->ino;
	mend->entry.cookie = link->cookie;
	mend->entry.type = link->type;
	strcpy(mend->entry.name, link_name(inventory, link));
}

static int put_link_body(struct kv_txn *txn, void *arg)
{
	struct mend *mend = arg;
	struct meta_entry listed;
	struct kv_value value;
	struct kv_key key;

	listing_key(&key, mend->dir, mend->entry.cookie);
	if (!kv_txn_get(txn, &key, &value) && !entry_decode(&value, &listed) &&
	    strcmp(listed.name, mend->entry.name))
		mend->entry.cookie = mend->spare_cookie;
	entry_put(txn, mend->dir, &mend->entry);
	return 0;
}

int mend_put_link(struct meta *meta, struct inventory *inventory,
		  const struct link *link)
{
	struct mend mend = { .spare_cookie = ++inventory->last_cookie };

	describe(&mend, inventory, link);
	return kv_transact(meta->kv, put_link_body, &mend);
}

static int drop_link_body(struct kv_txn *txn, void *arg)
{
	const struct mend *mend = arg;

	entry_delete(txn, mend->dir, &mend->entry);
	return 0;
}

int mend_drop_link(struct meta *meta, const struct inventory *inventory,
		   const struct link *link)
{
	struct mend mend = {};

	describe(&mend, inventory, link);
	return kv_transact(meta->kv, drop_link_body, &mend);
}

static void number_name(char name[META_NAME_MAX + 1], const char *stem, u32 try)
{
	snprintf(name, META_NAME_MAX + 1, try ? "%s.%u" : "%s", stem, try);
}

/* One that others may enter would give them what their own directories hid. */
static int find_lost_and_found(struct meta *meta, u64 *ino)
{
	struct meta_new spec = {
		.mode = S_IFDIR | 0700,
		.uid = geteuid(),
		.gid = getegid(),
	};
	char name[META_NAME_MAX + 1];
	struct meta_inode dir;

	for (u32 try = 0; try < NAME_TRIES; try++) {
		int ret;

		number_name(name, "lost+found", try);
		ret = meta_lookup(meta, META_ROOT, name, &dir);
		if (ret == -ENOENT)
			ret = meta_create(meta, META_ROOT, name, &spec, &dir);
		if (ret && ret != -EUCLEAN)
			return ret;
		if (!ret && S_ISDIR(dir.mode) && dir.uid == spec.uid &&
		    !(dir.mode & 0077)) {
			*ino = dir.ino;
			return 0;
		}
	}
	return -ECANCELED;
}

static int choose_name(struct kv_txn *txn, struct mend *mend)
{
	struct meta_entry other;
	char stem[32];

	snprintf(stem, sizeof(stem), "#%llu", mend->item->ino);
	for (u32 try = 0; try < NAME_TRIES; try++) {
		number_name(mend->entry.name, stem, try);
		if (entry_get(txn, mend->dir, mend->entry.name, &other) ==
		    -ENOENT)
			return 0;
	}
	return -ECANCELED;
}

static int adopt_body(struct kv_txn *txn, void *arg)
{
	struct mend *mend = arg;
	const struct item *item = mend->item;
	struct meta_inode dir, inode;
	int ret = inode_get(mend->meta, txn, mend->dir, &dir)		?:
			  inode_get(mend->meta, txn, item->ino, &inode) ?:
			  choose_name(txn, mend);

	if (ret)
		return ret;
	mend->entry.ino = item->ino;
	mend->entry.cookie = dir.next_cookie++;
	mend->entry.type = item->type;
	dir.size++;
	inode.nlink = 1;
	inode.linkable = false;
	if (S_ISDIR(item->type)) {
		dir.nlink++;
		inode.nlink = 2 + item->nr_subdirs;
		inode.parent = dir.ino;
	}
	entry_put(txn, dir.ino, &mend->entry);
	inode_put(txn, &dir);
	inode_put(txn, &inode);
	kv_txn_delete(txn, INODE_KEY(RECORD_ORPHAN, item->ino));
	return 0;
}

int mend_adopt(struct meta *meta, const struct item *item)
{
	struct mend mend = { .meta = meta, .item = item };

	return find_lost_and_found(meta, &mend.dir) ?:
		       kv_transact(meta->kv, adopt_body, &mend);
}
