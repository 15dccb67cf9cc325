/* SPDX-License-Identifier: GPL-2.0 */
/* One thread's io_uring, with one callback for a group of requests. */
#ifndef USER_CSD_RING_H
#define USER_CSD_RING_H

#include <liburing.h>

#include "proto/base.h"
#include "user/util/error.h"

struct ring_call {
	void (*done)(struct ring_call *call);
	struct list_head link; /* in @due, which counts as one of @pending */
	u32 pending;
	int error; /* the first */
	u64 bytes; /* the sum of the other results */
};

struct ring {
	struct io_uring uring;
	bool open;
	u32 pending;
	struct list_head due; /* calls whose requests have completed */
	int error; /* the kernel refused a submission; nothing more is sent */
};

int ring_open(struct ring *ring, struct error *err);
void ring_close(struct ring *ring);

/* @done runs from ring_run(), after the last request that is added. */
static inline void ring_call_init(struct ring_call *call,
				  void (*done)(struct ring_call *call))
{
	*call = (struct ring_call){ .done = done };
}

/* Adds a request, which one of liburing's io_uring_prep_*() has filled in. */
void ring_add(struct ring *ring, struct ring_call *call,
	      const struct io_uring_sqe *request);

/* Submits, and takes in what has completed. True if a callback is due. */
bool ring_collect(struct ring *ring);

/* Runs the callbacks that are due. */
void ring_run(struct ring *ring);

#endif
