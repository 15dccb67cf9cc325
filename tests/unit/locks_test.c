// SPDX-License-Identifier: GPL-2.0
/* File locks, against Linux's own, and what becomes of a dead mount's. */
#include <stdio.h>
#include <sys/mman.h>

#include "tests/unit/meta_fixture.h"
#include "user/meta/locks.h"
#include "user/meta/roll.h"

#define OWNERS 3
#define STEPS 20000
#define INO 7
#define ORIGIN 0x1234

static void compare_with_linux(struct lock_list *list, int fd, u64 owner)
{
	static const short types[] = { F_RDLCK, F_WRLCK, F_UNLCK };
	struct flock range = {
		.l_type = types[random_in(0, 2)],
		.l_start = random_in(0, 40),
		.l_len = random_in(0, 12),
	};
	struct meta_lock want = {
		.owner = owner,
		.start = range.l_start,
		.end = range.l_len ? (u64)range.l_start + range.l_len - 1 :
				     LOCK_END,
		.type = range.l_type,
	};
	const struct meta_lock *found = want.type == F_UNLCK ?
						NULL :
						lock_list_find(list, &want);

	assert_int_equal(!!fcntl(fd, F_OFD_SETLK, &range), !!found);
	if (!found) {
		assert_ok(lock_list_set(list, &want));
		return;
	}
	assert_ok(fcntl(fd, F_OFD_GETLK, &range));
	assert_int_equal(found->type, range.l_type);
	assert_int_equal(found->start, range.l_start);
	assert_int_equal(found->end,
			 range.l_len ? (u64)range.l_start + range.l_len - 1 :
				       LOCK_END);
}

static void ranges_behave_as_on_the_host(void **state)
{
	int file = memfd_create("locks", 0), fds[OWNERS];
	struct lock_list list = {};
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	for (int i = 0; i < OWNERS; i++)
		fds[i] = open(path, O_RDWR);
	for (int i = 0; i < STEPS; i++) {
		u64 owner = random_in(0, OWNERS - 1);

		compare_with_linux(&list, fds[owner], owner);
	}
	free(list.locks.at);
}

/* A new process of the mount *@id. Returns what enrolling gives. */
static int restart(struct meta_fixture *fixture, u64 *id)
{
	meta_fixture_reopen(fixture);
	assert_ok(meta_become_mount(fixture->meta, id));
	return meta_enrol(fixture->meta, ORIGIN);
}

static int take(struct meta *meta, u64 owner, u8 type, bool flock)
{
	struct meta_lock found, want = {
		.owner = owner,
		.handle = owner + 100,
		.end = LOCK_END,
		.type = type,
		.flock = flock,
	};

	return meta_set_lock(meta, INO, &want, &found);
}

static void closing_ends_the_right_locks(void **state)
{
	struct meta_lock found,
		probe = { .owner = 9, .type = F_WRLCK, .flock = true };
	struct meta_fixture *fixture = *state;
	struct meta *meta;
	u64 id = 0, ino;

	assert_ok(restart(fixture, &id));
	meta = fixture->meta;
	assert_ok(take(meta, 1, F_WRLCK, false));
	assert_ok(take(meta, 1, F_WRLCK, true));
	assert_ok(meta_close_locks(meta, INO, 2, 102));
	assert_int_equal(take(meta, 2, F_RDLCK, false), 1);
	assert_ok(meta_close_locks(meta, INO, 1, 101));
	assert_ok(take(meta, 2, F_RDLCK, false));

	assert_int_equal(meta_test_lock(meta, INO, &probe, &found), 1);
	assert_true(found.closing);
	assert_ok(meta_confirm_locks(meta, INO, &found));
	assert_int_equal(meta_test_lock(meta, INO, &probe, &found), 1);
	assert_false(found.closing);
	assert_ok(meta_drop_locks(meta, INO, id, 101));
	assert_ok(meta_test_lock(meta, INO, &probe, &found));
	assert_ok(meta_next_locked(meta, id, 0, &ino));
	assert_ok(meta_claim(meta, INO));
	assert_ok(meta_leave_roll(meta));
	assert_ok(meta_next_locked(meta, id, 0, &ino));
	assert_ok(meta_drop_claims(meta, id, &ino, 1));
	assert_ok(meta_leave_roll(meta));
	assert_int_equal(meta_next_locked(meta, id, 0, &ino), -ENOENT);
	assert_int_equal(meta_next_mount(meta, 0, &id), -ENOENT);
}

static void only_a_mount_that_left_something_is_fenced(void **state)
{
	u64 idle = 0, writer = 0, locker = 0, judge = 0;
	struct meta_fixture *fixture = *state;
	struct meta_remains remains;

	assert_ok(restart(fixture, &idle));
	assert_ok(restart(fixture, &writer));
	assert_ok(meta_claim(fixture->meta, INO));
	assert_ok(restart(fixture, &locker));
	assert_ok(take(fixture->meta, 1, F_WRLCK, false));
	assert_ok(restart(fixture, &judge));

	assert_int_equal(meta_judge_mount(fixture->meta, judge, &remains),
			 -EBUSY);
	assert_ok(meta_judge_mount(fixture->meta, idle, &remains));
	assert_int_equal(remains.origin, 0);
	assert_ok(meta_judge_mount(fixture->meta, writer, &remains));
	assert_true(remains.origin == ORIGIN && !remains.locks);
	assert_ok(meta_judge_mount(fixture->meta, locker, &remains));
	assert_true(remains.origin == ORIGIN && remains.locks);
	assert_ok(restart(fixture, &idle));
	if (!fixture->config.etcd.name) {
		/* With no mount left, the file of locks has begun anew. */
		assert_ok(take(fixture->meta, 1, F_WRLCK, false));
		return;
	}
	assert_int_equal(take(fixture->meta, 1, F_WRLCK, false), 1);
	assert_ok(meta_strike_off(fixture->meta, locker));
	assert_int_equal(restart(fixture, &locker), META_EXPELLED);
	assert_int_equal(take(fixture->meta, 1, F_WRLCK, true), -EIO);
	assert_int_equal(meta_claim(fixture->meta, INO), -EIO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		file_test(ranges_behave_as_on_the_host, property_setup, NULL),
		meta_test(closing_ends_the_right_locks),
		meta_test(only_a_mount_that_left_something_is_fenced),
	};

	return run_on_engines(tests, ARRAY_SIZE(tests));
}
