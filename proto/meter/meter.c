// SPDX-License-Identifier: GPL-2.0
#include "proto/meter/meter.h"

#include "proto/rpc/wire.h"

#define METER_DECADES 8
#define METER_STEPS 6

/* In nanoseconds: the first decade's bounds, and each decade's factor. */
static const u32 meter_steps[METER_STEPS] = {
	1000, 1500, 2000, 3000, 5000, 7000,
};

static const u32 meter_decades[METER_DECADES] = {
	1, 10, 100, 1000, 10000, 100000, 1000000, 10000000,
};

static_assert(METER_DECADES * METER_STEPS - METER_BOUNDS == 0);

enum kio_meter_op meter_op_of(u32 rpc_type)
{
	switch (rpc_type) {
	case RPC_READ:
		return KIO_METER_READ;
	case RPC_WRITE:
		return KIO_METER_WRITE;
	case RPC_FLUSH:
		return KIO_METER_FLUSH;
	default:
		return KIO_METER_OTHER;
	}
}

const char *meter_op_name(enum kio_meter_op op)
{
	static const char *const names[KIO_METER_OPS] = {
		[KIO_METER_READ] = "read",
		[KIO_METER_WRITE] = "write",
		[KIO_METER_FLUSH] = "flush",
		[KIO_METER_OTHER] = "other",
	};

	return names[op];
}

u64 meter_bound_ns(u32 bucket)
{
	return (u64)meter_decades[bucket / METER_STEPS] *
	       meter_steps[bucket % METER_STEPS];
}

static u32 meter_bucket(u64 ns)
{
	u32 low = 0, high = METER_BOUNDS;

	while (low < high) {
		u32 middle = (low + high) / 2;

		if (ns > meter_bound_ns(middle))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void meter_note(struct kio_meter *meter, u64 ns, u32 bytes)
{
	meter->bytes += bytes;
	meter->total_ns += ns;
	meter->buckets[meter_bucket(ns)]++;
}

void meter_add(struct kio_meter *sum, const struct kio_meter *meter)
{
	sum->bytes += meter->bytes;
	sum->total_ns += meter->total_ns;
	for (u32 i = 0; i < KIO_METER_BUCKETS; i++)
		sum->buckets[i] += meter->buckets[i];
}

u64 meter_count(const struct kio_meter *meter)
{
	u64 count = 0;

	for (u32 i = 0; i < KIO_METER_BUCKETS; i++)
		count += meter->buckets[i];
	return count;
}

#ifndef __KERNEL__
void meter_subtract(struct kio_meter *meter, const struct kio_meter *before)
{
	meter->bytes -= min_t(u64, meter->bytes, before->bytes);
	meter->total_ns -= min_t(u64, meter->total_ns, before->total_ns);
	for (u32 i = 0; i < KIO_METER_BUCKETS; i++)
		meter->buckets[i] -= min_t(u64, meter->buckets[i],
					   before->buckets[i]);
}

/* A bucket's requests are taken to be spread evenly over it. */
u64 meter_quantile_ns(const struct kio_meter *meter, double share)
{
	u64 count = meter_count(meter), below = 0, start = 0;
	double rank = share * count;

	if (!count)
		return 0;
	for (u32 i = 0; i < METER_BOUNDS; i++) {
		u64 here = meter->buckets[i], end = meter_bound_ns(i);

		if (here && below + here >= rank)
			return start + (end - start) * (rank - below) / here;
		below += here;
		start = end;
	}
	return start;
}
#endif
