// SPDX-License-Identifier: GPL-2.0
#include "user/mount/channel.h"

#include <linux/limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "user/mount/ledger.h"
#include "user/mount/ops.h"
#include "user/mount/patience.h"
#include "user/util/fault.h"

/* Without data, the longest request that has an answer sets an attribute. */
#define NAMES_REQUEST_MAX (XATTR_SIZE_MAX + FUSE_MIN_READ_BUFFER)

/* What this thread's next reply is to. */
static __thread enum {
	TO_REQUEST,
	TO_INIT,
	TO_REPLAYED_INIT
} replying;

static __thread u32 opcode;

static bool changes_something(void)
{
	static const u8 others[] = { FUSE_LOOKUP,   FUSE_GETATTR,
				     FUSE_GETXATTR, FUSE_OPEN,
				     FUSE_FLUSH,    FUSE_RELEASE,
				     FUSE_OPENDIR,  FUSE_RELEASEDIR };

	return !memchr(others, opcode, sizeof(others));
}

/*
 * A killed thread can take no page fault. If copying a request to it needs one,
 * the kernel fails that request, and does not keep it for the next daemon.
 */
static void populate(const struct fs *fs, void *buf, size_t len)
{
	static __thread void *done_buf;
	static __thread size_t done_len;
	size_t lead;

	if (fs->path->fast)
		len = min_t(size_t, len, NAMES_REQUEST_MAX);
	if (buf == done_buf && len <= done_len)
		return;
	lead = (size_t)buf % getpagesize();
	madvise(buf - lead, lead + len, MADV_POPULATE_WRITE);
	done_buf = buf;
	done_len = len;
}

static ssize_t channel_read(int fd, void *buf, size_t len, void *fs)
{
	const struct fuse_in_header *header = buf;
	ssize_t ret;

	populate(fs, buf, len);
	ret = read(fd, buf, len);
	if (ret >= (ssize_t)sizeof(*header)) {
		meta_set_operation(header->unique & ~FUSE_UNIQUE_RESEND);
		opcode = header->opcode;
		/* Nobody waits for that one, and it will not come again. */
		if (opcode == FUSE_RELEASE)
			patience_of_mount(fs);
		else
			patience_of_caller(fs, header->pid);
	}
	return ret;
}

/* A later release may know more flags, but the kernel keeps to these. */
static void note_agreed(struct fs *fs, const struct iovec *body)
{
	struct fuse_init_in *init = &ledger_head(fs->ledger)->init.body;
	struct fuse_init_out agreed = {};

	memcpy(&agreed, body->iov_base,
	       min_t(size_t, body->iov_len, sizeof(agreed)));
	init->flags &= agreed.flags;
	init->flags2 &= agreed.flags2;
}

static ssize_t channel_writev(int fd, struct iovec *iov, int count, void *fs)
{
	const struct fuse_out_header *header = iov[0].iov_base;

	if (replying == TO_REPLAYED_INIT)
		return header->len;
	if (replying == TO_INIT && count > 1)
		note_agreed(fs, &iov[1]);
	if (header->unique && changes_something() &&
	    fault_fires(FAULT_DIE_UNANSWERED))
		raise(SIGKILL);
	return writev(fd, iov, count);
}

int channel_attach(struct fs *fs, int fd)
{
	static const struct fuse_custom_io io = {
		.read = channel_read,
		.writev = channel_writev,
	};

	return fuse_session_custom_io(fs->session, &io, sizeof(io), fd);
}

static int process_init(struct fs *fs, const struct fuse_buf *buf,
			bool replayed)
{
	replying = replayed ? TO_REPLAYED_INIT : TO_INIT;
	fuse_session_process_buf(fs->session, buf);
	replying = TO_REQUEST;
	meta_set_operation(0);
	return fuse_session_exited(fs->session) ? -ECONNABORTED : 0;
}

int channel_negotiate(struct fs *fs, bool *resends)
{
	struct ledger_head *head = ledger_head(fs->ledger);
	struct fuse_buf buf = {};
	int ret = fuse_session_receive_buf(fs->session, &buf);

	if (ret > 0) {
		head->init.header.len = min_t(u32, ret, sizeof(head->init));
		memcpy(&head->init, buf.mem, head->init.header.len);
		head->init.header.len = sizeof(head->init);
		*resends = head->init.body.flags2 & (FUSE_HAS_RESEND >> 32);
	}
	ret = ret > 0 ? process_init(fs, &buf, false) : -ECONNABORTED;
	free(buf.mem);
	return ret;
}

int channel_renegotiate(struct fs *fs)
{
	struct ledger_head *head = ledger_head(fs->ledger);
	struct fuse_buf buf = { .size = sizeof(head->init),
				.mem = &head->init };

	return process_init(fs, &buf, true);
}
