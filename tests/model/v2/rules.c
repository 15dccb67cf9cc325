// SPDX-License-Identifier: GPL-2.0
/* The rules of docs/wire-v2.md, from books of their own. They change no flow. */
#include "tests/model/v2/world.h"

static u32 loan_bytes(const struct msg *msg)
{
	return rio_ranges_len(&msg->ranges, 0, rio_ranges_count(&msg->ranges));
}

static bool has_feature(const struct end *end, enum rio_feature feature)
{
	return end->agreed.features & feature;
}

static void check_flow_slot(struct end *end, const struct rio_tag *tag)
{
	struct books *books = &end->books;

	require(end->claim.state == RIO_CLAIM_HOLDING &&
			tag->slot == end->claim.slot &&
			tag->generation == end->claim.generation &&
			tag->generation != RIO_GENERATION_NONE,
		end->name, "lends without a flow slot");
	if (tag->sequence == 1)
		books->contended_loans = 0;
	books->contended_loans += rio_slots_contended(&end->node->lending);
	require(books->contended_loans <= RIO_TURN_LOANS, end->name,
		"starvation: it lends beyond its turn");
	if (books->contended_loans == RIO_TURN_LOANS)
		report_event(end->name, "uses up its turn with flow slot",
			     tag->slot);
}

static void check_loan(struct end *end, const struct msg *msg,
		       const struct rio_frame *frame)
{
	struct books *books = &end->books;

	check_flow_slot(end, &frame->tag);
	require(end->agreed.window && !books->paused, end->name,
		"lends to a peer that is busy, or does not borrow");
	books->bytes += loan_bytes(msg);
	require(!books->nr_loans || books->bytes <= books->window, end->name,
		"lends %u bytes in a window of %u", books->bytes,
		books->window);
	books->nr_loans++;

	if (books->bytes > books->window)
		report_event(end->name,
			     "lends alone, beyond its window, message",
			     msg->id);
	if (frame->ranges.nr_sources > 1 && frame->ranges.nr_sinks > 1)
		report_event(end->name,
			     "lends two sources and two sinks for message",
			     msg->id);
	else
		report_event(end->name, "lends message", msg->id);
}

static void check_lending(struct end *end, struct msg *msg,
			  const struct rio_frame *frame)
{
	require(!msg->lent && !msg->offered, end->name,
		"message %u is lent twice", msg->id);
	require(end->books.nr_lent++ < end->agreed.slots, end->name,
		"message %u leaves without a slot", msg->id);
	msg->lent = true;
	if (frame->type == RIO_LOAN)
		check_loan(end, msg, frame);
	else
		report_event(end->name, "sends READ_REQ for message", msg->id);
}

static void check_return(struct end *end, const struct rio_tx *tx,
			 const struct link_wr *send)
{
	struct msg *msg = *borrowed_msg(end, tx->loan);
	bool one_key;

	require(msg, end->name, "returns a loan twice");
	*borrowed_msg(end, tx->loan) = NULL;
	require((tx->type == RIO_BUSY) == !msg->admitted, end->name,
		"message %u goes back as frame type %u", msg->id, tx->type);

	one_key = rio_ranges_count(&msg->ranges) == 1;
	require(!!send->invalidates ==
			(one_key && msg->ranges.may_invalidate &&
			 end->flow.borrower.can_invalidate &&
			 has_feature(end, RIO_FEATURE_INVALIDATE)),
		end->name, "is wrong about invalidating the key of message %u",
		msg->id);

	if (tx->type == RIO_BUSY)
		report_event(end->name, "sends BUSY for message", msg->id);
	else if (tx->type == RIO_RETURN)
		report_event(end->name, "sends RETURN for message", msg->id);
	else if (tx->job->remote_len)
		report_event(end->name, "writes the REPLY to message", msg->id);
	else
		report_event(end->name, "copies the REPLY to message", msg->id);
}

/* Messages without a key keep their order. */
static void check_copying(struct end *end, struct rio_frame *frame)
{
	u32 count = 0;

	do {
		u32 id = msg_of_head(end->peer, frame->head)->id;

		require(id > end->books.last_copied, end->name,
			"message %u leaves after %u", id,
			end->books.last_copied);
		end->books.last_copied = id;
		count++;
	} while (frame->type == RIO_BATCH && rio_frame_next_msg(frame));

	if (frame->type == RIO_BATCH)
		report_event(end->name, "sends a BATCH of", count);
	else if (frame->type == RIO_MEDIUM)
		report_event(end->name, "sends MEDIUM, with a rest of",
			     frame->rest);
}

void rules_emitted(struct end *end, const struct rio_tx *tx,
		   const struct link_wr *send)
{
	enum rio_refusal refusal;
	struct rio_frame frame;

	refusal = rio_frame_parse(send->frame, send->len, &end->agreed, &frame);
	require(!refusal, end->name, "sends a bad frame: %s",
		rio_refusal_text(refusal));
	report_trace(end->name, "sends frame type %u, %u credits", frame.type,
		     frame.credits);
	require(frame.type == tx->type, end->name,
		"sends another frame than it chose");

	if (rio_type_ends_loan(frame.type))
		check_return(end, tx, send);
	if (rio_type_lends(frame.type))
		check_lending(end, job_msg(tx->job), &frame);
	else if (rio_frame_has_msg(&frame) && frame.type != RIO_PART)
		check_copying(end, &frame);
}

static void check_taken_back(struct end *end, const struct rio_input *in,
			     u32 returned)
{
	struct books *books = &end->books;
	struct msg *msg;

	require(in->acked, end->name, "a return or an ack ends no job");
	msg = job_msg(in->acked);
	require(msg->lent, end->name, "message %u is returned twice", msg->id);
	msg->lent = false;
	books->nr_lent--;
	if (in->frame.type == RIO_READ_ACK)
		return;

	require(msg->id == returned, end->name,
		"the return of message %u ends %u", returned, msg->id);
	books->nr_loans--;
	books->bytes -= loan_bytes(msg);
	books->paused |= in->frame.type == RIO_BUSY;
	if (msg->job.invalidated >= 0)
		report_event(end->name, "is spared invalidating message",
			     msg->id);
}

void rules_received(struct end *end, const struct rio_input *in, u32 returned)
{
	enum rio_frame_type type = in->frame.type;
	struct books *books = &end->books;

	report_trace(end->name, "receives frame type %u", type);
	books->nr_held += rio_type_has_msg(type);
	if (rio_type_ends_loan(type) || type == RIO_READ_ACK)
		check_taken_back(end, in, returned);
	else
		require(!in->acked, end->name, "a job ends without a return");

	if (end->flow.medium && !rio_type_has_msg(type))
		report_event(end->name, "gets, among parts, frame type", type);
	if (type == RIO_GRANT && books->paused)
		report_event(end->name, "is resumed by a GRANT of",
			     in->frame.window);
	books->paused &= type != RIO_GRANT;
	if ((rio_type_ends_loan(type) || type == RIO_GRANT) &&
	    has_feature(end, RIO_FEATURE_GRANTS))
		books->window = in->frame.window;

	if (type == RIO_LOAN) {
		require(!*borrowed_msg(end, in->loan), end->name,
			"a loan takes the place of another");
		*borrowed_msg(end, in->loan) = msg_of_head(end, in->frame.head);
	}
}

void rules_admitted(struct end *end, struct msg *msg)
{
	const struct rio_borrower *borrower = &end->flow.borrower;
	const struct rio_grants *grants = &end->node->grants;
	u32 served = 0;

	for (u32 i = 0; i < end->agreed.slots; i++) {
		const struct msg *other = end->books.borrowed[i];

		/* One that is linked only waits to go back. */
		if (other && other->admitted &&
		    list_empty(&borrower->loans[i].link))
			served += borrower->loans[i].bytes;
	}
	require(!served || served + loan_bytes(msg) <= borrower->window,
		end->name, "serves message %u beyond the window", msg->id);
	if (!has_feature(end, RIO_FEATURE_GRANTS))
		return;
	require(end->grant.claim.state == RIO_CLAIM_HOLDING, end->name,
		"serves message %u without a flow slot", msg->id);
	require(borrower->window >= grants->least &&
			borrower->window <= grants->most,
		end->name, "grants a window of %u", borrower->window);
}

static u64 *ticket_of(struct end *end, bool lending)
{
	return lending ? &end->books.lending_ticket : &end->books.grant_ticket;
}

static const struct rio_claim *claim_of(const struct end *end, bool lending)
{
	return lending ? &end->claim : &end->grant.claim;
}

static bool is_on(const struct end *end, const struct node *node)
{
	return end->state != END_CLOSED && end->node == node;
}

static void check_not_passed(const struct end *heir, u64 ticket, bool lending)
{
	for (struct end *end = world.ends; end < PAST_ENDS; end++) {
		u64 other = *ticket_of(end, lending);

		require(!is_on(end, heir->node) || !other || other >= ticket ||
				claim_of(end, lending)->state !=
					RIO_CLAIM_WAITING,
			end->name, "starvation: %s passes it in line",
			heir->name);
	}
}

static void check_line(const struct node *node, bool lending)
{
	const struct rio_slots *table = lending ? &node->lending :
						  &node->grants.table;
	u32 held = 0, nr_waiting = 0;

	for (struct end *end = world.ends; end < PAST_ENDS; end++) {
		const struct rio_claim *claim = claim_of(end, lending);
		u64 *ticket = ticket_of(end, lending);

		if (!is_on(end, node))
			continue;
		if (claim->state == RIO_CLAIM_WAITING) {
			*ticket = *ticket ?: ++world.last_ticket;
			nr_waiting++;
			continue;
		}
		if (claim->state == RIO_CLAIM_HOLDING) {
			require(claim->slot < table->nr_slots &&
					!(held & 1U << claim->slot),
				end->name, "flow slot %u is not free",
				claim->slot);
			held |= 1U << claim->slot;
			check_not_passed(end, *ticket, lending);
		}
		*ticket = 0;
	}
	require(!nr_waiting || held + 1 == 1U << table->nr_slots, "sim",
		"no progress: %u wait beside a free flow slot", nr_waiting);
	if (nr_waiting > 1)
		report_event("sim", "a line for flow slots has", nr_waiting);
}

void rules_check_lines(const struct node *node)
{
	check_line(node, true);
	check_line(node, false);
}

static void check_lender_at_rest(const struct end *end)
{
	const struct rio_flow *flow = &end->flow;
	const struct books *books = &end->books;
	bool wants_slot = !list_empty(&flow->loans) && !books->paused;

	require(flow->lender.paused == books->paused &&
			(!books->paused || end->resume_us),
		end->name, "no progress: nothing will end its pause");
	require(!books->paused || !end->peer->grant.unused ||
			end->peer->flow.borrower.grant_due,
		end->name, "no progress: it pauses, though granted a slot");
	require(!wants_slot || end->claim.state != RIO_CLAIM_IDLE, end->name,
		"no progress: it asks for no flow slot");
	require(end->claim.state != RIO_CLAIM_HOLDING || books->nr_loans ||
			wants_slot || !rio_slots_contended(&end->node->lending),
		end->name, "no progress: it keeps a flow slot for nothing");
}

void rules_at_rest(struct end *end)
{
	const struct rio_flow *flow = &end->flow;
	const struct books *books = &end->books;
	const struct end *peer = end->peer;
	struct rio_tx tx;

	require(!rio_flow_next_tx(flow, end->free_keys, &tx), end->name,
		"no progress: a frame of type %u could go", tx.type);
	require(flow->credits.ours + peer->books.nr_held +
				peer->flow.credits.owed ==
			end->agreed.depth,
		end->name, "credits are not conserved");
	require(flow->large_slots + books->nr_lent == end->agreed.slots,
		end->name, "slots are not conserved");
	require(flow->throttled || !books->nr_held, end->name,
		"no progress: input waits without a throttle");
	require(peer->books.nr_held ||
			(list_empty(&flow->small) && !flow->borrower.grant_due),
		end->name, "no progress: a frame waits for credits in vain");
	require(!rio_flow_has_queued(flow) || peer->books.nr_held ||
			books->nr_lent || books->paused ||
			end->claim.state == RIO_CLAIM_WAITING,
		end->name, "no progress: a job waits for nothing");
	require(!rio_grant_is_spent(&end->grant), end->name,
		"no progress: it keeps a grant for nothing");
	check_lender_at_rest(end);
}

void rules_finished(void)
{
	for (struct end *end = world.ends; end < PAST_ENDS; end++) {
		if (end->state != END_UP)
			continue;
		require(!end->flow.borrower.nr_loans, end->name,
			"no progress: %u loans never go back",
			end->flow.borrower.nr_loans);
	}
	for (struct end *end = world.ends; end < PAST_ENDS; end++) {
		if (end->state != END_UP)
			continue;
		require(!end->nr_incomplete && rio_flow_idle(&end->flow),
			end->name, "no progress: %u messages never complete",
			end->nr_incomplete);
		require(end->claim.state != RIO_CLAIM_WAITING &&
				end->grant.claim.state != RIO_CLAIM_WAITING,
			end->name, "no progress: it waits in line for ever");
	}
	for (const struct msg *msg = world.msgs;
	     msg < world.msgs + world.nr_msgs; msg++)
		require(msg->offered || msg->cancelled || msg->may_be_lost,
			msg->end->name, "message %u is lost", msg->id);
}
