// SPDX-License-Identifier: GPL-2.0
#include "user/mount/vigil.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "user/mount/handle.h"
#include "user/mount/keeper.h"
#include "user/util/clock.h"
#include "user/util/task.h"

#define REQUEST_MAX (RPC_IO_MAX + FUSE_MIN_READ_BUFFER)
#define REQUESTS_AT_ONCE 64

/* The kernel tells of a task's first signal only, which may not be the kill. */
#define CHECK_INTERVAL_MS 100

static int send_out(int fuse, u64 unique, int error, void *body, size_t len)
{
	struct fuse_out_header header = { sizeof(header) + len, error, unique };
	struct iovec parts[] = { { &header, sizeof(header) }, { body, len } };

	return writev(fuse, parts, ARRAY_SIZE(parts)) < 0 ? -errno : 0;
}

int fuse_resend_requests(int fuse)
{
	return send_out(fuse, 0, FUSE_NOTIFY_RESEND, NULL, 0);
}

int vigil_begin(struct vigil *vigil, int *fds)
{
	int ret = ledger_read_head(fds[KEPT_LEDGER], &vigil->head);

	if (ret)
		return ret;
	vigil->fuse = fds[KEPT_FUSE];
	vigil->deadline_ms = clock_now_ms() + vigil->head.timeout_ms;
	vigil->request = malloc(REQUEST_MAX);
	vigil->leftovers = memfd_create("riofs-leftovers", MFD_CLOEXEC);
	fds[KEPT_LEFTOVERS] = vigil->leftovers;
	if (!vigil->request || vigil->leftovers < 0 ||
	    fcntl(vigil->fuse, F_SETFL, O_NONBLOCK))
		return -errno;
	return fuse_resend_requests(vigil->fuse);
}

static int leave(struct vigil *vigil, struct leftover leftover)
{
	return write(vigil->leftovers, &leftover, sizeof(leftover)) < 0 ?
		       -errno :
		       0;
}

static void leave_batch(struct vigil *vigil, const struct fuse_in_header *in)
{
	const struct fuse_batch_forget_in *batch = (const void *)(in + 1);
	const struct fuse_forget_one *one = (const void *)(batch + 1);

	for (; (const void *)(one + 1) <= (const void *)in + in->len; one++)
		leave(vigil, (struct leftover){ one->nodeid, FUSE_FORGET,
						.lookups = one->nlookup });
}

static void hold_back(struct vigil *vigil, const struct fuse_in_header *in)
{
	if (vigil->nr_waiters == vigil->room) {
		size_t room = 2 * vigil->room + REQUESTS_AT_ONCE;
		void *more = reallocarray(vigil->waiters, room,
					  sizeof(*vigil->waiters));

		if (!more) {
			send_out(vigil->fuse, in->unique, -ENOMEM, NULL, 0);
			return;
		}
		vigil->waiters = more;
		vigil->room = room;
	}
	vigil->waiters[vigil->nr_waiters++] = (struct waiter){ in->unique,
							       in->pid };
}

/* Its locks end however it is answered. Only a writer has an outcome to wait for. */
static void serve_flush(struct vigil *vigil, const struct fuse_in_header *in)
{
	const struct fuse_flush_in *flush = (const void *)(in + 1);

	leave(vigil, (struct leftover){ in->nodeid, FUSE_FLUSH, 0, flush->fh,
					flush->lock_owner });
	if (flush->fh & HANDLE_WRITABLE)
		hold_back(vigil, in);
	else
		send_out(vigil->fuse, in->unique, 0, NULL, 0);
}

static void serve_one(struct vigil *vigil, const struct fuse_in_header *in)
{
	const struct fuse_release_in *release = (const void *)(in + 1);
	const struct fuse_forget_in *forget = (const void *)(in + 1);
	struct fuse_attr_out root = { .attr = vigil->head.root };

	switch (in->opcode) {
	case FUSE_INTERRUPT:
		break;
	case FUSE_FORGET:
		leave(vigil, (struct leftover){ in->nodeid, FUSE_FORGET,
						.lookups = forget->nlookup });
		break;
	case FUSE_BATCH_FORGET:
		leave_batch(vigil, in);
		break;
	case FUSE_FLUSH:
		serve_flush(vigil, in);
		break;
	case FUSE_RELEASE:
		leave(vigil, (struct leftover){ in->nodeid, FUSE_RELEASE,
						.handle = release->fh });
		__attribute__((__fallthrough__));
	case FUSE_RELEASEDIR:
		send_out(vigil->fuse, in->unique, 0, NULL, 0);
		break;
	case FUSE_STATFS:
		send_out(vigil->fuse, in->unique, 0, &vigil->head.usage,
			 sizeof(vigil->head.usage));
		break;
	default:
		if (in->opcode == FUSE_GETATTR && in->nodeid == FUSE_ROOT_ID)
			send_out(vigil->fuse, in->unique, 0, &root,
				 sizeof(root));
		else
			hold_back(vigil, in);
	}
}

static void check_waiters(struct vigil *vigil)
{
	bool expired = !clock_ms_until(vigil->deadline_ms);
	size_t kept = 0;

	if (!expired && clock_ms_until(vigil->next_check_ms))
		return;
	for (size_t i = 0; i < vigil->nr_waiters; i++) {
		struct waiter waiter = vigil->waiters[i];

		if (expired || task_is_dying(waiter.pid))
			send_out(vigil->fuse, waiter.unique, -ENOTCONN, NULL,
				 0);
		else
			vigil->waiters[kept++] = waiter;
	}
	vigil->nr_waiters = kept;
	vigil->next_check_ms = clock_now_ms() + CHECK_INTERVAL_MS;
}

int vigil_serve(struct vigil *vigil)
{
	for (u32 i = 0; i < REQUESTS_AT_ONCE; i++) {
		ssize_t len = read(vigil->fuse, vigil->request, REQUEST_MAX);

		if (len <= 0 &&
		    (errno == EAGAIN || errno == EINTR || errno == ENOENT))
			break;
		if (len <= 0)
			return errno == ECONNABORTED ? -ENODEV : -errno;
		serve_one(vigil, vigil->request);
	}
	check_waiters(vigil);
	return 0;
}

int vigil_pause_ms(const struct vigil *vigil)
{
	return vigil->nr_waiters ? (int)clock_ms_until(vigil->next_check_ms) :
				   -1;
}
