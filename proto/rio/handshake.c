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

static void rio_terms_encode(struct rio_wire_terms *wire,
			     const struct rio_terms *own)
{
	*wire = (struct rio_wire_terms){
		.marker = cpu_to_le32(RIO_TERMS_MARKER),
		.base_version = cpu_to_le16(RIO_VERSION),
		.max_version = cpu_to_le16(own->version),
		.features = cpu_to_le32(own->features),
		.depth = cpu_to_le16(own->depth),
		.slots = cpu_to_le16(own->slots),
		.frame_size = cpu_to_le32(own->frame_size),
		.medium_max = cpu_to_le32(own->medium_max),
		.window = cpu_to_le32(own->window),
	};
}

/* @agreed is version 1 on entry, and stays so unless both sides have more. */
static enum rio_refusal rio_terms_parse(const void *data, size_t len,
					const struct rio_terms *own,
					struct rio_terms *agreed)
{
	struct rio_wire_terms wire;
	struct rio_terms peer;

	if (!rio_terms_extended(own) || !data || len < sizeof(wire))
		return RIO_ACCEPTED;
	memcpy(&wire, data, sizeof(wire));
	if (le32_to_cpu(wire.marker) != RIO_TERMS_MARKER)
		return RIO_ACCEPTED;

	peer = (struct rio_terms){
		.version = le16_to_cpu(wire.max_version),
		.features = le32_to_cpu(wire.features),
		.depth = le16_to_cpu(wire.depth),
		.slots = le16_to_cpu(wire.slots),
		.frame_size = le32_to_cpu(wire.frame_size),
		.medium_max = le32_to_cpu(wire.medium_max),
		.window = le32_to_cpu(wire.window),
	};
	if (le16_to_cpu(wire.base_version) >
	    min_t(u32, own->version, peer.version))
		return RIO_BAD_VERSION;
	if (!rio_terms_extended(&peer))
		return RIO_ACCEPTED;
	return rio_terms_agree(own, &peer, agreed) ? RIO_ACCEPTED :
						     RIO_BAD_TERMS;
}

u8 rio_offer_encode(struct rio_wire_offer *wire, const struct rio_terms *own)
{
	rio_connect_encode(&wire->base, rio_terms_base_depth(own));
	if (!rio_terms_extended(own))
		return sizeof(wire->base);
	rio_terms_encode(&wire->terms, own);
	return sizeof(*wire);
}

enum rio_refusal rio_offer_parse(const void *data, size_t len,
				 bool allows_reads, const struct rio_terms *own,
				 struct rio_terms *agreed)
{
	const size_t base = sizeof(struct rio_wire_connect);
	enum rio_refusal refusal;
	u32 depth;

	refusal = rio_connect_parse(data, len, allows_reads, &depth);
	if (refusal)
		return refusal;
	*agreed = RIO_TERMS_V1(depth);
	return rio_terms_parse(data + base, len - base, own, agreed);
}

u8 rio_accept_encode(struct rio_wire_terms *wire, const struct rio_terms *own,
		     const struct rio_terms *agreed)
{
	if (!rio_terms_extended(agreed))
		return 0;
	rio_terms_encode(wire, own);
	return sizeof(*wire);
}

enum rio_refusal rio_accept_parse(const void *data, size_t len,
				  const struct rio_terms *own,
				  struct rio_terms *agreed)
{
	*agreed = RIO_TERMS_V1(rio_terms_base_depth(own));
	return rio_terms_parse(data, len, own, agreed);
}

static u8 rio_join_encode(struct rio_wire_join *wire,
			  const struct rio_terms *terms,
			  const struct rio_join *join)
{
	*wire = (struct rio_wire_join){
		.channel_low = cpu_to_le32((u32)join->channel),
		.channel_high = cpu_to_le16(join->channel >> 32),
		.path = join->path,
		.generation = join->generation,
	};
	return rio_terms_have_paths(terms) ? sizeof(*wire) : 0;
}

static enum rio_refusal rio_join_parse(const void *data, size_t len, size_t at,
				       const struct rio_terms *agreed,
				       struct rio_join *join)
{
	struct rio_wire_join wire;

	*join = (struct rio_join){};
	if (!rio_terms_have_paths(agreed))
		return RIO_ACCEPTED;
	if (len < at + sizeof(wire))
		return RIO_BAD_TRUNCATED;
	memcpy(&wire, data + at, sizeof(wire));
	join->channel = (u64)le16_to_cpu(wire.channel_high) << 32 |
			le32_to_cpu(wire.channel_low);
	join->path = wire.path;
	join->generation = wire.generation;
	return join->path < RIO_PATHS_MAX ? RIO_ACCEPTED : RIO_BAD_JOIN;
}

u8 rio_path_offer_encode(struct rio_wire_path_offer *wire,
			 const struct rio_terms *own,
			 const struct rio_join *join)
{
	return rio_offer_encode(&wire->offer, own) +
	       rio_join_encode(&wire->join, own, join);
}

enum rio_refusal rio_path_offer_parse(const void *data, size_t len,
				      bool allows_reads,
				      const struct rio_terms *own,
				      struct rio_terms *agreed,
				      struct rio_join *join)
{
	return rio_offer_parse(data, len, allows_reads, own, agreed) ?:
		       rio_join_parse(data, len, sizeof(struct rio_wire_offer),
				      agreed, join);
}

u8 rio_path_accept_encode(struct rio_wire_path_accept *wire,
			  const struct rio_terms *own,
			  const struct rio_terms *agreed,
			  const struct rio_join *join)
{
	return rio_accept_encode(&wire->terms, own, agreed) +
	       rio_join_encode(&wire->join, agreed, join);
}

enum rio_refusal rio_path_accept_parse(const void *data, size_t len,
				       const struct rio_terms *own,
				       struct rio_terms *agreed,
				       struct rio_join *join)
{
	return rio_accept_parse(data, len, own, agreed) ?:
		       rio_join_parse(data, len, sizeof(struct rio_wire_terms),
				      agreed, join);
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
