// SPDX-License-Identifier: GPL-2.0
/* Applies proto/rio/loan.h and grants.h to connections: wakes and timers. */
#include <stdlib.h>
#include <sys/random.h>

#include "user/rio/conn.h"
#include "user/util/clock.h"
#include "user/util/log.h"

#define RIO_WINDOW_LEAST (512U << 10)
#define RIO_REVIEW_MS 250U
#define USEC_PER_MSEC 1000U

static u64 rio_now_us(void)
{
	return clock_now_ns() / 1000;
}

static void rio_grant_release(struct rio_sharing *sharing,
			      struct rio_grant *grant)
{
	bool timed = grant->granted_us ||
		     rio_slots_contended(&sharing->grants.table);
	struct rio_grant *heir;

	heir = rio_grants_release(&sharing->grants, grant,
				  timed ? rio_now_us() : 0);
	if (heir)
		rio_conn_mark_dirty(container_of(heir, struct rio_conn, grant));
	if (!rio_slots_contended(&sharing->grants.table))
		rio_timer_stop(&sharing->review);
}

static void rio_sharing_review(struct rio_timer *timer)
{
	struct rio_sharing *sharing = container_of(timer, struct rio_sharing,
						   review);
	u64 ms = rio_now_ms() - sharing->exhausted_ms;
	struct rio_grant *idle;

	rio_timer_start(sharing->loop, timer, RIO_REVIEW_MS);
	if (ms >= RIO_GRANT_IDLE_US / USEC_PER_MSEC) {
		log_warn_ratelimited(
			"all %u flow slots have been taken for %llu s, and connections wait for their turn",
			sharing->grants.table.nr_slots, ms / MSEC_PER_SEC);
		sharing->exhausted_ms = rio_now_ms();
	}
	while ((idle = rio_grants_find_idle(&sharing->grants, rio_now_us()))) {
		log_warn_ratelimited(
			"%s: took back a flow slot that it has not used",
			container_of(idle, struct rio_conn, grant)->peer.text);
		rio_grant_release(sharing, idle);
	}
}

void rio_sharing_init(struct rio_sharing *sharing, struct rio_loop *loop)
{
	const struct rio_config *config = &loop->config;
	u32 seed;

	/* Without entropy this early, the clock will do. */
	if (getrandom(&seed, sizeof(seed), GRND_NONBLOCK) < 0)
		seed = clock_now_ns();
	rio_slots_init(&sharing->lending, config->flow_slots, seed);
	rio_slots_init(&sharing->grants.table, config->flow_slots, seed);
	sharing->grants.budget = min_t(u64, (u64)config->pool_mib << 19, ~0U);
	sharing->grants.most = config->terms.window;
	sharing->grants.least = RIO_WINDOW_LEAST;
	sharing->loop = loop;
	sharing->review.fire = rio_sharing_review;
}

void rio_sharing_destroy(struct rio_sharing *sharing)
{
	rio_timer_stop(&sharing->review);
}

static void rio_pause_over(struct rio_timer *timer)
{
	struct rio_conn *conn = container_of(timer, struct rio_conn, pause);

	rio_flow_resume(&conn->flow);
	rio_conn_mark_dirty(conn);
}

void rio_sharing_join(struct rio_conn *conn)
{
	conn->flow.borrower.can_invalidate = conn->device->sends_invalidations;
	conn->grant.flow = &conn->flow;
	conn->pause.fire = rio_pause_over;
}

static void rio_claim_wake(struct rio_claim *claim)
{
	if (claim)
		rio_conn_mark_dirty(container_of(claim, struct rio_conn,
						 claim));
}

void rio_sharing_leave(struct rio_conn *conn)
{
	struct rio_sharing *sharing;

	if (!conn->device)
		return;
	sharing = &conn->device->sharing;
	rio_timer_stop(&conn->pause);
	rio_claim_wake(rio_slots_release(&sharing->lending, &conn->claim));
	rio_grant_release(sharing, &conn->grant);
}

bool rio_sharing_admit(struct rio_conn *conn, struct rio_input *in)
{
	struct rio_sharing *sharing = &conn->device->sharing;

	if (rio_grants_admit(&sharing->grants, &conn->grant, in))
		return true;
	if (rio_slots_contended(&sharing->grants.table) &&
	    !rio_timer_running(&sharing->review)) {
		sharing->exhausted_ms = rio_now_ms();
		rio_timer_start(conn->loop, &sharing->review, RIO_REVIEW_MS);
	}
	return false;
}

/* A GRANT usually comes first, so the timers' coarseness costs little. */
void rio_sharing_back_off(struct rio_conn *conn)
{
	u32 us = rio_flow_pause_us(&conn->flow, random());

	rio_timer_start(conn->loop, &conn->pause,
			DIV_ROUND_UP(us, USEC_PER_MSEC));
}

void rio_sharing_settle_lender(struct rio_conn *conn)
{
	struct rio_slots *table = &conn->device->sharing.lending;
	bool was_contended = rio_slots_contended(table);
	struct rio_claim *holder;

	conn->flow.lender.contended = was_contended;
	if (!rio_flow_slot_due(&conn->flow))
		return;
	rio_claim_wake(rio_flow_settle_slot(&conn->flow, table, &conn->claim));
	if (rio_slots_contended(table) && !was_contended)
		list_for_each_entry(holder, &table->holders, link)
			rio_claim_wake(holder);
}

void rio_sharing_settle_borrower(struct rio_conn *conn)
{
	if (rio_grant_is_spent(&conn->grant))
		rio_grant_release(&conn->device->sharing, &conn->grant);
}
