/* SPDX-License-Identifier: GPL-2.0 */
/* RIO version 1 as it travels. docs/wire.md describes it. */
#ifndef PROTO_RIO_WIRE_H
#define PROTO_RIO_WIRE_H

#include "proto/base.h"

#define RIO_MAGIC 0x5078614dU
#define RIO_VERSION 1
#define RIO_FRAME_SIZE 8192U

/* Q. Deployed peers accept a deeper queue than 8, then fail under load. */
#define RIO_DEPTH_MIN 2U
#define RIO_DEPTH_DEFAULT 8U
#define RIO_DEPTH_MAX 128U

/* A message opens with this much header; its first word is its length. */
#define RIO_MSG_HDR_SIZE 24U
#define RIO_MSG_MAX (8U << 20)

/* Linux errno values, fixed here because they differ between architectures. */
#define RIO_REJECT_NO_RESOURCES 12
#define RIO_REJECT_INVALID 22
#define RIO_REJECT_MTU 90

enum rio_frame_type {
	RIO_IMMEDIATE = 0,
	RIO_NOOP = 1,
	RIO_READ_REQ = 2,
	RIO_READ_ACK = 3,
};

struct rio_wire_connect {
	__le32 magic;
	__le32 version;
	__le32 depth;
	__le32 frame_size;
};

struct rio_wire_reject {
	struct rio_wire_connect own;
	__le32 error;
	__le32 padding;
};

struct rio_wire_hdr {
	__le32 magic;
	__le16 version;
	__le16 type;
	__le32 size;
	__le32 credits;
};

struct rio_wire_read_req {
	struct rio_wire_hdr hdr;
	__le64 xid;
	__le64 addr;
	__le32 rkey;
	__le32 rlen;
};

struct rio_wire_read_ack {
	struct rio_wire_hdr hdr;
	__le64 xid;
	__le32 status;
	__le32 padding;
};

static_assert(sizeof(struct rio_wire_connect) == 16);
static_assert(sizeof(struct rio_wire_reject) == 24);
static_assert(sizeof(struct rio_wire_hdr) == 16);
static_assert(sizeof(struct rio_wire_read_req) == 40);
static_assert(sizeof(struct rio_wire_read_ack) == 32);

/* The longest message in one frame, and the longest inline part. */
#define RIO_IMMEDIATE_MAX (RIO_FRAME_SIZE - (u32)sizeof(struct rio_wire_hdr))
#define RIO_INLINE_MAX (RIO_FRAME_SIZE - (u32)sizeof(struct rio_wire_read_req))

#endif
