// SPDX-License-Identifier: GPL-2.0
/* The rings of a local link: their records, their bells, and a peer that lies. */
#include "proto/rio/ring.h"

#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "tests/unit/property.h"

#define NR_RECORDS 200000U
#define PATIENCE_S 20

static struct rio_shared shared;
static struct rio_shared_ring *const ring = &shared.to_listener;
static struct rio_rings sender, receiver;
static u32 buf[RIO_RING_FRAME_MAX / sizeof(u32)];
static struct rio_record record;

static void start_at(u32 position)
{
	memset(&shared, 0, sizeof(shared));
	rio_rings_init(&sender, &shared, true);
	rio_rings_init(&receiver, &shared, false);
	ring->tail = sender.tail = sender.published = position;
	ring->head = receiver.head = receiver.released = position;
}

/* The record's first and last words are @number. */
static bool put(u32 number, u32 len)
{
	u32 *room = rio_ring_reserve(&sender, len);

	if (!room)
		return false;
	room[0] = number;
	room[len / sizeof(u32) - 1] = number;
	rio_ring_commit(&sender, RIO_RECORD_FRAME, len);
	return true;
}

static bool take(void)
{
	return rio_ring_take(&receiver, buf, sizeof(buf), &record);
}

static bool took(u32 number, u32 len)
{
	return record.kind == RIO_RECORD_FRAME && record.len == len &&
	       buf[0] == number && buf[len / sizeof(u32) - 1] == number;
}

static u32 len_of(u32 number)
{
	u32 hash = number * 2654435761U >> 8;

	return sizeof(u32) * (1 + hash % (number & 64 ? ARRAY_SIZE(buf) : 32));
}

static void records_keep_their_order_across_both_wraps(void **state)
{
	u32 start = -(u32)random_in(1, 10000) * RIO_RING_ALIGN;
	u32 sent = 0, taken = 0;

	start_at(start);
	while (taken < 5000) {
		for (u32 nr = random_in(0, 40); nr && put(sent, len_of(sent));
		     nr--)
			sent++;
		rio_ring_publish(&sender);
		for (u32 nr = random_in(0, 40); nr && taken < sent;
		     nr--, taken++)
			assert_true(take() && took(taken, len_of(taken)));
		rio_ring_release(&receiver);
		assert_int_equal(rio_ring_has_records(&receiver), taken < sent);
	}
	assert_true(receiver.head < start);
}

static void a_bell_rings_once_and_only_when_asked_for(void **state)
{
	start_at(0);
	assert_true(put(1, 8) && take());
	assert_int_equal(record.kind, RIO_RECORD_NONE);
	assert_false(rio_ring_publish(&sender));
	rio_ring_ask_for_bell(&receiver, true);
	assert_false(rio_ring_publish(&sender));
	assert_true(put(2, 8) && rio_ring_publish(&sender));
	assert_true(put(3, 8) && !rio_ring_publish(&sender));

	assert_true(take() && !rio_ring_release(&receiver));
	while (put(4, 8))
		;
	assert_false(rio_ring_release(&receiver));
	assert_true(take() && rio_ring_release(&receiver));
	assert_true(take() && !rio_ring_release(&receiver));
	assert_true(put(5, 8));
}

static bool takes(u32 head, u32 filled, u32 kind, u32 len)
{
	start_at(head);
	ring->tail = head + filled;
	memcpy(&ring->records[head], &(struct rio_record){ kind, len },
	       sizeof(record));
	return take();
}

static void a_corrupt_ring_is_refused(void **state)
{
	const u32 last = RIO_RING_SIZE - RIO_RING_ALIGN;

	assert_true(takes(0, 64, RIO_RECORD_FRAME, 56));
	assert_false(takes(0, 64, RIO_RECORD_FRAME, 57));
	assert_false(takes(0, 63, RIO_RECORD_FRAME, 8));
	assert_false(takes(0, -64, RIO_RECORD_FRAME, 8));
	assert_true(takes(0, RIO_RING_SIZE, RIO_RECORD_FETCH, sizeof(buf)));
	assert_false(takes(0, RIO_RING_SIZE + 1, RIO_RECORD_FRAME, 8));
	assert_false(takes(0, RIO_RING_SIZE, RIO_RECORD_FRAME,
			   sizeof(buf) + 1));
	assert_false(takes(0, 64, RIO_RECORD_FRAME, -8));
	assert_false(takes(0, 64, RIO_RECORD_NONE, 8));
	assert_false(takes(0, 64, RIO_RECORD_SKIP + 1, 8));
	assert_false(takes(last, 128, RIO_RECORD_FRAME, 57));
	assert_true(takes(last, 64, RIO_RECORD_SKIP, 0));
	assert_false(takes(0, 64, RIO_RECORD_SKIP, 0));
}

static void a_head_that_makes_no_sense_leaves_no_room(void **state)
{
	start_at(0);
	while (put(1, 8))
		;
	ring->head = sender.tail + RIO_RING_ALIGN;
	assert_false(put(2, 8));
	ring->head = -RIO_RING_ALIGN;
	assert_false(put(2, 8));
	ring->head = RIO_RING_ALIGN;
	assert_true(put(2, 8));
}

static sem_t senders_bell, receivers_bell;
static u32 nr_sleeps[2];

static bool sleep_on(sem_t *bell)
{
	struct timespec deadline = { .tv_sec = time(NULL) + PATIENCE_S };

	nr_sleeps[bell == &senders_bell]++;
	return !sem_timedwait(bell, &deadline);
}

static void publish(void)
{
	if (rio_ring_publish(&sender))
		sem_post(&receivers_bell);
}

/* Returns non-NULL if its bell never rang. */
static void *send_all(void *unused)
{
	for (u32 number = 0; number < NR_RECORDS; number++) {
		while (!put(number, len_of(number)))
			if (!sleep_on(&senders_bell))
				return &sender;
		publish();
	}
	return NULL;
}

static u32 receive_all(void)
{
	u32 number = 0;

	while (number < NR_RECORDS && take()) {
		if (rio_ring_release(&receiver))
			sem_post(&senders_bell);
		if (record.kind != RIO_RECORD_NONE) {
			if (!took(number, len_of(number)))
				break;
			number++;
			continue;
		}
		rio_ring_ask_for_bell(&receiver, true);
		if (!rio_ring_has_records(&receiver) &&
		    !sleep_on(&receivers_bell))
			break;
	}
	return number;
}

static void two_threads_lose_no_record_and_no_bell(void **state)
{
	pthread_t thread;
	void *stuck;
	u32 nr;

	start_at(0);
	sem_init(&senders_bell, 0, 0);
	sem_init(&receivers_bell, 0, 0);
	assert_int_equal(pthread_create(&thread, NULL, send_all, NULL), 0);
	nr = receive_all();
	assert_int_equal(pthread_join(thread, &stuck), 0);
	assert_int_equal(nr, NR_RECORDS);
	assert_null(stuck);
	assert_true(nr_sleeps[0] && nr_sleeps[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		property_test(records_keep_their_order_across_both_wraps),
		cmocka_unit_test(a_bell_rings_once_and_only_when_asked_for),
		cmocka_unit_test(a_corrupt_ring_is_refused),
		cmocka_unit_test(a_head_that_makes_no_sense_leaves_no_room),
		cmocka_unit_test(two_threads_lose_no_record_and_no_bell),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
