// SPDX-License-Identifier: GPL-2.0
/*
 * The fault points' counters. <linux/fault-inject.h> is not used because
 * distributions compile it out, and it counts no hits.
 */
#include <linux/atomic.h>
#include <linux/debugfs.h>

#include "rdma_core/fault.h"

struct rcore_fault {
	const char *name;
	atomic_t times;
	atomic_t skip;
	atomic_t ms;
	atomic_t fired;
};

static struct rcore_fault rcore_faults[RCORE_NR_FAULTS] = {
	[RCORE_FAULT_HOLD_READ] = { "hold_read" },
	[RCORE_FAULT_HOLD_SEND] = { "hold_send" },
	[RCORE_FAULT_POST] = { "fail_post" },
	[RCORE_FAULT_RECV] = { "fail_recv" },
	[RCORE_FAULT_REG] = { "fail_reg" },
	[RCORE_FAULT_SHORT_REG] = { "short_reg" },
	[RCORE_FAULT_MAP] = { "fail_map" },
	[RCORE_FAULT_ALLOC] = { "fail_alloc" },
};

bool rcore_fault_armed(enum rcore_fault_point point)
{
	return atomic_read(&rcore_faults[point].times);
}

bool rcore_fault(enum rcore_fault_point point)
{
	struct rcore_fault *fault = &rcore_faults[point];
	int times = atomic_read(&fault->times);

	if (!times || atomic_dec_if_positive(&fault->skip) >= 0)
		return false;
	if (times > 0 && atomic_dec_if_positive(&fault->times) < 0)
		return false;
	atomic_inc(&fault->fired);
	return true;
}

u32 rcore_fault_ms(enum rcore_fault_point point)
{
	return atomic_read(&rcore_faults[point].ms);
}

void rcore_faults_init(struct dentry *debugfs)
{
	struct dentry *faults = debugfs_create_dir("faults", debugfs);

	for (int i = 0; i < RCORE_NR_FAULTS; i++) {
		struct rcore_fault *fault = &rcore_faults[i];
		struct dentry *dir = debugfs_create_dir(fault->name, faults);

		debugfs_create_atomic_t("times", 0600, dir, &fault->times);
		debugfs_create_atomic_t("skip", 0600, dir, &fault->skip);
		debugfs_create_atomic_t("ms", 0600, dir, &fault->ms);
		debugfs_create_atomic_t("fired", 0600, dir, &fault->fired);
	}
}
