// SPDX-License-Identifier: GPL-2.0

#include <err.h>
#include <stdlib.h>

#include "tests/linear/history.h"

void history_add(struct history *history, const struct event *event)
{
	if (history->nr == history->room) {
		history->room = 2 * history->room + 16;
		history->events = reallocarray(history->events, history->room,
					       sizeof(*event));
		if (!history->events)
			err(2, "the history");
	}
	history->events[history->nr++] = *event;
}

static bool parse_event(struct event *event, const char *line)
{
	char name[8], more;

	if (sscanf(line, "%7s %llu %llx %llu %llu %c", name, &event->block,
		   &event->value, &event->start, &event->end, &more) != 5)
		return false;
	for (event->kind = 0; event->kind < NR_EVENT_KINDS; event->kind++)
		if (!strcmp(name, event_name(event->kind)))
			return event->start && event->start <= event->end;
	return false;
}

size_t history_read(struct history *history, FILE *file)
{
	struct event event;
	char line[128];

	for (size_t number = 1; fgets(line, sizeof(line), file); number++) {
		/* A line that was cut short could have too early an end. */
		if (!strchr(line, '\n') || !parse_event(&event, line))
			return number;
		history_add(history, &event);
	}
	return 0;
}

void history_free(struct history *history)
{
	free(history->events);
	*history = (struct history){};
}
