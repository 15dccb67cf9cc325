/* SPDX-License-Identifier: GPL-2.0 */
/* What RIO_FEATURE_PATHS adds to the wire. docs/paths.md describes it. */
#ifndef PROTO_RIO_WIRE_PATHS_H
#define PROTO_RIO_WIRE_PATHS_H

#include "proto/rio/wire.h"

#define RIO_PATHS_MAX 8U
#define RIO_CHANNEL_ID_MAX ((1ULL << 48) - 1)

/* So near the end that every channel of some use goes through the wrap. */
#define RIO_FIRST_ID 0xffffff00U
/* Ids from a sender's oldest unfinished message to its newest. */
#define RIO_ID_WINDOW 1024U
/* Ordered messages that may arrive ahead of their turn, and their size. */
#define RIO_EARLY_SLOTS 16U
#define RIO_EARLY_MAX RIO_IMMEDIATE_MAX

/* Behind the terms, of a connect and of its accept. */
struct rio_wire_join {
	__le32 channel_low; /* the id; a connect with 0 founds a channel */
	__le16 channel_high;
	u8 path;
	u8 generation;
};

struct rio_wire_path_offer {
	struct rio_wire_offer offer;
	struct rio_wire_join join;
};

struct rio_wire_path_accept {
	struct rio_wire_terms terms;
	struct rio_wire_join join;
};

/* What one side knows. Every message and probe carries it. */
struct rio_wire_report {
	__le32 floor; /* no message with a lower id will be sent again */
	__le32 ack; /* all with a lower id have been taken */
	__le64 taken; /* bit n: so has @ack + 1 + n */
	u8 gone[RIO_PATHS_MAX]; /* the generation of each path's last loss */
};

/* A copy of it, or its loan, was on a path that is gone. */
#define RIO_ENVELOPE_MOVED 1U

/* In front of every message. */
struct rio_wire_envelope {
	__le32 len; /* with the message */
	__le32 id;
	__le16 after; /* it follows the message with so much lower an id; or 0 */
	__le16 flags;
	__le32 padding;
	struct rio_wire_report report;
};

struct rio_wire_end {
	u8 ip[16]; /* an IPv4 address is the first four bytes */
	__le16 port;
};

struct rio_wire_ends {
	struct rio_wire_end connector;
	struct rio_wire_end listener;
};

/* A side's word that a new connection is its own. The connector's is first. */
struct rio_wire_vouch {
	u8 given;
	u8 path;
	u8 generation;
	u8 padding;
	struct rio_wire_ends ends;
};

/* PROBE and ECHO */
struct rio_wire_probe {
	struct rio_wire_hdr hdr;
	struct rio_wire_report report;
	struct rio_wire_vouch vouch;
};

#define RIO_ENVELOPE_SIZE ((u32)sizeof(struct rio_wire_envelope))

static_assert(sizeof(struct rio_wire_path_offer) == 56);
static_assert(sizeof(struct rio_wire_path_accept) == 40);
static_assert(sizeof(struct rio_wire_envelope) == 40);
static_assert(sizeof(struct rio_wire_probe) == 80);

#endif
