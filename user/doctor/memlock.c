// SPDX-License-Identifier: GPL-2.0
/* The memory that this process may lock for RDMA. */
#include <sys/resource.h>

#include "user/doctor/exam.h"
#include "user/rio/device.h"

void examine_memlock(struct exam *exam)
{
	struct rio_config transport = RIO_CONFIG_DEFAULT;
	struct rlimit limit;
	struct error why;

	/* As for a mount, it matters only on a host with a device. */
	transport.local = true;
	if (rio_host_check(&transport, &why))
		exam_fail(exam, "memlock", "this process", "%s", why.text);
	else if (!rio_host_has_device())
		return;
	else if (rio_memlock_nr_loops(&transport) == UINT32_MAX ||
		 getrlimit(RLIMIT_MEMLOCK, &limit))
		exam_ok(exam, "memlock", "this process",
			"may lock any amount of memory");
	else
		exam_ok(exam, "memlock", "this process",
			"may lock %llu MiB, which is enough for a mount or for %u of a server's threads",
			(u64)limit.rlim_max >> 20,
			rio_memlock_nr_loops(&transport));
}
