// SPDX-License-Identifier: GPL-2.0
/* The private data of a connect and of a reject, of any length, unaligned. */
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
	{},
};
