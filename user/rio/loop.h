/* SPDX-License-Identifier: GPL-2.0 */
/* The event loop, as the rest of user/rio sees it. */
#ifndef USER_RIO_LOOP_H
#define USER_RIO_LOOP_H

#include <sys/epoll.h>

#include "user/rio/pool.h"

#define RIO_LOOP_EVENTS 32

struct rio_loop {
	struct rio_config config;
	struct rio_member *member; /* NULL unless it is in a team */
	bool stopping;

	int epoll_fd;
	struct epoll_event events[RIO_LOOP_EVENTS]; /* being dispatched */
	int nr_events;
	struct list_head timers; /* soonest first */
	bool (*poller)(void *arg);
	void *poller_arg;
	u32 spin_backoff;
	u32 spins_to_skip;

	struct rdma_event_channel *cm_channel; /* NULL until it is needed */
	struct rio_watch cm_watch;
	struct rio_watch unplug_watch; /* unused while @ready is NULL */
	struct list_head listeners;
	struct list_head devices;

	struct list_head chans;
	struct list_head dirty_chans;
	struct list_head conns;
	u32 nr_conns;
	struct list_head polled; /* all others have an armed, empty CQ */
	struct list_head dirty; /* may have something to post */
	struct list_head closing;
	struct rio_stats past_stats;

	bool pools_placed;
	struct rio_pool sinks;
	struct rio_pool sources;
};

#endif
