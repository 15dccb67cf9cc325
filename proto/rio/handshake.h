/* SPDX-License-Identifier: GPL-2.0 */
/* The private data of a connect and of a reject. */
#ifndef PROTO_RIO_HANDSHAKE_H
#define PROTO_RIO_HANDSHAKE_H

#include "proto/rio/refusal.h"
#include "proto/rio/wire.h"

/* What both sides give the connection manager, as deployed peers do. */
#define RIO_RETRY_COUNT 5
#define RIO_RNR_RETRY_COUNT 5

void rio_connect_encode(struct rio_wire_connect *wire, u32 depth);
void rio_reject_encode(struct rio_wire_reject *wire, u32 error);

/*
 * @data may be unaligned, and padded to any length. @allows_reads: the connect
 * request has room for RDMA READs in both directions.
 */
enum rio_refusal rio_connect_parse(const void *data, size_t len,
				   bool allows_reads, u32 *depth);

/* The peer's RIO_REJECT_* value, or 0 if a RIO listener did not send this. */
u32 rio_reject_parse(const void *data, size_t len);

#endif
