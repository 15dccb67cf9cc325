/* SPDX-License-Identifier: GPL-2.0 */
/* Memory near a device. It is only a preference, so nothing here fails. */
#ifndef USER_RIO_NUMA_H
#define USER_RIO_NUMA_H

#include <stddef.h>

/*
 * The node of the RDMA device with this directory in sysfs. Negative if that is
 * unknown, or the process was given a memory policy, as by numactl.
 */
int rio_numa_node(const char *ibdev_path);

/* The range's untouched pages will come from @node while that has some. */
void rio_numa_prefer(void *start, size_t len, int node);

#endif
