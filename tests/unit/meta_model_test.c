// SPDX-License-Identifier: GPL-2.0
/* Random operations on names, with the host's own file system as the model. */
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/posix_acl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tests/unit/meta_fixture.h"
#include "user/meta/acl.h"

#define STEPS 20000
#define STEPS_ON_ETCD 1000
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
	bool with_acls;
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
	struct meta_new spec = {
		.mode = type | 0700 | random_in(0, 077),
		.umask = random_in(0, 077),
	};
	struct meta_inode inode;
	int wanted;

	umask(spec.umask);
	wanted = outcome(S_ISDIR(type) ?
				 mkdirat(trees->model, at->path, spec.mode) :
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
	static const u32 flags[] = { RENAME_NOREPLACE, RENAME_EXCHANGE,
				     RENAME_EXCHANGE, RENAME_WHITEOUT,
				     RENAME_EXCHANGE | RENAME_NOREPLACE };
	struct meta_move move = {
		.dir = at->dir,
		.name = at->name,
		.new_dir = to->dir,
		.new_name = to->name,
		.flags = one_in(2) ? 0 :
				     flags[random_in(0, ARRAY_SIZE(flags) - 1)],
	};
	int wanted = outcome(renameat2(trees->model, at->path, trees->model,
				       to->path, move.flags));
	u64 orphan;
	int ret = meta_rename(trees->meta, &move, &orphan);

	/* For a file moved onto its ancestor, the VFS answers before us. */
	if (ret == -EISDIR && strstr(at->path, to->path) == at->path)
		ret = -ENOTEMPTY;
	assert_int_equal(ret, wanted);
	return orphan;
}

static const char *const acl_names[] = { ACL_ACCESS_NAME, ACL_DEFAULT_NAME };

static void add_acl_entry(struct acl *acl, u32 tag, u32 rights)
{
	acl->value.entries[acl->nr++] = (struct acl_entry){
		cpu_to_le16(tag), cpu_to_le16(rights),
		cpu_to_le32(tag & (ACL_USER | ACL_GROUP) ? getuid() : ~0U)
	};
}

/* Most are valid. The owner keeps every right, so any user can run the test. */
static void random_acl(struct acl *acl)
{
	acl->nr = 0;
	acl->value.version = cpu_to_le32(2);
	add_acl_entry(acl, ACL_USER_OBJ, 7);
	for (u32 tag = ACL_USER; tag <= ACL_OTHER; tag <<= 1) {
		u32 nr = tag & (ACL_GROUP_OBJ | ACL_OTHER) ? 1 : one_in(2);

		if (one_in(20))
			nr = random_in(0, 2);
		while (nr--)
			add_acl_entry(acl, one_in(50) ? random_in(2, 64) : tag,
				      random_in(0, 7 + one_in(10)));
	}
}

static const char *model_path(int model, const char *name)
{
	static char path[64 + META_NAME_MAX];

	snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", model, name);
	return path;
}

static void step_rights(struct trees *trees, struct spot *at)
{
	struct meta_change change = { .what = META_SET_MODE,
				      .mode = 0700 | random_in(0, 077) };
	const char *path = model_path(trees->model, at->path);
	const char *name = acl_names[one_in(2)];
	struct meta *meta = trees->meta;
	struct meta_inode inode;
	struct meta_xattr xattr;
	struct acl acl;

	if (meta_lookup(meta, at->dir, at->name, &inode))
		return;
	random_acl(&acl);
	xattr = (struct meta_xattr){ name, &acl.value, acl_size(&acl) };
	if (one_in(3))
		assert_int_equal(meta_change(meta, inode.ino, &change, &inode),
				 outcome(chmod(path, change.mode)));
	else if (one_in(4))
		assert_int_equal(meta_remove_xattr(meta, inode.ino, name),
				 outcome(removexattr(path, name)));
	else if (S_ISDIR(inode.mode) || name == acl_names[0])
		assert_int_equal(meta_set_xattr(meta, inode.ino, &xattr, 0),
				 outcome(setxattr(path, name, xattr.value,
						  xattr.size, 0)));
}

static void step(struct trees *trees)
{
	struct meta_inode inode;
	struct spot at, to;
	u64 orphan = 0;

	pick(trees, &at);
	pick(trees, &to);
	if (trees->with_acls && one_in(3))
		step_rights(trees, &at);
	else if (one_in(4))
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

static void compare_acls(struct meta *meta, u64 ino, const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(acl_names); i++) {
		char ours[256], theirs[sizeof(ours)];
		int len = meta_get_xattr(meta, ino, acl_names[i], ours,
					 sizeof(ours));

		assert_int_equal(len < 0 ? -1 : len,
				 getxattr(path, acl_names[i], theirs,
					  sizeof(theirs)));
		if (len > 0)
			assert_memory_equal(ours, theirs, len);
	}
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
		assert_int_equal(inode.mode, st.st_mode);
		compare_acls(meta, inode.ino, model_path(model, entry->name));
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

static void run_model(struct meta_fixture *fixture, bool with_acls)
{
	u64 left[META_INTENT_BATCH];
	struct trees trees;
	int steps = fixture->config.etcd.name ? STEPS_ON_ETCD : STEPS;
	char path[128];

	snprintf(path, sizeof(path), "%s/model", fixture->dir);
	assert_ok(mkdir(path, 0700));
	trees = (struct trees){ fixture->meta, open(path, O_RDONLY),
				with_acls };
	for (int i = 1; i <= steps; i++) {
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

static void names_behave_as_on_the_host(void **state)
{
	run_model(*state, false);
}

static void acls_behave_as_on_the_host(void **state)
{
	struct meta_fixture *fixture = *state;

	if (removexattr(fixture->dir, ACL_DEFAULT_NAME))
		skip();
	run_model(fixture, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		meta_test(names_behave_as_on_the_host),
		meta_test(acls_behave_as_on_the_host),
	};

	return run_on_engines(tests, ARRAY_SIZE(tests));
}
