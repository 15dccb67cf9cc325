// SPDX-License-Identifier: GPL-2.0
#include "user/csd/ring.h"

#include <unistd.h>

#define RING_ENTRIES 512
/* A kernel that takes and completes nothing for 30 seconds has failed. */
#define RING_PAUSE_US 1000
#define RING_PAUSES_MAX 30000

int ring_open(struct ring *ring, struct error *err)
{
	int ret = io_uring_queue_init(RING_ENTRIES, &ring->uring, 0);

	if (ret)
		return error_set(
			err, ret,
			"cannot set up io_uring: %s; check the sysctl kernel.io_uring_disabled, any seccomp filter and the memlock limit",
			strerror(-ret));
	INIT_LIST_HEAD(&ring->due);
	ring->open = true;
	return 0;
}

void ring_close(struct ring *ring)
{
	if (ring->open)
		io_uring_queue_exit(&ring->uring);
}

/* Runs no callback, so it is safe while a call is still being added to. */
static bool reap(struct ring *ring)
{
	struct io_uring_cqe *cqe;
	bool any = false;

	while (ring->pending && !io_uring_peek_cqe(&ring->uring, &cqe)) {
		struct ring_call *call = io_uring_cqe_get_data(cqe);

		if (cqe->res >= 0)
			call->bytes += cqe->res;
		else if (!call->error)
			call->error = cqe->res;
		io_uring_cqe_seen(&ring->uring, cqe);
		ring->pending--;
		if (call->pending > 1)
			call->pending--;
		else
			list_add_tail(&call->link, &ring->due);
		any = true;
	}
	return any;
}

/* EAGAIN and EBUSY: the kernel lacks memory, or room for completions. */
static void submit(struct ring *ring)
{
	u32 pauses = 0;

	while (!ring->error && io_uring_sq_ready(&ring->uring)) {
		int ret = io_uring_submit(&ring->uring);
		bool passing = ret == -EAGAIN || ret == -EBUSY;

		if (ret >= 0 || ret == -EINTR || (passing && reap(ring)))
			pauses = 0;
		else if (passing && pauses++ < RING_PAUSES_MAX)
			usleep(RING_PAUSE_US);
		else
			ring->error = ret;
	}
}

void ring_add(struct ring *ring, struct ring_call *call,
	      const struct io_uring_sqe *request)
{
	struct io_uring_sqe *sqe;

	if (!io_uring_sq_space_left(&ring->uring))
		submit(ring);
	call->pending++;
	if (ring->error)
		return;
	sqe = io_uring_get_sqe(&ring->uring);
	*sqe = *request;
	io_uring_sqe_set_data(sqe, call);
	ring->pending++;
}

bool ring_collect(struct ring *ring)
{
	submit(ring);
	reap(ring);
	return !list_empty(&ring->due);
}

void ring_run(struct ring *ring)
{
	struct ring_call *call;

	while ((call = list_first_entry_or_null(&ring->due, struct ring_call,
						link))) {
		list_del_init(&call->link);
		if (!--call->pending)
			call->done(call);
	}
}
