// SPDX-License-Identifier: GPL-2.0
/* Memory near a device, whose directory in sysfs is a temporary one. */
#include <linux/mempolicy.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/rio/numa.h"

#include <cmocka.h>

#define LEN (1 << 20)

/* Of the range at @start, or of the thread. */
static int policy_of(void *start)
{
	int policy;

	if (syscall(SYS_get_mempolicy, &policy, NULL, 0UL, start,
		    start ? (long)MPOL_F_ADDR : 0L))
		skip();
	return policy;
}

static int node_from(const char *text)
{
	FILE *file = fopen("device/numa_node", "w");
	int node;

	assert_non_null(file);
	fputs(text, file);
	fclose(file);
	node = rio_numa_node(".");
	unlink("device/numa_node");
	return node;
}

static void the_node_comes_from_sysfs(void **state)
{
	char dir[] = "/tmp/riofs-numa-XXXXXX";

	if (policy_of(NULL) != MPOL_DEFAULT)
		skip();
	assert_non_null(mkdtemp(dir));
	assert_int_equal(chdir(dir) ?: mkdir("device", 0700), 0);
	assert_true(rio_numa_node(".") < 0);
	assert_int_equal(node_from("3\n"), 3);
	assert_true(node_from("-1\n") < 0);
	assert_true(node_from("") < 0);
	assert_int_equal(syscall(SYS_set_mempolicy, MPOL_LOCAL, NULL, 0UL), 0);
	assert_true(node_from("3\n") < 0);
	syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0UL);
	assert_int_equal(rmdir("device") ?: rmdir(dir), 0);
}

static void only_a_known_node_is_preferred(void **state)
{
	void *start = mmap(NULL, LEN, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned int node;

	rio_numa_prefer(start, LEN, -1);
	rio_numa_prefer(start, LEN, 1 << 20);
	assert_int_equal(policy_of(start), MPOL_DEFAULT);
	assert_int_equal(syscall(SYS_getcpu, NULL, &node, NULL), 0);
	rio_numa_prefer(start, LEN, node);
	assert_int_equal(policy_of(start), MPOL_PREFERRED);
	munmap(start, LEN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_node_comes_from_sysfs),
		cmocka_unit_test(only_a_known_node_is_preferred),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
