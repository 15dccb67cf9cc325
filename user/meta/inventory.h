/* SPDX-License-Identifier: GPL-2.0 */
/* One snapshot of the metadata, in memory: what checks and paths need of it. */
#ifndef USER_META_INVENTORY_H
#define USER_META_INVENTORY_H

#include "user/meta/kv.h"
#include "user/meta/meta.h"
#include "user/util/vector.h"

#define INVENTORY_PATH_SIZE 65536

enum {
	ITEM_MISSING = 1 << 0, /* other records speak of it */
	ITEM_DAMAGED = 1 << 1,
	ITEM_CUTTING = 1 << 2,
	/* It has such a record */
	ITEM_CUT = 1 << 3,
	ITEM_ORPHAN = 1 << 4,
	ITEM_TARGET = 1 << 5,
	ITEM_XATTRS = 1 << 6,
	ITEM_CLAIM = 1 << 7,
	/* For the inventory's users */
	ITEM_ON_WALK = 1 << 8,
	ITEM_WALKED = 1 << 9,
	ITEM_DOOMED = 1 << 10,
	ITEM_SUSPECT = 1 << 11,

	ITEM_LOST = ITEM_MISSING | ITEM_DAMAGED, /* then only @ino is known */
};

/* An inode. */
struct item {
	u64 ino;
	u64 size;
	union {
		u64 parent;
		u64 target_len;
		u64 chunk_shift;
	};
	union {
		u64 next_cookie;
		u64 generation;
	};
	u32 nlink;
	u16 type;
	u16 flags;

	/* What the entries say */
	u32 nr_names;
	u32 nr_subdirs;
	u32 nr_children;
	u32 name; /* the index of an entry, if it has names */
};

/* An entry. */
struct link {
	u64 dir;
	u64 ino;
	u64 cookie;
	u64 name : 47; /* where in @names */
	u64 listed : 1;
	u64 type : 16;
};

struct inventory {
	DECLARE_VECTOR(struct item) items; /* by number */
	DECLARE_VECTOR(struct link) links; /* by directory and name */
	DECLARE_VECTOR(struct link) listings; /* those that match no entry */
	/* Of damaged records, but for inodes */
	DECLARE_VECTOR(struct kv_key) bad_keys;
	DECLARE_VECTOR(char) names;
	u64 next_ino; /* 0 if unknown */
	u64 last_cookie; /* in any directory */
	bool unsettled;
	bool torn; /* by damage, into several snapshots */
};

/*
 * @inventory is zeroed, or holds an older snapshot. -EUCLEAN says that the
 * store's own structure is damaged.
 */
int inventory_take(struct meta *meta, struct inventory *inventory);
void inventory_free(struct inventory *inventory);

/* NULL if no record speaks of @ino. */
struct item *inventory_find(const struct inventory *inventory, u64 ino);

struct link *inventory_lookup(const struct inventory *inventory, u64 dir,
			      const char *name);

static inline const char *link_name(const struct inventory *inventory,
				    const struct link *link)
{
	return inventory->names.at + link->name;
}

/* Whether a lost inode leaves more behind than stray records. */
static inline bool item_needs_inode(const struct item *item)
{
	if (!(item->flags & ITEM_MISSING))
		return item->flags & ITEM_DAMAGED;
	return item->nr_names || item->nr_children || item->ino == META_ROOT;
}

/* One of its names, or NULL. @item may be NULL. */
static inline const struct link *item_link(const struct inventory *inventory,
					   const struct item *item)
{
	return item && item->nr_names ? &inventory->links.at[item->name] : NULL;
}

/*
 * The path of @link, or if that is NULL of @ino, from the cluster's root. It
 * lies in @buf. NULL if none leads there, or it is too long.
 */
const char *inventory_path(const struct inventory *inventory, u64 ino,
			   const struct link *link,
			   char buf[INVENTORY_PATH_SIZE]);

#endif
