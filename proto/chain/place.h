/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where copies should be: on different hosts, and equally many on each store.
 * It only starts and undoes moves; rules_review() carries them through. The same
 * input gives the same result, in time about linear in the table.
 */
#ifndef PROTO_CHAIN_PLACE_H
#define PROTO_CHAIN_PLACE_H

#include "proto/chain/chain.h"

/* No move starts from or to a store that is copying this many chains. */
#define PLACE_MOVES_MAX 16U

enum place_role {
	PLACE_LOST, /* or free: its copies are made anew */
	PLACE_IN_USE,
	PLACE_DRAINING,
};

struct place_store {
	u16 host; /* below the number of stores; equal for those of one host */
	u8 role;
	bool up; /* it answers, and may join chains */
	bool full;

	/* private: */
	bool names_host;
	u16 target;
	u32 load;
	u32 moves;
};

struct place {
	u32 replicas;
	u32 nr_stores;
	u32 nr_chains;
	struct place_store *stores;
	struct chain *chains;
};

/* A multiple of @nr_stores, and no more than @most. */
u32 place_default_chains(u32 nr_stores, u32 most);

/*
 * Fills the chains of a new cluster, which has no fewer stores than replicas.
 * Only their hosts count. The head of chain c is store c % nr_stores.
 */
void place_first(const struct place *place);

/*
 * Undoes the moves that cannot end, and starts new ones: to replace lost copies,
 * else to drain, else to balance. Returns how many chains it has changed.
 */
u32 place_next(const struct place *place);

#endif
