/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A gauge: a visitor's channel to a server, which times MEASURE requests. All that
 * it waits for has a deadline.
 */
#ifndef USER_GAUGE_GAUGE_H
#define USER_GAUGE_GAUGE_H

#include "proto/rpc/wire.h"
#include "user/rio/rio.h"

#define GAUGE_DEPTH_MAX 64U
/* For the greeting, and from one answer to the next. */
#define GAUGE_PATIENCE_MS 10000U

struct gauge;

struct gauge_plan {
	bool writes; /* the bytes go to the server, and not from it */
	u32 size; /* up to RPC_IO_MAX */
	u32 depth;
	/* No request starts after so many, or so long. 0 is no limit. */
	u32 count;
	u32 time_ms;
	u32 patience_ms; /* if not GAUGE_PATIENCE_MS */
	u64 *times_ns; /* NULL, or room for @count round trips */
};

/* The defaults of riofs ping and riofs perf. */
#define GAUGE_PING ((struct gauge_plan){ .depth = 1, .count = 100 })
#define GAUGE_PERF \
	((struct gauge_plan){ .size = RPC_IO_MAX, .depth = 8, .time_ms = 1000 })

struct gauge_result {
	u64 nr_answers;
	u64 elapsed_ns;
};

/*
 * These three run the loop until they are done. The first succeeds once the server
 * is greeted, and every route of @target is in use.
 */
int gauge_open(struct rio_loop *loop, const struct rio_target *target,
	       struct gauge **gauge, struct error *err);
/* After a failure it can only be closed. */
int gauge_run(struct gauge *gauge, const struct gauge_plan *plan,
	      struct gauge_result *result, struct error *err);
void gauge_close(struct gauge *gauge);

/*
 * For many gauges on one loop, the first two without the wait. The caller runs the
 * loop, which stops often, for as long as gauge_poll() gives -EINPROGRESS.
 */
int gauge_start_open(struct rio_loop *loop, const struct rio_target *target,
		     struct gauge **gauge, struct error *err);
int gauge_start_run(struct gauge *gauge, const struct gauge_plan *plan,
		    struct error *err);
int gauge_poll(const struct gauge *gauge, struct error *err);

/* While gauge_poll() gives 0. */
const struct rio_terms *gauge_terms(const struct gauge *gauge);

#endif
