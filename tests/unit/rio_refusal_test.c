// SPDX-License-Identifier: GPL-2.0
/* Fault T17: a peer that breaks a rule is refused, counted and told apart. */
#include "proto/rio/handshake.h"
#include "proto/rio/loan.h"
#include "tests/unit/property.h"

#define DEPTH 4

/* One end, and the frame that its scripted peer sends next. */
static struct rio_flow flow;
static struct rio_job jobs[DEPTH];
static struct rio_input inputs[64];
static u32 nr_inputs, received;
static union {
	struct rio_wire_hdr hdr;
	struct rio_wire_read_req req;
	struct rio_wire_read_ack ack;
	struct rio_wire_loan loan;
	struct rio_wire_offer offer;
	__le32 words[RIO_FRAME_SIZE / 4 + 2];
} wire;
static const u32 *invalidated;

static u64 refusals_seen;

static int setup(void **state)
{
	rio_flow_init(&flow, DEPTH);
	nr_inputs = 0;
	invalidated = NULL;
	return 0;
}

static void compose(struct rio_frame frame)
{
	received = rio_frame_encode(&wire, &frame);
	wire.words[(received - frame.head_len) / 4] =
		cpu_to_le32(rio_frame_msg_len(&frame));
}

static void compose_noop(u32 credits)
{
	compose((struct rio_frame){ .type = RIO_NOOP, .credits = credits });
}

static void compose_immediate(u32 len)
{
	compose((struct rio_frame){ .type = RIO_IMMEDIATE, .head_len = len });
}

static void compose_req(u32 head_len, u32 rlen)
{
	compose((struct rio_frame){ .type = RIO_READ_REQ,
				    .head_len = head_len,
				    .remote.len = rlen });
}

static void compose_ack(u64 xid)
{
	compose((struct rio_frame){ .type = RIO_READ_ACK, .xid = xid });
}

static struct rio_input *expect_accepted(void)
{
	struct rio_input *in = &inputs[nr_inputs++];

	assert_int_equal(rio_flow_receive(&flow, in, &wire, received,
					  invalidated),
			 0);
	return in;
}

static void expect_refused(enum rio_refusal reason)
{
	struct rio_flow expected;
	struct rio_input in;

	memcpy(&expected, &flow, sizeof(flow));
	expected.stats.count[RIO_STAT_FRAMES_REFUSED]++;
	expected.stats.count[RIO_STAT_STALE_REPLIES] += reason == RIO_BAD_STALE;
	assert_string_equal(rio_refusal_text(rio_flow_receive(&flow, &in, &wire,
							      received,
							      invalidated)),
			    rio_refusal_text(reason));
	assert_memory_equal(&flow, &expected, sizeof(flow));
	assert_null(in.acked);
	refusals_seen |= 1ULL << reason;
}

static void send_next(enum rio_frame_type type)
{
	struct rio_tx tx = {};

	assert_true(rio_flow_next_tx(&flow, true, &tx));
	assert_int_equal(tx.type, type);
	rio_flow_emit(&flow, &tx, &wire);
}

static void lend(u32 count)
{
	for (u32 i = 0; i < count; i++) {
		rio_flow_queue(&flow, &jobs[i], RIO_MSG_HDR_SIZE, RIO_MSG_MAX);
		send_next(RIO_READ_REQ);
	}
}

static void expect_connect(u32 word, u32 value, enum rio_refusal reason)
{
	u32 depth;

	rio_connect_encode((void *)&wire, DEPTH);
	wire.words[word] = cpu_to_le32(value);
	assert_int_equal(rio_connect_parse(&wire, 56, true, &depth), reason);
	refusals_seen |= 1ULL << reason;
}

static void t17_bad_handshake(void **state)
{
	u32 depth;

	expect_connect(0, 0, RIO_BAD_MAGIC);
	expect_connect(1, 0, RIO_BAD_VERSION);
	expect_connect(1, 2, RIO_BAD_VERSION);
	expect_connect(2, 0, RIO_BAD_DEPTH);
	expect_connect(2, 1, RIO_BAD_DEPTH);
	expect_connect(2, 129, RIO_BAD_DEPTH);
	expect_connect(2, 0x10008, RIO_BAD_DEPTH);
	expect_connect(3, 4096, RIO_BAD_FRAME_SIZE);
	expect_connect(3, 8193, RIO_BAD_FRAME_SIZE);
	expect_connect(4, ~0U, RIO_ACCEPTED);
	assert_int_equal(rio_connect_parse(&wire, 56, false, &depth),
			 RIO_BAD_NO_READS);
	refusals_seen |= 1ULL << RIO_BAD_NO_READS;
	assert_int_equal(rio_connect_parse(&wire, 15, true, &depth),
			 RIO_BAD_TRUNCATED);
	assert_int_equal(rio_connect_parse(NULL, 56, true, &depth),
			 RIO_BAD_TRUNCATED);
}

static void t17_bad_magic_version_or_type(void **state)
{
	compose_noop(0);
	wire.hdr.magic = 0;
	expect_refused(RIO_BAD_MAGIC);
	compose_noop(0);
	wire.hdr.version = cpu_to_le16(2);
	expect_refused(RIO_BAD_VERSION);
	compose_noop(0);
	wire.hdr.type = cpu_to_le16(4);
	expect_refused(RIO_BAD_TYPE);
	wire.hdr.type = cpu_to_le16(0x100 | RIO_NOOP);
	expect_refused(RIO_BAD_TYPE);
}

static void t17_bad_size(void **state)
{
	memset(&wire, 0, sizeof(wire));
	received = 15;
	expect_refused(RIO_BAD_TRUNCATED);
	compose_immediate(100);
	received--;
	expect_refused(RIO_BAD_TRUNCATED);
	compose_immediate(RIO_IMMEDIATE_MAX + 1);
	expect_refused(RIO_BAD_SIZE);
	compose_noop(0);
	wire.hdr.size = cpu_to_le32(15);
	expect_refused(RIO_BAD_SIZE);
	compose_req(24, 1);
	wire.hdr.size = cpu_to_le32(39);
	expect_refused(RIO_BAD_SIZE);
	compose_ack(1);
	wire.hdr.size = cpu_to_le32(++received);
	expect_refused(RIO_BAD_SIZE);
}

static void t17_bad_message(void **state)
{
	compose_immediate(23);
	expect_refused(RIO_BAD_MSG_HEADER);
	compose_req(0, 10000);
	expect_refused(RIO_BAD_MSG_HEADER);
	compose_immediate(100);
	wire.words[4] = cpu_to_le32(101);
	expect_refused(RIO_BAD_MSG_LENGTH);
	/* In 32 bits these lengths add up to 24. */
	compose_req(25, UINT32_MAX);
	expect_refused(RIO_BAD_MSG_LENGTH);
	compose_req(24, RIO_MSG_MAX - 23);
	expect_refused(RIO_BAD_MSG_TOO_LONG);
	compose_req(24, 4096);
	wire.req.addr = cpu_to_le64(-4095);
	expect_refused(RIO_BAD_RANGE);
}

static void t17_credits_that_were_never_spent(void **state)
{
	compose_noop(1);
	expect_refused(RIO_BAD_CREDITS);
	lend(DEPTH);
	compose_noop(DEPTH + 1);
	expect_refused(RIO_BAD_CREDITS);
	compose_noop(UINT32_MAX);
	expect_refused(RIO_BAD_CREDITS);
	compose_noop(DEPTH);
	expect_accepted();
}

static void t17_a_message_without_a_credit(void **state)
{
	compose_immediate(24);
	for (int i = 0; i < DEPTH; i++)
		expect_accepted();
	expect_refused(RIO_BAD_NO_CREDIT);
	compose_req(24, 1);
	expect_refused(RIO_BAD_NO_CREDIT);
}

static void t17_a_large_message_without_a_slot(void **state)
{
	compose_req(24, 10000);
	for (int i = 0; i < DEPTH; i++) {
		assert_true(rio_flow_consume(&flow, expect_accepted(), false));
		rio_flow_reposted(&flow);
	}
	send_next(RIO_NOOP);
	compose_req(24, 10000);
	expect_refused(RIO_BAD_NO_SLOT);
	compose_immediate(24);
	expect_accepted();
}

static void t17_bad_ack(void **state)
{
	compose_ack(1);
	expect_refused(RIO_BAD_ACK_UNKNOWN);
	lend(2);
	compose_ack(3);
	expect_refused(RIO_BAD_ACK_UNKNOWN);
	compose_ack(1);
	wire.ack.status = cpu_to_le32(5);
	expect_refused(RIO_BAD_ACK_STATUS);
	compose_ack(1);
	assert_ptr_equal(expect_accepted()->acked, &jobs[0]);
	expect_refused(RIO_BAD_ACK_UNKNOWN);
}

static void t17_an_ack_out_of_order_when_strict(void **state)
{
	flow.strict_acks = true;
	lend(2);
	compose_ack(2);
	assert_int_equal(rio_flow_receive(&flow, inputs, &wire, received, NULL),
			 RIO_BAD_ACK_ORDER);
	assert_int_equal(flow.stats.count[RIO_STAT_READ_ACKS_OUT_OF_ORDER], 1);
	assert_int_equal(flow.stats.count[RIO_STAT_FRAMES_REFUSED], 1);
	assert_int_equal(jobs[1].state, RIO_JOB_LENT);
	refusals_seen |= 1ULL << RIO_BAD_ACK_ORDER;
}

/* Version 2 */

#define PAYLOAD RIO_IMMEDIATE_MAX
#define WINDOW 100000
#define SINK_LEN 30000
#define KEY 0x500

static const struct rio_terms all_features = {
	.version = 2,
	.features = RIO_FEATURES_ALL,
	.depth = 8,
	.slots = DEPTH,
	.frame_size = RIO_FRAME_SIZE,
	.medium_max = 3 * PAYLOAD,
	.window = WINDOW,
};

static struct rio_slots table;
static struct rio_claim claim;

static void agree_without(u32 features, u32 own_window)
{
	struct rio_terms terms = all_features;

	terms.features &= ~features;
	setup(NULL);
	assert_int_equal(rio_flow_agree(&flow, &terms, own_window, true), 0);
	send_next(RIO_GRANT);
	rio_slots_init(&table, 1, 7);
	claim = (struct rio_claim){};
}

static int setup_v2(void **state)
{
	agree_without(0, WINDOW);
	return 0;
}

static void compose_type(enum rio_frame_type type, u32 head_len, u32 rest)
{
	compose((struct rio_frame){ .type = type,
				    .head_len = head_len,
				    .rest = rest });
}

static void compose_loan(u32 source_len, u32 sink_len)
{
	compose((struct rio_frame){
		.type = RIO_LOAN,
		.head_len = 24,
		.rest = source_len,
		.ranges = { 1, 1,
			    .range = { { .len = source_len },
				       { .len = sink_len } } },
	});
}

static void compose_return(enum rio_frame_type type, struct rio_tag tag,
			   u32 placed)
{
	compose((struct rio_frame){ .type = type,
				    .tag = tag,
				    .head_len = type == RIO_REPLY ? 24 : 0,
				    .rest = placed });
}

static struct rio_tag lend_sink(struct rio_job *job, u32 key,
				bool may_invalidate)
{
	const struct rio_request_shape shape = { 24, 24, 24, SINK_LEN };
	struct rio_tx tx;

	rio_flow_queue_request(&flow, job, &shape);
	rio_flow_settle_slot(&flow, &table, &claim);
	assert_true(rio_flow_next_tx(&flow, RIO_LOAN_RANGES_MAX, &tx));
	assert_int_equal(tx.type, RIO_LOAN);
	tx.ranges = (struct rio_ranges){ 0,
					 1,
					 may_invalidate,
					 { { 0, key, SINK_LEN } } };
	rio_flow_emit(&flow, &tx, &wire);
	return flow.lender.tag;
}

static void t17_terms_below_the_least(void **state)
{
	struct rio_terms agreed;

	rio_offer_encode(&wire.offer, &all_features);
	wire.offer.terms.slots = 0;
	assert_int_equal(rio_offer_parse(&wire, 56, true, &all_features,
					 &agreed),
			 RIO_BAD_TERMS);
	refusals_seen |= 1ULL << RIO_BAD_TERMS;
}

static void t17_a_frame_ahead_of_the_terms(void **state)
{
	compose_noop(0);
	expect_accepted();
	assert_int_equal(rio_flow_agree(&flow, &RIO_TERMS_V1(DEPTH), 0, true),
			 0);
	assert_int_equal(rio_flow_agree(&flow, &all_features, 0, true),
			 RIO_BAD_EARLY_FRAME);
	assert_int_equal(flow.stats.count[RIO_STAT_FRAMES_REFUSED], 1);
	refusals_seen |= 1ULL << RIO_BAD_EARLY_FRAME;
}

static void t17_a_type_that_was_not_agreed(void **state)
{
	static const u32 needs[RIO_NR_FRAME_TYPES + 1] = {
		[RIO_BATCH] = RIO_FEATURE_BATCH,
		[RIO_MEDIUM] = RIO_FEATURE_MEDIUM,
		[RIO_PART] = RIO_FEATURE_MEDIUM,
		[RIO_LOAN] = RIO_FEATURE_LEND,
		[RIO_REPLY] = RIO_FEATURE_LEND,
		[RIO_RETURN] = RIO_FEATURE_LEND,
		[RIO_BUSY] = RIO_FEATURE_GRANTS,
	};

	for (u32 type = RIO_BATCH; type <= RIO_NR_FRAME_TYPES; type++) {
		setup(NULL);
		compose_type(type, 0, 0);
		expect_refused(RIO_BAD_TYPE);
		if (type == RIO_GRANT)
			continue;
		agree_without(needs[type], WINDOW);
		compose_type(type, 0, 0);
		expect_refused(RIO_BAD_TYPE);
	}
}

static void compose_batch(u32 size, u32 second_len)
{
	compose_type(RIO_BATCH, size, 0);
	wire.words[4] = cpu_to_le32(25);
	wire.words[4 + 32 / 4] = cpu_to_le32(second_len);
}

static void t17_bad_batch(void **state)
{
	compose_batch(0, 0);
	expect_refused(RIO_BAD_MSG_HEADER);
	compose_batch(32 + 25, 25);
	expect_refused(RIO_BAD_SIZE);
	compose_batch(32 + 16, 16);
	expect_refused(RIO_BAD_MSG_HEADER);
	compose_batch(32 + 24, 23);
	expect_refused(RIO_BAD_MSG_HEADER);
	compose_batch(32 + 24, 25);
	expect_refused(RIO_BAD_MSG_LENGTH);
	compose_batch(32 + 24, UINT32_MAX);
	expect_refused(RIO_BAD_MSG_LENGTH);
	compose_batch(32 + 24, 24);
	expect_accepted();
}

static void t17_bad_medium_message(void **state)
{
	compose_type(RIO_PART, 1, 0);
	expect_refused(RIO_BAD_PART);
	compose_type(RIO_MEDIUM, PAYLOAD - 1, 2);
	expect_refused(RIO_BAD_SIZE);
	compose_type(RIO_MEDIUM, PAYLOAD, 0);
	expect_refused(RIO_BAD_MSG_LENGTH);
	compose_type(RIO_MEDIUM, PAYLOAD, 2 * PAYLOAD + 1);
	expect_refused(RIO_BAD_MSG_LENGTH);

	compose_type(RIO_MEDIUM, PAYLOAD, PAYLOAD + 5);
	expect_accepted();
	expect_refused(RIO_BAD_PART);
	compose_immediate(24);
	expect_refused(RIO_BAD_PART);
	compose_type(RIO_PART, PAYLOAD - 1, 0);
	expect_refused(RIO_BAD_PART);
	compose_type(RIO_PART, PAYLOAD, 0);
	expect_accepted();
	compose_noop(0);
	expect_accepted();
	compose_type(RIO_PART, 6, 0);
	expect_refused(RIO_BAD_PART);
	assert_null(rio_flow_next_input(&flow));
	compose_type(RIO_PART, 5, 0);
	expect_accepted();
	assert_ptr_equal(rio_flow_next_input(&flow), inputs);
}

static void t17_bad_loan(void **state)
{
	compose_type(RIO_LOAN, 24, 0);
	expect_refused(RIO_BAD_LOAN);
	compose_loan(1, 1);
	wire.loan.nr_sinks = 4;
	expect_refused(RIO_BAD_LOAN);
	wire.loan.nr_sinks = 255;
	expect_refused(RIO_BAD_LOAN);
	wire.loan.nr_sinks = 3;
	expect_refused(RIO_BAD_SIZE);
	compose_loan(1, 0);
	expect_refused(RIO_BAD_LOAN);
	compose_loan(1, 4096);
	wire.loan.ranges[1].addr = cpu_to_le64(-4095);
	expect_refused(RIO_BAD_RANGE);
	compose_loan(1, RIO_MSG_MAX + 1);
	expect_refused(RIO_BAD_MSG_TOO_LONG);
	compose_loan(RIO_MSG_MAX - 23, 1);
	expect_refused(RIO_BAD_MSG_TOO_LONG);
	compose_loan(100, 1);
	wire.loan.ranges[0].len = cpu_to_le32(101);
	expect_refused(RIO_BAD_MSG_LENGTH);
}

static void t17_loans_and_requests_share_the_slots(void **state)
{
	compose_req(24, 1);
	expect_accepted();
	compose_loan(1, 1);
	for (int i = 1; i < DEPTH; i++)
		expect_accepted();
	expect_refused(RIO_BAD_NO_SLOT);
	compose_req(24, 1);
	expect_refused(RIO_BAD_NO_SLOT);
}

static void t17_a_loan_beyond_the_window(void **state)
{
	agree_without(0, 0);
	compose_loan(1, 1);
	expect_refused(RIO_BAD_NO_WINDOW);

	agree_without(RIO_FEATURE_GRANTS, WINDOW);
	compose_loan(1, WINDOW - 3);
	expect_accepted();
	compose_loan(1, 2);
	expect_refused(RIO_BAD_NO_WINDOW);
	compose_loan(1, 1);
	expect_accepted();

	/* A lone loan may have any size. */
	agree_without(RIO_FEATURE_GRANTS, WINDOW);
	compose_loan(WINDOW, WINDOW);
	expect_accepted();
}

static void t17_a_stale_return(void **state)
{
	for (u32 type = RIO_REPLY; type <= RIO_BUSY; type++) {
		struct rio_tag tag;

		agree_without(0, WINDOW);
		compose_return(type, flow.lender.tag, 0);
		expect_refused(RIO_BAD_STALE);
		tag = lend_sink(jobs, KEY, true);
		compose_return(type,
			       (struct rio_tag){ tag.slot + 1, tag.generation,
						 tag.sequence },
			       0);
		expect_refused(RIO_BAD_STALE);
		compose_return(type,
			       (struct rio_tag){ tag.slot, tag.generation - 1,
						 tag.sequence },
			       0);
		expect_refused(RIO_BAD_STALE);
		compose_return(type,
			       (struct rio_tag){ tag.slot, tag.generation,
						 tag.sequence + 1 },
			       0);
		expect_refused(RIO_BAD_STALE);
		compose_ack(tag.sequence);
		expect_refused(RIO_BAD_ACK_UNKNOWN);
		compose_return(type, tag, 0);
		assert_ptr_equal(expect_accepted()->acked, jobs);
		expect_refused(RIO_BAD_STALE);
	}
}

static void t17_bad_reply(void **state)
{
	struct rio_tag tag = lend_sink(jobs, KEY, true);

	compose_return(RIO_RETURN, tag, 0);
	wire.hdr.size = cpu_to_le32(++received);
	expect_refused(RIO_BAD_SIZE);
	compose_return(RIO_REPLY, tag, 1);
	wire.words[10] = cpu_to_le32(24);
	expect_refused(RIO_BAD_MSG_LENGTH);
	compose_return(RIO_REPLY, tag, SINK_LEN + 1);
	expect_refused(RIO_BAD_PLACED);
	compose_return(RIO_REPLY, tag, SINK_LEN);
	expect_accepted();
}

static void t17_the_wrong_key_is_invalidated(void **state)
{
	struct rio_tag first = lend_sink(&jobs[0], KEY, true);
	struct rio_tag forbids = lend_sink(&jobs[1], KEY + 1, false);
	u32 key = KEY + 1;

	invalidated = &key;
	compose_return(RIO_REPLY, first, 1);
	expect_refused(RIO_BAD_INVALIDATION);
	compose_return(RIO_RETURN, forbids, 0);
	expect_refused(RIO_BAD_INVALIDATION);
	key = KEY;
	compose_immediate(24);
	expect_refused(RIO_BAD_INVALIDATION);
	assert_int_equal(jobs[0].state, RIO_JOB_LENT);
	assert_int_equal(jobs[1].state, RIO_JOB_LENT);
	compose_return(RIO_REPLY, first, 1);
	assert_int_equal(expect_accepted()->acked->invalidated, 0);

	agree_without(RIO_FEATURE_INVALIDATE, WINDOW);
	invalidated = &key;
	compose_return(RIO_REPLY, lend_sink(jobs, KEY, true), 1);
	expect_refused(RIO_BAD_INVALIDATION);
}

static void t17_a_grant_without_a_credit(void **state)
{
	compose_type(RIO_GRANT, 0, 0);
	for (u32 i = 0; i < all_features.depth; i++)
		expect_accepted();
	expect_refused(RIO_BAD_NO_CREDIT);
}

static void t17_a_second_probe_or_an_unasked_echo(void **state)
{
	flow.terms.features |= RIO_FEATURE_PATHS;
	compose_type(RIO_ECHO, 0, 0);
	expect_refused(RIO_BAD_PROBE);
	flow.probe_due = true;
	send_next(RIO_PROBE);
	compose_type(RIO_ECHO, 0, 0);
	expect_accepted();
	expect_refused(RIO_BAD_PROBE);

	compose_type(RIO_PROBE, 0, 0);
	expect_accepted();
	expect_refused(RIO_BAD_PROBE);
	send_next(RIO_ECHO);
	compose_type(RIO_PROBE, 0, 0);
	expect_accepted();
}

static void probes_pass_the_messages_that_wait(void **state)
{
	rio_flow_queue(&flow, jobs, 24, 24);
	flow.echo_due = true;
	flow.probe_due = true;
	send_next(RIO_ECHO);
	send_next(RIO_PROBE);
	flow.probe_due = true;
	send_next(RIO_IMMEDIATE);
}

/* Those from RIO_BAD_JOIN on are a channel's or a local link's, not a flow's. */
static void t17_every_refusal_was_provoked_and_has_its_own_text(void **state)
{
	assert_int_equal(refusals_seen, (1ULL << RIO_BAD_JOIN) - 1);
	for (int i = 0; i <= RIO_NR_REFUSALS; i++)
		for (int j = 0; j < i; j++)
			assert_string_not_equal(rio_refusal_text(i),
						rio_refusal_text(j));
}

static void check_acks_in_a_random_order(void)
{
	u32 unacked = (1U << DEPTH) - 1, out_of_order = 0;

	rio_flow_init(&flow, DEPTH);
	nr_inputs = 0;
	lend(DEPTH);
	while (unacked) {
		u32 i = random_in(0, DEPTH - 1);

		if (!(unacked & 1U << i))
			continue;
		out_of_order += i != (u32)__builtin_ctz(unacked);
		unacked &= ~(1U << i);
		compose_ack(i + 1);
		assert_ptr_equal(expect_accepted()->acked, &jobs[i]);
	}
	assert_true(rio_flow_idle(&flow));
	assert_int_equal(flow.stats.count[RIO_STAT_READ_ACKS_OUT_OF_ORDER],
			 out_of_order);
}

static void otherwise_acks_are_matched_in_any_order(void **state)
{
	for (int round = 0; round < 500; round++)
		check_acks_in_a_random_order();
}

#define peer_test(test) cmocka_unit_test_setup(test, setup)
#define v2_test(test) cmocka_unit_test_setup(test, setup_v2)

int main(void)
{
	const struct CMUnitTest tests[] = {
		peer_test(t17_bad_handshake),
		peer_test(t17_bad_magic_version_or_type),
		peer_test(t17_bad_size),
		peer_test(t17_bad_message),
		peer_test(t17_credits_that_were_never_spent),
		peer_test(t17_a_message_without_a_credit),
		peer_test(t17_a_large_message_without_a_slot),
		peer_test(t17_bad_ack),
		peer_test(t17_an_ack_out_of_order_when_strict),
		peer_test(t17_terms_below_the_least),
		peer_test(t17_a_frame_ahead_of_the_terms),
		v2_test(t17_a_type_that_was_not_agreed),
		v2_test(t17_bad_batch),
		v2_test(probes_pass_the_messages_that_wait),
		v2_test(t17_a_second_probe_or_an_unasked_echo),
		v2_test(t17_bad_medium_message),
		v2_test(t17_bad_loan),
		v2_test(t17_loans_and_requests_share_the_slots),
		v2_test(t17_a_loan_beyond_the_window),
		v2_test(t17_a_stale_return),
		v2_test(t17_bad_reply),
		v2_test(t17_the_wrong_key_is_invalidated),
		v2_test(t17_a_grant_without_a_credit),
		peer_test(t17_every_refusal_was_provoked_and_has_its_own_text),
		property_test(otherwise_acks_are_matched_in_any_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
