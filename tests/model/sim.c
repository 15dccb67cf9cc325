// SPDX-License-Identifier: GPL-2.0
#include "tests/model/sim.h"

#include <stdio.h>

#include "proto/rio/handshake.h"
#include "tests/model/report.h"

#define SIM_ENDS (2 * SIM_CONNS)

/* More than one message can cause, with its ack and a NOOP. */
#define SIM_STEPS_PER_MSG 32

static struct host_end *nth_end(struct sim *sim, u32 n)
{
	return &sim->conns[n / 2].ends[n % 2];
}

void sim_reset(struct sim *sim)
{
	check_reset();
	host_init(&sim->hosts[0]);
	host_init(&sim->hosts[1]);
	sim->nr_connects = 0;
	for (u32 n = 0; n < SIM_ENDS; n++) {
		struct host_end *end = nth_end(sim, n);

		end->state = HOST_CLOSED;
		memset(&end->flow, 0, sizeof(end->flow));
	}
}

static struct sim_conn *closed_conn(struct sim *sim)
{
	for (u32 i = 0; i < SIM_CONNS; i++)
		if (sim->conns[i].ends[0].state == HOST_CLOSED &&
		    sim->conns[i].ends[1].state == HOST_CLOSED)
			return &sim->conns[i];
	return NULL;
}

/* The depth as the listener learns it. */
static u32 shake_hands(u32 depth)
{
	struct rio_wire_connect offer;
	enum rio_refusal refusal;

	rio_connect_encode(&offer, depth);
	refusal = rio_connect_parse(&offer, sizeof(offer), true, &depth);
	require(!refusal, "sim", "a good offer is rejected: %s",
		rio_refusal_text(refusal));

	if (depth == RIO_DEPTH_MIN)
		report_event("sim", "connects at the least depth,", depth);
	else if (depth == RIO_DEPTH_MAX)
		report_event("sim", "connects at the greatest depth,", depth);
	else if (depth % 2)
		report_event("sim", "connects at the odd depth", depth);
	else
		report_event("sim", "connects at the even depth", depth);
	return depth;
}

bool sim_connect(struct sim *sim, u32 depth,
		 const struct host_config configs[2])
{
	const struct host_end *old = sim->hosts[0].current;
	struct sim_conn *conn = closed_conn(sim);
	u32 depths[2];

	if (!conn || (old && old->state == HOST_UP))
		return false;
	if (old && sim->hosts[1].current->state == HOST_UP)
		report_event("sim", "b has not seen the end of connection",
			     sim->nr_connects);
	if (old && old == &conn->ends[0])
		report_event("sim", "reuses the flows of connection",
			     sim->nr_connects);

	sim->nr_connects++;
	depths[0] = depth;
	depths[1] = shake_hands(depth);
	for (u32 side = 0; side < 2; side++) {
		struct host_end *end = &conn->ends[side];

		snprintf(end->name, sizeof(end->name), "%c%u", 'a' + side,
			 sim->nr_connects);
		end->config = configs[side];
		end->config.flaw = sim->flaw;
		host_open(end, &conn->ends[!side], &sim->hosts[side],
			  depths[side]);
	}
	check_state(&conn->ends[0].books);
	check_state(&conn->ends[1].books);
	return true;
}

/* Tries each kind of step once, and returns how many were taken. */
static u32 take_steps(struct host_end *end)
{
	u32 steps = 0;

	if (end->state == HOST_CLOSED)
		return 0;
	steps += link_notice_disconnect(&end->qp);
	steps += host_poll_recv(end);
	steps += host_offer(end, HOST_RECEIVE);
	steps += host_repost(end);
	steps += host_post_read(end);
	steps += link_run_read(&end->qp, 0);
	steps += link_invalidate(&end->qp);
	steps += host_poll_send(end);
	steps += host_send(end, false);
	steps += link_carry_frame(&end->qp);
	return steps + host_close(end);
}

void sim_rest(struct sim *sim)
{
	u32 limit = SIM_STEPS_PER_MSG * (check_nr_msgs() + 1);
	u32 steps = 0, before;

	report_trace("sim", "runs until it rests");
	do {
		before = steps;
		for (u32 n = 0; n < SIM_ENDS; n++)
			steps += take_steps(nth_end(sim, n));
		require(steps <= limit, "sim", "no progress: it never rests");
	} while (steps > before);

	for (u32 n = 0; n < SIM_ENDS; n++) {
		const struct host_end *end = nth_end(sim, n);

		require(end->state != HOST_DRAINING, end->name,
			"no progress: it never closes");
		if (end->state == HOST_UP)
			host_check_at_rest(end);
	}
}

void sim_settle(struct sim *sim)
{
	for (u32 n = 0; n < SIM_ENDS; n++) {
		struct host_end *end = nth_end(sim, n);

		if (end->state == HOST_CLOSED)
			continue;
		host_throttle(end, false);
		link_release_reads(&end->qp);
	}
	sim_rest(sim);
	for (u32 n = 0; n < SIM_ENDS; n++)
		if (nth_end(sim, n)->state == HOST_UP)
			check_finished(&nth_end(sim, n)->books);
}
