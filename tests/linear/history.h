/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A history of reads and writes on registers, which are blocks of a file. Each
 * block starts as 0, and no two writes to it have the same value.
 *
 * As text, an event is a line "KIND BLOCK VALUE START END", in any order. One
 * operation came before another if its END is less than the other's START.
 * Times begin at 1.
 */
#ifndef TESTS_LINEAR_HISTORY_H
#define TESTS_LINEAR_HISTORY_H

#include <stdio.h>

#include "proto/base.h"

#define EVENT_FORMAT "%s %llu %llx %llu %llu"

enum event_kind {
	/* A write began. Alone, it may take effect at any time, or never. */
	EVENT_WRITE,
	/* That write succeeded. */
	EVENT_WROTE,
	EVENT_READ,
	/* A read gave bytes that are not those of any one value. */
	EVENT_TORN,
	/* An operation failed, with its errno as the value. */
	EVENT_FAILED,
	NR_EVENT_KINDS
};

struct event {
	enum event_kind kind;
	unsigned long long block;
	unsigned long long value;
	unsigned long long start;
	unsigned long long end;
};

struct history {
	struct event *events;
	size_t nr;
	size_t room;
};

static inline const char *event_name(enum event_kind kind)
{
	static const char *const names[] = {
		[EVENT_WRITE] = "write",   [EVENT_WROTE] = "wrote",
		[EVENT_READ] = "read",	   [EVENT_TORN] = "torn",
		[EVENT_FAILED] = "failed",
	};

	return names[kind];
}

static inline void event_print(FILE *file, const struct event *event)
{
	fprintf(file, EVENT_FORMAT "\n", event_name(event->kind), event->block,
		event->value, event->start, event->end);
}

void history_add(struct history *history, const struct event *event);

/* Returns 0, or the number of the first line that is no event. */
size_t history_read(struct history *history, FILE *file);

void history_free(struct history *history);

#endif
