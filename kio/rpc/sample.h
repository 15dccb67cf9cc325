/* SPDX-License-Identifier: GPL-2.0 */
/* Measuring calls by server and path, for KIO_IOC_SAMPLE. */
#ifndef KIO_RPC_SAMPLE_H
#define KIO_RPC_SAMPLE_H

#include <linux/sched/clock.h>

#include "kio/rpc/peer.h"

/* One peer's use of one path, over all its channels. Under peer->lock. */
struct kio_tally {
	struct rio_route route; /* at the last connect */
	struct kio_meter meters[KIO_METER_OPS];
};

/* The scheduler's clock reads no device, even where the system's has to. */
static inline void kio_sample_begin(struct kio_call *call)
{
	call->submitted_ns = local_clock();
}

/* Locked: @call is over. */
void kio_sample_end(const struct kio_call *call);

/*
 * In the peer's worker, before a connect with @attr; drops the lock to sleep.
 * Without memory, some calls go unmeasured.
 */
void kio_sample_prepare(struct kio_peer *peer,
			const struct rio_chan_attr *attr);

/*
 * Fills at most @room samples. Returns how many there are, or a negative errno.
 * It waits for no I/O.
 */
int kio_cluster_sample(struct kio_cluster *cluster,
		       struct kio_sample __user *to, u32 room);
void kio_cluster_reset_meters(struct kio_cluster *cluster);

#endif
