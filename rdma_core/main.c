// SPDX-License-Identifier: GPL-2.0
/* What all links and listeners share. */
#include "rdma_core/link.h"

struct workqueue_struct *rcore_wq;

int __init rcore_init(void)
{
	rcore_wq = alloc_workqueue("rcore", WQ_MEM_RECLAIM | WQ_UNBOUND, 0);
	if (!rcore_wq)
		return -ENOMEM;
	rcore_faults_init();
	return 0;
}

void rcore_exit(void)
{
	rcore_faults_exit();
	destroy_workqueue(rcore_wq);
}
