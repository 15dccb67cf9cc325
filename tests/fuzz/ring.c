// SPDX-License-Identifier: GPL-2.0
/* A local link: rings whose every byte the peer can change, and their set-up. */
#include "proto/rio/ring.h"

#include "proto/rio/handshake.h"
#include "proto/rio/loan.h"
#include "proto/rio/wire_local.h"
#include "tests/fuzz/fuzz.h"

#define BUF_SIZE (RIO_FRAME_SIZE + RIO_FRAME_SIZE_STEP)

enum step {
	PEER_SENDS,
	PEER_POKES,
	TAKE,
	RELEASE,
	SEND,
	PUBLISH,
	NR_STEPS
};

/* Apart, so that an overrun of either shows. */
static struct rio_shared_ring ring_in, ring_out;
static struct rio_rings rings, peer;
static struct rio_flow flow;
static struct input *script;
static u32 accesses_to_poke;

/* Values of poke()'s first byte, for the incoming ring. */
enum {
	POKE_TAIL = 0,
	POKE_KIND = 8,
	POKE_LEN = 8 + 16
};

static void poke(struct input *in)
{
	u8 where = take_u8(in);
	struct rio_shared_ring *ring = where & 1 ? &ring_out : &ring_in;
	u32 near = where & 1 ? rings.tail : rings.head;
	u32 *words[] = { &ring->tail, &ring->head, &ring->awaits_records,
			 &ring->awaits_room };
	u32 choice = where / 2 % 8, value = take_u32(in);

	if (choice < ARRAY_SIZE(words))
		*words[choice] = near + value;
	else if (choice < 7)
		*(u32 *)&ring->records[(near + where / 16 * 4) %
				       RIO_RING_SIZE] = value;
	else
		((u8 *)ring)[(value >> 8) % sizeof(*ring)] = value;
}

void meddle(void)
{
	if (!accesses_to_poke || --accesses_to_poke)
		return;
	poke(script);
	accesses_to_poke = take_u8(script) % 4;
}

/* The input has the record's start, and the rest is what the ring had. */
static void peer_sends(struct input *in)
{
	u32 len = take_u16(in) % (RIO_RING_FRAME_MAX + 1);
	u32 given = take_u8(in);
	void *room = rio_ring_reserve(&peer, len);

	if (!room)
		return;
	take(in, room, min_t(u32, given, len));
	rio_ring_commit(&peer, RIO_RECORD_FRAME, len);
	rio_ring_publish(&peer);
}

static void feed_flow(const void *buf, u32 len)
{
	struct input bytes = { buf, len };
	void *frame = take_copy(&bytes, len);
	struct rio_input input;

	if (!rio_flow_receive(&flow, &input, frame, len, NULL)) {
		while (rio_flow_next_input(&flow)) {
			require(input.frame.head + input.frame.head_len <=
				frame + len);
			rio_flow_consume(&flow, &input, true);
		}
		if (rio_frame_has_msg(&input.frame))
			rio_flow_reposted(&flow);
		if (input.loan)
			rio_flow_give_back(&flow, input.loan);
	}
	free(frame);
}

static void take_record(void)
{
	static u64 buf[BUF_SIZE / sizeof(u64)];
	u32 head = rings.head;
	struct rio_record record;

	if (!rio_ring_take(&rings, buf, sizeof(buf), &record) ||
	    record.kind == RIO_RECORD_NONE)
		return;
	require(record.kind == RIO_RECORD_FRAME ||
		record.kind == RIO_RECORD_FETCH);
	require(record.len <= sizeof(buf) && rings.head - head > record.len);
	if (record.kind == RIO_RECORD_FRAME)
		feed_flow(buf, record.len);
}

/* What the flow has to say, or else a record of any length. */
static void send_record(u32 len)
{
	u8 *room = rio_ring_reserve(&rings, BUF_SIZE);
	struct rio_tx tx;

	if (!room)
		return;
	require(room > ring_out.records &&
		room + BUF_SIZE <= ring_out.records + RIO_RING_SIZE);
	if (rio_flow_next_tx(&flow, 0, &tx))
		len = rio_flow_emit(&flow, &tx, room);
	rio_ring_commit(&rings, RIO_RECORD_FRAME, len);
}

static struct rio_rings rings_at(struct rio_shared_ring *out,
				 struct rio_shared_ring *in, u32 position)
{
	memset(out, 0, sizeof(*out));
	out->tail = position;
	out->head = position;
	return (struct rio_rings){ out,		  in,	    position, position,
				   RIO_RING_SIZE, position, position };
}

static void fuzz_rings(struct input *in)
{
	struct rio_terms own = rio_terms_local(RIO_TERMS_DEFAULT), agreed;
	u32 start = -(take_u16(in) * RIO_RING_ALIGN);

	own.frame_size = BUF_SIZE;
	rio_terms_add_paths(&own);
	rio_terms_agree(&own, &own, &agreed);
	rio_flow_init(&flow, agreed.depth);
	rio_flow_agree(&flow, &agreed, own.window, false);
	rings = rings_at(&ring_out, &ring_in, start);
	peer = rings_at(&ring_in, &ring_out, start);
	script = in;

	while (in->len) {
		u8 byte = take_u8(in), step = byte % 8 % NR_STEPS;

		accesses_to_poke = step > PEER_POKES ? byte / 8 % 16 : 0;
		if (step == PEER_SENDS)
			peer_sends(in);
		else if (step == PEER_POKES)
			poke(in);
		else if (step == TAKE)
			take_record();
		else if (step == RELEASE)
			rio_ring_release(&rings);
		else if (step == SEND)
			send_record(take_u16(in) % (BUF_SIZE + 1));
		else
			rio_ring_publish(&rings);
		require(!((rings.head | rings.tail) % RIO_RING_ALIGN));
		require(rings.room <= RIO_RING_SIZE);
	}
}

/* A sound record, of which one word changes ahead of the given access. */
static void seed_race(u8 where, u8 access)
{
	seed_begin();
	seed_u16(0);
	seed_put((u8[]){ PEER_SENDS, 16, 0, 0, TAKE + 8 * access, where }, 6);
	seed_u32(RIO_RING_SIZE);
}

static void seed_rings(void)
{
	for (u8 access = 1; access <= 4; access++) {
		seed_race(POKE_TAIL, access);
		seed_race(POKE_KIND, access);
		seed_race(POKE_LEN, access);
	}
	for (u32 type = 0; type < RIO_NR_FRAME_TYPES; type++) {
		u32 head_len = rio_type_has_msg(type) ? RIO_MSG_HDR_SIZE : 0;
		u64 frame[16] = {};
		u32 len = rio_frame_encode(frame, &(struct rio_frame){
							  .type = type,
							  .head_len = head_len,
						  });

		*(__le32 *)((u8 *)frame + len - head_len) =
			cpu_to_le32(head_len);
		seed_begin();
		seed_u16(type);
		seed_u8(PEER_SENDS);
		seed_u16(len);
		seed_u8(len);
		seed_put(frame, len);
		seed_put((u8[]){ TAKE, RELEASE, SEND, 1, 0, PUBLISH }, 6);
	}
}

static void fuzz_setup(struct input *in)
{
	struct rio_terms own = rio_terms_of_listener(RIO_TERMS_MOST), agreed;
	size_t received = in->len;
	struct rio_wire_local *wire = take_copy(in, sizeof(*wire)), again;
	struct rio_join join;

	if (rio_local_valid(wire, received)) {
		require(received == sizeof(*wire));
		rio_local_encode(&again, wire->step, wire->data, wire->len);
		require(!memcmp(&again, wire,
				offsetof(struct rio_wire_local, ticket)));
		if (!rio_path_offer_parse(wire->data, wire->len, true, &own,
					  &agreed, &join))
			require(join.path < RIO_PATHS_MAX);
	}
	free(wire);
}

static void seed_setup(void)
{
	struct rio_terms own = rio_terms_local(RIO_TERMS_DEFAULT);
	struct rio_wire_path_offer offer;
	struct rio_wire_local wire;

	rio_terms_add_paths(&own);
	rio_local_encode(&wire, RIO_LOCAL_CONNECT_PROCESS, &offer,
			 rio_path_offer_encode(&offer, &own,
					       &(struct rio_join){}));
	seed_begin();
	seed_put(&wire, sizeof(wire));
}

const struct fuzz_part fuzz_parts[] = {
	{ "rings", fuzz_rings, seed_rings },
	{ "setup", fuzz_setup, seed_setup },
	{},
};
