/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Fault points, for tests. Without CONFIG_RIOFS_FAULTS they compile to nothing.
 *
 * Each is a directory in debugfs, rio/faults/NAME. The point lets "skip" passes
 * go by, then fires "times" times (-1: for ever), and counts that in "fired".
 * A point that delays something does so for "ms", or until that is set to 0.
 */
#ifndef RDMA_CORE_FAULT_H
#define RDMA_CORE_FAULT_H

#include <linux/err.h>
#include <linux/types.h>

struct dentry;

enum rcore_fault_point {
	RCORE_FAULT_HOLD_READ, /* the completion of an RDMA READ is late */
	RCORE_FAULT_HOLD_SEND, /* that of a SEND */
	RCORE_FAULT_POST, /* the send queue refuses a chain */
	RCORE_FAULT_RECV, /* the receive queue refuses a buffer */
	RCORE_FAULT_REG, /* pages cannot be registered for the peer */
	RCORE_FAULT_SHORT_REG, /* a registration takes half of its pages */
	RCORE_FAULT_MAP, /* pages cannot be mapped for an RDMA READ */
	RCORE_FAULT_ALLOC,
	RCORE_NR_FAULTS
};

#ifdef CONFIG_RIOFS_FAULTS
/* Passes the point, in any context; true if it fires. */
bool rcore_fault(enum rcore_fault_point point);
bool rcore_fault_armed(enum rcore_fault_point point);
u32 rcore_fault_ms(enum rcore_fault_point point);
void rcore_faults_init(struct dentry *debugfs);
#else
static inline bool rcore_fault(enum rcore_fault_point point)
{
	return false;
}

static inline bool rcore_fault_armed(enum rcore_fault_point point)
{
	return false;
}

static inline void rcore_faults_init(struct dentry *debugfs)
{
}
#endif

/* An allocation behind RCORE_FAULT_ALLOC, by the way that it reports failure. */
#define rcore_or_null(call) (rcore_fault(RCORE_FAULT_ALLOC) ? NULL : (call))
#define rcore_or_errno(call) (rcore_fault(RCORE_FAULT_ALLOC) ? -ENOMEM : (call))
#define rcore_or_err_ptr(call) \
	(rcore_fault(RCORE_FAULT_ALLOC) ? ERR_PTR(-ENOMEM) : (call))

#endif
