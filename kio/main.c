// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "kio/ctl/dev.h"
#include "kio/file/inode.h"
#include "kio/rpc/errand.h"

#define CREATE_TRACE_POINTS
#include "kio/trace.h"

struct workqueue_struct *kio_wq;

static int __init kio_module_init(void)
{
	int err;

	err = kio_io_init();
	if (err)
		return err;
	kio_wq = alloc_workqueue("kio", WQ_MEM_RECLAIM | WQ_UNBOUND, 0);
	if (!kio_wq) {
		err = -ENOMEM;
		goto exit_io;
	}
	err = kio_hedge_init();
	if (err)
		goto destroy_wq;
	err = kio_direct_init();
	if (err)
		goto exit_hedge;
	err = kio_super_init();
	if (err)
		goto exit_direct;
	err = kio_dev_init();
	if (err)
		goto exit_super;
	return 0;

exit_super:
	kio_super_exit();
exit_direct:
	kio_direct_exit();
exit_hedge:
	kio_hedge_exit();
destroy_wq:
	destroy_workqueue(kio_wq);
exit_io:
	kio_io_exit();
	return err;
}

/* The slab caches warn if an inode or an I/O is left. */
static void __exit kio_module_exit(void)
{
	kio_dev_exit();
	kio_super_exit();
	kio_direct_exit();
	kio_hedge_exit();
	destroy_workqueue(kio_wq);
	kio_io_exit();
}

module_init(kio_module_init);
module_exit(kio_module_exit);

MODULE_DESCRIPTION("riofs in-kernel I/O client");
MODULE_IMPORT_NS(RIOFS_RIO);
MODULE_LICENSE("GPL");
