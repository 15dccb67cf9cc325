/* SPDX-License-Identifier: GPL-2.0 */
/* What a connection asks of the RDMA connection manager. */
#ifndef PROTO_RIO_FABRIC_H
#define PROTO_RIO_FABRIC_H

#include "proto/base.h"

/* Of both kinds, as deployed peers have it. */
#define RIO_RETRIES_DEFAULT 5
#define RIO_RETRIES_MAX 7
#define RIO_ACK_EXPONENT_MAX 31
#define RIO_ACK_UNIT_NS 4096ULL

/**
 * struct rio_fabric - how packets are marked and resent; zero means the default
 * @tos: the type of service
 * @ack_exponent: a packet is resent after %RIO_ACK_UNIT_NS shifted left by this
 * @tries: how often a packet is sent that gets no ack: one more than its retries
 * @rnr_tries: the same, for a SEND of the peer's that finds no receive posted
 */
struct rio_fabric {
	u8 tos;
	u8 ack_exponent;
	u8 tries;
	u8 rnr_tries;
};

static inline bool rio_fabric_valid(const struct rio_fabric *fabric)
{
	return fabric->ack_exponent <= RIO_ACK_EXPONENT_MAX &&
	       fabric->tries <= RIO_RETRIES_MAX + 1 &&
	       fabric->rnr_tries <= RIO_RETRIES_MAX + 1;
}

static inline u8 rio_retries(u8 tries)
{
	return tries ? tries - 1 : RIO_RETRIES_DEFAULT;
}

#endif
