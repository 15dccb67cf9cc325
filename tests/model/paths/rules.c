// SPDX-License-Identifier: GPL-2.0
/* What a channel promises, judged from what its hosts and clients see. */
#include "tests/model/paths/world.h"

/* A silent path's life while the peer is heard, with messages out and without. */
#define BUSY_SILENCE_MAX_MS 2000U
#define IDLE_SILENCE_MAX_MS 6000U
/* After this, a route that has healed has delivered what it kept. */
#define RECOVERY_MS 1000U

void rules_offered(struct msg *msg, const struct conn *conn)
{
	const char *who = msg->side->peer->name;
	const struct conn *written = msg->written_to;
	const struct msg *before = msg->follows;

	require(!msg->cancelled, who, "cancelled message %u is offered",
		msg->number);
	require(!msg->taken, who, "message %u is offered twice", msg->number);
	require(!msg->under_way && (!written || written == conn ||
				    written->state == CONN_DOWN),
		who, "two copies of message %u are under way", msg->number);
	while (before && (before->cancelled || before->forgotten))
		before = before->follows;
	require(!before || before->taken, who,
		"misorder: message %u is offered before %u is taken",
		msg->number, before->number);
	msg->under_way = true;
}

void rules_touched(const struct msg *msg, const char *how)
{
	require(!msg->completed, msg->side->name,
		"message %u is %s after its completion", msg->number, how);
}

void rules_completed(struct msg *msg)
{
	const char *who = msg->side->name;

	require(!msg->completed, who, "message %u completes twice",
		msg->number);
	require(!msg->lent_on && !msg->pushing &&
			msg->job.state == RIO_JOB_IDLE,
		who, "released early: message %u is in use", msg->number);
	require(msg->taken || msg->cancelled || msg->forgotten, who,
		"loss: message %u completes, and is not taken", msg->number);
	require(!msg->cancelled || !(msg->taken || msg->under_way), who,
		"message %u is cancelled, and has arrived", msg->number);
	report_trace(who, "completes message %u", msg->number);
	msg->completed = true;
	msg->side->nr_incomplete--;
}

/* Only a full window keeps an unordered message from a path. */
static void check_waiting(struct side *side)
{
	const struct rio_outbox *outbox = &side->paths.outbox;
	const struct rio_parcel *oldest;

	if (list_empty(&outbox->unordered) || !side->paths.founded)
		return;
	oldest = list_first_entry_or_null(&outbox->by_id, struct rio_parcel,
					  by_id);
	require(oldest && outbox->next_id - oldest->id == RIO_ID_WINDOW,
		side->name, "an unordered message waits");
	if (oldest == side->blocker)
		return;
	side->blocker = oldest;
	report_event(side->name, "has a full window, from id", oldest->id);
	if (outbox->next_id < oldest->id)
		report_event(side->name,
			     "has a full window across the wrap, from id",
			     oldest->id);
}

/* @msg has been given a path; or, with NULL, no other can be. */
void rules_routed(struct side *side, const struct msg *msg)
{
	const struct rio_parcel *parcel;
	const struct conn *chosen;
	u64 before;

	if (!msg) {
		check_waiting(side);
		return;
	}
	parcel = &msg->parcel;
	chosen = side->conns[parcel->path];
	require(conn_is_up(chosen), side->name,
		"message %u takes a path that is not up", msg->number);
	report_trace(side->name, "posts message %u, id %u, on path %u",
		     msg->number, parcel->id, parcel->path);
	if (msg->loan && msg->loan->flow == &chosen->flow)
		return;
	before = conn_path(chosen)->bytes - parcel->len - parcel->reply_len;
	for_each_conn(conn, side)
		require(!conn_is_up(conn) || before <= conn_path(conn)->bytes,
			side->name, "message %u takes a fuller path",
			msg->number);
}

bool rules_path_is_sound(u32 path)
{
	const struct conn *conn = CONNECTOR->conns[path];

	return conn_is_up(conn) && conn_is_up(conn->peer) && !conn->harmed &&
	       !conn->peer->harmed;
}

void rules_condemned(const struct conn *conn)
{
	require(!rules_path_is_sound(conn->path), conn->side->name,
		"sound path %u is closed", conn->path);
	if (conn_is_up(conn) && conn->silent_ms >= 1000)
		report_event(conn->side->name, "gives up silent path",
			     conn->path);
}

static bool has_recovered(const struct conn *conn)
{
	const u64 *cut_ms = world.routes[conn->path].cut_until_ms;

	return conn_is_up(conn) && !conn_path(conn)->asked_ms &&
	       !(conn->side->paths.condemned >> conn->path & 1) &&
	       !is_ahead(max_t(u64, cut_ms[0], cut_ms[1]) + RECOVERY_MS);
}

static void check_conn(struct conn *conn)
{
	const struct side *side = conn->side;

	if (!conn_is_up(conn))
		return;
	require(conn->peer, side->name, "a stranger is trusted as path %u",
		conn->path);
	if (conn->harmed && has_recovered(conn) && conn_is_up(conn->peer) &&
	    has_recovered(conn->peer))
		conn->harmed = false;
	if (!conn->has_been_up && !conn_path(conn)->generation)
		report_event(side->name, "has wrapped the generation of path",
			     conn->path);
	conn->has_been_up = true;

	conn->silent_ms += STEP_MS;
	conn->busy_silent_ms += STEP_MS;
	if (rio_outbox_idle(&side->paths))
		conn->busy_silent_ms = 0;
	if (is_ahead(side->paused_until_ms) ||
	    is_ahead(side->peer->paused_until_ms))
		conn->silent_ms = conn->busy_silent_ms = 0;
	require(conn->busy_silent_ms <= BUSY_SILENCE_MAX_MS &&
			conn->silent_ms <= IDLE_SILENCE_MAX_MS,
		side->name, "path %u stays, after %u ms of silence", conn->path,
		conn->silent_ms);
}

void rules_after_step(void)
{
	for_each_conn(conn, CONNECTOR)
		check_conn(conn);
	for_each_conn(conn, LISTENER)
		check_conn(conn);
}

const char *rules_unfinished(void)
{
	for (u32 i = 0; i < ARRAY_SIZE(world.sides); i++) {
		const struct side *side = &world.sides[i];

		if (side->nr_incomplete)
			return "messages never complete";
		if (!list_empty(&side->fetches) || !list_empty(&side->requests))
			return "a fetch never ends";
		for_each_conn(conn, side)
			if (conn_is_up(conn) && !rio_flow_idle(&conn->flow))
				return "a loan or an ack never goes back";
	}
	for (u32 path = 0; path < world.nr_routes; path++)
		if (!rules_path_is_sound(path))
			return "a path that works is not taken back";
	return NULL;
}

void rules_finished(void)
{
	for (u32 i = 0; i < ARRAY_SIZE(world.sides); i++) {
		const struct side *side = &world.sides[i];

		require(rio_outbox_idle(&side->paths) &&
				!side->paths.outbox.nr_ordered &&
				!side->paths.inbox.nr_early,
			side->name, "its outbox or its inbox is not empty");
		for (u32 path = 0; path < RIO_PATHS_MAX; path++)
			require(!side->paths.path[path].bytes, side->name,
				"path %u still has bytes in flight", path);
	}
}
