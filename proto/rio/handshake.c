// SPDX-License-Identifier: GPL-2.0
#include "proto/rio/handshake.h"

void rio_connect_encode(struct rio_wire_connect *wire, u32 depth)
{
	wire->magic = cpu_to_le32(RIO_MAGIC);
	wire->version = cpu_to_le32(RIO_VERSION);
	wire->depth = cpu_to_le32(depth);
	wire->frame_size = cpu_to_le32(RIO_FRAME_SIZE);
}

void rio_reject_encode(struct rio_wire_reject *wire, u32 error)
{
	rio_connect_encode(&wire->own, RIO_DEPTH_DEFAULT);
	wire->error = cpu_to_le32(error);
	wire->padding = 0;
}

enum rio_refusal rio_connect_parse(const void *data, size_t len,
				   bool allows_reads, u32 *depth)
{
	struct rio_wire_connect wire;

	if (!data || len < sizeof(wire))
		return RIO_BAD_TRUNCATED;
	memcpy(&wire, data, sizeof(wire));

	if (le32_to_cpu(wire.magic) != RIO_MAGIC)
		return RIO_BAD_MAGIC;
	if (le32_to_cpu(wire.version) != RIO_VERSION)
		return RIO_BAD_VERSION;
	if (le32_to_cpu(wire.frame_size) != RIO_FRAME_SIZE)
		return RIO_BAD_FRAME_SIZE;
	*depth = le32_to_cpu(wire.depth);
	if (*depth < RIO_DEPTH_MIN || *depth > RIO_DEPTH_MAX)
		return RIO_BAD_DEPTH;
	return allows_reads ? RIO_ACCEPTED : RIO_BAD_NO_READS;
}

u32 rio_reject_parse(const void *data, size_t len)
{
	struct rio_wire_reject wire;

	if (!data || len < sizeof(wire))
		return 0;
	memcpy(&wire, data, sizeof(wire));
	if (le32_to_cpu(wire.own.magic) != RIO_MAGIC)
		return 0;
	return le32_to_cpu(wire.error);
}
