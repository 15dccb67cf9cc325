// SPDX-License-Identifier: GPL-2.0
/*
 * Extended attributes. All of an inode's are in one record, so that a change or
 * a deletion takes a fixed number of operations. Each is the size of its value,
 * its name with a terminator, and its value.
 */
#include "user/meta/xattr.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "user/meta/acl.h"

static_assert(META_XATTRS_MAX * (META_NAME_MAX + 1) <= 1 << 16,
	      "listxattr(2) returns at most 64 KiB");

struct xattr_op {
	struct meta *meta;
	u64 ino;
	const struct meta_xattr *xattr; /* without a value for a removal */
	u32 flags;
};

static int check_name(const char *name)
{
	static const char *const prefixes[] = { "user.", "trusted.",
						"security." };

	if (!*name || strlen(name) > META_NAME_MAX)
		return -ERANGE;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
			return name[strlen(prefixes[i])] ? 0 : -EINVAL;
	if (strcmp(name, ACL_ACCESS_NAME) && strcmp(name, ACL_DEFAULT_NAME))
		return -EOPNOTSUPP;
	return 0;
}

/* Takes the first attribute off @rest. False at the end, and at damage. */
static bool take(struct kv_value *rest, struct meta_xattr *xattr)
{
	size_t head;
	__le32 size;

	if (rest->len <= sizeof(size))
		return false;
	memcpy(&size, rest->data, sizeof(size));
	xattr->size = le32_to_cpu(size);
	xattr->name = rest->data + sizeof(size);
	head = sizeof(size) + strnlen(xattr->name, rest->len - sizeof(size)) +
	       1;
	if (head > rest->len || xattr->size > rest->len - head)
		return false;
	xattr->value = rest->data + head;
	rest->data += head + xattr->size;
	rest->len -= head + xattr->size;
	return true;
}

static size_t stored_size(const struct meta_xattr *xattr)
{
	return sizeof(__le32) + strlen(xattr->name) + 1 + xattr->size;
}

static void append(struct kv_value *record, const struct meta_xattr *xattr)
{
	__le32 size = cpu_to_le32(xattr->size);
	char *name = mempcpy(record->data + record->len, &size, sizeof(size));

	memcpy(stpcpy(name, xattr->name) + 1, xattr->value, xattr->size);
	record->len += stored_size(xattr);
}

int xattrs_check(const struct kv_value *record)
{
	struct kv_value rest = *record;
	struct meta_xattr xattr;
	u32 nr = 0;

	while (take(&rest, &xattr))
		if (++nr > META_XATTRS_MAX || check_name(xattr.name) ||
		    xattr.size > META_XATTR_SIZE_MAX)
			return -EUCLEAN;
	return rest.len ? -EUCLEAN : 0;
}

static bool find(struct kv_value record, const char *name,
		 struct meta_xattr *xattr)
{
	while (take(&record, xattr))
		if (!strcmp(xattr->name, name))
			return true;
	return false;
}

static int find_acl(struct kv_value record, const char *name, struct acl *acl)
{
	struct meta_xattr xattr;

	acl->nr = 0;
	if (find(record, name, &xattr) &&
	    acl_parse(acl, xattr.value, xattr.size))
		return -EUCLEAN;
	return 0;
}

/* An inode without attributes has an empty @record. */
static int get_record(struct kv_txn *txn, u64 ino, struct kv_value *record)
{
	int ret = kv_txn_get(txn, INODE_KEY(RECORD_XATTRS, ino), record);

	return ret == -ENOENT ? 0 : ret ?: xattrs_check(record);
}

static void put_record(struct kv_txn *txn, struct meta_inode *inode,
		       const struct kv_value *record)
{
	struct kv_key *key = INODE_KEY(RECORD_XATTRS, inode->ino);

	inode->has_xattrs = record->len;
	if (record->len)
		kv_txn_put(txn, key, record->data, record->len);
	else
		kv_txn_delete(txn, key);
}

/* Stores @old with @change in it or, if that has no value, without its name. */
static int put_changed(struct kv_txn *txn, struct meta_inode *inode,
		       struct kv_value old, const struct meta_xattr *change)
{
	struct kv_value record = { .data = malloc(old.len +
						  stored_size(change)) };
	struct meta_xattr xattr;
	bool fits = true;
	u32 nr = 0;

	if (!record.data)
		return -ENOMEM;
	while (take(&old, &xattr)) {
		if (!strcmp(xattr.name, change->name))
			continue;
		append(&record, &xattr);
		nr++;
	}
	if (change->value) {
		append(&record, change);
		fits = nr < META_XATTRS_MAX &&
		       record.len <= META_XATTR_SPACE_MAX;
	}
	if (fits)
		put_record(txn, inode, &record);
	free(record.data);
	return fits ? 0 : -ENOSPC;
}

static struct meta_xattr acl_xattr(const char *name, const struct acl *acl)
{
	return (struct meta_xattr){ name, &acl->value, acl_size(acl) };
}

int xattrs_inherit(struct kv_txn *txn, struct meta_inode *inode,
		   const struct meta_inode *dir, u32 umask)
{
	u8 bytes[2 * (sizeof(ACL_DEFAULT_NAME) + sizeof(struct acl))];
	struct kv_value parents = {}, record = { .data = bytes };
	struct meta_xattr xattr;
	struct acl acl;
	int ret = dir->has_xattrs ? get_record(txn, dir->ino, &parents) : 0;

	ret = ret ?: find_acl(parents, ACL_DEFAULT_NAME, &acl);
	if (ret || !acl.nr) {
		inode->mode &= ~(umask & 0777);
		return ret;
	}
	xattr = acl_xattr(ACL_DEFAULT_NAME, &acl);
	if (S_ISDIR(inode->mode))
		append(&record, &xattr);
	inode->mode &= acl_mode(&acl) | ~0777;
	acl_set_mode(&acl, inode->mode);
	xattr = acl_xattr(ACL_ACCESS_NAME, &acl);
	if (acl_is_extended(&acl))
		append(&record, &xattr);
	put_record(txn, inode, &record);
	return 0;
}

int xattrs_follow_mode(struct kv_txn *txn, struct meta_inode *inode)
{
	struct kv_value record = {};
	struct meta_xattr xattr;
	struct acl acl;
	int ret = inode->has_xattrs ? get_record(txn, inode->ino, &record) : 0;

	ret = ret ?: find_acl(record, ACL_ACCESS_NAME, &acl);
	if (ret || !acl.nr)
		return ret;
	acl_set_mode(&acl, inode->mode);
	xattr = acl_xattr(ACL_ACCESS_NAME, &acl);
	return put_changed(txn, inode, record, &xattr);
}

static bool is_acl(const char *name)
{
	return !strcmp(name, ACL_ACCESS_NAME) ||
	       !strcmp(name, ACL_DEFAULT_NAME);
}

/* Sets the mode by an access ACL, and drops one that the mode can express. */
static int admit_acl(struct meta_inode *inode, struct meta_xattr *xattr,
		     bool drop_sgid)
{
	struct acl acl;
	int ret;

	if (S_ISLNK(inode->mode))
		return -EOPNOTSUPP;
	if (!xattr->value)
		return 0;
	ret = acl_parse(&acl, xattr->value, xattr->size);
	if (ret)
		return ret;
	if (!strcmp(xattr->name, ACL_DEFAULT_NAME))
		return S_ISDIR(inode->mode) ? 0 : -EACCES;
	inode->mode = (inode->mode & ~0777) | acl_mode(&acl);
	if (drop_sgid)
		inode->mode &= ~S_ISGID;
	if (!acl_is_extended(&acl))
		xattr->value = NULL;
	return 0;
}

static bool changes_record(struct kv_value record,
			   const struct meta_xattr *change)
{
	struct meta_xattr old;

	if (!find(record, change->name, &old))
		return change->value;
	return !change->value || old.size != change->size ||
	       memcmp(old.value, change->value, old.size);
}

static int change_body(struct kv_txn *txn, void *arg)
{
	const struct xattr_op *op = arg;
	struct meta_xattr change = *op->xattr, old;
	struct meta_inode inode;
	struct kv_value record;
	u32 old_mode;
	int ret = inode_get(op->meta, txn, op->ino, &inode) ?:
			  get_record(txn, op->ino, &record);

	if (ret)
		return ret;
	old_mode = inode.mode;
	if (is_acl(change.name))
		ret = admit_acl(&inode, &change,
				op->flags & META_XATTR_DROP_SGID);
	else if (find(record, change.name, &old))
		ret = op->flags & META_XATTR_CREATE ? -EEXIST : 0;
	else
		ret = op->flags & META_XATTR_REPLACE ? -ENODATA : 0;
	if (ret || (inode.mode == old_mode && !changes_record(record, &change)))
		return ret;
	ret = put_changed(txn, &inode, record, &change);
	inode.ctime = meta_now();
	inode_put(txn, &inode);
	return ret;
}

int meta_set_xattr(struct meta *meta, u64 ino, const struct meta_xattr *xattr,
		   u32 flags)
{
	struct xattr_op op = { meta, ino, xattr, flags };
	int ret = check_name(xattr->name);

	if (xattr->size > META_XATTR_SIZE_MAX)
		return -E2BIG;
	if (!(flags & (META_XATTR_CREATE | META_XATTR_REPLACE)))
		return ret ?: kv_transact(meta->kv, change_body, &op);
	ret = ret ?: transact_once(meta, change_body, &op, NULL);
	return ret == -EALREADY ? 0 : ret;
}

int meta_remove_xattr(struct meta *meta, u64 ino, const char *name)
{
	return meta_set_xattr(meta, ino, &(struct meta_xattr){ .name = name },
			      META_XATTR_REPLACE);
}

/* One read needs no transaction. The caller frees @record->data. */
static int fetch_record(struct meta *meta, u64 ino, struct kv_value *record)
{
	int ret = meta->kv->engine->get(meta->kv, INODE_KEY(RECORD_XATTRS, ino),
					record);

	return ret == -ENOENT ? 0 : ret ?: xattrs_check(record);
}

int meta_get_xattr(struct meta *meta, u64 ino, const char *name, void *value,
		   size_t size)
{
	struct kv_value record = {};
	struct meta_xattr xattr;
	int ret = check_name(name) ?: fetch_record(meta, ino, &record);

	if (!ret && !find(record, name, &xattr))
		ret = -ENODATA;
	if (!ret && size && size < xattr.size)
		ret = -ERANGE;
	if (!ret && size)
		memcpy(value, xattr.value, xattr.size);
	free(record.data);
	return ret ?: (int)xattr.size;
}

int meta_list_xattrs(struct meta *meta, u64 ino,
		     int (*visit)(void *arg, const struct meta_xattr *xattr),
		     void *arg)
{
	struct kv_value record = {}, rest;
	struct meta_xattr xattr;
	int ret = fetch_record(meta, ino, &record);

	for (rest = record; !ret && take(&rest, &xattr);)
		ret = visit(arg, &xattr);
	free(record.data);
	return ret;
}
