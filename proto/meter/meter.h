/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Meters: the bytes of some requests, and a histogram of their latency. One starts
 * as zeros, and its owner serialises the calls. <uapi/kio.h> has the structure.
 *
 * The buckets end at 1, 1.5, 2, 3, 5 and 7 in each decade from 1 us to 70 s, and
 * the last takes the rest. Their bounds are in the names of metrics, so they stay.
 */
#ifndef PROTO_METER_METER_H
#define PROTO_METER_METER_H

#include <uapi/kio.h>

#include "proto/base.h"

#define METER_BOUNDS (KIO_METER_BUCKETS - 1)

enum kio_meter_op meter_op_of(u32 rpc_type);
const char *meter_op_name(enum kio_meter_op op);

/* The longest time that @bucket takes. It is below METER_BOUNDS. */
u64 meter_bound_ns(u32 bucket);

void meter_note(struct kio_meter *meter, u64 ns, u32 bytes);
void meter_add(struct kio_meter *sum, const struct kio_meter *meter);
u64 meter_count(const struct kio_meter *meter);

#ifndef __KERNEL__
/* Leaves what was noted since @before. What has gone back gives 0. */
void meter_subtract(struct kio_meter *meter, const struct kio_meter *before);

/*
 * The time within which @share, from 0 to 1, of the requests ended; or 0 if there
 * were none. It is in the right bucket, and never beyond the last bound.
 */
u64 meter_quantile_ns(const struct kio_meter *meter, double share);
#endif

#endif
