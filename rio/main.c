// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "rio/local/local.h"

#define CREATE_TRACE_POINTS
#include "rio/trace.h"

struct workqueue_struct *rio_wq;
atomic_t rio_live_objects;

static int __init rio_module_init(void)
{
	int err = rcore_init();

	if (err)
		return err;
	rio_wq = alloc_workqueue("rio", WQ_MEM_RECLAIM | WQ_UNBOUND, 0);
	if (!rio_wq) {
		err = -ENOMEM;
		goto exit_core;
	}
	err = rio_local_dev_init();
	if (err)
		goto destroy_wq;
	return 0;

destroy_wq:
	destroy_workqueue(rio_wq);
exit_core:
	rcore_exit();
	return err;
}

static void __exit rio_module_exit(void)
{
	rio_local_dev_exit();
	destroy_workqueue(rio_wq);
	rcore_exit();
	WARN(atomic_read(&rio_live_objects),
	     "rio: %d channels, links, listeners or copies were never freed\n",
	     atomic_read(&rio_live_objects));
}

module_init(rio_module_init);
module_exit(rio_module_exit);

MODULE_DESCRIPTION("riofs message transport over RDMA");
MODULE_LICENSE("GPL");
