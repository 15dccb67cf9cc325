// SPDX-License-Identifier: GPL-2.0
/* Modes, owners, times, extended attributes and ACLs. */
#include <endian.h>
#include <sys/xattr.h>

#include <linux/capability.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include "tests/differ/ops.h"

/* So that a file's attributes always fit into one block of ext4. */
#define VALUE_MAX 300
#define ACL_ENTRIES_MAX 6

struct acl {
	struct posix_acl_xattr_header header;
	struct posix_acl_xattr_entry entries[ACL_ENTRIES_MAX];
};

static const char *const acl_names[] = { "system.posix_acl_access",
					 "system.posix_acl_default" };

mode_t draw_mode(void)
{
	static const mode_t usual[] = { 0777, 0777, 0777, 0775, 0755, 0666 };
	mode_t mode = one_in(6) ? draw(01000) : DRAW_FROM(usual);

	return mode | (one_in(3) ? draw(8) << 9 : 0);
}

static void do_stat(const struct target *on)
{
	struct stat st;
	int ret;

	if (on->form == BY_DESCRIPTOR)
		ret = fstat(fd_of(on), &st);
	else
		ret = (one_in(2) ? stat : lstat)(on->path, &st);
	if (observe_call("stat", ret))
		inspect_stat(&st);
}

static void do_access(const struct target *on)
{
	int mode = draw(8);

	describe(" %o", mode);
	observe_call("access", faccessat(AT_FDCWD, on->path, mode, AT_EACCESS));
}

static void do_chmod(const struct target *on)
{
	mode_t mode = draw_mode();

	describe(" %o", mode);
	observe_call("chmod", on->form == BY_PATH ? chmod(on->path, mode) :
						    fchmod(fd_of(on), mode));
}

static bool is_setid(const struct target *file)
{
	return file->st.st_mode & (S_ISUID | S_ISGID);
}

static void do_chown(const struct target *on)
{
	uid_t uid = one_in(3) ? -1U : DRAW_FROM(users).uid;
	gid_t gid = one_in(3) ? -1U : DRAW_FROM(users).gid;

	describe(" %d:%d", uid, gid);
	if (uid == -1U && gid == -1U && is_setid(on) && geteuid() &&
	    geteuid() != on->st.st_uid && exempt(EXEMPT_EMPTY_CHOWN))
		return;
	observe_call("chown", on->form == BY_PATH ?
				      lchown(on->path, uid, gid) :
				      fchown(fd_of(on), uid, gid));
}

static struct timespec draw_time(void)
{
	static const time_t seconds[] = { 0,	       1,	   -1,
					  -2000000000, 1000000000, 1L << 32,
					  15000000000 };
	static const long special[] = { UTIME_NOW, UTIME_OMIT, 0, 999999999 };
	struct timespec time = { .tv_sec = DRAW_FROM(seconds) };

	time.tv_nsec = one_in(2) ? DRAW_FROM(special) : draw(1020000000);
	describe(" %ld.%ld", time.tv_sec, time.tv_nsec);
	return time;
}

static void do_utimens(const struct target *on)
{
	struct timespec pair[2], *times = one_in(6) ? NULL : pair;

	for (int i = 0; times && i < 2; i++)
		times[i] = draw_time();
	observe_call("utimens", on->form == BY_PATH ?
					utimensat(AT_FDCWD, on->path, times,
						  AT_SYMLINK_NOFOLLOW) :
					futimens(fd_of(on), times));
}

static const char *long_xattr_name(size_t len)
{
	static char name[XATTR_NAME_MAX + 2];

	strcpy(stpcpy(name, "user."), letters(len - strlen("user.")));
	return name;
}

static const char *draw_xattr_name(void)
{
	static const char *const usual[] = { "user.a", "user.a",
					     "user.\xff =", "trusted.a",
					     "security.a" };
	static const char *const odd[] = { "",	       "user.",	  "user",
					   "trusted.", "other.a", "system.a" };
	const char *name = DRAW_FROM(usual);

	if (one_in(10))
		name = DRAW_FROM(odd);
	else if (one_in(10))
		name = long_xattr_name(XATTR_NAME_MAX + draw(2));
	describe(" %.12s", name);
	return name;
}

static void set_xattr(const struct target *on, const char *name,
		      const void *value, size_t len, int flags)
{
	describe(" +%zu flags %d", len, flags);
	observe_call("setxattr",
		     on->form == BY_PATH ?
			     lsetxattr(on->path, name, value, len, flags) :
			     fsetxattr(fd_of(on), name, value, len, flags));
}

/* No room asks for the size. */
static size_t draw_room(void)
{
	size_t room = one_in(3) ? draw(3) * 8 : PAGE;

	describe(" into %zu", room);
	return room;
}

static void get_xattr(const struct target *on, const char *name)
{
	size_t room = draw_room();
	char *value = draw_buffer(room);
	ssize_t len = on->form == BY_PATH ?
			      lgetxattr(on->path, name, value, room) :
			      fgetxattr(fd_of(on), name, value, room);

	if (observe_call("getxattr", len) && room)
		observe_bytes("value", value, len, 0);
}

static void remove_xattr(const struct target *on, const char *name)
{
	observe_call("removexattr", on->form == BY_PATH ?
					    lremovexattr(on->path, name) :
					    fremovexattr(fd_of(on), name));
}

static void do_setxattr(const struct target *on)
{
	const char *name = draw_xattr_name();
	size_t len = one_in(8) ? 0 : draw(VALUE_MAX);
	int flags = one_in(3) ? draw(5) : 0;

	if (one_in(40))
		len = XATTR_SIZE_MAX + 1;
	set_xattr(on, name, draw_bytes(), len, flags);
	if (one_in(2))
		get_xattr(on, name);
}

static void do_getxattr(const struct target *on)
{
	get_xattr(on, draw_xattr_name());
}

static void do_removexattr(const struct target *on)
{
	remove_xattr(on, draw_xattr_name());
}

static void do_listxattr(const struct target *on)
{
	size_t room = draw_room();
	char *names = draw_buffer(room);
	ssize_t len = on->form == BY_PATH ? llistxattr(on->path, names, room) :
					    flistxattr(fd_of(on), names, room);

	if (observe_call("listxattr", len) && room)
		inspect_xattr_names(names, len);
}

static long change_somehow(const struct target *file)
{
	int how = draw(4);

	describe(" change %d", how);
	switch (how) {
	case 0:
		return pwrite(fd_of(file), draw_bytes(), PAGE, 0);
	case 1:
		return ftruncate(fd_of(file), file->st.st_size + 1);
	case 2:
		return fallocate(fd_of(file), 0, file->st.st_size, 1);
	default:
		return fchown(fd_of(file), -1, getegid());
	}
}

/* Any change takes a file's capabilities away. */
static void do_capability(const struct target *on)
{
	static const char name[] = "security.capability";
	struct vfs_cap_data value = {
		.magic_etc = htole32(VFS_CAP_REVISION_2),
		.data[0].permitted = htole32(1 << CAP_LEASE),
	};

	if (is_setid(on) && exempt(EXEMPT_SETID_WITH_CAPABILITY))
		return;
	become(&users[0]);
	set_xattr(on, name, &value, sizeof(value), 0);
	become(&DRAW_FROM(users));
	observe_call("change", change_somehow(on));
	get_xattr(on, name);
	become(&users[0]);
	remove_xattr(on, name);
}

static const char *draw_acl_name(const struct target *on)
{
	bool is_default = one_in(S_ISDIR(on->st.st_mode) ? 2 : 12);

	describe(is_default ? " default" : " access");
	return acl_names[is_default];
}

/* Returns the size. Some come out invalid, for want of an entry. */
static size_t draw_acl(struct acl *acl)
{
	static const int tags[ACL_ENTRIES_MAX] = { ACL_USER_OBJ,  ACL_USER,
						   ACL_GROUP_OBJ, ACL_GROUP,
						   ACL_MASK,	  ACL_OTHER };
	struct posix_acl_xattr_entry *entry = acl->entries;
	bool only_mode = one_in(5);

	acl->header.a_version = htole32(POSIX_ACL_XATTR_VERSION);
	for (int i = 0; i < ACL_ENTRIES_MAX; i++) {
		bool named = tags[i] == ACL_USER || tags[i] == ACL_GROUP;
		const struct user *user = &DRAW_FROM(users);
		int allowed = one_in(2) ? 7 : draw(8);
		uint32_t id = tags[i] == ACL_USER ? user->uid : user->gid;

		if (one_in(named ? 3 : 50) ||
		    (only_mode && (named || tags[i] == ACL_MASK)))
			continue;
		entry->e_tag = htole16(tags[i]);
		entry->e_perm = htole16(allowed);
		entry->e_id = htole32(named ? id : -1U);
		describe(" %x:%d:%o", tags[i], entry->e_id, allowed);
		entry++;
	}
	return (char *)entry - (char *)acl;
}

static void do_set_acl(const struct target *on)
{
	const char *name = draw_acl_name(on);
	struct acl acl;

	set_xattr(on, name, &acl, draw_acl(&acl), 0);
	if (one_in(2))
		get_xattr(on, name);
}

static void do_get_acl(const struct target *on)
{
	get_xattr(on, draw_acl_name(on));
}

static void do_remove_acl(const struct target *on)
{
	remove_xattr(on, draw_acl_name(on));
}

struct op attr_ops[] = {
	{ "stat", "attributes", 30, do_stat, .wants = { INODE } },
	{ "access", "attributes", 12, do_access, .wants = { OLD_PATH } },
	{ "chmod", "attributes", 20, do_chmod, .wants = { INODE } },
	{ "chown", "attributes", 15, do_chown, .wants = { INODE } },
	{ "utimens", "attributes", 20, do_utimens, .wants = { INODE } },
	{ "setxattr", "xattrs", 20, do_setxattr, .wants = { INODE } },
	{ "getxattr", "xattrs", 12, do_getxattr, .wants = { INODE } },
	{ "removexattr", "xattrs", 6, do_removexattr, .wants = { INODE } },
	{ "listxattr", "xattrs", 8, do_listxattr, .wants = { INODE } },
	{ "capability", "xattrs", 3, do_capability, .wants = { WRITER } },
	{ "set_acl", "acls", 10, do_set_acl, .wants = { INODE } },
	{ "set_directory_acl", "acls", 4, do_set_acl, .wants = { DIR_PATH } },
	{ "get_acl", "acls", 8, do_get_acl, .wants = { INODE } },
	{ "remove_acl", "acls", 3, do_remove_acl, .wants = { INODE } },
	{}
};
