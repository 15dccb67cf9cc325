// SPDX-License-Identifier: GPL-2.0
/*
 * A well-formed frame that breaks a rule of the flow by the least margin, in
 * whatever state a run has reached. Malformed frames need no simulator.
 */
#include "tests/model/report.h"
#include "tests/model/sim.h"
#include "tests/unit/property.h"

static u32 nr_unacked(const struct check_books *books)
{
	const struct check_msg *msg;
	u32 count = 0;

	list_for_each_entry(msg, &books->unacked, unacked_node)
		count++;
	return count;
}

/* Returns the refusal that @frame earns. */
static enum rio_refusal choose_breach(const struct check_books *books,
				      struct rio_frame *frame)
{
	u32 granted = books->depth - books->peer->credits_held - books->owed;

	if (granted && nr_unacked(books) == books->depth) {
		report_event(books->name, "gets a request with no slot, of",
			     books->depth);
		frame->type = RIO_READ_REQ;
		return RIO_BAD_NO_SLOT;
	}
	if (!granted && one_in(2)) {
		report_event(books->name, "gets a message with no credit, of",
			     books->depth);
		frame->type = one_in(2) ? RIO_IMMEDIATE : RIO_READ_REQ;
		return RIO_BAD_NO_CREDIT;
	}
	if (one_in(2)) {
		frame->type = RIO_NOOP;
		frame->credits = books->depth - books->credits + 1;
		report_event(books->name, "gets more credits than it spent:",
			     frame->credits);
		return RIO_BAD_CREDITS;
	}
	/* One not yet used, as an old connection's may be; or one acked before. */
	frame->type = RIO_READ_ACK;
	frame->xid = books->last_xid + (books->nr_lent || one_in(2));
	report_event(books->name, "gets an ack for the unknown xid",
		     frame->xid);
	return RIO_BAD_ACK_UNKNOWN;
}

void breach_rules(struct host_end *end)
{
	u64 bytes[LINK_FRAME_BYTES / sizeof(u64)] = {};
	struct check_header *header;
	enum rio_refusal due, refusal;
	struct rio_frame frame = {};
	struct rio_input in;
	u32 size;

	due = choose_breach(&end->books, &frame);
	if (rio_frame_has_msg(&frame)) {
		frame.head_len = sizeof(*header);
		header = (void *)bytes + rio_frame_fixed_size(frame.type);
		header->len = cpu_to_le32(frame.head_len);
	}
	size = rio_frame_encode(bytes, &frame);
	refusal = rio_flow_receive(&end->flow, &in, bytes, size, NULL);
	require(refusal == due, end->name, "does not refuse this: %s",
		rio_refusal_text(due));
	end->books.stats.count[RIO_STAT_FRAMES_REFUSED]++;
	check_state(&end->books);
	host_abort(end);
}
