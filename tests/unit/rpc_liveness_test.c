// SPDX-License-Identifier: GPL-2.0
#include "proto/rpc/liveness.h"

#include "tests/unit/property.h"

#define TIMEOUT RPC_PEER_TIMEOUT_DEFAULT_MS
#define NEVER UINT64_MAX
#define ROUNDS 1000

/* A span of time; the end is not in it. */
struct span {
	u64 from;
	u64 to;
};

/* A client, its device and a server, in milliseconds. */
struct world {
	struct span stop; /* of the server's process */
	struct span stall; /* of our device */
	struct span pause; /* of the client */
	u64 chatter; /* the server ignores pings, but sends a frame this often */
	u64 late; /* the most that a timer is */
	bool eager; /* the client also polls in between */

	u64 now;
	u64 heard_at;
	u64 answer_at;
	u64 probed_until;
	u32 polls;
	u32 pings;
	u32 probes;
};

static u64 after(struct span span, u64 time)
{
	return time >= span.from && time < span.to ? span.to : time;
}

static void ping(struct world *w)
{
	u64 answer_at = after(w->stop, after(w->stall, w->now + 1));

	w->pings++;
	if (!w->chatter && w->answer_at == NEVER)
		w->answer_at = after(w->stall, answer_at);
}

static void advance(struct world *w, u64 poll_at)
{
	assert_true(poll_at > w->now);
	w->now = w->eager && !one_in(3) ? random_in(w->now, poll_at) :
					  poll_at + random_edgy(0, w->late);
	w->now = after(w->pause, w->now);
	if (w->chatter)
		w->heard_at = w->now - w->now % w->chatter;
	if (w->answer_at <= w->now) {
		w->heard_at = w->answer_at;
		w->answer_at = NEVER;
	}
}

/* Returns the verdict, or RPC_LIVENESS_WAIT if there is none until @end. */
static enum rpc_liveness_action run(struct world *w, u64 end)
{
	enum rpc_liveness_action action;
	struct rpc_liveness live;

	w->answer_at = NEVER;
	rpc_liveness_init(&live, 0, TIMEOUT, RPC_STALL_LIMIT_MS);
	for (; w->now < end; advance(w, live.poll_at)) {
		w->polls++;
		action = rpc_liveness_poll(&live, w->now, w->heard_at,
					   w->now < w->probed_until);
		if (action == RPC_LIVENESS_PING) {
			ping(w);
		} else if (action == RPC_LIVENESS_PROBE) {
			w->probes++;
			w->probed_until = after(w->stall, w->now + 1);
		} else if (action != RPC_LIVENESS_WAIT) {
			return action;
		}
	}
	return RPC_LIVENESS_WAIT;
}

static struct world any_client(void)
{
	return (struct world){ .late = TIMEOUT / 20, .eager = one_in(2) };
}

static struct span any_span(u64 longest)
{
	struct span span = { .from = random_in(0, 2 * TIMEOUT) };

	span.to = span.from + random_edgy(0, longest);
	return span;
}

static void an_idle_client_wakes_once_per_ping(void **state)
{
	struct world w = {};

	assert_int_equal(run(&w, 100 * TIMEOUT), RPC_LIVENESS_WAIT);
	assert_in_range(w.pings, 390, 410);
	assert_int_equal(w.polls, w.pings + 1);
	assert_int_equal(w.probes, 0);
}

static void a_busy_server_is_not_pinged(void **state)
{
	struct world w = { .chatter = TIMEOUT / 8 };

	assert_int_equal(run(&w, 100 * TIMEOUT), RPC_LIVENESS_WAIT);
	assert_int_equal(w.pings, 0);
}

static void any_frame_stands_in_for_the_answer(void **state)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct world w = any_client();

		w.chatter = random_edgy(1, TIMEOUT * 9 / 10);
		assert_int_equal(run(&w, 10 * TIMEOUT), RPC_LIVENESS_WAIT);
	}
}

static void a_stopped_server_is_found_within_the_timeout(void **state)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct world w = any_client();

		w.stop = (struct span){ random_in(0, 2 * TIMEOUT), NEVER };
		assert_int_equal(run(&w, 10 * TIMEOUT), RPC_LIVENESS_DEAD);
		assert_in_range(w.now - w.heard_at, TIMEOUT * 9 / 10, TIMEOUT);
	}
}

static void a_short_stop_is_forgiven(void **state)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct world w = any_client();

		w.stop = any_span(TIMEOUT * 6 / 10);
		assert_int_equal(run(&w, 10 * TIMEOUT), RPC_LIVENESS_WAIT);
	}
}

/* Wherever it begins, also just before a ping that follows an early one. */
static void ten_seconds_are_forgiven_with_punctual_timers(void **state)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct world w = { .eager = true, .stop = any_span(0) };

		w.stop.to = w.stop.from + 10000;
		assert_int_equal(run(&w, 10 * TIMEOUT), RPC_LIVENESS_WAIT);
	}
}

static void our_own_stall_is_not_the_servers_fault(void **state)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct world w = any_client();

		w.stall = any_span(RPC_STALL_LIMIT_MS - TIMEOUT / 2);
		assert_int_equal(run(&w, 10 * TIMEOUT), RPC_LIVENESS_WAIT);
	}
}

static void our_own_pause_is_not_the_servers_fault(void **state)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct world w = any_client();

		w.pause = any_span(100 * TIMEOUT);
		assert_int_equal(run(&w, 110 * TIMEOUT), RPC_LIVENESS_WAIT);
	}
}

static void a_stall_only_delays_the_verdict(void **state)
{
	struct world w = { .stop = { 0, NEVER }, .stall = { 0, 2 * TIMEOUT } };

	assert_int_equal(run(&w, 10 * TIMEOUT), RPC_LIVENESS_DEAD);
	assert_in_range(w.now - w.stall.to, TIMEOUT / 8, TIMEOUT / 4);
}

static void a_stall_has_a_limit(void **state)
{
	struct world w = { .stall = { 0, NEVER } };

	assert_int_equal(run(&w, 10 * TIMEOUT), RPC_LIVENESS_STALLED);
	assert_in_range(w.now, RPC_STALL_LIMIT_MS, RPC_STALL_LIMIT_MS + 1000);
	assert_int_equal(w.pings, RPC_LIVENESS_PINGS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		property_test(an_idle_client_wakes_once_per_ping),
		property_test(a_busy_server_is_not_pinged),
		property_test(any_frame_stands_in_for_the_answer),
		property_test(a_stopped_server_is_found_within_the_timeout),
		property_test(a_short_stop_is_forgiven),
		property_test(ten_seconds_are_forgiven_with_punctual_timers),
		property_test(our_own_stall_is_not_the_servers_fault),
		property_test(our_own_pause_is_not_the_servers_fault),
		property_test(a_stall_only_delays_the_verdict),
		property_test(a_stall_has_a_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
