// SPDX-License-Identifier: GPL-2.0
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include "user/rio/pool.h"

#include <cmocka.h>

#define NR_BUFS 64

static struct rio_pool pool;
static struct rio_buf bufs[NR_BUFS];
static struct rio_buf *grants[NR_BUFS];
static u32 nr_grants;

static void granted(struct rio_buf *buf)
{
	grants[nr_grants++ % NR_BUFS] = buf;
}

static int setup(void **state)
{
	memset(bufs, 0, sizeof(bufs));
	nr_grants = 0;
	return rio_pool_init(&pool, 2, 0);
}

static int teardown(void **state)
{
	rio_pool_destroy(&pool);
	return 0;
}

static void waiters_are_served_in_order(void **state)
{
	assert_true(rio_pool_get(&pool, &bufs[0], RIO_MSG_MAX, granted));
	assert_true(rio_pool_get(&pool, &bufs[1], 1, granted));
	assert_false(rio_pool_get(&pool, &bufs[2], RIO_MSG_MAX, granted));
	/* This one would fit, and could starve the one before it. */
	assert_false(rio_pool_get(&pool, &bufs[3], 1, granted));
	assert_false(rio_pool_grant(&pool));

	rio_pool_put(&bufs[0]);
	assert_true(rio_pool_grant(&pool));
	assert_int_equal(nr_grants, 2);
	assert_ptr_equal(grants[0], &bufs[2]);
	assert_ptr_equal(grants[1], &bufs[3]);
}

static void a_waiter_that_leaves_lets_the_next_in(void **state)
{
	assert_true(rio_pool_get(&pool, &bufs[0], RIO_MSG_MAX, granted));
	assert_true(rio_pool_get(&pool, &bufs[1], 1, granted));
	assert_false(rio_pool_get(&pool, &bufs[2], RIO_MSG_MAX, granted));
	assert_false(rio_pool_get(&pool, &bufs[3], 1, granted));

	rio_pool_put(&bufs[2]);
	rio_pool_put(&bufs[2]);
	assert_true(rio_pool_grant(&pool));
	assert_int_equal(nr_grants, 1);
	assert_ptr_equal(grants[0], &bufs[3]);
}

static void assert_placed_well(const struct rio_buf *buf)
{
	const u8 *start = buf->data, *base = buf->slab->base;

	assert_int_equal((uintptr_t)start % pool.page_size, 0);
	assert_true(start >= base && start + buf->len <= base + RIO_SLAB_SIZE);
	for (const struct rio_buf *other = bufs; other < buf; other++)
		assert_true(!other->data ||
			    buf->data >= other->data + other->len ||
			    other->data >= buf->data + buf->len);
}

static void buffers_never_overlap_or_leak(void **state)
{
	unsigned int seed = 1;

	for (int step = 0; step < 5000; step++) {
		struct rio_buf *buf = &bufs[rand_r(&seed) % NR_BUFS];
		u32 most = RIO_MSG_MAX >> rand_r(&seed) % 12;

		rio_pool_put(buf);
		rio_pool_grant(&pool);
		rio_pool_get(&pool, buf, 1 + rand_r(&seed) % most, granted);
		for (int i = 0; i < NR_BUFS; i++)
			if (bufs[i].data)
				assert_placed_well(&bufs[i]);
	}
	assert_true(nr_grants > 0);

	for (int i = 0; i < NR_BUFS; i++)
		rio_pool_put(&bufs[i]);
	assert_true(rio_pool_get(&pool, &bufs[0], RIO_MSG_MAX, granted));
	assert_true(rio_pool_get(&pool, &bufs[1], RIO_MSG_MAX, granted));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(waiters_are_served_in_order,
						setup, teardown),
		cmocka_unit_test_setup_teardown(
			a_waiter_that_leaves_lets_the_next_in, setup, teardown),
		cmocka_unit_test_setup_teardown(buffers_never_overlap_or_leak,
						setup, teardown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
