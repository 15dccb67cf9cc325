// SPDX-License-Identifier: GPL-2.0
/* Making, moving, listing and removing names. */
#include <sys/sysmacros.h>

#include "tests/differ/ops.h"

static void do_mkdir(const struct target *on)
{
	mode_t mode = draw_mode();

	describe(" mode %o", mode);
	observe_call("mkdir", mkdir(on->path, mode));
}

static void do_mknod(const struct target *on)
{
	static const mode_t types[] = { S_IFREG, S_IFIFO, S_IFSOCK, S_IFCHR,
					S_IFBLK, S_IFDIR, 0 };
	const dev_t devices[] = { 0, makedev(240, 1), makedev(4095, 1048575) };
	dev_t device = DRAW_FROM(devices);
	mode_t mode = DRAW_FROM(types);

	mode |= draw_mode();
	describe(" mode %o device %#lx", mode, device);
	observe_call("mknod", mknod(on->path, mode, device));
}

static void do_symlink(const struct target *on)
{
	const char *const odd[] = { "",
				    ".",
				    "..",
				    "../a",
				    "a/",
				    letters(NAME_MAX + 1),
				    letters(PATH_MAX - 1),
				    letters(PATH_MAX) };
	const char *text = on[1].path;

	if (one_in(2))
		text = one_in(2) ? draw_name() : DRAW_FROM(odd);
	describe_path(text);
	observe_call("symlink", symlink(text, on->path));
}

static void do_readlink(const struct target *on)
{
	size_t room = one_in(4) ? draw(4) : PATH_MAX;
	char *text = draw_buffer(room);
	ssize_t len = readlink(on->path, text, room);

	if (observe_call("readlink", len))
		observe_bytes("target", text, len, 0);
}

static void do_link(const struct target *on)
{
	int flags = one_in(4) ? AT_SYMLINK_FOLLOW : 0;

	describe(" flags %#x", flags);
	observe_call("link",
		     linkat(AT_FDCWD, on[0].path, AT_FDCWD, on[1].path, flags));
}

static void do_link_descriptor(const struct target *on)
{
	struct stat st;

	if (exempt(EXEMPT_LINK_AFTER_WRITE))
		observe_call("fstat", fstat(fd_of(on), &st));
	observe_call("link", linkat(proc_fd, proc_path_of(fd_of(on)), AT_FDCWD,
				    on[1].path, AT_SYMLINK_FOLLOW));
}

static void do_unlink(const struct target *on)
{
	observe_call("unlink", unlink(on->path));
}

static void do_rmdir(const struct target *on)
{
	observe_call("rmdir", rmdir(on->path));
}

/* Returns 0 or errno. */
static int move(const struct target *on, int flags)
{
	int result, error;

	describe(" flags %#x", flags);
	result = renameat2(AT_FDCWD, on[0].path, AT_FDCWD, on[1].path, flags);
	error = result ? errno : 0;
	observe_call("rename", result);
	return error;
}

static void do_rename(const struct target *on)
{
	move(on, one_in(5) ? RENAME_NOREPLACE : 0);
}

static void do_exchange(const struct target *on)
{
	move(on, RENAME_EXCHANGE | (one_in(20) ? RENAME_NOREPLACE : 0));
}

static void do_whiteout(const struct target *on)
{
	int flags = RENAME_WHITEOUT | (one_in(4) ? RENAME_NOREPLACE : 0);

	if (move(on, flags) == ENOTEMPTY && exempt(EXEMPT_FAILED_WHITEOUT))
		touch(AT_FDCWD, on->parent);
}

static void do_list(const struct target *on)
{
	int fd = open(on->path, O_RDONLY | O_DIRECTORY);

	if (!observe_call("open", fd < 0 ? -1 : 0))
		return;
	inspect_listing(fd);
	close(fd);
}

/* The directory may have been changed or removed since it was opened. */
static void do_list_again(const struct target *on)
{
	observe_call("rewind", lseek(fd_of(on), 0, SEEK_SET));
	inspect_listing(fd_of(on));
	lseek(fd_of(on), 0, SEEK_SET);
}

struct op name_ops[] = {
	{ "mkdir", "names", 14, do_mkdir, .wants = { NEW_PATH } },
	{ "mknod", "names", 6, do_mknod, .wants = { NEW_PATH } },
	{ "symlink", "names", 8, do_symlink, .wants = { NEW_PATH, OLD_PATH } },
	{ "readlink", "names", 6, do_readlink, .wants = { LINK_PATH } },
	{ "link", "names", 10, do_link, .wants = { OLD_PATH, NEW_PATH } },
	{ "link_descriptor", "names", 6, do_link_descriptor,
	  .wants = { DESCRIPTOR, NEW_PATH } },
	{ "unlink", "names", 20, do_unlink, .wants = { OLD_PATH } },
	{ "rmdir", "names", 8, do_rmdir, .wants = { DIR_PATH } },
	{ "rename", "names", 20, do_rename, .wants = { OLD_PATH, ANY_PATH } },
	{ "rename_directory", "names", 6, do_rename,
	  .wants = { DIR_PATH, DIR_PATH } },
	{ "exchange", "rename_flags", 8, do_exchange,
	  .wants = { OLD_PATH, OLD_PATH } },
	{ "whiteout", "rename_flags", 2, do_whiteout,
	  .wants = { OLD_PATH, ANY_PATH } },
	{ "list", "names", 10, do_list, .wants = { DIR_PATH } },
	{ "list_again", "names", 10, do_list_again, .wants = { OPEN_DIR } },
	{}
};
