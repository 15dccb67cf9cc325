// SPDX-License-Identifier: GPL-2.0
#include "proto/rio/frame.h"

u32 rio_frame_fixed_size(enum rio_frame_type type)
{
	switch (type) {
	case RIO_READ_REQ:
		return sizeof(struct rio_wire_read_req);
	case RIO_READ_ACK:
		return sizeof(struct rio_wire_read_ack);
	case RIO_LOAN:
		return sizeof(struct rio_wire_loan);
	case RIO_REPLY:
	case RIO_RETURN:
	case RIO_BUSY:
		return sizeof(struct rio_wire_return);
	case RIO_GRANT:
		return sizeof(struct rio_wire_grant);
	case RIO_PROBE:
	case RIO_ECHO:
		return sizeof(struct rio_wire_probe);
	default:
		return sizeof(struct rio_wire_hdr);
	}
}

static bool rio_type_is_agreed(u32 type, const struct rio_terms *terms)
{
	switch (type) {
	case RIO_BATCH:
		return terms->features & RIO_FEATURE_BATCH;
	case RIO_MEDIUM:
	case RIO_PART:
		return terms->features & RIO_FEATURE_MEDIUM;
	case RIO_LOAN:
	case RIO_REPLY:
	case RIO_RETURN:
		return terms->features & RIO_FEATURE_LEND;
	case RIO_BUSY:
		return terms->features & RIO_FEATURE_GRANTS;
	case RIO_GRANT:
		return rio_terms_extended(terms);
	case RIO_PROBE:
	case RIO_ECHO:
		return rio_terms_have_paths(terms);
	default:
		return type <= RIO_READ_ACK;
	}
}

static u32 rio_claimed_len(const void *head)
{
	return le32_to_cpu(*(const __le32 *)head);
}

/* The message is @frame->head and @elsewhere more bytes. */
static enum rio_refusal rio_check_msg(const struct rio_frame *frame,
				      u64 elsewhere)
{
	u64 len = frame->head_len + elsewhere;

	if (frame->head_len < RIO_MSG_HDR_SIZE)
		return RIO_BAD_MSG_HEADER;
	if (rio_claimed_len(frame->head) != len)
		return RIO_BAD_MSG_LENGTH;
	if (len > RIO_MSG_MAX + RIO_ENVELOPE_SIZE)
		return RIO_BAD_MSG_TOO_LONG;
	return RIO_ACCEPTED;
}

static bool rio_remote_wraps(const struct rio_remote *remote)
{
	return remote->len > ~remote->addr;
}

static enum rio_refusal rio_parse_read_req(const struct rio_wire_read_req *req,
					   struct rio_frame *frame)
{
	frame->xid = le64_to_cpu(req->xid);
	frame->remote.addr = le64_to_cpu(req->addr);
	frame->remote.rkey = le32_to_cpu(req->rkey);
	frame->remote.len = le32_to_cpu(req->rlen);
	if (rio_remote_wraps(&frame->remote))
		return RIO_BAD_RANGE;
	return rio_check_msg(frame, frame->remote.len);
}

static enum rio_refusal rio_parse_read_ack(const struct rio_wire_read_ack *ack,
					   struct rio_frame *frame)
{
	if (ack->status)
		return RIO_BAD_ACK_STATUS;
	frame->xid = le64_to_cpu(ack->xid);
	return RIO_ACCEPTED;
}

/* Every message is checked now, so that stepping to the next cannot fail. */
static enum rio_refusal rio_parse_batch(struct rio_frame *frame)
{
	u32 left = frame->head_len;
	const void *at = frame->head;

	if (left % RIO_BATCH_ALIGN)
		return RIO_BAD_SIZE;
	do {
		u32 len = left < RIO_MSG_HDR_SIZE ? 0 : rio_claimed_len(at);

		if (len < RIO_MSG_HDR_SIZE)
			return RIO_BAD_MSG_HEADER;
		if (len > left)
			return RIO_BAD_MSG_LENGTH;
		at += rio_batch_padded(len);
		left -= rio_batch_padded(len);
	} while (left);

	frame->batched = frame->head_len;
	frame->head_len = rio_claimed_len(frame->head);
	return RIO_ACCEPTED;
}

bool rio_frame_next_msg(struct rio_frame *frame)
{
	u32 step = rio_batch_padded(frame->head_len);

	if (frame->batched <= step)
		return false;
	frame->batched -= step;
	frame->head += step;
	frame->head_len = rio_claimed_len(frame->head);
	return true;
}

static enum rio_refusal rio_parse_medium(const struct rio_terms *terms,
					 struct rio_frame *frame)
{
	u32 len;

	if (frame->head_len != rio_terms_payload(terms))
		return RIO_BAD_SIZE;
	len = rio_claimed_len(frame->head);
	if (len <= frame->head_len || len > terms->medium_max)
		return RIO_BAD_MSG_LENGTH;
	frame->rest = len - frame->head_len;
	return RIO_ACCEPTED;
}

static struct rio_tag rio_tag_decode(const struct rio_wire_tag *wire)
{
	return (struct rio_tag){
		.slot = le32_to_cpu(wire->slot),
		.generation = le32_to_cpu(wire->generation),
		.sequence = le32_to_cpu(wire->sequence),
	};
}

static enum rio_refusal rio_parse_loan(const struct rio_wire_loan *loan,
				       u32 size, struct rio_frame *frame)
{
	struct rio_ranges *ranges = &frame->ranges;
	u32 nr = loan->nr_sources + loan->nr_sinks;
	u64 sources;

	if (!nr || nr > RIO_LOAN_RANGES_MAX)
		return RIO_BAD_LOAN;
	if (size < rio_loan_fixed_size(nr))
		return RIO_BAD_SIZE;

	frame->tag = rio_tag_decode(&loan->tag);
	ranges->nr_sources = loan->nr_sources;
	ranges->nr_sinks = loan->nr_sinks;
	ranges->may_invalidate = le16_to_cpu(loan->flags) & RIO_LOAN_INVALIDATE;
	for (u32 i = 0; i < nr; i++) {
		struct rio_remote *range = &ranges->range[i];

		range->addr = le64_to_cpu(loan->ranges[i].addr);
		range->rkey = le32_to_cpu(loan->ranges[i].rkey);
		range->len = le32_to_cpu(loan->ranges[i].len);
		if (!range->len)
			return RIO_BAD_LOAN;
		if (rio_remote_wraps(range))
			return RIO_BAD_RANGE;
	}
	if (rio_ranges_len(ranges, ranges->nr_sources, ranges->nr_sinks) >
	    RIO_MSG_MAX)
		return RIO_BAD_MSG_TOO_LONG;

	sources = rio_ranges_len(ranges, 0, ranges->nr_sources);
	frame->head = &loan->ranges[nr];
	frame->head_len = size - rio_loan_fixed_size(nr);
	frame->rest = sources;
	return rio_check_msg(frame, sources);
}

static enum rio_refusal rio_parse_return(const struct rio_wire_return *wire,
					 struct rio_frame *frame)
{
	frame->tag = rio_tag_decode(&wire->tag);
	frame->window = le32_to_cpu(wire->window);
	if (frame->type == RIO_BUSY)
		frame->wait_us = le32_to_cpu(wire->wait_us);
	if (frame->type != RIO_REPLY)
		return RIO_ACCEPTED;
	frame->rest = le32_to_cpu(wire->placed);
	return rio_check_msg(frame, frame->rest);
}

static enum rio_refusal rio_parse_body(const void *buf, u32 size,
				       const struct rio_terms *terms,
				       struct rio_frame *frame)
{
	const struct rio_wire_grant *grant = buf;
	u32 fixed = rio_frame_fixed_size(frame->type);

	if (rio_frame_has_msg(frame)) {
		frame->head = buf + fixed;
		frame->head_len = size - fixed;
	} else if (size != fixed && frame->type != RIO_NOOP) {
		return RIO_BAD_SIZE;
	}

	switch (frame->type) {
	case RIO_IMMEDIATE:
		return rio_check_msg(frame, 0);
	case RIO_READ_REQ:
		return rio_parse_read_req(buf, frame);
	case RIO_READ_ACK:
		return rio_parse_read_ack(buf, frame);
	case RIO_BATCH:
		return rio_parse_batch(frame);
	case RIO_MEDIUM:
		return rio_parse_medium(terms, frame);
	case RIO_LOAN:
		return rio_parse_loan(buf, size, frame);
	case RIO_REPLY:
	case RIO_RETURN:
	case RIO_BUSY:
		return rio_parse_return(buf, frame);
	case RIO_GRANT:
		frame->window = le32_to_cpu(grant->window);
		return RIO_ACCEPTED;
	default:
		return RIO_ACCEPTED;
	}
}

enum rio_refusal rio_frame_parse(const void *buf, u32 received,
				 const struct rio_terms *terms,
				 struct rio_frame *frame)
{
	const struct rio_wire_hdr *hdr = buf;
	enum rio_refusal refusal;
	u32 size;

	if (received < sizeof(*hdr))
		return RIO_BAD_TRUNCATED;
	if (le32_to_cpu(hdr->magic) != RIO_MAGIC)
		return RIO_BAD_MAGIC;
	if (le16_to_cpu(hdr->version) != RIO_VERSION)
		return RIO_BAD_VERSION;
	if (!rio_type_is_agreed(le16_to_cpu(hdr->type), terms))
		return RIO_BAD_TYPE;

	*frame = (struct rio_frame){
		.type = le16_to_cpu(hdr->type),
		.credits = le32_to_cpu(hdr->credits),
	};
	size = le32_to_cpu(hdr->size);
	if (size > terms->frame_size ||
	    size < rio_frame_fixed_size(frame->type))
		return RIO_BAD_SIZE;
	if (size > received)
		return RIO_BAD_TRUNCATED;
	refusal = rio_parse_body(buf, size, terms, frame);
	if (!refusal && rio_frame_msg_len(frame) > RIO_MSG_MAX &&
	    !rio_terms_have_paths(terms))
		return RIO_BAD_MSG_TOO_LONG;
	return refusal;
}

static struct rio_wire_tag rio_tag_encode(const struct rio_tag *tag)
{
	return (struct rio_wire_tag){
		.slot = cpu_to_le32(tag->slot),
		.generation = cpu_to_le32(tag->generation),
		.sequence = cpu_to_le32(tag->sequence),
	};
}

static void rio_encode_read_req(struct rio_wire_read_req *req,
				const struct rio_frame *frame)
{
	req->xid = cpu_to_le64(frame->xid);
	req->addr = cpu_to_le64(frame->remote.addr);
	req->rkey = cpu_to_le32(frame->remote.rkey);
	req->rlen = cpu_to_le32(frame->remote.len);
}

static void rio_encode_read_ack(struct rio_wire_read_ack *ack,
				const struct rio_frame *frame)
{
	ack->xid = cpu_to_le64(frame->xid);
	ack->status = 0;
	ack->padding = 0;
}

static void rio_encode_loan(struct rio_wire_loan *loan,
			    const struct rio_frame *frame)
{
	const struct rio_ranges *ranges = &frame->ranges;

	loan->tag = rio_tag_encode(&frame->tag);
	loan->nr_sources = ranges->nr_sources;
	loan->nr_sinks = ranges->nr_sinks;
	loan->flags = cpu_to_le16(ranges->may_invalidate ? RIO_LOAN_INVALIDATE :
							   0);
	for (u32 i = 0; i < rio_ranges_count(ranges); i++) {
		loan->ranges[i].addr = cpu_to_le64(ranges->range[i].addr);
		loan->ranges[i].rkey = cpu_to_le32(ranges->range[i].rkey);
		loan->ranges[i].len = cpu_to_le32(ranges->range[i].len);
	}
}

static void rio_encode_return(struct rio_wire_return *wire,
			      const struct rio_frame *frame)
{
	wire->tag = rio_tag_encode(&frame->tag);
	wire->window = cpu_to_le32(frame->window);
	wire->placed = cpu_to_le32(frame->rest);
	wire->wait_us = cpu_to_le32(frame->wait_us);
}

u32 rio_frame_encode(void *buf, const struct rio_frame *frame)
{
	u32 size = rio_frame_fixed_size(frame->type);
	struct rio_wire_grant *grant = buf;
	struct rio_wire_hdr *hdr = buf;

	switch (frame->type) {
	case RIO_READ_REQ:
		rio_encode_read_req(buf, frame);
		break;
	case RIO_READ_ACK:
		rio_encode_read_ack(buf, frame);
		break;
	case RIO_LOAN:
		rio_encode_loan(buf, frame);
		size = rio_loan_fixed_size(rio_ranges_count(&frame->ranges));
		break;
	case RIO_REPLY:
	case RIO_RETURN:
	case RIO_BUSY:
		rio_encode_return(buf, frame);
		break;
	case RIO_GRANT:
		grant->window = cpu_to_le32(frame->window);
		grant->padding = 0;
		break;
	default:
		break;
	}
	size += frame->head_len;

	hdr->magic = cpu_to_le32(RIO_MAGIC);
	hdr->version = cpu_to_le16(RIO_VERSION);
	hdr->type = cpu_to_le16(frame->type);
	hdr->size = cpu_to_le32(size);
	hdr->credits = cpu_to_le32(frame->credits);
	return size;
}
