// SPDX-License-Identifier: GPL-2.0
#include "user/manager/clerk.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "tests/unit/meta_fixture.h"
#include "user/meta/election.h"
#include "user/util/clock.h"

#define DEADLINE_MS 8000

struct candidate {
	int event;
	struct clerk *clerk;
	struct clerk_news news;
	struct chain_table *table; /* the latest */
	bool draft_ended;
};

static void stand(struct candidate *candidate, struct meta_fixture *fixture)
{
	*candidate = (struct candidate){ .event = eventfd(0, EFD_NONBLOCK) };
	fixture->config.path = fixture->config.path ?: strdup("/nonexistent");
	/* Without addresses, nobody is asked for a slice. */
	if (!fixture->config.servers)
		fixture->config.servers = calloc(META_FIXTURE_SERVERS,
						 sizeof(struct addr));
	assert_ok(clerk_start(&fixture->config, fixture->meta, candidate->event,
			      &candidate->clerk, NULL));
}

static void retire(struct candidate *candidate)
{
	clerk_stop(candidate->clerk);
	close(candidate->event);
	free(candidate->table);
}

static void take_news(struct candidate *candidate, int ms)
{
	struct pollfd event = { .fd = candidate->event, .events = POLLIN };
	eventfd_t count;

	poll(&event, 1, ms);
	eventfd_read(candidate->event, &count);
	clerk_take_news(candidate->clerk, &candidate->news);
	candidate->draft_ended |= candidate->news.draft_ended;
	if (candidate->news.table) {
		free(candidate->table);
		candidate->table = candidate->news.table;
	}
}

#define await(candidate, condition)                              \
	do {                                                     \
		u64 __deadline = clock_now_ms() + DEADLINE_MS;   \
		while (!(condition)) {                           \
			assert_true(clock_ms_until(__deadline)); \
			take_news(candidate, 50);                \
		}                                                \
	} while (0)

static void submit(struct candidate *candidate, u64 version)
{
	const struct chain_table *table = candidate->table;
	struct chain_table *draft = chain_table_copy(table, table->nr_stores);

	draft->version = version;
	draft->stores[0].incarnation = version;
	candidate->draft_ended = false;
	clerk_submit(candidate->clerk, candidate->news.term, draft);
	await(candidate, candidate->draft_ended);
}

static void one_is_elected_until_it_resigns(void **state)
{
	struct candidate first, second;

	stand(&first, *state);
	await(&first, first.table);
	assert_true(first.news.term_ends > manager_now_ms());
	stand(&second, *state);
	take_news(&second, 1500);
	assert_int_equal(second.news.term, 0);
	retire(&first);
	await(&second, second.table);
	retire(&second);
}

static void a_dead_one_is_replaced_at_once_on_this_host(void **state)
{
	struct meta_fixture *fixture = *state;
	struct meta_manager dead = { .id = 77 }, found;
	struct candidate next;

	assert_ok(meta_elect(fixture->meta, &dead, 0));
	assert_ok(meta_get_live_manager(fixture->meta, &found));
	assert_int_equal(found.id, 0);
	stand(&next, fixture);
	await(&next, next.table);
	assert_ok(meta_get_live_manager(fixture->meta, &found));
	assert_int_equal(found.pid, getpid());
	retire(&next);
}

static void only_the_elected_one_changes_the_table(void **state)
{
	struct meta *meta = ((struct meta_fixture *)*state)->meta;
	struct meta_manager old = { .id = 1 }, new = { .id = 2 }, seen;
	struct chain_table *table;

	assert_ok(meta_get_table(meta, &table));
	table->version++;
	assert_ok(meta_elect(meta, &old, 0));
	assert_ok(meta_get_manager(meta, &seen));
	assert_ok(meta_elect(meta, &old, META_RENEWAL));
	assert_int_equal(meta_elect(meta, &new, seen.revision), -ESTALE);
	assert_ok(meta_get_manager(meta, &seen));
	assert_ok(meta_elect(meta, &new, seen.revision));

	assert_int_equal(meta_elect(meta, &old, META_RENEWAL), -ESTALE);
	assert_int_equal(meta_resign(meta, old.id), -ESTALE);
	assert_int_equal(meta_replace_table(meta, table, 1, old.id), -ESTALE);
	assert_ok(meta_replace_table(meta, table, 1, new.id));
	assert_int_equal(meta_replace_table(meta, table, 1, new.id), -ESTALE);
	free(table);
}

static void a_draft_ends_with_the_table_that_is_stored(void **state)
{
	struct meta_fixture *fixture = *state;
	struct chain_table *table;
	struct candidate only;

	stand(&only, fixture);
	await(&only, only.table);
	submit(&only, 2);
	assert_int_equal(only.table->stores[0].incarnation, 2);

	assert_ok(meta_get_table(fixture->meta, &table));
	assert_ok(meta_put_table(fixture->meta, table));
	free(table);
	submit(&only, 3);
	assert_int_equal(only.table->version, 3);
	assert_int_equal(only.table->stores[0].incarnation, 2);
	retire(&only);
}

static void a_deposed_one_learns_of_it(void **state)
{
	struct meta_fixture *fixture = *state;
	struct meta_manager usurper = { .id = 5 }, seen;
	struct candidate first;

	stand(&first, fixture);
	await(&first, first.table);
	assert_ok(meta_hold(fixture->meta, meta_manager_hold(usurper.id)));
	do
		assert_ok(meta_get_manager(fixture->meta, &seen));
	while (meta_elect(fixture->meta, &usurper, seen.revision));
	await(&first, !first.news.term);
	retire(&first);
	assert_ok(meta_get_manager(fixture->meta, &seen));
	assert_int_equal(seen.id, usurper.id);
}

static void removed_metadata_ends_the_manager(void **state)
{
	struct meta_fixture *fixture = *state;
	struct candidate only;

	stand(&only, fixture);
	await(&only, only.table);
	assert_ok(unlink(fixture->config.meta));
	await(&only, only.news.failure);
	assert_contains(only.news.why.text, "was removed or replaced");
	retire(&only);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		meta_test(one_is_elected_until_it_resigns),
		meta_test(a_dead_one_is_replaced_at_once_on_this_host),
		meta_test(only_the_elected_one_changes_the_table),
		meta_test(a_draft_ends_with_the_table_that_is_stored),
		meta_test(a_deposed_one_learns_of_it),
		meta_test(removed_metadata_ends_the_manager),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
