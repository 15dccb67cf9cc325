// SPDX-License-Identifier: GPL-2.0
/* The docs and proto/rio/wire*.h agree. This runs in the checkout. */
#include <stdio.h>
#include <stdlib.h>

#include "proto/rio/wire_local.h"
#include "tests/unit/property.h"
#include "user/util/file.h"

static int read_page(const char *path, void **page)
{
	size_t len;

	return file_read(path, 1 << 20, (char **)page, &len);
}

static int read_v1(void **page)
{
	return read_page("docs/wire.md", page);
}

static int read_v2(void **page)
{
	return read_page("docs/wire-v2.md", page);
}

static int read_paths(void **page)
{
	return read_page("docs/paths.md", page);
}

static int read_local(void **page)
{
	return read_page("docs/local.md", page);
}

static int free_page(void **page)
{
	free(*page);
	return 0;
}

/* The first row of the table that follows the mention of @name. */
static const char *table_of(const char *page, const char *name)
{
	assert_contains(page, name);
	page = strstr(page, name);
	assert_contains(page, "---|\n");
	return strstr(page, "---|\n") + strlen("---|\n");
}

static const char *check_row(const char *row, size_t offset, size_t size,
			     const char *field)
{
	char expected[80];

	snprintf(expected, sizeof(expected), "| %zu | %zu | `%s` |", offset,
		 size, field);
	if (strncmp(row, expected, strlen(expected)))
		fail_msg("\"%.40s\" should be \"%s\"", row, expected);
	return strchrnul(row, '\n') + 1;
}

#define TABLE(page, name) table_of(page, "`struct rio_wire_" #name "`")
#define ROW(row, name, field)                                   \
	check_row(row, offsetof(struct rio_wire_##name, field), \
		  sizeof(((struct rio_wire_##name *)0)->field), #field)

static void the_handshake_tables_match(void **page)
{
	const char *row = TABLE(*page, connect);

	row = ROW(row, connect, magic);
	row = ROW(row, connect, version);
	row = ROW(row, connect, depth);
	assert_int_equal(*ROW(row, connect, frame_size), '\n');

	row = TABLE(*page, reject);
	row = ROW(row, reject, own);
	row = ROW(row, reject, error);
	assert_int_equal(*ROW(row, reject, padding), '\n');
}

static void the_frame_tables_match(void **page)
{
	const char *row = TABLE(*page, hdr);

	row = ROW(row, hdr, magic);
	row = ROW(row, hdr, version);
	row = ROW(row, hdr, type);
	row = ROW(row, hdr, size);
	assert_int_equal(*ROW(row, hdr, credits), '\n');

	row = TABLE(*page, read_req);
	row = ROW(row, read_req, hdr);
	row = ROW(row, read_req, xid);
	row = ROW(row, read_req, addr);
	row = ROW(row, read_req, rkey);
	assert_int_equal(*ROW(row, read_req, rlen), '\n');

	row = TABLE(*page, read_ack);
	row = ROW(row, read_ack, hdr);
	row = ROW(row, read_ack, xid);
	row = ROW(row, read_ack, status);
	assert_int_equal(*ROW(row, read_ack, padding), '\n');
}

static void the_tables_of_version_2_match(void **page)
{
	const char *row;

	row = TABLE(*page, terms);
	row = ROW(row, terms, marker);
	row = ROW(row, terms, base_version);
	row = ROW(row, terms, max_version);
	row = ROW(row, terms, features);
	row = ROW(row, terms, depth);
	row = ROW(row, terms, slots);
	row = ROW(row, terms, frame_size);
	row = ROW(row, terms, medium_max);
	row = ROW(row, terms, window);
	assert_int_equal(*ROW(row, terms, reserved), '\n');

	row = TABLE(*page, loan);
	row = ROW(row, loan, hdr);
	row = ROW(row, loan, tag);
	row = ROW(row, loan, nr_sources);
	row = ROW(row, loan, nr_sinks);
	assert_int_equal(*ROW(row, loan, flags), '\n');

	row = TABLE(*page, tag);
	row = ROW(row, tag, slot);
	row = ROW(row, tag, generation);
	assert_int_equal(*ROW(row, tag, sequence), '\n');

	row = TABLE(*page, range);
	row = ROW(row, range, addr);
	row = ROW(row, range, rkey);
	assert_int_equal(*ROW(row, range, len), '\n');

	row = TABLE(*page, return);
	row = ROW(row, return, hdr);
	row = ROW(row, return, tag);
	row = ROW(row, return, window);
	row = ROW(row, return, placed);
	assert_int_equal(*ROW(row, return, wait_us), '\n');

	row = TABLE(*page, grant);
	row = ROW(row, grant, hdr);
	row = ROW(row, grant, window);
	assert_int_equal(*ROW(row, grant, padding), '\n');
}

static void check_number(const char *page, u32 number, const char *name)
{
	char row[80];

	snprintf(row, sizeof(row), "\n| %u | `%s` |", number, name);
	assert_contains(page, row);
}

#define TYPE(page, name) check_number(page, RIO_##name, #name)
#define FEATURE(page, name) check_number(page, RIO_FEATURE_##name, #name)

static void the_numbers_of_version_2_match(void **page)
{
	const char *features = table_of(*page, "| Mask |") - 1;
	const char *types = table_of(*page, "| Type |") - 1;
	char marker[16];

	snprintf(marker, sizeof(marker), "%#x", RIO_TERMS_MARKER);
	assert_contains(*page, marker);

	FEATURE(features, BATCH);
	FEATURE(features, MEDIUM);
	FEATURE(features, LEND);
	FEATURE(features, INVALIDATE);
	FEATURE(features, GRANTS);
	FEATURE(features, PATHS);
	assert_int_equal(RIO_FEATURES_ALL + 1, RIO_FEATURE_PATHS);

	TYPE(types, BATCH);
	TYPE(types, MEDIUM);
	TYPE(types, PART);
	TYPE(types, LOAN);
	TYPE(types, REPLY);
	TYPE(types, RETURN);
	TYPE(types, BUSY);
	TYPE(types, GRANT);
	assert_int_equal(RIO_PROBE, RIO_GRANT + 1);
}

static void the_tables_of_paths_match(void **page)
{
	const char *types = table_of(*page, "| Type |") - 1;
	const char *row;

	TYPE(types, PROBE);
	TYPE(types, ECHO);
	assert_int_equal(RIO_NR_FRAME_TYPES, RIO_ECHO + 1);

	row = TABLE(*page, join);
	row = ROW(row, join, channel_low);
	row = ROW(row, join, channel_high);
	row = ROW(row, join, path);
	assert_int_equal(*ROW(row, join, generation), '\n');

	row = TABLE(*page, vouch);
	row = ROW(row, vouch, given);
	row = ROW(row, vouch, path);
	row = ROW(row, vouch, generation);
	row = ROW(row, vouch, padding);
	assert_int_equal(*ROW(row, vouch, ends), '\n');

	row = TABLE(*page, report);
	row = ROW(row, report, floor);
	row = ROW(row, report, ack);
	row = ROW(row, report, taken);
	assert_int_equal(*ROW(row, report, gone), '\n');

	row = TABLE(*page, envelope);
	row = ROW(row, envelope, len);
	row = ROW(row, envelope, id);
	row = ROW(row, envelope, after);
	row = ROW(row, envelope, flags);
	row = ROW(row, envelope, padding);
	assert_int_equal(*ROW(row, envelope, report), '\n');

	row = TABLE(*page, probe);
	row = ROW(row, probe, hdr);
	row = ROW(row, probe, report);
	assert_int_equal(*ROW(row, probe, vouch), '\n');
}

static void the_local_handshake_matches(void **page)
{
	const char *row;

	row = TABLE(*page, local);
	row = ROW(row, local, magic);
	row = ROW(row, local, version);
	row = ROW(row, local, step);
	row = ROW(row, local, len);
	row = ROW(row, local, ticket);
	assert_int_equal(*ROW(row, local, data), '\n');
}

#define page_test(test, read) \
	cmocka_unit_test_setup_teardown(test, read, free_page)

int main(void)
{
	const struct CMUnitTest tests[] = {
		page_test(the_handshake_tables_match, read_v1),
		page_test(the_frame_tables_match, read_v1),
		page_test(the_tables_of_version_2_match, read_v2),
		page_test(the_numbers_of_version_2_match, read_v2),
		page_test(the_tables_of_paths_match, read_paths),
		page_test(the_local_handshake_matches, read_local),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
