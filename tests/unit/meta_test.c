// SPDX-License-Identifier: GPL-2.0
/* The metadata's rules, one by one. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/meta_fixture.h"
#include "user/meta/format.h"
#include "user/meta/records.h"
#include "user/meta/table.h"
#include "user/util/file.h"

#define LISTED 200

static struct meta *meta_of(void **state)
{
	return ((struct meta_fixture *)*state)->meta;
}

static struct meta_inode make(struct meta *meta, u64 dir, const char *name,
			      u32 mode)
{
	struct meta_new spec = { .mode = mode };
	struct meta_inode inode;

	assert_ok(meta_create(meta, dir, name, &spec, &inode));
	return inode;
}

static int move(struct meta *meta, u64 dir, const char *name, u64 new_dir,
		const char *new_name, u32 flags)
{
	struct meta_move how = { dir, name, new_dir, new_name, flags, 0, 0 };
	u64 orphan;

	return meta_rename(meta, &how, &orphan);
}

static void assert_open_fails(struct meta_fixture *fixture, int code,
			      const char *words)
{
	struct error err;

	meta_fixture_close(fixture);
	assert_int_equal(meta_open(&fixture->config, &fixture->meta, &err),
			 code);
	assert_contains(err.text, words);
}

static void format_never_overwrites(void **state)
{
	struct meta_fixture *fixture = *state;
	struct meta_cluster before = *meta_cluster(fixture->meta);

	meta_fixture_close(fixture);
	assert_int_equal(meta_format(&fixture->config, NULL), -EEXIST);
	meta_fixture_reopen(fixture);
	assert_memory_equal(meta_cluster(fixture->meta), &before,
			    sizeof(before));
}

static void other_files_are_refused(void **state)
{
	struct meta_fixture *fixture = *state;
	const char *path = fixture->config.meta;
	char *text;
	size_t len;

	assert_open_fails(fixture, -ENOENT, "riofs format");
	assert_int_equal(access(path, F_OK), -1);
	assert_ok(file_replace(path, "", 0));
	assert_open_fails(fixture, -ENOENT, "holds no cluster");
	assert_ok(file_replace(path, "precious", 8));
	assert_open_fails(fixture, -EINVAL, "not a metadata file");
	assert_int_equal(meta_format(&fixture->config, NULL), -EINVAL);
	assert_ok(file_read(path, 100, &text, &len));
	assert_string_equal(text, "precious");
	free(text);
}

static void a_newer_format_is_refused(void **state)
{
	__le32 version = cpu_to_le32(META_FORMAT_VERSION + 1);
	struct kv *kv = meta_of(state)->kv;
	struct kv_op op = { KV_PUT,
			    *SOLE_KEY(RECORD_CLUSTER),
			    { &version, 4, 0 } };

	assert_ok(kv->engine->commit(kv, &op, 1));
	assert_open_fails(*state, -EPROTONOSUPPORT, "newer riofs");
}

static void the_number_of_servers_must_match(void **state)
{
	struct meta_fixture *fixture = *state;

	fixture->config.nr_servers = 2;
	assert_open_fails(fixture, -EINVAL,
			  "is 2, but the cluster was formatted with 3");
}

static void a_stale_table_is_refused(void **state)
{
	struct chain_table *first, *second;
	struct meta *meta = meta_of(state);
	u64 version;

	assert_ok(meta_get_table(meta, &first));
	assert_ok(meta_get_table(meta, &second));
	first->stores[1].uuid[0] = 1;
	second->stores[1].uuid[0] = 2;
	assert_ok(meta_put_table(meta, first));
	assert_int_equal(meta_put_table(meta, second), -ESTALE);
	free(second);
	assert_ok(meta_get_table(meta, &second));
	assert_ok(meta_get_table_version(meta, &version));
	assert_int_equal(second->stores[1].uuid[0], 1);
	assert_int_equal(second->version, first->version);
	assert_int_equal(version, first->version);
	free(second);
	free(first);
}

static void layouts_rotate_over_distinct_stores(void **state)
{
	struct chain_table *table;
	u32 firsts[META_FIXTURE_SERVERS] = {};
	struct meta *meta = meta_of(state);
	char name[16];

	assert_ok(meta_get_table(meta, &table));
	for (u32 i = 0; i < 30 * META_FIXTURE_SERVERS; i++) {
		struct layout layout;
		u32 stores = 0;

		sprintf(name, "%u", i);
		layout = make(meta, META_ROOT, name, S_IFREG).layout;
		assert_int_equal(layout.nr_stripes, META_FIXTURE_SERVERS);
		for (u32 j = 0; j < layout.nr_stripes; j++)
			stores |= 1 << table->chains[layout.chains[j]]
					       .members[0]
					       .store;
		assert_int_equal(stores, 7);
		firsts[table->chains[layout.chains[0]].members[0].store]++;
	}
	for (u32 i = 0; i < META_FIXTURE_SERVERS; i++)
		assert_int_equal(firsts[i], 30);
	free(table);
}

static void numbers_are_never_reused(void **state)
{
	u64 first = make(meta_of(state), META_ROOT, "a", S_IFREG).ino, orphan;

	assert_ok(meta_unlink(meta_of(state), META_ROOT, "a", &orphan));
	assert_ok(meta_finish_deletes(meta_of(state), &orphan, 1));
	meta_fixture_reopen(*state);
	assert_true(make(meta_of(state), META_ROOT, "a", S_IFREG).ino > first);
	assert_ok(meta_skip_inodes(meta_of(state), 1000000));
	assert_true(make(meta_of(state), META_ROOT, "b", S_IFREG).ino >
		    1000000);
	assert_int_equal(meta_skip_inodes(meta_of(state), ~0ULL), -ERANGE);
}

static u64 commit(struct meta *meta, u64 ino, u64 generation, u64 end)
{
	struct meta_inode inode;

	assert_ok(meta_commit_writes(meta, ino,
				     &(struct meta_writes){ generation, end, 1,
							    meta_now() },
				     &inode));
	return inode.size;
}

static void a_cut_outranks_earlier_writes(void **state)
{
	struct meta_change cut = { .what = META_CUT, .size = 10 };
	struct meta_change grow = { .what = META_GROW, .size = 15 };
	struct meta *meta = meta_of(state);
	struct meta_inode inode = make(meta, META_ROOT, "a", S_IFREG);
	u64 ino = inode.ino, inos[META_INTENT_BATCH];

	assert_int_equal(commit(meta, ino, 1, 100), 100);
	assert_int_equal(commit(meta, ino, 1, 50), 100);
	assert_ok(meta_change(meta, ino, &cut, &inode));
	assert_int_equal(inode.generation, 1);
	assert_int_equal(inode.data_version, 3);
	assert_int_equal(commit(meta, ino, 1, 200), 10);
	assert_int_equal(meta_change(meta, ino, &grow, &inode), -EINPROGRESS);
	assert_int_equal(meta_list_intents(meta, META_INTENT_CUT, 0, inos), 1);
	assert_int_equal(inos[0], ino);

	assert_ok(meta_finish_cut(meta, ino, 1, &inode));
	assert_int_equal(meta_list_intents(meta, META_INTENT_CUT, 0, inos), 0);
	assert_int_equal(commit(meta, ino, 1, 200), 10);
	assert_int_equal(commit(meta, ino, 2, 20), 20);
	assert_ok(meta_change(meta, ino, &grow, &inode));
	assert_int_equal(inode.size, 20);

	/* A mount that is late with the first cut must not end the second. */
	assert_ok(meta_change(meta, ino, &cut, &inode));
	assert_ok(meta_finish_cut(meta, ino, 1, &inode));
	assert_true(inode.cutting);
}

static void a_punch_spares_earlier_sizes(void **state)
{
	struct meta_change punch = { META_PUNCH, .start = 4096, .size = 8192 };
	struct meta_change cut = { .what = META_CUT, .size = 10 };
	struct meta *meta = meta_of(state);
	struct meta_inode inode = make(meta, META_ROOT, "a", S_IFREG);
	u64 ino = inode.ino;

	assert_ok(meta_change(meta, ino, &punch, &inode));
	assert_int_equal(commit(meta, ino, 1, 10000), 10000);
	assert_ok(meta_finish_cut(meta, ino, 1, &inode));
	assert_int_equal(inode.generation, 2);
	assert_int_equal(commit(meta, ino, 1, 20000), 20000);

	assert_ok(meta_change(meta, ino, &cut, &inode));
	assert_ok(meta_finish_cut(meta, ino, 2, &inode));
	assert_ok(meta_change(meta, ino, &punch, &inode));
	assert_ok(meta_finish_cut(meta, ino, 3, &inode));
	assert_int_equal(commit(meta, ino, 2, 30000), 10);
	assert_int_equal(commit(meta, ino, 3, 30000), 30000);
}

static void orphans_are_held_and_listed(void **state)
{
	struct meta *meta = meta_of(state);
	u64 inos[META_INTENT_BATCH], orphan;
	u64 named = make(meta, META_ROOT, "named", S_IFREG).ino;
	struct meta_inode inode;

	for (int i = 0; i <= META_INTENT_BATCH; i++) {
		make(meta, META_ROOT, "a", S_IFREG);
		assert_ok(meta_unlink(meta, META_ROOT, "a", &orphan));
		assert_true(meta_held(meta, orphan));
		meta_release(meta, orphan);
		assert_false(meta_held(meta, orphan));
	}
	assert_int_equal(meta_link(meta, orphan, META_ROOT, "b", &inode),
			 -ENOENT);
	assert_int_equal(meta_list_intents(meta, META_INTENT_DELETE, 0, inos),
			 META_INTENT_BATCH);
	assert_ok(meta_finish_deletes(meta, inos, META_INTENT_BATCH));
	assert_int_equal(meta_get(meta, inos[0], &inode), -ESTALE);
	assert_int_equal(meta_list_intents(meta, META_INTENT_DELETE, 0, inos),
			 1);
	assert_int_equal(meta_list_intents(meta, META_INTENT_DELETE, orphan,
					   inos),
			 0);
	assert_ok(meta_finish_deletes(meta, &named, 1));
	assert_ok(meta_get(meta, named, &inode));
}

static void a_temporary_file_can_be_named_once(void **state)
{
	struct meta_new spec = { .mode = S_IFREG | 0666, .umask = 027 };
	struct meta *meta = meta_of(state);
	u64 inos[META_INTENT_BATCH], ino, orphan;
	struct meta_inode inode;

	assert_ok(meta_tmpfile(meta, META_ROOT, &spec, &inode));
	ino = inode.ino;
	assert_int_equal(inode.nlink, 0);
	assert_int_equal(inode.mode, S_IFREG | 0640);
	assert_true(meta_held(meta, ino));
	assert_int_equal(meta_list_intents(meta, META_INTENT_DELETE, 0, inos),
			 1);

	assert_ok(meta_link(meta, ino, META_ROOT, "a", &inode));
	assert_ok(meta_list_intents(meta, META_INTENT_DELETE, 0, inos));
	assert_ok(meta_finish_deletes(meta, &ino, 1));
	assert_ok(meta_lookup(meta, META_ROOT, "a", &inode));
	assert_int_equal(inode.nlink, 1);
	assert_ok(meta_unlink(meta, META_ROOT, "a", &orphan));
	assert_int_equal(meta_link(meta, ino, META_ROOT, "a", &inode), -ENOENT);

	assert_int_equal(meta_tmpfile(meta, ino, &spec, &inode), -ENOTDIR);
	assert_false(meta_held(meta, inode.ino));
}

static void a_loop_is_refused_at_any_depth(void **state)
{
	struct meta *meta = meta_of(state);
	u64 dir = META_ROOT;

	for (int i = 0; i < 3 * KV_TXN_OPS_MAX; i++)
		dir = make(meta, dir, "d", S_IFDIR).ino;
	assert_int_equal(move(meta, META_ROOT, "d", dir, "x", 0), -EINVAL);
	make(meta, META_ROOT, "e", S_IFDIR);
	assert_ok(move(meta, META_ROOT, "e", dir, "x", 0));
	assert_int_equal(move(meta, dir, "x", META_ROOT, "d", RENAME_EXCHANGE),
			 -EINVAL);
}

static bool take_one(void *arg, const struct meta_entry *entry)
{
	struct meta_entry *taken = arg;

	if (taken->ino)
		return false;
	*taken = *entry;
	return true;
}

/* Each entry is renamed, copied and perhaps removed as soon as it is listed. */
static void a_listing_is_stable_under_change(void **state)
{
	struct meta *meta = meta_of(state);
	struct meta_entry entry = {};
	bool seen[LISTED] = {};
	u32 count = 0;
	char name[300];
	u64 orphan;

	for (int i = 0; i < LISTED; i++) {
		sprintf(name, "%d", i);
		make(meta, META_ROOT, name, S_IFREG);
	}
	for (;; count++) {
		entry.ino = 0;
		assert_ok(meta_readdir(meta, META_ROOT, entry.cookie, take_one,
				       &entry));
		if (!entry.ino)
			break;
		if (*entry.name == '.')
			continue;
		assert_false(seen[atoi(entry.name)]);
		seen[atoi(entry.name)] = true;
		sprintf(name, "%s.old", entry.name);
		assert_ok(move(meta, META_ROOT, entry.name, META_ROOT, name,
			       RENAME_NOREPLACE));
		make(meta, META_ROOT, entry.name, S_IFREG);
		if (one_in(2))
			assert_ok(meta_unlink(meta, META_ROOT, name, &orphan));
	}
	assert_int_equal(count, LISTED + 2);
}

static void names_and_targets_have_limits(void **state)
{
	char text[META_TARGET_MAX + 2] = "", back[META_TARGET_MAX + 1];
	struct meta_new link = { .mode = S_IFLNK, .target = text };
	struct meta *meta = meta_of(state);
	struct meta_inode inode;

	memset(text, 0xff, META_TARGET_MAX + 1);
	assert_int_equal(meta_create(meta, META_ROOT, "l", &link, &inode),
			 -ENAMETOOLONG);
	text[META_TARGET_MAX] = '\0';
	assert_ok(meta_create(meta, META_ROOT, "l", &link, &inode));
	assert_ok(meta_readlink(meta, inode.ino, back));
	assert_string_equal(back, text);
	assert_int_equal(meta_readlink(meta, META_ROOT, back), -EINVAL);
	text[META_NAME_MAX + 1] = '\0';
	assert_int_equal(meta_lookup(meta, META_ROOT, text, &inode),
			 -ENAMETOOLONG);
	text[META_NAME_MAX] = '\0';
	make(meta, META_ROOT, text, S_IFREG);
	assert_ok(meta_lookup(meta, META_ROOT, text, &inode));
}

static void put_record(struct meta *meta, const struct kv_key *key, void *data,
		       size_t len)
{
	struct kv_op op = { KV_PUT, *key, { data, len, 0 } };

	assert_ok(meta->kv->engine->commit(meta->kv, &op, 1));
}

static bool take_any(void *arg, const struct meta_entry *entry)
{
	return true;
}

static void an_entry_must_match_its_key(void **state)
{
	struct meta *meta = meta_of(state);
	struct meta_inode inode;
	struct kv_value entry;
	struct kv_key key;

	make(meta, META_ROOT, "a", S_IFREG);
	listing_key(&key, META_ROOT, META_FIRST_COOKIE);
	assert_ok(meta->kv->engine->get(meta->kv, &key, &entry));

	listing_key(&key, META_ROOT, META_FIRST_COOKIE + 1);
	put_record(meta, &key, entry.data, entry.len);
	assert_int_equal(meta_readdir(meta, META_ROOT, 0, take_any, NULL),
			 -EUCLEAN);

	key_of_inode(&key, RECORD_ENTRY, META_ROOT);
	key.bytes[key.len++] = 'b';
	put_record(meta, &key, entry.data, entry.len);
	assert_int_equal(meta_lookup(meta, META_ROOT, "b", &inode), -EUCLEAN);
	free(entry.data);
}

static int put_inode_body(struct kv_txn *txn, void *inode)
{
	inode_put(txn, inode);
	return 0;
}

static void a_damaged_counter_makes_no_file(void **state)
{
	struct meta_inode dir = make(meta_of(state), META_ROOT, "d", S_IFDIR);
	struct meta_new spec = { .mode = S_IFREG };
	struct meta_inode inode;

	dir.next_cookie = META_FIRST_COOKIE - 1;
	assert_ok(kv_transact(meta_of(state)->kv, put_inode_body, &dir));
	assert_int_equal(meta_create(meta_of(state), dir.ino, "f", &spec,
				     &inode),
			 -EUCLEAN);

	for (u64 ino = 0; ino <= dir.ino; ino++) {
		__le64 next = cpu_to_le64(ino);

		meta_fixture_reopen(*state);
		put_record(meta_of(state), SOLE_KEY(RECORD_NEXT_INO), &next,
			   sizeof(next));
		assert_int_equal(meta_create(meta_of(state), META_ROOT, "f",
					     &spec, &inode),
				 -EUCLEAN);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		meta_test(format_never_overwrites),
		bare_file_test(other_files_are_refused),
		meta_test(a_newer_format_is_refused),
		meta_test(the_number_of_servers_must_match),
		meta_test(a_stale_table_is_refused),
		meta_test(layouts_rotate_over_distinct_stores),
		meta_test(numbers_are_never_reused),
		meta_test(a_cut_outranks_earlier_writes),
		meta_test(a_punch_spares_earlier_sizes),
		meta_test(orphans_are_held_and_listed),
		meta_test(a_temporary_file_can_be_named_once),
		meta_test(a_loop_is_refused_at_any_depth),
		meta_test(a_listing_is_stable_under_change),
		meta_test(names_and_targets_have_limits),
		meta_test(an_entry_must_match_its_key),
		meta_test(a_damaged_counter_makes_no_file),
	};

	return run_on_engines(tests, ARRAY_SIZE(tests));
}
