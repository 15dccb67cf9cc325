// SPDX-License-Identifier: GPL-2.0
/*
 * Trying paths, many at a time, so that the waits for dead servers do not add up.
 * Each is greeted, and carries a large message in each direction. If that fails, a
 * second greeting tells a path that drops large packets from a server that has died.
 */
#include "user/doctor/server.h"
#include "user/gauge/tour.h"

#define PROBES_MAX 512U
/* Longer than any packet, and than what is copied through frames by default. */
#define LARGE_SIZE (32U << 10)
#define LARGE_PATIENCE_MS 5000U
/* So that all the probes' frames fit within the memlock limit of a mount. */
#define PROBE_DEPTH 4U

enum probe_state {
	PROBE_IDLE,
	PROBE_GREETING,
	PROBE_WRITING,
	PROBE_READING,
	PROBE_GREETING_AGAIN,
};

struct probe {
	enum probe_state state;
	struct path *path;
	struct gauge *gauge;
	struct gauge_plan plan;
};

static int probe_greet(struct probe *probe, struct rio_loop *loop,
		       struct error *err)
{
	const struct path *path = probe->path;
	struct rio_target target = {
		.peer = path->route.remote,
		.local = path->local,
		.nr_routes = !path->local,
		.routes[0] = path->route,
	};

	return gauge_start_open(loop, &target, &probe->gauge, err);
}

static int probe_move(struct probe *probe, enum probe_state state)
{
	probe->state = state;
	probe->plan = (struct gauge_plan){
		.writes = state == PROBE_WRITING,
		.size = LARGE_SIZE,
		.depth = 1,
		.count = 1,
		.patience_ms = LARGE_PATIENCE_MS,
	};
	return gauge_start_run(probe->gauge, &probe->plan, &probe->path->why);
}

static void probe_end(struct probe *probe)
{
	if (probe->gauge)
		gauge_close(probe->gauge);
	probe->gauge = NULL;
	probe->state = PROBE_IDLE;
}

/* Whoever sends the packets that are lost gives up, and hangs up. */
static bool may_be_loss(const struct probe *probe, int error)
{
	return probe->state != PROBE_GREETING && !probe->path->local &&
	       (error == -ETIMEDOUT || error == -ECONNRESET);
}

static void probe_failed(struct probe *probe, struct rio_loop *loop, int error)
{
	struct path *path = probe->path;
	bool again = !path->error && may_be_loss(probe, error);

	path->error = error;
	if (again)
		path->drops_writes = probe->state == PROBE_WRITING;
	probe_end(probe);
	if (again && !probe_greet(probe, loop, NULL))
		probe->state = PROBE_GREETING_AGAIN;
}

static void probe_advance(struct probe *probe, struct rio_loop *loop)
{
	struct path *path = probe->path;
	int ret = gauge_poll(probe->gauge, &path->why);

	if (ret == -EINPROGRESS)
		return;
	if (!ret && probe->state == PROBE_GREETING) {
		path->wire_version = gauge_terms(probe->gauge)->version;
		ret = probe_move(probe, PROBE_WRITING);
	} else if (!ret && probe->state == PROBE_WRITING) {
		ret = probe_move(probe, PROBE_READING);
	} else if (!ret) {
		path->drops_large = probe->state == PROBE_GREETING_AGAIN;
		probe_end(probe);
	}
	if (ret)
		probe_failed(probe, loop, ret);
}

struct line {
	struct server *server;
	struct server *end;
	u32 path;
};

static struct path *line_take(struct line *line)
{
	for (; line->server < line->end; line->server++, line->path = 0)
		if (line->path < line->server->nr_paths)
			return &line->server->paths[line->path++];
	return NULL;
}

static void probe_start_next(struct probe *probe, struct rio_loop *loop,
			     struct line *line)
{
	while (probe->state == PROBE_IDLE) {
		struct path *path = line_take(line);

		if (!path)
			return;
		probe->path = path;
		path->error = probe_greet(probe, loop, &path->why);
		if (!path->error)
			probe->state = PROBE_GREETING;
	}
}

static int run_probes(struct exam *exam, struct rio_loop *loop,
		      struct line *line)
{
	struct probe probes[PROBES_MAX] = {};
	u32 nr_busy;
	int ret = 0;

	do {
		nr_busy = 0;
		for (struct probe *p = probes; p < probes + PROBES_MAX; p++) {
			if (p->state != PROBE_IDLE)
				probe_advance(p, loop);
			probe_start_next(p, loop, line);
			nr_busy += p->state != PROBE_IDLE;
		}
		exam_progress(exam);
		if (nr_busy)
			ret = rio_loop_run(loop);
	} while (nr_busy && !ret);
	for (u32 i = 0; i < PROBES_MAX; i++)
		probe_end(&probes[i]);
	return ret;
}

int paths_try(struct exam *exam, struct server *servers, u32 nr,
	      struct error *err)
{
	struct rio_config transport = tour_transport(&exam->config);
	struct line line = { .server = servers, .end = servers + nr };
	struct rio_terms *terms = &transport.terms;
	struct rio_loop *loop;
	int ret;

	terms->depth = min_t(u32, terms->depth, PROBE_DEPTH);
	terms->slots = min_t(u32, terms->slots, PROBE_DEPTH);
	transport.spin_us = 0;
	ret = rio_loop_create(&transport, &loop, err);
	if (ret)
		return ret;
	ret = run_probes(exam, loop, &line);
	rio_loop_destroy(loop);
	return ret ? error_sys(err, ret, "cannot poll") : 0;
}
