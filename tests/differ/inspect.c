// SPDX-License-Identifier: GPL-2.0
#include "tests/differ/inspect.h"

#include <dirent.h>
#include <sys/xattr.h>
#include <time.h>

#include "tests/differ/draw.h"
#include "tests/differ/exempt.h"
#include "tests/differ/record.h"
#include "tests/differ/side.h"

#define NAMES_MAX 64
#define YEAR (365 * 24 * 3600L)
/* Stands for any time that came from the clock. */
#define RECENT LONG_MIN

static ino_t unsettled[STEPS_MAX];
static size_t nr_unsettled;

void inspect_begin_round(void)
{
	nr_unsettled = 0;
}

static bool is_unsettled(ino_t inode)
{
	for (size_t i = 0; i < nr_unsettled; i++)
		if (unsettled[i] == inode)
			return true;
	return false;
}

void inspect_unsettle_times(ino_t inode)
{
	if (!is_unsettled(inode))
		unsettled[nr_unsettled++] = inode;
}

/* Only the reference can leave something open. */
static void observe_if(bool certain, const char *what, long value)
{
	if (certain || !on_reference())
		observe(what, value);
	else
		observe_nothing();
}

static void observe_time(bool certain, const char *what, struct timespec at)
{
	bool recent = labs(at.tv_sec - time(NULL)) < YEAR;

	observe_if(certain, what, recent ? RECENT : at.tv_sec);
	observe_if(certain, what, recent ? RECENT : at.tv_nsec);
}

void inspect_stat(const struct stat *st)
{
	observe("mode", st->st_mode);
	observe("uid", st->st_uid);
	observe("gid", st->st_gid);
	observe("links", st->st_nlink);
	observe("device", st->st_rdev);
	if (!S_ISDIR(st->st_mode) || !exempt(EXEMPT_DIRECTORY_SIZE))
		observe("size", st->st_size);
	if (!exempt(EXEMPT_BLOCKS))
		observe("blocks", st->st_blocks);
	observe_time(true, "atime", st->st_atim);
	observe_time(!is_unsettled(st->st_ino), "mtime", st->st_mtim);
	observe_time(true, "ctime", st->st_ctim);
}

static void watch(const char *what, int result, struct stat *st)
{
	observe(what, result ? errno : 0);
	if (result)
		st->st_mode = 0;
	else
		inspect_stat(st);
}

static bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

void await_next_tick(void)
{
	struct timespec start, now;

	clock_gettime(CLOCK_REALTIME_COARSE, &start);
	do {
		usleep(500);
		clock_gettime(CLOCK_REALTIME_COARSE, &now);
	} while (same_time(start, now));
}

void inspect_targets(const struct target *on, struct snapshot *snapshot)
{
	struct stat *st = snapshot->of;

	*snapshot = (struct snapshot){};
	clock_gettime(CLOCK_REALTIME_COARSE, &snapshot->coarse_time);
	for (; st < snapshot->of + WATCHED; on++, st += 2) {
		if (on->form == BY_DESCRIPTOR) {
			watch("errno of fstat", fstat(fd_of(on), st), st);
		} else if (on->form == BY_PATH) {
			watch("errno of lstat", lstat(on->path, st), st);
			watch("errno of the parent's lstat",
			      lstat(on->parent, st + 1), st + 1);
		}
	}
}

/* Within one tick of its clock, ext4 may stamp a file and leave it the same. */
static void observe_move(const char *what, ino_t inode, struct timespec from,
			 struct timespec to, struct timespec tick)
{
	bool moved = !same_time(from, to);
	bool this_tick = from.tv_sec == tick.tv_sec ?
				 from.tv_nsec >= tick.tv_nsec :
				 from.tv_sec == tick.tv_sec + 1;

	observe_if(moved || !(this_tick || is_unsettled(inode)), what, moved);
}

void inspect_moves(const struct snapshot *before, const struct snapshot *after)
{
	for (int i = 0; i < WATCHED * WATCHED; i++) {
		const struct stat *old = &before->of[i / WATCHED];
		const struct stat *new = &after->of[i % WATCHED];

		if (!old->st_mode || !new->st_mode ||
		    old->st_ino != new->st_ino)
			continue;
		observe("same inode, before and after", i);
		observe_move("mtime moved", old->st_ino, old->st_mtim,
			     new->st_mtim, before->coarse_time);
		observe_move("ctime moved", old->st_ino, old->st_ctim,
			     new->st_ctim, before->coarse_time);
	}
}

static void observe_range(int fd, off_t pos, off_t end)
{
	for (; pos < end; pos += IO_MAX) {
		size_t len = least(end - pos, IO_MAX);
		char *buffer = draw_buffer(len);
		ssize_t done = pread(fd, buffer, len, pos);

		if (!observe_call("read", done))
			return;
		observe_bytes("data", buffer, done, pos);
	}
}

void inspect_contents(int fd, off_t size)
{
	off_t end = 0;

	for (int i = 0; i < ANCHORS && end <= size; i++) {
		off_t pos = most(anchors[i] - REACH_BELOW, 0);

		if (pos > size)
			break;
		end = least(anchors[i] + REACH_ABOVE, size + 1);
		observe_range(fd, pos, end);
	}
	observe_range(fd, most(end, size - IO_MAX), size + 1);
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void observe_names(const char **names, size_t count)
{
	if (exempt(EXEMPT_LISTING_ORDER))
		qsort(names, count, sizeof(*names), by_text);
	observe("number of names", count);
	for (size_t i = 0; i < count; i++)
		observe_bytes("name", names[i], strlen(names[i]), 0);
}

static void check_entry(int fd, const struct dirent64 *entry)
{
	struct stat st;

	/* Above the root of a side, stat does not look. */
	if (!strcmp(entry->d_name, "..") ||
	    fstatat(fd, entry->d_name, &st, AT_SYMLINK_NOFOLLOW))
		return;
	require("an entry has the inode and type that stat gives",
		entry->d_ino == st.st_ino &&
			entry->d_type == IFTODT(st.st_mode));
}

/* Some batches have room for only one long name. */
void inspect_listing(int fd)
{
	static _Alignas(struct dirent64) char entries[8 * PAGE];
	size_t room = one_in(2) ? sizeof(struct dirent64) : PAGE;
	bool checks = one_in(3);
	const char *names[NAMES_MAX];
	size_t used = 0, count = 0;
	ssize_t len;

	do {
		len = getdents64(fd, entries + used, room);
		used += most(len, 0);
	} while (len > 0 && used + room <= sizeof(entries));
	observe_call("getdents", len);
	for (size_t at = 0; at < used && count < NAMES_MAX;) {
		const struct dirent64 *entry = (void *)(entries + at);

		names[count++] = entry->d_name;
		at += entry->d_reclen;
		if (checks)
			check_entry(fd, entry);
	}
	observe_names(names, count);
}

static size_t split_names(const char *text, size_t len, const char **names)
{
	size_t count = 0;

	for (size_t at = 0; at < len && count < NAMES_MAX;
	     at += strlen(text + at) + 1)
		names[count++] = text + at;
	return count;
}

void inspect_xattr_names(const char *text, size_t len)
{
	const char *names[NAMES_MAX];

	observe_names(names, split_names(text, len, names));
}

static void inspect_xattrs(const char *path)
{
	const char *names[NAMES_MAX];
	char text[PAGE], value[PAGE];
	ssize_t len = llistxattr(path, text, sizeof(text));
	size_t count = split_names(text, most(len, 0), names);

	observe_names(names, count);
	for (size_t i = 0; i < count; i++) {
		len = lgetxattr(path, names[i], value, sizeof(value));
		if (observe_call("getxattr", len))
			observe_bytes("value", value, len, 0);
	}
}

void inspect_path(const char *path)
{
	char text[PATH_MAX];
	struct stat st;
	int fd;

	if (!observe_call("lstat", lstat(path, &st)))
		return;
	inspect_stat(&st);
	inspect_xattrs(path);
	if (S_ISLNK(st.st_mode))
		observe_bytes("target", text,
			      most(readlink(path, text, sizeof(text)), 0), 0);
	if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
		return;
	fd = open(path, O_RDONLY);
	if (!observe_call("open", fd < 0 ? -1 : 0))
		return;
	if (S_ISDIR(st.st_mode))
		inspect_listing(fd);
	else
		inspect_contents(fd, st.st_size);
	close(fd);
}
