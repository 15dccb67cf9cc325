// SPDX-License-Identifier: GPL-2.0
#include "user/rio/pool.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int rio_pool_init(struct rio_pool *pool, u32 nr_slabs, u32 first_id)
{
	size_t size = (size_t)nr_slabs * RIO_SLAB_SIZE;
	u8 *base;

	*pool = (struct rio_pool){ .page_size = sysconf(_SC_PAGESIZE) };
	INIT_LIST_HEAD(&pool->waiters);

	base = mmap(NULL, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (base == MAP_FAILED)
		return -errno;
	pool->slabs = calloc(nr_slabs, sizeof(*pool->slabs));
	if (!pool->slabs) {
		munmap(base, size);
		return -ENOMEM;
	}
	madvise(base, size, MADV_HUGEPAGE);
	/* Copy-on-write must never part us from pages that a device has. */
	madvise(base, size, MADV_DONTFORK);

	pool->nr_slabs = nr_slabs;
	for (u32 i = 0; i < nr_slabs; i++) {
		struct rio_slab *slab = &pool->slabs[i];

		slab->pool = pool;
		slab->base = base + (size_t)i * RIO_SLAB_SIZE;
		slab->id = first_id + i;
		slab->free = RIO_SLAB_SIZE;
		INIT_LIST_HEAD(&slab->bufs);
	}
	return 0;
}

void rio_pool_destroy(struct rio_pool *pool)
{
	if (!pool->slabs)
		return;
	munmap(pool->slabs[0].base, (size_t)pool->nr_slabs * RIO_SLAB_SIZE);
	free(pool->slabs);
}

static u32 rio_buf_size(const struct rio_pool *pool, const struct rio_buf *buf)
{
	return (buf->len + pool->page_size - 1) & ~(pool->page_size - 1);
}

/* First fit. On success @buf moves from whatever list it was on. */
static bool rio_slab_place(struct rio_slab *slab, struct rio_buf *buf)
{
	u32 size = rio_buf_size(slab->pool, buf);
	struct rio_buf *next;
	u8 *at = slab->base;

	if (slab->free < size)
		return false;
	list_for_each_entry(next, &slab->bufs, link) {
		if (at + size <= (u8 *)next->data)
			break;
		at = (u8 *)next->data + rio_buf_size(slab->pool, next);
	}
	if (at + size > slab->base + RIO_SLAB_SIZE)
		return false;

	list_move_tail(&buf->link, next ? &next->link : &slab->bufs);
	slab->free -= size;
	buf->slab = slab;
	buf->data = at;
	return true;
}

static bool rio_pool_place(struct rio_pool *pool, struct rio_buf *buf)
{
	for (u32 i = 0; i < pool->nr_slabs; i++)
		if (rio_slab_place(&pool->slabs[i], buf))
			return true;
	return false;
}

bool rio_pool_get(struct rio_pool *pool, struct rio_buf *buf, u32 len,
		  void (*granted)(struct rio_buf *buf))
{
	bool first = list_empty(&pool->waiters);

	/* A waiter's slab only leads back to its pool. */
	*buf = (struct rio_buf){
		.len = len,
		.granted = granted,
		.slab = pool->slabs,
	};
	list_add_tail(&buf->link, &pool->waiters);
	return first && rio_pool_place(pool, buf);
}

/* In test builds, whoever still uses a buffer that was put gets wrong data. */
static void rio_buf_poison(struct rio_buf *buf)
{
#ifdef CONFIG_RIOFS_FAULTS
	memset(buf->data, RIO_POISON, buf->len);
#endif
}

void rio_pool_put(struct rio_buf *buf)
{
	struct rio_slab *slab = buf->slab;

	if (!slab)
		return;
	if (buf->data) {
		rio_buf_poison(buf);
		slab->free += rio_buf_size(slab->pool, buf);
	}
	slab->pool->changed = true;
	list_del_init(&buf->link);
	buf->slab = NULL;
	buf->data = NULL;
}

bool rio_pool_grant(struct rio_pool *pool)
{
	bool any = false;

	while (pool->changed) {
		struct rio_buf *buf = list_first_entry_or_null(&pool->waiters,
							       struct rio_buf,
							       link);

		if (!buf || !rio_pool_place(pool, buf))
			break;
		buf->granted(buf);
		any = true;
	}
	pool->changed = false;
	return any;
}
