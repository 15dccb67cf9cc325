// SPDX-License-Identifier: GPL-2.0
/* Random operations on names, with the host's own file system as the model. */
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/meta_fixture.h"

#define STEPS 20000
#define NAMES 3
#define DEPTH 4

/* A name in a directory that exists in both trees. */
struct spot {
	char path[2 * DEPTH + 1]; /* in the model */
	u64 dir;
	char name[2];
};

struct trees {
	struct meta *meta;
	int model;
};

static void pick(const struct trees *trees, struct spot *spot)
{
	struct meta_inode inode = { .ino = META_ROOT };
	char *end = spot->path;

	for (int depth = 1;; depth++) {
		spot->dir = inode.ino;
		sprintf(spot->name, "%c", 'a' + (int)random_in(0, NAMES - 1));
		end = stpcpy(end, spot->name);
		if (depth == DEPTH || one_in(3) ||
		    meta_lookup(trees->meta, spot->dir, spot->name, &inode) ||
		    !S_ISDIR(inode.mode))
			return;
		*end++ = '/';
	}
}

static int outcome(int ret)
{
	return ret ? -errno : 0;
}

static void step_create(struct trees *trees, struct spot *at, u32 type)
{
	struct meta_new spec = { .mode = type | 0700 };
	struct meta_inode inode;
	int wanted =
		outcome(S_ISDIR(type) ?
				mkdirat(trees->model, at->path, 0700) :
				mknodat(trees->model, at->path, spec.mode, 0));

	assert_int_equal(meta_create(trees->meta, at->dir, at->name, &spec,
				     &inode),
			 wanted);
}

static void step_link(struct trees *trees, struct spot *at, struct spot *to)
{
	int wanted = outcome(linkat(trees->model, at->path, trees->model,
				    to->path, 0));
	struct meta_inode inode;
	int ret = meta_lookup(trees->meta, at->dir, at->name, &inode);

	if (!ret)
		ret = meta_link(trees->meta, inode.ino, to->dir, to->name,
				&inode);
	assert_int_equal(ret, wanted);
}

static u64 step_remove(struct trees *trees, struct spot *at, bool dir)
{
	int wanted = outcome(unlinkat(trees->model, at->path,
				      dir ? AT_REMOVEDIR : 0));
	u64 orphan;

	assert_int_equal((dir ? meta_rmdir : meta_unlink)(trees->meta, at->dir,
							  at->name, &orphan),
			 wanted);
	return orphan;
}

static u64 step_rename(struct trees *trees, struct spot *at, struct spot *to)
{
	bool replace = !one_in(4);
	int wanted = outcome(renameat2(trees->model, at->path, trees->model,
				       to->path,
				       replace ? 0 : RENAME_NOREPLACE));
	u64 orphan;
	int ret = meta_rename(trees->meta, at->dir, at->name, to->dir, to->name,
			      replace, &orphan);

	/* For a file moved onto its ancestor, the VFS answers before us. */
	if (ret == -EISDIR && strstr(at->path, to->path) == at->path)
		ret = -ENOTEMPTY;
	assert_int_equal(ret, wanted);
	return orphan;
}

static void step(struct trees *trees)
{
	struct meta_inode inode;
	struct spot at, to;
	u64 orphan = 0;

	pick(trees, &at);
	pick(trees, &to);
	if (one_in(4))
		step_create(trees, &at, one_in(3) ? S_IFREG : S_IFDIR);
	else if (one_in(8))
		step_link(trees, &at, &to);
	else if (one_in(2))
		orphan = step_remove(trees, &at, one_in(2));
	else
		orphan = step_rename(trees, &at, &to);
	if (!orphan)
		return;
	assert_ok(meta_get(trees->meta, orphan, &inode));
	assert_int_equal(inode.nlink, 0);
	meta_release(trees->meta, orphan);
	assert_ok(meta_finish_deletes(trees->meta, &orphan, 1));
}

struct listing {
	u32 nr;
	struct meta_entry entries[NAMES + 2];
};

static bool take(void *arg, const struct meta_entry *entry)
{
	struct listing *listing = arg;

	assert_true(listing->nr < ARRAY_SIZE(listing->entries));
	listing->entries[listing->nr++] = *entry;
	return true;
}

/* Closes @model. */
static void compare_dirs(struct meta *meta, u64 dir, u64 parent, int model)
{
	DIR *stream = fdopendir(model);
	struct listing listing = {};
	struct meta_inode inode;
	u32 count = 0, subdirs = 0;

	assert_ok(meta_readdir(meta, dir, 0, take, &listing));
	while (readdir(stream))
		count++;
	assert_int_equal(listing.nr, count);
	assert_int_equal(listing.entries[1].ino, parent);
	for (u32 i = 2; i < listing.nr; i++) {
		const struct meta_entry *entry = &listing.entries[i];
		struct stat st;

		assert_ok(fstatat(model, entry->name, &st, 0));
		assert_ok(meta_lookup(meta, dir, entry->name, &inode));
		assert_int_equal(inode.ino, entry->ino);
		assert_int_equal(entry->type, st.st_mode & S_IFMT);
		subdirs += S_ISDIR(st.st_mode);
		if (S_ISDIR(st.st_mode))
			compare_dirs(meta, inode.ino, dir,
				     openat(model, entry->name, O_RDONLY));
		else
			assert_int_equal(inode.nlink, st.st_nlink);
	}
	assert_ok(meta_get(meta, dir, &inode));
	assert_int_equal(inode.nlink, 2 + subdirs);
	assert_int_equal(inode.size, count - 2);
	closedir(stream);
}

static int remove_one(const char *path, const struct stat *st, int type,
		      struct FTW *ftw)
{
	return remove(path);
}

static void names_behave_as_on_the_host(void **state)
{
	struct meta_fixture *fixture = *state;
	u64 left[META_INTENT_BATCH];
	struct trees trees;
	char path[128];

	snprintf(path, sizeof(path), "%s/model", fixture->dir);
	assert_ok(mkdir(path, 0700));
	trees = (struct trees){ fixture->meta, open(path, O_RDONLY) };
	for (int i = 1; i <= STEPS; i++) {
		step(&trees);
		if (i % 200)
			continue;
		meta_fixture_reopen(fixture);
		trees.meta = fixture->meta;
		compare_dirs(trees.meta, META_ROOT, META_ROOT,
			     open(path, O_RDONLY));
	}
	assert_ok(meta_list_intents(trees.meta, META_INTENT_DELETE, 0, left));
	close(trees.model);
	assert_ok(nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		meta_test(names_behave_as_on_the_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
