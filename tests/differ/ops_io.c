// SPDX-License-Identifier: GPL-2.0
/* Reading and writing through a descriptor, by every system call. */
#include <linux/aio_abi.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "tests/differ/ops.h"

#define PIECES_MAX 5

struct range {
	off_t pos;
	size_t len;
};

static aio_context_t aio;
static int pipe_out, pipe_in;

void io_init(void)
{
	int ends[2];

	must(!syscall(SYS_io_setup, PIECES_MAX, &aio), "io_setup");
	must(!pipe2(ends, O_NONBLOCK), "pipe2");
	pipe_out = ends[0];
	pipe_in = ends[1];
	must(fcntl(pipe_in, F_SETPIPE_SZ, 2 * IO_MAX) > 0, "F_SETPIPE_SZ");
}

static struct range draw_range(const struct target *file)
{
	struct range range;

	range.pos = one_in(150) ? -2 : draw_offset(file->st.st_size);
	range.len = draw_length();
	describe(" %ld+%zu", range.pos, range.len);
	return range;
}

static void observe_read(ssize_t done, const char *buffer, off_t pos)
{
	if (observe_call("read", done))
		observe_bytes("data", buffer, done, pos);
}

static void observe_position(int fd)
{
	observe_call("position", lseek(fd, 0, SEEK_CUR));
}

static void do_pread(const struct target *on)
{
	struct range range = draw_range(on);
	char *buffer = draw_buffer(range.len);

	observe_read(pread(fd_of(on), buffer, range.len, range.pos), buffer,
		     range.pos);
}

static void do_pwrite(const struct target *on)
{
	struct range range = draw_range(on);

	observe_call("write",
		     pwrite(fd_of(on), draw_bytes(), range.len, range.pos));
}

static void do_read(const struct target *on)
{
	size_t len = draw_length();
	char *buffer = draw_buffer(len);

	describe(" +%zu", len);
	observe_read(read(fd_of(on), buffer, len), buffer, 0);
	observe_position(fd_of(on));
}

static void do_write(const struct target *on)
{
	size_t len = draw_length();

	describe(" %ld+%zu", lseek(fd_of(on), 0, SEEK_CUR), len);
	observe_call("write", write(fd_of(on), draw_bytes(), len));
	observe_position(fd_of(on));
}

/* The pieces lie in @buffer from its end backwards, so no two are joined. */
static int draw_pieces(struct iovec *pieces, const char *buffer, size_t len)
{
	int count = 1 + draw(PIECES_MAX);

	for (int i = 0; i < count; i++) {
		size_t piece = i == count - 1 ? len : (size_t)draw(len + 1);

		if (i < count - 1 && one_in(2))
			piece -= piece % PAGE;
		len -= piece;
		pieces[i] = (struct iovec){ (char *)buffer + len, piece };
	}
	describe(" in %d", count);
	return count;
}

static void observe_pieces(const struct iovec *pieces, ssize_t done, off_t pos)
{
	for (; done > 0; pieces++) {
		size_t len = least(done, pieces->iov_len);

		observe_bytes("data", pieces->iov_base, len, pos);
		pos += len;
		done -= len;
	}
}

static void do_readv(const struct target *on)
{
	struct iovec pieces[PIECES_MAX];
	struct range range = draw_range(on);
	int count = draw_pieces(pieces, draw_buffer(range.len), range.len);
	ssize_t done = preadv(fd_of(on), pieces, count, range.pos);

	observe_call("read", done);
	observe_pieces(pieces, done, range.pos);
}

static void do_writev(const struct target *on)
{
	static const int choices[] = { 0,	  0,	      0,
				       0,	  RWF_APPEND, RWF_APPEND,
				       RWF_DSYNC, RWF_SYNC };
	struct iovec pieces[PIECES_MAX];
	struct range range = draw_range(on);
	int count = draw_pieces(pieces, draw_bytes(), range.len);
	int flags = DRAW_FROM(choices);

	describe(" flags %#x", flags);
	observe_call("write",
		     pwritev2(fd_of(on), pieces, count, range.pos, flags));
}

/* The pieces of one range are in flight together. */
static void transfer_async(const struct target *file, bool writes)
{
	struct iocb iocbs[PIECES_MAX];
	struct io_event events[PIECES_MAX];
	struct iovec pieces[PIECES_MAX];
	struct range range = draw_range(file);
	const char *buffer = writes ? draw_bytes() : draw_buffer(range.len);
	int count = draw_pieces(pieces, buffer, range.len);
	long sent, results[PIECES_MAX];

	for (sent = 0; sent < count; sent++) {
		struct iocb *iocb = &iocbs[sent];

		*iocb = (struct iocb){
			.aio_data = sent,
			.aio_lio_opcode = writes ? IOCB_CMD_PWRITE :
						   IOCB_CMD_PREAD,
			.aio_fildes = fd_of(file),
			.aio_buf = (uintptr_t)pieces[sent].iov_base,
			.aio_nbytes = pieces[sent].iov_len,
			.aio_offset = range.pos,
		};
		range.pos += pieces[sent].iov_len;
		if (!observe_call("io_submit",
				  syscall(SYS_io_submit, aio, 1L, &iocb)))
			break;
	}
	must(syscall(SYS_io_getevents, aio, sent, sent, events, NULL) == sent,
	     "io_getevents");
	for (int i = 0; i < sent; i++)
		results[events[i].data] = events[i].res;
	for (int i = 0; i < sent; i++) {
		errno = -results[i];
		if (observe_call("completion", results[i]) && !writes)
			observe_pieces(&pieces[i], results[i],
				       iocbs[i].aio_offset);
	}
}

static void do_aio_read(const struct target *on)
{
	transfer_async(on, false);
}

static void do_aio_write(const struct target *on)
{
	transfer_async(on, true);
}

/* Each of the splicing calls may stop short, so only the sum is compared. */
static bool goes_on(ssize_t moved, size_t *left)
{
	if (moved > 0)
		*left -= moved;
	if (moved > 0 && *left)
		return true;
	observe_call("splicing", moved < 0 ? -1 : 0);
	observe("bytes left", *left);
	return false;
}

static void drain_pipe(off_t pos)
{
	char *buffer = draw_buffer(0);

	observe_bytes("pipe", buffer, most(read(pipe_out, buffer, IO_MAX), 0),
		      pos);
}

static void do_splice_read(const struct target *on)
{
	struct range range = draw_range(on);
	off_t start = range.pos;
	ssize_t moved;

	do {
		moved = splice(fd_of(on), &range.pos, pipe_in, NULL, range.len,
			       0);
	} while (goes_on(moved, &range.len));
	drain_pipe(start);
}

static void do_splice_write(const struct target *on)
{
	struct range range = draw_range(on);
	ssize_t moved = write(pipe_in, draw_bytes(), range.len);

	must(moved == (ssize_t)range.len, "filling the pipe");
	do {
		moved = splice(pipe_out, NULL, fd_of(on), &range.pos, range.len,
			       0);
	} while (goes_on(moved, &range.len));
	drain_pipe(0);
}

static void do_sendfile(const struct target *on)
{
	struct range range = draw_range(on);
	/* Within a file, the result would depend on the size of each batch. */
	bool to_pipe = on[0].st.st_ino == on[1].st.st_ino;
	int out = to_pipe ? pipe_in : fd_of(&on[1]);
	ssize_t moved;

	describe(" to %ld", lseek(out, 0, SEEK_CUR));
	do {
		moved = sendfile(out, fd_of(on), &range.pos, range.len);
	} while (goes_on(moved, &range.len));
	observe_position(fd_of(&on[1]));
	drain_pipe(0);
}

static void do_copy_range(const struct target *on)
{
	struct range range = draw_range(on);
	off_t to = draw_offset(on[1].st.st_size);
	ssize_t moved;

	describe(" to %ld", to);
	do {
		moved = copy_file_range(fd_of(on), &range.pos, fd_of(&on[1]),
					&to, range.len, 0);
	} while (goes_on(moved, &range.len));
}

static void do_read_all(const struct target *on)
{
	inspect_contents(fd_of(on), on->st.st_size);
}

struct op io_ops[] = {
	{ "pread", "io", 70, do_pread, .wants = { READER } },
	{ "pwrite", "io", 70, do_pwrite, .wants = { WRITER } },
	{ "read", "io", 15, do_read, .wants = { READER } },
	{ "write", "io", 25, do_write, .wants = { WRITER } },
	{ "readv", "io", 20, do_readv, .wants = { READER } },
	{ "writev", "io", 20, do_writev, .wants = { WRITER } },
	{ "read_all", "io", 6, do_read_all, .wants = { READER } },
	{ "aio_read", "aio", 12, do_aio_read, .wants = { READER } },
	{ "aio_write", "aio", 12, do_aio_write, .wants = { WRITER } },
	{ "splice_read", "splice", 20, do_splice_read, .wants = { READER } },
	{ "splice_write", "splice", 15, do_splice_write, .wants = { WRITER } },
	{ "sendfile", "splice", 15, do_sendfile, .wants = { READER, WRITER } },
	{ "copy_range", "splice", 15, do_copy_range,
	  .wants = { READER, WRITER } },
	{}
};
