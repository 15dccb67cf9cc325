// SPDX-License-Identifier: GPL-2.0
/* Keys, and the stored form of inodes and directory entries. */
#include "user/meta/records.h"

#include <sys/stat.h>

#include "user/util/clock.h"

#define INODE_CUTTING 1U
#define INODE_HAS_XATTRS 2U
#define INODE_LINKABLE 4U

struct time_record {
	__le64 sec;
	__le32 nsec;
	__le32 reserved;
};

struct inode_record {
	__le32 mode;
	__le32 nlink;
	__le32 uid;
	__le32 gid;
	__le32 rdev;
	__le32 flags;
	__le64 size;
	struct time_record atime;
	struct time_record mtime;
	struct time_record ctime;
	__le64 parent;
	__le64 next_cookie;
	__le64 generation;
	__le64 data_version;
	__le64 blocks;
	__le64 hole_start;
	__le64 hole_end;
	__le32 punches;
	__le32 reserved;
	__le32 chunk_shift;
	__le32 nr_stripes;
	__le32 chains[LAYOUT_STRIPES_MAX]; /* @nr_stripes are stored */
};

struct entry_record {
	__le64 ino;
	__le64 cookie;
	__le32 type;
	char name[META_NAME_MAX]; /* stored without padding or terminator */
};

#define INODE_FIXED_SIZE offsetof(struct inode_record, chains)
#define ENTRY_FIXED_SIZE offsetof(struct entry_record, name)

static_assert(sizeof(struct cluster_record) == 40);
static_assert(INODE_FIXED_SIZE == 152);
static_assert(ENTRY_FIXED_SIZE == 20);
static_assert(1 + sizeof(u64) + META_NAME_MAX <= KV_KEY_MAX);

bool record_is_transient(u8 kind)
{
	static const u8 kinds[] = { RECORD_LOCK,      RECORD_MANAGER,
				    RECORD_UNSETTLED, RECORD_EXPELLED,
				    RECORD_LOCKS,     RECORD_MOUNT,
				    RECORD_RECEIPT,   RECORD_CLAIM };

	return memchr(kinds, kind, sizeof(kinds));
}

static void key_add(struct kv_key *key, const void *bytes, size_t len)
{
	memcpy(key->bytes + key->len, bytes, len);
	key->len += len;
}

static void key_add_number(struct kv_key *key, u64 number)
{
	__be64 sortable = htobe64(number);

	key_add(key, &sortable, sizeof(sortable));
}

struct kv_key *key_of_inode(struct kv_key *key, enum record_kind kind, u64 ino)
{
	key->bytes[0] = kind;
	key->len = 1;
	key_add_number(key, ino);
	return key;
}

int key_to_inode(const struct kv_key *key, u64 *ino)
{
	__be64 sortable;

	if (key->len != 1 + sizeof(sortable))
		return -EUCLEAN;
	memcpy(&sortable, key->bytes + 1, sizeof(sortable));
	*ino = be64toh(sortable);
	return 0;
}

struct kv_key *key_of_pair(struct kv_key *key, enum record_kind kind, u64 first,
			   u64 second)
{
	key_add_number(key_of_inode(key, kind, first), second);
	return key;
}

int key_to_pair(const struct kv_key *key, u64 *first, u64 *second)
{
	__be64 sortable[2];

	if (key->len != 1 + sizeof(sortable))
		return -EUCLEAN;
	memcpy(sortable, key->bytes + 1, sizeof(sortable));
	*first = be64toh(sortable[0]);
	*second = be64toh(sortable[1]);
	return 0;
}

static void name_key(struct kv_key *key, u64 dir, const char *name)
{
	key_add(key_of_inode(key, RECORD_ENTRY, dir), name, strlen(name));
}

void listing_key(struct kv_key *key, u64 dir, u64 cookie)
{
	key_of_pair(key, RECORD_LISTING, dir, ~cookie);
}

static struct time_record time_encode(struct timespec time)
{
	return (struct time_record){ .sec = cpu_to_le64(time.tv_sec),
				     .nsec = cpu_to_le32(time.tv_nsec) };
}

static struct timespec time_decode(struct time_record record)
{
	return (struct timespec){ le64_to_cpu(record.sec),
				  le32_to_cpu(record.nsec) % NSEC_PER_SEC };
}

int inode_decode(const struct kv_value *value, u64 ino,
		 struct meta_inode *inode)
{
	struct inode_record record = {};

	if (value->len < INODE_FIXED_SIZE || value->len > sizeof(record))
		return -EUCLEAN;
	memcpy(&record, value->data, value->len);
	*inode = (struct meta_inode){
		.ino = ino,
		.mode = le32_to_cpu(record.mode),
		.nlink = le32_to_cpu(record.nlink),
		.uid = le32_to_cpu(record.uid),
		.gid = le32_to_cpu(record.gid),
		.rdev = le32_to_cpu(record.rdev),
		.size = le64_to_cpu(record.size),
		.atime = time_decode(record.atime),
		.mtime = time_decode(record.mtime),
		.ctime = time_decode(record.ctime),
		.has_xattrs = le32_to_cpu(record.flags) & INODE_HAS_XATTRS,
		.linkable = le32_to_cpu(record.flags) & INODE_LINKABLE,
		.parent = le64_to_cpu(record.parent),
		.next_cookie = le64_to_cpu(record.next_cookie),
		.generation = le64_to_cpu(record.generation),
		.data_version = le64_to_cpu(record.data_version),
		.blocks = le64_to_cpu(record.blocks),
		.hole_start = le64_to_cpu(record.hole_start),
		.hole_end = le64_to_cpu(record.hole_end),
		.punches = le32_to_cpu(record.punches),
		.cutting = le32_to_cpu(record.flags) & INODE_CUTTING,
		.layout.chunk_shift = le32_to_cpu(record.chunk_shift),
		.layout.nr_stripes = le32_to_cpu(record.nr_stripes),
	};
	if (value->len - INODE_FIXED_SIZE !=
	    (u64)inode->layout.nr_stripes * sizeof(__le32))
		return -EUCLEAN;
	for (u32 i = 0; i < inode->layout.nr_stripes; i++)
		inode->layout.chains[i] = le32_to_cpu(record.chains[i]);
	if (S_ISDIR(inode->mode) && inode->next_cookie < META_FIRST_COOKIE)
		return -EUCLEAN;
	if (inode->punches > inode->generation ||
	    inode->hole_start > inode->hole_end ||
	    inode->hole_end > LAYOUT_FILE_SIZE_MAX)
		return -EUCLEAN;
	return inode->size > LAYOUT_FILE_SIZE_MAX ? -EUCLEAN : 0;
}

int inode_get(struct meta *meta, struct kv_txn *txn, u64 ino,
	      struct meta_inode *inode)
{
	struct kv_value value;
	int ret = kv_txn_get(txn, INODE_KEY(RECORD_INODE, ino), &value);

	if (ret)
		return ret == -ENOENT ? -ESTALE : ret;
	ret = inode_decode(&value, ino, inode);
	if (!ret && S_ISREG(inode->mode) &&
	    !layout_valid(&inode->layout, meta->cluster.nr_chains))
		return -EUCLEAN;
	return ret;
}

static u32 inode_flags(const struct meta_inode *inode)
{
	return (inode->cutting ? INODE_CUTTING : 0) |
	       (inode->has_xattrs ? INODE_HAS_XATTRS : 0) |
	       (inode->linkable ? INODE_LINKABLE : 0);
}

void inode_put(struct kv_txn *txn, const struct meta_inode *inode)
{
	u32 nr_stripes = inode->layout.nr_stripes;
	struct inode_record record = {
		.mode = cpu_to_le32(inode->mode),
		.nlink = cpu_to_le32(inode->nlink),
		.uid = cpu_to_le32(inode->uid),
		.gid = cpu_to_le32(inode->gid),
		.rdev = cpu_to_le32(inode->rdev),
		.flags = cpu_to_le32(inode_flags(inode)),
		.size = cpu_to_le64(inode->size),
		.atime = time_encode(inode->atime),
		.mtime = time_encode(inode->mtime),
		.ctime = time_encode(inode->ctime),
		.parent = cpu_to_le64(inode->parent),
		.next_cookie = cpu_to_le64(inode->next_cookie),
		.generation = cpu_to_le64(inode->generation),
		.data_version = cpu_to_le64(inode->data_version),
		.blocks = cpu_to_le64(inode->blocks),
		.hole_start = cpu_to_le64(inode->hole_start),
		.hole_end = cpu_to_le64(inode->hole_end),
		.punches = cpu_to_le32(inode->punches),
		.chunk_shift = cpu_to_le32(inode->layout.chunk_shift),
		.nr_stripes = cpu_to_le32(nr_stripes),
	};

	for (u32 i = 0; i < nr_stripes; i++)
		record.chains[i] = cpu_to_le32(inode->layout.chains[i]);
	kv_txn_put(txn, INODE_KEY(RECORD_INODE, inode->ino), &record,
		   INODE_FIXED_SIZE + nr_stripes * sizeof(__le32));
}

int entry_decode(const struct kv_value *value, struct meta_entry *entry)
{
	size_t len = value->len - ENTRY_FIXED_SIZE;
	struct entry_record record;

	if (value->len <= ENTRY_FIXED_SIZE || len > META_NAME_MAX)
		return -EUCLEAN;
	memcpy(&record, value->data, value->len);
	entry->ino = le64_to_cpu(record.ino);
	entry->cookie = le64_to_cpu(record.cookie);
	entry->type = le32_to_cpu(record.type);
	memcpy(entry->name, record.name, len);
	entry->name[len] = '\0';
	if (strcspn(entry->name, "/") != len ||
	    entry->cookie < META_FIRST_COOKIE)
		return -EUCLEAN;
	return 0;
}

int entry_get(struct kv_txn *txn, u64 dir, const char *name,
	      struct meta_entry *entry)
{
	struct kv_value value;
	struct kv_key key;
	int ret;

	if (strlen(name) > META_NAME_MAX)
		return -ENAMETOOLONG;
	if (!*name || strchr(name, '/') || !strcmp(name, ".") ||
	    !strcmp(name, ".."))
		return -EINVAL;
	name_key(&key, dir, name);
	ret = kv_txn_get(txn, &key, &value) ?: entry_decode(&value, entry);
	return !ret && strcmp(entry->name, name) ? -EUCLEAN : ret;
}

void entry_put(struct kv_txn *txn, u64 dir, const struct meta_entry *entry)
{
	struct entry_record record = {
		.ino = cpu_to_le64(entry->ino),
		.cookie = cpu_to_le64(entry->cookie),
		.type = cpu_to_le32(entry->type),
	};
	size_t len = strlen(entry->name);
	struct kv_key key;

	memcpy(record.name, entry->name, len);
	name_key(&key, dir, entry->name);
	kv_txn_put(txn, &key, &record, ENTRY_FIXED_SIZE + len);
	listing_key(&key, dir, entry->cookie);
	kv_txn_put(txn, &key, &record, ENTRY_FIXED_SIZE + len);
}

void entry_delete(struct kv_txn *txn, u64 dir, const struct meta_entry *entry)
{
	struct kv_key key;

	name_key(&key, dir, entry->name);
	kv_txn_delete(txn, &key);
	listing_key(&key, dir, entry->cookie);
	kv_txn_delete(txn, &key);
}
