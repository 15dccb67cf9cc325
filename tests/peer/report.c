// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "report.h"

#define PRINT(name) printf(#name "=%" PRIu64 " ", figures.name)

static const char *const verdict_names[] = {
	[PASSED] = "passed",	 [FAILED] = "failed", [LOST] = "lost",
	[REJECTED] = "rejected", [CLOSED] = "closed", [BREACH] = "breach",
	[ABORTED] = "ABORTED",
};

struct figures figures;

static enum verdict outcome;
static char reason[256];

bool concluded(void)
{
	return reason[0];
}

bool conclude(enum verdict verdict, const char *format, ...)
{
	va_list arguments;

	if (concluded())
		return false;
	outcome = verdict;
	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	if (verdict == ABORTED)
		_exit(report());
	return false;
}

enum verdict report(void)
{
	PRINT(messages_sent);
	PRINT(messages_received);
	PRINT(requests_sent);
	PRINT(requests_received);
	PRINT(acks_sent);
	PRINT(acks_received);
	PRINT(acks_reversed);
	PRINT(noops_sent);
	PRINT(noops_received);
	PRINT(echoes_served);
	PRINT(echoes_verified);
	PRINT(echoes_overtaken);
	PRINT(echoes_before_any_ack);
	PRINT(acks_while_starved);
	PRINT(noops_while_starved);
	PRINT(sent_before_release);
	PRINT(first_ack_ms);
	PRINT(lifetime_ms);
	PRINT(own_rnr_retry);
	printf("\n%s: %s\n", verdict_names[outcome], reason);
	fflush(stdout);
	memset(&figures, 0, sizeof(figures));
	reason[0] = 0;
	return outcome;
}

void must(bool succeeded, const char *call)
{
	if (succeeded)
		return;
	conclude(FAILED, "%s: %s", call, strerror(errno));
	_exit(report() ?: FAILED);
}

void *allocate(size_t bytes)
{
	void *memory = calloc(1, bytes);

	must(memory, "calloc");
	return memory;
}

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}
