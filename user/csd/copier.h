/* SPDX-License-Identifier: GPL-2.0 */
/* Copies items of a chain to its syncing member, a few at a time, at a rate. */
#ifndef USER_CSD_COPIER_H
#define USER_CSD_COPIER_H

#include "user/csd/neighbours.h"

#define COPIES_MAX 4

struct copy {
	struct copier *copier;
	bool is_busy;
	u64 sequence;
	u32 store;
	struct rio_buf buf;
	struct store_op op;
	struct hop hop;
	union {
		struct rpc_file file;
		struct rpc_copy copy;
	} request;
	struct rpc_response response;
};

/* The owner sets the first three, and zeroes the rest. */
struct copier {
	struct neighbours *neighbours;
	struct store_queue *queue;
	void (*copied)(struct copier *copier, u32 status);

	u32 nr_busy;
	/* Rises with each failure. Once the target has it, no such copy can land. */
	u32 epoch;
	u64 next_ns; /* when the rate allows the next */
	struct copy copies[COPIES_MAX];
};

/* How long the rate makes the next copy wait. */
u32 copier_delay_ms(const struct copier *copier);

/* With fewer than COPIES_MAX busy. It ends in @copier->copied, from the loop. */
void copier_start(struct copier *copier, u32 chain, u32 version, u32 store,
		  u64 inode, u64 item);

#endif
