/* SPDX-License-Identifier: GPL-2.0 */
/*
 * When a read is slow enough to be sent to a second replica, and how many may be.
 *
 * The usual latency is a running median: each read moves it a step up or down,
 * however far off it is. So a slow replica cannot make its own delay the norm.
 */
#ifndef PROTO_KIO_HEDGE_H
#define PROTO_KIO_HEDGE_H

#include "proto/rpc/wire.h"

/* A class for each power of two, from one block to RPC_IO_MAX. */
#define HEDGE_CLASSES 9U

/* A read is late after so many times the usual, and never before the least. */
#define HEDGE_FACTOR 8U
#define HEDGE_DELAY_MIN_US 20000U
#define HEDGE_USUAL_MAX_US 60000000U

/* A hedge is earned by so many reads, and only so many can be saved up. */
#define HEDGE_PRICE 20U
#define HEDGE_BURST 16U

/* All zeros at first. */
struct hedge_policy {
	u32 usual_us[HEDGE_CLASSES]; /* 0 until the first read */
	u32 debt; /* in reads */
};

static inline u32 hedge_class(u32 len)
{
	u32 order = 0;

	while (order < HEDGE_CLASSES - 1 && len > RPC_BLOCK_SIZE << order)
		order++;
	return order;
}

/* Notes a read, and returns how long the next of its class may take. */
static inline u32 hedge_note_read(struct hedge_policy *policy, u32 order,
				  u64 took_us)
{
	u32 took = max_t(u64, min_t(u64, took_us, HEDGE_USUAL_MAX_US), 1);
	u32 usual = policy->usual_us[order] ?: took;
	u32 step = usual / 8 + 1;

	if (took > usual)
		usual += min_t(u32, step, took - usual);
	else
		usual -= min_t(u32, step, usual - took);
	policy->usual_us[order] = usual;
	if (policy->debt)
		policy->debt--;
	return max_t(u32, usual * HEDGE_FACTOR, HEDGE_DELAY_MIN_US);
}

/* Pays for one hedge, if the budget allows. */
static inline bool hedge_afford(struct hedge_policy *policy)
{
	if (policy->debt > (HEDGE_BURST - 1) * HEDGE_PRICE)
		return false;
	policy->debt += HEDGE_PRICE;
	return true;
}

#endif
