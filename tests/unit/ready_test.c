// SPDX-License-Identifier: GPL-2.0
/* What a starter makes of a server's report. */
#include <unistd.h>

#include "tests/unit/property.h"
#include "user/cli/ready.h"

static int hear(const char *report, struct error *err)
{
	int fds[2], ret;

	assert_int_equal(pipe(fds), 0);
	assert_int_equal(write(fds[1], report, strlen(report)), strlen(report));
	close(fds[1]);
	ret = ready_wait(fds[0], 0, err);
	close(fds[0]);
	return ret;
}

static void only_an_errno_is_a_report(void **state)
{
	struct error err;

	assert_int_equal(hear("0 ready\n", &err), 0);
	assert_int_equal(hear("5 why\n", &err), -5);
	assert_string_equal(err.text, "why");
	assert_int_equal(hear("", &err), -ECHILD);
	assert_int_equal(hear("-1 why\n", &err), -ECHILD);
	assert_int_equal(hear("4294967296 why\n", &err), -ECHILD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_an_errno_is_a_report),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
