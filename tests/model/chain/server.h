/* SPDX-License-Identifier: GPL-2.0 */
/* What server.c, mutate.c and sync.c share. */
#ifndef TESTS_MODEL_CHAIN_SERVER_H
#define TESTS_MODEL_CHAIN_SERVER_H

#include "tests/model/chain/history.h"

#define OPS 32

enum op_state {
	OP_READING,
	OP_QUEUED,
	OP_PREPARING,
	OP_PENDING,
	OP_DRAINING, /* from here on, it is a sync at its source */
	OP_MERGING,
	OP_LISTING,
	OP_COPYING,
	OP_FLUSHING,
};

struct op {
	struct message request;
	enum op_state state;
	u32 held; /* a bit for each block */
	u32 waits_for; /* a bit for each op */
	u32 token; /* of the call or timer that it waits for */
	u32 arrived_at;
	bool was_relayed;
	u16 found; /* by a write at the head, in its first block */
	/* A read. */
	u32 nr_unconfirmed;
	u16 floor;
	/* A sync. */
	u32 cursor;
	u64 stamp;
	u32 differing;
};

/* What the journal has on stable storage. */
struct image {
	struct span spans[CHAINS][SPANS];
	struct memory memories[ORIGINS];
};

struct server {
	u32 store;
	u32 incarnation;
	u32 loss_epoch;
	const struct table *table;
	struct lease lease;
	u32 synced[CHAINS]; /* versions */
	u32 faulty[CHAINS];
	u32 disk_status;
	u32 disk_broken_until;
	/* Since it last synced or succeeded; a bit for each chain. */
	u32 restarted;
	u32 crashed;

	struct span spans[CHAINS][SPANS];
	u16 slot_tickets[ORIGINS][SLOTS];
	struct image stable;

	u32 busy_ops;
	struct op ops[OPS];
	struct chain_settled settled[CHAINS];
	struct dedup_client clients[ORIGINS];
};

static inline const struct chain *chain_of(const struct server *server,
					   u32 chain)
{
	return &server->table->chains[chain];
}

static inline u32 position_in(const struct server *server, u32 chain)
{
	return chain_find(chain_of(server, chain), server->store);
}

static inline u32 span_blocks(u32 span)
{
	return ((1U << SPAN_BLOCKS) - 1) << span * SPAN_BLOCKS;
}

/* server.c */
struct op *op_begin(struct server *server, const struct message *request,
		    enum op_state state);
void op_call(struct server *server, struct op *op, u32 store,
	     struct message *request);
void op_sleep(struct server *server, struct op *op, u32 delay);
void op_release(struct server *server, struct op *op);
void op_end(struct server *server, struct op *op, u32 status);
u32 ops_holding(const struct server *server, u32 chain, u32 blocks,
		bool only_pending);
void server_answer(const struct server *server, const struct message *request,
		   u32 status);
void server_recall(const struct server *server, u32 origin,
		   struct memory *memory);
void server_remember(struct server *server, u32 origin,
		     const struct dedup_id *id, u16 ticket);
void server_flush(struct server *server);
void server_journal(struct server *server);

/* mutate.c. Also for a flush, a fence and a copy. */
void mutation_begin(struct server *server, struct op *op);
void mutation_continue(struct server *server, struct op *op);
void mutation_answered(struct server *server, struct op *op, u32 status);
void mutation_change_version(struct server *server, struct op *op);

/* sync.c */
void sync_begin(struct server *server, u32 chain);
void sync_continue(struct server *server, struct op *op);
void sync_answered(struct server *server, struct op *op,
		   const struct message *answer);
void sync_serve(struct server *server, const struct message *request);

#endif
