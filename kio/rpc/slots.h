/* SPDX-License-Identifier: GPL-2.0 */
/* The slots and sequences that name a mount's mutations, on all servers. */
#ifndef KIO_RPC_SLOTS_H
#define KIO_RPC_SLOTS_H

#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "proto/rpc/wire.h"

struct kio_io;
struct kio_server;

/* What is charged to one server, as the head of chains. Under the slots' lock. */
struct kio_share {
	u32 held;
	unsigned long served_at; /* when one of them last succeeded, or 0 */
	struct list_head waiters; /* I/Os, oldest first */
	struct list_head node; /* while it has any */
};

struct kio_slots {
	spinlock_t lock; /* bottom halves off; no other is taken within it */
	struct list_head waiting; /* shares, in their turn */
	struct delayed_work work;
	u32 first_free;
	u32 nr_free;
	u16 free[RPC_SLOTS]; /* a ring */
	u64 sequences[RPC_SLOTS];
};

void kio_slots_init(struct kio_slots *slots);
void kio_slots_destroy(struct kio_slots *slots);
void kio_share_init(struct kio_share *share);

/*
 * Names the write @io. If that returns false, @io is no longer the caller's:
 * it goes on in kio_io_dispatch(), or ends through its call's ->done.
 */
bool kio_slot_take(struct kio_io *io, struct kio_server *head);

/* No lock held. Does nothing without a slot, and may dispatch other I/Os. */
void kio_slot_put(struct kio_io *io, bool succeeded);

/* The heads of chains may have changed. */
void kio_slots_hurry(struct kio_slots *slots);

#endif
