// SPDX-License-Identifier: GPL-2.0
/* The bytes of handshakes and frames. The hex was sent by a deployed peer. */
#include <stdio.h>
#include <stdlib.h>

#include "proto/rio/frame.h"
#include "proto/rio/handshake.h"
#include "tests/unit/property.h"

#define CONNECT "4d617850 01000000 08000000 00200000"

struct bytes {
	_Alignas(8) u8 at[RIO_FRAME_SIZE];
	u32 len;
};

static enum rio_refusal parse_v1(const void *buf, u32 received,
				 struct rio_frame *frame)
{
	return rio_frame_parse(buf, received, &RIO_TERMS_V1(RIO_DEPTH_DEFAULT),
			       frame);
}

static struct bytes from_hex(const char *hex)
{
	struct bytes bytes = {};
	int used;

	for (; sscanf(hex, " %2hhx%n", &bytes.at[bytes.len], &used) == 1;
	     hex += used)
		bytes.len++;
	return bytes;
}

static void the_captured_connect(void **state)
{
	struct bytes seen = from_hex(CONNECT);
	struct rio_wire_connect ours;
	u32 depth = 0;

	assert_int_equal(rio_connect_parse(seen.at, 56, true, &depth),
			 RIO_ACCEPTED);
	assert_int_equal(depth, 8);
	rio_connect_encode(&ours, RIO_DEPTH_DEFAULT);
	assert_memory_equal(&ours, seen.at, seen.len);
}

static void the_captured_reject(void **state)
{
	struct bytes seen = from_hex(CONNECT "16000000 747f0000");
	struct bytes clean = from_hex(CONNECT "16000000 00000000");
	struct rio_wire_reject ours;

	assert_int_equal(rio_reject_parse(seen.at, 148), RIO_REJECT_INVALID);
	memset(&ours, 0xff, sizeof(ours));
	rio_reject_encode(&ours, RIO_REJECT_INVALID);
	assert_memory_equal(&ours, clean.at, clean.len);

	assert_int_equal(rio_reject_parse(NULL, 148), 0);
	assert_int_equal(rio_reject_parse(seen.at, 23), 0);
	seen.at[0]++;
	assert_int_equal(rio_reject_parse(seen.at, 148), 0);
}

static void check_same_fields(const struct rio_frame *a,
			      const struct rio_frame *b)
{
	assert_int_equal(a->type, b->type);
	assert_int_equal(a->credits, b->credits);
	assert_int_equal(a->xid, b->xid);
	assert_int_equal(a->head_len, b->head_len);
	assert_memory_equal(&a->remote, &b->remote, sizeof(a->remote));
	assert_int_equal(a->rest, b->rest);
	assert_memory_equal(&a->tag, &b->tag, sizeof(a->tag));
	assert_int_equal(a->window, b->window);
	assert_int_equal(a->wait_us, b->wait_us);
	assert_int_equal(a->ranges.nr_sources, b->ranges.nr_sources);
	assert_int_equal(a->ranges.nr_sinks, b->ranges.nr_sinks);
	assert_int_equal(a->ranges.may_invalidate, b->ranges.may_invalidate);
	assert_memory_equal(a->ranges.range, b->ranges.range,
			    sizeof(a->ranges.range));
}

static void check_capture(const char *hex, const struct rio_frame *expected)
{
	struct bytes seen = from_hex(hex), ours;
	u32 fixed = seen.len - expected->head_len;
	struct rio_frame frame;

	assert_int_equal(parse_v1(seen.at, seen.len, &frame), 0);
	check_same_fields(&frame, expected);
	assert_ptr_equal(frame.head, frame.head_len ? seen.at + fixed : NULL);

	memset(&ours, 0xff, sizeof(ours));
	assert_int_equal(rio_frame_encode(ours.at, expected), seen.len);
	assert_memory_equal(ours.at, seen.at, fixed);
	assert_int_equal(ours.at[fixed], 0xff);
}

static void the_captured_frames(void **state)
{
	const struct rio_frame frames[] = {
		{ .type = RIO_IMMEDIATE, .credits = 1, .head_len = 24 },
		{ .type = RIO_NOOP, .credits = 4 },
		{ .type = RIO_READ_REQ,
		  .xid = 1,
		  .head_len = 24,
		  .remote = { 0x7f1e80045ad8, 0x669, 5081 } },
		{ .type = RIO_READ_ACK, .credits = 1, .xid = 1 },
	};

	check_capture(
		"4d617850 01000000 28000000 01000000 18000000 03000000 0a000000 00000000 01000000 00000000",
		&frames[0]);
	check_capture("4d617850 01000100 10000000 04000000", &frames[1]);
	check_capture(
		"4d617850 01000200 40000000 00000000 01000000 00000000 d85a0480 1e7f0000 69060000 d9130000 f1130000 03000000 0a000000 00000000 04000000 00000000",
		&frames[2]);
	check_capture(
		"4d617850 01000300 20000000 01000000 01000000 00000000 00000000 00000000",
		&frames[3]);
}

static void what_the_protocol_leaves_open_is_ignored(void **state)
{
	struct bytes noop = from_hex("4d617850 01000100 00200000 04000000");
	struct bytes ack = from_hex(
		"4d617850 01000300 20000000 01000000 01000000 00000000 00000000 deadbeef");
	struct rio_frame frame;

	assert_int_equal(parse_v1(noop.at, RIO_FRAME_SIZE, &frame), 0);
	assert_int_equal(frame.head_len, 0);
	assert_int_equal(parse_v1(ack.at, ack.len + 100, &frame), 0);
}

static void a_connect_is_judged_by_its_first_16_bytes(void **state)
{
	for (u32 offered = 0; offered < 300; offered++) {
		u32 shift = random_in(0, 7), depth;
		bool valid = offered >= 2 && offered <= 128;
		struct rio_wire_connect wire;
		u8 data[64];

		for (u32 i = 0; i < sizeof(data); i++)
			data[i] = random_u64();
		rio_connect_encode(&wire, offered);
		memcpy(data + shift, &wire, sizeof(wire));
		assert_int_equal(rio_connect_parse(data + shift,
						   random_edgy(16, 56), true,
						   &depth),
				 valid ? RIO_ACCEPTED : RIO_BAD_DEPTH);
		if (valid)
			assert_int_equal(depth, offered);
	}
}

static void random_frame(struct rio_frame *frame, struct bytes *bytes)
{
	*frame = (struct rio_frame){
		.type = random_in(RIO_IMMEDIATE, RIO_READ_ACK),
		.credits = random_edgy(0, RIO_DEPTH_MAX),
	};
	if (frame->type == RIO_IMMEDIATE)
		frame->head_len = random_edgy(24, 8176);
	if (frame->type >= RIO_READ_REQ)
		frame->xid = random_edgy(0, UINT64_MAX);
	if (frame->type == RIO_READ_REQ) {
		frame->head_len = random_edgy(24, 8152);
		frame->remote.len = random_edgy(0,
						RIO_MSG_MAX - frame->head_len);
		frame->remote.addr =
			random_edgy(0, UINT64_MAX - frame->remote.len);
		frame->remote.rkey = random_u64();
	}
	bytes->len = rio_frame_encode(bytes->at, frame);
	if (frame->head_len)
		*(__le32 *)(bytes->at + bytes->len - frame->head_len) =
			cpu_to_le32(rio_frame_msg_len(frame));
}

static void every_valid_frame_survives_the_wire(void **state)
{
	struct rio_frame sent, got;
	struct bytes bytes = {};

	for (int round = 0; round < 20000; round++) {
		random_frame(&sent, &bytes);
		assert_int_equal(parse_v1(bytes.at, bytes.len, &got), 0);
		check_same_fields(&got, &sent);
		assert_int_equal(parse_v1(bytes.at,
					  random_edgy(0, bytes.len - 1), &got),
				 RIO_BAD_TRUNCATED);
	}
}

/* The copy has exactly the bytes received, so that ASan sees an overrun. */
static void a_damaged_frame_is_refused_or_consistent(void **state)
{
	struct bytes bytes = {};
	struct rio_frame frame;
	u32 accepted = 0;

	for (int round = 0; round < 50000; round++) {
		u8 *copy;

		random_frame(&frame, &bytes);
		for (u32 flips = random_in(1, 3); flips; flips--)
			bytes.at[random_in(0, 43)] ^= 1 << random_in(0, 7);
		if (one_in(4))
			bytes.len = random_in(1, 80);
		copy = malloc(bytes.len);
		memcpy(copy, bytes.at, bytes.len);
		if (!parse_v1(copy, bytes.len, &frame) &&
		    rio_frame_has_msg(&frame)) {
			assert_in_range((const u8 *)frame.head +
						frame.head_len - copy,
					16 + RIO_MSG_HDR_SIZE, bytes.len);
			assert_int_equal(le32_to_cpu(*(__le32 *)frame.head),
					 (u64)frame.head_len +
						 frame.remote.len);
			assert_true(rio_frame_msg_len(&frame) <= RIO_MSG_MAX);
			assert_true(frame.remote.addr + frame.remote.len >=
				    frame.remote.addr);
			accepted++;
		}
		free(copy);
	}
	assert_in_range(accepted, 100, 25000);
}

/* Version 2 */

#define HEADER(type, size) "4d617850 0100" type size "03000000"
#define TAG "05000000 feffffff 07000000"
#define SOURCE "0010000000000000 2a010000 00010000"
#define SINK "0020000000000000 2b020000 00000100"

/* The bytes are written from docs/wire-v2.md, and a message's zeros left out. */
static void check_v2_bytes(const char *hex, const struct rio_frame *expected)
{
	struct bytes bytes = from_hex(hex), ours = {};
	u32 size = rio_frame_encode(ours.at, expected);
	struct rio_frame frame;

	assert_memory_equal(ours.at, bytes.at, size - expected->head_len);
	assert_int_equal(rio_frame_parse(bytes.at, size, &RIO_TERMS_MOST,
					 &frame),
			 0);
	check_same_fields(&frame, expected);
}

static void the_frames_of_version_2(void **state)
{
	struct rio_frame frame = {
		.type = RIO_LOAN,
		.credits = 3,
		.head_len = 24,
		.rest = 0x100,
		.tag = { 5, 0xfffffffe, 7 },
		.ranges = { 1,
			    1,
			    true,
			    { { 0x1000, 0x12a, 0x100 },
			      { 0x2000, 0x22b, 0x10000 } } },
	};

	check_v2_bytes(HEADER("0700", "58000000") TAG "01 01 0100" SOURCE SINK
						      "18010000",
		       &frame);
	frame.type = RIO_REPLY;
	frame.ranges = (struct rio_ranges){};
	frame.window = 0x800000;
	check_v2_bytes(HEADER("0800", "40000000") TAG
		       "00008000 00010000 00000000 18010000",
		       &frame);
	frame.type = RIO_RETURN;
	frame.head_len = 0;
	frame.rest = 0;
	check_v2_bytes(HEADER("0900", "28000000") TAG
		       "00008000 00000000 00000000",
		       &frame);
	frame.type = RIO_BUSY;
	frame.wait_us = 1000;
	check_v2_bytes(HEADER("0a00", "28000000") TAG
		       "00008000 00000000 e8030000",
		       &frame);
	frame = (struct rio_frame){ .type = RIO_GRANT,
				    .credits = 3,
				    .window = 0x800000 };
	check_v2_bytes(HEADER("0b00", "18000000") "00008000 00000000", &frame);
}

static void random_ranges(struct rio_frame *frame)
{
	struct rio_ranges *ranges = &frame->ranges;
	u32 nr = random_in(1, RIO_LOAN_RANGES_MAX);

	ranges->nr_sources = random_in(0, nr);
	ranges->nr_sinks = nr - ranges->nr_sources;
	ranges->may_invalidate = one_in(2);
	for (u32 i = 0; i < nr; i++) {
		struct rio_remote *range = &ranges->range[i];

		range->len = random_edgy(1,
					 (RIO_MSG_MAX - RIO_FRAME_SIZE) / nr);
		range->addr = random_edgy(0, UINT64_MAX - range->len);
		range->rkey = random_u64();
	}
	frame->rest = rio_ranges_len(ranges, 0, ranges->nr_sources);
	frame->head_len = random_edgy(24,
				      RIO_FRAME_SIZE - rio_loan_fixed_size(nr));
}

static void random_v2_frame(struct rio_frame *frame)
{
	*frame = (struct rio_frame){
		.type = random_in(RIO_MEDIUM, RIO_GRANT),
		.credits = random_edgy(0, RIO_DEPTH_MAX),
	};
	if (frame->type >= RIO_LOAN && frame->type <= RIO_BUSY)
		frame->tag = (struct rio_tag){ random_u64(), random_u64(),
					       random_u64() };
	if (frame->type >= RIO_REPLY)
		frame->window = random_edgy(0, UINT32_MAX);

	if (frame->type == RIO_MEDIUM) {
		frame->head_len = RIO_IMMEDIATE_MAX;
		frame->rest = random_edgy(1, RIO_MEDIUM_MAX - frame->head_len);
	} else if (frame->type == RIO_PART) {
		frame->head_len = random_edgy(1, RIO_IMMEDIATE_MAX);
	} else if (frame->type == RIO_LOAN) {
		random_ranges(frame);
	} else if (frame->type == RIO_REPLY) {
		frame->head_len = random_edgy(24, RIO_INLINE_MAX);
		frame->rest = random_edgy(0, RIO_MSG_MAX - frame->head_len);
	} else if (frame->type == RIO_BUSY) {
		frame->wait_us = random_edgy(0, UINT32_MAX);
	}
}

static void every_valid_frame_of_version_2_survives_the_wire(void **state)
{
	struct rio_terms terms = RIO_TERMS_MOST;
	struct rio_frame sent, got;
	struct bytes bytes = {};

	terms.frame_size = RIO_FRAME_SIZE;
	for (int round = 0; round < 20000; round++) {
		u32 len, size;

		random_v2_frame(&sent);
		len = cpu_to_le32(rio_frame_msg_len(&sent));
		size = rio_frame_encode(bytes.at, &sent);
		if (sent.head_len >= sizeof(len))
			memcpy(bytes.at + size - sent.head_len, &len,
			       sizeof(len));
		assert_int_equal(rio_frame_parse(bytes.at, size, &terms, &got),
				 0);
		check_same_fields(&got, &sent);
		if (sent.head_len)
			assert_ptr_equal(got.head,
					 bytes.at + size - sent.head_len);
		assert_int_equal(rio_frame_parse(bytes.at,
						 random_edgy(0, size - 1),
						 &terms, &got),
				 RIO_BAD_TRUNCATED);
	}
}

static void a_batch_gives_up_its_messages_in_order(void **state)
{
	struct bytes bytes = {};

	for (int round = 0; round < 2000; round++) {
		struct rio_frame frame = { .type = RIO_BATCH };
		u32 nr = random_in(1, 20), at[20], len[20], size;

		for (u32 i = 0; i < nr; i++) {
			at[i] = 16 + frame.head_len;
			len[i] = random_edgy(24, 400);
			*(__le32 *)(bytes.at + at[i]) = cpu_to_le32(len[i]);
			frame.head_len += (len[i] + 7) / 8 * 8;
		}
		size = rio_frame_encode(bytes.at, &frame);
		assert_int_equal(rio_frame_parse(bytes.at, size,
						 &RIO_TERMS_MOST, &frame),
				 0);
		for (u32 i = 0; i < nr; i++) {
			assert_ptr_equal(frame.head, bytes.at + at[i]);
			assert_int_equal(rio_frame_msg_len(&frame), len[i]);
			assert_int_equal(rio_frame_next_msg(&frame),
					 i + 1 < nr);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_captured_connect),
		cmocka_unit_test(the_captured_reject),
		cmocka_unit_test(the_captured_frames),
		cmocka_unit_test(what_the_protocol_leaves_open_is_ignored),
		property_test(a_connect_is_judged_by_its_first_16_bytes),
		property_test(every_valid_frame_survives_the_wire),
		property_test(a_damaged_frame_is_refused_or_consistent),
		cmocka_unit_test(the_frames_of_version_2),
		property_test(every_valid_frame_of_version_2_survives_the_wire),
		property_test(a_batch_gives_up_its_messages_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
