// SPDX-License-Identifier: GPL-2.0
/* A thread's way into the store and out of it. store_parts.h has the rules. */
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "user/csd/store_parts.h"

static void wake(struct store_queue *queue)
{
	if (queue == queue->store->holder) {
		queue->has_work = true;
	} else if (!queue->woken) {
		queue->woken = true;
		eventfd_write(queue->wake_fd, 1);
	}
}

void store_wake_all(struct store *store)
{
	struct store_queue *queue;

	list_for_each_entry(queue, &store->queues, link)
		wake(queue);
}

void store_finish(struct store_op *op, enum rpc_status status)
{
	op->status = status;
	list_move_tail(&op->link, &op->queue->finished);
	if (op->queue != op->store->holder)
		wake(op->queue);
}

void store_hand_over(struct store_op *op)
{
	list_add_tail(&op->relay_link, &op->queue->prepared);
	if (op->queue != op->store->holder)
		wake(op->queue);
}

static void enter(struct store_queue *queue)
{
	pthread_mutex_lock(&queue->store->lock);
	queue->store->holder = queue;
}

static void leave(struct store_queue *queue)
{
	struct store *store = queue->store;
	int ret = store->error ?: journal_write(&store->journal);
	struct store_op *op, *next;

	if (ret)
		store_fail(store, ret, "write the journal");
	list_for_each_entry_safe(op, next, &queue->finished, link) {
		if (ret)
			op->status = RPC_E_BUSY;
		list_move_tail(&op->link, &queue->answers);
	}
	list_for_each_entry_safe(op, next, &queue->prepared, relay_link)
		list_move_tail(&op->relay_link, &queue->relays);
	if (!store->sync.is_owed && store->journal.end != store->sync.asked) {
		store->sync.is_owed = true;
		queue->owes_sync = true;
	}
	store->holder = NULL;
	pthread_mutex_unlock(&store->lock);
}

/* Returns false if the data is not what the request says. */
static bool locate(struct store_op *op)
{
	const struct rpc_request *req = &op->req;

	op->part = disk_part(req->chain, req->inode);
	op->address = disk_address(req->index, req->offset);
	op->nr_blocks = store_read_room(req) / DISK_BLOCK;
	if (req->type == RPC_COPY || req->type == STORE_OFFER) {
		op->address = item_address(req->item);
		op->nr_blocks = SPAN_BLOCKS;
	} else if (req->type == STORE_MEND) {
		op->nr_blocks = req->count;
	}
	if (req->type == RPC_COPY)
		return store_copy_decode(op);
	return req->type != RPC_WRITE || store_write_is_intact(op);
}

void store_submit(struct store_queue *queue, struct store_op *op)
{
	bool is_intact, fetches;

	op->store = queue->store;
	op->queue = queue;
	op->found_damage = false;
	op->insisted = op->req.route & RPC_INSISTED;
	INIT_LIST_HEAD(&op->link);
	is_intact = locate(op);
	queue->nr_ops++;

	enter(queue);
	fetches = store_start(op, is_intact);
	leave(queue);
	if (fetches)
		store_read_fetch(op, &queue->ring);
	else
		queue->has_work = true;
}

bool store_resume(struct store_op *op, enum rpc_status status, u32 version)
{
	struct store_queue *queue = op->queue;
	bool is_current;

	enter(queue);
	is_current = status ||
		     store_is_current(op->store, op->req.chain, version);
	if (is_current)
		store_mutate_resume(op, status);
	queue->has_work = true;
	leave(queue);
	return is_current;
}

/* Takes the lock only if there is a reason, and returns whether there was. */
static bool take_turn(struct store_queue *queue)
{
	struct store *store = queue->store;
	struct ring *ring = &queue->ring;
	eventfd_t count;

	if (!ring_collect(ring) && !queue->has_work && !queue->woken &&
	    (!ring->error || store->error))
		return false;

	enter(queue);
	if (queue->woken) {
		queue->woken = false;
		eventfd_read(queue->wake_fd, &count);
	}
	queue->has_work = false;
	if (ring->error)
		store_fail(store, ring->error, "submit I/O");
	ring_run(ring);
	if (store_advance(store))
		queue->has_work = true;
	leave(queue);
	return true;
}

static void deliver(struct store_queue *queue)
{
	struct store_op *op;

	while ((op = list_first_entry_or_null(&queue->relays, struct store_op,
					      relay_link))) {
		list_del_init(&op->relay_link);
		if (op->req.type == STORE_OFFER)
			store_offer_check(op);
		op->relay(op);
	}
	while ((op = list_first_entry_or_null(&queue->answers, struct store_op,
					      link))) {
		list_del_init(&op->link);
		queue->nr_ops--;
		if (op->req.type == RPC_READ && !op->status)
			op->status = store_read_check(op);
		else if (op->req.type == RPC_VERIFY && !op->status)
			store_verify_check(op);
		op->done(op);
	}
}

bool store_poll(struct store_queue *queue)
{
	if (!take_turn(queue))
		return false;
	/* What the first turn has started often completes at once. */
	take_turn(queue);
	deliver(queue);
	return true;
}

void store_queue_fds(const struct store_queue *queue, int *fds)
{
	fds[0] = queue->ring.uring.ring_fd;
	fds[1] = queue->wake_fd;
}

void store_wait(struct store_queue *queue)
{
	struct pollfd fds[] = {
		{ .fd = queue->ring.uring.ring_fd, .events = POLLIN },
		{ .fd = queue->wake_fd, .events = POLLIN },
	};

	poll(fds, ARRAY_SIZE(fds), -1);
}

/* After a failure, an operation may be stuck on another thread's broken ring. */
static bool is_drained(const struct store_queue *queue)
{
	if (queue->ring.error)
		return true;
	return !queue->ring.pending && (!queue->nr_ops || queue->store->error);
}

void store_drain(struct store_queue *queue)
{
	queue->has_work = true;
	for (;;) {
		if (store_poll(queue))
			continue;
		if (is_drained(queue))
			return;
		store_wait(queue);
	}
}

bool store_owes_sync(const struct store_queue *queue)
{
	return queue->owes_sync;
}

void store_start_sync(struct store_queue *queue)
{
	struct store *store = queue->store;

	enter(queue);
	store_sync_soon(store);
	store->sync.asked = store->journal.end;
	if (queue->owes_sync)
		store->sync.is_owed = false;
	queue->owes_sync = false;
	queue->has_work = true;
	leave(queue);
}

static void free_queue(struct store_queue *queue)
{
	ring_close(&queue->ring);
	if (queue->wake_fd >= 0)
		close(queue->wake_fd);
	free(queue);
}

int store_add_queue(struct store *store, struct store_queue **result,
		    struct error *err)
{
	struct store_queue *queue = calloc(1, sizeof(*queue));
	int ret;

	if (!queue)
		return error_sys(err, -ENOMEM, "cannot make a queue");
	queue->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (queue->wake_fd < 0)
		ret = error_sys(err, -errno, "cannot make a queue");
	else
		ret = ring_open(&queue->ring, err);
	if (ret) {
		free_queue(queue);
		return ret;
	}
	queue->store = store;
	INIT_LIST_HEAD(&queue->answers);
	INIT_LIST_HEAD(&queue->relays);
	INIT_LIST_HEAD(&queue->finished);
	INIT_LIST_HEAD(&queue->prepared);

	pthread_mutex_lock(&store->lock);
	/* Recovery leaves some housekeeping. */
	queue->has_work = list_empty(&store->queues);
	list_add_tail(&queue->link, &store->queues);
	pthread_mutex_unlock(&store->lock);
	*result = queue;
	return 0;
}

void store_close_queues(struct store *store)
{
	struct store_queue *queue, *next;

	list_for_each_entry_safe(queue, next, &store->queues, link)
		free_queue(queue);
}
