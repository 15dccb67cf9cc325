// SPDX-License-Identifier: GPL-2.0
/* Paths, at the edges that their simulation does not reach: what is refused. */
#include "proto/rio/paths.h"

#include "proto/kio/args.h"
#include "proto/rio/wire_local.h"
#include "tests/unit/property.h"

static const struct rio_join join = { RIO_CHANNEL_ID_MAX - 1, 7, 200 };
static struct rio_wire_path_offer offer;
static struct rio_wire_path_accept accept;
static struct rio_terms agreed;
static struct rio_join seen;

static struct rio_terms with_paths(void)
{
	struct rio_terms own = RIO_TERMS_DEFAULT;

	own.frame_size = RIO_FRAME_SIZE;
	rio_terms_add_paths(&own);
	return own;
}

static void assert_seen(bool has_paths)
{
	assert_int_equal(rio_terms_have_paths(&agreed), has_paths);
	assert_int_equal(seen.channel, has_paths ? join.channel : 0);
	assert_int_equal(seen.path, has_paths ? join.path : 0);
	assert_int_equal(seen.generation, has_paths ? join.generation : 0);
}

static void shake_hands(struct rio_terms connector, struct rio_terms listener,
			bool has_paths)
{
	u8 len = rio_path_offer_encode(&offer, &connector, &join);

	assert_int_equal(rio_path_offer_parse(&offer, len, true, &listener,
					      &agreed, &seen),
			 RIO_ACCEPTED);
	assert_seen(has_paths);
	len = rio_path_accept_encode(&accept, &listener, &agreed, &join);
	assert_int_equal(len == sizeof(accept), has_paths);
	assert_int_equal(rio_path_accept_parse(&accept, len, &connector,
					       &agreed, &seen),
			 RIO_ACCEPTED);
	assert_seen(has_paths);
}

static void paths_need_both_sides_and_room_for_an_envelope(void **state)
{
	struct rio_terms listener = rio_terms_of_listener(RIO_TERMS_MOST);

	shake_hands(with_paths(), listener, true);
	assert_true(rio_terms_payload(&agreed) >=
		    RIO_EARLY_MAX + RIO_ENVELOPE_SIZE);
	shake_hands(RIO_TERMS_DEFAULT, listener, false);
	shake_hands(with_paths(), RIO_TERMS_MOST, false);
	shake_hands(with_paths(), rio_terms_of_listener(RIO_TERMS_V1(8)),
		    false);
	listener.frame_size = RIO_FRAME_SIZE;
	shake_hands(with_paths(), listener, false);
}

static void assert_both_refused(u32 missing, enum rio_refusal refusal)
{
	struct rio_terms own = with_paths();

	assert_int_equal(rio_path_offer_parse(&offer, sizeof(offer) - missing,
					      true, &own, &agreed, &seen),
			 refusal);
	assert_int_equal(rio_path_accept_parse(&accept,
					       sizeof(accept) - missing, &own,
					       &agreed, &seen),
			 refusal);
}

static void a_short_join_or_a_ninth_path_is_refused(void **state)
{
	shake_hands(with_paths(), with_paths(), true);
	assert_both_refused(1, RIO_BAD_TRUNCATED);
	offer.join.path = RIO_PATHS_MAX;
	accept.join.path = RIO_PATHS_MAX;
	assert_both_refused(0, RIO_BAD_JOIN);
}

static struct rio_paths paths;
static struct rio_flow flow;

static int found_channel(void **state)
{
	static u64 room[RIO_EARLY_ROOM / sizeof(u64)];

	rio_paths_init(&paths, 0);
	paths.inbox.room = room;
	flow.terms = with_paths();
	return !rio_paths_accept(&paths, &join, &flow,
				 &(struct rio_wire_ends){}, 1);
}

/* The message has @len bytes, of which @rest are not in its frame. */
static enum rio_refusal admit(u32 ahead, u16 after, u32 len, u32 rest)
{
	static struct {
		struct rio_wire_envelope envelope;
		__le32 len;
		u8 more[RIO_EARLY_MAX];
	} msg;
	struct rio_frame frame = { .head = &msg,
				   .head_len = RIO_ENVELOPE_SIZE + len - rest,
				   .rest = rest };
	enum rio_admission admission;
	struct rio_letter letter;

	msg.envelope.id = cpu_to_le32(RIO_FIRST_ID + ahead);
	msg.envelope.after = cpu_to_le16(after);
	msg.envelope.report.floor = cpu_to_le32(RIO_FIRST_ID);
	msg.len = cpu_to_le32(len);
	return rio_inbox_admit(&paths, join.path, &frame, &letter, &admission);
}

static void a_message_beyond_the_window_is_refused(void **state)
{
	assert_int_equal(admit(RIO_ID_WINDOW - 1, 0, 24, 0), RIO_ACCEPTED);
	assert_int_equal(admit(RIO_ID_WINDOW, 0, 24, 0), RIO_BAD_ID);
	assert_int_equal(admit(0, 0, 24, 1), RIO_BAD_ENVELOPE);
}

static void only_what_fits_a_slot_may_come_early(void **state)
{
	assert_int_equal(admit(1, 1, RIO_EARLY_MAX + 1, 0), RIO_BAD_EARLY);
	assert_int_equal(admit(1, 1, 100, 1), RIO_BAD_EARLY);
	for (u32 i = 1; i <= RIO_EARLY_SLOTS; i++)
		assert_int_equal(admit(i, 1, RIO_EARLY_MAX, 0), RIO_ACCEPTED);
	assert_int_equal(admit(1, 1, RIO_EARLY_MAX, 0), RIO_ACCEPTED);
	assert_int_equal(admit(RIO_EARLY_SLOTS + 1, 1, 24, 0), RIO_BAD_EARLY);
}

static void join_as_path_0(void)
{
	struct rio_wire_probe probe = { .vouch.given = 1,
					.vouch.generation = 1 };
	static struct rio_flow second;

	assert_true(rio_paths_accept(&paths, &(struct rio_join){ 0, 0, 1 },
				     &second, &probe.vouch.ends, 1));
	rio_paths_take_probe(&paths, join.path, &probe);
	rio_paths_take_probe(&paths, 0, &probe);
	assert_int_equal(paths.path[0].state, RIO_PATH_UP);
}

/* Path 0 is silent. Returns which path is lost. */
static u32 tick_having_heard_another(u64 now_ms)
{
	paths.path[join.path].heard = true;
	rio_paths_tick(&paths, now_ms);
	return rio_paths_take_condemned(&paths);
}

static void a_pause_does_not_count_against_a_silent_path(void **state)
{
	static const u64 ticks_ms[] = { 100, 2100, 2200, 60000, 60300 };

	join_as_path_0();
	for (u32 i = 0; i < ARRAY_SIZE(ticks_ms); i++)
		assert_int_equal(tick_having_heard_another(ticks_ms[i]),
				 RIO_NO_PATH);
	assert_int_equal(tick_having_heard_another(60600), 0);
}

static void a_local_step_is_whole_and_of_our_version(void **state)
{
	struct rio_wire_local wire;

	rio_local_encode(&wire, RIO_LOCAL_ACCEPT, &offer, sizeof(offer));
	assert_true(rio_local_valid(&wire, sizeof(wire)));
	assert_false(rio_local_valid(&wire, sizeof(wire) - 1));
	wire.len++;
	assert_false(rio_local_valid(&wire, sizeof(wire)));
	wire.len--;
	wire.version = cpu_to_le16(RIO_LOCAL_VERSION + 1);
	assert_false(rio_local_valid(&wire, sizeof(wire)));
}

/* Store 1 has all the paths that it may; @last follows them. */
static int check_table_with(struct kio_path last)
{
	struct kio_path table[KIO_PATHS_MAX + 1];

	for (u32 i = 0; i < KIO_PATHS_MAX; i++)
		table[i] = (struct kio_path){ .store = 1,
					      .remote = { .family = KIO_AF_INET,
							  .port = 1 } };
	table[KIO_PATHS_MAX] = last;
	return kio_paths_check(table, ARRAY_SIZE(table), 3);
}

static void a_table_of_paths_is_sorted_and_bounded(void **state)
{
	const struct kio_address none = {},
				 v4 = { .family = KIO_AF_INET, .port = 1 },
				 v6 = { .family = KIO_AF_INET6, .port = 1 };
	const struct {
		struct kio_path last;
		int ret;
	} cases[] = {
		{ { 2, 0, none, v4 }, 0 },
		{ { 2, 0, v6, v6 }, 0 },
		{ { 1, 0, none, v4 }, -E2BIG },
		{ { 0, 0, none, v4 }, -EINVAL },
		{ { 3, 0, none, v4 }, -EINVAL },
		{ { 2, 1, none, v4 }, -EINVAL },
		{ { 2, 0, v4, v6 }, -EINVAL },
		{ { 2, 0, none, { .family = KIO_AF_INET } }, -EINVAL },
		{ { 2, 0, none, { .port = 1 } }, -EAFNOSUPPORT },
	};

	assert_int_equal(kio_paths_check(NULL, 0, 1), 0);
	for (u32 i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(check_table_with(cases[i].last), cases[i].ret);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			paths_need_both_sides_and_room_for_an_envelope),
		cmocka_unit_test(a_short_join_or_a_ninth_path_is_refused),
		cmocka_unit_test_setup(a_message_beyond_the_window_is_refused,
				       found_channel),
		cmocka_unit_test_setup(only_what_fits_a_slot_may_come_early,
				       found_channel),
		cmocka_unit_test_setup(
			a_pause_does_not_count_against_a_silent_path,
			found_channel),
		cmocka_unit_test(a_local_step_is_whole_and_of_our_version),
		cmocka_unit_test(a_table_of_paths_is_sorted_and_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
