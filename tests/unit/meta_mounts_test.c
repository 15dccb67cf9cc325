// SPDX-License-Identifier: GPL-2.0
/* What a mount leaves in the metadata for whoever comes after it. */
#include <stdio.h>
#include <sys/stat.h>

#include "tests/unit/meta_fixture.h"
#include "user/meta/admin.h"

static const struct meta_new plain = { .mode = S_IFREG };

/* A new process of the mount *@id. */
static struct meta *restart(void **state, u64 *id)
{
	struct meta_fixture *fixture = *state;

	meta_set_operation(0);
	meta_fixture_reopen(fixture);
	assert_ok(meta_become_mount(fixture->meta, id));
	return fixture->meta;
}

static void claims_outlive_their_mount(void **state)
{
	struct meta_new claimed = { .mode = S_IFREG, .claimed = true };
	u64 dead = 0, next = 0, found, inos[META_CLAIM_BATCH];
	struct meta *meta = restart(state, &dead);
	struct meta_inode first, second;

	assert_ok(meta_create(meta, META_ROOT, "a", &claimed, &first));
	assert_ok(meta_create(meta, META_ROOT, "b", &plain, &second));
	assert_int_equal(meta_is_claimed(meta, second.ino), 0);
	assert_ok(meta_claim(meta, second.ino));
	assert_true(meta_held(meta, meta_mount(dead)));

	meta = restart(state, &next);
	assert_false(meta_held(meta, meta_mount(dead)));
	assert_ok(meta_next_mount(meta, 0, &found));
	assert_int_equal(found, dead);
	assert_int_equal(meta_is_claimed(meta, first.ino), 1);
	assert_int_equal(meta_list_claims(meta, dead, 0, inos), 2);
	assert_ok(meta_drop_claims(meta, dead, inos, 2));
	assert_int_equal(meta_next_mount(meta, 0, &found), -ENOENT);
}

static void a_repeated_operation_changes_nothing(void **state)
{
	struct meta_move swap = { META_ROOT, "a", META_ROOT, "b",
				  .flags = RENAME_EXCHANGE };
	struct meta_inode a, b, inode;
	u64 id = 0, orphan;
	struct meta *meta = restart(state, &id);

	assert_ok(meta_create(meta, META_ROOT, "a", &plain, &a));
	meta_set_operation(10);
	assert_ok(meta_create(meta, META_ROOT, "b", &plain, &b));

	meta = restart(state, &id);
	meta_set_operation(10);
	assert_ok(meta_create(meta, META_ROOT, "b", &plain, &inode));
	assert_int_equal(inode.ino, b.ino);
	meta_set_operation(12);
	assert_int_equal(meta_create(meta, META_ROOT, "b", &plain, &inode),
			 -EEXIST);
	assert_ok(meta_rename(meta, &swap, &orphan));

	meta = restart(state, &id);
	meta_set_operation(12);
	assert_ok(meta_rename(meta, &swap, &orphan));
	assert_ok(meta_lookup(meta, META_ROOT, "a", &inode));
	assert_int_equal(inode.ino, b.ino);

	/* Another mount's numbers mean something else. */
	id = 0;
	meta = restart(state, &id);
	meta_set_operation(12);
	assert_ok(meta_rename(meta, &swap, &orphan));
	assert_ok(meta_lookup(meta, META_ROOT, "a", &inode));
	assert_int_equal(inode.ino, a.ino);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		meta_test(claims_outlive_their_mount),
		meta_test(a_repeated_operation_changes_nothing),
	};

	return run_on_engines(tests, ARRAY_SIZE(tests));
}
