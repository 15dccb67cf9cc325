// SPDX-License-Identifier: GPL-2.0
/* The private data of a connect, an accept or a reject: any length, unaligned. */
#include "proto/rio/handshake.h"

#include "proto/rio/credits.h"
#include "tests/fuzz/fuzz.h"

/* What RoCE pads a reject's private data to. */
#define PADDED_SIZE 148

static void *padded(const struct input *in)
{
	struct input copy = *in;

	return take_copy(&copy, in->len + PADDED_SIZE);
}

static void fuzz_connect(struct input *in)
{
	void *longer = padded(in);
	struct rio_wire_connect wire;
	enum rio_refusal refusal;
	u32 depth, again;

	refusal = rio_connect_parse(in->data, in->len, true, &depth);
	require(refusal < RIO_NR_REFUSALS && rio_refusal_text(refusal));
	require((refusal == RIO_BAD_TRUNCATED) == (in->len < sizeof(wire)));
	if (in->len >= sizeof(wire))
		require(rio_connect_parse(longer, in->len + PADDED_SIZE, true,
					  &again) == refusal);
	free(longer);
	if (refusal)
		return;

	require(rio_noop_threshold(depth) > 0);
	require(depth <= RIO_DEPTH_MAX);
	rio_connect_encode(&wire, depth);
	require(!memcmp(&wire, in->data, sizeof(wire)));
}

static void seed_connect(void)
{
	struct rio_wire_connect wire;

	rio_connect_encode(&wire, RIO_DEPTH_DEFAULT);
	seed_begin();
	seed_put(&wire, sizeof(wire));
}

static struct rio_terms take_terms(struct input *in)
{
	struct rio_terms terms;

	take(in, &terms, sizeof(terms));
	return terms;
}

/* Whatever the peer has sent, a host has the room for what is agreed. */
static void check_agreed(const struct rio_terms *own,
			 const struct rio_terms *agreed)
{
	require(rio_terms_valid(agreed) && agreed->version <= own->version);
	require(!(agreed->features & ~own->features));
	require(agreed->frame_size <= own->frame_size);
	require(agreed->medium_max <= own->medium_max);
	require(agreed->medium_max <=
		agreed->depth / 2 * rio_terms_payload(agreed));
	require(!agreed->medium_max ==
		!(agreed->features & RIO_FEATURE_MEDIUM));
	if (!(agreed->features & RIO_FEATURE_LEND))
		require(!agreed->window && agreed->features < RIO_FEATURE_LEND);
	if (rio_terms_extended(agreed))
		require(agreed->depth <= own->depth &&
			agreed->slots <= own->slots);
}

static void fuzz_offer(struct input *in)
{
	struct rio_terms own = take_terms(in), agreed, again;
	struct rio_wire_terms accept;
	enum rio_refusal refusal;
	u8 size;

	if (!rio_terms_valid(&own))
		return;
	refusal = rio_offer_parse(in->data, in->len, true, &own, &agreed);
	require(refusal < RIO_NR_REFUSALS);
	if (refusal)
		return;
	check_agreed(&own, &agreed);

	/* A connector that had offered just that would agree on it too. */
	size = rio_accept_encode(&accept, &own, &agreed);
	require(!size == !rio_terms_extended(&agreed));
	require(!rio_accept_parse(&accept, size, &agreed, &again));
	again.window = agreed.window;
	require(!memcmp(&again, &agreed, sizeof(agreed)));
}

static void seed_offer(void)
{
	struct rio_wire_offer wire;

	seed_begin();
	seed_put(&RIO_TERMS_MOST, sizeof(struct rio_terms));
	seed_put(&wire, rio_offer_encode(&wire, &RIO_TERMS_DEFAULT));
}

static void fuzz_accept(struct input *in)
{
	struct rio_terms own = take_terms(in), agreed;

	if (!rio_terms_valid(&own) ||
	    rio_accept_parse(in->data, in->len, &own, &agreed))
		return;
	check_agreed(&own, &agreed);
	require(agreed.slots <= rio_terms_room(&own).slots);
	require(rio_terms_receives(&agreed) <= rio_terms_room_receives(&own));
}

static void seed_accept(void)
{
	struct rio_wire_terms wire;

	seed_begin();
	seed_put(&RIO_TERMS_DEFAULT, sizeof(struct rio_terms));
	seed_put(&wire,
		 rio_accept_encode(&wire, &RIO_TERMS_MOST, &RIO_TERMS_DEFAULT));
}

/* Both roles: what is accepted is the join that was sent, in the room set up. */
static void fuzz_join(struct input *in)
{
	struct rio_terms own = take_terms(in), agreed;
	bool connector = take_u8(in) & 1;
	struct rio_wire_path_accept again;
	struct rio_join join;
	size_t at = connector ? sizeof(struct rio_wire_terms) :
				sizeof(struct rio_wire_offer);

	if (!rio_terms_valid(&own))
		return;
	rio_terms_add_paths(&own);
	if (connector ? rio_path_accept_parse(in->data, in->len, &own, &agreed,
					      &join) :
			rio_path_offer_parse(in->data, in->len, true, &own,
					     &agreed, &join))
		return;
	if (!rio_terms_have_paths(&agreed)) {
		require(!join.channel && !join.path && !join.generation);
		return;
	}
	require(join.path < RIO_PATHS_MAX &&
		join.channel <= RIO_CHANNEL_ID_MAX);
	require(agreed.frame_size >= RIO_FRAME_SIZE + RIO_ENVELOPE_SIZE);
	require(rio_terms_receives(&agreed) <= rio_terms_room_receives(&own));
	require(rio_path_accept_encode(&again, &own, &agreed, &join) ==
		sizeof(again));
	require(!memcmp(&again.join, in->data + at, sizeof(again.join)));
}

static void seed_join(void)
{
	const struct rio_join join = { RIO_CHANNEL_ID_MAX, 7, 255 };
	struct rio_terms peer = rio_terms_of_listener(RIO_TERMS_MOST);
	struct rio_wire_path_accept accept;
	struct rio_wire_path_offer offer;

	for (u8 connector = 0; connector < 2; connector++) {
		seed_begin();
		seed_put(&RIO_TERMS_DEFAULT, sizeof(struct rio_terms));
		seed_u8(connector);
		if (connector)
			seed_put(&accept, rio_path_accept_encode(&accept, &peer,
								 &peer, &join));
		else
			seed_put(&offer,
				 rio_path_offer_encode(&offer, &peer, &join));
	}
}

static void fuzz_reject(struct input *in)
{
	u32 error = rio_reject_parse(in->data, in->len);
	bool whole = in->len >= sizeof(struct rio_wire_reject);
	struct rio_wire_reject wire;

	take(in, &wire, sizeof(wire));
	if (whole && le32_to_cpu(wire.own.magic) == RIO_MAGIC)
		require(error == le32_to_cpu(wire.error));
	else
		require(!error);

	rio_reject_encode(&wire, error);
	require(rio_reject_parse(&wire, sizeof(wire)) == error);
}

static void seed_reject(void)
{
	struct rio_wire_reject wire;

	rio_reject_encode(&wire, RIO_REJECT_INVALID);
	seed_begin();
	seed_put(&wire, sizeof(wire));
}

const struct fuzz_part fuzz_parts[] = {
	{ "connect", fuzz_connect, seed_connect },
	{ "reject", fuzz_reject, seed_reject },
	{ "offer", fuzz_offer, seed_offer },
	{ "accept", fuzz_accept, seed_accept },
	{ "join", fuzz_join, seed_join },
	{},
};
