// SPDX-License-Identifier: GPL-2.0
/* Turns a seed into terms, routes, traffic and faults. */
#include "tests/model/paths/world.h"
#include "tests/model/simulation.h"

/* Once the faults have ended: with no message arriving, and in all. */
#define STALL_MAX_MS 20000U
#define SETTLE_MAX_MS 3000000U

struct world world;

/* What a seed's clients and faults are like. Each rate is one in so many steps. */
static struct {
	u32 send_rate;
	u32 burst_rate;
	u32 fault_rate;
	u32 large_percent;
	u32 request_percent;
} plan;

void __wrap_rio_outbox_evacuate(struct rio_paths *paths, u32 path)
{
	if (world.flaw != FLAW_NO_EVACUATION)
		__real_rio_outbox_evacuate(paths, path);
}

static bool percent(u32 share)
{
	return random_in(0, 99) < share;
}

static void set_up_side(struct side *side, const char *name, u32 nr_routes)
{
	static u64 rooms[2][RIO_EARLY_ROOM / sizeof(u64)];
	struct rio_terms *own = &side->own;

	side->name = name;
	side->peer = side == CONNECTOR ? LISTENER : CONNECTOR;
	*own = RIO_TERMS_DEFAULT;
	own->depth = one_in(3) ? random_in(RIO_DEPTH_MIN, 8) : 64;
	own->slots = one_in(3) ? random_in(1, 3) : 32;
	if (one_in(10)) {
		own->depth = RIO_DEPTH_MIN;
		own->slots = 1;
	}
	own->frame_size = RIO_FRAME_SIZE;
	own->medium_max = 40000;
	own->window = one_in(4) ? 100000 : RIO_WINDOW_DEFAULT;
	if (one_in(6))
		own->features &= random_u64();
	rio_terms_add_paths(own);

	rio_paths_init(&side->paths, nr_routes);
	side->paths.inbox.room = rooms[side - world.sides];
	rio_slots_init(&side->slots, RIO_PATHS_MAX, 0);
	INIT_LIST_HEAD(&side->fetches);
	INIT_LIST_HEAD(&side->requests);
}

/*
 * Generations start as after many losses. The listener's is ahead where, since it
 * last had the path, 255 connections have never been vouched for.
 */
static void set_up_route(u32 path, bool first_is_cut)
{
	struct route *route = &world.routes[path];
	u8 gone = one_in(2) ? random_in(252, 255) : 0;

	route->latency_ms = random_edgy(0, 40);
	route->frames_per_step = one_in(4) ? random_in(2, 8) : 1000;
	if (!path && first_is_cut)
		route->cut_until_ms[1] = random_in(500, 3000);
	CONNECTOR->paths.gone[path] = gone;
	LISTENER->paths.gone[path] = gone + (path > 1 && one_in(8));
}

static void set_up(u32 flaw)
{
	static const u32 shares[] = { 0, 10, 50, 100 };
	bool first_is_cut;

	memset(&world, 0, sizeof(world));
	world.flaw = flaw;
	world.now_ms = 1;
	world.nr_routes = one_in(2) ? 2 : random_in(1, RIO_PATHS_MAX);
	world.lend_above = one_in(6) ? 1024 : 0;
	world.slow_one_in = one_in(2) ? 10 : 200;
	world.ordered_percent = shares[random_in(0, 3)];
	INIT_LIST_HEAD(&world.conns);
	set_up_side(CONNECTOR, "a", world.nr_routes);
	set_up_side(LISTENER, "b", 0);
	rio_terms_agree(&CONNECTOR->own, &LISTENER->own, &CONNECTOR->agreed);
	rio_terms_agree(&LISTENER->own, &CONNECTOR->own, &LISTENER->agreed);
	first_is_cut = world.nr_routes > 1 && one_in(8);
	for (u32 path = 0; path < world.nr_routes; path++)
		set_up_route(path, first_is_cut);

	plan.send_rate = one_in(4) ? 300 : random_in(1, 10);
	plan.burst_rate = one_in(5) ? 300 : 100000;
	plan.fault_rate = one_in(2) ? 40 : 200;
	plan.large_percent = shares[random_in(0, 2)];
	plan.request_percent = shares[random_in(0, 2)];
}

static u32 random_len(void)
{
	if (percent(plan.large_percent))
		return random_edgy(RIO_EARLY_MAX, one_in(2) ? 40000 : 1 << 20);
	return random_edgy(HEAD_LEN, one_in(8) ? RIO_EARLY_MAX : 200);
}

static void send_some(struct side *side, u32 count)
{
	struct msg *msg;

	while (count-- && world.nr_msgs < WORLD_MSGS_MAX / 2) {
		msg = tx_new(side, random_len(),
			     percent(world.ordered_percent));
		msg->is_request = percent(plan.request_percent);
		if (msg->is_request && !one_in(4))
			msg->parcel.reply_len = random_len();
		tx_submit(msg);
	}
}

static void act_as_client(struct side *side)
{
	if (one_in(plan.send_rate))
		send_some(side, one_in(20) ? 20 : 1);
	if (one_in(plan.burst_rate)) {
		send_some(side, RIO_ID_WINDOW + 200);
		if (one_in(2))
			send_some(side->peer, RIO_ID_WINDOW + 200);
	}
	if (world.nr_msgs && one_in(10)) {
		u32 back = random_in(1, min_t(u32, world.nr_msgs, 30));
		struct msg *msg = &msgs[world.nr_msgs - back];

		if (msg->side == side)
			tx_withdraw(msg, one_in(2));
	}
}

static void cut(u32 path, u64 until_ms)
{
	u32 towards = random_in(1, 3);

	for (u32 i = 0; i < ARRAY_SIZE(world.sides); i++) {
		if (towards >> i & 1)
			world.routes[path].cut_until_ms[i] = until_ms;
		if (world.sides[i].conns[path])
			world.sides[i].conns[path]->harmed = true;
	}
	if (towards == 3)
		report_event("sim", "cuts, both ways, route", path);
	else
		report_event("sim", "cuts, one way, route", path);
}

static bool another_is_sound(u32 path)
{
	for (u32 other = 0; other < world.nr_routes; other++)
		if (other != path && rules_path_is_sound(other))
			return true;
	return false;
}

/* One path always works, so the channel must live. */
static void strike(void)
{
	u64 until_ms = world.now_ms + random_in(1, one_in(2) ? 1500 : 8000);
	struct side *side = &world.sides[random_in(0, 1)];
	u32 path = random_in(0, world.nr_routes - 1);
	u32 kind = random_in(0, 11);

	if (kind == 0) {
		side->paused_until_ms = world.now_ms + random_in(1, 3000);
		report_event(side->name, "pauses until", side->paused_until_ms);
	} else if (kind == 1) {
		side->throttled_until_ms = until_ms;
		report_event(side->name, "throttles until", until_ms);
	} else if (kind == 2) {
		conn_admit_stranger(path);
	} else if (kind == 3) {
		world.routes[path].hijacked_until_ms = until_ms;
	} else if (!another_is_sound(path)) {
		return;
	} else if (kind < 8) {
		cut(path, until_ms);
	} else if (side->conns[path]) {
		report_event(side->name, "sees a failure of path", path);
		conn_close(side->conns[path], one_in(2));
	}
}

static void tick(struct side *side)
{
	struct rio_paths *paths = &side->paths;

	if (paths->hurried) {
		paths->hurried = false;
		side->tick_ms = world.now_ms + RIO_TICK_MS;
	}
	if (is_ahead(side->tick_ms))
		return;
	for_each_conn(conn, side)
		conn_path(conn)->heard |= world.flaw == FLAW_NO_DOUBT;
	side->tick_ms = world.now_ms + rio_paths_tick(paths, world.now_ms);
	if (side == CONNECTOR)
		conn_dial();
}

static void take_turn(struct side *side)
{
	u32 path;

	if (is_ahead(side->paused_until_ms))
		return;
	for_each_conn(conn, side)
		conn_step(conn);
	rx_serve(side);
	tick(side);
	while ((path = rio_paths_take_condemned(&side->paths)) != RIO_NO_PATH) {
		rules_condemned(side->conns[path]);
		conn_close(side->conns[path], one_in(2));
	}
	if (!world.calm)
		act_as_client(side);
	tx_serve(side);
}

static void step(void)
{
	struct side *first = &world.sides[random_in(0, 1)];

	world.now_ms += STEP_MS;
	if (world.now_ms % 100 < STEP_MS)
		report_trace("sim", "%llu ms", world.now_ms);
	for (u32 i = 0; i < ARRAY_SIZE(world.sides); i++) {
		struct side *side = i ? first->peer : first;

		for_each_conn(conn, side)
			conn_carry(conn);
		take_turn(side);
	}
	rules_after_step();
}

static void settle(void)
{
	u64 end_ms = world.now_ms + SETTLE_MAX_MS;
	const char *unfinished;

	world.calm = true;
	world.progress_ms = world.now_ms;
	while ((unfinished = rules_unfinished())) {
		step();
		require(is_ahead(world.progress_ms + STALL_MAX_MS) &&
				is_ahead(end_ms),
			"sim", "no progress: %s", unfinished);
	}
}

static void run_seed(u64 seed, u32 flaw)
{
	u64 end_ms;

	random_seed(seed);
	set_up(flaw);
	end_ms = random_in(2000, 15000);
	while (is_ahead(end_ms)) {
		if (CONNECTOR->paths.founded && one_in(plan.fault_rate))
			strike();
		step();
	}
	settle();
	rules_finished();
	conn_free_all();
}

static const char *const flaw_names[NR_FLAWS] = {
	[FLAW_NONE] = "none",
	[FLAW_NO_DEDUP] = "no-dedup",
	[FLAW_NO_EVACUATION] = "no-evacuation",
	[FLAW_NO_FENCE] = "no-fence",
	[FLAW_NO_ORDER] = "no-order",
	[FLAW_NO_ENDS] = "no-ends",
	[FLAW_NO_PROBE_RECEIVES] = "no-probe-receives",
	[FLAW_NO_DOUBT] = "no-doubt",
	[FLAW_NO_RELEASE] = "no-release",
};

const struct simulation simulation = {
	.make_command = "make sim MODEL=paths",
	.default_seeds = 600,
	.flaw_names = flaw_names,
	.nr_flaws = NR_FLAWS,
	.run_seed = run_seed,
};
