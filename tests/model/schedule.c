// SPDX-License-Identifier: GPL-2.0
/*
 * One seed's run. It is a few phases, and in each the steps of each host get
 * new odds. Leaving some out for a phase is a long delay: that is what fills
 * the queues and empties the pools, which even odds would hardly ever do.
 */
#include "tests/model/report.h"
#include "tests/model/sim.h"
#include "tests/unit/property.h"

#define PHASES_MAX 12
#define PHASE_TURNS_MAX 250
#define WEIGHT_MAX 8

enum action {
	/* What the transport and the link do. */
	SEND,
	CARRY_FRAME,
	POLL_RECV,
	OFFER,
	REPOST,
	POST_READ,
	RUN_READ,
	INVALIDATE,
	POLL_SEND,
	SUBMIT,
	/* What disturbs them: less often, and never in a burst. */
	FIRST_DISTURBANCE,
	CANCEL = FIRST_DISTURBANCE,
	THROTTLE,
	UNTHROTTLE,
	HOLD_READ,
	RELEASE_READS,
	RECOVER,
	NR_ACTIONS,
};

struct phase {
	/* Each is 2 * action + side, as many times as its weight. */
	u8 choices[2 * NR_ACTIONS * WEIGHT_MAX];
	u32 nr_choices;
	u32 burst_max;
	/* In sixteenths. */
	u32 large_odds[2];
	u32 discard_odds;
	u32 mishap_odds; /* holds and failed registrations */
	u32 old_conn_odds;
};

static bool chance(u32 sixteenths)
{
	return sixteenths && random_u64() % 16 < sixteenths;
}

/* Small depths reach every corner soonest. */
static u32 random_depth(void)
{
	return one_in(12) ? random_edgy(RIO_DEPTH_MIN, RIO_DEPTH_MAX) :
			    random_in(RIO_DEPTH_MIN, RIO_DEPTH_DEFAULT + 1);
}

static u32 random_pool(u32 plenty)
{
	return one_in(4) ? random_edgy(1, plenty) : plenty;
}

static void random_config(struct host_config *config, u32 depth)
{
	config->send_buffers = random_pool(HOST_SENDS_MAX);
	config->keys = random_pool(depth);
	config->read_slots = random_pool(depth);
	config->allocations = random_pool(depth);
	config->holds_without_memory = one_in(2);
	config->deployed = one_in(6);
	/* Just below where 32 or 64 bits wrap around. */
	if (one_in(4))
		config->xids_used = (one_in(2) ? UINT32_MAX : UINT64_MAX) -
				    random_in(0, 2 * depth);
}

static bool connect_any(struct sim *sim)
{
	struct host_config configs[2] = {};
	u32 depth = random_depth();

	random_config(&configs[0], depth);
	random_config(&configs[1], depth);
	/* Strictness soon ends a connection to a peer that reverses acks. */
	for (u32 side = 0; side < 2; side++)
		configs[side].strict_acks = one_in(configs[!side].deployed ? 8 :
									     2);
	return sim_connect(sim, depth, configs);
}

static bool submit_any(struct host *host, u32 large_odds)
{
	u32 least = RIO_MSG_HDR_SIZE, most = RIO_MSG_MAX, head_len = 0;
	const struct check_books *books = &host->current->books;

	if (books->nr_incomplete > 2 * books->depth)
		return false;
	if (host_retry(host))
		return true;

	if (!chance(large_odds)) {
		most = RIO_IMMEDIATE_MAX;
	} else if (chance(12)) {
		least = RIO_IMMEDIATE_MAX + 1;
	} else {
		head_len = random_edgy(RIO_MSG_HDR_SIZE, RIO_INLINE_MAX);
		least = head_len;
		if (chance(6))
			most = head_len;
	}
	return host_submit(host, random_edgy(least, most), head_len);
}

static enum host_verdict random_verdict(const struct phase *phase)
{
	if (chance(phase->mishap_odds))
		return HOST_HOLD;
	return chance(phase->discard_odds) ? HOST_DISCARD : HOST_RECEIVE;
}

static u32 random_skip(void)
{
	return chance(8) ? 0 : random_in(0, RIO_DEPTH_DEFAULT);
}

static bool act(const struct phase *phase, struct host_end *end, u32 side,
		enum action action)
{
	struct host *host = end->host;

	switch (action) {
	case SEND:
		return host_send(end, chance(phase->mishap_odds));
	case CARRY_FRAME:
		return link_carry_frame(&end->qp);
	case POLL_RECV:
		return host_poll_recv(end);
	case OFFER:
		return host_offer(end, random_verdict(phase));
	case REPOST:
		return host_repost(end);
	case POST_READ:
		return host_post_read(end);
	case RUN_READ:
		return link_run_read(&end->qp, random_skip());
	case INVALIDATE:
		return link_invalidate(&end->qp);
	case POLL_SEND:
		return host_poll_send(end);
	case SUBMIT:
		return submit_any(host, phase->large_odds[side]);
	case CANCEL:
		return host->nr_msgs &&
		       host_cancel(host,
				   &host->msgs[random_in(0,
							 host->nr_msgs - 1)]);
	case THROTTLE:
	case UNTHROTTLE:
		return host_throttle(end, action == THROTTLE);
	case HOLD_READ:
		return link_hold_read(&end->qp, random_skip());
	case RELEASE_READS:
		return link_release_reads(&end->qp);
	default:
		return link_notice_disconnect(&end->qp) || host_close(end);
	}
}

static u32 random_weight(enum action action)
{
	static const u8 steps[8] = { 0, 1, 4, 4, 4, 4, 4, WEIGHT_MAX };

	if (action < FIRST_DISTURBANCE)
		return steps[random_u64() % ARRAY_SIZE(steps)];
	return chance(action == THROTTLE || action == HOLD_READ ? 4 : 10);
}

static void plan(struct phase *phase, u32 depth)
{
	/* Now and then one host polls nothing, so that its receives run low. */
	u32 omitted = one_in(4) ? 2 * POLL_RECV + random_in(0, 1) : ~0U;

	phase->nr_choices = 0;
	for (u32 choice = 0; choice < 2 * NR_ACTIONS; choice++) {
		u32 weight = choice == omitted ? 0 : random_weight(choice / 2);

		while (weight--)
			phase->choices[phase->nr_choices++] = choice;
	}
	if (!phase->nr_choices)
		phase->choices[phase->nr_choices++] = 2 * SUBMIT;

	phase->burst_max = one_in(3) ? 1 : depth;
	phase->large_odds[0] = random_edgy(0, 16);
	phase->large_odds[1] = random_edgy(0, 16);
	phase->discard_odds = random_in(0, 2) * 4;
	phase->mishap_odds = one_in(4);
	phase->old_conn_odds = random_in(0, 8);
}

static struct host_end *choose_end(struct sim *sim, const struct phase *phase,
				   u32 side)
{
	struct host_end *current = sim->hosts[side].current;

	for (u32 i = 0; i < SIM_CONNS; i++) {
		struct host_end *end = &sim->conns[i].ends[side];

		if (end != current && end->state != HOST_CLOSED &&
		    chance(phase->old_conn_odds))
			return end;
	}
	return current;
}

static void take_turn(struct sim *sim, const struct phase *phase)
{
	u64 dice = random_u64();
	u32 choice = phase->choices[(u32)dice % phase->nr_choices];
	u32 burst = 1 + (u32)(dice >> 32) % phase->burst_max;
	enum action action = choice / 2;
	u32 side = choice % 2;
	struct host_end *end = choose_end(sim, phase, side);

	if (action >= FIRST_DISTURBANCE)
		burst = 1;
	while (burst-- && act(phase, end, side, action))
		;
	if (sim->hosts[0].current->state != HOST_UP && chance(1))
		connect_any(sim);
}

/* A host gives up, as on a deadline; or its peer or its link fails it. */
static void disconnect(struct host_end *end)
{
	if (end->state != HOST_UP)
		return;
	if (one_in(3)) {
		host_abort(end);
	} else if (one_in(2)) {
		breach_rules(end);
	} else {
		report_event(end->name, "its link fails, with messages lent:",
			     end->books.nr_lent);
		link_break(&end->qp);
	}
}

void schedule_run(struct sim *sim, u64 seed)
{
	struct phase phase;
	bool disconnects;

	random_seed(seed);
	sim_reset(sim);
	connect_any(sim);
	disconnects = one_in(2);

	for (u32 phases = random_in(2, PHASES_MAX); phases; phases--) {
		plan(&phase, sim->hosts[0].current->books.depth);
		for (u32 turns = random_in(1, PHASE_TURNS_MAX); turns; turns--)
			take_turn(sim, &phase);
		if (disconnects && one_in(4))
			disconnect(sim->hosts[random_in(0, 1)].current);
		else if (one_in(6))
			sim_rest(sim);
	}
	sim_settle(sim);
}
