// SPDX-License-Identifier: GPL-2.0
/* Loans between clients and one server: sizes, keys, flow slots and grants. */
#include "proto/rio/grants.h"
#include "tests/unit/property.h"

#define NR_CONNS 8
#define NR_JOBS (RIO_TURN_LOANS + 2)
#define PAYLOAD RIO_IMMEDIATE_MAX
#define MEDIUM_MAX 20000
#define SINK_LEN 100000
#define WINDOW (40 * SINK_LEN)
#define KEY 0x500

static const struct rio_terms terms = {
	.version = 2,
	.features = RIO_FEATURES_ALL,
	.depth = 64,
	.slots = 32,
	.frame_size = RIO_FRAME_SIZE,
	.medium_max = MEDIUM_MAX,
	.window = WINDOW,
};

static const struct rio_ranges one_sink = { 0,
					    1,
					    true,
					    { { 0, KEY, SINK_LEN } } };

static struct conn {
	struct rio_flow client, server;
	struct rio_claim claim;
	struct rio_grant grant;
	struct rio_job jobs[NR_JOBS];
	u32 nr_jobs;
} conns[NR_CONNS], *const first = conns;

static struct rio_slots table;
static struct rio_grants grants;

/* A frame's bytes last until the next one, and its input for the test. */
static u64 wire[RIO_FRAME_SIZE / sizeof(u64)];
static struct rio_input inputs[200];
static u32 nr_inputs;

static struct rio_input *carry(struct rio_flow *from, struct rio_flow *to,
			       enum rio_frame_type type,
			       const struct rio_ranges *ranges)
{
	struct rio_input *in = &inputs[nr_inputs++];
	struct rio_piece piece = {};
	const u32 *invalidated = NULL;
	struct rio_tx tx;

	assert_true(rio_flow_next_tx(from, RIO_LOAN_RANGES_MAX, &tx));
	assert_int_equal(tx.type, type);
	if (ranges)
		tx.ranges = *ranges;
	if (tx.loan && tx.loan->invalidate)
		invalidated = &tx.loan->ranges.range[0].rkey;
	while (rio_tx_next_piece(from, &tx, &piece))
		*(__le32 *)((u8 *)wire + piece.at) =
			cpu_to_le32(piece.job->len);
	assert_int_equal(rio_flow_receive(to, in, wire,
					  rio_flow_emit(from, &tx, wire),
					  invalidated),
			 RIO_ACCEPTED);
	return in;
}

static struct rio_input *to_client(struct conn *conn, enum rio_frame_type type)
{
	return carry(&conn->server, &conn->client, type, NULL);
}

static bool has_frame(const struct rio_flow *flow)
{
	struct rio_tx tx;

	return rio_flow_next_tx(flow, RIO_LOAN_RANGES_MAX, &tx);
}

static void start(u32 client_slots, u32 server_slots, u32 seed, u32 without)
{
	struct rio_terms agreed = terms;

	agreed.features &= ~without;
	nr_inputs = 0;
	rio_slots_init(&table, client_slots, seed);
	rio_slots_init(&grants.table, server_slots, seed);
	grants.budget = WINDOW;
	grants.most = WINDOW;
	grants.least = SINK_LEN;
	memset(conns, 0, sizeof(conns));
	for (struct conn *conn = conns; conn < conns + NR_CONNS; conn++) {
		rio_flow_init(&conn->client, RIO_DEPTH_DEFAULT);
		rio_flow_init(&conn->server, RIO_DEPTH_DEFAULT);
		rio_flow_agree(&conn->client, &agreed, 0, true);
		rio_flow_agree(&conn->server, &agreed, WINDOW, false);
		conn->server.borrower.can_invalidate = true;
		conn->grant.flow = &conn->server;
		carry(&conn->client, &conn->server, RIO_GRANT, NULL);
	}
}

static int setup(void **state)
{
	start(NR_CONNS, NR_CONNS, 1, 0);
	return 0;
}

static struct rio_claim *settle(struct conn *conn)
{
	conn->client.lender.contended = rio_slots_contended(&table);
	if (!rio_flow_slot_due(&conn->client))
		return NULL;
	return rio_flow_settle_slot(&conn->client, &table, &conn->claim);
}

static void queue_read(struct conn *conn)
{
	const struct rio_request_shape shape = { 24, 24, 24, SINK_LEN };

	rio_flow_queue_request(&conn->client, &conn->jobs[conn->nr_jobs++],
			       &shape);
	settle(conn);
}

static struct rio_input *send_loan(struct conn *conn)
{
	return carry(&conn->client, &conn->server, RIO_LOAN, &one_sink);
}

/* Returns the loan if the server takes it, and otherwise leaves a BUSY to send. */
static struct rio_loan *judge(struct conn *conn, struct rio_input *in)
{
	if (!rio_grants_admit(&grants, &conn->grant, in))
		return NULL;
	rio_flow_consume(&conn->server, in, false);
	return in->loan;
}

static struct rio_loan *lend(struct conn *conn)
{
	queue_read(conn);
	return judge(conn, send_loan(conn));
}

static struct rio_job *give_back(struct conn *conn, struct rio_loan *loan)
{
	assert_non_null(loan);
	rio_flow_give_back(&conn->server, loan);
	return to_client(conn, RIO_RETURN)->acked;
}

/* Returns the estimate. */
static u32 take_busy(struct conn *conn)
{
	struct rio_input *in = to_client(conn, RIO_BUSY);

	assert_true(in->acked->busy);
	rio_flow_requeue(&conn->client, in->acked);
	return in->frame.wait_us;
}

/* Sizes */

static void expect_request(struct rio_request_shape shape,
			   enum rio_frame_type type, u32 remote_len,
			   u32 sink_len)
{
	struct rio_job job;

	rio_flow_queue_request(&first->client, &job, &shape);
	assert_int_equal(job.type, type);
	assert_int_equal(job.remote_len, remote_len);
	assert_int_equal(job.sink_len, sink_len);
	assert_int_equal(rio_flow_cancel(&first->client, &job), 0);
}

#define SHAPE(...) ((struct rio_request_shape){ __VA_ARGS__ })

static void its_size_decides_how_a_request_travels(void **state)
{
	const u32 fits = RIO_FRAME_SIZE - 96, longer = MEDIUM_MAX + 1;

	expect_request(SHAPE(24, PAYLOAD, 0, 0), RIO_IMMEDIATE, 0, 0);
	expect_request(SHAPE(24, PAYLOAD + 1, 0, 0), RIO_MEDIUM, 0, 0);
	expect_request(SHAPE(24, MEDIUM_MAX, 0, 0), RIO_MEDIUM, 0, 0);
	expect_request(SHAPE(24, longer, 0, 0), RIO_LOAN, longer - 24, 0);
	expect_request(SHAPE(24, 24, 40, MEDIUM_MAX - 40), RIO_IMMEDIATE, 0, 0);
	expect_request(SHAPE(24, fits, 40, longer - 40), RIO_LOAN, 0,
		       longer - 40);
	expect_request(SHAPE(24, fits + 1, 40, longer), RIO_LOAN, fits - 23,
		       longer);
	expect_request(SHAPE(fits + 1, longer, 0, 0), RIO_READ_REQ,
		       longer - fits - 1, 0);

	first->client.terms.window = 0;
	expect_request(SHAPE(24, longer, 0, 0), RIO_READ_REQ, longer - 24, 0);
	expect_request(SHAPE(24, 24, 40, longer), RIO_IMMEDIATE, 0, 0);
}

static void expect_reply(u32 len, u32 placed)
{
	struct rio_input *in;
	struct rio_job job;

	rio_flow_queue_reply(&first->server, &job, 24, len, lend(first));
	in = to_client(first, RIO_REPLY);
	assert_int_equal(in->frame.rest, placed);
	assert_ptr_equal(rio_flow_take_copied(&first->server), &job);
	assert_int_equal(in->acked->state, RIO_JOB_ANSWERED);
	rio_flow_consume(&first->client, in, false);
	assert_true(rio_flow_idle(&first->client));
}

static void its_size_decides_how_a_reply_travels(void **state)
{
	struct rio_job job;

	expect_reply(RIO_INLINE_MAX, 0);
	expect_reply(RIO_INLINE_MAX + 1, RIO_INLINE_MAX - 23);
	expect_reply(24 + SINK_LEN, SINK_LEN);

	rio_flow_queue_reply(&first->server, &job, 24, 25 + SINK_LEN,
			     lend(first));
	assert_int_equal(job.type, RIO_READ_REQ);
	to_client(first, RIO_RETURN);
}

/* Invalidation */

/* The place of the key that the server's SEND has invalidated, or -1. */
static int invalidated_of(u32 nr_sinks, u32 last_key, bool may)
{
	struct rio_ranges ranges = { .nr_sinks = nr_sinks,
				     .may_invalidate = may };

	for (u32 i = 0; i < nr_sinks; i++)
		ranges.range[i] = (struct rio_remote){ 0, KEY,
						       SINK_LEN / nr_sinks };
	ranges.range[nr_sinks - 1].rkey = last_key;
	queue_read(first);
	return give_back(first,
			 judge(first, carry(&first->client, &first->server,
					    RIO_LOAN, &ranges)))
		->invalidated;
}

static void a_body_beyond_lend_above_is_never_copied(void **state)
{
	static const struct {
		u32 body_len, reply_body_len, type, remote_len, sink_len;
	} cases[] = {
		{ 1024, 1024, RIO_IMMEDIATE, 0, 0 },
		{ 1025, 1024, RIO_LOAN, 1025, 0 },
		{ 1024, 1025, RIO_LOAN, 0, 1025 },
	};
	struct rio_job job, replies[2];

	first->client.lend_above = 1024;
	first->server.lend_above = 1024;
	for (u32 i = 0; i < ARRAY_SIZE(cases); i++) {
		rio_flow_queue_request(&first->client, &job,
				       &(struct rio_request_shape){
					       24, 24 + cases[i].body_len, 24,
					       cases[i].reply_body_len });
		assert_int_equal(job.type, cases[i].type);
		assert_int_equal(job.remote_len, cases[i].remote_len);
		assert_int_equal(job.sink_len, cases[i].sink_len);
		assert_int_equal(rio_flow_cancel(&first->client, &job), 0);
	}
	for (u32 i = 0; i < ARRAY_SIZE(replies); i++)
		rio_flow_queue_reply(&first->server, &replies[i], 24,
				     24 + 1024 + i, lend(first));
	assert_false(rio_job_pushes(&replies[0]));
	assert_int_equal(replies[1].remote_len, 1025);
}

static void only_one_distinct_key_is_invalidated_remotely(void **state)
{
	assert_int_equal(invalidated_of(1, KEY, true), 0);
	assert_int_equal(invalidated_of(4, KEY, true), 0);
	assert_int_equal(invalidated_of(2, KEY + 1, true), -1);
	assert_int_equal(invalidated_of(4, KEY + 1, true), -1);
}

static void invalidation_needs_both_sides_and_the_feature(void **state)
{
	assert_int_equal(invalidated_of(1, KEY, false), -1);
	first->server.borrower.can_invalidate = false;
	assert_int_equal(invalidated_of(1, KEY, true), -1);
	start(1, 1, 1, RIO_FEATURE_INVALIDATE);
	assert_int_equal(invalidated_of(1, KEY, true), -1);
}

/* Flow slots */

static void a_claim_prefers_its_last_slot(void **state)
{
	static struct rio_claim claims[RIO_FLOW_SLOTS_MAX + 1];

	rio_slots_init(&table, RIO_FLOW_SLOTS_MAX, 1);
	for (u32 i = 0; i < RIO_FLOW_SLOTS_MAX; i++) {
		assert_true(rio_slots_acquire(&table, &claims[i]));
		assert_int_equal(claims[i].slot, i);
	}
	assert_false(rio_slots_acquire(&table, &claims[RIO_FLOW_SLOTS_MAX]));
	assert_null(rio_slots_release(&table, &claims[RIO_FLOW_SLOTS_MAX]));

	rio_slots_release(&table, &claims[40]);
	rio_slots_release(&table, &claims[70]);
	rio_slots_release(&table, &claims[4095]);
	assert_true(rio_slots_acquire(&table, &claims[70]));
	assert_int_equal(claims[70].slot, 70);
	assert_true(rio_slots_acquire(&table, &claims[RIO_FLOW_SLOTS_MAX]));
	assert_int_equal(claims[RIO_FLOW_SLOTS_MAX].slot, 40);
	assert_true(rio_slots_acquire(&table, &claims[40]));
	assert_int_equal(claims[40].slot, 4095);
}

static void two_slots_serve_eight_connections_in_arrival_order(void **state)
{
	struct conn *order[NR_CONNS];

	start(2, NR_CONNS, random_u64(), 0);
	for (u32 i = 0; i < NR_CONNS; i++) {
		u32 other = random_in(0, i);

		order[i] = &conns[i];
		order[i] = order[other];
		order[other] = &conns[i];
	}
	for (u32 i = 0; i < NR_CONNS; i++)
		queue_read(order[i]);

	for (u32 done = 0; done < NR_CONNS; done++) {
		struct conn *conn = order[done];

		for (u32 i = done; i < NR_CONNS; i++) {
			settle(order[i]);
			assert_int_equal(has_frame(&order[i]->client),
					 i < done + 2);
		}
		give_back(conn, judge(conn, send_loan(conn)));
		assert_ptr_equal(settle(conn), done + 2 < NR_CONNS ?
						       &order[done + 2]->claim :
						       NULL);
		assert_true(rio_flow_idle(&conn->client));
		assert_int_equal(conn->client.stats.count[RIO_STAT_SLOT_WAITS],
				 done >= 2);
	}
}

static void a_lender_has_one_turn_while_another_waits(void **state)
{
	struct rio_loan *loans[RIO_TURN_LOANS];

	start(1, 1, 1, 0);
	queue_read(first);
	queue_read(&conns[1]);
	for (u32 i = 0; i < RIO_TURN_LOANS; i++)
		loans[i] = lend(first);
	for (u32 i = 0; i < RIO_TURN_LOANS; i++) {
		assert_null(settle(first));
		assert_false(has_frame(&first->client));
		give_back(first, loans[i]);
	}
	assert_ptr_equal(settle(first), &conns[1].claim);
	assert_int_equal(first->claim.state, RIO_CLAIM_WAITING);
}

/* Returns the tag of the first connection's loan, which has come back. */
static struct rio_tag pass_the_slot_round(void)
{
	struct rio_loan *loan = lend(first);
	struct rio_tag tag = loan->tag;

	queue_read(&conns[1]);
	give_back(first, loan);
	assert_ptr_equal(settle(first), &conns[1].claim);
	rio_flow_cancel(&conns[1].client, &conns[1].jobs[--conns[1].nr_jobs]);
	settle(&conns[1]);
	return tag;
}

static void a_stale_generation_is_refused_across_the_wrap(void **state)
{
	static const u32 generations[] = { 0xfffffffa, 0xfffffffc, 0xfffffffe,
					   1 };
	struct rio_frame stale = { .type = RIO_RETURN };
	struct rio_loan *loan;
	struct rio_tag tags[4];
	struct rio_input in;

	start(1, 1, generations[0] - 1, 0);
	for (u32 i = 0; i < ARRAY_SIZE(tags); i++) {
		tags[i] = pass_the_slot_round();
		assert_int_equal(tags[i].generation, generations[i]);
	}
	loan = lend(first);
	for (u32 i = 0; i < ARRAY_SIZE(tags); i++) {
		assert_int_equal(tags[i].slot, loan->tag.slot);
		assert_int_equal(tags[i].sequence, loan->tag.sequence);
		stale.tag = tags[i];
		assert_int_equal(rio_flow_receive(&first->client, &in, wire,
						  rio_frame_encode(wire,
								   &stale),
						  NULL),
				 RIO_BAD_STALE);
		assert_int_equal(first->client.stats
					 .count[RIO_STAT_STALE_REPLIES],
				 i + 1);
	}
	assert_ptr_equal(give_back(first, loan), &first->jobs[4]);
}

static void no_slot_starts_with_the_reserved_generation(void **state)
{
	rio_slots_init(&table, 2, RIO_GENERATION_NONE - 1);
	assert_int_equal(table.generation[0], 0);
	assert_int_not_equal(table.generation[1], 0);
	rio_slots_init(&table, 2, 77);
	assert_int_not_equal(table.generation[0], 0);
}

static void a_place_in_line_gives_the_estimate(void **state)
{
	start(2, 2, 1, 0);
	for (u32 i = 0; i < NR_CONNS; i++)
		rio_slots_acquire(&table, &conns[i].claim);
	for (u32 i = 2; i < NR_CONNS; i++)
		assert_int_equal(rio_slots_wait_us(&table, &conns[i].claim),
				 (i - 1) * 500);
	rio_slots_release(&table, &conns[3].claim);
	assert_int_equal(rio_slots_wait_us(&table, &conns[4].claim), 1000);

	for (u32 i = 0; i < 200; i++)
		rio_slots_note_turn(&table, UINT64_MAX);
	assert_in_range(rio_slots_wait_us(&table, &conns[2].claim), 499000,
			501000);
	assert_int_equal(rio_slots_wait_us(&table, &conns[7].claim), 1000000);
	for (u32 i = 0; i < 200; i++)
		rio_slots_note_turn(&table, 0);
	assert_in_range(rio_slots_wait_us(&table, &conns[2].claim), 1, 4);
}

/* Grants */

static void a_share_lies_between_the_least_and_the_most(void **state)
{
	static const u32 shares[NR_CONNS] = { 500, 500, 400, 300,
					      240, 220, 220, 220 };

	grants.budget = 1200;
	grants.most = 500;
	grants.least = 220;
	for (u32 i = 0; i < NR_CONNS; i++) {
		give_back(&conns[i], lend(&conns[i]));
		assert_int_equal(conns[i].client.lender.window, shares[i]);
	}
}

static void a_loan_beyond_a_shrunken_window_comes_back_busy(void **state)
{
	struct rio_loan *loans[2];
	struct rio_input *in[4];

	for (u32 i = 0; i < ARRAY_SIZE(in); i++) {
		queue_read(first);
		in[i] = send_loan(first);
	}
	grants.budget = 2 * SINK_LEN;
	loans[0] = judge(first, in[0]);
	loans[1] = judge(first, in[1]);
	assert_null(judge(first, in[2]));
	assert_null(judge(first, in[3]));
	take_busy(first);
	take_busy(first);
	assert_int_equal(first->client.lender.refusals, 1);

	rio_flow_resume(&first->client);
	assert_false(has_frame(&first->client));
	give_back(first, loans[1]);
	assert_non_null(judge(first, send_loan(first)));
	assert_int_equal(first->jobs[2].state, RIO_JOB_LENT);
	assert_false(has_frame(&first->client));
	give_back(first, loans[0]);
}

/* The first connection is served, and the next two wait. */
static struct rio_loan *fill_the_server(void)
{
	struct rio_loan *loan;

	start(NR_CONNS, 1, 1, 0);
	loan = lend(first);
	for (u32 i = 1; i <= 2; i++) {
		assert_null(lend(&conns[i]));
		assert_int_equal(take_busy(&conns[i]), i * 1000);
		assert_false(has_frame(&conns[i].client));
	}
	return loan;
}

static void a_full_server_is_busy_until_its_grant(void **state)
{
	struct rio_loan *loan = fill_the_server();
	struct rio_job small;

	rio_flow_queue(&conns[1].client, &small, 24, 24);
	rio_flow_consume(&conns[1].server,
			 carry(&conns[1].client, &conns[1].server,
			       RIO_IMMEDIATE, NULL),
			 false);

	for (struct conn *conn = first; conn < conns + 2; conn++) {
		assert_false(rio_grant_is_spent(&conn->grant));
		give_back(conn, loan);
		assert_true(rio_grant_is_spent(&conn->grant));
		assert_ptr_equal(rio_grants_release(&grants, &conn->grant, 1),
				 &conn[1].grant);
		assert_false(rio_grant_is_spent(&conn[1].grant));
		to_client(&conn[1], RIO_GRANT);
		loan = judge(&conn[1], send_loan(&conn[1]));
		assert_non_null(loan);
	}
}

static void a_server_ends_a_turn_only_while_others_wait(void **state)
{
	fill_the_server();
	for (u32 i = 1; i < RIO_TURN_LOANS; i++)
		assert_non_null(lend(first));
	assert_null(lend(first));
	assert_int_equal(take_busy(first), 3000);

	rio_grants_release(&grants, &conns[1].grant, 1);
	rio_grants_release(&grants, &conns[2].grant, 1);
	rio_flow_resume(&first->client);
	assert_non_null(judge(first, send_loan(first)));
}

static void without_grants_nothing_is_busy(void **state)
{
	start(NR_CONNS, 1, 1, RIO_FEATURE_GRANTS);
	assert_non_null(lend(first));
	assert_non_null(lend(&conns[1]));
}

static void an_idle_grant_is_taken_back_after_5_s(void **state)
{
	const u64 granted = 70000000, due = granted + 5000000;

	give_back(first, fill_the_server());
	rio_grants_release(&grants, &first->grant, granted);
	assert_null(rio_grants_find_idle(&grants, due - 1));
	assert_ptr_equal(rio_grants_find_idle(&grants, due), &conns[1].grant);
	assert_ptr_equal(rio_grants_release(&grants, &conns[1].grant, due),
			 &conns[2].grant);

	/* Now nobody waits for it. */
	assert_null(rio_grants_find_idle(&grants, UINT64_MAX));
}

static void a_slot_with_loans_is_never_taken_back(void **state)
{
	struct rio_loan *loan = fill_the_server();
	struct rio_input *in;

	assert_null(rio_grants_find_idle(&grants, UINT64_MAX));
	give_back(first, loan);
	rio_grants_release(&grants, &first->grant, 1);
	to_client(&conns[1], RIO_GRANT);
	in = send_loan(&conns[1]);
	assert_null(rio_grants_find_idle(&grants, UINT64_MAX));
	assert_non_null(judge(&conns[1], in));
	assert_null(rio_grants_find_idle(&grants, UINT64_MAX));
}

/* Backoff */

static void refuse_once(u32 wait_us)
{
	struct rio_input *in;

	rio_flow_resume(&first->client);
	in = send_loan(first);
	rio_flow_consume(&first->server, in, true);
	rio_flow_reposted(&first->server);
	rio_flow_refuse(&first->server, in->loan, wait_us);
	take_busy(first);
}

static void expect_pauses(u64 least, u64 most)
{
	u32 shortest = UINT32_MAX, longest = 0;

	for (u32 i = 0; i < 5000; i++) {
		u32 us = rio_flow_pause_us(&first->client, random_u64());

		shortest = min_t(u32, shortest, us);
		longest = max_t(u32, longest, us);
	}
	assert_int_equal(shortest, min_t(u64, least, 1000000));
	assert_int_equal(longest, min_t(u64, most, 1000000));
}

static void backoff_doubles_from_40_to_120_us_up_to_1_s(void **state)
{
	setup(state);
	queue_read(first);
	for (u32 doublings = 0; doublings < 40; doublings++) {
		refuse_once(0);
		expect_pauses(40ULL << doublings, 120ULL << doublings);
	}
	rio_flow_resume(&first->client);
	give_back(first, judge(first, send_loan(first)));

	queue_read(first);
	refuse_once(100);
	expect_pauses(100, 120);
	refuse_once(UINT32_MAX);
	expect_pauses(1000000, 1000000);
}

#define loan_test(test) cmocka_unit_test_setup(test, setup)

int main(void)
{
	const struct CMUnitTest tests[] = {
		loan_test(its_size_decides_how_a_request_travels),
		loan_test(its_size_decides_how_a_reply_travels),
		loan_test(a_body_beyond_lend_above_is_never_copied),
		loan_test(only_one_distinct_key_is_invalidated_remotely),
		loan_test(invalidation_needs_both_sides_and_the_feature),
		loan_test(a_claim_prefers_its_last_slot),
		property_test(
			two_slots_serve_eight_connections_in_arrival_order),
		loan_test(a_lender_has_one_turn_while_another_waits),
		loan_test(a_stale_generation_is_refused_across_the_wrap),
		loan_test(no_slot_starts_with_the_reserved_generation),
		loan_test(a_place_in_line_gives_the_estimate),
		loan_test(a_share_lies_between_the_least_and_the_most),
		loan_test(a_loan_beyond_a_shrunken_window_comes_back_busy),
		loan_test(a_full_server_is_busy_until_its_grant),
		loan_test(a_server_ends_a_turn_only_while_others_wait),
		loan_test(without_grants_nothing_is_busy),
		loan_test(an_idle_grant_is_taken_back_after_5_s),
		loan_test(a_slot_with_loans_is_never_taken_back),
		property_test(backoff_doubles_from_40_to_120_us_up_to_1_s),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
