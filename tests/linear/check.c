// SPDX-License-Identifier: GPL-2.0
/*
 * Each block is judged alone, since linearizability composes.
 *
 * Values are unique, so in any legal order a value's write and its reads lie
 * together, the write first. Call them its reign. Reign A must precede reign B
 * if an operation of A ended before one of B started. Any cycle of that relation
 * contains one of length two: take the reign of the cycle that first ended an
 * operation, and its predecessor. So it is enough to look for such a pair.
 */

#include <err.h>
#include <stdlib.h>

#include "tests/linear/check.h"

struct reign {
	const struct event *first_ended;
	const struct event *last_started;
	/* Of this reign and those sorted before it, the one that starts last. */
	const struct reign *latest;
};

/* Gives every block its first value, before all else. */
static const struct event creation = { .kind = EVENT_WROTE };

static int compare(unsigned long long a, unsigned long long b)
{
	return (a > b) - (a < b);
}

static int compare_events(const void *left, const void *right)
{
	const struct event *a = left, *b = right;

	if (a->block != b->block)
		return compare(a->block, b->block);
	if (a->value != b->value)
		return compare(a->value, b->value);
	return compare(a->kind, b->kind);
}

static int compare_reigns(const void *left, const void *right)
{
	const struct reign *a = left, *b = right;

	return compare(a->first_ended->end, b->first_ended->end);
}

static void extend_reign(struct reign *reign, const struct event *event)
{
	if (!reign->last_started || event->start > reign->last_started->start)
		reign->last_started = event;
	if (event->kind != EVENT_WRITE &&
	    (!reign->first_ended || event->end < reign->first_ended->end))
		reign->first_ended = event;
}

/* From the @nr sorted events of one value. */
static struct verdict make_reign(struct reign *reign,
				 const struct event *events, size_t nr)
{
	const struct event *write = NULL;

	*reign = (struct reign){};
	if (!events->value) {
		write = &creation;
		extend_reign(reign, write);
	}
	for (const struct event *event = events; event < events + nr; event++) {
		if (event->kind == EVENT_FAILED)
			continue;
		if (event->kind == EVENT_TORN)
			return (struct verdict){ FLAW_TORN, { event } };
		if (event->kind == EVENT_WRITE && write)
			return (struct verdict){ FLAW_NOT_UNIQUE, { event } };
		if (event->kind == EVENT_WRITE)
			write = event;
		if (!write || event->end < write->start)
			return (struct verdict){ FLAW_UNWRITTEN,
						 { event, write } };
		extend_reign(reign, event);
	}
	return (struct verdict){};
}

/* How many of the @nr sorted reigns ended an operation before @time. */
static size_t count_ended(const struct reign *reigns, size_t nr, u64 time)
{
	size_t low = 0, high = nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (reigns[middle].first_ended->end < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct verdict find_cycle(struct reign *reigns, size_t nr)
{
	qsort(reigns, nr, sizeof(*reigns), compare_reigns);
	for (size_t i = 0; i < nr; i++) {
		struct reign *b = &reigns[i];
		size_t before = count_ended(reigns, i, b->last_started->start);
		const struct reign *a = reigns[before ? before - 1 : 0].latest;

		if (before && b->first_ended->end < a->last_started->start)
			return (struct verdict){
				FLAW_ORDER,
				{ a->first_ended, b->last_started,
				  b->first_ended, a->last_started },
			};
		b->latest = b;
		if (i &&
		    b[-1].latest->last_started->start > b->last_started->start)
			b->latest = b[-1].latest;
	}
	return (struct verdict){};
}

/* @reigns has room for as many as there are events. */
static struct verdict check_block(const struct event *events, size_t nr,
				  struct reign *reigns)
{
	size_t nr_reigns = 0, end = 0;
	struct verdict verdict;

	for (size_t first = 0; first < nr; first = end) {
		while (end < nr && events[end].value == events[first].value)
			end++;
		verdict = make_reign(&reigns[nr_reigns], events + first,
				     end - first);
		if (verdict.flaw)
			return verdict;
		/* A write that nobody saw end, or read, need not have been. */
		if (reigns[nr_reigns].first_ended)
			nr_reigns++;
	}
	return find_cycle(reigns, nr_reigns);
}

struct verdict linear_check(struct history *history)
{
	struct event *events = history->events;
	size_t nr = history->nr, end = 0;
	struct verdict verdict = {};
	struct reign *reigns;

	if (!nr)
		return verdict;
	reigns = calloc(nr, sizeof(*reigns));
	if (!reigns)
		err(2, "the check");
	qsort(events, nr, sizeof(*events), compare_events);
	for (size_t first = 0; first < nr && !verdict.flaw; first = end) {
		while (end < nr && events[end].block == events[first].block)
			end++;
		verdict = check_block(events + first, end - first, reigns);
	}
	free(reigns);
	return verdict;
}
