// SPDX-License-Identifier: GPL-2.0
/* Descriptors, sizes, holes, locks and caches. */
#include <sys/file.h>

#include "tests/differ/ops.h"

static int draw_open_flags(void)
{
	static const int modes[] = { O_RDWR, O_RDWR, O_RDWR,   O_RDWR,
				     O_RDWR, O_RDWR, O_RDONLY, O_WRONLY };
	static const struct {
		int flag;
		int one_in;
	} extras[] = {
		{ O_APPEND, 8 },   { O_TRUNC, 10 },	{ O_SYNC, 30 },
		{ O_DSYNC, 30 },   { O_EXCL, 12 },	{ O_NOFOLLOW, 10 },
		{ O_NOATIME, 30 }, { O_DIRECTORY, 50 },
	};
	/* A FIFO must not wait for its other end. */
	int flags = DRAW_FROM(modes) | O_NONBLOCK;

	for (size_t i = 0; i < COUNT(extras); i++)
		if (one_in(extras[i].one_in))
			flags |= extras[i].flag;
	return flags;
}

static void describe_flags(int flags)
{
	describe(" flags %#o%s%s%s%s", flags, flags & O_DIRECT ? " direct" : "",
		 flags & O_APPEND ? " append" : "",
		 flags & O_TRUNC ? " trunc" : "",
		 flags & O_DSYNC ? " sync" : "");
}

static void relax_reference(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	if (on_reference() && flags & O_DIRECT &&
	    exempt(EXEMPT_DIRECT_ALIGNMENT))
		must(!fcntl(fd, F_SETFL, flags & ~O_DIRECT), "F_SETFL");
}

static void open_into_slot(int at, const char *path, int flags)
{
	mode_t mode = draw_mode();
	int slot = draw(FILES);
	struct stat st;
	int fd;

	describe_flags(flags);
	describe(" mode %o as fd%d", mode, slot);
	fd = openat(at, path, flags, mode);
	if (!observe_call("open", fd < 0 ? -1 : 0))
		return;
	observe_call("close", side_close(slot));
	side->fds[slot] = fd;
	relax_reference(fd);
	if (on_reference() && !fstat(fd, &st))
		concerns(st.st_ino);
	/* I/O on a FIFO is none of the file system's business. */
	if (fcntl(fd, F_GETPIPE_SZ) > 0)
		side_close(slot);
}

static void do_open(const struct target *on)
{
	open_into_slot(AT_FDCWD, on->path, draw_open_flags());
}

static void do_create(const struct target *on)
{
	open_into_slot(AT_FDCWD, on->path, draw_open_flags() | O_CREAT);
}

static void do_create_direct(const struct target *on)
{
	open_into_slot(AT_FDCWD, on->path,
		       draw_open_flags() | O_CREAT | O_DIRECT);
}

static void do_open_directory(const struct target *on)
{
	open_into_slot(AT_FDCWD, on->path, O_RDONLY | O_DIRECTORY);
}

static void do_tmpfile(const struct target *on)
{
	open_into_slot(AT_FDCWD, on->path, draw_open_flags() | O_TMPFILE);
}

/* This also opens a file that has no name. */
static void do_reopen(const struct target *on)
{
	open_into_slot(proc_fd, proc_path_of(fd_of(on)),
		       draw_open_flags() & ~O_NOFOLLOW);
}

static void do_reopen_direct(const struct target *on)
{
	open_into_slot(proc_fd, proc_path_of(fd_of(on)),
		       (draw_open_flags() & ~O_NOFOLLOW) | O_DIRECT);
}

static void do_close(const struct target *on)
{
	observe_call("close", side_close(on->slot));
}

static void set_flag(int fd, int flag)
{
	bool set = one_in(3);
	int flags = (fcntl(fd, F_GETFL) & ~flag) | (set ? flag : 0);

	describe(set ? " on" : " off");
	observe_call("F_SETFL", fcntl(fd, F_SETFL, flags));
	relax_reference(fd);
}

static void do_set_append(const struct target *on)
{
	set_flag(fd_of(on), O_APPEND);
}

static void do_set_direct(const struct target *on)
{
	set_flag(fd_of(on), O_DIRECT);
}

static void do_fsync(const struct target *on)
{
	observe_call("fsync", (one_in(2) ? fsync : fdatasync)(fd_of(on)));
}

static void do_truncate(const struct target *on)
{
	off_t size = one_in(50) ? -1 : draw_offset(on->st.st_size);

	describe(" to %ld", size);
	observe_call("truncate", on->form == BY_PATH ?
					 truncate(on->path, size) :
					 ftruncate(fd_of(on), size));
}

void touch(int at, const char *path)
{
	static const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
						 { .tv_nsec = UTIME_NOW } };

	become(&users[0]);
	observe_call("utimensat", utimensat(at, path, times, AT_EMPTY_PATH));
}

static void allocate(const struct target *file, int mode, off_t len)
{
	off_t pos = one_in(50) ? -1 : draw_offset(file->st.st_size);
	off_t size = file->st.st_size;
	bool grows = !(mode & FALLOC_FL_KEEP_SIZE) && pos + len > size;
	bool clears = mode & ~FALLOC_FL_KEEP_SIZE && pos < size;

	describe(" mode %#x %ld+%ld", mode, pos, len);
	if (observe_call("fallocate", fallocate(fd_of(file), mode, pos, len)) &&
	    !grows && !clears && exempt(EXEMPT_IDLE_ALLOCATION))
		touch(fd_of(file), "");
}

static int draw_keep_size(void)
{
	return one_in(2) ? FALLOC_FL_KEEP_SIZE : 0;
}

static void do_allocate(const struct target *on)
{
	int mode = draw_keep_size();

	if (one_in(10) && !exempt(EXEMPT_MOVING_RANGES))
		mode = one_in(2) ? FALLOC_FL_COLLAPSE_RANGE :
				   FALLOC_FL_INSERT_RANGE;
	allocate(on, mode, draw_length());
}

static void do_punch(const struct target *on)
{
	int keep = one_in(30) ? 0 : FALLOC_FL_KEEP_SIZE;
	off_t len = one_in(12) ? anchors[1] : (off_t)draw_length();

	allocate(on, FALLOC_FL_PUNCH_HOLE | keep, len);
}

static void do_zero(const struct target *on)
{
	int keep = draw_keep_size();

	allocate(on, FALLOC_FL_ZERO_RANGE | keep, draw_length());
}

static void do_seek(const struct target *on)
{
	static const int choices[] = { SEEK_SET, SEEK_SET, SEEK_CUR, SEEK_END };
	int whence = DRAW_FROM(choices);
	off_t offset = whence == SEEK_SET ? draw_offset(on->st.st_size) :
					    -(off_t)draw_length();

	describe(" %ld from %d", offset, whence);
	if (S_ISREG(on->st.st_mode))
		observe_call("lseek", lseek(fd_of(on), offset, whence));
}

/* True also if the descriptor cannot read. */
static bool reference_has_zeros(const struct target *file, off_t pos, off_t end)
{
	static const char zeros[CHUNK];
	static char bytes[CHUNK];
	int fd = reference.fds[file->slot];
	off_t position = lseek(fd, 0, SEEK_CUR);
	bool same = true;

	while (same && (pos = lseek(fd, pos, SEEK_DATA)) >= 0 && pos < end) {
		ssize_t len = pread(fd, bytes, least(CHUNK, end - pos), pos);

		if (len <= 0)
			break;
		same = !memcmp(bytes, zeros, len);
		pos += len;
	}
	lseek(fd, position, SEEK_SET);
	return same;
}

/* Returns where the search ended, which is the size if there is no data. */
static off_t seek_within(const struct target *file, off_t pos, int whence)
{
	off_t found = lseek(fd_of(file), pos, whence);

	if (found < 0 && errno == ENXIO && whence == SEEK_DATA)
		return file->st.st_size;
	require("the search ends between its start and the size",
		found >= pos && found <= file->st.st_size);
	if (!exempt(EXEMPT_HOLE_BORDERS))
		observe("border", found);
	return found;
}

static void do_seek_hole(const struct target *on)
{
	off_t size = on->st.st_size;
	off_t pos = one_in(30) ? -1 : draw_offset(size);
	int whence = one_in(2) ? SEEK_HOLE : SEEK_DATA;
	off_t hole = pos, data;

	describe(" %s from %ld", whence == SEEK_HOLE ? "hole" : "data", pos);
	if (!S_ISREG(on->st.st_mode))
		return;
	if (pos < 0 || pos >= size) {
		observe_call("lseek", lseek(fd_of(on), pos, whence));
		return;
	}
	if (whence == SEEK_HOLE)
		hole = seek_within(on, pos, SEEK_HOLE);
	if (hole >= 0 && hole < size) {
		data = seek_within(on, hole, SEEK_DATA);
		require("a hole is not empty",
			whence == SEEK_DATA || data > hole);
		require("a hole has only zeros",
			reference_has_zeros(on, hole, data));
	}
	observe_call("lseek", lseek(fd_of(on), pos, SEEK_SET));
}

static void do_flock(const struct target *on)
{
	static const int choices[] = { LOCK_SH, LOCK_EX, LOCK_UN };
	int how = DRAW_FROM(choices);

	describe(" %d", how);
	observe_call("flock", flock(fd_of(on), how | LOCK_NB));
}

/* The locks of a descriptor conflict with those of its own process. */
static void do_lock(const struct target *on)
{
	static const int commands[] = { F_SETLK, F_OFD_SETLK, F_GETLK,
					F_OFD_GETLK };
	static const short types[] = { F_RDLCK, F_WRLCK, F_WRLCK, F_UNLCK };
	int command = DRAW_FROM(commands);
	struct flock lock = { .l_type = DRAW_FROM(types) };

	lock.l_start = draw_offset(0);
	lock.l_len = one_in(3) ? 0 : draw_length();
	describe(" command %d type %d %ld+%ld", command, lock.l_type,
		 lock.l_start, lock.l_len);
	if (!observe_call("fcntl", fcntl(fd_of(on), command, &lock)))
		return;
	observe("lock type", lock.l_type);
	observe("lock start", lock.l_start);
	observe("lock length", lock.l_len);
}

static void do_advise(const struct target *on)
{
	static const int choices[] = { POSIX_FADV_DONTNEED, POSIX_FADV_WILLNEED,
				       POSIX_FADV_RANDOM,
				       POSIX_FADV_SEQUENTIAL };
	int advice = DRAW_FROM(choices);
	off_t pos = draw_offset(on->st.st_size);

	describe(" %d at %ld", advice, pos);
	observe("posix_fadvise", posix_fadvise(fd_of(on), pos, IO_MAX, advice));
}

static void do_drop_caches(const struct target *on)
{
	become(&users[0]);
	if (!on_reference())
		forget_cached();
}

struct op file_ops[] = {
	{ "open", "file", 20, do_open, .wants = { FILE_PATH } },
	{ "create", "file", 20, do_create, .wants = { ANY_PATH } },
	{ "open_directory", "file", 4, do_open_directory,
	  .wants = { DIR_PATH } },
	{ "tmpfile", "tmpfile", 4, do_tmpfile, .wants = { DIR_PATH } },
	{ "reopen", "file", 10, do_reopen, .wants = { DESCRIPTOR } },
	{ "close", "file", 8, do_close, .wants = { DESCRIPTOR } },
	{ "set_append", "file", 4, do_set_append, .wants = { DESCRIPTOR } },
	{ "create_direct", "direct", 10, do_create_direct,
	  .wants = { ANY_PATH } },
	{ "reopen_direct", "direct", 8, do_reopen_direct,
	  .wants = { DESCRIPTOR } },
	{ "set_direct", "direct", 4, do_set_direct, .wants = { DESCRIPTOR } },
	{ "fsync", "file", 8, do_fsync, .wants = { DESCRIPTOR } },
	{ "seek", "file", 15, do_seek, .wants = { DESCRIPTOR } },
	{ "ftruncate", "size", 20, do_truncate, .wants = { WRITER } },
	{ "truncate", "size", 8, do_truncate, .wants = { FILE_PATH } },
	{ "allocate", "size", 8, do_allocate, .wants = { WRITER } },
	{ "punch", "holes", 12, do_punch, .wants = { WRITER } },
	{ "zero", "holes", 8, do_zero, .wants = { WRITER } },
	{ "seek_hole", "holes", 15, do_seek_hole, .wants = { READER } },
	{ "flock", "locks", 10, do_flock, .wants = { DESCRIPTOR } },
	{ "lock", "locks", 20, do_lock, .wants = { DESCRIPTOR } },
	{ "advise", "caches", 8, do_advise, .wants = { DESCRIPTOR } },
	{ "drop_caches", "caches", 2, do_drop_caches, .wants = { NOTHING } },
	{}
};
