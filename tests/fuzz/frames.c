// SPDX-License-Identifier: GPL-2.0
/*
 * One frame alone; and a connection, on which any frames arrive among the steps
 * of a host that keeps the rules. A refusal changes nothing, so it goes on.
 * This is wire version 1, and frames_v2.c has the same for version 2.
 */
#include "tests/fuzz/frames.h"

#include "proto/rio/flow.h"

#define NR_JOBS 8

enum step {
	STEP_ANY_FRAME,
	STEP_SOUND_FRAME, /* in itself, though perhaps not in its place */
	STEP_CONSUME,
	STEP_READ_DONE,
	STEP_QUEUE,
	STEP_CANCEL,
	STEP_SEND,
	STEP_THROTTLE,
	NR_STEPS,
};

struct job {
	struct rio_job job;
	enum rio_job_state state; /* as the host has seen it go */
	u32 len;
	u64 xid;
};

/* A READ_REQ that the peer has not had its ack for. */
struct debt {
	u64 xid;
	u32 slot;
	bool reading;
	bool settled;
};

static struct host {
	struct rio_flow flow;
	u32 depth;
	struct job jobs[NR_JOBS];
	struct debt debts[RIO_DEPTH_MAX]; /* oldest first */
	u32 nr_debts;
	u32 nr_held; /* messages in the input queue */
	/* Counted from the frames alone. */
	u32 our_credits_out;
	u32 their_credits_out;
	u32 nr_lent;
} host;

static void check_frame(const struct rio_frame *frame, const void *buf,
			u32 received)
{
	const struct rio_wire_hdr *hdr = buf;
	u32 size = le32_to_cpu(hdr->size);
	struct rio_wire_read_req again;
	u32 meant;

	require(size <= received && size <= RIO_FRAME_SIZE);
	if (rio_frame_has_msg(frame)) {
		u64 len = (u64)frame->head_len + frame->remote.len;

		require(frame->head_len >= RIO_MSG_HDR_SIZE);
		require(frame->head + frame->head_len == buf + size);
		require(len == le32_to_cpu(*(const __le32 *)frame->head));
		require(len <= RIO_MSG_MAX);
		require(frame->remote.addr + frame->remote.len >=
			frame->remote.addr);
	}

	/* Only a NOOP's body and an ack's padding are free. */
	rio_frame_encode(&again, frame);
	meant = rio_frame_fixed_size(frame->type);
	require(meant <= size);
	if (frame->type == RIO_NOOP)
		again.hdr.size = hdr->size;
	if (frame->type == RIO_READ_ACK)
		meant = offsetof(struct rio_wire_read_ack, padding);
	require(!memcmp(&again, buf, meant));
}

/* Zeros follow the input, so that a short one can be a long frame. */
static void fuzz_frame(struct input *in)
{
	u32 received = take_u16(in);
	void *buf = take_copy(in, received);
	enum rio_refusal refusal;
	struct rio_frame frame;

	refusal = rio_frame_parse(buf, received,
				  &RIO_TERMS_V1(RIO_DEPTH_DEFAULT), &frame);
	require(refusal < RIO_NR_REFUSALS && rio_refusal_text(refusal));
	if (!refusal)
		check_frame(&frame, buf, received);
	free(buf);
}

static u32 build_frame(void *buf, const struct rio_frame *frame)
{
	__le32 *msg_len = buf + rio_frame_fixed_size(frame->type);

	if (rio_frame_has_msg(frame))
		*msg_len = cpu_to_le32(rio_frame_msg_len(frame));
	return rio_frame_encode(buf, frame);
}

static struct rio_frame sound_frame(enum rio_frame_type type, u32 credits,
				    u64 xid, u32 remote_len)
{
	struct rio_frame frame = { .type = type, .credits = credits };

	frame.xid = xid;
	frame.head_len = rio_frame_has_msg(&frame) ? RIO_MSG_HDR_SIZE : 0;
	frame.remote.len = type == RIO_READ_REQ ? remote_len : 0;
	return frame;
}

static void seed_one_frame(const struct rio_frame *frame)
{
	u64 buf[8] = {};
	u32 size = build_frame(buf, frame);

	seed_u16(size);
	seed_put(buf, min_t(u32, size, sizeof(buf)));
}

static void seed_frame(void)
{
	struct rio_frame frame;

	for (u32 type = RIO_IMMEDIATE; type <= RIO_READ_ACK; type++) {
		frame = sound_frame(type, 1, 1, RIO_MSG_MAX - RIO_MSG_HDR_SIZE);
		seed_begin();
		seed_one_frame(&frame);
	}
	frame = (struct rio_frame){ .head_len = RIO_IMMEDIATE_MAX };
	seed_begin();
	seed_one_frame(&frame);
}

static void note_ack(const struct rio_input *input)
{
	struct job *job;

	require(input->acked);
	job = container_of(input->acked, struct job, job);
	require(job->state == RIO_JOB_LENT && job->xid == input->frame.xid);
	job->state = RIO_JOB_IDLE;
	host.nr_lent--;
	for (u32 i = 0; host.flow.strict_acks && i < NR_JOBS; i++)
		require(host.jobs[i].state != RIO_JOB_LENT ||
			host.jobs[i].xid > job->xid);
}

static void note_message(const struct rio_input *input)
{
	require(++host.their_credits_out <= host.depth);
	host.nr_held++;
	if (input->frame.type != RIO_READ_REQ)
		return;
	require(host.nr_debts < host.depth && input->slot < host.depth);
	for (u32 i = 0; i < host.nr_debts; i++)
		require(host.debts[i].slot != input->slot);
	host.debts[host.nr_debts++] = (struct debt){ .xid = input->frame.xid,
						     .slot = input->slot };
}

static void receive(const void *buf, u32 received)
{
	struct rio_input *input = malloc(sizeof(*input));
	struct rio_flow before;

	memcpy(&before, &host.flow, sizeof(before));
	if (rio_flow_receive(&host.flow, input, buf, received, NULL)) {
		require(host.flow.stats.count[RIO_STAT_FRAMES_REFUSED] ==
			before.stats.count[RIO_STAT_FRAMES_REFUSED] + 1);
		before.stats = host.flow.stats;
		require(!memcmp(&before, &host.flow, sizeof(before)));
		free(input);
		return;
	}

	check_frame(&input->frame, buf, received);
	require(input->frame.credits <= host.our_credits_out);
	host.our_credits_out -= input->frame.credits;
	if (input->frame.type == RIO_READ_ACK)
		note_ack(input);
	if (rio_frame_has_msg(&input->frame))
		note_message(input);
	else
		free(input);
}

static void receive_any(struct input *in)
{
	u32 received = take_u16(in) % (RIO_FRAME_SIZE + 1);
	void *buf = take_copy(in, received);

	receive(buf, received);
	free(buf);
}

static void receive_sound(u8 arg, struct input *in)
{
	struct rio_frame frame, parsed;
	u64 buf[8] = {};
	u32 size;

	frame = sound_frame(arg % 4, arg / 8, take_u8(in), arg & 4);
	size = build_frame(buf, &frame);
	require(!rio_frame_parse(buf, size, &host.flow.terms, &parsed));
	receive(buf, size);
}

static bool consume(bool discard)
{
	struct rio_input *input = rio_flow_next_input(&host.flow);
	struct debt *debt = host.debts;
	bool must_read;

	require(!input == (host.flow.throttled || !host.nr_held));
	if (!input)
		return false;
	must_read = rio_flow_consume(&host.flow, input, discard);
	require(must_read == (!discard && input->frame.remote.len));
	if (input->frame.type == RIO_READ_REQ) {
		while (debt->slot != input->slot)
			debt++;
		debt->reading = must_read;
		debt->settled = !must_read;
	}
	free(input);
	host.nr_held--;
	rio_flow_reposted(&host.flow);
	return true;
}

static void read_done(u32 i)
{
	struct debt *debt = &host.debts[i];

	if (i >= host.nr_debts || !debt->reading)
		return;
	debt->reading = false;
	debt->settled = true;
	rio_flow_read_done(&host.flow, debt->slot);
}

static void queue(struct job *job, bool large)
{
	if (job->state != RIO_JOB_IDLE)
		return;
	job->state = RIO_JOB_QUEUED;
	job->len = RIO_IMMEDIATE_MAX + large;
	rio_flow_queue(&host.flow, &job->job, RIO_MSG_HDR_SIZE, job->len);
}

static void cancel(struct job *job)
{
	bool queued = job->state == RIO_JOB_QUEUED;

	require(!rio_flow_cancel(&host.flow, &job->job) == queued);
	if (queued)
		job->state = RIO_JOB_IDLE;
}

static void note_sent(const struct rio_frame *frame, struct job *job)
{
	require(frame->credits == host.their_credits_out - host.nr_held);
	host.their_credits_out -= frame->credits;
	if (frame->type == RIO_READ_ACK) {
		require(host.nr_debts && host.debts->settled);
		require(frame->xid == host.debts->xid);
		memmove(host.debts, host.debts + 1,
			--host.nr_debts * sizeof(*host.debts));
	}
	if (!job)
		return;
	require(job->state == RIO_JOB_QUEUED);
	require(++host.our_credits_out <= host.depth);
	job->state = RIO_JOB_IDLE;
	if (frame->type == RIO_READ_REQ) {
		require(++host.nr_lent <= host.depth);
		job->state = RIO_JOB_LENT;
		job->xid = frame->xid;
	}
}

static bool send_one(bool can_lend)
{
	static __le32 buf[RIO_FRAME_SIZE / sizeof(__le32)]
		__attribute__((aligned(8)));
	struct job *job = NULL;
	struct rio_frame frame;
	struct rio_tx tx;

	if (!rio_flow_next_tx(&host.flow, can_lend, &tx))
		return false;
	if (tx.job) {
		job = container_of(tx.job, struct job, job);
		require(tx.type == RIO_IMMEDIATE || can_lend);
		tx.remote.len = job->job.remote_len;
		buf[rio_frame_fixed_size(tx.type) / sizeof(*buf)] =
			cpu_to_le32(job->len);
	}
	require(!rio_frame_parse(buf, rio_flow_emit(&host.flow, &tx, buf),
				 &host.flow.terms, &frame));
	require(rio_flow_take_copied(&host.flow) ==
		(tx.type == RIO_IMMEDIATE ? tx.job : NULL));
	note_sent(&frame, job);
	return true;
}

static void step(struct input *in)
{
	u8 byte = take_u8(in), arg = byte / NR_STEPS;
	struct job *job = &host.jobs[arg % NR_JOBS];

	switch (byte % NR_STEPS) {
	case STEP_ANY_FRAME:
		receive_any(in);
		break;
	case STEP_SOUND_FRAME:
		receive_sound(arg, in);
		break;
	case STEP_CONSUME:
		consume(arg & 1);
		break;
	case STEP_READ_DONE:
		read_done(arg);
		break;
	case STEP_QUEUE:
		queue(job, arg & NR_JOBS);
		break;
	case STEP_CANCEL:
		cancel(job);
		break;
	case STEP_SEND:
		send_one(arg & 1);
		break;
	case STEP_THROTTLE:
		host.flow.throttled = arg & 1;
		break;
	}
}

/* Whatever the peer did, it gets all its acks, and we get all our jobs back. */
static void wind_down(void)
{
	struct rio_job *job;

	host.flow.throttled = false;
	while (consume(true))
		;
	for (u32 i = 0; i < host.nr_debts; i++)
		read_done(i);
	while (send_one(true))
		;
	require(!host.nr_debts);
	require(host.their_credits_out < rio_noop_threshold(host.depth));

	while ((job = rio_flow_reclaim(&host.flow))) {
		struct job *ours = container_of(job, struct job, job);

		require(ours->state != RIO_JOB_IDLE);
		ours->state = RIO_JOB_IDLE;
	}
	for (u32 i = 0; i < NR_JOBS; i++)
		require(host.jobs[i].state == RIO_JOB_IDLE);
	require(rio_flow_idle(&host.flow));
}

static void fuzz_flow(struct input *in)
{
	u32 depth = take_u8(in);

	if (depth < RIO_DEPTH_MIN || depth > RIO_DEPTH_MAX)
		return;
	memset(&host, 0, sizeof(host));
	host.depth = depth;
	rio_flow_init(&host.flow, depth);
	host.flow.strict_acks = take_u8(in) & 1;
	while (in->len)
		step(in);
	wind_down();
}

static void seed_step(enum step step, u32 arg)
{
	seed_u8(arg * NR_STEPS + step);
}

/* Two large messages in each direction, which end in the reverse order. */
static void seed_exchange(void)
{
	for (u8 xid = 1; xid <= 2; xid++) {
		struct rio_frame request = sound_frame(RIO_READ_REQ, 0, xid, 1);

		seed_step(STEP_QUEUE, NR_JOBS + xid);
		seed_step(STEP_SEND, true);
		seed_step(STEP_ANY_FRAME, 0);
		seed_one_frame(&request);
		seed_step(STEP_CONSUME, false);
	}
	/* At the least depth, a third has a credit and no slot. */
	seed_step(STEP_SEND, true);
	seed_step(STEP_SOUND_FRAME, RIO_READ_REQ);
	seed_u8(3);
	for (u8 xid = 2; xid >= 1; xid--) {
		seed_step(STEP_READ_DONE, xid - 1);
		seed_step(STEP_SEND, true);
		seed_step(STEP_SOUND_FRAME, RIO_READ_ACK);
		seed_u8(xid);
	}
}

static void seed_flow(void)
{
	for (u32 strict = 0; strict < 2; strict++) {
		seed_begin();
		seed_u8(RIO_DEPTH_MIN + strict);
		seed_u8(strict);
		seed_exchange();
	}
}

const struct fuzz_part fuzz_parts[] = {
	{ "frame", fuzz_frame, seed_frame },
	{ "flow", fuzz_flow, seed_flow },
	{ "frame2", fuzz_frame_v2, seed_frame_v2 },
	{ "flow2", fuzz_flow_v2, seed_flow_v2 },
	{},
};
