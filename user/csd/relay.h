/* SPDX-License-Identifier: GPL-2.0 */
/* Passing a mutation on to the next active member of its chain. */
#ifndef USER_CSD_RELAY_H
#define USER_CSD_RELAY_H

#include "user/csd/neighbours.h"
#include "user/csd/shares.h"

struct relay {
	/* The caller sets these. */
	struct neighbours *neighbours;
	struct shares *shares;
	struct share share;
	struct store_op *op;
	struct rio_buf *buf; /* that has a write's data, unless that is small */
	void (*done)(struct relay *relay, u32 status); /* if it is unordered */
	u32 distance; /* from the end of its chain */
	void (*moved_up)(struct relay *relay); /* that has grown */

	/* private: */
	struct hop hop;
	struct rio_timer pause;
	u32 version; /* of the last try, or 0 */
	u32 nr_failures;
	struct rpc_response response;

	/* The request as it came, but for its data. The caller's to fill, too. */
	union {
		struct rpc_file file;
		struct rpc_write write;
		struct rpc_punch punch;
		struct rpc_atomic atomic;
		u8 bytes[sizeof(struct rpc_write) +
			 RPC_PIECES_MAX * sizeof(__le32)];
	} wire;
};

/* For a pending mutation. It ends in store_resume(), now or later. */
void relay_ordered(struct relay *relay);

/*
 * For the rest, under the view that admitted them. It tries once, since the
 * client can repeat those. Returns false if @done will not be called.
 */
bool relay_unordered(struct relay *relay);

#endif
