// SPDX-License-Identifier: GPL-2.0
#include "user/csd/shares.h"

void shares_init(struct shares *shares)
{
	for (u32 i = 0; i < CHAIN_MEMBERS_MAX; i++)
		INIT_LIST_HEAD(&shares->waiters[i]);
}

/* One at a time, so that a busy connection goes to the back of the line. */
static void wake_next(struct shares *shares, u32 distance)
{
	struct share_waiter *waiter;

	waiter = list_first_entry_or_null(&shares->waiters[distance],
					  struct share_waiter, link);
	if (!waiter || waiter->has_turn ||
	    shares->bytes[distance] >= SHARE_BYTES)
		return;
	waiter->has_turn = true;
	waiter->wake(waiter);
}

bool shares_admit(struct shares *shares, u32 distance,
		  struct share_waiter *waiter)
{
	struct list_head *line = &shares->waiters[distance];

	if (!distance || (line->next == &waiter->link && waiter->has_turn))
		return true;
	if (list_empty(line) && shares->bytes[distance] < SHARE_BYTES)
		return true;
	shares_end_turn(shares, waiter);
	list_add_tail(&waiter->link, line);
	return false;
}

void shares_end_turn(struct shares *shares, struct share_waiter *waiter)
{
	if (list_empty(&waiter->link))
		return;
	list_del_init(&waiter->link);
	waiter->has_turn = false;
	for (u32 i = 1; i < CHAIN_MEMBERS_MAX; i++)
		wake_next(shares, i);
}

bool shares_is_first(const struct shares *shares,
		     const struct share_waiter *waiter)
{
	for (u32 i = 1; i < CHAIN_MEMBERS_MAX; i++)
		if (shares->waiters[i].next == &waiter->link)
			return true;
	return false;
}

void share_set(struct shares *shares, struct share *share, u32 distance,
	       u32 bytes)
{
	struct share old = *share;

	*share = (struct share){ distance, bytes };
	shares->bytes[old.distance] -= old.bytes;
	shares->bytes[distance] += bytes;
	if (old.bytes)
		wake_next(shares, old.distance);
}
