// SPDX-License-Identifier: GPL-2.0
#include "tests/differ/side.h"

#include <grp.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/mount.h>

#include "tests/differ/exempt.h"

const struct user users[USERS] = {
	{ 0, 0, 0 },
	{ 1001, 1001, 2000 },
	{ 1002, 1002, 1001 },
	{ 70000, 2000, 2000 },
};

struct side reference, subject, *side;
int proc_fd;

static struct side *const both[] = { &reference, &subject };
static const struct user *current_user = users;
static int real_root;

static int open_directory(int at, const char *path)
{
	int fd = openat(at, path, O_PATH | O_DIRECTORY);

	must(fd >= 0, path);
	return fd;
}

/* A private mount with the flags of riofs, so that no device can be opened. */
static void side_open(struct side *which, const char *path)
{
	struct mount_attr attr = {
		.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
			    MOUNT_ATTR_NOATIME,
		.attr_clr = MOUNT_ATTR__ATIME,
	};

	which->path = path;
	which->top = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE);
	must(which->top >= 0, path);
	must(!mount_setattr(which->top, "", AT_EMPTY_PATH, &attr, sizeof(attr)),
	     "mount_setattr");
	memset(which->fds, -1, sizeof(which->fds));
}

void sides_open(const char *reference_path, const char *subject_path)
{
	if (geteuid())
		errx(BROKEN, "run it as root: it acts as several users");
	must(!setgroups(0, NULL), "setgroups");
	real_root = open_directory(AT_FDCWD, "/");
	proc_fd = open_directory(AT_FDCWD, "/proc");
	side_open(&reference, reference_path);
	side_open(&subject, subject_path);
}

void sides_begin(const char *name, bool create)
{
	umask(0);
	for (size_t i = 0; i < COUNT(both); i++) {
		must(!create || !mkdirat(both[i]->top, name, 0777), name);
		both[i]->root = open_directory(both[i]->top, name);
	}
}

void sides_end(void)
{
	for (size_t i = 0; i < COUNT(both); i++) {
		side = both[i];
		side_release();
		close(side->root);
	}
	side_leave();
}

static void change_root(int fd)
{
	must(!fchdir(fd) && !chroot("."), "chroot");
}

void side_enter(struct side *which)
{
	side = which;
	change_root(side->root);
}

void side_leave(void)
{
	side = NULL;
	change_root(real_root);
}

static void drop_locks(int fd)
{
	struct flock all = { .l_type = F_UNLCK };

	must(!flock(fd, LOCK_UN) && !fcntl(fd, F_OFD_SETLK, &all), "unlocking");
}

int side_close(int slot)
{
	int fd = side->fds[slot];

	if (side->was_mapped[slot] && exempt(EXEMPT_MAPPED_LOCKS))
		drop_locks(fd);
	side->was_mapped[slot] = false;
	side->fds[slot] = -1;
	return fd < 0 ? 0 : close(fd);
}

int side_unmap(int slot)
{
	struct mapping mapping = side->mappings[slot];

	if (!mapping.start)
		return 0;
	side->mappings[slot].start = NULL;
	if (on_reference())
		close(mapping.inode_fd);
	return munmap(mapping.start, mapping.len);
}

void side_release(void)
{
	for (int slot = 0; slot < FILES; slot++)
		must(!side_close(slot), "close");
	for (int slot = 0; slot < MAPPINGS; slot++)
		must(!side_unmap(slot), "munmap");
}

/* Every change is to or from root. */
void become(const struct user *user)
{
	if (user == current_user)
		return;
	current_user = user;
	if (!user->uid)
		must(!seteuid(0), "seteuid");
	must(!setgroups(!!user->uid, &user->other_gid) && !setegid(user->gid) &&
		     !seteuid(user->uid),
	     "changing the user");
}

void forget_cached(void)
{
	int fd = openat(proc_fd, "sys/vm/drop_caches", O_WRONLY);

	must(fd >= 0 && write(fd, "3", 1) == 1, "dropping the caches");
	close(fd);
}

const char *proc_path_of(int fd)
{
	static char path[32];

	snprintf(path, sizeof(path), "self/fd/%d", fd);
	return path;
}
