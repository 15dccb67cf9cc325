// SPDX-License-Identifier: GPL-2.0
/* The exchange of terms, with private data that is padded as RoCE pads it. */
#include "proto/rio/handshake.h"
#include "tests/unit/property.h"

#define ROUNDS 20000

static union {
	struct rio_wire_offer wire;
	u8 padded[56];
} offer;

static union {
	struct rio_wire_terms wire;
	u8 padded[196];
} accept;

/* What each has agreed. */
static struct rio_terms connector, listener;

static const struct rio_terms modest = {
	.version = 2,
	.features = RIO_FEATURES_ALL,
	.depth = 16,
	.slots = 40,
	.frame_size = 12288,
	.medium_max = 50000,
	.window = 1000,
};

#define assert_terms(terms, expected) \
	assert_memory_equal(&(terms), &(expected), sizeof(struct rio_terms))

static u8 make_offer(const struct rio_terms *own)
{
	memset(&offer, 0, sizeof(offer));
	return rio_offer_encode(&offer.wire, own);
}

static enum rio_refusal judge_offer(const struct rio_terms *own)
{
	return rio_offer_parse(&offer, sizeof(offer), true, own, &listener);
}

/* Returns the size of the accept. */
static u8 shake_hands(const struct rio_terms *a, const struct rio_terms *b)
{
	u8 size;

	make_offer(a);
	assert_int_equal(judge_offer(b), RIO_ACCEPTED);
	memset(&accept, 0, sizeof(accept));
	size = rio_accept_encode(&accept.wire, b, &listener);
	assert_int_equal(rio_accept_parse(&accept, sizeof(accept), a,
					  &connector),
			 RIO_ACCEPTED);
	return size;
}

static struct rio_terms random_terms(void)
{
	u32 depth = one_in(2) ? random_in(2, 9) : random_edgy(2, RIO_DEPTH_MAX);

	if (one_in(8))
		return RIO_TERMS_V1(depth);
	return (struct rio_terms){
		.version = 2,
		.features = random_in(0, RIO_FEATURES_ALL),
		.depth = depth,
		.slots = random_edgy(1, RIO_SLOTS_MAX),
		.frame_size = random_edgy(2, 16) * RIO_FRAME_SIZE_STEP,
		.medium_max = random_edgy(0, RIO_MEDIUM_MAX),
		.window = random_edgy(0, UINT32_MAX),
	};
}

static void the_bytes_of_an_offer(void **state)
{
	static const char expected[] =
		"MaxP\1\0\0\0\x08\0\0\0\0\x20\0\0"
		"RIO2\1\0\2\0\x1f\0\0\0\x10\0\x28\0"
		"\0\x30\0\0\x50\xc3\0\0\xe8\3\0\0\0\0\0\0";

	assert_int_equal(make_offer(&modest), sizeof(expected) - 1);
	assert_memory_equal(&offer, expected, sizeof(expected) - 1);
}

static void each_side_takes_the_common_subset(void **state)
{
	struct rio_terms other = {
		.version = 2,
		.features = RIO_FEATURES_ALL & ~RIO_FEATURE_BATCH,
		.depth = 100,
		.slots = 3,
		.frame_size = 65536,
		.medium_max = 40000,
		.window = 2000,
	};
	struct rio_terms expected = other;

	assert_int_equal(shake_hands(&modest, &other), 32);
	expected.depth = 16;
	expected.frame_size = 12288;
	assert_terms(connector, expected);
	expected.window = 1000;
	assert_terms(listener, expected);
}

static void a_feature_goes_with_what_it_needs(void **state)
{
	struct rio_terms other = modest;

	other.features &= ~RIO_FEATURE_LEND;
	other.depth = 5;
	shake_hands(&modest, &other);
	assert_int_equal(connector.features,
			 RIO_FEATURE_BATCH | RIO_FEATURE_MEDIUM);
	assert_int_equal(connector.window, 0);
	assert_int_equal(connector.medium_max, 2 * (12288 - 16));

	other.depth = 3;
	shake_hands(&modest, &other);
	assert_int_equal(connector.features, RIO_FEATURE_BATCH);
	assert_int_equal(connector.medium_max, 0);
}

static void what_a_later_version_adds_is_ignored(void **state)
{
	const struct rio_terms later = {
		.version = 9,
		.features = ~0U,
		.depth = UINT16_MAX,
		.slots = UINT16_MAX,
		.frame_size = 1 << 30,
		.medium_max = ~0U,
		.window = modest.window,
	};

	make_offer(&later);
	offer.wire.terms.reserved = cpu_to_le32(~0U);
	memset(offer.padded + sizeof(offer.wire), 0xff, 8);
	assert_int_equal(judge_offer(&modest), RIO_ACCEPTED);
	assert_terms(listener, modest);
	assert_int_equal(rio_accept_parse(&offer.wire.terms, 40, &modest,
					  &connector),
			 RIO_ACCEPTED);
	assert_terms(connector, modest);

	offer.wire.terms.base_version = cpu_to_le16(2);
	assert_int_equal(judge_offer(&modest), RIO_ACCEPTED);
	assert_terms(listener, modest);
}

static void a_connector_of_version_1_gets_version_1(void **state)
{
	assert_int_equal(make_offer(&RIO_TERMS_V1(100)), 16);
	assert_int_equal(shake_hands(&RIO_TERMS_V1(100), &modest), 0);
	assert_terms(listener, RIO_TERMS_V1(100));
	assert_terms(connector, RIO_TERMS_V1(100));

	/* Terms that are cut short, unmarked, or have no more are as none. */
	make_offer(&modest);
	assert_int_equal(rio_offer_parse(&offer, 47, true, &modest, &listener),
			 0);
	assert_terms(listener, RIO_TERMS_V1(8));
	offer.wire.terms.max_version = cpu_to_le16(1);
	assert_int_equal(judge_offer(&modest), RIO_ACCEPTED);
	assert_terms(listener, RIO_TERMS_V1(8));
	make_offer(&modest);
	offer.wire.terms.marker ^= 1;
	assert_int_equal(judge_offer(&modest), RIO_ACCEPTED);
	assert_terms(listener, RIO_TERMS_V1(8));
}

static void a_listener_of_version_1_gets_a_depth_that_it_bears(void **state)
{
	struct rio_terms shallow = modest;

	assert_int_equal(shake_hands(&modest, &RIO_TERMS_V1(2)), 0);
	assert_terms(listener, RIO_TERMS_V1(8));
	assert_terms(connector, RIO_TERMS_V1(8));

	shallow.depth = 3;
	assert_int_equal(rio_accept_parse(NULL, 0, &shallow, &connector), 0);
	assert_terms(connector, RIO_TERMS_V1(3));
}

static void expect_refused(enum rio_refusal reason)
{
	assert_int_equal(judge_offer(&modest), reason);
	assert_int_equal(rio_accept_parse(&offer.wire.terms, 32, &modest,
					  &connector),
			 reason);
	make_offer(&modest);
}

static void bad_terms_are_refused_in_both_roles(void **state)
{
	struct rio_wire_terms *terms = &offer.wire.terms;

	make_offer(&modest);
	terms->depth = cpu_to_le16(1);
	expect_refused(RIO_BAD_TERMS);
	terms->slots = 0;
	expect_refused(RIO_BAD_TERMS);
	terms->frame_size = cpu_to_le32(4096);
	expect_refused(RIO_BAD_TERMS);
	terms->frame_size = cpu_to_le32(8200);
	expect_refused(RIO_BAD_TERMS);
	terms->max_version = 0;
	expect_refused(RIO_BAD_VERSION);
	terms->base_version = cpu_to_le16(3);
	terms->max_version = cpu_to_le16(3);
	expect_refused(RIO_BAD_VERSION);

	assert_int_equal(rio_offer_parse(&offer, 56, false, &modest, &listener),
			 RIO_BAD_NO_READS);
	assert_int_equal(rio_offer_parse(&offer, 15, true, &modest, &listener),
			 RIO_BAD_TRUNCATED);
	offer.wire.base.depth = cpu_to_le32(129);
	assert_int_equal(judge_offer(&modest), RIO_BAD_DEPTH);
}

static void only_terms_within_the_limits_can_be_offered(void **state)
{
	struct rio_terms bad[10];

	assert_true(rio_terms_valid(&RIO_TERMS_DEFAULT));
	assert_true(rio_terms_valid(&RIO_TERMS_MOST));
	for (u32 i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = RIO_TERMS_MOST;
	bad[0].version = 0;
	bad[1].version = 1;
	bad[2].version++;
	bad[3].features++;
	bad[4].depth++;
	bad[5].slots++;
	bad[6].frame_size += RIO_FRAME_SIZE_STEP;
	bad[7].frame_size--;
	bad[8].medium_max++;
	bad[9] = RIO_TERMS_V1(1);
	for (u32 i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(rio_terms_valid(&bad[i]));
}

static void both_sides_agree_the_same(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct rio_terms a = random_terms(), b = random_terms();
		u32 lends;

		assert_true(rio_terms_valid(&a));
		shake_hands(&a, &b);
		lends = connector.features & RIO_FEATURE_LEND;
		assert_int_equal(connector.window, lends ? b.window : 0);
		assert_int_equal(listener.window, lends ? a.window : 0);
		listener.window = connector.window;
		assert_terms(connector, listener);

		assert_true(rio_terms_valid(&connector));
		assert_int_equal(connector.version,
				 min_t(u32, a.version, b.version));
		assert_false(connector.features & ~(a.features & b.features));
		assert_true(connector.medium_max <=
			    connector.depth / 2 *
				    rio_terms_payload(&connector));
	}
}

static void the_room_of_a_connector_suffices_for_any_answer(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct rio_terms a = random_terms(), b = random_terms();
		struct rio_terms room = rio_terms_room(&a);

		shake_hands(&a, &b);
		assert_true(connector.depth <= room.depth);
		assert_true(connector.slots <= room.slots);
		assert_true(connector.frame_size <= room.frame_size);
		assert_true(rio_terms_receives(&connector) <=
			    rio_terms_room_receives(&a));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_bytes_of_an_offer),
		cmocka_unit_test(each_side_takes_the_common_subset),
		cmocka_unit_test(a_feature_goes_with_what_it_needs),
		cmocka_unit_test(what_a_later_version_adds_is_ignored),
		cmocka_unit_test(a_connector_of_version_1_gets_version_1),
		cmocka_unit_test(
			a_listener_of_version_1_gets_a_depth_that_it_bears),
		cmocka_unit_test(bad_terms_are_refused_in_both_roles),
		cmocka_unit_test(only_terms_within_the_limits_can_be_offered),
		property_test(both_sides_agree_the_same),
		property_test(the_room_of_a_connector_suffices_for_any_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
