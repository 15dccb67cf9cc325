// SPDX-License-Identifier: GPL-2.0
/* Fault T17: a peer that breaks a rule is refused, counted and told apart. */
#include "proto/rio/flow.h"
#include "proto/rio/handshake.h"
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
	__le32 words[RIO_FRAME_SIZE / 4 + 2];
} wire;

static u32 refusals_seen;

static int setup(void **state)
{
	rio_flow_init(&flow, DEPTH);
	nr_inputs = 0;
	return 0;
}

static void compose(struct rio_frame frame)
{
	received = rio_frame_encode(&wire, &frame);
	wire.words[rio_frame_fixed_size(frame.type) / 4] =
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

	assert_int_equal(rio_flow_receive(&flow, in, &wire, received), 0);
	return in;
}

static void expect_refused(enum rio_refusal reason)
{
	struct rio_flow expected;
	struct rio_input in;

	memcpy(&expected, &flow, sizeof(flow));
	expected.stats.count[RIO_STAT_FRAMES_REFUSED]++;
	assert_string_equal(rio_refusal_text(rio_flow_receive(&flow, &in, &wire,
							      received)),
			    rio_refusal_text(reason));
	assert_memory_equal(&flow, &expected, sizeof(flow));
	assert_null(in.acked);
	refusals_seen |= 1U << reason;
}

static void send_next(enum rio_frame_type type)
{
	struct rio_tx tx;

	assert_true(rio_flow_next_tx(&flow, true, &tx));
	assert_int_equal(tx.type, type);
	rio_flow_emit(&flow, &tx, &wire);
}

static void lend(u32 count)
{
	for (u32 i = 0; i < count; i++) {
		rio_flow_queue(&flow, &jobs[i], RIO_MSG_MAX);
		send_next(RIO_READ_REQ);
	}
}

static void expect_connect(u32 word, u32 value, enum rio_refusal reason)
{
	u32 depth;

	rio_connect_encode((void *)&wire, DEPTH);
	wire.words[word] = cpu_to_le32(value);
	assert_int_equal(rio_connect_parse(&wire, 56, true, &depth), reason);
	refusals_seen |= 1U << reason;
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
	refusals_seen |= 1U << RIO_BAD_NO_READS;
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
	assert_int_equal(rio_flow_receive(&flow, inputs, &wire, received),
			 RIO_BAD_ACK_ORDER);
	assert_int_equal(flow.stats.count[RIO_STAT_READ_ACKS_OUT_OF_ORDER], 1);
	assert_int_equal(flow.stats.count[RIO_STAT_FRAMES_REFUSED], 1);
	assert_int_equal(jobs[1].state, RIO_JOB_LENT);
	refusals_seen |= 1U << RIO_BAD_ACK_ORDER;
}

static void t17_every_refusal_was_provoked_and_has_its_own_text(void **state)
{
	assert_int_equal(refusals_seen, (1U << RIO_NR_REFUSALS) - 1);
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
		peer_test(t17_every_refusal_was_provoked_and_has_its_own_text),
		property_test(otherwise_acks_are_matched_in_any_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
