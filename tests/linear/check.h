/* SPDX-License-Identifier: GPL-2.0 */
/* Whether a history is linearizable. */
#ifndef TESTS_LINEAR_CHECK_H
#define TESTS_LINEAR_CHECK_H

#include "tests/linear/history.h"

enum flaw {
	FLAW_NONE,
	FLAW_TORN,
	/* A value was read that no write had begun to write. */
	FLAW_UNWRITTEN,
	/* A stale read, or a write that was lost or came back. */
	FLAW_ORDER,
	/* The recorder is at fault, so nothing is known. */
	FLAW_NOT_UNIQUE,
};

struct verdict {
	enum flaw flaw;
	/* The events that show it. They point into the history. */
	const struct event *witnesses[4];
};

/* Sorts @history. The time is O(n log n). */
struct verdict linear_check(struct history *history);

#endif
