// SPDX-License-Identifier: GPL-2.0
/* The store's io_uring, over a kernel that refuses submissions. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include "user/csd/ring.h"

#include <cmocka.h>

/* Several times what the submission queue holds. */
#define MANY 2000U

static struct ring ring;
static u32 nr_done;
static u32 nr_refusals;
static int (*refusal)(struct io_uring *uring);

/* Takes the place of liburing's. */
int io_uring_submit(struct io_uring *uring)
{
	int ret = refusal(uring);

	nr_refusals += !!ret;
	return ret ?: io_uring_submit_and_wait(uring, 0);
}

static int busy_until_reaped(struct io_uring *uring)
{
	return io_uring_cq_ready(uring) ? -EBUSY : 0;
}

static int short_of_memory(struct io_uring *uring)
{
	return nr_refusals < 3 ? -EAGAIN : 0;
}

static int broken(struct io_uring *uring)
{
	return -EBADF;
}

static void done(struct ring_call *call)
{
	assert_int_equal(call->error, 0);
	nr_done++;
}

static void add_nops(struct ring_call *call, u32 count)
{
	struct io_uring_sqe request = {};

	io_uring_prep_nop(&request);
	ring_call_init(call, done);
	while (count--)
		ring_add(&ring, call, &request);
}

static int setup(void **state)
{
	ring = (struct ring){};
	nr_done = 0;
	nr_refusals = 0;
	return ring_open(&ring, NULL);
}

static int teardown(void **state)
{
	ring_close(&ring);
	return 0;
}

static void assert_calls_complete_once(void)
{
	struct ring_call one, many;

	add_nops(&one, 1);
	add_nops(&many, MANY);
	assert_int_equal(nr_done, 0);
	do {
		ring_collect(&ring);
		ring_run(&ring);
		assert_int_equal(ring.error, 0);
	} while (ring.pending);
	assert_int_equal(nr_done, 2);
	assert_int_equal(one.pending + many.pending, 0);
	assert_true(nr_refusals > 0);
}

static void a_busy_ring_is_reaped(void **state)
{
	refusal = busy_until_reaped;
	assert_calls_complete_once();
}

static void a_lack_of_memory_is_waited_out(void **state)
{
	refusal = short_of_memory;
	assert_calls_complete_once();
}

static void other_errors_are_final(void **state)
{
	struct ring_call call;

	refusal = broken;
	add_nops(&call, 1);
	assert_false(ring_collect(&ring));
	assert_int_equal(ring.error, -EBADF);
	assert_int_equal(nr_refusals, 1);
}

#define RING_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RING_TEST(a_busy_ring_is_reaped),
		RING_TEST(a_lack_of_memory_is_waited_out),
		RING_TEST(other_errors_are_final),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
