// SPDX-License-Identifier: GPL-2.0
#include "user/mount/lock_queue.h"

#include "user/meta/kv.h"
#include "user/mount/locks.h"
#include "user/util/clock.h"
#include "user/util/task.h"

/* Nothing tells us of another mount's unlock. */
#define POLL_MIN_MS 5
#define POLL_MAX_MS 200
#define IDLE_MS 3600000
/* As deep as Linux looks. */
#define DEADLOCK_DEPTH_MAX 10

struct waiter {
	struct lock_queue *queue;
	fuse_req_t req;
	struct node *node; /* the kernel keeps it until the answer */
	struct meta_lock want;

	/* Under the queue's lock */
	struct list_head link;
	u64 due_ms; /* 0 once it is woken */
	u32 pause_ms;
	bool blocked; /* by @blocker, as far as we know */
	struct meta_lock blocker;
	bool interrupted;
	bool uncertain; /* it may have been given the lock */
};

struct lock_queue {
	struct fs *fs;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct list_head
		waiters; /* oldest first; only the thread removes one */
	bool stopping;
};

static void on_interrupt(fuse_req_t req, void *arg)
{
	struct waiter *waiter = arg;
	struct lock_queue *queue = waiter->queue;

	pthread_mutex_lock(&queue->lock);
	waiter->interrupted = true;
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

void lock_queue_add(fuse_req_t req, struct node *node,
		    const struct meta_lock *want)
{
	struct fs *fs = fuse_req_userdata(req);
	struct lock_queue *queue = fs->lock_queue;
	struct waiter *waiter = malloc(sizeof(*waiter));

	if (!waiter) {
		fuse_reply_err(req, ENOLCK);
		return;
	}
	*waiter = (struct waiter){
		.queue = queue,
		.req = req,
		.node = node,
		.want = *want,
		.pause_ms = POLL_MIN_MS,
	};
	waiter->want.mount = fs->mount_id;
	fuse_req_interrupt_func(req, on_interrupt, waiter);
	pthread_mutex_lock(&queue->lock);
	list_add_tail(&waiter->link, &queue->waiters);
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

void lock_queue_wake(struct fs *fs, struct node *node)
{
	struct lock_queue *queue = fs->lock_queue;
	struct waiter *waiter;

	pthread_mutex_lock(&queue->lock);
	list_for_each_entry(waiter, &queue->waiters, link) {
		if (waiter->node != node)
			continue;
		waiter->due_ms = 0;
		waiter->blocked = false;
		pthread_cond_signal(&queue->changed);
	}
	pthread_mutex_unlock(&queue->lock);
}

static const struct meta_lock *awaited_by_owner_of(struct lock_queue *queue,
						   const struct meta_lock *lock)
{
	struct waiter *waiter;

	list_for_each_entry(waiter, &queue->waiters, link)
		if (waiter->blocked && lock_same_owner(&waiter->want, lock))
			return &waiter->blocker;
	return NULL;
}

/* Only among this mount's processes. */
static bool deadlocks(struct lock_queue *queue, const struct waiter *waiter)
{
	const struct meta_lock *lock = waiter->want.flock ? NULL :
							    &waiter->blocker;

	for (int i = 0; lock && i < DEADLOCK_DEPTH_MAX; i++) {
		if (lock_same_owner(lock, &waiter->want))
			return true;
		lock = awaited_by_owner_of(queue, lock);
	}
	return false;
}

/* Whoever may have the lock must be told so, unless they are killed. */
static bool leaves(const struct waiter *waiter)
{
	return waiter->interrupted &&
	       (!waiter->uncertain ||
		task_is_killed(fuse_req_ctx(waiter->req)->pid));
}

/* While the store is away, the thread must still answer the interrupted. */
static bool has_news(void *arg)
{
	struct lock_queue *queue = arg;
	struct waiter *waiter;
	bool any;

	pthread_mutex_lock(&queue->lock);
	any = queue->stopping;
	list_for_each_entry(waiter, &queue->waiters, link)
		any |= leaves(waiter);
	pthread_mutex_unlock(&queue->lock);
	return any;
}

/* These three drop the lock meanwhile. This one returns as lock_try() does. */
static int take_if_free(struct lock_queue *queue, struct waiter *waiter,
			struct meta_lock *found)
{
	int ret;

	pthread_mutex_unlock(&queue->lock);
	ret = lock_look(queue->fs, waiter->node, &waiter->want, found);
	pthread_mutex_lock(&queue->lock);
	if (!ret) {
		waiter->uncertain = true;
		pthread_mutex_unlock(&queue->lock);
		ret = lock_try(queue->fs, waiter->node, &waiter->want, found);
		pthread_mutex_lock(&queue->lock);
	}
	waiter->uncertain &= ret == -EINTR;
	return ret;
}

/* Returns 1 to wait on. */
static int try_again(struct lock_queue *queue, struct waiter *waiter)
{
	struct meta_lock found;
	int ret;

	waiter->due_ms = clock_now_ms() + waiter->pause_ms;
	waiter->pause_ms = min_t(u32, 2 * waiter->pause_ms, POLL_MAX_MS);
	ret = take_if_free(queue, waiter, &found);
	if (ret <= 0 || !waiter->due_ms)
		return ret == -EINTR ? 1 : ret;
	waiter->blocked = true;
	waiter->blocker = found;
	return deadlocks(queue, waiter) ? -EDEADLK : 1;
}

static void answer(struct lock_queue *queue, struct waiter *waiter, int error)
{
	list_del_init(&waiter->link);
	pthread_mutex_unlock(&queue->lock);
	fuse_req_interrupt_func(waiter->req, NULL, NULL);
	fuse_reply_err(waiter->req, -error);
	free(waiter);
	pthread_mutex_lock(&queue->lock);
}

static struct waiter *most_urgent(struct lock_queue *queue)
{
	struct waiter *waiter, *best = NULL;

	list_for_each_entry(waiter, &queue->waiters, link) {
		if (leaves(waiter))
			return waiter;
		if (!best || waiter->due_ms < best->due_ms)
			best = waiter;
	}
	return best;
}

static void step(struct lock_queue *queue)
{
	struct waiter *waiter = most_urgent(queue);
	struct timespec due = clock_timespec(waiter ? waiter->due_ms :
						      clock_now_ms() + IDLE_MS);
	int ret = 1;

	if (waiter && queue->stopping)
		ret = -ENOTCONN;
	else if (waiter && leaves(waiter))
		ret = -EINTR;
	else if (waiter && !clock_ms_until(waiter->due_ms))
		ret = try_again(queue, waiter);
	else
		pthread_cond_clockwait(&queue->changed, &queue->lock,
				       CLOCK_MONOTONIC, &due);
	if (ret <= 0)
		answer(queue, waiter, ret);
}

static void *serve(void *arg)
{
	struct lock_queue *queue = arg;

	kv_set_patience((struct kv_patience){ 0, has_news, queue });
	pthread_mutex_lock(&queue->lock);
	while (!queue->stopping || !list_empty(&queue->waiters))
		step(queue);
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

int lock_queue_start(struct fs *fs)
{
	struct lock_queue *queue = calloc(1, sizeof(*queue));
	int ret;

	if (!queue)
		return -ENOMEM;
	queue->fs = fs;
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->changed, NULL);
	INIT_LIST_HEAD(&queue->waiters);
	ret = -pthread_create(&queue->thread, NULL, serve, queue);
	if (ret)
		free(queue);
	else
		fs->lock_queue = queue;
	return ret;
}

void lock_queue_stop(struct fs *fs)
{
	struct lock_queue *queue = fs->lock_queue;

	if (!queue)
		return;
	pthread_mutex_lock(&queue->lock);
	queue->stopping = true;
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	pthread_join(queue->thread, NULL);
	fs->lock_queue = NULL;
	free(queue);
}
