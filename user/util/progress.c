// SPDX-License-Identifier: GPL-2.0
#include "user/util/progress.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "user/util/clock.h"

#define REDRAW_MS 200
#define LINE_MS 1000
#define ERASE_LINE "\r\033[K"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool enabled, terminal;

static struct {
	const char *step; /* NULL between steps */
	const char *unit;
	u64 done;
	u64 total;
	u64 due_ms;
	bool drawn;
} now;

static void show(bool last)
{
	char share[16] = "";

	if (now.total && !last)
		snprintf(share, sizeof(share), " (%.0f%%)",
			 100.0 * min_t(u64, now.done, now.total) / now.total);
	now.drawn = terminal && !last;
	fprintf(stderr, "%s%s: %llu %s%s%s", terminal ? ERASE_LINE : "",
		now.step, now.done, now.unit, last ? ", done" : share,
		now.drawn ? "" : "\n");
	now.due_ms = clock_now_ms() + (terminal ? REDRAW_MS : LINE_MS);
}

void progress_enable(void)
{
	enabled = true;
	terminal = isatty(STDERR_FILENO);
}

void progress_begin(const char *step, const char *unit, u64 total)
{
	if (!enabled)
		return;
	pthread_mutex_lock(&lock);
	now.step = step;
	now.unit = unit;
	now.done = 0;
	now.total = total;
	show(false);
	pthread_mutex_unlock(&lock);
}

void progress_add(u64 count)
{
	if (!enabled)
		return;
	pthread_mutex_lock(&lock);
	now.done += count;
	if (now.step && clock_now_ms() >= now.due_ms)
		show(false);
	pthread_mutex_unlock(&lock);
}

void progress_end(void)
{
	pthread_mutex_lock(&lock);
	if (now.step)
		show(true);
	now.step = NULL;
	pthread_mutex_unlock(&lock);
}

void progress_hide(void)
{
	pthread_mutex_lock(&lock);
	if (now.drawn)
		fputs(ERASE_LINE, stderr);
	now.drawn = false;
	pthread_mutex_unlock(&lock);
}
