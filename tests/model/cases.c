// SPDX-License-Identifier: GPL-2.0
/*
 * Scripted runs, one for each fault that proto/rio/ guards against. Every check
 * of a seeded run applies here too.
 */
#include <stdio.h>

#include "tests/model/report.h"
#include "tests/model/sim.h"

#define SMALL 100
#define LARGE 65536
#define DEPTH RIO_DEPTH_DEFAULT

#define expect(condition) \
	require(condition, "case", "line %d expects %s", __LINE__, #condition)

static const struct host_config roomy = {
	.send_buffers = HOST_SENDS_MAX,
	.keys = RIO_DEPTH_MAX,
	.read_slots = RIO_DEPTH_MAX,
	.allocations = RIO_DEPTH_MAX,
	.strict_acks = true,
};

static struct sim *sim;
static struct host_config configs[2];
static struct host_end *a, *b;

static void connect_at(u32 depth)
{
	expect(sim_connect(sim, depth, configs));
	a = sim->hosts[0].current;
	b = sim->hosts[1].current;
}

static struct host_end *peer_of(struct host_end *end)
{
	return container_of(end->qp.peer, struct host_end, qp);
}

/* Messages take their ids, from 0, in the order of these calls. */
static void submit(struct host_end *end, u32 count, u32 len)
{
	while (count--)
		expect(host_submit(end->host, len, 0));
}

static void run_send_queue(struct host_end *end)
{
	while (link_carry_frame(&end->qp) || link_invalidate(&end->qp) ||
	       host_poll_send(end))
		;
}

/* Sends all that can go, as far as the peer's CQ. Returns how many frames. */
static u32 send_all(struct host_end *from)
{
	u32 frames;

	for (frames = 0; host_send(from, false); frames++)
		run_send_queue(from);
	return frames;
}

/* The same, and the peer takes them. */
static u32 transfer(struct host_end *from)
{
	u32 frames = send_all(from);

	while (host_poll_recv(peer_of(from)))
		run_send_queue(peer_of(from));
	return frames;
}

/* Answers the next message, and posts its READ if it has one. */
static void answer(struct host_end *end, enum host_verdict verdict)
{
	expect(host_offer(end, verdict));
	host_post_read(end);
}

static void repost_all(struct host_end *end)
{
	while (host_repost(end))
		;
}

static void finish_read(struct host_end *end, u32 skip)
{
	expect(link_run_read(&end->qp, skip));
	expect(host_poll_send(end));
}

static enum check_fate fate(u32 id)
{
	return check_msg(id)->fate;
}

static bool completed(u32 id)
{
	return check_msg(id)->completed;
}

static u64 count_of(const struct host_end *end, enum rio_stat stat)
{
	return end->flow.stats.count[stat];
}

static void t1_unwanted_reply_is_acked_in_turn(void)
{
	connect_at(DEPTH);
	submit(a, 3, LARGE);
	transfer(a);
	answer(b, HOST_RECEIVE);
	answer(b, HOST_DISCARD);
	answer(b, HOST_RECEIVE);
	expect(transfer(b) == 0);

	finish_read(b, 0);
	expect(transfer(b) == 2);
	expect(completed(1) && !completed(2));

	/* No slot was lost: the connection carries on. */
	submit(a, 3 * DEPTH, LARGE);
	sim_settle(sim);
	expect(count_of(b, RIO_STAT_READ_REQS_DISCARDED) == 1);
	expect(count_of(b, RIO_STAT_READ_ACKS_SENT) == 3 + 3 * DEPTH);
}

static void t2_live_and_discarded_behind_slow_read(void)
{
	connect_at(DEPTH);
	submit(a, 5, LARGE);
	transfer(a);
	answer(b, HOST_RECEIVE);
	expect(link_hold_read(&b->qp, 0));
	for (u32 live = 1; live < 5; live += 2) {
		answer(b, HOST_RECEIVE);
		answer(b, HOST_DISCARD);
		finish_read(b, 0);
		expect(fate(live) == CHECK_DELIVERED);
		expect(fate(live + 1) == CHECK_DISCARDED);
	}

	/* Nor do those four acks keep a later message waiting. */
	submit(a, 1, LARGE);
	sim_rest(sim);
	expect(fate(0) == CHECK_READING && fate(5) == CHECK_DELIVERED);
	expect(count_of(b, RIO_STAT_READ_ACKS_SENT) == 0);

	link_release_reads(&b->qp);
	finish_read(b, 0);
	expect(transfer(b) == 6);
}

static void t3_empty_range_is_acked_in_order(void)
{
	connect_at(DEPTH);
	submit(a, 1, LARGE);
	expect(host_submit(a->host, SMALL, SMALL));
	transfer(a);
	answer(b, HOST_RECEIVE);
	answer(b, HOST_RECEIVE);
	expect(fate(1) == CHECK_DELIVERED);
	expect(transfer(b) == 0);

	finish_read(b, 0);
	expect(transfer(b) == 2);
	expect(completed(1));
}

/* The one buffer is with a slow READ, so all that follow are dropped. */
static void t3_failed_allocation_leaks_nothing(void)
{
	configs[1].allocations = 1;
	connect_at(DEPTH);
	for (u32 round = 1; round <= 5; round++) {
		submit(a, DEPTH, LARGE);
		expect(transfer(a) == DEPTH);
		answer(b, HOST_RECEIVE);
		expect(link_hold_read(&b->qp, 0));
		sim_rest(sim);
		expect(count_of(b, RIO_STAT_READ_REQS_DISCARDED) ==
		       round * (DEPTH - 1));
		expect(a->flow.large_slots == 0);

		sim_settle(sim);
		expect(a->flow.large_slots == DEPTH);
		expect(a->flow.credits.ours == DEPTH);
	}
}

static void t4_held_frames_replay_oldest_first(void)
{
	connect_at(DEPTH);
	for (u32 id = 0; id < 6; id++) {
		submit(a, 1, id % 2 ? SMALL : LARGE);
		transfer(a);
		expect(host_offer(b, HOST_HOLD) == (id == 0));
	}
	host_throttle(b, false);
	for (u32 id = 0; id < 6; id++) {
		expect(fate(id) == CHECK_ARRIVED);
		answer(b, HOST_RECEIVE);
		expect(fate(id) != CHECK_ARRIVED);
	}
}

static void t5_no_ack_before_its_read(void)
{
	connect_at(DEPTH);
	submit(a, 3, LARGE);
	transfer(a);
	expect(transfer(b) == 0);
	for (u32 i = 0; i < 3; i++)
		answer(b, HOST_RECEIVE);
	repost_all(b);
	expect(transfer(b) == 0);

	finish_read(b, 2);
	expect(transfer(b) == 0);
	finish_read(b, 0);
	expect(transfer(b) == 1);
	expect(completed(0) && !completed(1));
	finish_read(b, 0);
	expect(transfer(b) == 2);
}

static void t9_no_credit_before_its_receive(void)
{
	connect_at(DEPTH);
	submit(a, 2 * DEPTH, SMALL);
	expect(transfer(a) == DEPTH);
	for (u32 i = 0; i < DEPTH; i++)
		answer(b, i % 2 ? HOST_DISCARD : HOST_RECEIVE);
	submit(b, 1, SMALL);
	expect(transfer(b) == 1);
	expect(transfer(a) == 0);

	expect(host_repost(b));
	submit(b, 1, SMALL);
	expect(transfer(b) == 1);
	expect(transfer(a) == 1);
}

/* Host a polls nothing, while b sends all the NOOPs, acks and messages it may. */
static void t9_worst_case_uses_every_receive(void)
{
	for (u32 depth = RIO_DEPTH_MIN; depth <= RIO_DEPTH_MAX; depth++) {
		sim_reset(sim);
		connect_at(depth);
		submit(a, depth, LARGE);
		transfer(a);
		for (u32 i = 0; i < depth; i++) {
			answer(b, HOST_RECEIVE);
			repost_all(b);
			send_all(b);
		}
		for (u32 i = 0; i < depth; i++)
			finish_read(b, 0);
		submit(b, depth, SMALL);
		send_all(b);
		expect(list_empty(&a->qp.posted[LINK_RECV]));
		sim_settle(sim);
	}
}

/* Each end has spent its credits, answered @answers messages, and throttled. */
static void jam_both_ends(u32 answers)
{
	connect_at(DEPTH);
	submit(a, 2 * DEPTH, LARGE);
	submit(b, 2 * DEPTH, LARGE);
	transfer(a);
	transfer(b);
	while (answers--) {
		answer(a, HOST_RECEIVE);
		answer(b, HOST_RECEIVE);
	}
	host_throttle(a, true);
	host_throttle(b, true);
	expect(!a->flow.credits.ours && !b->flow.credits.ours);
}

static void t10_acks_flow_when_both_are_stuck(void)
{
	jam_both_ends(1);
	finish_read(a, 0);
	finish_read(b, 0);
	expect(transfer(a) == 1 && transfer(b) == 1);
	expect(completed(0) && completed(2 * DEPTH));
}

static void t10_credits_flow_when_both_are_stuck(void)
{
	jam_both_ends(DEPTH / 2);
	repost_all(a);
	repost_all(b);
	expect(send_all(a) == 1 && send_all(b) == 1);
	expect(host_poll_recv(a) && host_poll_recv(b));
	expect(a->flow.credits.ours == DEPTH / 2);
	expect(b->flow.credits.ours == DEPTH / 2);
}

/* Leaves jobs lent and queued, credits owed, input held and a READ running. */
static void connect_and_load(void)
{
	connect_at(DEPTH);
	submit(a, DEPTH + 2, LARGE);
	submit(a, 3, SMALL);
	transfer(a);
	answer(b, HOST_DISCARD);
	answer(b, HOST_RECEIVE);
	repost_all(b);
	answer(b, HOST_HOLD);
}

static void t16_reconnect_starts_afresh(void)
{
	const struct host_end *old;
	u32 retried = 0;

	connect_and_load();
	old = a;
	host_abort(a);
	sim_rest(sim);
	expect(a->state == HOST_CLOSED && b->state == HOST_CLOSED);

	connect_at(DEPTH / 2);
	expect(a == old);
	while (host_retry(a->host))
		retried++;
	expect(retried == DEPTH + 5);
	expect(transfer(a) == DEPTH / 2);
	expect(rio_flow_oldest_lent(&a->flow)->xid == 1);
	sim_settle(sim);
	expect(count_of(b, RIO_STAT_READ_REQS_RECEIVED) == DEPTH + 2);
}

/* Both connections have a request with xid 1, and the old one's ack is late. */
static void t16_late_events_change_nothing(void)
{
	struct host_end *old_a, *old_b;
	struct rio_flow before[2];

	connect_and_load();
	old_a = a;
	old_b = b;
	expect(send_all(b) == 1);
	expect(link_run_read(&b->qp, 0));
	host_abort(a);

	connect_at(DEPTH);
	submit(a, 1, LARGE);
	transfer(a);
	memcpy(&before[0], &a->flow, sizeof(a->flow));
	memcpy(&before[1], &b->flow, sizeof(b->flow));

	expect(host_poll_send(old_b));
	expect(transfer(old_b) == 1);
	expect(!completed(0));
	expect(host_close(old_a));
	for (u32 id = 0; id < DEPTH + 5; id++) {
		expect(completed(id));
		expect(host_cancel(a->host, &a->host->msgs[id]));
	}
	expect(!memcmp(&before[0], &a->flow, sizeof(a->flow)));
	expect(!memcmp(&before[1], &b->flow, sizeof(b->flow)));
}

static void reversed_acks_are_matched_by_xid(void)
{
	configs[0].strict_acks = false;
	configs[1].deployed = true;
	connect_at(DEPTH);
	submit(a, 3, LARGE);
	transfer(a);
	for (u32 i = 0; i < 3; i++)
		answer(b, HOST_DISCARD);
	expect(send_all(b) == 3);
	for (u32 id = 3; id--;) {
		expect(!completed(id));
		expect(host_poll_recv(a));
		run_send_queue(a);
		expect(completed(id));
	}
	expect(count_of(a, RIO_STAT_READ_ACKS_OUT_OF_ORDER) == 2);
}

static void one_way_traffic_draws_a_noop_in_four(void)
{
	connect_at(DEPTH);
	for (u32 i = 0; i < 100; i++) {
		submit(a, 1, SMALL);
		sim_settle(sim);
	}
	expect(count_of(b, RIO_STAT_NOOPS_SENT) == 25);
	expect(count_of(a, RIO_STAT_NOOPS_SENT) == 0);
}

static void request_and_reply_draw_no_noop(void)
{
	connect_at(DEPTH);
	for (u32 i = 0; i < 100; i++) {
		submit(i % 2 ? b : a, 1, SMALL);
		sim_settle(sim);
	}
	expect(count_of(a, RIO_STAT_NOOPS_SENT) == 0);
	expect(count_of(b, RIO_STAT_NOOPS_SENT) == 0);
}

static void small_jobs_pass_only_a_blocked_one(void)
{
	configs[0].keys = 1;
	connect_at(DEPTH);
	submit(a, 2, LARGE);
	submit(a, 1, SMALL);
	expect(transfer(a) == 2);
	expect(fate(1) == CHECK_QUEUED && fate(2) == CHECK_ARRIVED);

	answer(b, HOST_DISCARD);
	transfer(b);
	submit(a, 1, SMALL);
	expect(host_send(a, false));
	expect(fate(1) == CHECK_SENT && fate(3) == CHECK_QUEUED);
}

#define CASE(script) { #script, script }

static const struct {
	const char *name;
	void (*script)(void);
} cases[] = {
	CASE(t1_unwanted_reply_is_acked_in_turn),
	CASE(t2_live_and_discarded_behind_slow_read),
	CASE(t3_empty_range_is_acked_in_order),
	CASE(t3_failed_allocation_leaks_nothing),
	CASE(t4_held_frames_replay_oldest_first),
	CASE(t5_no_ack_before_its_read),
	CASE(t9_no_credit_before_its_receive),
	CASE(t9_worst_case_uses_every_receive),
	CASE(t10_acks_flow_when_both_are_stuck),
	CASE(t10_credits_flow_when_both_are_stuck),
	CASE(t16_reconnect_starts_afresh),
	CASE(t16_late_events_change_nothing),
	CASE(reversed_acks_are_matched_by_xid),
	CASE(one_way_traffic_draws_a_noop_in_four),
	CASE(request_and_reply_draw_no_noop),
	CASE(small_jobs_pass_only_a_blocked_one),
};

bool cases_run(struct sim *world, const char *name)
{
	for (u32 i = 0; i < ARRAY_SIZE(cases); i++) {
		if (strcmp(name, cases[i].name))
			continue;
		sim = world;
		sim_reset(sim);
		configs[0] = roomy;
		configs[1] = roomy;
		cases[i].script();
		sim_settle(sim);
		expect(a->state == HOST_UP && b->state == HOST_UP);
		return true;
	}
	return false;
}

void cases_list(void)
{
	for (u32 i = 0; i < ARRAY_SIZE(cases); i++)
		puts(cases[i].name);
}
