// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/property.h"
#include "user/util/addr.h"
#include "user/util/clock.h"
#include "user/util/crc32c.h"
#include "user/util/file.h"
#include "user/util/log.h"

static void addresses_are_read_and_printed(void **state)
{
	static const char *const forms[][2] = {
		{ "10.0.0.1", "10.0.0.1:7470" },
		{ "10.0.0.1:65535", "10.0.0.1:65535" },
		{ "FD00::1", "[fd00::1]:7470" },
		{ "fd00::1:9", "[fd00::1:9]:7470" },
		{ "[fd00::1]", "[fd00::1]:7470" },
		{ "[fd00:0::1]:9", "[fd00::1]:9" },
		{ "[fe80::1%lo]:9", "[fe80::1%lo]:9" },
	};
	struct addr addr, previous = {}, again;

	for (u32 i = 0; i < ARRAY_SIZE(forms); i++) {
		assert_int_equal(addr_parse(&addr, forms[i][0], 7470, NULL), 0);
		assert_string_equal(addr_str(&addr), forms[i][1]);
		assert_int_equal(addr_parse(&again, forms[i][1], 1, NULL), 0);
		assert_true(addr_equal(&addr, &again));
		assert_false(addr_equal(&addr, &previous));
		assert_false(addr_is_any(&addr));
		previous = addr;
	}
	assert_int_equal(addr_parse(&addr, "::", 1, NULL), 0);
	assert_true(addr_is_any(&addr));
	assert_int_equal(addr_check("node-1.example:9", NULL), 0);
}

static void malformed_addresses_are_named(void **state)
{
	static const char *const bad[] = {
		"",	      "10.1",	     "010.0.0.1",  "10.0.0.256",
		"0x7f.1",     "10.0.0.1:",   "10.0.0.1:0", "10.0.0.1:65536",
		"10.0.0.1:x", "10.0.0.1:-1", ":7470",	   "[::1",
		"[::1]9",     "::1::2",	     "a b",	   "10.0.0.1/24",
	};
	char huge[400] = {};
	struct error err;

	for (u32 i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(addr_check(bad[i], &err), -EINVAL);
		assert_contains(err.text, bad[i]);
	}
	memset(huge, 'a', sizeof(huge) - 1);
	assert_int_equal(addr_check(huge, &err), -EINVAL);
}

static u32 crc_bit_by_bit(const u8 *data, size_t len)
{
	u32 crc = ~0U;

	while (len--) {
		crc ^= *data++;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
	}
	return ~crc;
}

static void the_crc_is_the_standard_one(void **state)
{
	u8 data[9000];

	assert_int_equal(crc32c("123456789", 9), 0xe3069283);
	for (u32 i = 0; i < sizeof(data); i++)
		data[i] = random_u64();
	for (int round = 0; round < 300; round++) {
		const u8 *at = data + random_in(0, 63);
		u32 len = random_edgy(0, 8200), cut = random_edgy(0, len);

		assert_int_equal(crc32c_extend(crc32c(at, cut), at + cut,
					       len - cut),
				 crc_bit_by_bit(at, len));
	}
}

static void an_error_keeps_its_thing_and_its_remedy(void **state)
{
	struct error err;

	assert_int_equal(error_sys(&err, -ENOENT, "file %d", 1), -ENOENT);
	assert_int_equal(error_prefix(&err, -EIO, "server %d", 2), -EIO);
	error_set(&err, -EIO, "%s; retry", err.text);
	assert_string_equal(
		err.text, "server 2: file 1: No such file or directory; retry");
	error_set(&err, -EIO, "thing %04000d remedy", 0);
	assert_contains(err.text, "thing 000");
	assert_contains(err.text, "000 remedy");
	assert_int_equal(error_prefix(NULL, -EIO, "unread"), -EIO);
}

/* The caller frees what @write_lines logged. */
static char *capture_log(void (*write_lines)(void))
{
	char path[] = "/tmp/riofs-log.XXXXXX", *text;
	size_t len;

	close(mkstemp(path));
	assert_int_equal(log_to_file(path), 0);
	write_lines();
	log_to_stderr();
	assert_int_equal(file_read(path, 1 << 20, &text, &len), 0);
	unlink(path);
	return text;
}

static u32 count_lines(const char *text)
{
	u32 lines = 0;

	for (; *text; text++)
		lines += *text == '\n';
	return lines;
}

static void log_controls(void)
{
	char worst[5000] = {};

	errno = EXDEV;
	log_warn("%s", "a\nb\x1b[2J\xc2\x9b \xc3\xa9 %n");
	assert_int_equal(errno, EXDEV);
	log_debug("hidden");
	memset(worst, '\n', sizeof(worst) - 1);
	log_error("%s", worst);
}

static void a_message_is_one_line_of_plain_text(void **state)
{
	char *text = capture_log(log_controls);

	assert_contains(
		text, "Z riofs: warning: a\\x0ab\\x1b[2J\\u009b \xc3\xa9 %n\n");
	assert_int_equal(count_lines(text), 2);
	free(text);
}

static void log_flood(void)
{
	struct log_limit limit = { .interval_end_ms = UINT64_MAX };

	for (int i = 0; i < LOG_LIMIT_BURST + 7; i++)
		log_write(&limit, LOG_LEVEL_INFO, "flood");
	limit.interval_end_ms = clock_now_ms();
	log_write(&limit, LOG_LEVEL_INFO, "later");
}

static void a_flood_is_limited_and_counted(void **state)
{
	char *text = capture_log(log_flood);

	assert_int_equal(count_lines(text), LOG_LIMIT_BURST + 2);
	assert_contains(text, "riofs: 7 lines like the next were left out");
	assert_contains(text, "later");
	free(text);
}

static void a_file_is_read_up_to_its_limit(void **state)
{
	char path[] = "/tmp/riofs-file.XXXXXX", data[9000] = {}, *text;
	size_t len;

	close(mkstemp(path));
	assert_int_equal(file_replace(path, data, sizeof(data)), 0);
	assert_int_equal(file_read(path, 8999, &text, &len), -EFBIG);
	assert_int_equal(file_read(path, 9000, &text, &len), 0);
	assert_int_equal(len, 9000);
	free(text);
	unlink(path);
}

static void a_deadline_becomes_a_poll_timeout(void **state)
{
	assert_int_equal(clock_ms_until(0), 0);
	assert_int_equal(clock_ms_until(UINT64_MAX), INT_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_are_read_and_printed),
		cmocka_unit_test(malformed_addresses_are_named),
		property_test(the_crc_is_the_standard_one),
		cmocka_unit_test(an_error_keeps_its_thing_and_its_remedy),
		cmocka_unit_test(a_message_is_one_line_of_plain_text),
		cmocka_unit_test(a_flood_is_limited_and_counted),
		cmocka_unit_test(a_file_is_read_up_to_its_limit),
		cmocka_unit_test(a_deadline_becomes_a_poll_timeout),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
