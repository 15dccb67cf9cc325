// SPDX-License-Identifier: GPL-2.0
/*
 * The rules come in stages, and a stage's repairs rely on the earlier stages'
 * rules. So after a stage that has repaired something, all begins again with a
 * new inventory. That also makes an interrupted repair safe to repeat.
 */
#include "user/meta/audit.h"

#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/meta/admin.h"
#include "user/meta/mend.h"

/* Several times what any damage takes. What is left then, a check reports. */
#define ROUNDS_MAX 64

#define AT_ITEM(kind, item) FINDING(kind, .ino = (item)->ino)
#define AT_LINK(kind, at) FINDING(kind, .ino = (at)->ino, .link = at)

void audit_note(struct audit *audit, struct finding *finding, int result,
		const char *format, ...)
{
	char text[ERROR_TEXT_SIZE], path[INVENTORY_PATH_SIZE];
	struct finding full = *finding;
	va_list args;

	if (result && result != -ECANCELED && !audit->error)
		audit->error = result;
	if (audit->repairing && result)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	full.text = text;
	full.path = inventory_path(&audit->inventory, full.ino, full.link,
				   path);
	full.repaired = !result;
	audit->nr_repaired += !result;
	audit->report(audit->arg, &full);
}

void audit_unlink_doomed(struct audit *audit)
{
	const struct inventory *inventory = &audit->inventory;

	vector_for_each(link, &inventory->links) {
		const struct item *item = inventory_find(inventory, link->ino);
		u64 orphan = 0;

		if (audit->error || !(item->flags & ITEM_DOOMED))
			continue;
		if (item->flags & ITEM_LOST ||
		    inventory_find(inventory, link->dir)->flags & ITEM_LOST)
			audit->error = mend_drop_link(audit->meta, inventory,
						      link);
		else
			audit->error = meta_unlink(audit->meta, link->dir,
						   link_name(inventory, link),
						   &orphan);
		if (orphan)
			meta_release(audit->meta, orphan);
	}
}

static bool is_table(const struct kv_key *key)
{
	u8 kind = key->bytes[0];

	return key->len == 1 &&
	       (kind == RECORD_CLUSTER || kind == RECORD_TABLE ||
		kind == RECORD_TABLE_VERSION);
}

static int drop_bad_key(struct meta *meta, const struct kv_key *key)
{
	if (is_table(key))
		return -ECANCELED;
	if (key->len == 1 && key->bytes[0] == RECORD_UNSETTLED)
		return mend_put_key(meta, key, NULL, 0);
	return mend_drop_key(meta, key);
}

static void check_records(struct audit *audit)
{
	vector_for_each(key, &audit->inventory.bad_keys) {
		struct kv_key head = *key;
		char hex[2 * KV_KEY_MAX + 1];
		u64 ino = 0;

		for (u32 i = 0; i < key->len; i++)
			sprintf(hex + 2 * i, "%02x", key->bytes[i]);
		head.len = min_t(u32, head.len, 1 + sizeof(ino));
		if (key_to_inode(&head, &ino) ||
		    !inventory_find(&audit->inventory, ino))
			ino = 0;
		audit_fault(audit, FINDING("damaged-record", .ino = ino),
			    drop_bad_key(audit->meta, key),
			    "the record with the key %s is damaged%s", hex,
			    is_table(key) ? "; load a dump" : "");
	}
}

static int mend_listing(struct audit *audit, const struct link *link)
{
	struct inventory *inventory = &audit->inventory;
	struct kv_key key;

	if (!inventory_lookup(inventory, link->dir, link_name(inventory, link)))
		return mend_put_link(audit->meta, inventory, link);
	listing_key(&key, link->dir, link->cookie);
	return mend_drop_key(audit->meta, &key);
}

static void check_listings(struct audit *audit)
{
	struct inventory *inventory = &audit->inventory;

	vector_for_each(link, &inventory->listings)
		audit_fault(audit, AT_LINK("listing", link),
			    mend_listing(audit, link),
			    "its directory lists it, but has no such entry");
	vector_for_each(link, &inventory->links)
		if (!link->listed)
			audit_fault(audit, AT_LINK("listing", link),
				    mend_put_link(audit->meta, inventory, link),
				    "its directory does not list it");
}

static u32 likely_type(const struct audit *audit, const struct item *item)
{
	const struct link *link = item_link(&audit->inventory, item);

	if (item->nr_children || item->ino == META_ROOT)
		return S_IFDIR;
	if (item->flags & ITEM_TARGET)
		return S_IFLNK;
	return link ? link->type : S_IFREG;
}

/* -ENODATA if there is nothing to build on. */
static int infer_inode(const struct audit *audit, const struct item *item,
		       struct meta_inode *inode)
{
	const struct link *link = item_link(&audit->inventory, item);

	switch (inode->mode & S_IFMT) {
	case S_IFDIR:
		inode->mode |= 0700;
		inode->nlink = 2 + item->nr_subdirs;
		inode->size = item->nr_children;
		inode->parent = link ? link->dir : META_ROOT;
		inode->next_cookie = max_t(u64, META_FIRST_COOKIE,
					   audit->inventory.last_cookie + 1);
		return 0;
	case S_IFLNK:
		inode->mode |= 0777;
		inode->size = item->target_len;
		return item->flags & ITEM_TARGET ? 0 : -ENODATA;
	case S_IFIFO:
	case S_IFSOCK:
		return 0;
	default:
		return -ENODATA;
	}
}

/* A file's layout and size are inferred, so it must not pass for the original. */
static int rebuild(struct audit *audit, struct item *item)
{
	struct timespec now = meta_now();
	struct meta_inode inode = {
		.ino = item->ino,
		.mode = S_IFREG | 0600,
		.nlink = item->nr_names,
		.uid = geteuid(),
		.gid = getegid(),
		.atime = now,
		.mtime = now,
		.ctime = now,
		.has_xattrs = item->flags & ITEM_XATTRS,
	};
	u32 type = likely_type(audit, item);
	struct meta_inode file = inode;
	int ret = -ENODATA;

	/* Chunks say more than entries, which may be damaged too. */
	if (item->ino != META_ROOT)
		ret = audit->recover(audit->arg, &file);
	if (!ret) {
		inode = file;
	} else if (!S_ISREG(type)) {
		inode.mode = type | 0600;
		ret = infer_inode(audit, item, &inode);
	}
	if (ret && ret != -ENODATA)
		return ret;
	if (ret || S_ISREG(inode.mode))
		audit_doom(item);
	if (!ret)
		return mend_put_inode(audit->meta, &inode);
	return mend_drop_key(audit->meta, INODE_KEY(RECORD_INODE, item->ino));
}

static void check_lost_inodes(struct audit *audit)
{
	vector_for_each(item, &audit->inventory.items)
		if (item_needs_inode(item))
			audit_fault(audit, AT_ITEM("lost-inode", item),
				    rebuild(audit, item), "its inode is %s",
				    item->flags & ITEM_DAMAGED ? "damaged" :
								 "missing");
	audit_unlink_doomed(audit);
}

static void check_counter(struct audit *audit)
{
	const struct inventory *inventory = &audit->inventory;
	u64 last = META_ROOT;
	__le64 next;

	vector_for_each(item, &inventory->items)
		if (!(item->flags & ITEM_MISSING))
			last = item->ino;
	if (!inventory->unsettled || audit->repairing)
		last = max_t(u64, last, audit->high_water);
	next = cpu_to_le64(last + 1);
	if (inventory->next_ino <= last)
		audit_fault(
			audit, FINDING("counter"),
			mend_put_key(audit->meta, SOLE_KEY(RECORD_NEXT_INO),
				     &next, sizeof(next)),
			"the next inode number is %llu, but %llu has been used",
			inventory->next_ino, last);
}

static int retype(struct audit *audit, struct link *link, u16 type)
{
	link->type = type;
	return mend_put_link(audit->meta, &audit->inventory, link);
}

static void check_link(struct audit *audit, struct link *link)
{
	const struct inventory *inventory = &audit->inventory;
	const struct item *item = inventory_find(inventory, link->ino);
	const struct item *dir = inventory_find(inventory, link->dir);

	if ((item->flags | dir->flags) & ITEM_LOST)
		return;
	if (!S_ISDIR(dir->type))
		audit_fault(audit, AT_LINK("entry", link),
			    mend_drop_link(audit->meta, inventory, link),
			    "it is in something that is no directory");
	else if (S_ISDIR(item->type) &&
		 (item->ino == META_ROOT || link != item_link(inventory, item)))
		audit_fault(audit, AT_LINK("entry", link),
			    mend_drop_link(audit->meta, inventory, link),
			    "it is a second name of a directory");
	else if (link->type != item->type)
		audit_fault(audit, AT_LINK("entry", link),
			    retype(audit, link, item->type),
			    "its entry and its inode differ in type");
}

static void check_links(struct audit *audit)
{
	vector_for_each(link, &audit->inventory.links)
		check_link(audit, link);
}

static struct item *above(const struct inventory *inventory,
			  const struct item *item)
{
	const struct link *link = item_link(inventory, item);

	if (!link || item->ino == META_ROOT)
		return NULL;
	return inventory_find(inventory, link->dir);
}

/* No walk goes on where an earlier one has been. */
static void check_loops(struct audit *audit)
{
	const struct inventory *inventory = &audit->inventory;

	vector_for_each(start, &inventory->items) {
		struct item *item = start;

		while (item && !(item->flags & ITEM_ON_WALK)) {
			item->flags |= ITEM_ON_WALK;
			item = above(inventory, item);
		}
		if (item && !(item->flags & ITEM_WALKED))
			audit_fault(audit, AT_ITEM("loop", item),
				    mend_drop_link(audit->meta, inventory,
						   item_link(inventory, item)),
				    "the directory lies within itself");
		for (item = start; item && !(item->flags & ITEM_WALKED);
		     item = above(inventory, item))
			item->flags |= ITEM_WALKED;
	}
}

static void check_number(struct audit *audit, struct item *item,
			 const char *kind, const char *what, u64 *stored,
			 u64 right)
{
	u64 wrong = *stored;

	*stored = right;
	if (wrong != right)
		audit_fault(audit, AT_ITEM(kind, item),
			    mend_put_counts(audit->meta, item),
			    "its %s is %llu, and should be %llu", what, wrong,
			    right);
}

static void check_nlink(struct audit *audit, struct item *item, u32 right)
{
	u64 nlink = item->nlink;

	item->nlink = right;
	check_number(audit, item, "link-count", "link count", &nlink, right);
}

static void check_directory(struct audit *audit, struct item *item)
{
	const struct item *parent = item->ino == META_ROOT ?
					    item :
					    above(&audit->inventory, item);

	check_number(audit, item, "directory", "number of entries", &item->size,
		     item->nr_children);
	if (!parent)
		return;
	check_nlink(audit, item, 2 + item->nr_subdirs);
	check_number(audit, item, "directory", "parent", &item->parent,
		     parent->ino);
}

static void check_counts(struct audit *audit)
{
	struct inventory *inventory = &audit->inventory;

	vector_for_each(item, &inventory->items) {
		if (item->flags & ITEM_LOST)
			continue;
		if (S_ISDIR(item->type))
			check_directory(audit, item);
		else if (item->nr_names)
			check_nlink(audit, item, item->nr_names);
		if (S_ISLNK(item->type) && item->flags & ITEM_TARGET)
			check_number(audit, item, "symlink", "size",
				     &item->size, item->target_len);
	}
	vector_for_each(link, &inventory->links) {
		struct item *dir = inventory_find(inventory, link->dir);

		if (S_ISDIR(dir->type) && link->cookie >= dir->next_cookie)
			check_number(audit, dir, "directory", "next cookie",
				     &dir->next_cookie,
				     inventory->last_cookie + 1);
	}
}

static void check_stray(struct audit *audit, const struct item *item, u16 flags,
			u16 flag, enum record_kind kind, const char *what)
{
	if (item->flags & flags & flag)
		audit_fault(audit, AT_ITEM("stray-record", item),
			    mend_drop_key(audit->meta,
					  INODE_KEY(kind, item->ino)),
			    "%s should not be there", what);
}

/* The records that @item must not have. */
static u16 forbidden_flags(const struct item *item)
{
	u16 flags = 0;

	if (item->flags & ITEM_LOST)
		return item_needs_inode(item) ? 0 : ~flags;
	if (item->nr_names || item->ino == META_ROOT)
		flags |= ITEM_ORPHAN;
	if (!(item->flags & ITEM_CUTTING))
		flags |= ITEM_CUT;
	return S_ISLNK(item->type) ? flags : flags | ITEM_TARGET;
}

static void check_attachments(struct audit *audit)
{
	vector_for_each(item, &audit->inventory.items) {
		u16 flags = forbidden_flags(item);

		check_stray(audit, item, flags, ITEM_ORPHAN, RECORD_ORPHAN,
			    "an intent to delete it");
		check_stray(audit, item, flags, ITEM_CUT, RECORD_CUT,
			    "an intent to cut it");
		check_stray(audit, item, flags, ITEM_TARGET, RECORD_TARGET,
			    "a symbolic link's target");
		check_stray(audit, item, flags, ITEM_XATTRS, RECORD_XATTRS,
			    "its extended attributes");
		if (item->flags & ITEM_CUTTING && !(item->flags & ITEM_CUT))
			audit_fault(
				audit, AT_ITEM("intent", item),
				mend_put_key(audit->meta,
					     INODE_KEY(RECORD_CUT, item->ino),
					     NULL, 0),
				"it is being cut, with no intent to finish that");
	}
}

static bool is_being_deleted(const struct item *item)
{
	return item->flags & ITEM_ORPHAN && !item->nlink && !item->nr_children;
}

static void check_reach(struct audit *audit)
{
	vector_for_each(item, &audit->inventory.items)
		if (!(item->flags & ITEM_LOST) && !item->nr_names &&
		    item->ino != META_ROOT && !is_being_deleted(item))
			audit_fault(
				audit, AT_ITEM("unreachable", item),
				mend_adopt(audit->meta, item),
				"it has no name, and belongs in /lost+found");
}

void audit_keep_tmpfile(struct audit *audit, struct item *item)
{
	struct meta_inode inode;

	if (meta_get(audit->meta, item->ino, &inode) || !inode.linkable)
		return;
	item->flags &= ~ITEM_ORPHAN;
	audit_fault(
		audit, AT_ITEM("unreachable", item),
		mend_adopt(audit->meta, item),
		"it may have had a name since the dump, and belongs in /lost+found");
}

static void check_symlinks(struct audit *audit)
{
	vector_for_each(item, &audit->inventory.items)
		if (S_ISLNK(item->type) && item->nr_names &&
		    !(item->flags & ITEM_TARGET))
			audit_fault(audit, AT_ITEM("symlink", item),
				    audit_doom(item), "its target is missing");
	audit_unlink_doomed(audit);
}

static void (*const stages[])(struct audit *audit) = {
	check_records, check_listings, check_lost_inodes, check_counter,
	check_links,   check_loops,    check_counts,	  check_attachments,
	check_reach,   check_symlinks,
};

/* Of several snapshots under change, only the damage itself is certain. */
static void report_damage(struct audit *audit)
{
	check_records(audit);
	vector_for_each(item, &audit->inventory.items)
		if (item->flags & ITEM_DAMAGED)
			audit_note(audit, AT_ITEM("lost-inode", item),
				   -ECANCELED, "its inode is damaged");
}

static void run_round(struct audit *audit)
{
	u64 before = audit->nr_repaired;
	bool mounted = meta_is_mounted(audit->meta);

	audit->error = inventory_take(audit->meta, &audit->inventory);
	if (audit->error)
		return;
	if (audit->inventory.torn && !audit->repairing &&
	    (mounted || meta_is_mounted(audit->meta))) {
		report_damage(audit);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(stages); i++) {
		stages[i](audit);
		if (audit->error || audit->nr_repaired != before)
			return;
	}
}

int audit_run(struct audit *audit)
{
	for (u32 round = 0; round < ROUNDS_MAX; round++) {
		u64 before = audit->nr_repaired;

		run_round(audit);
		if (audit->error || audit->nr_repaired == before)
			return audit->error;
	}
	return inventory_take(audit->meta, &audit->inventory);
}
