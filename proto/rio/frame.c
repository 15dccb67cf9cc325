// SPDX-License-Identifier: GPL-2.0
#include "proto/rio/frame.h"

u32 rio_frame_fixed_size(enum rio_frame_type type)
{
	switch (type) {
	case RIO_READ_REQ:
		return sizeof(struct rio_wire_read_req);
	case RIO_READ_ACK:
		return sizeof(struct rio_wire_read_ack);
	default:
		return sizeof(struct rio_wire_hdr);
	}
}

static enum rio_refusal rio_parse_msg(const void *buf, u32 size,
				      struct rio_frame *frame)
{
	u32 fixed = rio_frame_fixed_size(frame->type);
	const __le32 *claimed = buf + fixed;
	u64 len;

	frame->head = claimed;
	frame->head_len = size - fixed;
	if (frame->head_len < RIO_MSG_HDR_SIZE)
		return RIO_BAD_MSG_HEADER;

	len = (u64)frame->head_len + frame->remote.len;
	if (le32_to_cpu(*claimed) != len)
		return RIO_BAD_MSG_LENGTH;
	if (len > RIO_MSG_MAX)
		return RIO_BAD_MSG_TOO_LONG;
	return RIO_ACCEPTED;
}

static enum rio_refusal rio_parse_read_req(const struct rio_wire_read_req *req,
					   u32 size, struct rio_frame *frame)
{
	frame->xid = le64_to_cpu(req->xid);
	frame->remote.addr = le64_to_cpu(req->addr);
	frame->remote.rkey = le32_to_cpu(req->rkey);
	frame->remote.len = le32_to_cpu(req->rlen);
	if (frame->remote.len > ~frame->remote.addr)
		return RIO_BAD_RANGE;
	return rio_parse_msg(req, size, frame);
}

static enum rio_refusal rio_parse_read_ack(const struct rio_wire_read_ack *ack,
					   u32 size, struct rio_frame *frame)
{
	if (size != sizeof(*ack))
		return RIO_BAD_SIZE;
	if (ack->status)
		return RIO_BAD_ACK_STATUS;
	frame->xid = le64_to_cpu(ack->xid);
	return RIO_ACCEPTED;
}

enum rio_refusal rio_frame_parse(const void *buf, u32 received,
				 struct rio_frame *frame)
{
	const struct rio_wire_hdr *hdr = buf;
	u32 size;

	if (received < sizeof(*hdr))
		return RIO_BAD_TRUNCATED;
	if (le32_to_cpu(hdr->magic) != RIO_MAGIC)
		return RIO_BAD_MAGIC;
	if (le16_to_cpu(hdr->version) != RIO_VERSION)
		return RIO_BAD_VERSION;
	if (le16_to_cpu(hdr->type) > RIO_READ_ACK)
		return RIO_BAD_TYPE;

	*frame = (struct rio_frame){
		.type = le16_to_cpu(hdr->type),
		.credits = le32_to_cpu(hdr->credits),
	};
	size = le32_to_cpu(hdr->size);
	if (size > RIO_FRAME_SIZE || size < rio_frame_fixed_size(frame->type))
		return RIO_BAD_SIZE;
	if (size > received)
		return RIO_BAD_TRUNCATED;

	switch (frame->type) {
	case RIO_IMMEDIATE:
		return rio_parse_msg(buf, size, frame);
	case RIO_READ_REQ:
		return rio_parse_read_req(buf, size, frame);
	case RIO_READ_ACK:
		return rio_parse_read_ack(buf, size, frame);
	default:
		return RIO_ACCEPTED;
	}
}

u32 rio_frame_encode(void *buf, const struct rio_frame *frame)
{
	u32 size = rio_frame_fixed_size(frame->type) + frame->head_len;
	struct rio_wire_hdr *hdr = buf;

	hdr->magic = cpu_to_le32(RIO_MAGIC);
	hdr->version = cpu_to_le16(RIO_VERSION);
	hdr->type = cpu_to_le16(frame->type);
	hdr->size = cpu_to_le32(size);
	hdr->credits = cpu_to_le32(frame->credits);

	if (frame->type == RIO_READ_REQ) {
		struct rio_wire_read_req *req = buf;

		req->xid = cpu_to_le64(frame->xid);
		req->addr = cpu_to_le64(frame->remote.addr);
		req->rkey = cpu_to_le32(frame->remote.rkey);
		req->rlen = cpu_to_le32(frame->remote.len);
	} else if (frame->type == RIO_READ_ACK) {
		struct rio_wire_read_ack *ack = buf;

		ack->xid = cpu_to_le64(frame->xid);
		ack->status = 0;
		ack->padding = 0;
	}
	return size;
}
