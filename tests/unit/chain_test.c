// SPDX-License-Identifier: GPL-2.0
/* proto/chain/: what a member may do, leases, and the manager's rules. */
#include <ctype.h>

#include "proto/chain/rules.h"
#include "tests/unit/property.h"

#define STORES 26
#define VERSION 7

static struct chain chain;
static struct member_facts facts[CHAIN_MEMBERS_MAX];

/*
 * A letter is a store. Those after the first "|" are syncing, and after the
 * second offline. "r" marks one as restarted, "c" as crashed and "-" as leaving.
 * All have just answered.
 */
static void given(const char *text)
{
	struct chain_member *member = NULL;
	u8 state = CHAIN_SERVING;

	chain = (struct chain){ .version = VERSION, .loss_epoch = 1 };
	for (; *text; text++) {
		if (isupper(*text)) {
			facts[chain.nr_members] =
				(struct member_facts){ .heard = true };
			member = &chain.members[chain.nr_members++];
			member->store = *text - 'A';
			member->state = state;
		} else if (*text == '|') {
			state++;
		} else if (*text == '-') {
			member->leaving = true;
		} else {
			member->doubt = *text == 'c' ? CHAIN_CRASHED :
						       CHAIN_RESTARTED;
		}
	}
}

static const char *shown(void)
{
	static char text[4 * CHAIN_MEMBERS_MAX];
	u8 state = CHAIN_SERVING;
	char *at = text;

	assert_true(chain_valid(&chain, STORES));
	for (u32 i = 0; i < chain.nr_members; i++) {
		const struct chain_member *member = &chain.members[i];

		for (; state < member->state; state++)
			*at++ = '|';
		*at++ = 'A' + member->store;
		if (member->doubt)
			*at++ = member->doubt == CHAIN_CRASHED ? 'c' : 'r';
		if (member->leaving)
			*at++ = '-';
	}
	*at = 0;
	return text;
}

#define assert_becomes(replicas, text)                                      \
	do {                                                                \
		assert_int_equal(rules_review(&chain, facts, replicas), 0); \
		assert_string_equal(shown(), text);                         \
		assert_int_equal(chain.version, VERSION + 1);               \
	} while (0)

#define assert_stays(replicas, revoked)                                 \
	do {                                                            \
		struct chain before = chain;                            \
		assert_int_equal(rules_review(&chain, facts, replicas), \
				 revoked);                              \
		assert_memory_equal(&chain, &before, sizeof(chain));    \
	} while (0)

static void invalid_chains_are_refused(void **state)
{
	static const char *const invalid[] = {
		"", "|A", "||A", "AA", "A||BA", "A|Br", "A||Bc", "A|||B",
	};

	for (size_t i = 0; i < ARRAY_SIZE(invalid); i++) {
		given(invalid[i]);
		assert_false(chain_valid(&chain, STORES));
	}
	given("ArBc|C-D|EF");
	assert_true(chain_valid(&chain, 6));
	assert_false(chain_valid(&chain, 5));
	chain.members[3].state = CHAIN_SERVING;
	assert_false(chain_valid(&chain, STORES));

	given("AB");
	chain.version = CHAIN_VERSION_SOLE;
	assert_false(chain_valid(&chain, STORES));
	chain.nr_members = 1;
	assert_true(chain_valid(&chain, STORES));
	chain.loss_epoch = 0;
	assert_false(chain_valid(&chain, STORES));
	given("A");
	chain.version = 0;
	assert_false(chain_valid(&chain, STORES));
	given("ABCDEF");
	chain.nr_members++;
	assert_false(chain_valid(&chain, STORES));
}

static void each_member_takes_its_own_requests(void **state)
{
	/* By position; the last is no member. */
	static const char *const takers[] = {
		[CHAIN_READ] = "yy-----",    [CHAIN_MUTATE] = "y------",
		[CHAIN_RELAY] = "-yyy---",   [CHAIN_SYNC] = "--y----",
		[CHAIN_CONFIRM] = "yyyy---",
	};

	given("AB|CD|E");
	for (u32 access = 0; access < ARRAY_SIZE(takers); access++) {
		for (u32 i = 0; i <= CHAIN_MEMBERS_MAX; i++) {
			assert_int_equal(chain_admit(&chain, i, true, access,
						     VERSION),
					 takers[access][i] == 'y' ?
						 RPC_OK :
						 RPC_E_STALE_CHAIN);
			assert_int_equal(chain_admit(&chain, i, true, access,
						     VERSION - 1),
					 RPC_E_STALE_CHAIN);
			assert_int_equal(chain_admit(&chain, i, true, access,
						     VERSION + 1),
					 RPC_E_BUSY);
		}
	}
	for (u32 i = 0; i <= CHAIN_MEMBERS_MAX; i++) {
		assert_int_equal(chain_is_source(&chain, i), i == 1);
		assert_int_equal(chain_keeps_pending(&chain, i), i < 2);
		assert_int_equal(chain_is_syncing(&chain, i), i == 2 || i == 3);
	}
}

static void a_restarted_member_only_confirms_unless_it_is_alone(void **state)
{
	given("A|B");
	assert_true(chain_read_needs_lease(&chain));
	assert_int_equal(chain_admit(&chain, 0, false, CHAIN_READ, VERSION),
			 RPC_E_BUSY);
	assert_int_equal(chain_admit(&chain, 0, false, CHAIN_CONFIRM, VERSION),
			 RPC_OK);
	given("ArB");
	assert_int_equal(chain_admit(&chain, 0, true, CHAIN_MUTATE, VERSION),
			 RPC_E_BUSY);
	given("A||B");
	assert_false(chain_read_needs_lease(&chain));
	assert_false(chain_is_source(&chain, 0));
	assert_int_equal(chain_admit(&chain, 0, false, CHAIN_READ, VERSION),
			 RPC_OK);
}

static enum chain_verdict judge(const struct dedup_client *client, u32 slot,
				u64 sequence, bool insisted)
{
	struct dedup_id id = { .slot = slot, .sequence = sequence };

	return chain_judge_relayed(client, &id, insisted);
}

static void only_an_insisted_relay_can_have_been_applied(void **state)
{
	static struct dedup_client client;

	dedup_commit(&client, &(struct dedup_id){ 9, 1, 5, 3 });
	assert_int_equal(judge(&client, 1, 6, false), CHAIN_APPLY);
	assert_int_equal(judge(&client, 1, 5, false), CHAIN_REFUSE);
	assert_int_equal(judge(&client, 1, 5, true), CHAIN_APPLIED);
	assert_int_equal(judge(&client, 1, 4, true), CHAIN_REFUSE);
}

static void a_forgotten_sequence_is_new_again(void **state)
{
	static struct dedup_client client;

	dedup_commit(&client, &(struct dedup_id){ 0, 1, 5, 3 });
	dedup_commit(&client, &(struct dedup_id){ 0, 1, 4, 2 });
	dedup_commit(&client, &(struct dedup_id){ 0, 2, 5, 2 });
	dedup_forget(&client, 3);
	assert_int_equal(judge(&client, 1, 5, true), CHAIN_APPLY);
	assert_int_equal(judge(&client, 1, 4, true), CHAIN_REFUSE);
	assert_int_equal(judge(&client, 2, 5, true), CHAIN_APPLIED);

	dedup_commit(&client, &(struct dedup_id){ 0, 1, 5, 3 });
	assert_int_equal(judge(&client, 1, 5, true), CHAIN_APPLIED);
}

static void an_overtaken_relay_is_applied_once_in_a_version(void **state)
{
	struct chain_settled settled = {};

	for (u64 stamp = 0; stamp < CHAIN_SETTLED_MAX; stamp++) {
		assert_int_equal(chain_judge_overtaken(&settled, 2, stamp),
				 CHAIN_APPLY);
		chain_settle(&settled, 2, stamp);
		assert_int_equal(chain_judge_overtaken(&settled, 2, stamp),
				 CHAIN_APPLIED);
	}
	assert_int_equal(chain_judge_overtaken(&settled, 2, 1000), CHAIN_APPLY);

	/* With one too many, it cannot tell any more. */
	chain_settle(&settled, 2, 1000);
	chain_settle(&settled, 2, 1001);
	assert_int_equal(chain_judge_overtaken(&settled, 2, 1000),
			 CHAIN_REFUSE);
	assert_int_equal(chain_judge_overtaken(&settled, 2, 0), CHAIN_APPLIED);

	assert_int_equal(chain_judge_overtaken(&settled, 3, 0), CHAIN_APPLY);
	chain_settle(&settled, 3, 1000);
	assert_int_equal(chain_judge_overtaken(&settled, 3, 0), CHAIN_APPLY);
}

static void an_insisted_mutation_ends_only_in_a_commit(void **state)
{
	given("AB|C");
	for (u32 status = 1; status < RPC_NR_STATUSES; status++) {
		bool is_deleted = status == RPC_E_DELETED;

		assert_int_equal(chain_relay_outcome(status, true),
				 is_deleted ? CHAIN_CANCEL : CHAIN_INSIST);
		assert_int_equal(chain_may_refuse(&chain, 1, status, true),
				 is_deleted || status == RPC_E_BUSY ||
					 status == RPC_E_STALE_CHAIN);
	}
	assert_int_equal(chain_relay_outcome(RPC_OK, true), CHAIN_COMMIT);
	assert_int_equal(chain_relay_outcome(RPC_E_BUSY, false), CHAIN_INSIST);
	assert_int_equal(chain_relay_outcome(RPC_E_NO_SPACE, false),
			 CHAIN_CANCEL);
}

static void one_bad_disk_fails_no_write_that_others_can_take(void **state)
{
	given("AB|C");
	assert_true(chain_may_refuse(&chain, 1, RPC_E_NO_SPACE, false));
	assert_false(chain_may_refuse(&chain, 2, RPC_E_NO_SPACE, false));
	assert_true(chain_may_refuse(&chain, 2, RPC_E_CHECKSUM, false));
	assert_false(chain_may_refuse(&chain, 0, RPC_E_IO, false));
	given("A|B");
	assert_true(chain_may_refuse(&chain, 0, RPC_E_IO, false));
	assert_false(chain_may_refuse(&chain, 1, RPC_E_IO, false));
}

static u64 stamp_of(u64 origin, u32 slot, u64 sequence, u32 admitted)
{
	struct dedup_id id = { .slot = slot, .sequence = sequence };

	id.epoch = random_u64();
	return chain_stamp(origin, &id, admitted);
}

static void a_stamp_names_one_admission_whatever_its_epoch(void **state)
{
	u64 stamps[16];

	for (u32 i = 0; i < ARRAY_SIZE(stamps); i++) {
		stamps[i] = stamp_of(1 + (i & 1), i >> 1 & 1, 1 + (i >> 2 & 1),
				     2 + (i >> 3));
		for (u32 j = 0; j < i; j++)
			assert_int_not_equal(stamps[i], stamps[j]);
	}
	assert_int_equal(stamp_of(1, 0, 1, 2), stamps[0]);
	for (u32 bit = 2; bit < ARRAY_SIZE(stamps); bit *= 2)
		assert_int_not_equal(stamps[0] + stamps[bit + 1],
				     stamps[1] + stamps[bit]);
}

static void a_lease_counts_from_the_servers_own_stamp(void **state)
{
	struct lease lease = {};

	lease_take(&lease, 100, 0);
	lease_take(&lease, 100, 101);
	assert_false(lease_is_valid(&lease, 100));
	lease_take(&lease, 1000, 100);
	lease_take(&lease, 1000, 50);
	assert_true(lease_is_valid(&lease, 100 + LEASE_MS - 1));
	assert_false(lease_is_valid(&lease, 100 + LEASE_MS));

	lease_give_up(&lease, 1100);
	lease_take(&lease, 1200, 1100);
	assert_false(lease_is_valid(&lease, 1200));
	lease_take(&lease, 1200, 1101);
	assert_true(lease_is_valid(&lease, 1200));
}

static void the_manager_outwaits_every_lease(void **state)
{
	struct lessor lessor;

	assert_int_equal(LEASE_MS, 2000);
	assert_int_equal(LEASE_EVICTION_MS, 3000);
	assert_int_equal(LEASE_FAILOVER_MS, 10000);
	assert_true(LEASE_MS * 3 <= LEASE_EVICTION_MS * 2);
	assert_true(LEASE_TERM_MS * 3 <= LEASE_FAILOVER_MS * 2);

	lessor_init(&lessor, 10);
	assert_int_equal(lessor_grant(&lessor), 0);
	lessor_heard(&lessor, 500, 77, false);
	assert_true(lessor_is_leased(&lessor, 10 + LEASE_EVICTION_MS - 1));
	assert_false(lessor_is_leased(&lessor, 10 + LEASE_EVICTION_MS));
	assert_int_equal(lessor_grant(&lessor), 77);
	assert_true(lessor_is_leased(&lessor, 500 + LEASE_EVICTION_MS - 1));
	assert_false(lessor_is_leased(&lessor, 500 + LEASE_EVICTION_MS));
	lessor_heard(&lessor, 600, 78, true);
	assert_false(lessor_is_leased(&lessor, 600));
}

static void failing_members_are_evicted(void **state)
{
	given("ABC");
	facts[0].silent_ms = LEASE_EVICTION_MS - 1;
	assert_stays(3, 0);
	facts[0].silent_ms++;
	assert_becomes(3, "BC||A");

	given("ABCrD|E");
	facts[0].gone = true;
	facts[3].faulty = true;
	facts[4].cut_off = true;
	assert_becomes(5, "B||ACDE");
	assert_int_equal(chain.loss_epoch, 1);
}

static void nobody_is_evicted_for_a_survivor_that_is_silent(void **state)
{
	given("AB");
	facts[0].silent_ms = RULES_FRESH_MS;
	facts[1].silent_ms = LEASE_EVICTION_MS;
	assert_stays(2, 0);
	facts[0] = (struct member_facts){};
	assert_stays(2, 0);

	given("A|B");
	facts[0].gone = true;
	facts[1].synced = true;
	assert_stays(2, 0);
}

/* Or the manager would grant one a new lease while it waits for the other. */
static void one_lease_keeps_all_victims_revoked(void **state)
{
	given("ABrCr|D");
	facts[0].leased = true;
	facts[2].leased = true;
	facts[3].leased = true;
	facts[3].faulty = true;
	assert_stays(4, 2 | 4);
	facts[2].leased = false;
	assert_becomes(4, "A||BCD");
}

static void the_heir_is_the_last_whose_host_has_not_crashed(void **state)
{
	given("ArBrCc|D");
	assert_becomes(4, "B||ACD");
	assert_int_equal(chain.loss_epoch, 1);

	given("AcBc");
	assert_becomes(2, "B||A");
	assert_int_equal(chain.loss_epoch, 2);

	given("ArBc");
	facts[0].silent_ms = RULES_SUCCESSION_MS - 1;
	assert_stays(2, 0);
	facts[0].silent_ms++;
	assert_becomes(2, "B||A");

	given("ArB");
	facts[1].gone = true;
	assert_becomes(2, "A||B");
}

static void a_restart_raises_doubt_or_the_loss_epoch(void **state)
{
	given("AB|C|D");
	rules_restart(&chain, 3, 1);
	assert_int_equal(chain.version, VERSION);
	rules_restart(&chain, 2, 1);
	rules_restart(&chain, 1, 1);
	rules_restart(&chain, 1, 0);
	rules_restart(&chain, 0, 0);
	assert_string_equal(shown(), "ArBc|C|D");
	assert_int_equal(chain.version, VERSION + 4);
	assert_int_equal(chain.loss_epoch, 1);

	given("A|B");
	rules_restart(&chain, 0, 2);
	assert_string_equal(shown(), "A|B");
	assert_int_equal(chain.loss_epoch, 3);
	rules_restart(&chain, 0, -3);
	assert_int_equal(chain.loss_epoch, 1);
}

static void members_return_at_the_end_and_serve_in_turn(void **state)
{
	given("A|B|CDE");
	facts[3].may_join = true;
	facts[4].may_join = true;
	facts[4].silent_ms = RULES_FRESH_MS;
	assert_becomes(5, "A|BD|CE");

	given("A|BC");
	facts[2].synced = true;
	assert_stays(3, 0);
	facts[1].synced = true;
	assert_becomes(3, "AB|C");
}

static void a_member_leaves_once_enough_others_serve(void **state)
{
	given("A-B|C");
	assert_stays(2, 0);
	given("A-BC");
	facts[2].silent_ms = RULES_FRESH_MS;
	assert_stays(2, 0);
	facts[2].silent_ms = 0;
	facts[0].leased = true;
	assert_stays(2, 1);
	facts[0].leased = false;
	assert_becomes(2, "BC");
}

static void members_are_added_and_dropped_only_offline(void **state)
{
	given("ABCD|E");
	assert_false(rules_add(&chain, 4));
	assert_true(rules_add(&chain, 5));
	assert_false(rules_add(&chain, 6));
	assert_string_equal(shown(), "ABCD|E|F");
	assert_false(rules_drop(&chain, 4));
	assert_true(rules_drop(&chain, 5));
	rules_set_leaving(&chain, 1, true);
	rules_set_leaving(&chain, 1, true);
	assert_string_equal(shown(), "AB-CD|E");
	assert_int_equal(chain.version, VERSION + 3);
}

static void invent_facts(void)
{
	for (u32 i = 0; i < chain.nr_members; i++)
		facts[i] = (struct member_facts){
			.silent_ms = one_in(4) * random_in(0, 20000),
			.heard = !one_in(8),
			.leased = one_in(3),
			.gone = one_in(16),
			.faulty = one_in(8),
			.cut_off = one_in(8),
			.synced = one_in(2),
			.may_join = one_in(2),
		};
}

static void assert_safe_change(const struct chain *old)
{
	u32 last = 0;

	assert_true(chain_valid(&chain, STORES));
	assert_true(chain_find(old, chain.members[0].store) <
		    chain_nr_serving(old));
	assert_int_equal(chain.version,
			 old->version + !!memcmp(old, &chain, sizeof(chain)));
	for (u32 i = 0; i < old->nr_members; i++) {
		u32 position = chain_find(&chain, old->members[i].store);
		bool serves = position < chain_nr_serving(&chain);

		if (i < chain_nr_serving(old))
			assert_true(serves || !facts[i].leased);
		else if (serves)
			assert_true(i == chain_nr_serving(old) &&
				    facts[i].synced);
		if (i < chain_nr_active(old) &&
		    position < chain_nr_active(&chain)) {
			assert_true(position >= last);
			last = position;
		}
	}
}

static void no_facts_make_an_unsafe_change(void **state)
{
	given("ABC");
	for (u32 i = 0; i < 100000; i++) {
		u32 position = random_in(0, chain.nr_members - 1);
		struct chain old;

		if (one_in(8))
			rules_restart(&chain, position, one_in(2));
		else if (one_in(8))
			rules_set_leaving(&chain, position, one_in(2));
		else if (one_in(8))
			rules_drop(&chain, position);
		else if (one_in(4))
			rules_add(&chain, random_in(0, STORES - 1));
		old = chain;
		invent_facts();
		rules_review(&chain, facts, random_in(1, LAYOUT_REPLICAS_MAX));
		assert_safe_change(&old);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(invalid_chains_are_refused),
		cmocka_unit_test(each_member_takes_its_own_requests),
		cmocka_unit_test(
			a_restarted_member_only_confirms_unless_it_is_alone),
		cmocka_unit_test(only_an_insisted_relay_can_have_been_applied),
		cmocka_unit_test(a_forgotten_sequence_is_new_again),
		cmocka_unit_test(
			an_overtaken_relay_is_applied_once_in_a_version),
		cmocka_unit_test(an_insisted_mutation_ends_only_in_a_commit),
		cmocka_unit_test(
			one_bad_disk_fails_no_write_that_others_can_take),
		property_test(a_stamp_names_one_admission_whatever_its_epoch),
		cmocka_unit_test(a_lease_counts_from_the_servers_own_stamp),
		cmocka_unit_test(the_manager_outwaits_every_lease),
		cmocka_unit_test(failing_members_are_evicted),
		cmocka_unit_test(
			nobody_is_evicted_for_a_survivor_that_is_silent),
		cmocka_unit_test(one_lease_keeps_all_victims_revoked),
		cmocka_unit_test(
			the_heir_is_the_last_whose_host_has_not_crashed),
		cmocka_unit_test(a_restart_raises_doubt_or_the_loss_epoch),
		cmocka_unit_test(members_return_at_the_end_and_serve_in_turn),
		cmocka_unit_test(a_member_leaves_once_enough_others_serve),
		cmocka_unit_test(members_are_added_and_dropped_only_offline),
		property_test(no_facts_make_an_unsafe_change),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
