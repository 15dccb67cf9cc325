// SPDX-License-Identifier: GPL-2.0
#include "tests/model/check.h"

#include "tests/model/report.h"

#define first_msg(list, member) \
	list_first_entry_or_null(list, struct check_msg, member)

static const struct {
	const char *name;
	enum rio_stat sent, received;
} frame_types[] = {
	[RIO_IMMEDIATE] = { "IMMEDIATE", RIO_STAT_IMMEDIATES_SENT,
			    RIO_STAT_IMMEDIATES_RECEIVED },
	[RIO_NOOP] = { "NOOP", RIO_STAT_NOOPS_SENT, RIO_STAT_NOOPS_RECEIVED },
	[RIO_READ_REQ] = { "READ_REQ", RIO_STAT_READ_REQS_SENT,
			   RIO_STAT_READ_REQS_RECEIVED },
	[RIO_READ_ACK] = { "READ_ACK", RIO_STAT_READ_ACKS_SENT,
			   RIO_STAT_READ_ACKS_RECEIVED },
};

static struct check_msg msgs[CHECK_MSGS_MAX];
static u32 nr_msgs;

void check_reset(void)
{
	nr_msgs = 0;
}

u32 check_nr_msgs(void)
{
	return nr_msgs;
}

const struct check_msg *check_msg(u32 id)
{
	return &msgs[id];
}

static u32 id_of(const struct check_msg *msg)
{
	return msg - msgs;
}

static bool is_finished(const struct check_msg *msg)
{
	return msg->fate == CHECK_DELIVERED || msg->fate == CHECK_DISCARDED;
}

static bool noop_is_due(const struct check_books *books)
{
	return books->owed >= books->depth / 2;
}

static struct check_msg *ack_due(const struct check_books *books)
{
	struct check_msg *oldest = first_msg(&books->unacked, unacked_node);

	return oldest && is_finished(oldest) ? oldest : NULL;
}

static struct check_msg *job_due(const struct check_books *books, bool can_lend)
{
	struct check_msg *small = first_msg(&books->small, node);
	struct check_msg *large = first_msg(&books->large, node);

	if (!books->credits)
		return NULL;
	if (!large || !can_lend || books->nr_lent == books->depth)
		return small;
	return small && id_of(small) < id_of(large) ? small : large;
}

static bool is_idle(const struct check_books *books)
{
	return list_empty(&books->small) && list_empty(&books->large) &&
	       !books->nr_lent && list_empty(&books->unacked);
}

void check_open(struct check_books *books, struct check_books *peer,
		const struct rio_flow *flow, u32 depth, const char *name)
{
	*books = (struct check_books){
		.name = name,
		.flow = flow,
		.peer = peer,
		.depth = depth,
		.credits = depth,
	};
	INIT_LIST_HEAD(&books->small);
	INIT_LIST_HEAD(&books->large);
	INIT_LIST_HEAD(&books->on_wire);
	INIT_LIST_HEAD(&books->lent);
	INIT_LIST_HEAD(&books->input);
	INIT_LIST_HEAD(&books->unacked);
	require(!flow->throttled && !flow->strict_acks, name,
		"a new connection has the settings of an old one");
}

static void check_credits(const struct check_books *books)
{
	const struct rio_credits *ours = &books->flow->credits;
	const struct rio_credits *theirs = &books->peer->flow->credits;
	u32 away = books->credits_on_wire + books->credits_returning;

	require(ours->ours + away + books->credits_held + theirs->owed ==
			books->depth,
		books->name,
		"credits are not conserved: %u in hand, %u under way, %u held and %u owed, of %u",
		ours->ours, away, books->credits_held, theirs->owed,
		books->depth);
	require(theirs->theirs == ours->ours + away, books->peer->name,
		"allows its peer %u credits, not %u", theirs->theirs,
		ours->ours + away);
}

void check_state(const struct check_books *books)
{
	const struct check_msg *oldest = first_msg(&books->lent, lent_node);
	const struct rio_flow *flow = books->flow;

	check_credits(books);
	check_credits(books->peer);
	require(books->closing ||
			flow->large_slots + books->nr_lent == books->depth,
		books->name, "slots are not conserved: %u free and %u lent",
		flow->large_slots, books->nr_lent);
	require(rio_flow_oldest_lent(flow) == (oldest ? oldest->job : NULL),
		books->name, "the ack deadline would watch the wrong job");
	require(flow->acks.count[RIO_ACK_READING] == books->nr_reading,
		books->name, "counts %u READs ongoing, not %u",
		flow->acks.count[RIO_ACK_READING], books->nr_reading);
	require(rio_flow_idle(flow) == is_idle(books), books->name,
		"is wrong about being idle");
}

static void check_stats(const struct check_books *books)
{
	const u64 *counted = books->flow->stats.count;

	for (int i = 0; i < RIO_NR_STATS; i++)
		require(counted[i] == books->stats.count[i], books->name,
			"%s is %llu, not %llu", rio_stat_name(i), counted[i],
			books->stats.count[i]);
}

u32 check_queued(struct check_books *books, const struct rio_job *job, u32 len,
		 bool large)
{
	struct check_msg *msg = &msgs[nr_msgs];

	require(nr_msgs < CHECK_MSGS_MAX, books->name, "the books are full");
	*msg = (struct check_msg){ .job = job, .len = len, .large = large };
	list_add_tail(&msg->node, large ? &books->large : &books->small);
	books->nr_incomplete++;
	if (large)
		report_event(books->name, "queues large message", nr_msgs);
	else
		report_event(books->name, "queues small message", nr_msgs);
	return nr_msgs++;
}

static void withdraw(struct check_msg *msg)
{
	list_del_init(&msg->node);
	msg->fate = CHECK_WITHDRAWN;
}

void check_cancelled(struct check_books *books, u32 id, int result)
{
	struct check_msg *msg = &msgs[id];
	int expected = msg->fate == CHECK_QUEUED ? 0 : -EBUSY;

	require(result == expected, books->name,
		"cancelling message %u gave %d, not %d", id, result, expected);
	if (!result) {
		report_event(books->name, "cancels message", id);
		withdraw(msg);
	} else if (msg->lent) {
		report_event(books->name, "cannot cancel lent message", id);
	} else {
		report_event(books->name, "is too late to cancel message", id);
	}
}

static void note_blocked_job(const struct check_books *books)
{
	const struct check_msg *msg = first_msg(&books->large, node);

	if (!msg)
		return;
	if (!books->credits)
		report_event(books->name, "has no credit for message",
			     id_of(msg));
	else if (books->nr_lent < books->depth)
		report_event(books->name, "has no key for message", id_of(msg));
	else if (books->depth == RIO_DEPTH_MAX)
		report_event(books->name,
			     "has no slot, at the greatest depth, for message",
			     id_of(msg));
	else
		report_event(books->name, "has no slot for message",
			     id_of(msg));
}

/* An ack, else the oldest job that can go, else a NOOP; each once it is due. */
void check_choice(struct check_books *books, bool can_lend,
		  const struct rio_tx *tx)
{
	const struct check_msg *msg = ack_due(books);
	bool acks = tx && tx->type == RIO_READ_ACK;

	if (msg) {
		require(acks, books->name,
			"the ack of message %u is due, and does not leave",
			id_of(msg));
		return;
	}
	msg = first_msg(&books->unacked, unacked_node);
	require(!acks || msg, books->name, "acks with no request outstanding");
	require(!acks, books->name,
		"an ack leaves before message %u, the oldest, has been read",
		id_of(msg));

	msg = job_due(books, can_lend);
	if (msg) {
		require(tx && tx->job == msg->job, books->name,
			"message %u is next, and does not leave", id_of(msg));
		require(tx->type == (msg->large ? RIO_READ_REQ : RIO_IMMEDIATE),
			books->name, "message %u of %u bytes leaves as %s",
			id_of(msg), msg->len, frame_types[tx->type].name);
		return;
	}
	require(!tx || (tx->type == RIO_NOOP && !tx->job), books->name,
		"a message leaves without a credit, a slot or a key");
	require(!!tx == noop_is_due(books), books->name,
		"%s NOOP leaves with %u of %u credits owed", tx ? "a" : "no",
		books->owed, books->depth);
	note_blocked_job(books);
}

static void check_emitted_msg(struct check_books *books,
			      const struct rio_frame *frame)
{
	struct check_msg *msg = &msgs[check_frame_id(frame)];
	const struct check_msg *large = first_msg(&books->large, node);

	msg->fate = CHECK_SENT;
	list_move_tail(&msg->node, &books->on_wire);
	books->credits--;
	books->credits_on_wire++;
	if (!msg->large) {
		if (large && id_of(large) < id_of(msg))
			report_event(books->name,
				     "lets a small one pass blocked message",
				     id_of(large));
		return;
	}
	msg->xid = ++books->last_xid;
	require(frame->xid == msg->xid, books->name,
		"request %llu of this connection has xid %llu", msg->xid,
		frame->xid);
	msg->lent = true;
	list_add_tail(&msg->lent_node, &books->lent);
	books->nr_lent++;
}

static bool both_are_stuck(const struct check_books *books)
{
	return books->throttled && books->peer->throttled && !books->credits &&
	       !books->peer->credits;
}

static void check_emitted_ack(struct check_books *books,
			      const struct rio_frame *frame)
{
	struct check_msg *msg = ack_due(books);

	require(frame->xid == msg->xid, books->name,
		"ack out of order: xid %llu, where %llu is the oldest",
		frame->xid, msg->xid);
	list_del_init(&msg->unacked_node);
	if (msg->fate == CHECK_DISCARDED)
		report_event(books->name, "acks discarded message", id_of(msg));
	if (both_are_stuck(books))
		report_event(books->name,
			     "both throttled and out of credits, acks message",
			     id_of(msg));
}

void check_emitted(struct check_books *books, const struct rio_tx *tx,
		   const void *bytes, u32 size)
{
	struct rio_frame frame;
	enum rio_refusal refusal;

	refusal = rio_frame_parse(bytes, size, &RIO_TERMS_V1(books->depth),
				  &frame);
	require(!refusal, books->name, "sends a bad frame: %s",
		rio_refusal_text(refusal));
	report_trace(books->name, "sends %s, xid %llu, %u credits",
		     frame_types[frame.type].name, frame.xid, frame.credits);
	require(frame.type == tx->type, books->name,
		"sends another frame than it chose");
	require(frame.credits == books->owed, books->name,
		"hands back %u credits, having reposted %u receives",
		frame.credits, books->owed);
	books->owed = 0;
	books->peer->credits_returning += frame.credits;
	books->stats.count[frame_types[frame.type].sent]++;

	if (rio_frame_has_msg(&frame))
		check_emitted_msg(books, &frame);
	else if (frame.type == RIO_READ_ACK)
		check_emitted_ack(books, &frame);
	else if (both_are_stuck(books))
		report_event(books->name,
			     "both throttled and out of credits, hands back",
			     frame.credits);
}

void check_completed(struct check_books *books, u32 id)
{
	struct check_msg *msg = &msgs[id];

	require(!msg->completed, books->name, "message %u completes twice", id);
	require(msg->fate != CHECK_QUEUED && !msg->lent, books->name,
		"message %u completes while it is queued or lent", id);
	require(msg->job->state == RIO_JOB_IDLE, books->name,
		"message %u completes, and the flow keeps its job", id);
	report_event(books->name, "completes message", id);
	msg->completed = true;
	books->nr_incomplete--;
}

static void end_loan(struct check_books *books, struct check_msg *msg)
{
	list_del_init(&msg->lent_node);
	msg->lent = false;
	books->nr_lent--;
}

/* The lent message that an ack names. Only a reversing peer skips any. */
static struct check_msg *find_lent(struct check_books *books, u64 xid)
{
	struct check_msg *msg;

	list_for_each_entry(msg, &books->lent, lent_node)
		if (msg->xid == xid)
			return msg;
	report_fail(books->name, "gets an ack for xid %llu, which is not lent",
		    xid);
}

/* Returns the refusal that is due. */
static enum rio_refusal check_received_ack(struct check_books *books,
					   const struct rio_input *in)
{
	struct check_msg *msg = find_lent(books, in->frame.xid);

	if (msg != first_msg(&books->lent, lent_node)) {
		books->stats.count[RIO_STAT_READ_ACKS_OUT_OF_ORDER]++;
		if (books->strict_acks) {
			report_event(
				books->name,
				"is strict, and refuses the ack of message",
				id_of(msg));
			return RIO_BAD_ACK_ORDER;
		}
		report_event(books->name,
			     "takes an ack out of order for message",
			     id_of(msg));
	}
	require(in->acked == msg->job, books->name,
		"the ack of message %u ends %s job", id_of(msg),
		in->acked ? "another" : "no");
	end_loan(books, msg);
	return RIO_ACCEPTED;
}

static void check_received_msg(struct check_books *books,
			       const struct rio_frame *frame)
{
	struct check_msg *msg = first_msg(&books->peer->on_wire, node);

	require(msg && id_of(msg) == check_frame_id(frame) &&
			msg->len == rio_frame_msg_len(frame),
		books->name, "receives another message than was sent");
	msg->fate = CHECK_ARRIVED;
	msg->held = books->throttled;
	list_move_tail(&msg->node, &books->input);
	if (msg->large)
		list_add_tail(&msg->unacked_node, &books->unacked);
	books->peer->credits_on_wire--;
	books->peer->credits_held++;
}

void check_received(struct check_books *books, const struct rio_input *in,
		    enum rio_refusal refusal)
{
	const struct rio_frame *frame = &in->frame;
	enum rio_refusal due = RIO_ACCEPTED;

	require(!refusal || refusal == RIO_BAD_ACK_ORDER, books->name,
		"refuses a good frame: %s", rio_refusal_text(refusal));
	report_trace(books->name, "receives %s, xid %llu, %u credits",
		     frame_types[frame->type].name, frame->xid, frame->credits);
	if (frame->type == RIO_READ_ACK)
		due = check_received_ack(books, in);
	else if (rio_frame_has_msg(frame))
		check_received_msg(books, frame);
	require(refusal == due, books->name, "is wrong about an ack's order");
	require(!in->acked || (frame->type == RIO_READ_ACK && !refusal),
		books->name, "a job ends without an ack");

	if (refusal) {
		books->stats.count[RIO_STAT_FRAMES_REFUSED]++;
		return;
	}
	books->stats.count[frame_types[frame->type].received]++;
	books->credits_returning -= frame->credits;
	books->credits += frame->credits;
}

/* Input is offered oldest first, and waits for nothing but the throttle. */
void check_offered(struct check_books *books, const struct rio_input *in)
{
	const struct check_msg *oldest = first_msg(&books->input, node);

	if (books->throttled || !oldest) {
		require(!in, books->name, "offers input while %s",
			oldest ? "throttled" : "none waits");
		return;
	}
	require(in, books->name, "message %u waits, though not throttled",
		id_of(oldest));
	require(check_frame_id(&in->frame) == id_of(oldest), books->name,
		"offers message %u before the older %u",
		check_frame_id(&in->frame), id_of(oldest));
	if (oldest->held && oldest->node.next != &books->input)
		report_event(books->name, "replays, ahead of others, message",
			     id_of(oldest));
}

void check_throttled(struct check_books *books, bool throttled)
{
	if (throttled)
		report_event(books->name, "throttles, holding credits:",
			     books->peer->credits_held);
	else
		report_event(books->name, "unthrottles, holding credits:",
			     books->peer->credits_held);
	books->throttled = throttled;
}

/* @msg is the fourth of live, discarded, live, discarded, behind a READ. */
static bool ends_alternation(const struct check_books *books,
			     const struct check_msg *msg)
{
	const struct check_msg *oldest;

	oldest = first_msg(&books->unacked, unacked_node);
	for (u32 back = 0; back < 4; back++) {
		if (msg == oldest || (msg->fate == CHECK_DISCARDED) == back % 2)
			return false;
		msg = list_entry(msg->unacked_node.prev, struct check_msg,
				 unacked_node);
	}
	return oldest->fate == CHECK_READING;
}

static void note_discard(struct check_books *books, const struct check_msg *msg)
{
	if (!msg->large) {
		books->stats.count[RIO_STAT_IMMEDIATES_DISCARDED]++;
		report_event(books->name, "discards small message", id_of(msg));
		return;
	}
	books->stats.count[RIO_STAT_READ_REQS_DISCARDED]++;
	if (ends_alternation(books, msg))
		report_event(books->name,
			     "alternating behind a READ, discards message",
			     id_of(msg));
	else
		report_event(books->name, "discards large message", id_of(msg));
}

void check_consumed(struct check_books *books, const struct rio_input *in,
		    bool discard, bool must_read)
{
	struct check_msg *msg = first_msg(&books->input, node);
	bool has_range = msg->len > in->frame.head_len;

	/* So a READ starts at once, whatever acks are waiting. */
	require(must_read == (has_range && !discard), books->name,
		"message %u is %s", id_of(msg),
		must_read ? "read in vain" : "not read");
	list_del_init(&msg->node);

	if (discard) {
		msg->fate = CHECK_DISCARDED;
		note_discard(books, msg);
	} else if (must_read) {
		msg->fate = CHECK_READING;
		books->nr_reading++;
		if (ack_due(books))
			report_event(books->name,
				     "while an ack waits, must read message",
				     id_of(msg));
		else
			report_event(books->name, "must read message",
				     id_of(msg));
	} else {
		msg->fate = CHECK_DELIVERED;
		if (msg->large)
			report_event(books->name,
				     "delivers, with rlen 0, message",
				     id_of(msg));
		else
			report_event(books->name, "delivers small message",
				     id_of(msg));
	}
}

void check_reposted(struct check_books *books)
{
	books->peer->credits_held--;
	books->owed++;
	report_event(books->name, "reposts a receive, and owes", books->owed);
}

void check_read(struct check_books *books, u32 id, u64 body)
{
	struct check_msg *msg = &msgs[id];

	require(msg->fate == CHECK_READING, books->name,
		"message %u is delivered twice", id);
	require(body == check_body(id), books->name,
		"wrong bytes: message %u changed before its READ ran", id);
	report_event(books->name, "delivers large message", id);
	msg->fate = CHECK_DELIVERED;
	books->nr_reading--;
}

void check_reclaimed(struct check_books *books, const struct rio_job *job)
{
	struct check_msg *msg = first_msg(&books->lent, lent_node);

	books->closing = true;
	if (!msg)
		msg = first_msg(&books->large, node);
	if (!msg)
		msg = first_msg(&books->small, node);
	if (!msg) {
		require(!job, books->name,
			"reclaims a job that is not its own");
		return;
	}
	require(job == msg->job, books->name, "does not give message %u back",
		id_of(msg));
	if (msg->lent) {
		report_event(books->name, "reclaims lent message", id_of(msg));
		end_loan(books, msg);
	} else {
		report_event(books->name, "reclaims queued message",
			     id_of(msg));
		withdraw(msg);
	}
}

void check_closed(struct check_books *books)
{
	require(!books->nr_incomplete, books->name,
		"%u messages never complete", books->nr_incomplete);
	check_stats(books);
}

void check_at_rest(const struct check_books *books, bool can_lend,
		   u32 slow_reads)
{
	const struct check_books *peer = books->peer;

	require(!books->credits_on_wire && !books->credits_returning &&
			!noop_is_due(peer),
		books->name, "no progress: its credits do not come back");
	require(!job_due(books, can_lend), books->name,
		"no progress: a job could go");
	require(books->throttled || !peer->credits_held, books->name,
		"no progress: input waits without a throttle");
	require(books->nr_reading <= slow_reads, books->name,
		"no progress: %u READs wait, and %u are slow",
		books->nr_reading, slow_reads);
	require(!ack_due(books), books->name, "no progress: an ack could go");
	require(!list_empty(&peer->unacked) || !books->nr_lent, books->name,
		"no progress: %u acks never came", books->nr_lent);
	check_stats(books);

	if (books->throttled && peer->throttled && !is_idle(books))
		report_event(books->name,
			     "rests, both throttled, with credits:",
			     books->credits);
	if (slow_reads)
		report_event(books->name,
			     "rests behind slow READs:", slow_reads);
}

void check_finished(const struct check_books *books)
{
	require(!books->nr_incomplete && is_idle(books) &&
			list_empty(&books->input),
		books->name, "no progress: %u messages never complete",
		books->nr_incomplete);
}
