// SPDX-License-Identifier: GPL-2.0
/*
 * The metadata's records, in a real LMDB file. An input names a record of a
 * small cluster, and gives it new bytes. Then the cluster is used. LMDB's own
 * pages are left whole.
 */
#include <lmdb.h>
#include <sys/stat.h>

#include "tests/fuzz/disk.h"
#include "user/config/config.h"
#include "user/meta/acl.h"
#include "user/meta/format.h"
#include "user/meta/records.h"
#include "user/meta/table.h"
#include "user/util/crc32c.h"
#include "user/util/file.h"

#define NAME "meta"
#define RECORDS_MAX 32

#define KEEP_CRC 0x1
#define DELETE_RECORD 0x2
#define LONGER_KEY 0x4

enum {
	DIR_INO = META_ROOT + 1,
	FILE_INO,
	LINK_INO,
	ORPHAN_INO,
};

static struct config config = {
	.path = "the config",
	.nr_servers = 1,
	.chunk_shift = LAYOUT_CHUNK_SHIFT_DEFAULT,
	.stripes = 1,
};

/* The cluster before the damage. */
static struct {
	char *file;
	size_t len;
	u32 nr_records;
	struct kv_key keys[RECORDS_MAX];
} sound;

static int make(struct meta *meta, u64 dir, const char *name, u32 mode,
		struct meta_inode *inode)
{
	struct meta_new spec = { .mode = mode };

	spec.target = S_ISLNK(mode) ? "target" : NULL;
	return meta_create(meta, dir, name, &spec, inode);
}

static int note_key(void *arg, const struct kv_key *key,
		    const struct kv_value *value)
{
	require(sound.nr_records < RECORDS_MAX);
	sound.keys[sound.nr_records++] = *key;
	return 0;
}

/* Everything in the directory inherits it. */
static void set_default_acl(struct meta *meta)
{
	static const u8 acl[][4] = {
		{ 2 }, { 0x01, 0, 7 }, {}, { 0x02, 0, 6 },
		{ 9 }, { 0x04, 0, 5 }, {}, { 0x10, 0, 7 },
		{},    { 0x20, 0, 4 }, {},
	};
	struct meta_xattr xattr = { ACL_DEFAULT_NAME, acl, sizeof(acl) };

	require(!meta_set_xattr(meta, DIR_INO, &xattr, 0));
}

static void make_cluster(void)
{
	struct meta_change cut = { .what = META_CUT,
				   .size = LAYOUT_FILE_SIZE_MAX };
	struct meta_inode inode;
	struct meta *meta;
	u64 orphan;

	config.meta = strdup(scratch_file(NAME));
	require(!meta_format(&config, NULL));
	require(!meta_open(&config, &meta, NULL));
	meta->next_chain = 0;
	require(!make(meta, META_ROOT, "dir", S_IFDIR, &inode));
	set_default_acl(meta);
	require(!make(meta, DIR_INO, "file", S_IFREG, &inode));
	require(!make(meta, DIR_INO, "link", S_IFLNK, &inode));
	require(!make(meta, DIR_INO, "orphan", S_IFREG, &inode));
	require(!meta_unlink(meta, DIR_INO, "orphan", &orphan));
	require(orphan == ORPHAN_INO);
	require(!meta_change(meta, FILE_INO, &cut, &inode));
	require(!meta->kv->engine->range(meta->kv, SOLE_KEY(0), SOLE_KEY(0xff),
					 note_key, NULL));
	meta_close(meta);
	require(!file_read(config.meta, 1 << 20, &sound.file, &sound.len));
}

/* Puts the sound file in place, and opens it beneath the envelopes. */
static MDB_txn *raw_begin(MDB_dbi *dbi)
{
	MDB_env *env;
	MDB_txn *txn;

	scratch_clear();
	if (!sound.file)
		make_cluster();
	scratch_write(NAME, sound.file, sound.len);
	require(!mdb_env_create(&env));
	require(!mdb_env_open(env, config.meta, MDB_NOSUBDIR | MDB_NOLOCK,
			      0600));
	require(!mdb_txn_begin(env, NULL, 0, &txn));
	require(!mdb_dbi_open(txn, NULL, 0, dbi));
	return txn;
}

static void raw_end(MDB_txn *txn)
{
	MDB_env *env = mdb_txn_env(txn);

	require(!mdb_txn_commit(txn));
	mdb_env_close(env);
}

static void damage(struct input *in)
{
	MDB_dbi dbi;
	MDB_txn *txn = raw_begin(&dbi);
	struct kv_key key = sound.keys[take_u8(in) % sound.nr_records];
	u8 flags = take_u8(in);
	MDB_val name = { key.len, key.bytes }, value = { in->len, NULL };
	__le32 crc;

	value.mv_data = take_copy(in, value.mv_size);
	if (flags & LONGER_KEY)
		key.bytes[name.mv_size++] = flags;
	if (!(flags & KEEP_CRC) && value.mv_size >= sizeof(crc)) {
		crc = cpu_to_le32(crc32c_extend(crc32c(key.bytes, name.mv_size),
						value.mv_data + sizeof(crc),
						value.mv_size - sizeof(crc)));
		memcpy(value.mv_data, &crc, sizeof(crc));
	}
	if (flags & DELETE_RECORD)
		mdb_del(txn, dbi, &name, NULL);
	else
		require(!mdb_put(txn, dbi, &name, &value, 0));
	raw_end(txn);
	free(value.mv_data);
}

static void check_tables(struct meta *meta)
{
	struct chain_table *table;

	require(meta_cluster(meta)->nr_chains - 1 < LAYOUT_CHAINS_MAX);
	if (meta_get_table(meta, &table))
		return;
	require(table->nr_chains == meta_cluster(meta)->nr_chains);
	for (u32 i = 0; i < table->nr_chains; i++)
		require(chain_valid(&table->chains[i], table->nr_stores));
	free(table);
}

static void check_inode(struct meta *meta, u64 ino)
{
	struct meta_inode inode, again;
	char target[META_TARGET_MAX + 1];

	if (!meta_readlink(meta, ino, target))
		require(memchr(target, 0, sizeof(target)));
	if (meta_get(meta, ino, &inode))
		return;
	require(inode.ino == ino && inode.size <= LAYOUT_FILE_SIZE_MAX);
	require(inode.mtime.tv_nsec >= 0 && inode.mtime.tv_nsec <= 999999999);
	require(inode.layout.nr_stripes <= LAYOUT_STRIPES_MAX);
	require(!S_ISREG(inode.mode) ||
		layout_valid(&inode.layout, meta_cluster(meta)->nr_chains));

	/* Storing it again changes only its time of change. */
	require(!meta_change(meta, ino, &(struct meta_change){}, &again));
	require(!meta_get(meta, ino, &again));
	require(again.mode == inode.mode && again.nlink == inode.nlink &&
		again.size == inode.size && again.cutting == inode.cutting &&
		again.generation == inode.generation &&
		again.mtime.tv_sec == inode.mtime.tv_sec);
	require(!memcmp(&again.layout, &inode.layout, sizeof(inode.layout)));
}

static int check_xattr(void *arg, const struct meta_xattr *xattr)
{
	require(*xattr->name && strlen(xattr->name) <= META_NAME_MAX);
	require(xattr->size <= META_XATTR_SIZE_MAX);
	*(u32 *)arg += crc32c(xattr->value, xattr->size);
	return 0;
}

static void check_xattrs(struct meta *meta, u64 ino)
{
	struct meta_change chmod = { .what = META_SET_MODE, .mode = 0640 };
	struct meta_xattr xattr = { "user.new", "value", 5 };
	struct meta_inode inode;
	u32 sum = 0;

	meta_list_xattrs(meta, ino, check_xattr, &sum);
	if (!meta_change(meta, ino, &chmod, &inode))
		require((inode.mode & 07777) == chmod.mode);
	if (!meta_set_xattr(meta, ino, &xattr, 0))
		require(meta_get_xattr(meta, ino, xattr.name, NULL, 0) == 5);
}

struct listing {
	u64 cookie;
	bool found;
};

static bool take_one(void *arg, const struct meta_entry *entry)
{
	struct listing *listing = arg;

	if (listing->found)
		return false;
	require(*entry->name && !strchr(entry->name, '/'));
	*listing = (struct listing){ entry->cookie, true };
	return true;
}

/* A reader who resumes after every entry comes to an end. */
static void check_listing(struct meta *meta, u64 dir)
{
	struct listing listing = {};
	u32 nr = 0;

	do {
		require(nr++ < RECORDS_MAX);
		listing.found = false;
	} while (!meta_readdir(meta, dir, listing.cookie, take_one, &listing) &&
		 listing.found);
}

static void check_intents(struct meta *meta)
{
	u64 inos[META_INTENT_BATCH];
	struct meta_inode inode;
	int nr;

	nr = meta_list_intents(meta, META_INTENT_CUT, 0, inos);
	require(nr <= 0 || (nr == 1 && inos[0] == FILE_INO));
	meta_finish_cut(meta, FILE_INO, 1, &inode);
	nr = meta_list_intents(meta, META_INTENT_DELETE, 0, inos);
	if (nr > 0)
		require(!meta_finish_deletes(meta, inos, nr));
}

/* What succeeds has happened. */
static void check_changes(struct meta *meta)
{
	struct meta_move move = {
		DIR_INO, "link", META_ROOT, "moved", 0, 0, 0
	};
	struct meta_inode inode, found;
	u64 orphan;

	if (!meta_rename(meta, &move, &orphan))
		require(meta_lookup(meta, DIR_INO, "link", &found) == -ENOENT);
	if (!meta_unlink(meta, DIR_INO, "file", &orphan))
		require(meta_lookup(meta, DIR_INO, "file", &found) == -ENOENT);
	if (!make(meta, DIR_INO, "new", S_IFREG, &inode)) {
		require(inode.ino > LINK_INO);
		require(!meta_lookup(meta, DIR_INO, "new", &found));
		require(found.ino == inode.ino);
	}
}

void fuzz_meta(struct input *in)
{
	struct error err = {};
	struct meta *meta;

	damage(in);
	if (explained(meta_open(&config, &meta, &err), &err))
		return;
	meta->next_chain = 0;
	check_tables(meta);
	for (u64 ino = META_ROOT; ino <= ORPHAN_INO; ino++)
		check_inode(meta, ino);
	check_xattrs(meta, DIR_INO);
	check_xattrs(meta, FILE_INO);
	check_listing(meta, META_ROOT);
	check_listing(meta, DIR_INO);
	check_intents(meta);
	check_changes(meta);
	meta_close(meta);
}

void seed_meta(void)
{
	MDB_dbi dbi;
	MDB_txn *txn = raw_begin(&dbi);

	for (u32 i = 0; i < sound.nr_records; i++) {
		MDB_val name = { sound.keys[i].len, sound.keys[i].bytes };
		MDB_val value;

		require(!mdb_get(txn, dbi, &name, &value));
		seed_begin();
		seed_u8(i);
		seed_u8(0);
		seed_put(value.mv_data, value.mv_size);
	}
	raw_end(txn);
}
