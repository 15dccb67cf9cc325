// SPDX-License-Identifier: GPL-2.0
/* Each kind of damage to the metadata is found, repaired, and then gone. */
#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/meta_fixture.h"
#include "user/check/report.h"
#include "user/meta/access.h"
#include "user/meta/format.h"
#include "user/meta/mend.h"
#include "user/meta/salvage.h"

#define ABSENT 999
#define RANDOM_ROUNDS 150
#define RECORDS_MAX 64

static struct meta_fixture *fixture;
static char findings[65536];

/* The inodes of /dir, /dir/sub, /dir/sub/file, which is /twin too, and so on. */
static u64 dir, sub, file, symlink_ino, fifo;

static u64 make(u64 parent, const char *name, u32 mode)
{
	struct meta_new spec = { .mode = mode };
	struct meta_inode inode;

	spec.target = S_ISLNK(mode) ? "target" : NULL;
	assert_ok(meta_create(fixture->meta, parent, name, &spec, &inode));
	return inode.ino;
}

static int fill_tree(void)
{
	struct meta_inode inode;

	dir = make(META_ROOT, "dir", S_IFDIR | 0755);
	sub = make(dir, "sub", S_IFDIR | 0755);
	file = make(sub, "file", S_IFREG | 0644);
	symlink_ino = make(dir, "symlink", S_IFLNK | 0777);
	fifo = make(dir, "fifo", S_IFIFO | 0644);
	return meta_link(fixture->meta, file, META_ROOT, "twin", &inode);
}

static int make_tree(void **state)
{
	int ret = meta_fixture_open(state);

	fixture = *state;
	return ret ?: fill_tree();
}

static void collect(void *arg, const struct finding *finding)
{
	size_t len = strlen(findings);

	snprintf(findings + len, sizeof(findings) - len, "%s %s;",
		 finding->kind, finding->path ?: "-");
}

static int recover(void *arg, struct meta_inode *inode)
{
	inode->layout = (struct layout){ LAYOUT_CHUNK_SHIFT_DEFAULT, 1, {} };
	inode->generation = 1;
	return inode->ino == file ? 0 : -ENODATA;
}

static const char *audit(bool repairing, u64 high_water)
{
	struct audit audit = {
		.meta = fixture->meta,
		.repairing = repairing,
		.high_water = high_water,
		.report = collect,
		.recover = recover,
	};

	*findings = '\0';
	assert_ok(audit_run(&audit));
	inventory_free(&audit.inventory);
	return findings;
}

static u64 resolve(const char *path)
{
	struct meta_inode inode = { .ino = META_ROOT };
	char copy[256], *rest = strcpy(copy, path);

	while (rest)
		if (meta_lookup(fixture->meta, inode.ino, strsep(&rest, "/"),
				&inode))
			return 0;
	return inode.ino;
}

static u64 resolve_lost(u64 ino, const char *below)
{
	char path[256];

	snprintf(path, sizeof(path), "lost+found/#%llu%s", ino, below);
	return resolve(path);
}

static void assert_repaired(const char *finding)
{
	assert_contains(audit(false, 0), finding);
	assert_contains(audit(true, 0), finding);
	assert_string_equal(audit(false, 0), "");
}

static void assert_restored(const char *finding)
{
	assert_repaired(finding);
	assert_int_equal(resolve("dir/sub/file"), file);
	assert_int_equal(resolve("twin"), file);
	assert_int_equal(resolve("dir/symlink"), symlink_ino);
	assert_int_equal(resolve("dir/fifo"), fifo);
	assert_int_equal(resolve("lost+found"), 0);
}

static struct meta_inode get(u64 ino)
{
	struct meta_inode inode;

	assert_ok(meta_get(fixture->meta, ino, &inode));
	return inode;
}

#define set_field(ino, field, value)                                \
	do {                                                        \
		struct meta_inode __inode = get(ino);               \
		__inode.field = value;                              \
		assert_ok(mend_put_inode(fixture->meta, &__inode)); \
	} while (0)

static void drop(const struct kv_key *key)
{
	assert_ok(mend_drop_key(fixture->meta, key));
}

static void put(const struct kv_key *key, const char *text)
{
	assert_ok(mend_put_key(fixture->meta, key, text, strlen(text)));
}

static struct kv_key *named_key(u8 kind, u64 ino, const char *name)
{
	static struct kv_key key;

	key_of_inode(&key, kind, ino);
	memcpy(key.bytes + key.len, name, strlen(name));
	key.len += strlen(name);
	return &key;
}

static struct kv_key *listed_key(u64 parent, u64 nth)
{
	static struct kv_key key;

	listing_key(&key, parent, META_FIRST_COOKIE + nth);
	return &key;
}

struct placed_entry {
	u64 dir;
	struct meta_entry entry;
};

static int put_entry_body(struct kv_txn *txn, void *arg)
{
	const struct placed_entry *placed = arg;

	entry_put(txn, placed->dir, &placed->entry);
	return 0;
}

static void put_entry(u64 parent, u64 nth, const char *name, u64 ino, u32 type)
{
	struct placed_entry placed = {
		.dir = parent,
		.entry = { .ino = ino,
			   .cookie = META_FIRST_COOKIE + nth,
			   .type = type },
	};

	strcpy(placed.entry.name, name);
	assert_ok(kv_transact(fixture->meta->kv, put_entry_body, &placed));
}

static void drop_entry(u64 parent, u64 nth, const char *name)
{
	drop(named_key(RECORD_ENTRY, parent, name));
	drop(listed_key(parent, nth));
}

/* Beneath the engine, so that the record fails its CRC. */
static void corrupt(const struct kv_key *key)
{
	MDB_val name = { key->len, (void *)key->bytes }, value;
	static u8 bytes[4096];
	MDB_env *env;
	MDB_txn *txn;
	MDB_dbi dbi;

	meta_fixture_close(fixture);
	assert_ok(mdb_env_create(&env));
	assert_ok(mdb_env_open(env, fixture->config.meta, MDB_NOSUBDIR, 0600));
	assert_ok(mdb_txn_begin(env, NULL, 0, &txn));
	assert_ok(mdb_dbi_open(txn, NULL, 0, &dbi));
	assert_ok(mdb_get(txn, dbi, &name, &value));
	value.mv_data = memcpy(bytes, value.mv_data, value.mv_size);
	bytes[value.mv_size - 1]++;
	assert_ok(mdb_put(txn, dbi, &name, &value, 0));
	assert_ok(mdb_txn_commit(txn));
	mdb_env_close(env);
	assert_ok(meta_open_as(&fixture->config, META_READER, &fixture->meta,
			       NULL));
}

static void pending_work_is_no_fault(void **state)
{
	struct meta_change cut = { .what = META_CUT };
	struct meta_inode inode;
	u64 orphan;

	make(dir, "empty", S_IFDIR | 0755);
	assert_ok(meta_rmdir(fixture->meta, dir, "empty", &orphan));
	assert_ok(meta_unlink(fixture->meta, dir, "symlink", &orphan));
	assert_ok(meta_change(fixture->meta, file, &cut, &inode));
	assert_string_equal(audit(false, 0), "");
	assert_string_equal(audit(true, 0), "");
}

static void entries_and_listings_restore_each_other(void **state)
{
	drop(listed_key(sub, 0));
	assert_restored("listing /dir/sub/file;");
	drop(named_key(RECORD_ENTRY, dir, "sub"));
	assert_restored("listing /dir/sub;");
	corrupt(named_key(RECORD_ENTRY, dir, "fifo"));
	corrupt(named_key(RECORD_ENTRY, dir, "sub"));
	corrupt(listed_key(dir, 1));
	assert_restored(
		"damaged-record /dir;damaged-record /dir;damaged-record /dir;");
	put_entry(dir, 1, "fifo", fifo, S_IFIFO);
	assert_restored("listing /dir/symlink;");
}

static void wrong_numbers(void **state)
{
	set_field(file, nlink, 1);
	assert_restored("link-count /twin;");
	set_field(dir, nlink, 2);
	assert_restored("link-count /dir;");
	set_field(sub, size, 0);
	assert_restored("directory /dir/sub;");
	set_field(sub, parent, META_ROOT);
	assert_restored("directory /dir/sub;");
	assert_int_equal(get(sub).parent, dir);
	set_field(dir, next_cookie, META_FIRST_COOKIE + 2);
	assert_restored("directory /dir;");
	set_field(symlink_ino, size, 1);
	assert_restored("symlink /dir/symlink;");
}

static void wrong_entries(void **state)
{
	put_entry(dir, 2, "fifo", fifo, S_IFDIR);
	assert_restored("entry /dir/fifo;");
	put_entry(META_ROOT, 7, "again", sub, S_IFDIR);
	assert_restored("entry /again;");
	put_entry(sub, 7, "root", META_ROOT, S_IFDIR);
	assert_restored("entry /dir/sub/root;");
	put_entry(fifo, 0, "inside", file, S_IFREG);
	assert_restored("entry /dir/fifo/inside;");
	put_entry(dir, 9, "dangling", ABSENT, S_IFREG);
	assert_restored("lost-inode /dir/dangling;");
	assert_int_equal(resolve("dir/dangling"), 0);
}

static void stray_records(void **state)
{
	struct meta_change cut = { .what = META_CUT };
	u64 inos[META_INTENT_BATCH];
	struct meta_inode inode;

	put(INODE_KEY(RECORD_ORPHAN, file), "");
	assert_restored("stray-record /twin;");
	put(INODE_KEY(RECORD_CUT, file), "");
	assert_restored("stray-record /twin;");
	put(INODE_KEY(RECORD_TARGET, dir), "target");
	assert_restored("stray-record /dir;");
	put(INODE_KEY(RECORD_XATTRS, ABSENT), "");
	assert_restored("stray-record -;");
	put(named_key('?', dir, "unknown"), "");
	assert_restored("damaged-record /dir;");

	assert_ok(meta_change(fixture->meta, file, &cut, &inode));
	drop(INODE_KEY(RECORD_CUT, file));
	assert_restored("intent /twin;");
	assert_int_equal(meta_list_intents(fixture->meta, META_INTENT_CUT, 0,
					   inos),
			 1);
}

static void low_counter(void **state)
{
	corrupt(SOLE_KEY(RECORD_NEXT_INO));
	assert_restored("counter -;");
	assert_int_equal(make(dir, "new", S_IFREG), fifo + 1);
	assert_string_equal(audit(true, 50000), "counter -;");
	meta_fixture_reopen(fixture);
	assert_int_equal(make(dir, "newer", S_IFREG), 50001);
}

static void lost_inodes_are_rebuilt(void **state)
{
	char target[META_TARGET_MAX + 1];

	drop(INODE_KEY(RECORD_INODE, META_ROOT));
	assert_restored("lost-inode /;");
	corrupt(INODE_KEY(RECORD_INODE, sub));
	assert_restored("lost-inode /dir/sub;");
	assert_int_equal(get(sub).mode, S_IFDIR | 0700);
	corrupt(INODE_KEY(RECORD_INODE, symlink_ino));
	assert_restored("lost-inode /dir/symlink;");
	assert_ok(meta_readlink(fixture->meta, symlink_ino, target));
	assert_string_equal(target, "target");

	set_field(file, layout.chunk_shift, 99);
	assert_repaired("lost-inode /twin;");
	assert_int_equal(resolve("twin"), 0);
	assert_int_equal(resolve_lost(file, ""), file);
}

static void symlink_without_target(void **state)
{
	drop(INODE_KEY(RECORD_TARGET, symlink_ino));
	assert_repaired("symlink /dir/symlink;");
	assert_int_equal(resolve("dir/symlink"), 0);
}

static void unreachable_inodes_are_adopted(void **state)
{
	drop_entry(dir, 0, "sub");
	assert_repaired("unreachable -;");
	assert_int_equal(resolve_lost(sub, "/file"), file);
	assert_int_equal(get(resolve("lost+found")).mode, S_IFDIR | 0700);
}

static void a_public_lost_and_found_is_not_used(void **state)
{
	make(META_ROOT, "lost+found", S_IFDIR | 0777);
	drop_entry(dir, 2, "fifo");
	assert_repaired("unreachable -;");
	assert_int_equal(get(resolve("lost+found")).size, 0);
	assert_int_equal(get(resolve("lost+found.1")).size, 1);
}

static void cyclic_tree(void **state)
{
	drop_entry(META_ROOT, 0, "dir");
	put_entry(sub, 1, "dir", dir, S_IFDIR);
	set_field(dir, parent, sub);
	assert_repaired("loop -;");
	assert_int_equal(resolve_lost(dir, "/sub/file"), file);
}

static void damaged_tables_are_kept(void **state)
{
	corrupt(SOLE_KEY(RECORD_TABLE_VERSION));
	assert_string_equal(audit(true, 0), "");
	assert_string_equal(audit(false, 0), "damaged-record -;");
}

struct keys {
	u32 nr;
	struct kv_key at[RECORDS_MAX];
};

static int add_key(void *arg, const struct kv_key *key,
		   const struct kv_value *value)
{
	struct keys *keys = arg;

	keys->at[keys->nr++] = *key;
	return keys->nr == RECORDS_MAX;
}

static void damage_at_random(void)
{
	struct kv *kv = fixture->meta->kv;
	u64 inos[] = { META_ROOT, dir, sub, file, symlink_ino, fifo, ABSENT };
	struct keys keys = {};
	struct kv_key *key;

	assert_ok(kv->engine->range(kv, SOLE_KEY('a'), END_KEY, add_key,
				    &keys));
	key = &keys.at[random_u64() % keys.nr];
	/* Without inode and names, a file is only orphan chunks. */
	if (one_in(2) && kv_key_compare(key, INODE_KEY(RECORD_INODE, file)))
		drop(key);
	else if (one_in(2))
		put(key, "nonsense");
	else
		put_entry(inos[random_u64() % ARRAY_SIZE(inos)],
			  random_in(0, 3), one_in(2) ? "sub" : "new",
			  inos[random_u64() % ARRAY_SIZE(inos)],
			  one_in(2) ? S_IFDIR : S_IFREG);
}

static void any_damage_ends_clean(void **state)
{
	for (int round = 0; round < RANDOM_ROUNDS; round++) {
		for (int nr = random_in(1, 6); nr; nr--)
			damage_at_random();
		audit(true, 0);
		assert_string_equal(audit(false, 0), "");
		assert_true(S_ISREG(get(file).mode));
		meta_fixture_close(fixture);
		assert_ok(unlink(fixture->config.meta));
		assert_ok(meta_format(&fixture->config, NULL));
		meta_fixture_reopen(fixture);
		assert_ok(fill_tree());
	}
}

static bool churn(struct meta_fixture *own)
{
	struct meta_move move = { sub, "new", dir, .new_name = "moved" };
	u64 orphan;

	meta_fixture_reopen(own);
	for (int i = 0; i < 500; i++) {
		make(sub, "new", S_IFDIR | 0755);
		if (meta_rename(own->meta, &move, &orphan) ||
		    meta_finish_deletes(own->meta, &orphan, 1))
			return false;
	}
	return true;
}

static void changes_under_way_are_no_fault(void **state)
{
	siginfo_t ended = {};
	pid_t child;

	meta_fixture_close(fixture);
	child = in_child(churn, fixture);
	meta_fixture_reopen(fixture);
	while (!ended.si_pid) {
		assert_string_equal(audit(false, 0), "");
		assert_ok(waitid(P_PID, child, &ended,
				 WEXITED | WNOHANG | WNOWAIT));
	}
	assert_child_succeeds(child);
}

static char *print(const char *path, bool json)
{
	struct byte_range ranges[] = { { 0, 4096 }, { 8192, 8200 } };
	struct report report;
	char *text;
	size_t len;

	report_begin(&report, open_memstream(&text, &len), json);
	report_finding(&report,
		       FINDING("k", .text = "t", .ino = 7, .path = path,
			       .ranges = ranges, .nr_ranges = 2));
	report_end(&report, NULL);
	fclose(report.out);
	return text;
}

static void names_stay_text(void **state)
{
	static const struct {
		const char *path, *text, *json;
	} cases[] = {
		{ "/\xc3\xa9\"\\",
		  "k: /\xc3\xa9\"\\\\, inode 7, bytes 0-4095 8192-8199: t",
		  "\"/\xc3\xa9\\\"\\\\\", \"inode\": 7, \"ranges\": [[0, 4096], [8192, 8200]]," },
		{ "/\n\xc2\x9b", "/\\x0a\\xc2\\x9b,",
		  "\"/\\u000a\\u009b\", \"inode" },
		{ "/\xc0\xaf", "/\\xc0\\xaf,",
		  "\"/\\ufffd\\ufffd\", \"path_hex\": \"2fc0af\"" },
		{ "/\xed\xa0\x80", "/\\xed\\xa0\\x80,", "\"2feda080\"" },
		{ "/\xf0\x9f", "/\\xf0\\x9f,", "\"2ff09f\"" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *text = print(cases[i].path, false);
		char *json = print(cases[i].path, true);

		assert_contains(text, cases[i].text);
		assert_contains(json, cases[i].json);
		free(text);
		free(json);
	}
}

#define tree_test(test) \
	cmocka_unit_test_setup_teardown(test, make_tree, meta_fixture_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		tree_test(pending_work_is_no_fault),
		tree_test(entries_and_listings_restore_each_other),
		tree_test(wrong_numbers),
		tree_test(wrong_entries),
		tree_test(stray_records),
		tree_test(low_counter),
		tree_test(lost_inodes_are_rebuilt),
		tree_test(symlink_without_target),
		tree_test(unreachable_inodes_are_adopted),
		tree_test(a_public_lost_and_found_is_not_used),
		tree_test(cyclic_tree),
		tree_test(damaged_tables_are_kept),
		tree_test(any_damage_ends_clean),
		tree_test(changes_under_way_are_no_fault),
		cmocka_unit_test(names_stay_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
