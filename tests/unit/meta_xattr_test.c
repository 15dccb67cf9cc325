// SPDX-License-Identifier: GPL-2.0
/* Extended attributes. meta_model_test.c has the rules of ACLs. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/unit/meta_fixture.h"
#include "user/meta/acl.h"
#include "user/meta/records.h"

static char large[META_XATTR_SIZE_MAX + 1];

static struct meta *meta_of(void **state)
{
	return ((struct meta_fixture *)*state)->meta;
}

static int set(struct meta *meta, const char *name, size_t size, u32 flags)
{
	struct meta_xattr xattr = { name, large, size };

	return meta_set_xattr(meta, META_ROOT, &xattr, flags);
}

static int size_of(struct meta *meta, const char *name)
{
	return meta_get_xattr(meta, META_ROOT, name, NULL, 0);
}

static int count_one(void *count, const struct meta_xattr *xattr)
{
	++*(int *)count;
	return 0;
}

static int count(struct meta *meta, u64 ino)
{
	int nr = 0;

	return meta_list_xattrs(meta, ino, count_one, &nr) ?: nr;
}

static void values_are_set_replaced_and_removed(void **state)
{
	struct meta *meta = meta_of(state);
	struct meta_inode before, after;
	char back[8];

	memcpy(large, "a\0b\xff", 4);
	assert_ok(meta_get(meta, META_ROOT, &before));
	assert_int_equal(set(meta, "user.a", 4, META_XATTR_REPLACE), -ENODATA);
	assert_ok(set(meta, "user.a", 0, META_XATTR_CREATE));
	assert_int_equal(size_of(meta, "user.a"), 0);
	assert_ok(set(meta, "user.ab", 1, 0));
	assert_int_equal(set(meta, "user.a", 4, META_XATTR_CREATE), -EEXIST);
	assert_ok(set(meta, "user.a", 4, META_XATTR_REPLACE));
	assert_int_equal(meta_get_xattr(meta, META_ROOT, "user.a", back, 3),
			 -ERANGE);
	assert_int_equal(meta_get_xattr(meta, META_ROOT, "user.a", back, 8), 4);
	assert_memory_equal(back, large, 4);
	assert_int_equal(count(meta, META_ROOT), 2);

	assert_ok(meta_remove_xattr(meta, META_ROOT, "user.a"));
	assert_int_equal(meta_remove_xattr(meta, META_ROOT, "user.a"),
			 -ENODATA);
	assert_int_equal(size_of(meta, "user.a"), -ENODATA);
	assert_ok(meta_remove_xattr(meta, META_ROOT, "user.ab"));
	assert_ok(meta_get(meta, META_ROOT, &after));
	assert_false(after.has_xattrs);
	assert_memory_not_equal(&after.ctime, &before.ctime,
				sizeof(after.ctime));
	assert_memory_equal(&after.mtime, &before.mtime, sizeof(after.mtime));
}

static void names_have_rules(void **state)
{
	char name[META_NAME_MAX + 2] = "trusted.";
	struct meta *meta = meta_of(state);

	assert_int_equal(set(meta, "", 1, 0), -ERANGE);
	assert_int_equal(set(meta, "user.", 1, 0), -EINVAL);
	assert_int_equal(set(meta, "user", 1, 0), -EOPNOTSUPP);
	assert_int_equal(size_of(meta, "system.other"), -EOPNOTSUPP);
	memset(name + 8, 0xff, META_NAME_MAX + 1 - 8);
	assert_int_equal(set(meta, name, 1, 0), -ERANGE);
	name[META_NAME_MAX] = '\0';
	assert_ok(set(meta, name, 1, 0));
	assert_int_equal(size_of(meta, name), 1);
	assert_int_equal(set(meta, ACL_ACCESS_NAME, 4100, 0), -E2BIG);
	assert_int_equal(set(meta, ACL_ACCESS_NAME, 3, 0), -EINVAL);
}

static void an_inode_has_limited_room(void **state)
{
	size_t rest = META_XATTR_SPACE_MAX - META_XATTR_SIZE_MAX -
		      2 * (strlen("user.0") + 5);
	struct meta *meta = meta_of(state);
	char name[32];

	assert_int_equal(set(meta, "user.0", sizeof(large), 0), -E2BIG);
	assert_ok(set(meta, "user.0", META_XATTR_SIZE_MAX, 0));
	assert_int_equal(set(meta, "user.1", rest + 1, 0), -ENOSPC);
	assert_ok(set(meta, "user.1", rest, 0));
	assert_int_equal(set(meta, "user.1", rest + 1, 0), -ENOSPC);
	assert_int_equal(size_of(meta, "user.1"), rest);

	for (int i = 0; i < META_XATTRS_MAX; i++) {
		sprintf(name, "user.%d", i);
		assert_ok(set(meta, name, 1, 0));
	}
	assert_int_equal(set(meta, "user.more", 0, 0), -ENOSPC);
	assert_ok(set(meta, "user.0", 2, 0));
	assert_int_equal(count(meta, META_ROOT), META_XATTRS_MAX);
}

static void they_go_with_their_inode(void **state)
{
	struct meta_xattr xattr = { "user.a", "1", 1 };
	struct meta_new spec = { .mode = S_IFREG };
	struct meta *meta = meta_of(state);
	u64 inos[META_INTENT_BATCH];
	struct meta_inode inode;

	for (int i = 0; i < META_INTENT_BATCH; i++) {
		assert_ok(meta_create(meta, META_ROOT, "a", &spec, &inode));
		assert_ok(meta_set_xattr(meta, inode.ino, &xattr, 0));
		assert_ok(meta_unlink(meta, META_ROOT, "a", &inos[i]));
		assert_int_equal(count(meta, inos[i]), 1);
	}
	assert_ok(meta_finish_deletes(meta, inos, META_INTENT_BATCH));
	for (int i = 0; i < META_INTENT_BATCH; i++)
		assert_int_equal(count(meta, inos[i]), 0);
	assert_int_equal(meta_set_xattr(meta, inos[0], &xattr, 0), -ESTALE);
}

static void a_cut_record_is_damage(void **state)
{
	struct kv_op op = { KV_PUT, *INODE_KEY(RECORD_XATTRS, META_ROOT), {} };
	struct meta *meta = meta_of(state);

	assert_ok(set(meta, "user.a", 4, 0));
	assert_ok(meta->kv->engine->get(meta->kv, &op.key, &op.value));
	while (--op.value.len) {
		assert_ok(meta->kv->engine->commit(meta->kv, &op, 1));
		assert_int_equal(size_of(meta, "user.a"), -EUCLEAN);
		assert_int_equal(set(meta, "user.b", 1, 0), -EUCLEAN);
	}
	free(op.value.data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		meta_test(values_are_set_replaced_and_removed),
		meta_test(names_have_rules),
		meta_test(an_inode_has_limited_room),
		meta_test(they_go_with_their_inode),
		meta_test(a_cut_record_is_damage),
	};

	return run_on_engines(tests, ARRAY_SIZE(tests));
}
