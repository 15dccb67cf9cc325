// SPDX-License-Identifier: GPL-2.0
#include "proto/rio/refusal.h"

static const char *const rio_refusal_texts[RIO_NR_REFUSALS] = {
	[RIO_ACCEPTED] = "accepted",
	[RIO_BAD_TRUNCATED] = "fewer bytes arrived than were announced",
	[RIO_BAD_MAGIC] = "wrong magic number",
	[RIO_BAD_VERSION] = "unknown protocol version",
	[RIO_BAD_DEPTH] = "queue depth is not between 2 and 128",
	[RIO_BAD_FRAME_SIZE] = "frame size is not 8192",
	[RIO_BAD_NO_READS] = "it offers no RDMA READs",
	[RIO_BAD_TYPE] = "unknown frame type",
	[RIO_BAD_SIZE] = "wrong size for the frame type",
	[RIO_BAD_CREDITS] = "more credits returned than were spent",
	[RIO_BAD_MSG_HEADER] = "message header is not wholly in the frame",
	[RIO_BAD_MSG_LENGTH] = "message length disagrees with the frame",
	[RIO_BAD_MSG_TOO_LONG] = "message is longer than 8 MiB",
	[RIO_BAD_RANGE] = "remote range wraps around",
	[RIO_BAD_NO_CREDIT] = "message sent without a credit",
	[RIO_BAD_NO_SLOT] = "large message sent without a slot",
	[RIO_BAD_ACK_STATUS] = "ack reports a failure",
	[RIO_BAD_ACK_UNKNOWN] = "ack for no outstanding request",
	[RIO_BAD_ACK_ORDER] = "ack out of order",
};

const char *rio_refusal_text(enum rio_refusal refusal)
{
	if ((unsigned int)refusal >= RIO_NR_REFUSALS)
		return "unknown reason";
	return rio_refusal_texts[refusal];
}
