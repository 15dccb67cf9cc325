// SPDX-License-Identifier: GPL-2.0
/*
 * The event loop. While there is work it polls, and hardly asks the kernel for
 * anything. Out of work it spins briefly, arms the CQs, looks once more and
 * sleeps.
 */
#include "user/rio/loop.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "user/rio/cm.h"
#include "user/rio/conn.h"
#include "user/rio/member.h"
#include "user/util/clock.h"
#include "user/util/fault.h"

/* A busy loop looks at its descriptors once in this many iterations. */
#define RIO_BUSY_ITERATIONS 8
/* A spin is bounded in work too, so the faster the host, the shorter it is. */
#define RIO_SPIN_POLLS 256
/* After spins that found nothing, at most this many are left out. */
#define RIO_SPIN_BACKOFF_MAX 255U
#define RIO_SPIN_MAX_US 100000U
#define RIO_POOL_MAX_MIB 65536U

u64 rio_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * MSEC_PER_SEC + now.tv_nsec / NSEC_PER_MSEC;
}

void rio_timer_stop(struct rio_timer *timer)
{
	if (rio_timer_running(timer))
		list_del_init(&timer->link);
	timer->due_ms = 0;
}

/* Most timers share a duration, so their place is near the tail. */
void rio_timer_start(struct rio_loop *loop, struct rio_timer *timer, u32 ms)
{
	struct list_head *after;

	rio_timer_stop(timer);
	timer->due_ms = rio_now_ms() + max_t(u32, ms, 1);
	for (after = loop->timers.prev; after != &loop->timers;
	     after = after->prev)
		if (list_entry(after, struct rio_timer, link)->due_ms <=
		    timer->due_ms)
			break;
	list_add(&timer->link, after);
}

static struct rio_timer *rio_first_timer(struct rio_loop *loop)
{
	return list_first_entry_or_null(&loop->timers, struct rio_timer, link);
}

static bool rio_fire_timers(struct rio_loop *loop)
{
	u64 now = rio_now_ms();
	struct rio_timer *timer;
	bool any = false;

	while ((timer = rio_first_timer(loop)) && timer->due_ms <= now) {
		rio_timer_stop(timer);
		timer->fire(timer);
		any = true;
	}
	return any;
}

static int rio_sleep_limit_ms(struct rio_loop *loop)
{
	struct rio_timer *timer = rio_first_timer(loop);
	u64 now = rio_now_ms();

	if (!timer)
		return -1;
	if (timer->due_ms <= now)
		return 0;
	return min_t(u64, timer->due_ms - now, INT_MAX);
}

int rio_watch_add(struct rio_loop *loop, struct rio_watch *watch)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = watch };

	if (epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, watch->fd, &event))
		return -errno;
	return 0;
}

void rio_watch_del(struct rio_loop *loop, struct rio_watch *watch)
{
	epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
	for (int i = 0; i < loop->nr_events; i++)
		if (loop->events[i].data.ptr == watch)
			loop->events[i].data.ptr = NULL;
}

static int rio_dispatch_watches(struct rio_loop *loop, int timeout_ms)
{
	int nr = epoll_wait(loop->epoll_fd, loop->events, RIO_LOOP_EVENTS,
			    timeout_ms);

	if (nr < 0)
		return errno == EINTR ? 0 : -errno;
	loop->nr_events = nr;
	for (int i = 0; i < nr; i++) {
		struct rio_watch *watch = loop->events[i].data.ptr;

		if (watch && watch->ready)
			watch->ready(watch);
	}
	loop->nr_events = 0;
	return 0;
}

static bool rio_poll_conns(struct rio_loop *loop)
{
	struct rio_conn *conn, *next;
	bool any = false;

	list_for_each_entry_safe(conn, next, &loop->polled, polled_link)
		any |= rio_cq_poll(conn);
	return any;
}

static bool rio_arm_conns(struct rio_loop *loop)
{
	struct rio_conn *conn;

	list_for_each_entry(conn, &loop->polled, polled_link)
		rio_cq_arm(conn);
	return !list_empty(&loop->polled);
}

static bool rio_post_conns(struct rio_loop *loop)
{
	struct rio_conn *conn;
	bool any = false;

	while ((conn = list_first_entry_or_null(&loop->dirty, struct rio_conn,
						dirty_link))) {
		list_del_init(&conn->dirty_link);
		rio_tx_post(conn);
		any = true;
	}
	return any;
}

static bool rio_serve_chans(struct rio_loop *loop)
{
	struct rio_chan *chan;
	bool any = false;

	while ((chan = list_first_entry_or_null(&loop->dirty_chans,
						struct rio_chan, dirty_link))) {
		list_del_init(&chan->dirty_link);
		rio_chan_serve(chan);
		any = true;
	}
	return any;
}

static bool rio_reap_conns(struct rio_loop *loop)
{
	struct rio_conn *conn;
	bool any = false;

	while ((conn = list_first_entry_or_null(&loop->closing, struct rio_conn,
						closing_link))) {
		rio_conn_destroy(conn);
		any = true;
	}
	if (!any)
		return false;
	if (loop->member)
		rio_usher_recount(loop->member);
	rio_serve_chans(loop);
	return true;
}

/* Returns false only if no callback ran, so that nothing new can be due. */
static bool rio_loop_step(struct rio_loop *loop)
{
	bool busy = rio_fire_timers(loop);

	busy |= rio_poll_conns(loop);
	busy |= rio_pool_grant(&loop->sinks);
	busy |= rio_pool_grant(&loop->sources);
	if (loop->poller)
		busy |= loop->poller(loop->poller_arg);
	busy |= rio_serve_chans(loop);
	busy |= rio_post_conns(loop);
	busy |= rio_reap_conns(loop);
	return busy || loop->stopping;
}

/*
 * The spin yields, since the work that it waits for may need this CPU. It backs
 * off while it does not pay: when nothing comes, or the CPU comes back late.
 */
static bool rio_loop_spin(struct rio_loop *loop)
{
	bool in_time, busy, paid;
	u32 polls = 0;
	u64 end_ns;

	if (!loop->config.spin_us || list_empty(&loop->polled))
		return false;
	if (loop->spins_to_skip) {
		loop->spins_to_skip--;
		return false;
	}

	end_ns = clock_now_ns() + loop->config.spin_us * 1000ULL;
	do {
		sched_yield();
		in_time = clock_now_ns() < end_ns;
		busy = rio_loop_step(loop);
	} while (in_time && !busy && ++polls < RIO_SPIN_POLLS);

	paid = busy && in_time;
	if (paid)
		loop->spin_backoff /= 2;
	else
		loop->spin_backoff = min_t(u32, 2 * loop->spin_backoff + 1,
					   RIO_SPIN_BACKOFF_MAX);
	loop->spins_to_skip = paid ? 0 : loop->spin_backoff;
	return busy;
}

int rio_loop_run(struct rio_loop *loop)
{
	u32 streak = 1;
	int ret = 0;

	do {
		if (!streak)
			ret = rio_dispatch_watches(loop,
						   rio_sleep_limit_ms(loop));
		else if (streak % RIO_BUSY_ITERATIONS == 0)
			ret = rio_dispatch_watches(loop, 0);

		if (rio_loop_step(loop) || rio_loop_spin(loop) ||
		    (rio_arm_conns(loop) && rio_loop_step(loop)))
			streak = streak % RIO_BUSY_ITERATIONS + 1;
		else
			streak = 0;
	} while (!ret && !loop->stopping);

	loop->stopping = false;
	return ret;
}

int rio_loop_run_once(struct rio_loop *loop, int *timeout_ms)
{
	int ret = rio_dispatch_watches(loop, 0);

	*timeout_ms = 0;
	for (u32 i = 0; !ret && i < RIO_BUSY_ITERATIONS; i++) {
		if (!rio_loop_step(loop) &&
		    !(rio_arm_conns(loop) && rio_loop_step(loop))) {
			*timeout_ms = rio_sleep_limit_ms(loop);
			break;
		}
	}
	return ret;
}

int rio_loop_fd(const struct rio_loop *loop)
{
	return loop->epoll_fd;
}

void rio_loop_stop(struct rio_loop *loop)
{
	loop->stopping = true;
}

void rio_loop_set_poller(struct rio_loop *loop, bool (*poll)(void *arg),
			 void *arg)
{
	loop->poller = poll;
	loop->poller_arg = arg;
}

void rio_loop_stats(const struct rio_loop *loop, struct rio_stats *stats)
{
	struct rio_stats more;
	struct rio_chan *chan;

	*stats = loop->past_stats;
	list_for_each_entry(chan, &loop->chans, link) {
		rio_chan_stats(chan, &more);
		rio_stats_add(stats, &more);
	}
}

bool rio_buf_get(struct rio_loop *loop, struct rio_buf *buf, u32 len,
		 void (*granted)(struct rio_buf *buf))
{
	return rio_pool_get(&loop->sources, buf, len, granted);
}

void rio_buf_put(struct rio_loop *loop, struct rio_buf *buf)
{
	rio_pool_put(buf);
}

void rio_loop_destroy(struct rio_loop *loop)
{
	struct rio_chan *chan;

	while ((chan = list_first_entry_or_null(&loop->chans, struct rio_chan,
						link))) {
		rio_chan_abort(chan, -ESHUTDOWN, "shutting down");
		rio_reap_conns(loop);
		rio_serve_chans(loop);
	}
	rio_listeners_close(loop);
	rio_cm_destroy(loop);
	rio_pool_destroy(&loop->sources);
	rio_pool_destroy(&loop->sinks);
	if (loop->epoll_fd >= 0)
		close(loop->epoll_fd);
	free(loop);
}

static int rio_config_check(const struct rio_config *config, struct error *err)
{
	const struct rio_terms *terms = &config->terms;

	if (terms->depth < RIO_DEPTH_MIN || terms->depth > RIO_DEPTH_MAX)
		return error_set(err, -EINVAL,
				 "queue depth %u is not between %u and %u",
				 terms->depth, RIO_DEPTH_MIN, RIO_DEPTH_MAX);
	if (!rio_terms_valid(terms))
		return error_set(err, -EINVAL,
				 "the wire's terms are not valid");
	if (!config->flow_slots || config->flow_slots > RIO_FLOW_SLOTS_MAX)
		return error_set(err, -EINVAL,
				 "%u flow slots are not between 1 and %u",
				 config->flow_slots, RIO_FLOW_SLOTS_MAX);
	if (config->pool_mib < RIO_SLAB_MIB ||
	    config->pool_mib > RIO_POOL_MAX_MIB)
		return error_set(
			err, -EINVAL,
			"a buffer pool of %u MiB is not between %u and %u MiB",
			config->pool_mib, RIO_SLAB_MIB, RIO_POOL_MAX_MIB);
	if (config->spin_us > RIO_SPIN_MAX_US)
		return error_set(err, -EINVAL,
				 "a spin of %u microseconds is more than %u",
				 config->spin_us, RIO_SPIN_MAX_US);
	return 0;
}

static int rio_loop_init(struct rio_loop *loop, struct error *err)
{
	u32 nr_slabs = loop->config.pool_mib / RIO_SLAB_MIB;
	int ret;

	INIT_LIST_HEAD(&loop->timers);
	INIT_LIST_HEAD(&loop->listeners);
	INIT_LIST_HEAD(&loop->devices);
	INIT_LIST_HEAD(&loop->chans);
	INIT_LIST_HEAD(&loop->dirty_chans);
	INIT_LIST_HEAD(&loop->conns);
	INIT_LIST_HEAD(&loop->polled);
	INIT_LIST_HEAD(&loop->dirty);
	INIT_LIST_HEAD(&loop->closing);

	loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (loop->epoll_fd < 0)
		return error_sys(err, -errno, "cannot create an event loop");

	ret = rio_pool_init(&loop->sinks, nr_slabs, 0);
	if (!ret)
		ret = rio_pool_init(&loop->sources, nr_slabs, nr_slabs);
	if (ret)
		return error_sys(err, ret, "cannot reserve %u MiB for buffers",
				 2 * loop->config.pool_mib);
	return loop->config.local ? 0 : rio_cm_open(loop, err);
}

int rio_loop_create(const struct rio_config *config, struct rio_loop **out,
		    struct error *err)
{
	struct rio_loop *loop;
	int ret;

	ret = rio_config_check(config, err);
	if (!ret)
		ret = rio_host_check(config, err);
	if (ret)
		return ret;

	/* siw writes to its socket as the thread that posts. */
	if (!config->embedded)
		signal(SIGPIPE, SIG_IGN);
	fault_init();
	loop = calloc(1, sizeof(*loop));
	if (!loop)
		return error_sys(err, -ENOMEM, "cannot create an event loop");
	loop->config = *config;
	ret = rio_loop_init(loop, err);
	if (ret) {
		rio_loop_destroy(loop);
		return ret;
	}
	*out = loop;
	return 0;
}
