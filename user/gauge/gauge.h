/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A gauge: a visitor's channel to a server, which times MEASURE requests. Each call
 * runs the loop until it is done, and has a deadline.
 */
#ifndef USER_GAUGE_GAUGE_H
#define USER_GAUGE_GAUGE_H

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
	u64 *times_ns; /* NULL, or room for @count round trips */
};

struct gauge_result {
	u64 nr_answers;
	u64 elapsed_ns;
};

/* Succeeds once the server is greeted, and every route of @target is in use. */
int gauge_open(struct rio_loop *loop, const struct rio_target *target,
	       struct gauge **gauge, struct error *err);
/* After a failure it can only be closed. */
int gauge_run(struct gauge *gauge, const struct gauge_plan *plan,
	      struct gauge_result *result, struct error *err);
void gauge_close(struct gauge *gauge);

#endif
