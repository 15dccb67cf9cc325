// SPDX-License-Identifier: GPL-2.0
/* Records arrive in the order of their keys, so the arrays need no sorting. */
#include "user/meta/inventory.h"

#include <limits.h>
#include <sys/stat.h>

#include "user/meta/access.h"
#include "user/meta/salvage.h"
#include "user/meta/xattr.h"
#include "user/util/progress.h"

/* What a record says of an inode, which may come later or never. */
struct mark {
	u64 ino;
	u16 flag;
	u16 target_len;
};

struct scan {
	struct meta *meta;
	struct inventory *inventory;
	DECLARE_VECTOR(struct mark) marks;
};

static int compare_numbers(u64 a, u64 b)
{
	return (a > b) - (a < b);
}

/* For whatever begins with an inode number. */
static int compare_inos(const void *a, const void *b)
{
	return compare_numbers(*(const u64 *)a, *(const u64 *)b);
}

struct item *inventory_find(const struct inventory *inventory, u64 ino)
{
	if (!inventory->items.nr)
		return NULL;
	return bsearch(&ino, inventory->items.at, inventory->items.nr,
		       sizeof(struct item), compare_inos);
}

struct link *inventory_lookup(const struct inventory *inventory, u64 dir,
			      const char *name)
{
	size_t low = 0, high = inventory->links.nr;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		struct link *link = &inventory->links.at[middle];
		int order = compare_numbers(dir, link->dir) ?:
				    strcmp(name, link_name(inventory, link));

		if (!order)
			return link;
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return NULL;
}

static bool ino_valid(u64 ino)
{
	return ino && ino < META_INO_MAX;
}

static bool type_valid(u32 type)
{
	return S_ISREG(type) || S_ISDIR(type) || S_ISLNK(type) ||
	       S_ISCHR(type) || S_ISBLK(type) || S_ISFIFO(type) ||
	       S_ISSOCK(type);
}

/* The number at @index behind a key's kind, or 0. */
static u64 key_number(const struct kv_key *key, u32 index)
{
	__be64 number = 0;
	u32 offset = 1 + index * sizeof(number);

	if (key->len >= offset + sizeof(number))
		memcpy(&number, key->bytes + offset, sizeof(number));
	return be64toh(number);
}

static int scan_inode(struct scan *scan, const struct kv_key *key,
		      const struct kv_value *value)
{
	struct item item = { .flags = ITEM_DAMAGED };
	struct meta_inode inode;

	if (key_to_inode(key, &item.ino) || !ino_valid(item.ino))
		return -EUCLEAN;
	if (!value || inode_decode(value, item.ino, &inode) ||
	    !type_valid(inode.mode) ||
	    (item.ino == META_ROOT && !S_ISDIR(inode.mode)) ||
	    (S_ISREG(inode.mode) &&
	     !layout_valid(&inode.layout, scan->meta->cluster.nr_chains)))
		return vector_push(&scan->inventory->items, &item);
	item.flags = inode.cutting ? ITEM_CUTTING : 0;
	item.type = inode.mode & S_IFMT;
	item.size = inode.size;
	item.nlink = inode.nlink;
	if (S_ISDIR(inode.mode)) {
		item.parent = inode.parent;
		item.next_cookie = inode.next_cookie;
	} else {
		item.chunk_shift = inode.layout.chunk_shift;
		item.generation = inode.generation;
	}
	return vector_push(&scan->inventory->items, &item);
}

static bool entry_fits_key(const struct meta_entry *entry,
			   const struct kv_key *key)
{
	struct kv_key own;

	if (key->bytes[0] == RECORD_LISTING) {
		listing_key(&own, key_number(key, 0), entry->cookie);
	} else {
		key_of_inode(&own, RECORD_ENTRY, key_number(key, 0));
		memcpy(own.bytes + own.len, entry->name, strlen(entry->name));
		own.len += strlen(entry->name);
	}
	return !kv_key_compare(key, &own);
}

static int scan_entry(struct inventory *inventory, const struct kv_key *key,
		      const struct kv_value *value)
{
	struct link link = { .dir = key_number(key, 0) }, *twin = NULL;
	bool listing = key->bytes[0] == RECORD_LISTING;
	struct meta_entry entry;

	if (entry_decode(value, &entry) || !entry_fits_key(&entry, key) ||
	    !ino_valid(link.dir) || !ino_valid(entry.ino) ||
	    entry.cookie > LLONG_MAX || entry.type & ~S_IFMT ||
	    !strcmp(entry.name, ".") || !strcmp(entry.name, ".."))
		return -EUCLEAN;
	if (listing)
		twin = inventory_lookup(inventory, link.dir, entry.name);
	if (twin && twin->ino == entry.ino && twin->cookie == entry.cookie &&
	    twin->type == entry.type) {
		twin->listed = true;
		return 0;
	}
	if (inventory->links.nr == UINT_MAX)
		return -EOVERFLOW;
	link.ino = entry.ino;
	link.cookie = entry.cookie;
	link.type = entry.type;
	link.name = inventory->names.nr;
	inventory->last_cookie = max_t(u64, inventory->last_cookie,
				       link.cookie);
	if (vector_append(&inventory->names, entry.name,
			  strlen(entry.name) + 1))
		return -ENOMEM;
	return listing ? vector_push(&inventory->listings, &link) :
			 vector_push(&inventory->links, &link);
}

static int add_mark(struct scan *scan, u64 ino, u16 flag, u16 target_len)
{
	struct mark mark = { ino, flag, target_len }, *marks = scan->marks.at;
	size_t nr = scan->marks.nr;

	if (!ino_valid(ino))
		return -EUCLEAN;
	if (nr && marks[nr - 1].ino == ino && marks[nr - 1].flag == flag)
		return 0;
	return vector_push(&scan->marks, &mark);
}

static int scan_counter(struct inventory *inventory,
			const struct kv_value *value)
{
	__le64 next;

	if (value->len != sizeof(next))
		return -EUCLEAN;
	memcpy(&next, value->data, sizeof(next));
	if (le64_to_cpu(next) > META_INO_MAX)
		return -EUCLEAN;
	inventory->next_ino = le64_to_cpu(next);
	return 0;
}

static int scan_sole(struct inventory *inventory, u8 kind,
		     const struct kv_value *value)
{
	switch (kind) {
	case RECORD_NEXT_INO:
		return scan_counter(inventory, value);
	case RECORD_UNSETTLED:
		inventory->unsettled = true;
		return 0;
	case RECORD_CLUSTER:
	case RECORD_TABLE:
	case RECORD_LOCK:
	case RECORD_MANAGER:
	case RECORD_MOVES:
	case RECORD_TABLE_VERSION:
		return 0;
	default:
		return -EUCLEAN;
	}
}

static int scan_intact(struct scan *scan, const struct kv_key *key,
		       const struct kv_value *value)
{
	bool pair = key->len == 1 + 2 * sizeof(u64);
	u64 ino;

	if (key->len == 1)
		return scan_sole(scan->inventory, key->bytes[0], value);
	switch (key->bytes[0]) {
	case RECORD_ENTRY:
	case RECORD_LISTING:
		return scan_entry(scan->inventory, key, value);
	case RECORD_XATTRS:
		return key_to_inode(key, &ino)	   ?:
			       xattrs_check(value) ?:
			       add_mark(scan, ino, ITEM_XATTRS, 0);
	case RECORD_ORPHAN:
		return key_to_inode(key, &ino) ?:
			       add_mark(scan, ino, ITEM_ORPHAN, 0);
	case RECORD_CUT:
		return key_to_inode(key, &ino) ?:
						 add_mark(scan, ino, ITEM_CUT, 0);
	case RECORD_TARGET:
		if (value->len > META_TARGET_MAX ||
		    memchr(value->data, 0, value->len))
			return -EUCLEAN;
		return key_to_inode(key, &ino) ?:
			       add_mark(scan, ino, ITEM_TARGET, value->len);
	case RECORD_CLAIM:
		return pair ? add_mark(scan, key_number(key, 1), ITEM_CLAIM,
				       0) :
			      -EUCLEAN;
	case RECORD_EXPELLED:
	case RECORD_LOCKS:
		return key_to_inode(key, &ino);
	case RECORD_MOUNT:
		return value->len == sizeof(struct mount_record) ?
			       key_to_inode(key, &ino) :
			       -EUCLEAN;
	case RECORD_RECEIPT:
		return pair && value->len == sizeof(struct receipt_record) ?
			       0 :
			       -EUCLEAN;
	default:
		return -EUCLEAN;
	}
}

static int scan_record(void *arg, const struct kv_key *key,
		       const struct kv_value *value)
{
	struct scan *scan = arg;
	int ret = -EUCLEAN;

	progress_add(1);
	scan->inventory->torn |= !value;
	if (key->bytes[0] == RECORD_INODE)
		ret = scan_inode(scan, key, value);
	else if (value)
		ret = scan_intact(scan, key, value);
	return ret == -EUCLEAN ? vector_push(&scan->inventory->bad_keys, key) :
				 ret;
}

/* Gives an item to each inode that is spoken of and has no record. */
static int add_missing(struct scan *scan)
{
	struct inventory *inventory = scan->inventory;
	struct item item = { .flags = ITEM_MISSING };
	DECLARE_VECTOR(u64) inos = {};
	u64 root = META_ROOT;
	int ret = 0;

	if (!inventory_find(inventory, root))
		ret = vector_push(&inos, &root);
	vector_for_each(link, &inventory->links) {
		if (!ret && !inventory_find(inventory, link->dir))
			ret = vector_push(&inos, &link->dir);
		if (!ret && !inventory_find(inventory, link->ino))
			ret = vector_push(&inos, &link->ino);
	}
	/* A claim may outlive its file. */
	vector_for_each(mark, &scan->marks)
		if (!ret && mark->flag != ITEM_CLAIM &&
		    !inventory_find(inventory, mark->ino))
			ret = vector_push(&inos, &mark->ino);
	if (inos.nr)
		qsort(inos.at, inos.nr, sizeof(u64), compare_inos);
	vector_for_each(ino, &inos) {
		if (ret || item.ino == *ino)
			continue;
		item.ino = *ino;
		ret = vector_push(&inventory->items, &item);
	}
	if (!ret && inos.nr)
		qsort(inventory->items.at, inventory->items.nr, sizeof(item),
		      compare_inos);
	free(inos.at);
	return ret;
}

static void apply_marks(struct scan *scan)
{
	vector_for_each(mark, &scan->marks) {
		struct item *item = inventory_find(scan->inventory, mark->ino);

		if (!item)
			continue;
		item->flags |= mark->flag;
		if (mark->flag == ITEM_TARGET &&
		    (S_ISLNK(item->type) || !item->type))
			item->target_len = mark->target_len;
	}
}

/* Of a directory's names, the one in its parent counts. */
static void count_links(struct inventory *inventory)
{
	vector_for_each(link, &inventory->links) {
		struct item *item = inventory_find(inventory, link->ino);
		struct item *dir = inventory_find(inventory, link->dir);

		if (!item->nr_names++ ||
		    (S_ISDIR(item->type) && item->parent == link->dir))
			item->name = link - inventory->links.at;
		dir->nr_children++;
		dir->nr_subdirs += S_ISDIR(item->type ?: link->type);
	}
}

int inventory_take(struct meta *meta, struct inventory *inventory)
{
	struct scan scan = { .meta = meta, .inventory = inventory };
	int ret;

	inventory_free(inventory);
	progress_begin("Reading the metadata", "records", 0);
	ret = kv_salvage(meta->kv, FIRST_KEY, END_KEY, scan_record, &scan) ?:
		      add_missing(&scan);
	if (!ret) {
		apply_marks(&scan);
		count_links(inventory);
	}
	progress_end();
	free(scan.marks.at);
	return ret;
}

void inventory_free(struct inventory *inventory)
{
	free(inventory->items.at);
	free(inventory->links.at);
	free(inventory->listings.at);
	free(inventory->bad_keys.at);
	free(inventory->names.at);
	*inventory = (struct inventory){};
}

const char *inventory_path(const struct inventory *inventory, u64 ino,
			   const struct link *link,
			   char buf[INVENTORY_PATH_SIZE])
{
	char *path = buf + INVENTORY_PATH_SIZE - 1;

	if (!link && ino == META_ROOT)
		return strcpy(buf, "/");
	*path = '\0';
	link = link ?: item_link(inventory, inventory_find(inventory, ino));
	while (link) {
		size_t len = strlen(link_name(inventory, link));

		if (len >= (size_t)(path - buf))
			break;
		path = memcpy(path - len, link_name(inventory, link), len);
		*--path = '/';
		if (link->dir == META_ROOT)
			return path;
		link = item_link(inventory,
				 inventory_find(inventory, link->dir));
	}
	return NULL;
}
