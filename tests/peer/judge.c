// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>

#include "judge.h"
#include "options.h"
#include "report.h"
#include "wire.h"

static bool judge_header(const uint8_t *frame, uint32_t received)
{
	uint32_t size = get32(frame + FRAME_SIZE);

	if (received < HEADER_BYTES)
		return conclude(CLOSED, "a frame shorter than its header");
	if (get32(frame + FRAME_MAGIC) != MAGIC)
		return conclude(CLOSED, "a wrong magic");
	if (get16(frame + FRAME_VERSION) != VERSION)
		return conclude(CLOSED, "a wrong version");
	if (get16(frame + FRAME_TYPE) > READ_ACK)
		return conclude(CLOSED, "an unknown frame type");
	if (size < HEADER_BYTES || size > FRAME_MAX)
		return conclude(CLOSED, "a size out of range: %u", size);
	if (size > received)
		return conclude(CLOSED, "a size beyond the bytes received");
	if (get32(frame + FRAME_CREDITS) > DEPTH)
		return conclude(CLOSED, "credits above 8");
	return true;
}

static bool judge_message(const struct ledger *ledger, const uint8_t *frame,
			  uint32_t start)
{
	uint32_t size = get32(frame + FRAME_SIZE);
	uint32_t rlen, present;
	uint64_t length;

	if (!ledger->depth)
		return conclude(ABORTED, "a message at depth 0");
	if (size < start + RPC_BYTES)
		return conclude(CLOSED, "a message header that is not inline");
	rlen = start == REQUEST_BYTES ? get32(frame + REQUEST_RLEN) : 0;
	present = size - start;
	length = (uint64_t)present + rlen;
	if (get32(frame + start + RPC_LENGTH) != length)
		return conclude(CLOSED,
				"a length that disagrees with the frame");
	if (length > MESSAGE_MAX)
		return conclude(CLOSED, "a message that is too large");
	if (present < options.header_bytes && length > options.header_bytes &&
	    rlen)
		return conclude(ABORTED, "a range that starts in a header");
	return true;
}

static bool judge_ack(const struct ledger *ledger, const uint8_t *frame)
{
	uint64_t xid = get64(frame + ACK_XID);

	if (get32(frame + FRAME_SIZE) != ACK_BYTES)
		return conclude(CLOSED, "an ack of the wrong size");
	if (ledger->our_slots == ledger->depth)
		return conclude(ABORTED, "an ack with nothing outstanding");
	if (xid != ledger->oldest_xid)
		return conclude(ABORTED,
				"an ack out of order: xid %" PRIu64
				" before %" PRIu64,
				xid, ledger->oldest_xid);
	if (get32(frame + ACK_STATUS))
		return conclude(CLOSED, "a failed ack");
	return true;
}

/* Returns a broken rule that the deployed peer would not notice, or NULL. */
static const char *breach(const struct ledger *ledger, const uint8_t *frame,
			  uint32_t received)
{
	uint32_t credits = get32(frame + FRAME_CREDITS);
	uint16_t type = get16(frame + FRAME_TYPE);

	if (received != get32(frame + FRAME_SIZE))
		return "bytes beyond the frame's size";
	if (ledger->our_credits + credits > ledger->depth)
		return "unearned credits";
	if (type == NOOP && received != HEADER_BYTES)
		return "a NOOP with a body";
	if (type == NOOP && credits < ledger->depth / 2)
		return "a NOOP with too few credits";
	if (type == READ_ACK && get32(frame + ACK_PADDING))
		return "an ack with garbage in its padding";
	if ((type == IMMEDIATE || type == READ_REQ) &&
	    ledger->their_credits <= 0)
		return "a message without a credit";
	if (type == READ_REQ && ledger->their_slots <= 0)
		return "a request without a slot";
	if (type == READ_REQ && !get32(frame + REQUEST_RLEN))
		return "a request with an empty range";
	return NULL;
}

bool judge_frame(const struct ledger *ledger, const uint8_t *frame,
		 uint32_t received, bool plain)
{
	uint16_t type = get16(frame + FRAME_TYPE);
	const char *rule;

	if (!judge_header(frame, received))
		return false;
	if (type == IMMEDIATE && !judge_message(ledger, frame, HEADER_BYTES))
		return false;
	if (type == READ_REQ && !judge_message(ledger, frame, REQUEST_BYTES))
		return false;
	if (type == READ_ACK && !judge_ack(ledger, frame))
		return false;
	rule = plain ? breach(ledger, frame, received) : "not a plain SEND";
	return !rule || options.lenient || conclude(BREACH, "%s", rule);
}
