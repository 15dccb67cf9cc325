/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A write keeps its buffer until the members behind this one have answered, and
 * those need buffers too. So each distance from the end of a chain has a share of
 * a thread's pool, and the last member always finds room.
 */
#ifndef USER_CSD_SHARES_H
#define USER_CSD_SHARES_H

#include "proto/chain/chain.h"

#define SHARE_BYTES (10U << 20)

struct share_waiter {
	struct list_head link; /* starts empty */
	bool has_turn;
	void (*wake)(struct share_waiter *waiter);
};

struct shares {
	u32 bytes[CHAIN_MEMBERS_MAX];
	struct list_head waiters[CHAIN_MEMBERS_MAX];
};

/* What one write has. Starts zeroed. */
struct share {
	u32 distance;
	u32 bytes;
};

void shares_init(struct shares *shares);

/*
 * Whether a write may come in now. If not, @waiter is woken in its turn, and
 * whatever it does then, it has to call shares_end_turn().
 */
bool shares_admit(struct shares *shares, u32 distance,
		  struct share_waiter *waiter);
void shares_end_turn(struct shares *shares, struct share_waiter *waiter);

bool shares_is_first(const struct shares *shares,
		     const struct share_waiter *waiter);

/* Also when its chain has changed, and with no bytes at the end. */
void share_set(struct shares *shares, struct share *share, u32 distance,
	       u32 bytes);

#endif
