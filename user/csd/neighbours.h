/* SPDX-License-Identifier: GPL-2.0 */
/* One thread's view of the table, and its links to the other members. */
#ifndef USER_CSD_NEIGHBOURS_H
#define USER_CSD_NEIGHBOURS_H

#include "user/csd/member.h"
#include "user/link/link.h"

/*
 * Each lane is a connection. A relayed mutation takes the one whose number is
 * that of the active members behind its receiver.
 */
#define LANE_BACKGROUND (CHAIN_MEMBERS_MAX - 1)
#define NR_LANES CHAIN_MEMBERS_MAX

/* In place of a chain, for a hop that concerns none. */
#define HOP_NO_CHAIN LAYOUT_CHAINS_MAX

struct neighbour;

struct neighbours {
	struct rio_loop *loop;
	struct csd_member *member;
	struct csd_view *view;
	bool stopping;
	/* Hops, and whatever else has to end while the loop still runs. */
	u32 nr_busy;
	struct list_head hops;
	struct neighbour *by_store[LAYOUT_STORES_MAX];
};

/*
 * A call on another store. A new version of its chain cancels it, unless we serve
 * in that and the other is active.
 */
struct hop {
	struct link_call call; /* but for its @done */
	u32 chain;
	u32 store;
	/* Without an answer, @status is RPC_E_BUSY. */
	void (*done)(struct hop *hop, u32 status);

	/* private: */
	struct neighbours *neighbours;
	struct list_head link;
	u32 lane;
	u32 version; /* of the chain, when it was sent */
};

void neighbours_init(struct neighbours *neighbours, struct rio_loop *loop,
		     struct csd_member *member);

/* Ends every hop and link, as the loop runs on. */
void neighbours_stop(struct neighbours *neighbours);
void neighbours_destroy(struct neighbours *neighbours);

/* The current view. It lasts until the next call, or until the loop goes on. */
const struct csd_view *neighbours_view(struct neighbours *neighbours);

/* Returns false, and calls nothing, if it cannot even try. */
bool hop_send(struct neighbours *neighbours, struct hop *hop, u32 lane);

/* Fills in what names @chain under @version, for a request of our own. */
void hop_encode(const struct neighbours *neighbours, struct rpc_file *request,
		u32 type, u32 chain, u32 version);

#endif
