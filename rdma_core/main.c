// SPDX-License-Identifier: GPL-2.0
/* What all links and listeners share. */
#include <linux/debugfs.h>

#include "rdma_core/strict.h"

struct workqueue_struct *rcore_wq;
static struct dentry *rcore_debugfs;

int __init rcore_init(void)
{
	rcore_wq = alloc_workqueue("rcore", WQ_MEM_RECLAIM | WQ_UNBOUND, 0);
	if (!rcore_wq)
		return -ENOMEM;

	if (IS_ENABLED(CONFIG_RIOFS_FAULTS) || IS_ENABLED(CONFIG_RIOFS_STRICT))
		rcore_debugfs = debugfs_create_dir(KBUILD_MODNAME, NULL);
	rcore_faults_init(rcore_debugfs);
	if (IS_ENABLED(CONFIG_RIOFS_STRICT))
		rcore_strict_init(rcore_debugfs);
	return 0;
}

void rcore_exit(void)
{
	debugfs_remove(rcore_debugfs);
	destroy_workqueue(rcore_wq);
}
