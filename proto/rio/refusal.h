/* SPDX-License-Identifier: GPL-2.0 */
/* Why a peer's handshake or frame is refused. Each ends that connection. */
#ifndef PROTO_RIO_REFUSAL_H
#define PROTO_RIO_REFUSAL_H

enum rio_refusal {
	RIO_ACCEPTED = 0,
	RIO_BAD_TRUNCATED,
	RIO_BAD_MAGIC,
	RIO_BAD_VERSION,
	RIO_BAD_DEPTH,
	RIO_BAD_FRAME_SIZE,
	RIO_BAD_NO_READS,
	RIO_BAD_TYPE,
	RIO_BAD_SIZE,
	RIO_BAD_CREDITS,
	RIO_BAD_MSG_HEADER,
	RIO_BAD_MSG_LENGTH,
	RIO_BAD_MSG_TOO_LONG,
	RIO_BAD_RANGE,
	RIO_BAD_NO_CREDIT,
	RIO_BAD_NO_SLOT,
	RIO_BAD_ACK_STATUS,
	RIO_BAD_ACK_UNKNOWN,
	RIO_BAD_ACK_ORDER,
	RIO_NR_REFUSALS,
};

const char *rio_refusal_text(enum rio_refusal refusal);

#endif
