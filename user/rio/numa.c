// SPDX-License-Identifier: GPL-2.0
#include "user/rio/numa.h"

#include <limits.h>
#include <linux/mempolicy.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RIO_NODES_MAX 1024

int rio_numa_node(const char *ibdev_path)
{
	char path[PATH_MAX];
	int policy, node;
	FILE *file;

	if (syscall(SYS_get_mempolicy, &policy, NULL, 0UL, NULL, 0UL) ||
	    policy != MPOL_DEFAULT)
		return -1;
	snprintf(path, sizeof(path), "%s/device/numa_node", ibdev_path);
	file = fopen(path, "re");
	if (!file)
		return -1;
	if (fscanf(file, "%9d", &node) != 1)
		node = -1;
	fclose(file);
	return node;
}

void rio_numa_prefer(void *start, size_t len, int node)
{
	unsigned long nodes[RIO_NODES_MAX / LONG_BIT] = {};

	if (node < 0 || node >= RIO_NODES_MAX)
		return;
	nodes[node / LONG_BIT] = 1UL << node % LONG_BIT;
	/* The kernel reads one bit fewer than it is told. */
	syscall(SYS_mbind, start, len, MPOL_PREFERRED, nodes,
		RIO_NODES_MAX + 1UL, 0U);
}
