// SPDX-License-Identifier: GPL-2.0
/*
 * One seed's run: its nodes, its terms, and a few phases in each of which the
 * steps get new odds. Leaving a step out for a phase is a long delay.
 */
#include "tests/model/simulation.h"
#include "tests/model/v2/world.h"

#define PHASES_MAX 8
#define PHASE_TURNS_MAX 400
#define WEIGHT_MAX 8
#define BACKLOG_MAX (2 * RIO_TURN_LOANS)
#define LONG_LEN 200000U
/* More than the messages of a run can cause, unless they go round and round. */
#define STEPS_MAX (1000 * WORLD_MSGS_MAX)

struct world world;

enum action {
	/* What the transport and the link do. */
	SEND,
	CARRY,
	POLL_RECV,
	OFFER,
	REPOST,
	RUN_READ,
	INVALIDATE,
	POLL_SEND,
	TAKE_ACCEPT,
	RECOVER,
	/* What the clients do. */
	ANSWER,
	SUBMIT,
	/* What disturbs them: less often, and never in a burst. */
	FIRST_DISTURBANCE,
	CANCEL = FIRST_DISTURBANCE,
	THROTTLE,
	UNTHROTTLE,
	HOLD_READ,
	RELEASE_READS,
	RESUME,
	REVIEW,
	NR_ACTIONS,
};

struct phase {
	/* Each is 2 * action + side, as many times as its weight. */
	u8 choices[2 * NR_ACTIONS * WEIGHT_MAX];
	u32 nr_choices;
	u32 burst_max;
	/* In sixteenths. */
	u32 loan_odds;
	u32 discard_odds;
	u32 hold_odds;
};

static u32 nr_conns;
static bool cramped; /* so that every receive can be in use at once */

static bool chance(u32 sixteenths)
{
	return sixteenths && random_u64() % 16 < sixteenths;
}

/* Small limits reach every corner soonest. */
static u32 random_limit(u32 least, u32 usual, u32 most)
{
	return random_edgy(least, one_in(12) ? most : usual);
}

static void random_node(struct node *node)
{
	struct rio_grants *grants = &node->grants;
	u32 seed = one_in(2) ? RIO_GENERATION_NONE - random_in(0, 4) :
			       random_u64();

	rio_slots_init(&node->lending, random_in(1, 3), seed);
	rio_slots_init(&grants->table, one_in(2) ? 1 : random_in(1, 3), seed);
	grants->most = one_in(2) ? RIO_WINDOW_DEFAULT :
				   random_in(1, 4 * LONG_LEN);
	grants->least = random_edgy(1, grants->most);
	grants->budget = random_in(0, 2 * grants->most);
}

static struct rio_terms random_terms(const struct node *node, bool borrows)
{
	struct rio_terms terms = { .version = RIO_VERSION_MAX };
	u32 steps = random_limit(2, 3,
				 RIO_FRAME_SIZE_MAX / RIO_FRAME_SIZE_STEP);

	terms.depth = random_limit(RIO_DEPTH_MIN, cramped ? 2 : 16,
				   RIO_DEPTH_MAX);
	if (one_in(24))
		return RIO_TERMS_V1(terms.depth);
	terms.features = RIO_FEATURES_ALL & (one_in(4) ? random_u64() : ~0U);
	terms.slots = random_limit(1, cramped ? 1 : 8, RIO_SLOTS_MAX);
	terms.frame_size = steps * RIO_FRAME_SIZE_STEP;
	terms.medium_max = one_in(8) ? random_edgy(0, RIO_MEDIUM_MAX) :
				       random_in(RIO_FRAME_SIZE, 40000);
	terms.window = borrows ? node->grants.most : 0;
	return terms;
}

/* Most connections go from node 0 to node 1, so that tables fill. */
static bool connect_any(struct end *connector)
{
	struct end *listener = connector + 1;
	u32 from = one_in(4) ? random_in(0, WORLD_NODES - 1) : 2 * one_in(3);
	u32 to = from != 1 && !one_in(4) ? 1 : (from + 2) % WORLD_NODES;

	if (connector->state != END_CLOSED || listener->state != END_CLOSED)
		return false;
	connector->node = &world.nodes[from];
	listener->node = &world.nodes[to];
	connector->own = random_terms(connector->node, one_in(2));
	listener->own = random_terms(listener->node, !one_in(12));
	conn_connect(connector, listener);
	return true;
}

/* At least @least, and often at the edge between two ways to travel. */
static u32 random_len(const struct rio_terms *terms, u32 least)
{
	u32 payload = rio_terms_payload(terms), len;

	switch (random_in(0, 15)) {
	case 0:
		len = payload - random_in(0, 100);
		break;
	case 1:
		len = payload * random_in(1, 2) + random_in(0, 2) - 1;
		break;
	case 2:
	case 3:
		len = random_edgy(payload, rio_terms_copied_max(terms) + 1);
		break;
	case 4:
	case 5:
		len = random_limit(rio_terms_copied_max(terms),
				   rio_terms_copied_max(terms) + LONG_LEN,
				   RIO_MSG_MAX);
		break;
	case 6:
		len = random_in(0, payload / 2);
		break;
	default:
		len = random_in(0, 200);
	}
	return max_t(u32, len, least);
}

static u32 random_head_len(void)
{
	return random_limit(RIO_MSG_HDR_SIZE, 100, RIO_INLINE_MAX);
}

static bool submit_any(const struct phase *phase, struct end *end)
{
	const struct rio_terms *terms = &end->flow.terms;
	struct rio_request_shape shape = { .head_len = random_head_len() };
	bool lends = chance(phase->loan_odds);

	if (!end_is_live(end) || end->nr_incomplete >= BACKLOG_MAX)
		return false;
	shape.len = random_len(terms, shape.head_len);
	shape.reply_head_len = RIO_MSG_HDR_SIZE;
	if (lends)
		shape.reply_body_len = rio_terms_copied_max(terms) +
				       random_in(0, LONG_LEN);
	else if (one_in(2))
		shape.reply_body_len = random_len(terms, 1);
	return tx_submit(end, &shape, lends || one_in(2));
}

/* The oldest request or the newest; with what it expects, less, more or nothing. */
static bool answer_any(struct end *end)
{
	u32 head_len = random_head_len(), len;
	struct msg *request;

	if (end->state != END_UP || list_empty(&end->requests))
		return false;
	request = list_entry(one_in(2) ? end->requests.next :
					 end->requests.prev,
			     struct msg, node);
	len = head_len + request->shape.reply_body_len;
	if (one_in(3))
		len = random_len(&end->agreed, head_len);
	else if (one_in(8))
		len++;
	return tx_answer(end, request, head_len,
			 one_in(8) ? 0 : min_t(u32, len, RIO_MSG_MAX));
}

static enum verdict random_verdict(const struct phase *phase)
{
	if (chance(phase->hold_odds))
		return VERDICT_HOLD;
	return chance(phase->discard_odds) ? VERDICT_DISCARD : VERDICT_RECEIVE;
}

/* Often the next loan, which may have come back busy. */
static bool cancel_any(struct end *end)
{
	u32 recent = min_t(u32, world.nr_msgs, 2 * BACKLOG_MAX);

	if (!list_empty(&end->flow.loans) && one_in(2))
		return tx_cancel(list_entry(end->flow.loans.next, struct msg,
					    job.link));
	return recent &&
	       tx_cancel(&world.msgs[world.nr_msgs - random_in(1, recent)]);
}

static bool act(const struct phase *phase, struct end *end, enum action action)
{
	if (end->state == END_CLOSED)
		return false;
	switch (action) {
	case SEND:
		return tx_send(end);
	case CARRY:
		return link_carry_frame(&end->qp);
	case POLL_RECV:
		return rx_poll(end);
	case OFFER:
		return rx_offer(end, random_verdict(phase));
	case REPOST:
		return rx_repost(end);
	case RUN_READ:
		return link_run_read(&end->qp, random_in(0, 3));
	case INVALIDATE:
		return link_invalidate(&end->qp);
	case POLL_SEND:
		return tx_poll(end);
	case TAKE_ACCEPT:
		return conn_take_accept(end);
	case RECOVER:
		return link_notice_disconnect(&end->qp) || conn_close(end);
	case ANSWER:
		return answer_any(end);
	case SUBMIT:
		return submit_any(phase, end);
	case CANCEL:
		return cancel_any(end);
	case THROTTLE:
	case UNTHROTTLE:
		return rx_throttle(end, action == THROTTLE);
	case HOLD_READ:
		return link_hold_read(&end->qp, random_in(0, 3));
	case RELEASE_READS:
		return link_release_reads(&end->qp);
	case RESUME:
		return sharing_resume(end);
	default:
		return sharing_review(end->node);
	}
}

static u32 random_weight(enum action action)
{
	static const u8 steps[8] = { 0, 1, 4, 4, 4, 4, 4, WEIGHT_MAX };

	if (action == SUBMIT || action == TAKE_ACCEPT || action == RECOVER)
		return random_in(0, 2);
	if (action < FIRST_DISTURBANCE)
		return steps[random_u64() % ARRAY_SIZE(steps)];
	return chance(action == THROTTLE || action == HOLD_READ ? 3 : 10);
}

static void plan(struct phase *phase)
{
	/* Now and then one side polls nothing, so that its receives run low. */
	u32 omitted = one_in(cramped ? 2 : 4) ?
			      2 * POLL_RECV + random_in(0, 1) :
			      ~0U;

	phase->choices[0] = 2 * SUBMIT;
	phase->nr_choices = 1;
	for (u32 choice = 0; choice < 2 * NR_ACTIONS; choice++) {
		u32 weight = choice == omitted ? 0 : random_weight(choice / 2);

		while (weight--)
			phase->choices[phase->nr_choices++] = choice;
	}
	/* Or the servers answer nothing, so that their flow slots stay taken. */
	if (one_in(4))
		for (u32 i = 0; i < phase->nr_choices; i++)
			if (phase->choices[i] == 2 * ANSWER + 1)
				phase->choices[i] = 2 * CANCEL;
	phase->burst_max = one_in(3) ? 1 : 12;
	phase->loan_odds = random_edgy(0, 16);
	phase->discard_odds = random_in(0, 2) * 3;
	phase->hold_odds = one_in(4);
}

static void take_turn(const struct phase *phase)
{
	u32 choice = phase->choices[random_in(0, phase->nr_choices - 1)];
	struct end *connector = &world.ends[2 * random_in(0, nr_conns - 1)];
	u32 burst = random_in(1, phase->burst_max);
	enum action action = choice / 2;

	world.now_us++;
	if (connector->state == END_CLOSED && connect_any(connector))
		return;
	if (action >= FIRST_DISTURBANCE)
		burst = 1;
	while (burst-- && act(phase, connector + choice % 2, action))
		;
}

/* Tries each action from @first to @last once on each end. */
static u32 take_round(enum action first, enum action last)
{
	static const struct phase calm;
	u32 steps = 0;

	for (struct end *end = world.ends; end < PAST_ENDS; end++)
		for (enum action action = first; action <= last; action++)
			steps += act(&calm, end, action);
	return steps;
}

/* Takes every step up to @last, and checks that what waits has a reason. */
static u32 rest(enum action last)
{
	u32 steps = 0, more;

	report_trace("sim", "runs until it rests");
	while ((more = take_round(SEND, last))) {
		steps += more;
		require(steps < STEPS_MAX, "sim",
			"no progress: it never rests");
	}
	for (struct end *end = world.ends; end < PAST_ENDS; end++) {
		require(end->state != END_DRAINING, end->name,
			"no progress: it never closes");
		if (end->state == END_UP)
			rules_at_rest(end);
	}
	return steps;
}

/* A timer fires only when nothing else can happen. */
static void settle(void)
{
	u32 steps = 0;

	take_round(UNTHROTTLE, UNTHROTTLE);
	take_round(RELEASE_READS, RELEASE_READS);
	do {
		steps += 1 + rest(ANSWER);
		require(steps < STEPS_MAX, "sim",
			"no progress: it is busy for ever");
	} while (take_round(RESUME, REVIEW));
	rules_finished();
}

static void disconnect(struct end *end)
{
	if (one_in(2))
		conn_abort(end);
	else if (end_is_live(end))
		link_break(&end->qp);
}

static void run_seed(u64 seed, u32 flaw)
{
	struct phase phase;
	bool disconnects;

	random_seed(seed);
	world.flaw = flaw;
	world.now_us = 1;
	world.nr_connects = 0;
	world.nr_msgs = 0;
	for (u32 i = 0; i < WORLD_NODES; i++)
		random_node(&world.nodes[i]);
	nr_conns = random_in(1, WORLD_CONNS);
	cramped = one_in(5);
	disconnects = one_in(2);

	for (u32 phases = random_in(2, PHASES_MAX); phases; phases--) {
		plan(&phase);
		for (u32 turns = random_in(1, PHASE_TURNS_MAX); turns; turns--)
			take_turn(&phase);
		if (disconnects && one_in(3))
			disconnect(&world.ends[random_in(0, 2 * nr_conns - 1)]);
		else if (one_in(4))
			rest(one_in(2) ? ANSWER : RECOVER);
	}
	settle();

	for (struct end *end = world.ends; end < PAST_ENDS; end++)
		conn_abort(end);
	rest(RECOVER);
}

static const char *const flaw_names[NR_FLAWS] = {
	[FLAW_NONE] = "none",
	[FLAW_LACKS_A_RECEIVE] = "lacks-a-receive",
	[FLAW_COMPLETES_EARLY] = "completes-early",
	[FLAW_RETURNS_EARLY] = "returns-early",
	[FLAW_MISPLACES_PARTS] = "misplaces-parts",
	[FLAW_SERVES_BUSY] = "serves-busy",
	[FLAW_KEEPS_LOANS] = "keeps-loans",
	[FLAW_FORGETS_HEIRS] = "forgets-heirs",
};

const struct simulation simulation = {
	.make_command = "make sim WIRE=2",
	.default_seeds = 3000,
	.flaw_names = flaw_names,
	.nr_flaws = NR_FLAWS,
	.run_seed = run_seed,
};
