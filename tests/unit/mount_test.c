// SPDX-License-Identifier: GPL-2.0
/* The parts of the daemon that need no kernel: its roster and its nodes. */
#include <stdio.h>

#include "tests/unit/property.h"
#include "user/mount/ledger.h"
#include "user/mount/node.h"
#include "user/servers/roster.h"

#define NR 3
#define NODES 50000

static struct chain_store stores[NR];
static struct contact contacts[NR];
static struct error err;

/* A character per server: the end of its port, and its store or '-' if down. */
static int match(const char *ports, const char *answers)
{
	for (int i = 0; i < NR; i++) {
		char text[32];

		contacts[i] = (struct contact){ .uuid = { answers[i] } };
		sprintf(text, "127.0.0.1:700%c", ports[i]);
		assert_int_equal(addr_parse(&contacts[i].addr, text, 0, NULL),
				 0);
		if (answers[i] == '-')
			contacts[i].error = error_set(&contacts[i].why,
						      -ECONNREFUSED, "%s: down",
						      text);
	}
	return roster_match(contacts, stores, NR, &err);
}

/* The store that each server is expected to have. */
static void assert_expected(const char *wanted)
{
	for (int i = 0; i < NR; i++)
		assert_int_equal(stores[contacts[i].store].uuid[0], wanted[i]);
}

static int first_contact(void **state)
{
	memset(stores, 0, sizeof(stores));
	return match("012", "abc");
}

static void a_new_server_must_answer(void **state)
{
	assert_int_equal(match("015", "ab-"), -ECONNREFUSED);
	assert_contains(err.text, "127.0.0.1:7005: down");
	assert_int_equal(match("015", "abx"), -ENXIO);
	memset(stores, 0, sizeof(stores));
	assert_int_equal(match("012", "a-c"), -ECONNREFUSED);
}

static void a_known_server_may_be_down(void **state)
{
	assert_int_equal(match("210", "--a"), 0);
	assert_expected("cba");
	assert_int_equal(match("012", "---"), -ECONNREFUSED);
	assert_contains(err.text, "no server can be used");
}

static void stores_may_move(void **state)
{
	assert_int_equal(match("789", "cab"), 0);
	assert_expected("cab");
	assert_int_equal(match("789", "a-b"), 0);
	assert_expected("acb");
}

static void a_wiped_server_is_not_trusted(void **state)
{
	assert_int_equal(match("012", "axc"), 0);
	assert_expected("abc");
	assert_contains(contacts[1].why.text, "wiped");
	assert_int_equal(match("012", "xyz"), -ENXIO);
}

static void a_store_counts_once(void **state)
{
	assert_int_equal(match("012", "aba"), -EINVAL);
	assert_contains(err.text, "127.0.0.1:7000 and 127.0.0.1:7002");
}

static void nodes_live_while_the_kernel_knows_them(void **state)
{
	struct ledger *ledger = ledger_create();
	struct node_table table;
	struct node *node;
	u32 bits;

	assert_int_equal(node_table_init(&table, ledger), 0);
	bits = table.bits;
	for (u64 ino = 1; ino <= NODES; ino++) {
		node = node_find_or_add(&table, ino);
		node->lookups = 1;
		node_put(&table, node);
	}
	assert_true(1U << table.bits >= NODES);
	for (u64 ino = 1; ino <= NODES; ino++) {
		node = node_find(&table, ino);
		assert_int_equal(node->ino, ino);
		node->lookups = 0;
		node_put(&table, node);
		assert_null(node_find(&table, ino));
	}
	assert_int_equal(table.bits, bits);
	node_table_destroy(&table);
	ledger_destroy(ledger);
}

static int add_up(void *sum, const void *entry)
{
	*(u64 *)sum += *(const u64 *)entry;
	return 0;
}

static u64 sum_of(struct ledger *ledger, enum ledger_kind kind)
{
	u64 sum = 0;

	assert_int_equal(ledger_read(ledger_fd(ledger), kind, sizeof(sum),
				     add_up, &sum),
			 0);
	return sum;
}

static u64 bytes_of(struct ledger *ledger)
{
	struct stat st;

	assert_int_equal(fstat(ledger_fd(ledger), &st), 0);
	return st.st_blocks * 512;
}

static void a_ledger_shows_its_live_entries(void **state)
{
	struct ledger *ledger = ledger_create();
	static u64 *entries[NODES];
	u64 sum = 0, full;

	*(u64 *)ledger_alloc(ledger, LEDGER_SLOW_FILE, 64) = 7;
	for (u64 i = 0; i < NODES; i++) {
		entries[i] = ledger_alloc(ledger, LEDGER_NODE, 200);
		*entries[i] = i + 1;
		sum += i + 1;
	}
	full = bytes_of(ledger);
	for (u64 i = 0; i < NODES; i++) {
		if (i % 5000 == 1)
			assert_int_equal(sum_of(ledger, LEDGER_NODE), sum);
		sum -= *entries[i];
		ledger_free(ledger, entries[i]);
	}
	assert_int_equal(sum_of(ledger, LEDGER_NODE), 0);
	assert_int_equal(sum_of(ledger, LEDGER_SLOW_FILE), 7);
	assert_true(bytes_of(ledger) < full / 20);
	ledger_destroy(ledger);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_new_server_must_answer, first_contact),
		cmocka_unit_test_setup(a_known_server_may_be_down,
				       first_contact),
		cmocka_unit_test_setup(stores_may_move, first_contact),
		cmocka_unit_test_setup(a_wiped_server_is_not_trusted,
				       first_contact),
		cmocka_unit_test_setup(a_store_counts_once, first_contact),
		cmocka_unit_test(nodes_live_while_the_kernel_knows_them),
		cmocka_unit_test(a_ledger_shows_its_live_entries),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
