// SPDX-License-Identifier: GPL-2.0
#include "tests/model/report.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct report_run report_run;

static void print_line(const char *who, const char *format, va_list args)
{
	printf("%s: ", who);
	vprintf(format, args);
	putchar('\n');
}

void report_print(const char *who, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(who, format, args);
	va_end(args);
}

void report_fail(const char *who, const char *format, ...)
{
	const struct report_run *run = &report_run;
	va_list args;

	printf("FAILED at ");
	va_start(args, format);
	print_line(who, format, args);
	va_end(args);

	if (run->case_name)
		printf("To replay it with a trace: %s CASE=%s",
		       run->make_command, run->case_name);
	else
		printf("To replay seed %llu with a trace: %s SEED=%llu",
		       run->seed, run->make_command, run->seed);
	if (run->flaw_name)
		printf(" FLAW=%s", run->flaw_name);
	putchar('\n');
	fflush(stdout);
	_Exit(1);
}

/* Not safe in a handler, but the process is lost and the seed is not. */
static void fail_on_signal(int number)
{
	report_fail("sim", "%s",
		    number == SIGALRM ? "a step never returned" :
					strsignal(number));
}

/* Frames come and go so fast that a long quarantine is mostly page faults. */
const char *__asan_default_options(void)
{
	return "abort_on_error=1:quarantine_size_mb=4:malloc_context_size=2";
}

const char *__ubsan_default_options(void)
{
	return "abort_on_error=1:print_stacktrace=1";
}

void report_catch_signals(void)
{
	signal(SIGABRT, fail_on_signal);
	signal(SIGALRM, fail_on_signal);
#ifndef __SANITIZE_ADDRESS__
	signal(SIGSEGV, fail_on_signal);
	signal(SIGBUS, fail_on_signal);
	signal(SIGFPE, fail_on_signal);
#endif
}

bool report_coverage(void)
{
	struct report_kind **kind;
	bool complete = true;

	for (kind = __start_report_kinds; kind < __stop_report_kinds; kind++) {
		if ((*kind)->count) {
			printf("%12llu %s N\n", (*kind)->count, (*kind)->what);
		} else {
			printf("%12s %s N\n", "NEVER", (*kind)->what);
			complete = false;
		}
	}
	return complete;
}
