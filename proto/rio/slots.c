// SPDX-License-Identifier: GPL-2.0
#include "proto/rio/slots.h"

/* Until a turn has been timed. */
#define RIO_FIRST_TURN_US 1000U
#define RIO_TURN_SMOOTHING 8U

static u32 rio_next_generation(u32 generation)
{
	return generation + 1 + (generation + 1 == RIO_GENERATION_NONE);
}

void rio_slots_init(struct rio_slots *table, u32 nr_slots, u32 random)
{
	/* An odd step, so that no two slots start alike. */
	const u32 step = 0x9e3779b1U;

	memset(table, 0, sizeof(*table));
	table->nr_slots = nr_slots;
	table->mean_turn_us = RIO_FIRST_TURN_US;
	INIT_LIST_HEAD(&table->holders);
	INIT_LIST_HEAD(&table->waiters);
	for (u32 i = 0; i < nr_slots; i++)
		table->generation[i] = rio_next_generation(random + i * step);
}

static bool rio_slot_is_free(const struct rio_slots *table, u32 slot)
{
	return slot < table->nr_slots &&
	       !(table->used[slot / 32] & 1U << slot % 32);
}

/* Needs one to be free. */
static u32 rio_first_free_slot(const struct rio_slots *table)
{
	u32 word = 0;

	while (!~table->used[word])
		word++;
	return word * 32 + __builtin_ctz(~table->used[word]);
}

static void rio_slots_take(struct rio_slots *table, struct rio_claim *claim)
{
	if (!rio_slot_is_free(table, claim->slot))
		claim->slot = rio_first_free_slot(table);
	table->used[claim->slot / 32] |= 1U << claim->slot % 32;
	table->nr_holders++;
	claim->generation = table->generation[claim->slot];
	claim->state = RIO_CLAIM_HOLDING;
	list_add_tail(&claim->link, &table->holders);
}

bool rio_slots_acquire(struct rio_slots *table, struct rio_claim *claim)
{
	if (claim->state != RIO_CLAIM_IDLE)
		return claim->state == RIO_CLAIM_HOLDING;
	if (table->nr_holders < table->nr_slots) {
		rio_slots_take(table, claim);
		return true;
	}
	claim->state = RIO_CLAIM_WAITING;
	list_add_tail(&claim->link, &table->waiters);
	return false;
}

struct rio_claim *rio_slots_release(struct rio_slots *table,
				    struct rio_claim *claim)
{
	bool held = claim->state == RIO_CLAIM_HOLDING;
	struct rio_claim *next;

	if (claim->state != RIO_CLAIM_IDLE)
		list_del_init(&claim->link);
	claim->state = RIO_CLAIM_IDLE;
	if (!held)
		return NULL;

	table->generation[claim->slot] = rio_next_generation(claim->generation);
	table->used[claim->slot / 32] &= ~(1U << claim->slot % 32);
	table->nr_holders--;

	next = list_first_entry_or_null(&table->waiters, struct rio_claim,
					link);
	if (next) {
		list_del_init(&next->link);
		rio_slots_take(table, next);
	}
	return next;
}

void rio_slots_note_turn(struct rio_slots *table, u64 us)
{
	table->mean_turn_us -= table->mean_turn_us / RIO_TURN_SMOOTHING;
	table->mean_turn_us += (u32)min_t(u64, us, RIO_WAIT_MAX_US) /
			       RIO_TURN_SMOOTHING;
}

u32 rio_slots_wait_us(const struct rio_slots *table,
		      const struct rio_claim *claim)
{
	u32 per_place = max_t(u32, table->mean_turn_us / table->nr_slots, 1);
	const struct rio_claim *waiter;
	u32 us = per_place;

	list_for_each_entry(waiter, &table->waiters, link) {
		if (waiter == claim || us >= RIO_WAIT_MAX_US)
			break;
		us += per_place;
	}
	return min_t(u32, us, RIO_WAIT_MAX_US);
}
