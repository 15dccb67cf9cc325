/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The rings of a local link: one for each direction, in memory that the peer can
 * change at any moment. So each side keeps its own positions to itself, reads a
 * shared word once, and copies a record out before it looks at it.
 *
 * One context at a time may send, and one may receive. All is in host order.
 */
#ifndef PROTO_RIO_RING_H
#define PROTO_RIO_RING_H

#include "proto/rio/terms.h"

#define RIO_RING_SIZE (128U << 10)
#define RIO_RING_ALIGN 64U
#define RIO_RING_FRAME_MAX 16384U

enum rio_record_kind {
	RIO_RECORD_NONE, /* never in a ring */
	RIO_RECORD_FRAME,
	RIO_RECORD_FETCH, /* a key: put what it lends into the pipe */
	RIO_RECORD_SKIP, /* the next one is at the ring's start */
};

struct rio_record {
	u32 kind;
	u32 len; /* of what follows */
};

/* Each word has a cache line, and names its writer. Positions only ever grow. */
struct rio_shared_ring {
	u32 tail __aligned(RIO_RING_ALIGN); /* the sender */
	u32 head __aligned(RIO_RING_ALIGN); /* the receiver */
	/* These two ask for the bell. Whoever rings it, for either, clears the first. */
	u32 awaits_records __aligned(RIO_RING_ALIGN);
	u32 awaits_room __aligned(RIO_RING_ALIGN);
	/* The sender, before it reuses what it has put into its pipe. */
	u32 closed;
	u8 records[RIO_RING_SIZE] __aligned(RIO_RING_ALIGN);
};

/* It starts as zeros. */
struct rio_shared {
	struct rio_shared_ring to_listener;
	struct rio_shared_ring to_connector;
};

struct rio_rings {
	struct rio_shared_ring *out;
	struct rio_shared_ring *in;
	u32 tail;
	u32 published;
	u32 room; /* behind @tail, when we last looked */
	u32 head;
	u32 released;
};

/* What a side offers over a local link, where no key is worth avoiding. */
static inline struct rio_terms rio_terms_local(struct rio_terms own)
{
	own.features &= ~(RIO_FEATURE_MEDIUM | RIO_FEATURE_INVALIDATE);
	own.frame_size = min_t(u32, own.frame_size, RIO_RING_FRAME_MAX);
	return own;
}

void rio_rings_init(struct rio_rings *rings, struct rio_shared *shared,
		    bool connector);

/*
 * Room for a record of up to @len bytes, at most RIO_RING_FRAME_MAX. With NULL,
 * the peer rings once it has made some.
 */
void *rio_ring_reserve(struct rio_rings *rings, u32 len);
void rio_ring_commit(struct rio_rings *rings, enum rio_record_kind kind,
		     u32 len);
/* Shows the peer what was committed. True if its bell must be rung. */
bool rio_ring_publish(struct rio_rings *rings);

/*
 * Copies the next record to @buf, which has @size bytes. Returns false if the ring
 * is corrupt, and gives RIO_RECORD_NONE if it is empty.
 */
bool rio_ring_take(struct rio_rings *rings, void *buf, u32 size,
		   struct rio_record *record);
/* Gives the room of what was taken back. True if the bell must be rung. */
bool rio_ring_release(struct rio_rings *rings);

static inline bool rio_ring_has_records(const struct rio_rings *rings)
{
	return READ_ONCE(rings->in->tail) != READ_ONCE(rings->head);
}

/* After asking for the bell, look once more before sleeping. */
void rio_ring_ask_for_bell(struct rio_rings *rings, bool wanted);

#endif
