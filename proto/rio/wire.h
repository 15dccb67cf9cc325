/* SPDX-License-Identifier: GPL-2.0 */
/* RIO as it travels. docs/wire.md has version 1, and wire-v2.md the rest. */
#ifndef PROTO_RIO_WIRE_H
#define PROTO_RIO_WIRE_H

#include "proto/base.h"

#define RIO_MAGIC 0x5078614dU
#define RIO_VERSION 1 /* the base: every connect and frame names it */
#define RIO_VERSION_MAX 2
#define RIO_TERMS_MARKER 0x324f4952U

/* Version 1 has the least; version 2 may agree on more, in these steps. */
#define RIO_FRAME_SIZE 8192U
#define RIO_FRAME_SIZE_MAX 65536U
#define RIO_FRAME_SIZE_STEP 4096U

/* Q. Deployed peers accept a deeper queue than 8, then fail under load. */
#define RIO_DEPTH_MIN 2U
#define RIO_DEPTH_DEFAULT 8U
#define RIO_DEPTH_MAX 128U

/* Version 2: large messages and loans under way in each direction. */
#define RIO_SLOTS_MAX 64U
#define RIO_LOAN_RANGES_MAX 4U

enum rio_feature {
	RIO_FEATURE_BATCH = 1 << 0,
	RIO_FEATURE_MEDIUM = 1 << 1,
	RIO_FEATURE_LEND = 1 << 2,
	RIO_FEATURE_INVALIDATE = 1 << 3,
	RIO_FEATURE_GRANTS = 1 << 4,
	RIO_FEATURES_ALL = (1 << 5) - 1, /* that a client chooses from */
	RIO_FEATURE_PATHS = 1 << 5, /* the channel's to offer: wire_paths.h */
};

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
	RIO_BATCH = 4,
	RIO_MEDIUM = 5,
	RIO_PART = 6,
	RIO_LOAN = 7,
	RIO_REPLY = 8,
	RIO_RETURN = 9,
	RIO_BUSY = 10,
	RIO_GRANT = 11,
	RIO_PROBE = 12,
	RIO_ECHO = 13,
	RIO_NR_FRAME_TYPES,
};

/* Each message of a BATCH starts at a multiple of this. */
#define RIO_BATCH_ALIGN 8U

/* The borrower may invalidate a key of this loan with its SEND. */
#define RIO_LOAN_INVALIDATE 1U

struct rio_wire_connect {
	__le32 magic;
	__le32 version;
	__le32 depth;
	__le32 frame_size;
};

/* What one side can do: behind the connect's data, and all of the accept's. */
struct rio_wire_terms {
	__le32 marker;
	__le16 base_version;
	__le16 max_version;
	__le32 features;
	__le16 depth;
	__le16 slots;
	__le32 frame_size;
	__le32 medium_max;
	__le32 window;
	__le32 reserved;
};

struct rio_wire_offer {
	struct rio_wire_connect base;
	struct rio_wire_terms terms;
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

struct rio_wire_tag {
	__le32 slot;
	__le32 generation;
	__le32 sequence;
};

struct rio_wire_range {
	__le64 addr;
	__le32 rkey;
	__le32 len;
};

struct rio_wire_loan {
	struct rio_wire_hdr hdr;
	struct rio_wire_tag tag;
	u8 nr_sources;
	u8 nr_sinks;
	__le16 flags;
	struct rio_wire_range ranges[];
};

/* REPLY, RETURN and BUSY */
struct rio_wire_return {
	struct rio_wire_hdr hdr;
	struct rio_wire_tag tag;
	__le32 window;
	__le32 placed;
	__le32 wait_us;
};

struct rio_wire_grant {
	struct rio_wire_hdr hdr;
	__le32 window;
	__le32 padding;
};

static_assert(sizeof(struct rio_wire_connect) == 16);
static_assert(sizeof(struct rio_wire_terms) == 32);
static_assert(sizeof(struct rio_wire_offer) == 48);
static_assert(sizeof(struct rio_wire_range) == 16);
static_assert(sizeof(struct rio_wire_loan) == 32);
static_assert(sizeof(struct rio_wire_return) == 40);
static_assert(sizeof(struct rio_wire_grant) == 24);
static_assert(sizeof(struct rio_wire_reject) == 24);
static_assert(sizeof(struct rio_wire_hdr) == 16);
static_assert(sizeof(struct rio_wire_read_req) == 40);
static_assert(sizeof(struct rio_wire_read_ack) == 32);

/* On any connection: the longest message in one frame, and inline part. */
#define RIO_IMMEDIATE_MAX (RIO_FRAME_SIZE - (u32)sizeof(struct rio_wire_hdr))
#define RIO_INLINE_MAX (RIO_FRAME_SIZE - (u32)sizeof(struct rio_wire_read_req))

#endif
