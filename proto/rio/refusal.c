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
	[RIO_BAD_TERMS] = "a limit in its terms is out of range",
	[RIO_BAD_EARLY_FRAME] = "it sent a frame ahead of its terms",
	[RIO_BAD_PART] = "the parts of a message do not follow each other",
	[RIO_BAD_LOAN] = "a loan has no range, too many, or an empty one",
	[RIO_BAD_NO_WINDOW] = "a loan is beyond its window",
	[RIO_BAD_STALE] = "stale slot, generation or sequence in a reply",
	[RIO_BAD_PLACED] = "a reply claims more bytes than were lent",
	[RIO_BAD_INVALIDATION] = "it invalidated the wrong key",
	[RIO_BAD_PROBE] = "a probe or an echo out of turn",
	[RIO_BAD_JOIN] = "it is no path of this channel",
	[RIO_BAD_ENVELOPE] = "a message disagrees with its envelope",
	[RIO_BAD_ID] = "a message id is beyond the window",
	[RIO_BAD_EARLY] = "more is ahead of its turn than can be held",
	[RIO_BAD_RING] = "its ring in shared memory is corrupt",
	[RIO_BAD_KEY] = "it asked for memory that is not lent",
};

const char *rio_refusal_text(enum rio_refusal refusal)
{
	if ((unsigned int)refusal >= RIO_NR_REFUSALS)
		return "unknown reason";
	return rio_refusal_texts[refusal];
}
