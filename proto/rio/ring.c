// SPDX-License-Identifier: GPL-2.0
#include "proto/rio/ring.h"

static_assert(RIO_RING_SIZE >= 4 * RIO_RING_FRAME_MAX);

static u32 rio_record_size(u32 len)
{
	return (sizeof(struct rio_record) + len + RIO_RING_ALIGN - 1) &
	       ~(RIO_RING_ALIGN - 1);
}

static u32 rio_ring_to_end(u32 position)
{
	return RIO_RING_SIZE - position % RIO_RING_SIZE;
}

static struct rio_record *rio_record_at(struct rio_shared_ring *ring,
					u32 position)
{
	return (struct rio_record *)&ring->records[position % RIO_RING_SIZE];
}

void rio_rings_init(struct rio_rings *rings, struct rio_shared *shared,
		    bool connector)
{
	*rings = (struct rio_rings){
		.out = connector ? &shared->to_listener : &shared->to_connector,
		.in = connector ? &shared->to_connector : &shared->to_listener,
		.room = RIO_RING_SIZE,
	};
}

/* A head that makes no sense leaves no room, and the deadlines do the rest. */
static bool rio_ring_has_room(struct rio_rings *rings, u32 size)
{
	/* Pairs with rio_ring_release(): the peer has finished its copies. */
	u32 used = rings->tail - smp_load_acquire(&rings->out->head);

	rings->room = RIO_RING_SIZE - min_t(u32, used, RIO_RING_SIZE);
	return rings->room >= size;
}

static void rio_ring_put(struct rio_rings *rings, enum rio_record_kind kind,
			 u32 len, u32 size)
{
	struct rio_record *record = rio_record_at(rings->out, rings->tail);

	WRITE_ONCE(record->kind, kind);
	WRITE_ONCE(record->len, len);
	rings->tail += size;
	rings->room -= size;
}

void *rio_ring_reserve(struct rio_rings *rings, u32 len)
{
	u32 to_end = rio_ring_to_end(rings->tail);
	u32 size = rio_record_size(len);
	u32 skip = to_end < size ? to_end : 0;

	if (rings->room < skip + size &&
	    !rio_ring_has_room(rings, skip + size)) {
		WRITE_ONCE(rings->out->awaits_room, 1);
		/* Pairs with rio_ring_rouse(). */
		smp_mb();
		if (!rio_ring_has_room(rings, skip + size))
			return NULL;
	}
	if (skip)
		rio_ring_put(rings, RIO_RECORD_SKIP, 0, skip);
	return rio_record_at(rings->out, rings->tail) + 1;
}

void rio_ring_commit(struct rio_rings *rings, enum rio_record_kind kind,
		     u32 len)
{
	rio_ring_put(rings, kind, len, rio_record_size(len));
}

static bool rio_ring_rouse(u32 *awaits)
{
	/* Either we see the peer's request, or it sees our new position. */
	smp_mb();
	if (!READ_ONCE(*awaits))
		return false;
	WRITE_ONCE(*awaits, 0);
	return true;
}

bool rio_ring_publish(struct rio_rings *rings)
{
	if (rings->published == rings->tail)
		return false;
	rings->published = rings->tail;
	/* Pairs with rio_ring_take(). */
	smp_store_release(&rings->out->tail, rings->tail);
	return rio_ring_rouse(&rings->out->awaits_records);
}

static bool rio_ring_take_one(struct rio_rings *rings, void *buf, u32 size,
			      struct rio_record *record)
{
	/* Pairs with rio_ring_publish(). */
	u32 filled = smp_load_acquire(&rings->in->tail) - rings->head;
	struct rio_record *shared = rio_record_at(rings->in, rings->head);
	u32 step = rio_ring_to_end(rings->head);

	record->kind = RIO_RECORD_NONE;
	if (!filled)
		return true;
	record->kind = READ_ONCE(shared->kind);
	record->len = READ_ONCE(shared->len);
	if (filled > RIO_RING_SIZE || record->kind == RIO_RECORD_NONE ||
	    record->kind > RIO_RECORD_SKIP || record->len > size ||
	    rio_record_size(record->len) > step)
		return false;
	if (record->kind != RIO_RECORD_SKIP)
		step = rio_record_size(record->len);
	if (step > filled)
		return false;
	memcpy(buf, shared + 1, record->len);
	WRITE_ONCE(rings->head, rings->head + step);
	return true;
}

bool rio_ring_take(struct rio_rings *rings, void *buf, u32 size,
		   struct rio_record *record)
{
	if (!rio_ring_take_one(rings, buf, size, record))
		return false;
	if (record->kind != RIO_RECORD_SKIP)
		return true;
	return rio_ring_take_one(rings, buf, size, record) &&
	       record->kind != RIO_RECORD_SKIP;
}

bool rio_ring_release(struct rio_rings *rings)
{
	if (rings->released == rings->head)
		return false;
	rings->released = rings->head;
	/* Pairs with rio_ring_has_room(). */
	smp_store_release(&rings->in->head, rings->head);
	if (!rio_ring_rouse(&rings->in->awaits_room))
		return false;
	WRITE_ONCE(rings->out->awaits_records, 0);
	return true;
}

void rio_ring_ask_for_bell(struct rio_rings *rings, bool wanted)
{
	WRITE_ONCE(rings->in->awaits_records, wanted);
	/* Pairs with rio_ring_rouse(). */
	smp_mb();
}
