// SPDX-License-Identifier: GPL-2.0
/* Credits, the job queue and ack order, between two well-behaved ends. */
#include "tests/unit/flow_model.h"
#include "tests/unit/property.h"

#define SMALL 100
#define LARGE 65536

enum action {
	SUBMIT,
	CANCEL,
	SEND,
	POLL,
	DELIVER,
	DISCARD,
	REPOST,
	FINISH_READ,
	THROTTLE,
	LOSE_KEYS,
	NR_ACTIONS,
};

static void submit_any(struct model_end *end)
{
	u32 head_len = random_edgy(RIO_MSG_HDR_SIZE, RIO_INLINE_MAX);

	if (one_in(3))
		model_submit(end,
			     random_edgy(RIO_MSG_HDR_SIZE, RIO_IMMEDIATE_MAX));
	else if (one_in(2))
		model_submit(end,
			     random_edgy(RIO_IMMEDIATE_MAX + 1, RIO_MSG_MAX));
	else
		model_submit_split(end, random_edgy(head_len, RIO_MSG_MAX),
				   head_len, true);
}

static void finish_any_read(struct model_end *end)
{
	struct model_msg *msg, *chosen = NULL;
	u32 seen = 0;

	list_for_each_entry(msg, &end->reads, link)
		if (one_in(++seen))
			chosen = msg;
	if (chosen)
		model_finish_read(end, chosen);
}

static void act(struct model_end *end, enum action action)
{
	switch (action) {
	case SUBMIT:
		if (end->nr_msgs < MODEL_MSGS_MAX)
			submit_any(end);
		break;
	case CANCEL:
		if (end->nr_msgs && one_in(4))
			model_cancel(end,
				     &end->msgs[random_edgy(0,
							    end->nr_msgs - 1)]);
		break;
	case SEND:
		model_send(end);
		break;
	case POLL:
		model_poll(end);
		break;
	case DELIVER:
	case DISCARD:
		model_handle(end, action == DISCARD);
		break;
	case REPOST:
		model_repost(end);
		break;
	case FINISH_READ:
		finish_any_read(end);
		break;
	case THROTTLE:
		end->flow.throttled = one_in(4);
		break;
	default:
		end->can_lend = !one_in(4);
	}
}

/* Leaving some actions out for a while is what fills the queues. */
static void run_phase(struct model *model, u32 depth)
{
	u64 allowed = random_u64() | random_u64();

	for (u32 steps = random_in(1, 60 * depth); steps; steps--) {
		u32 pick = random_in(0, 2 * NR_ACTIONS - 1);

		if (allowed & 1ULL << pick)
			act(pick % 2 ? &model->a : &model->b, pick / 2);
	}
}

static void run_schedule(u32 depth, u32 phases)
{
	struct model *model = model_new(depth);

	while (phases--)
		run_phase(model, depth);
	model_settle(model);
	model_free(model);
}

static void any_schedule_keeps_the_rules_at_every_depth(void **state)
{
	for (u32 depth = RIO_DEPTH_MIN; depth <= RIO_DEPTH_MAX; depth++)
		run_schedule(depth, 12);
}

static void long_schedules_keep_the_rules_at_small_depths(void **state)
{
	for (u32 round = 0; round < 80; round++)
		run_schedule(random_in(RIO_DEPTH_MIN, 9), 150);
}

static void the_worst_case_uses_every_receive(void **state)
{
	assert_int_equal(rio_recv_depth(RIO_DEPTH_DEFAULT), 18);
	for (u32 depth = RIO_DEPTH_MIN; depth <= RIO_DEPTH_MAX; depth++) {
		struct model *model = model_new(depth);
		struct model_end *a = &model->a, *b = &model->b;

		for (u32 i = 0; i < depth; i++)
			model_submit(a, LARGE);
		model_transfer(a);
		while (model_handle(b, false) && model_repost(b))
			model_send(b);
		for (u32 i = 0; i < depth; i++) {
			model_finish_read(b, &a->msgs[i]);
			model_submit(b, SMALL);
		}
		while (model_send(b))
			;
		assert_true(list_empty(&a->posted));
		model_settle(model);
		model_free(model);
	}
}

static int setup(void **state)
{
	*state = model_new(RIO_DEPTH_DEFAULT);
	return 0;
}

static int teardown(void **state)
{
	model_free(*state);
	return 0;
}

static void submit_many(struct model_end *end, u32 count, u32 len)
{
	while (count--)
		model_submit(end, len);
}

static struct model_msg *handle(struct model_end *end, bool discard)
{
	struct model_msg *msg = model_handle(end, discard);

	assert_non_null(msg);
	return msg;
}

static u64 count_of(const struct model_end *end, enum rio_stat stat)
{
	return end->flow.stats.count[stat];
}

static void one_way_traffic_draws_a_noop_per_four_messages(void **state)
{
	struct model *model = *state;

	for (int i = 0; i < 100; i++) {
		model_submit(&model->a, SMALL);
		model_settle(model);
	}
	assert_int_equal(count_of(&model->b, RIO_STAT_NOOPS_SENT), 25);
	assert_int_equal(count_of(&model->a, RIO_STAT_NOOPS_SENT), 0);
}

static void request_and_reply_draw_no_noop(void **state)
{
	struct model *model = *state;

	for (int i = 0; i < 100; i++) {
		model_submit(i % 2 ? &model->b : &model->a, SMALL);
		model_settle(model);
	}
	assert_int_equal(count_of(&model->a, RIO_STAT_NOOPS_SENT), 0);
	assert_int_equal(count_of(&model->b, RIO_STAT_NOOPS_SENT), 0);
}

static void small_jobs_pass_only_a_blocked_large_one(void **state)
{
	struct model *model = *state;
	struct model_end *a = &model->a;
	static const u32 order[] = { 1, 0, 2, 3, 4 };

	a->can_lend = false;
	model_submit(a, LARGE);
	model_submit(a, SMALL);
	assert_int_equal(model_transfer(a), 1);
	a->can_lend = true;
	model_submit(a, SMALL);
	model_submit(a, LARGE);
	model_submit(a, SMALL);
	model_settle(model);
	for (u32 i = 0; i < ARRAY_SIZE(order); i++)
		assert_ptr_equal(a->sent[i], &a->msgs[order[i]]);
}

static void a_dead_link_gives_each_job_back_once(void **state)
{
	struct model *model = *state;
	struct model_end *a = &model->a;
	struct rio_job *job;

	submit_many(a, 10, LARGE);
	submit_many(a, 3, SMALL);
	assert_int_equal(model_transfer(a), 8);
	assert_ptr_equal(rio_flow_oldest_lent(&a->flow), &a->msgs[0].job);
	assert_false(rio_flow_idle(&model->b.flow));
	for (u32 i = 0; i < 13; i++) {
		assert_false(rio_flow_idle(&a->flow));
		job = rio_flow_reclaim(&a->flow);
		assert_ptr_equal(job, &a->msgs[i].job);
		assert_int_equal(job->state, RIO_JOB_IDLE);
	}
	assert_null(rio_flow_reclaim(&a->flow));
	assert_true(rio_flow_idle(&a->flow));
}

static void t1_an_unwanted_reply_is_acked_in_its_turn(void **state)
{
	struct model *model = *state;
	struct model_end *a = &model->a, *b = &model->b;
	struct model_msg *wanted, *late;

	submit_many(a, 2, LARGE);
	model_transfer(a);
	wanted = handle(b, false);
	late = handle(b, true);
	assert_int_equal(model_transfer(b), 0);

	model_finish_read(b, wanted);
	assert_int_equal(model_transfer(b), 2);
	assert_true(late->completed);

	/* No slot was lost: the connection carries on. */
	submit_many(a, 20, LARGE);
	model_settle(model);
	assert_int_equal(count_of(b, RIO_STAT_READ_REQS_DISCARDED), 1);
}

static void t2_live_and_discarded_alternate_behind_a_slow_read(void **state)
{
	struct model *model = *state;
	struct model_end *a = &model->a, *b = &model->b;
	struct model_msg *slow;

	submit_many(a, 5, LARGE);
	model_transfer(a);
	slow = handle(b, false);
	for (int i = 0; i < 2; i++) {
		struct model_msg *live = handle(b, false);

		assert_int_equal(live->fate, MODEL_READING);
		assert_int_equal(handle(b, true)->fate, MODEL_DISCARDED);
		model_finish_read(b, live);
	}
	assert_int_equal(model_transfer(b), 0);
	assert_int_equal(b->flow.acks.count[RIO_ACK_READING], 1);
	assert_int_equal(b->flow.acks.count[RIO_ACK_PENDING], 4);

	model_finish_read(b, slow);
	assert_int_equal(model_transfer(b), 5);
	model_settle(model);
}

static void t3_an_empty_range_is_acked_in_order(void **state)
{
	struct model *model = *state;
	struct model_end *a = &model->a, *b = &model->b;
	struct model_msg *slow = model_submit(a, LARGE);
	struct model_msg *empty = model_submit_split(a, SMALL, SMALL, true);

	model_transfer(a);
	handle(b, false);
	assert_int_equal(handle(b, false)->fate, MODEL_DELIVERED);
	assert_int_equal(model_transfer(b), 0);
	model_finish_read(b, slow);
	assert_int_equal(model_transfer(b), 2);
	assert_true(empty->completed);
	model_settle(model);
}

/* A host with no memory for a message holds it for a while, then drops it. */
static void t3_failed_allocations_leak_no_slot_or_credit(void **state)
{
	struct model *model = *state;
	struct model_end *a = &model->a, *b = &model->b;

	submit_many(a, 5 * RIO_DEPTH_DEFAULT, LARGE);
	for (int round = 0; round < 5; round++) {
		assert_int_equal(model_transfer(a), RIO_DEPTH_DEFAULT);
		b->flow.throttled = true;
		assert_int_equal(model_transfer(b), 0);
		b->flow.throttled = false;
		while (model_handle(b, true))
			model_repost(b);
		assert_int_equal(model_transfer(b), RIO_DEPTH_DEFAULT);
	}
	assert_int_equal(a->flow.credits.ours, RIO_DEPTH_DEFAULT);
	model_settle(model);
}

static void t4_held_frames_replay_oldest_first(void **state)
{
	struct model *model = *state;
	struct model_end *a = &model->a, *b = &model->b;

	b->flow.throttled = true;
	for (int i = 0; i < 6; i++) {
		model_submit(a, i % 2 ? SMALL : LARGE);
		model_transfer(a);
		assert_null(model_handle(b, false));
	}
	b->flow.throttled = false;
	for (int i = 0; i < 6; i++)
		assert_ptr_equal(handle(b, false), &a->msgs[i]);
	model_settle(model);
}

static void t5_no_ack_leaves_before_its_read_completes(void **state)
{
	struct model *model = *state;
	struct model_end *a = &model->a, *b = &model->b;

	submit_many(a, 3, LARGE);
	model_transfer(a);
	assert_int_equal(model_transfer(b), 0);
	while (model_handle(b, false))
		model_repost(b);
	assert_int_equal(model_transfer(b), 0);

	model_finish_read(b, &a->msgs[2]);
	assert_int_equal(model_transfer(b), 0);
	model_finish_read(b, &a->msgs[0]);
	assert_int_equal(model_transfer(b), 1);
	assert_false(a->msgs[1].completed);
	model_finish_read(b, &a->msgs[1]);
	assert_int_equal(model_transfer(b), 2);
	model_settle(model);
}

static void t10_acks_flow_with_no_credit_and_both_ends_throttled(void **state)
{
	struct model *model = *state;
	struct model_end *a = &model->a, *b = &model->b;

	submit_many(a, 12, LARGE);
	submit_many(b, 12, SMALL);
	model_transfer(a);
	model_transfer(b);
	handle(b, false);
	a->flow.throttled = true;
	b->flow.throttled = true;
	assert_int_equal(a->flow.credits.ours + b->flow.credits.ours, 0);

	model_finish_read(b, &a->msgs[0]);
	assert_int_equal(model_transfer(b), 1);
	assert_true(a->msgs[0].completed);
	model_settle(model);
}

#define model_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		property_test(any_schedule_keeps_the_rules_at_every_depth),
		property_test(long_schedules_keep_the_rules_at_small_depths),
		cmocka_unit_test(the_worst_case_uses_every_receive),
		model_test(one_way_traffic_draws_a_noop_per_four_messages),
		model_test(request_and_reply_draw_no_noop),
		model_test(small_jobs_pass_only_a_blocked_large_one),
		model_test(a_dead_link_gives_each_job_back_once),
		model_test(t1_an_unwanted_reply_is_acked_in_its_turn),
		model_test(t2_live_and_discarded_alternate_behind_a_slow_read),
		model_test(t3_an_empty_range_is_acked_in_order),
		model_test(t3_failed_allocations_leak_no_slot_or_credit),
		model_test(t4_held_frames_replay_oldest_first),
		model_test(t5_no_ack_leaves_before_its_read_completes),
		model_test(
			t10_acks_flow_with_no_credit_and_both_ends_throttled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
