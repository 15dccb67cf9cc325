// SPDX-License-Identifier: GPL-2.0
/* docs/wire.md and proto/rio/wire.h agree. This runs in the checkout. */
#include <stdio.h>
#include <stdlib.h>

#include "proto/rio/wire.h"
#include "tests/unit/property.h"
#include "user/util/file.h"

static int read_page(void **page)
{
	size_t len;

	return file_read("docs/wire.md", 1 << 20, (char **)page, &len);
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_handshake_tables_match),
		cmocka_unit_test(the_frame_tables_match),
	};

	return cmocka_run_group_tests(tests, read_page, free_page);
}
