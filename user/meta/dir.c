// SPDX-License-Identifier: GPL-2.0
/*
 * Names. Every change to a directory rewrites its inode, so a transaction that
 * has read the inode notices any change to the entries.
 */
#include <stdio.h>
#include <sys/stat.h>

#include "user/meta/xattr.h"

/* Stops a walk to the root in damaged metadata. */
#define DEPTH_MAX (1U << 20)

/* A name, and what a transaction found there. */
struct place {
	u64 dir_ino;
	const char *name;
	struct meta_inode dir;
	bool taken; /* then the next two are valid */
	struct meta_entry entry;
	struct meta_inode inode;
};

struct dir_op {
	struct meta *meta;
	struct place at;
	struct meta_inode *inode; /* the result */
	u64 orphan; /* held */
	/* What only some calls have */
	const struct meta_new *spec;
	u64 link_ino;
	bool want_dir;
	struct place to;
	u32 flags; /* of a rename */
};

static int find_entry(struct meta *meta, struct kv_txn *txn, struct place *at)
{
	int ret = entry_get(txn, at->dir_ino, at->name, &at->entry);

	at->taken = !ret;
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	ret = inode_get(meta, txn, at->entry.ino, &at->inode);
	return ret == -ESTALE ? -EUCLEAN : ret;
}

static int find_place(struct meta *meta, struct kv_txn *txn, struct place *at)
{
	int ret = inode_get(meta, txn, at->dir_ino, &at->dir);

	if (ret)
		return ret;
	if (!S_ISDIR(at->dir.mode))
		return -ENOTDIR;
	return at->dir.nlink ? find_entry(meta, txn, at) : -ENOENT;
}

static void put_dir(struct kv_txn *txn, struct meta_inode *dir)
{
	dir->mtime = meta_now();
	dir->ctime = dir->mtime;
	inode_put(txn, dir);
}

/* @dir's inode is left for the caller to put, here and in remove_entry(). */
static void add_entry(struct kv_txn *txn, struct meta_inode *dir,
		      const char *name, const struct meta_inode *inode,
		      u64 cookie)
{
	struct meta_entry entry = {
		.ino = inode->ino,
		.cookie = cookie ?: dir->next_cookie++,
		.type = inode->mode & S_IFMT,
	};

	strcpy(entry.name, name);
	entry_put(txn, dir->ino, &entry);
	dir->size++;
	dir->nlink += S_ISDIR(inode->mode);
}

static void remove_entry(struct kv_txn *txn, struct meta_inode *dir,
			 const struct meta_entry *entry)
{
	entry_delete(txn, dir->ino, entry);
	dir->size--;
	dir->nlink -= S_ISDIR(entry->type);
}

static int lookup_body(struct kv_txn *txn, void *arg)
{
	struct dir_op *op = arg;
	int ret = find_entry(op->meta, txn, &op->at);

	if (ret || !op->at.taken)
		return ret ?: -ENOENT;
	*op->inode = op->at.inode;
	return 0;
}

int meta_lookup(struct meta *meta, u64 dir, const char *name,
		struct meta_inode *inode)
{
	struct dir_op op = {
		.meta = meta,
		.at = { .dir_ino = dir, .name = name },
		.inode = inode,
	};

	return kv_transact(meta->kv, lookup_body, &op);
}

static int lookup_ino_body(struct kv_txn *txn, void *arg)
{
	struct place *at = arg;

	return entry_get(txn, at->dir_ino, at->name, &at->entry);
}

int meta_lookup_ino(struct meta *meta, u64 dir, const char *name, u64 *ino)
{
	struct place at = { .dir_ino = dir, .name = name };
	int ret = kv_transact(meta->kv, lookup_ino_body, &at);

	*ino = at.entry.ino;
	return ret;
}

static void init_inode(struct meta_inode *inode, const struct meta_new *spec,
		       const struct meta_inode *dir)
{
	bool inherits = dir->mode & S_ISGID;

	inode->mode = spec->mode & (S_IFMT | 07777);
	inode->nlink = !inode->linkable;
	inode->has_xattrs = false;
	inode->uid = spec->uid;
	inode->gid = inherits ? dir->gid : spec->gid;
	inode->atime = meta_now();
	inode->mtime = inode->atime;
	inode->ctime = inode->atime;
	if (S_ISDIR(spec->mode)) {
		inode->mode |= inherits ? S_ISGID : 0;
		inode->nlink = 2;
		inode->parent = dir->ino;
		inode->next_cookie = META_FIRST_COOKIE;
	} else if (S_ISREG(spec->mode)) {
		inode->generation = 1;
	} else if (S_ISLNK(spec->mode)) {
		inode->size = strlen(spec->target);
	} else {
		inode->rdev = spec->rdev;
	}
}

/* Stores the inode that was allocated for @op, as a child of @op->at.dir. */
static int put_new_inode(struct dir_op *op, struct kv_txn *txn)
{
	struct meta_inode *inode = op->inode;
	struct kv_value old;
	int ret = 0;

	/* A damaged counter must not replace a file. */
	if (!kv_txn_get(txn, INODE_KEY(RECORD_INODE, inode->ino), &old))
		return -EUCLEAN;
	init_inode(inode, op->spec, &op->at.dir);
	if (S_ISLNK(inode->mode))
		kv_txn_put(txn, INODE_KEY(RECORD_TARGET, inode->ino),
			   op->spec->target, inode->size);
	else
		ret = xattrs_inherit(txn, inode, &op->at.dir, op->spec->umask);
	if (op->spec->claimed)
		claim_put(op->meta, txn, inode->ino);
	inode_put(txn, inode);
	return ret;
}

static int create_body(struct kv_txn *txn, void *arg)
{
	struct dir_op *op = arg;
	int ret = find_place(op->meta, txn, &op->at);

	if (ret || op->at.taken)
		return ret ?: -EEXIST;
	ret = put_new_inode(op, txn);
	if (ret)
		return ret;
	add_entry(txn, &op->at.dir, op->at.name, op->inode, 0);
	put_dir(txn, &op->at.dir);
	return 0;
}

int meta_create(struct meta *meta, u64 dir, const char *name,
		const struct meta_new *spec, struct meta_inode *inode)
{
	struct dir_op op = {
		.meta = meta,
		.at = { .dir_ino = dir, .name = name },
		.inode = inode,
		.spec = spec,
	};
	int ret;

	if (S_ISLNK(spec->mode) != !!spec->target)
		return -EINVAL;
	if (spec->target && strlen(spec->target) > META_TARGET_MAX)
		return -ENAMETOOLONG;
	*inode = (struct meta_inode){ .mode = spec->mode };
	ret = inode_allocate(meta, inode) ?:
		      transact_once(meta, create_body, &op, &inode->ino);
	return ret == -EALREADY ? meta_get(meta, inode->ino, inode) : ret;
}

static int tmpfile_body(struct kv_txn *txn, void *arg)
{
	struct dir_op *op = arg;
	int ret = inode_get(op->meta, txn, op->at.dir_ino, &op->at.dir);

	if (ret || !S_ISDIR(op->at.dir.mode))
		return ret ?: -ENOTDIR;
	if (!op->at.dir.nlink)
		return -EPERM;
	kv_txn_put(txn, INODE_KEY(RECORD_ORPHAN, op->inode->ino), NULL, 0);
	return put_new_inode(op, txn);
}

int meta_tmpfile(struct meta *meta, u64 dir, const struct meta_new *spec,
		 struct meta_inode *inode)
{
	struct dir_op op = {
		.meta = meta,
		.at.dir_ino = dir,
		.inode = inode,
		.spec = spec,
	};
	int ret;

	if (!S_ISREG(spec->mode))
		return -EINVAL;
	*inode = (struct meta_inode){ .mode = spec->mode, .linkable = true };
	ret = inode_allocate(meta, inode) ?: meta_hold(meta, inode->ino);
	if (ret)
		return ret;
	ret = kv_transact(meta->kv, tmpfile_body, &op);
	if (ret)
		meta_release(meta, inode->ino);
	return ret;
}

static int link_body(struct kv_txn *txn, void *arg)
{
	struct dir_op *op = arg;
	struct meta_inode *inode = op->inode;
	int ret = find_place(op->meta, txn, &op->at);

	if (ret || op->at.taken)
		return ret ?: -EEXIST;
	ret = inode_get(op->meta, txn, op->link_ino, inode);
	if (ret)
		return ret;
	if (S_ISDIR(inode->mode))
		return -EPERM;
	if (!inode->nlink && !inode->linkable)
		return -ENOENT;
	if (inode->nlink >= META_LINKS_MAX)
		return -EMLINK;
	if (!inode->nlink)
		kv_txn_delete(txn, INODE_KEY(RECORD_ORPHAN, inode->ino));
	inode->linkable = false;
	inode->nlink++;
	inode->ctime = meta_now();
	inode_put(txn, inode);
	add_entry(txn, &op->at.dir, op->at.name, inode, 0);
	put_dir(txn, &op->at.dir);
	return 0;
}

int meta_link(struct meta *meta, u64 ino, u64 dir, const char *name,
	      struct meta_inode *inode)
{
	struct dir_op op = {
		.meta = meta,
		.at = { .dir_ino = dir, .name = name },
		.inode = inode,
		.link_ino = ino,
	};
	int ret = transact_once(meta, link_body, &op, NULL);

	return ret == -EALREADY ? meta_get(meta, ino, inode) : ret;
}

static void release_orphan(struct dir_op *op)
{
	if (op->orphan)
		meta_release(op->meta, op->orphan);
	op->orphan = 0;
}

/* An orphan is held before the commit shows it to any collector. */
static int drop_link(struct dir_op *op, struct kv_txn *txn,
		     struct meta_inode *inode, bool want_dir)
{
	int ret;

	if (S_ISDIR(inode->mode) != want_dir)
		return want_dir ? -ENOTDIR : -EISDIR;
	if (want_dir && inode->size)
		return -ENOTEMPTY;
	inode->nlink = want_dir ? 0 : inode->nlink - 1;
	inode->ctime = meta_now();
	inode_put(txn, inode);
	if (inode->nlink)
		return 0;
	kv_txn_put(txn, INODE_KEY(RECORD_ORPHAN, inode->ino), NULL, 0);
	ret = meta_hold(op->meta, inode->ino);
	if (!ret)
		op->orphan = inode->ino;
	return ret;
}

static int run_removal(struct dir_op *op, int (*body)(struct kv_txn *, void *),
		       u64 *orphan)
{
	int ret = transact_once(op->meta, body, op, NULL);

	if (ret)
		release_orphan(op);
	*orphan = op->orphan;
	return ret == -EALREADY ? 0 : ret;
}

static int remove_body(struct kv_txn *txn, void *arg)
{
	struct dir_op *op = arg;
	int ret;

	release_orphan(op);
	ret = find_place(op->meta, txn, &op->at);
	if (ret || !op->at.taken)
		return ret ?: -ENOENT;
	remove_entry(txn, &op->at.dir, &op->at.entry);
	put_dir(txn, &op->at.dir);
	return drop_link(op, txn, &op->at.inode, op->want_dir);
}

int meta_unlink(struct meta *meta, u64 dir, const char *name, u64 *orphan)
{
	struct dir_op op = {
		.meta = meta,
		.at = { .dir_ino = dir, .name = name },
	};

	return run_removal(&op, remove_body, orphan);
}

int meta_rmdir(struct meta *meta, u64 dir, const char *name, u64 *orphan)
{
	struct dir_op op = {
		.meta = meta,
		.at = { .dir_ino = dir, .name = name },
		.want_dir = true,
	};

	return run_removal(&op, remove_body, orphan);
}

/*
 * A path can have more ancestors than a transaction has comparisons. So they
 * are read outside it, and one key that every such move rewrites guards them.
 */
static int move_dir(struct meta *meta, struct kv_txn *txn,
		    struct meta_inode *moved, u64 new_parent)
{
	struct meta_inode ancestor = { .parent = new_parent };
	struct kv_value value;

	kv_txn_get(txn, SOLE_KEY(RECORD_MOVES), &value);
	kv_txn_put(txn, SOLE_KEY(RECORD_MOVES), NULL, 0);
	moved->parent = new_parent;
	for (u32 depth = 0; depth < DEPTH_MAX; depth++) {
		int ret;

		if (ancestor.parent == moved->ino)
			return -EINVAL;
		if (ancestor.parent == META_ROOT)
			return 0;
		ret = meta_get(meta, ancestor.parent, &ancestor);
		if (ret)
			return ret;
	}
	return -ELOOP;
}

static void arrive(struct kv_txn *txn, struct meta_inode *dir, const char *name,
		   struct meta_inode *inode, u64 cookie)
{
	add_entry(txn, dir, name, inode, cookie);
	inode->ctime = meta_now();
	inode_put(txn, inode);
}

/* Keeping a cookie shows the name to a listing under way exactly once. */
static int move_entry(struct dir_op *op, struct kv_txn *txn)
{
	struct place *from = &op->at, *to = &op->to;
	bool same_dir = from->dir_ino == to->dir_ino;
	struct meta_inode *to_dir = same_dir ? &from->dir : &to->dir;
	bool is_dir = S_ISDIR(from->inode.mode);
	u64 cookie = same_dir ? from->entry.cookie : 0;
	int ret;

	if (is_dir && !same_dir) {
		ret = move_dir(op->meta, txn, &from->inode, to->dir_ino);
		if (ret)
			return ret;
	}
	if (to->taken) {
		ret = drop_link(op, txn, &to->inode, is_dir);
		if (ret)
			return ret;
		remove_entry(txn, to_dir, &to->entry);
		cookie = to->entry.cookie;
	}
	remove_entry(txn, &from->dir, &from->entry);
	arrive(txn, to_dir, to->name, &from->inode, cookie);
	if (op->flags & RENAME_WHITEOUT) {
		ret = put_new_inode(op, txn);
		if (ret)
			return ret;
		add_entry(txn, &from->dir, from->name, op->inode, 0);
	}
	put_dir(txn, &from->dir);
	put_dir(txn, to_dir);
	return 0;
}

/* Each name keeps its place in a listing. */
static int exchange_entries(struct dir_op *op, struct kv_txn *txn)
{
	struct place *from = &op->at, *to = &op->to;
	bool same_dir = from->dir_ino == to->dir_ino;
	struct meta_inode *to_dir = same_dir ? &from->dir : &to->dir;
	int ret = 0;

	if (!same_dir && S_ISDIR(from->inode.mode))
		ret = move_dir(op->meta, txn, &from->inode, to->dir_ino);
	if (!ret && !same_dir && S_ISDIR(to->inode.mode))
		ret = move_dir(op->meta, txn, &to->inode, from->dir_ino);
	if (ret)
		return ret;
	remove_entry(txn, &from->dir, &from->entry);
	remove_entry(txn, to_dir, &to->entry);
	arrive(txn, &from->dir, from->name, &to->inode, from->entry.cookie);
	arrive(txn, to_dir, to->name, &from->inode, to->entry.cookie);
	put_dir(txn, &from->dir);
	put_dir(txn, to_dir);
	return 0;
}

static int rename_body(struct kv_txn *txn, void *arg)
{
	struct dir_op *op = arg;
	int ret;

	release_orphan(op);
	ret = find_place(op->meta, txn, &op->at);
	if (ret || !op->at.taken)
		return ret ?: -ENOENT;
	ret = find_place(op->meta, txn, &op->to);
	if (ret)
		return ret;
	if (op->to.taken && op->flags & RENAME_NOREPLACE)
		return -EEXIST;
	if (op->to.taken && op->to.entry.ino == op->at.entry.ino)
		return 0;
	if (op->flags & RENAME_EXCHANGE)
		return op->to.taken ? exchange_entries(op, txn) : -ENOENT;
	return move_entry(op, txn);
}

int meta_rename(struct meta *meta, const struct meta_move *move, u64 *orphan)
{
	struct meta_new spec = {
		.mode = S_IFCHR,
		.uid = move->uid,
		.gid = move->gid,
	};
	struct meta_inode whiteout = { .mode = spec.mode };
	struct dir_op op = {
		.meta = meta,
		.at = { .dir_ino = move->dir, .name = move->name },
		.to = { .dir_ino = move->new_dir, .name = move->new_name },
		.flags = move->flags,
		.inode = &whiteout,
		.spec = &spec,
	};
	int ret = 0;

	*orphan = 0;
	if (op.flags != RENAME_EXCHANGE &&
	    op.flags & ~(RENAME_NOREPLACE | RENAME_WHITEOUT))
		return -EINVAL;
	if (op.flags & RENAME_WHITEOUT)
		ret = inode_allocate(meta, &whiteout);
	return ret ?: run_removal(&op, rename_body, orphan);
}

struct listing {
	u64 dir;
	bool (*take)(void *arg, const struct meta_entry *entry);
	void *arg;
};

static int list_entry_record(void *arg, const struct kv_key *key,
			     const struct kv_value *value)
{
	struct listing *listing = arg;
	struct meta_entry entry;
	struct kv_key own;
	int ret = entry_decode(value, &entry);

	if (ret)
		return ret;
	/* A reader resumes at the cookie, so a wrong one could loop it. */
	listing_key(&own, listing->dir, entry.cookie);
	if (!kv_key_equal(key, &own))
		return -EUCLEAN;
	return !listing->take(listing->arg, &entry);
}

/* Newest first, so that a reader who makes entries still comes to an end. */
int meta_readdir(struct meta *meta, u64 dir, u64 cookie,
		 bool (*take)(void *arg, const struct meta_entry *entry),
		 void *arg)
{
	struct meta_entry dot = { dir, 1, S_IFDIR, "." };
	struct meta_entry dotdot = { 0, 2, S_IFDIR, ".." };
	struct listing listing = { dir, take, arg };
	struct meta_inode inode;
	struct kv_key from, to;
	int ret = meta_get(meta, dir, &inode);

	if (ret || !S_ISDIR(inode.mode))
		return ret ?: -ENOTDIR;
	dotdot.ino = inode.parent;
	if ((cookie < dot.cookie && !take(arg, &dot)) ||
	    (cookie < dotdot.cookie && !take(arg, &dotdot)))
		return 0;
	listing_key(&from, dir,
		    cookie < META_FIRST_COOKIE ? ~0ULL : cookie - 1);
	listing_key(&to, dir, 0);
	return meta->kv->engine->range(meta->kv, &from, &to, list_entry_record,
				       &listing);
}
