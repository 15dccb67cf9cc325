// SPDX-License-Identifier: GPL-2.0
/*
 * Wire version 2 under any terms: one frame alone; and a connection that both
 * lends and borrows, with a rival for its one flow slot on each side.
 */
#include "proto/rio/grants.h"
#include "tests/fuzz/frames.h"

#define NR_JOBS 8
#define LONG_LEN 40000
#define WINDOW (3 * LONG_LEN)

enum step {
	STEP_ANY_FRAME,
	STEP_SOUND_FRAME, /* in itself, though perhaps not in its place */
	STEP_CONSUME,
	STEP_ANSWER,
	STEP_QUEUE,
	STEP_CANCEL,
	STEP_SEND,
	STEP_RIVAL,
	NR_STEPS,
};

struct job {
	struct rio_job job;
	bool given; /* to the flow */
	bool lent;
	struct rio_tag tag;
};

/* Its buffer has exactly the bytes received, and goes when a host's would. */
struct recv {
	struct rio_input input;
	void *buf;
};

enum loan_state {
	LOAN_FREE,
	LOAN_ARRIVED,
	LOAN_SERVED,
	LOAN_RETURNING,
};

static struct host {
	struct rio_flow flow;
	struct job jobs[NR_JOBS];
	enum loan_state loans[RIO_SLOTS_MAX];
	struct rio_claim claim, rival_claim;
	struct rio_grant grant, rival_grant;
	/* Counted from the frames alone. */
	u32 our_credits_out;
	u32 their_credits_out;
	u32 nr_lent;
	u32 nr_borrowed; /* READ_REQs too */
} host;

static struct rio_slots lending;
static struct rio_grants grants;
static u64 scratch[RIO_FRAME_SIZE_MAX / sizeof(u64)];

static struct rio_terms take_terms(struct input *in)
{
	struct rio_terms peer = RIO_TERMS_MOST, agreed;

	peer.features = take_u8(in);
	peer.depth = max_t(u32, take_u8(in), RIO_DEPTH_MIN);
	peer.slots = take_u8(in) ?: 1;
	peer.frame_size = RIO_FRAME_SIZE +
			  take_u8(in) % 2 * RIO_FRAME_SIZE_STEP;
	peer.medium_max = LONG_LEN / 2;
	peer.window = WINDOW;
	require(rio_terms_agree(&RIO_TERMS_MOST, &peer, &agreed));
	return agreed;
}

static void seed_terms(u8 features)
{
	seed_begin();
	seed_u8(features);
	seed_u8(RIO_DEPTH_DEFAULT);
	seed_u8(3);
	seed_u8(0);
}

static void check_ranges(const struct rio_ranges *ranges)
{
	u32 nr = rio_ranges_count(ranges);

	require(nr && nr <= RIO_LOAN_RANGES_MAX);
	for (u32 i = 0; i < nr; i++)
		require(ranges->range[i].addr + ranges->range[i].len >
			ranges->range[i].addr);
	require(rio_ranges_len(ranges, ranges->nr_sources, ranges->nr_sinks) <=
		RIO_MSG_MAX);
}

/* Each message lies in the frame, and has the length that it claims. */
static void check_frame(struct rio_frame frame, const void *buf, u32 received,
			const struct rio_terms *terms)
{
	u32 size = le32_to_cpu(((const struct rio_wire_hdr *)buf)->size);

	require(size <= received && size <= terms->frame_size);
	require(frame.type < RIO_NR_FRAME_TYPES);
	if (frame.type == RIO_LOAN) {
		check_ranges(&frame.ranges);
		require(frame.rest == rio_ranges_len(&frame.ranges, 0,
						     frame.ranges.nr_sources));
	}
	if (!rio_frame_has_msg(&frame) || frame.type == RIO_PART)
		return;
	do {
		u64 len = (u64)frame.head_len + frame.remote.len + frame.rest;

		require(frame.head_len >= RIO_MSG_HDR_SIZE);
		require(frame.head > buf &&
			frame.head + frame.head_len <= buf + size);
		require(len == le32_to_cpu(*(const __le32 *)frame.head));
		require(len <= (frame.type == RIO_MEDIUM ? terms->medium_max :
							   RIO_MSG_MAX));
	} while (frame.type == RIO_BATCH && rio_frame_next_msg(&frame));
}

/* Zeros follow the input, so that a short one can be a long frame. */
void fuzz_frame_v2(struct input *in)
{
	struct rio_terms terms = take_terms(in);
	u32 received = take_u16(in);
	void *buf = take_copy(in, received);
	struct rio_frame frame;

	if (!rio_frame_parse(buf, received, &terms, &frame))
		check_frame(frame, buf, received, &terms);
	free(buf);
}

/* Builds it in @scratch, and returns its size. @arg varies its lengths. */
static u32 build_frame(enum rio_frame_type type, u32 credits, u8 arg,
		       const struct rio_terms *terms)
{
	const struct job *job = &host.jobs[arg % NR_JOBS];
	struct rio_frame frame = {
		.type = type,
		.credits = credits,
		.xid = job->job.xid,
		.tag = job->tag,
		.window = arg * 1000,
		.wait_us = arg,
		.head_len = rio_type_has_msg(type) ? RIO_MSG_HDR_SIZE : 0,
	};
	__le32 *head;
	u32 size;

	if (type == RIO_MEDIUM || type == RIO_PART)
		frame.head_len = type == RIO_PART && arg ?
					 arg :
					 rio_terms_payload(terms);
	if (type == RIO_MEDIUM || type == RIO_LOAN || type == RIO_REPLY)
		frame.rest = arg / NR_JOBS +
			     (arg & 128 ? rio_terms_payload(terms) : 0);
	if (type == RIO_LOAN)
		frame.ranges = (struct rio_ranges){
			.nr_sources = !!frame.rest,
			.nr_sinks = 1,
			.may_invalidate = true,
			.range = { { 0, 1, frame.rest ?: LONG_LEN },
				   { 0, arg & 1, LONG_LEN } },
		};
	if (type == RIO_BATCH)
		frame.head_len *= 2;

	size = rio_frame_encode(scratch, &frame);
	head = (void *)scratch + size - frame.head_len;
	head[0] = cpu_to_le32(type == RIO_BATCH ? RIO_MSG_HDR_SIZE :
						  rio_frame_msg_len(&frame));
	head[RIO_MSG_HDR_SIZE / sizeof(*head)] = head[0];
	return size;
}

void seed_frame_v2(void)
{
	for (u32 type = RIO_BATCH; type < RIO_NR_FRAME_TYPES; type++) {
		u32 size = build_frame(type, 1, NR_JOBS, &RIO_TERMS_V1(0));

		seed_terms(RIO_FEATURES_ALL);
		seed_u16(size);
		seed_put(scratch, min_t(u32, size, 128));
	}
}

static struct job *own_job(struct rio_job *job)
{
	return container_of(job, struct job, job);
}

static enum loan_state *state_of(const struct rio_loan *loan)
{
	return &host.loans[loan - host.flow.borrower.loans];
}

static void take_back(struct rio_job *job)
{
	require(own_job(job)->given && job->state == RIO_JOB_IDLE);
	own_job(job)->given = false;
}

static void note_return(const struct rio_input *input, const u32 *invalidated)
{
	struct rio_job *job = input->acked;

	require(job && own_job(job)->lent);
	own_job(job)->lent = false;
	host.nr_lent--;
	if (input->frame.type == RIO_READ_ACK) {
		require(job->type == RIO_READ_REQ && !invalidated);
	} else {
		require(job->type == RIO_LOAN);
		require(!memcmp(&own_job(job)->tag, &input->frame.tag,
				sizeof(struct rio_tag)));
		require(input->frame.rest <= job->sink_len);
		require(invalidated ? *invalidated == own_job(job) - host.jobs :
				      job->invalidated < 0);
	}
	if (job->busy) {
		require(rio_flow_pause_us(&host.flow, job->xid) -
				RIO_BACKOFF_LEAST_US <=
			RIO_WAIT_MAX_US - RIO_BACKOFF_LEAST_US);
		rio_flow_requeue(&host.flow, job);
	} else if (input->frame.type != RIO_REPLY) {
		take_back(job);
	}
}

static void note_received(const struct rio_input *input, const u32 *invalidated)
{
	enum rio_frame_type type = input->frame.type;

	require(input->frame.credits <= host.our_credits_out);
	host.our_credits_out -= input->frame.credits;
	host.their_credits_out += rio_type_costs_credit(type);
	host.nr_borrowed += rio_type_lends(type);
	require(host.their_credits_out <= host.flow.terms.depth);
	require(host.nr_borrowed <= host.flow.terms.slots);

	if (type == RIO_READ_ACK || rio_type_ends_loan(type))
		note_return(input, invalidated);
	else
		require(!input->acked && !invalidated);
	if (type == RIO_LOAN) {
		require(*state_of(input->loan) == LOAN_FREE);
		*state_of(input->loan) = LOAN_ARRIVED;
	}
}

static void free_recv(struct rio_input *input)
{
	struct recv *recv = container_of(input, struct recv, input);

	free(recv->buf);
	free(recv);
}

/* A job's keys are all its place among the jobs; @key is that plus 1, or 0. */
static void receive(void *buf, u32 received, u32 key)
{
	const u32 *invalidated = key-- ? &key : NULL;
	struct recv *recv = malloc(sizeof(*recv));
	struct rio_input *input = &recv->input;
	static struct host before;

	recv->buf = buf;
	memcpy(&before, &host, sizeof(host));
	if (rio_flow_receive(&host.flow, input, buf, received, invalidated)) {
		before.flow.stats = host.flow.stats;
		require(!memcmp(&before, &host, sizeof(host)));
		free_recv(input);
		return;
	}
	check_frame(input->frame, buf, received, &host.flow.terms);
	note_received(input, invalidated);
	if (!rio_frame_has_msg(&input->frame))
		free_recv(input);
}

static void receive_any(u8 key, struct input *in)
{
	u32 received = take_u16(in) % (host.flow.terms.frame_size + 1);

	receive(take_copy(in, received), received, key);
}

static void receive_sound(u8 type, struct input *in)
{
	u8 header = take_u8(in), arg = take_u8(in);
	u32 size = build_frame(type % RIO_NR_FRAME_TYPES, header % 16, arg,
			       &host.flow.terms);

	receive(memcpy(malloc(size), scratch, size), size, header / 16);
}

static void release(struct rio_input *input)
{
	struct rio_input *part, *next;

	list_for_each_entry_safe(part, next, &input->parts, link) {
		free_recv(part);
		rio_flow_reposted(&host.flow);
	}
	free_recv(input);
	rio_flow_reposted(&host.flow);
}

static void check_parts(const struct rio_input *input)
{
	const struct rio_input *part;
	u32 rest = 0;

	list_for_each_entry(part, &input->parts, link)
		rest += part->frame.head_len;
	require(rest ==
		(input->frame.type == RIO_MEDIUM ? input->frame.rest : 0));
}

static bool consume(bool discard)
{
	struct rio_input *input = rio_flow_next_input(&host.flow);

	if (!input)
		return false;
	check_parts(input);
	if (input->loan && !rio_grants_admit(&grants, &host.grant, input)) {
		*state_of(input->loan) = LOAN_RETURNING;
	} else {
		if (rio_flow_consume(&host.flow, input, discard) &&
		    !input->loan)
			rio_flow_read_done(&host.flow, input->slot);
		if (input->loan)
			*state_of(input->loan) = LOAN_SERVED;
	}
	if (input->acked)
		take_back(input->acked);
	if (rio_input_spent(input))
		release(input);
	return true;
}

/* Answers the first loan that is served: with a reply, if @job is free. */
static bool answer(struct job *job, u32 len)
{
	for (u32 i = 0; i < RIO_SLOTS_MAX; i++) {
		struct rio_loan *loan = &host.flow.borrower.loans[i];

		if (host.loans[i] != LOAN_SERVED)
			continue;
		host.loans[i] = LOAN_RETURNING;
		if (!len || job->given) {
			rio_flow_give_back(&host.flow, loan);
			return true;
		}
		job->given = true;
		rio_flow_queue_reply(&host.flow, &job->job, RIO_MSG_HDR_SIZE,
				     len, loan);
		return true;
	}
	return false;
}

static u32 msg_len(u32 kind)
{
	static const u32 lens[] = { 25, LONG_LEN / 2, LONG_LEN, 2 * LONG_LEN };

	return lens[kind % ARRAY_SIZE(lens)];
}

static void queue(struct job *job, u32 kind)
{
	const struct rio_request_shape shape = {
		.head_len = RIO_MSG_HDR_SIZE,
		.len = msg_len(kind % 3),
		.reply_body_len = kind == 3 ? LONG_LEN : 0,
	};

	if (job->given)
		return;
	job->given = true;
	rio_flow_queue_request(&host.flow, &job->job, &shape);
}

static void lend(struct rio_tx *tx)
{
	const struct rio_job *job = tx->job;
	u32 key = own_job(tx->job) - host.jobs;

	tx->remote = (struct rio_remote){ 0, key, job->remote_len };
	tx->ranges = (struct rio_ranges){
		.nr_sources = !!job->remote_len,
		.nr_sinks = !!job->sink_len,
		.may_invalidate = true,
		.range[0] = { 0, key, job->remote_len ?: job->sink_len },
	};
}

static void note_sent(const struct rio_tx *tx, const struct rio_frame *frame)
{
	require(frame->credits <= host.their_credits_out);
	host.their_credits_out -= frame->credits;
	host.our_credits_out += rio_type_costs_credit(frame->type);
	require(host.our_credits_out <= host.flow.terms.depth);
	host.nr_borrowed -= tx->loan || frame->type == RIO_READ_ACK;
	if (tx->loan) {
		require(*state_of(tx->loan) == LOAN_RETURNING);
		require(frame->rest <= tx->loan->sink_len);
		*state_of(tx->loan) = LOAN_FREE;
	}
	if (rio_type_lends(frame->type)) {
		require(++host.nr_lent <= host.flow.terms.slots);
		require(!own_job(tx->job)->lent);
		own_job(tx->job)->lent = true;
		own_job(tx->job)->tag = frame->tag;
	}
}

static bool send_one(u32 free_keys)
{
	struct rio_piece piece = {};
	struct rio_frame frame;
	struct rio_job *job;
	struct rio_tx tx;
	u32 size;

	host.flow.lender.contended = rio_slots_contended(&lending);
	if (rio_flow_slot_due(&host.flow))
		rio_flow_settle_slot(&host.flow, &lending, &host.claim);
	if (rio_grant_is_spent(&host.grant))
		rio_grants_release(&grants, &host.grant, 1);
	if (!rio_flow_next_tx(&host.flow, free_keys, &tx))
		return false;

	if (rio_type_lends(tx.type))
		lend(&tx);
	while (rio_tx_next_piece(&host.flow, &tx, &piece)) {
		require(piece.at + piece.len <= host.flow.terms.frame_size);
		*(__le32 *)((void *)scratch + piece.at) =
			cpu_to_le32(piece.job->len);
	}
	size = rio_flow_emit(&host.flow, &tx, scratch);
	require(!rio_frame_parse(scratch, size, &host.flow.terms, &frame));
	note_sent(&tx, &frame);
	while ((job = rio_flow_take_copied(&host.flow)))
		take_back(job);
	return true;
}

/* The rival comes or goes; or the backoff timer fires. */
static void disturb(u8 arg)
{
	if (arg & 1)
		rio_slots_acquire(&lending, &host.rival_claim);
	else
		rio_slots_release(&lending, &host.rival_claim);
	if (arg & 2 && host.grant.claim.state == RIO_CLAIM_IDLE)
		rio_slots_acquire(&grants.table, &host.rival_grant.claim);
	else
		rio_grants_release(&grants, &host.rival_grant, 1);
	if (arg & 4)
		rio_flow_resume(&host.flow);
}

static void step(struct input *in)
{
	u8 byte = take_u8(in), arg = byte / NR_STEPS;
	struct job *job = &host.jobs[arg % NR_JOBS];

	switch (byte % NR_STEPS) {
	case STEP_ANY_FRAME:
		receive_any(arg, in);
		break;
	case STEP_SOUND_FRAME:
		receive_sound(arg, in);
		break;
	case STEP_CONSUME:
		consume(arg & 1);
		break;
	case STEP_ANSWER:
		answer(job, msg_len(arg / NR_JOBS));
		break;
	case STEP_QUEUE:
		queue(job, arg / NR_JOBS);
		break;
	case STEP_CANCEL:
		if (!rio_flow_cancel(&host.flow, &job->job))
			take_back(&job->job);
		break;
	case STEP_SEND:
		send_one(arg);
		break;
	case STEP_RIVAL:
		disturb(arg);
		break;
	}
}

/* Whatever the peer did, it gets all its memory back, and we all our jobs. */
static void wind_down(void)
{
	struct rio_job *job;

	while (consume(true) || answer(NULL, 0))
		;
	for (u32 i = 0; i < NR_JOBS; i++)
		if (!rio_flow_cancel(&host.flow, &host.jobs[i].job))
			take_back(&host.jobs[i].job);
	while (send_one(0))
		;
	require(!host.nr_borrowed && !host.flow.borrower.bytes);

	while ((job = rio_flow_reclaim(&host.flow)))
		take_back(job);
	for (u32 i = 0; i < NR_JOBS; i++)
		require(!host.jobs[i].given);
	require(rio_flow_idle(&host.flow));
	if (host.flow.medium)
		release(host.flow.medium);
}

void fuzz_flow_v2(struct input *in)
{
	struct rio_terms terms = take_terms(in);

	memset(&host, 0, sizeof(host));
	rio_slots_init(&lending, 1, RIO_GENERATION_NONE - 2);
	rio_slots_init(&grants.table, 1, 0);
	grants.budget = WINDOW;
	grants.least = LONG_LEN;
	grants.most = WINDOW;
	host.grant.flow = &host.flow;
	rio_flow_init(&host.flow, RIO_DEPTH_DEFAULT);
	require(!rio_flow_agree(&host.flow, &terms, WINDOW, true));
	host.flow.borrower.can_invalidate = true;
	while (in->len)
		step(in);
	wind_down();
}

static void seed_step(enum step step, u32 arg)
{
	seed_u8(arg * NR_STEPS + step);
}

static void seed_sound(enum rio_frame_type type, u8 key, u8 arg)
{
	seed_step(STEP_SOUND_FRAME, type);
	seed_u8(16 * key);
	seed_u8(arg);
}

static void seed_steps(enum step step, u32 arg, u32 count)
{
	while (count--)
		seed_step(step, arg);
}

static void seed_lending(void)
{
	for (u32 job = 0; job < 3; job++)
		seed_step(STEP_QUEUE, 3 * NR_JOBS + job);
	seed_steps(STEP_SEND, RIO_LOAN_RANGES_MAX, 4);
	seed_step(STEP_RIVAL, 1);
	seed_sound(RIO_REPLY, 1, NR_JOBS);
	seed_sound(RIO_RETURN, 0, 1);
	seed_sound(RIO_BUSY, 3, 2);
	seed_sound(RIO_GRANT, 0, 100);
	seed_step(STEP_CONSUME, false);
	seed_steps(STEP_SEND, RIO_LOAN_RANGES_MAX, 2);
}

static void seed_borrowing(u8 rival)
{
	seed_step(STEP_RIVAL, rival);
	for (u32 i = 0; i < 3; i++)
		seed_sound(RIO_LOAN, 0, 128 * (i > 0));
	seed_steps(STEP_CONSUME, false, 3);
	seed_step(STEP_ANSWER, 2 * NR_JOBS);
	seed_step(STEP_RIVAL, 0);
	seed_steps(STEP_SEND, 0, 5);
}

static void seed_copying(void)
{
	seed_sound(RIO_BATCH, 0, 0);
	seed_sound(RIO_MEDIUM, 0, 128);
	seed_sound(RIO_PART, 0, 0);
	seed_sound(RIO_PART, 0, 128 / NR_JOBS);
	seed_steps(STEP_CONSUME, false, 3);
	seed_step(STEP_QUEUE, 0);
	seed_step(STEP_QUEUE, 1);
	seed_step(STEP_QUEUE, NR_JOBS + 2);
	seed_steps(STEP_SEND, 0, 5);
}

void seed_flow_v2(void)
{
	seed_terms(RIO_FEATURES_ALL);
	seed_lending();
	seed_terms(RIO_FEATURES_ALL);
	seed_borrowing(0);
	seed_terms(RIO_FEATURES_ALL);
	seed_borrowing(2);
	seed_terms(RIO_FEATURE_LEND);
	seed_borrowing(0);
	seed_terms(RIO_FEATURES_ALL);
	seed_copying();
}
