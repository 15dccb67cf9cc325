// SPDX-License-Identifier: GPL-2.0
/*
 * The age of work requests, and logging those that take too long.
 *
 * Only a signaled request has an age: an unsignaled one may have ended long
 * ago, with nothing to say so. The data path notes the time of staging, and a
 * worker looks over the link's requests once a second, without a lock. They
 * live as long as the link, so at worst it misses one that has just ended.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/moduleparam.h>

#include "proto/rio/load.h"
#include "rdma_core/link.h"

/* A link logs one line of each kind in this time, at most. */
#define RCORE_SLOW_INTERVAL (5 * HZ)

static unsigned int slow_ms = 2000;
module_param(slow_ms, uint, 0644);
MODULE_PARM_DESC(slow_ms, "Log work requests slower than this (0: none)");

static const char *const rcore_op_names[] = {
	[RCORE_OP_SEND] = "SEND",
	[RCORE_OP_READ] = "RDMA READ",
	[RCORE_OP_WRITE] = "RDMA WRITE",
	[RCORE_OP_REGISTER] = "registration",
	[RCORE_OP_INVALIDATE] = "invalidation",
	[RCORE_OP_SINK_KEY] = "registration",
	[RCORE_OP_MARK] = "flush",
};

static const enum rio_work rcore_op_works[] = {
	[RCORE_OP_SEND] = RIO_WORK_SEND,
	[RCORE_OP_READ] = RIO_WORK_READ,
	[RCORE_OP_WRITE] = RIO_WORK_WRITE,
	[RCORE_OP_REGISTER] = RIO_WORK_KEY,
	[RCORE_OP_INVALIDATE] = RIO_WORK_KEY,
	[RCORE_OP_SINK_KEY] = RIO_WORK_KEY,
	[RCORE_OP_MARK] = RIO_WORK_WRITE,
};

static const struct rcore_op *rcore_lane_oldest(const struct rcore_lane *lane)
{
	const struct rcore_op *op;

	list_for_each_entry(op, &lane->posted, node)
		if (op->awaited_since)
			return op;
	return NULL;
}

void rcore_add_oldest_work(const struct rcore_link *link, struct rio_load *sum)
{
	const struct rcore_op *read = rcore_lane_oldest(&link->read_lane);
	const struct rcore_op *op = rcore_lane_oldest(&link->send_lane);

	if (read && (!op || read->number < op->number))
		op = read;
	if (op)
		rio_load_add_work(sum, rcore_op_works[op->type],
				  jiffies_to_msecs(jiffies -
						   op->awaited_since));
}

static void rcore_slow_check(struct rcore_link *link, struct rcore_op *op,
			     struct ratelimit_state *rate, const char *state)
{
	unsigned long since = READ_ONCE(op->awaited_since);
	unsigned int limit = READ_ONCE(slow_ms);
	unsigned int age;

	/* Not before @since, or the age could come out negative. */
	smp_rmb();
	age = jiffies_to_msecs(jiffies - since);
	if (likely(age < limit) || !limit || !since || !__ratelimit(rate))
		return;
	pr_warn_ratelimited("%pISpc: slow %s on %s: %s after %u ms\n",
			    &link->id->route.addr.dst_addr,
			    rcore_op_names[op->type],
			    dev_name(&link->device->dev), state, age);
}

void rcore_slow_completed(struct rcore_link *link, struct rcore_op *op)
{
	if (unlikely(time_after(jiffies, op->awaited_since)))
		rcore_slow_check(link, op, &link->slow.completed, "completed");
}

static void rcore_slow_work(struct work_struct *work)
{
	struct rcore_link *link = container_of(work, typeof(*link),
					       slow.work.work);
	struct rcore_op *oldest = NULL;

	for (struct rcore_op *op = link->ops; op; op = op->sibling)
		if (READ_ONCE(op->awaited_since) &&
		    (!oldest ||
		     READ_ONCE(op->number) < READ_ONCE(oldest->number)))
			oldest = op;
	if (oldest)
		rcore_slow_check(link, oldest, &link->slow.pending,
				 "still pending");
	rcore_slow_start(link);
}

static void rcore_slow_rate_init(struct ratelimit_state *rate)
{
	ratelimit_state_init(rate, RCORE_SLOW_INTERVAL, 1);
	ratelimit_set_flags(rate, RATELIMIT_MSG_ON_RELEASE);
}

void rcore_slow_init(struct rcore_link *link)
{
	INIT_DELAYED_WORK(&link->slow.work, rcore_slow_work);
	rcore_slow_rate_init(&link->slow.pending);
	rcore_slow_rate_init(&link->slow.completed);
}

void rcore_slow_start(struct rcore_link *link)
{
	queue_delayed_work(rcore_wq, &link->slow.work,
			   round_jiffies_relative(HZ));
}

void rcore_slow_stop(struct rcore_link *link)
{
	cancel_delayed_work_sync(&link->slow.work);
}
