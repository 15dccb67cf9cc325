/* SPDX-License-Identifier: GPL-2.0 */
/* The fault points hold_read and hold_send. Private to rdma_core/. */
#ifndef RDMA_CORE_HOLD_H
#define RDMA_CORE_HOLD_H

#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "rdma_core/fault.h"

struct rcore_link;
struct rcore_op;

#ifdef CONFIG_RIOFS_FAULTS
struct rcore_hold {
	spinlock_t lock; /* bottom halves off */
	bool active;
	enum rcore_fault_point point;
	unsigned long since;
	struct list_head ops;
	struct delayed_work work;
};

void rcore_hold_init(struct rcore_link *link);
/* True if the good completion of @op is kept, to be passed on later. */
bool rcore_hold(struct rcore_link *link, struct rcore_op *op);
/* After the last completion. What is still held is dropped. */
void rcore_hold_stop(struct rcore_link *link);
#else
struct rcore_hold {
};

static inline void rcore_hold_init(struct rcore_link *link)
{
}

static inline bool rcore_hold(struct rcore_link *link, struct rcore_op *op)
{
	return false;
}

static inline void rcore_hold_stop(struct rcore_link *link)
{
}
#endif

#endif
