/* SPDX-License-Identifier: GPL-2.0 */
/* What a run tells: its trace, its coverage, and how to replay a failure. */
#ifndef TESTS_MODEL_REPORT_H
#define TESTS_MODEL_REPORT_H

#include "proto/base.h"

struct report_kind {
	const char *what;
	u64 count;
};

/* What is running: a scripted case if there is a name, or else a seed. */
struct report_run {
	const char *make_command;
	const char *case_name;
	const char *flaw_name;
	u64 seed;
	bool tracing;
};

extern struct report_run report_run;

/* The linker makes these. */
extern struct report_kind *__start_report_kinds[], *__stop_report_kinds[];

#define report_trace(who, ...)                          \
	do {                                            \
		if (report_run.tracing)                 \
			report_print(who, __VA_ARGS__); \
	} while (0)

/*
 * Count and trace an event. Each use of this macro is a kind of event, which
 * the linker lists for report_coverage(): to name one is to require it.
 */
#define report_event(who, text, number)                                  \
	do {                                                             \
		static struct report_kind kind = { .what = text };       \
		static struct report_kind *listed                        \
			__attribute__((used, section("report_kinds"))) = \
				&kind;                                   \
		kind.count++;                                            \
		report_trace(who, "%s %llu", kind.what, (u64)(number));  \
	} while (0)

#define require(condition, who, ...)                   \
	do {                                           \
		if (!(condition))                      \
			report_fail(who, __VA_ARGS__); \
	} while (0)

void report_print(const char *who, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

_Noreturn void report_fail(const char *who, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Make a crash, a sanitizer's finding and SIGALRM name the seed too. */
void report_catch_signals(void);

/* Print the counts. Returns false if a kind of event never happened. */
bool report_coverage(void);

#endif
