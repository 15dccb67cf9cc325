/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Calls that a read gives rise to and does not wait for: hedges and requests for
 * repair. They touch neither its file nor its pages, so they may outlive it.
 * Without memory, or with too many under way, they are left out.
 */
#ifndef KIO_RPC_ERRAND_H
#define KIO_RPC_ERRAND_H

#include "kio/rpc/io.h"

struct kio_errand {
	struct kio_cluster *cluster;
	struct kio_call call;
	struct rpc_read request;
};

/* errand.c. One of @size bytes, with the request, target and deadline of @io. */
struct kio_errand *kio_errand_create(const struct kio_io *io, size_t size);
void kio_errand_free(struct kio_errand *errand);
/* Abandons them all, and waits until the transport has let go. */
void kio_errands_stop(struct kio_cluster *cluster);

/* Tells the server that has just answered @io that its copy is bad. */
void kio_repair_ask(const struct kio_io *io);

/* hedge.c */
int kio_hedge_init(void);
void kio_hedge_exit(void);

/* Before the call of a read is submitted, and when it is done. */
void kio_hedge_plan(struct kio_io *io);
void kio_hedge_note_latency(struct kio_io *io);

/* For a call whose peer is locked. When the hedge won, or 0. */
void kio_hedge_start(struct kio_call *call);
unsigned long kio_hedge_won_at(const struct kio_hedge *hedge);

/* Once the read's own call is done. Delivering needs a hedge that has won. */
void kio_hedge_deliver(struct kio_io *io);
void kio_hedge_drop(struct kio_io *io);

#endif
