// SPDX-License-Identifier: GPL-2.0
/* A channel's paths: founding, joining, probing and losing them. */
#include "proto/rio/report.h"

/* Until a channel is founded, each route gets this much of a start. */
#define RIO_STAGGER_MS 250U
#define RIO_REJOIN_MIN_MS 250U
#define RIO_REJOIN_DOUBLINGS_MAX 3U
/* While anything is under way, a path is probed after this much silence. */
#define RIO_SILENCE_MS 200U
/* It is lost when the peer has been heard elsewhere for this long. */
#define RIO_DOUBT_MS 1000U
/* The most that one hearing adds: a longer gap was a pause. */
#define RIO_DOUBT_STEP_MS (RIO_SILENCE_MS + 2 * RIO_TICK_MS)

void rio_paths_init(struct rio_paths *paths, u32 nr_routes)
{
	memset(paths, 0, sizeof(*paths));
	paths->nr_routes = nr_routes;
	paths->inbox.base = RIO_FIRST_ID;
	rio_outbox_init(&paths->outbox);
}

void rio_paths_restart(struct rio_paths *paths, u32 nr_routes)
{
	memset(paths->path, 0, sizeof(paths->path));
	paths->nr_routes = nr_routes;
	paths->nr_tried = 0;
}

void rio_paths_hurry(struct rio_paths *paths)
{
	paths->hurried |= paths->dozing;
	paths->dozing = false;
}

static u32 rio_paths_in(const struct rio_paths *paths,
			enum rio_path_state state)
{
	u32 set = 0;

	for (u32 i = 0; i < RIO_PATHS_MAX; i++)
		set |= (paths->path[i].state == state) << i;
	return set;
}

void rio_paths_probe_all(struct rio_paths *paths)
{
	for (u32 i = 0; i < RIO_PATHS_MAX; i++)
		if (paths->path[i].state == RIO_PATH_UP)
			paths->path[i].flow->probe_due = true;
}

u32 rio_paths_next_connect(const struct rio_paths *paths, u64 now_ms)
{
	if (!paths->founded) {
		if (paths->nr_tried < paths->nr_routes &&
		    (now_ms >= paths->stagger_ms ||
		     !rio_paths_in(paths, RIO_PATH_CONNECTING)))
			return paths->nr_tried;
		return RIO_NO_PATH;
	}
	for (u32 i = 0; !paths->plain && i < paths->nr_routes; i++)
		if (paths->path[i].state == RIO_PATH_DOWN &&
		    now_ms >= paths->path[i].due_ms)
			return i;
	return RIO_NO_PATH;
}

static void rio_path_begin(struct rio_paths *paths, struct rio_path *path,
			   struct rio_flow *flow, u8 generation, u64 now_ms)
{
	*path = (struct rio_path){
		.state = RIO_PATH_CONNECTING,
		.generation = generation,
		.flow = flow,
		.failures = path->failures,
		.due_ms = now_ms + RIO_JOIN_TIMEOUT_MS,
	};
	rio_paths_hurry(paths);
}

struct rio_join rio_paths_connect(struct rio_paths *paths, u32 path,
				  struct rio_flow *flow, u64 now_ms)
{
	struct rio_join join = { paths->id, path, paths->gone[path] + 1 };

	rio_path_begin(paths, &paths->path[path], flow, join.generation,
		       now_ms);
	if (!paths->founded) {
		paths->nr_tried++;
		paths->stagger_ms = now_ms + RIO_STAGGER_MS;
	}
	if (!flow)
		rio_paths_down(paths, path, now_ms);
	return join;
}

static void rio_path_come_up(struct rio_paths *paths, struct rio_path *path)
{
	path->state = RIO_PATH_UP;
	path->heard = true;
	path->vouch_due = false;
	path->failures = 0;
	paths->stats.count[RIO_STAT_PATHS_JOINED] += !paths->plain;
}

/* Other connects that are under way would each found a channel of their own. */
static void rio_paths_found(struct rio_paths *paths, struct rio_path *path,
			    u64 id)
{
	paths->founded = true;
	paths->id = id;
	paths->plain = !rio_terms_have_paths(&path->flow->terms);
	rio_path_come_up(paths, path);
	paths->condemned |= rio_paths_in(paths, RIO_PATH_CONNECTING);
}

enum rio_refusal rio_paths_established(struct rio_paths *paths, u32 number,
				       const struct rio_join *join,
				       const struct rio_wire_ends *ends)
{
	struct rio_path *path = &paths->path[number];
	bool has_paths = rio_terms_have_paths(&path->flow->terms);

	if (has_paths && (!join->channel || join->path != number ||
			  join->generation != path->generation))
		return RIO_BAD_JOIN;
	if (!paths->founded) {
		rio_paths_found(paths, path, join->channel);
		return RIO_ACCEPTED;
	}
	if (!has_paths || join->channel != paths->id)
		return RIO_BAD_JOIN;
	path->state = RIO_PATH_JOINING;
	path->ends = *ends;
	path->vouch_due = true;
	rio_paths_probe_all(paths);
	return RIO_ACCEPTED;
}

bool rio_paths_accept(struct rio_paths *paths, const struct rio_join *join,
		      struct rio_flow *flow, const struct rio_wire_ends *ends,
		      u64 now_ms)
{
	struct rio_path *path = &paths->path[join->path];

	if (path->state != RIO_PATH_DOWN)
		return false;
	rio_path_begin(paths, path, flow, join->generation, now_ms);
	path->state = RIO_PATH_JOINING;
	path->ends = *ends;
	if (!paths->founded)
		rio_paths_found(paths, path, join->channel);
	return true;
}

void rio_paths_confirm(struct rio_paths *paths, u32 path)
{
	if (!paths->nr_routes && paths->path[path].vouch_due)
		rio_path_come_up(paths, &paths->path[path]);
}

u32 rio_paths_take_condemned(struct rio_paths *paths)
{
	u32 path;

	if (!paths->condemned)
		return RIO_NO_PATH;
	path = __builtin_ctz(paths->condemned);
	paths->condemned &= ~(1U << path);
	return path;
}

/* A stranger's connection, which nobody has vouched for, leaves no trace. */
bool rio_paths_leave(struct rio_paths *paths, u32 number)
{
	struct rio_path *path = &paths->path[number];
	bool was_up = path->state == RIO_PATH_UP;

	if (was_up || path->vouch_due)
		paths->gone[number] = path->generation;
	path->state = RIO_PATH_LEAVING;
	path->vouch_due = false;
	paths->condemned &= ~(1U << number);
	if (!was_up || !rio_paths_in(paths, RIO_PATH_UP))
		return was_up;
	paths->stats.count[RIO_STAT_PATHS_LOST] += !paths->ending;
	rio_outbox_evacuate(paths, number);
	rio_paths_probe_all(paths);
	return true;
}

void rio_paths_down(struct rio_paths *paths, u32 number, u64 now_ms)
{
	struct rio_path *path = &paths->path[number];

	path->state = RIO_PATH_DOWN;
	path->flow = NULL;
	path->due_ms = now_ms + (RIO_REJOIN_MIN_MS << path->failures);
	path->failures += path->failures < RIO_REJOIN_DOUBLINGS_MAX;
	for (u32 i = 0; i < RIO_PATHS_MAX; i++)
		paths->path[i].fenced = false;
	rio_paths_hurry(paths);
}

bool rio_paths_exhausted(const struct rio_paths *paths)
{
	if (paths->founded)
		return !rio_paths_in(paths, RIO_PATH_UP);
	return paths->nr_tried == paths->nr_routes &&
	       !rio_paths_in(paths, RIO_PATH_CONNECTING);
}

/* Returns when any path that is up was last heard. */
static u64 rio_paths_listen(struct rio_paths *paths, u64 now_ms)
{
	u64 last_ms = 0;

	for (u32 i = 0; i < RIO_PATHS_MAX; i++) {
		struct rio_path *path = &paths->path[i];

		if (path->state != RIO_PATH_UP)
			continue;
		if (path->heard) {
			path->heard = false;
			path->heard_ms = now_ms;
			path->asked_ms = 0;
			path->doubted_ms = 0;
			path->doubt_ms = 0;
		}
		last_ms = max_t(u64, last_ms, path->heard_ms);
	}
	return last_ms;
}

/*
 * Silence on all paths is the peer's, and its client's to judge. A peer that goes
 * on after a pause answers on one path first, so the pause must not count.
 */
static bool rio_path_is_lost(struct rio_path *path, u64 peer_ms)
{
	if (!path->asked_ms || peer_ms <= path->asked_ms)
		return false;
	if (path->doubted_ms && peer_ms > path->doubted_ms)
		path->doubt_ms += min_t(u64, peer_ms - path->doubted_ms,
					RIO_DOUBT_STEP_MS);
	path->doubted_ms = peer_ms;
	return path->doubt_ms >= RIO_DOUBT_MS;
}

static bool rio_paths_are_busy(const struct rio_paths *paths)
{
	for (u32 i = 0; i < RIO_PATHS_MAX; i++)
		if (paths->path[i].state == RIO_PATH_UP &&
		    (paths->path[i].asked_ms || paths->path[i].bytes))
			return true;
	return !rio_outbox_idle(paths);
}

/* Returns the time until the path needs a tick. */
static u32 rio_path_tick(struct rio_paths *paths, u32 number, u64 now_ms,
			 u64 peer_ms, bool busy)
{
	struct rio_path *path = &paths->path[number];

	switch (path->state) {
	case RIO_PATH_DOWN:
		if (number >= paths->nr_routes)
			return RIO_IDLE_TICK_MS;
		return max_t(u64, path->due_ms, now_ms + RIO_TICK_MS) - now_ms;
	case RIO_PATH_CONNECTING:
	case RIO_PATH_JOINING:
		if (now_ms >= path->due_ms)
			paths->condemned |= 1U << number;
		if (path->vouch_due)
			rio_paths_probe_all(paths);
		return path->vouch_due ? RIO_TICK_MS : RIO_STAGGER_MS;
	case RIO_PATH_UP:
		if (rio_path_is_lost(path, peer_ms))
			paths->condemned |= 1U << number;
		if (!path->asked_ms &&
		    now_ms - path->heard_ms >=
			    (busy ? RIO_SILENCE_MS : RIO_IDLE_TICK_MS / 2)) {
			path->asked_ms = now_ms;
			path->flow->probe_due = true;
		}
		return busy || path->asked_ms ? RIO_TICK_MS : RIO_IDLE_TICK_MS;
	default:
		return RIO_IDLE_TICK_MS;
	}
}

u32 rio_paths_tick(struct rio_paths *paths, u64 now_ms)
{
	u32 delay_ms = RIO_IDLE_TICK_MS;
	u64 peer_ms;
	bool busy;

	if (!paths->founded)
		return RIO_TICK_MS;
	peer_ms = rio_paths_listen(paths, now_ms);
	busy = rio_paths_are_busy(paths);
	for (u32 i = 0; i < RIO_PATHS_MAX; i++)
		delay_ms =
			min_t(u32, delay_ms,
			      rio_path_tick(paths, i, now_ms, peer_ms, busy));
	rio_outbox_tick(paths, now_ms);
	paths->dozing = delay_ms > RIO_TICK_MS;
	paths->hurried = false;
	return delay_ms;
}

void rio_report_fill(const struct rio_paths *paths,
		     struct rio_wire_report *report)
{
	report->floor = cpu_to_le32(rio_outbox_floor(&paths->outbox));
	report->ack = cpu_to_le32(paths->inbox.base);
	report->taken = cpu_to_le64(rio_inbox_taken_beyond(&paths->inbox));
	memcpy(report->gone, paths->gone, sizeof(report->gone));
}

bool rio_report_take(struct rio_paths *paths,
		     const struct rio_wire_report *report)
{
	bool lingers = false;

	rio_inbox_take_floor(&paths->inbox, le32_to_cpu(report->floor));
	rio_outbox_take_ack(paths, le32_to_cpu(report->ack),
			    le64_to_cpu(report->taken));
	for (u32 i = 0; i < RIO_PATHS_MAX; i++) {
		const struct rio_path *path = &paths->path[i];

		/* The peer cannot have lost what has yet to connect. */
		if (path->state == RIO_PATH_DOWN ||
		    path->state == RIO_PATH_CONNECTING ||
		    path->generation != report->gone[i])
			continue;
		if (path->state != RIO_PATH_LEAVING)
			paths->condemned |= 1U << i;
		lingers = true;
	}
	return lingers;
}

/* A vouch is repeated, by turns with any others, until it has had its effect. */
static void rio_paths_fill_vouch(struct rio_paths *paths, u32 first,
				 struct rio_wire_vouch *vouch)
{
	*vouch = (struct rio_wire_vouch){};
	for (u32 i = 0; i < RIO_PATHS_MAX; i++) {
		u32 number = (first + i) % RIO_PATHS_MAX;
		const struct rio_path *path = &paths->path[number];

		if (path->vouch_due) {
			*vouch = (struct rio_wire_vouch){
				.given = 1,
				.path = number,
				.generation = path->generation,
				.ends = path->ends,
			};
			return;
		}
	}
}

void rio_paths_fill_probe(struct rio_paths *paths, u32 number, void *frame)
{
	struct rio_path *path = &paths->path[number];
	struct rio_wire_probe *probe = frame;

	rio_report_fill(paths, &probe->report);
	rio_paths_fill_vouch(paths,
			     path->flow->stats.count[RIO_STAT_PROBES_SENT],
			     &probe->vouch);
}

/*
 * Either end of a new connection may be a stranger's. So the listener gives the
 * connector's vouch back, and the connector is the first to use the path.
 */
static void rio_paths_take_vouch(struct rio_paths *paths,
				 const struct rio_wire_vouch *vouch)
{
	struct rio_path *path;

	if (!vouch->given || vouch->path >= RIO_PATHS_MAX)
		return;
	path = &paths->path[vouch->path];
	if (path->state != RIO_PATH_JOINING ||
	    path->generation != vouch->generation ||
	    memcmp(&path->ends, &vouch->ends, sizeof(path->ends)))
		return;
	if (!paths->nr_routes) {
		path->vouch_due = true;
		return;
	}
	rio_path_come_up(paths, path);
	rio_paths_probe_all(paths);
}

void rio_paths_take_probe(struct rio_paths *paths, u32 path, const void *frame)
{
	const struct rio_wire_probe *probe = frame;

	rio_paths_confirm(paths, path);
	if (paths->path[path].state != RIO_PATH_UP) {
		/* Not even an ECHO for it: that has a report. */
		paths->path[path].flow->echo_due = false;
		return;
	}
	rio_report_take(paths, &probe->report);
	rio_paths_take_vouch(paths, &probe->vouch);
}
