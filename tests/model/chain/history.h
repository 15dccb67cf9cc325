/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The judge of what clients see. The order of the tickets must be a
 * linearization of each block. A request counts from its arrival at a server to
 * its answer there, which no client can see more closely.
 */
#ifndef TESTS_MODEL_CHAIN_HISTORY_H
#define TESTS_MODEL_CHAIN_HISTORY_H

#include "tests/model/chain/world.h"

#define WRITES_MAX 512

void history_reset(void);

/* A client's side. history_write() returns 0 when there have been enough. */
u16 history_write(u32 client);
void history_give_up(u16 write);
void history_refused(u32 node, u16 write);
void history_fsynced(u32 node, u16 ticket);

/* A server's side. */
u16 history_admit(u32 store, u32 chain, const struct io *io, u16 found);
void history_commit(u32 store, u16 ticket, const struct span *before,
		    bool is_serving);
void history_acknowledge(u32 store, u16 write, u16 ticket);
void history_flushed(u32 chain, u32 arrived_at);
void history_fenced(u32 chain, u32 client);

/* No read that arrives now may return less. */
u16 history_floor(u32 chain, u32 block);
void history_read(u32 store, u32 chain, u32 block, u16 ticket, u16 floor,
		  u32 arrived_at);

/* The two exceptions: a store that has restarted becomes a chain's only copy. */
void history_forget(u32 store, u16 ticket);
void history_succeed(u32 store, u32 chain, bool has_crashed);

void history_check_table(const struct table *old, const struct table *new);
void history_check_rest(u32 chain);

#endif
