/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Telling a path that drops large packets from a peer that has gone.
 *
 * Either ends a work request with "retries exceeded". But a queue pair completes
 * in order, so all before that request got through. If it needed larger packets
 * than any of those, their size is the suspect.
 */
#ifndef PROTO_RIO_MTU_H
#define PROTO_RIO_MTU_H

#include "proto/base.h"

/* The connection manager's packets carry this much, and they got through. */
#define RIO_MTU_PROVEN 256U

#define RIO_MTU_SUSPECTED \
	"small packets got through and the first larger one did not: suspect an MTU mismatch on the path"
#define RIO_MTU_EXCEEDS_OURS \
	"MTU mismatch: its interface has a larger MTU than ours"
#define RIO_MTU_EXCEEDS_PEERS \
	"MTU mismatch: the peer's interface has a smaller MTU than ours"

/* One direction of a connection. */
struct rio_mtu_watch {
	u32 mtu; /* 0 if the transport finds the path's MTU by itself */
	u32 widest;
};

/* Notes a transfer. Returns whether its packets are the largest so far. */
static inline bool rio_mtu_widens(struct rio_mtu_watch *watch, u32 len)
{
	u32 packet = min_t(u32, len, watch->mtu);

	if (packet <= watch->widest || packet <= RIO_MTU_PROVEN)
		return false;
	watch->widest = packet;
	return true;
}

#endif
