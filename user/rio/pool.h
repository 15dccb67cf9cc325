/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The memory behind struct rio_buf. A pool is address space, cut into slabs;
 * the lowest free range is used first, so a slab costs nothing until the load
 * reaches it. Devices register a slab when they first meet it.
 */
#ifndef USER_RIO_POOL_H
#define USER_RIO_POOL_H

#include "user/rio/rio.h"

#define RIO_SLAB_SIZE RIO_MSG_MAX
#define RIO_SLAB_MIB (RIO_SLAB_SIZE >> 20)
#define RIO_POISON 0x6b

struct rio_slab {
	struct rio_pool *pool;
	u8 *base;
	u32 id; /* among all of the loop's slabs */
	u32 free;
	struct list_head bufs; /* by address */
};

struct rio_pool {
	struct rio_slab *slabs;
	u32 nr_slabs;
	u32 page_size;
	struct list_head waiters;
	bool changed; /* since the first waiter was last refused */
};

int rio_pool_init(struct rio_pool *pool, u32 nr_slabs, u32 first_id);
void rio_pool_destroy(struct rio_pool *pool);

/* As rio_buf_get() and rio_buf_put(). */
bool rio_pool_get(struct rio_pool *pool, struct rio_buf *buf, u32 len,
		  void (*granted)(struct rio_buf *buf));
void rio_pool_put(struct rio_buf *buf);

/* Serves the waiters that now fit. Returns true if there was one. */
bool rio_pool_grant(struct rio_pool *pool);

#endif
