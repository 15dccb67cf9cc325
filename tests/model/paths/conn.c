// SPDX-License-Identifier: GPL-2.0
/* A model connection's life, and the route that carries its frames. */
#include <stdlib.h>

#include "tests/model/paths/world.h"

#define CHANNEL_ID RIO_CHANNEL_ID_MAX

static struct conn *conn_new(struct side *side, u32 path)
{
	struct conn *conn = calloc(1, sizeof(*conn));

	conn->side = side;
	conn->path = path;
	conn->harmed = route_is_cut(path);
	conn->ends.connector.port = cpu_to_le16(++world.last_port);
	conn->free_recvs = rio_terms_receives(&side->agreed);
	if (world.flaw == FLAW_NO_PROBE_RECEIVES)
		conn->free_recvs -= 2;
	if (world.flaw == FLAW_NO_ENDS)
		conn->ends.connector.port = 0;
	rio_flow_init(&conn->flow, side->agreed.depth);
	conn->flow.strict_acks = true;
	conn->flow.lend_above = world.lend_above;
	INIT_LIST_HEAD(&conn->coming);
	INIT_LIST_HEAD(&conn->arrived);
	INIT_LIST_HEAD(&conn->held);
	INIT_LIST_HEAD(&conn->pushes);
	list_add_tail(&conn->node, &world.conns);
	side->conns[path] = conn;
	return conn;
}

static void conn_open(struct conn *conn)
{
	struct side *side = conn->side;

	require(!rio_flow_agree(&conn->flow, &side->agreed, side->own.window,
				side == CONNECTOR),
		side->name, "a frame is ahead of the terms");
	conn->state = CONN_OPEN;
}

void conn_dial(void)
{
	struct rio_paths *paths = &CONNECTOR->paths;
	u32 path;

	while ((path = rio_paths_next_connect(paths, world.now_ms)) !=
	       RIO_NO_PATH) {
		struct conn *conn = conn_new(CONNECTOR, path);

		conn->join = rio_paths_connect(paths, path, &conn->flow,
					       world.now_ms);
		conn->due_ms = world.now_ms + world.routes[path].latency_ms;
		report_event("a", "connects path", path);
	}
}

/* Without @ends, it comes from another port. */
static struct conn *conn_accept(const struct rio_join *join,
				const struct rio_wire_ends *ends)
{
	struct conn *conn = conn_new(LISTENER, join->path);

	conn->join = *join;
	conn->ends = *(ends ?: &conn->ends);
	conn_open(conn);
	require(rio_paths_accept(&LISTENER->paths, join, &conn->flow,
				 &conn->ends, world.now_ms),
		"b", "the free place %u is refused", join->path);
	return conn;
}

/* It knows the channel's id, and the generation that is next. */
void conn_admit_stranger(u32 path)
{
	struct rio_join join = { CHANNEL_ID, path,
				 CONNECTOR->paths.gone[path] + one_in(2) };

	if (LISTENER->conns[path])
		return;
	conn_accept(&join, NULL);
	report_event("b", "accepts a stranger as path", path);
}

static void conn_reach_listener(struct conn *conn)
{
	const struct route *route = &world.routes[conn->path];
	bool founded = LISTENER->paths.founded;

	conn->state = CONN_UNANSWERED;
	if (route_is_cut(conn->path))
		return;
	if (LISTENER->conns[conn->path] || (founded && !conn->join.channel)) {
		report_event("b", "rejects, as its place is taken, path",
			     conn->path);
		conn_close(conn, false);
		return;
	}
	if (!founded && conn->path)
		report_event("b", "founds the channel on the later path",
			     conn->path);
	conn->join.channel = CHANNEL_ID;
	conn->state = CONN_ACCEPTED;
	conn->due_ms = world.now_ms + route->latency_ms;
	if (is_ahead(route->hijacked_until_ms)) {
		report_event("a", "is answered by a stranger on path",
			     conn->path);
		conn_accept(&conn->join, NULL);
		return;
	}
	conn->peer = conn_accept(&conn->join, &conn->ends);
	conn->peer->peer = conn;
}

static void conn_establish(struct conn *conn)
{
	conn_open(conn);
	require(!rio_paths_established(&CONNECTOR->paths, conn->path,
				       &conn->join, &conn->ends),
		"a", "a good accept is refused");
}

/* It vouches for itself, and claims to have taken every message. */
static void conn_hear_stranger(struct conn *conn)
{
	struct rio_wire_probe probe = {
		.report.ack = cpu_to_le32(conn->side->paths.outbox.next_id),
		.vouch = { .given = 1,
			   .path = conn->path,
			   .generation = conn->join.generation,
			   .ends = conn->ends },
	};

	conn_path(conn)->heard = true;
	rio_paths_take_probe(&conn->side->paths, conn->path, &probe);
}

void conn_close(struct conn *conn, bool tells_peer)
{
	struct side *side = conn->side;
	struct conn *peer = conn->peer;

	if (conn->state >= CONN_CLOSING)
		return;
	report_event(side->name, "closes path", conn->path);
	conn->state = CONN_CLOSING;
	conn->due_ms = world.now_ms + (one_in(3) ? random_in(0, 1500) : 0);
	if (peer)
		peer->harmed = true;
	if (peer && tells_peer && !route_is_cut(conn->path))
		peer->hangup_ms = conn->due_ms + random_in(0, 100);
	rio_paths_leave(&side->paths, conn->path);
	require(!rio_paths_exhausted(&side->paths), side->name,
		"the channel ends, though a path works");
}

static void free_frames(struct list_head *list)
{
	struct frame *frame, *next;

	list_for_each_entry_safe(frame, next, list, node)
		free(frame);
	INIT_LIST_HEAD(list);
}

static void conn_free_frames(struct conn *conn)
{
	free_frames(&conn->coming);
	free_frames(&conn->arrived);
	free_frames(&conn->held);
}

static void conn_take_down(struct conn *conn)
{
	struct side *side = conn->side;
	struct msg *msg, *next;
	struct rio_job *job;

	report_event(side->name, "has taken down path", conn->path);
	conn->state = CONN_DOWN;
	list_for_each_entry_safe(msg, next, &conn->pushes, job.link)
		tx_settle(msg, RIO_FATE_LOST);
	while ((job = rio_flow_reclaim(&conn->flow)))
		tx_settle(job_msg(job), RIO_FATE_LOST);
	rx_fail_fetches(conn);
	conn_free_frames(conn);
	if (conn->claim.state != RIO_CLAIM_IDLE)
		rio_slots_release(&side->slots, &conn->claim);
	rio_paths_down(&side->paths, conn->path, world.now_ms);
	side->conns[conn->path] = NULL;
}

void conn_step(struct conn *conn)
{
	if (conn->hangup_ms && !is_ahead(conn->hangup_ms))
		conn_close(conn, false);
	if (is_ahead(conn->due_ms))
		return;
	if (conn->state == CONN_DIALLING &&
	    !is_ahead(LISTENER->paused_until_ms))
		conn_reach_listener(conn);
	else if (conn->state == CONN_ACCEPTED && !route_is_cut(conn->path))
		conn_establish(conn);
	else if (conn->state == CONN_OPEN && !conn->peer)
		conn_hear_stranger(conn);
	else if (conn->state == CONN_CLOSING)
		conn_take_down(conn);
}

static void conn_land_writes(struct conn *to, struct msg *reply)
{
	rules_touched(reply, "pushed");
	rules_touched(reply->answers, "written");
	require(reply->answers->lent_on == to, to->side->name,
		"remote access error: reply %u has no key", reply->number);
	reply->pushing = false;
}

void conn_carry(struct conn *to)
{
	const struct route *route = &world.routes[to->path];
	u32 budget = route->frames_per_step;
	struct frame *frame, *next;

	if (is_ahead(route->cut_until_ms[to->side - world.sides]))
		return;
	list_for_each_entry_safe(frame, next, &to->coming, node) {
		if (is_ahead(frame->due_ms) || !budget--)
			break;
		/* Its device reads the reply's body only as it sends. */
		if (frame->pushed && to->peer->state == CONN_DOWN)
			break;
		if (frame->pushed)
			conn_land_writes(to, frame->pushed);
		require(to->free_recvs, to->side->name, "RNR on path %u",
			to->path);
		to->free_recvs--;
		list_move_tail(&frame->node, &to->arrived);
	}
}

void conn_free_all(void)
{
	struct conn *conn, *next;

	list_for_each_entry_safe(conn, next, &world.conns, node) {
		conn_free_frames(conn);
		free(conn);
	}
}
