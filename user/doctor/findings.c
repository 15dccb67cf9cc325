// SPDX-License-Identifier: GPL-2.0
#include "user/doctor/findings.h"

#include <stdarg.h>

#include "user/check/report.h"

/* For the errors of other parts that come without one. */
#define LAST_REMEDY "correct that, and run riofs doctor again"

struct line {
	enum finding_level level;
	const char *check;
	const char *thing;
	const char *text;
	const char *remedy;
};

static u32 count_all(const struct findings *findings)
{
	return findings->count[FINDING_OK] + findings->count[FINDING_WARNING] +
	       findings->count[FINDING_FAILURE];
}

static void print_json(const struct findings *findings, const struct line *line)
{
	static const char *const names[] = { "ok", "warning", "failure" };
	FILE *out = findings->out;

	fprintf(out, "%s\n    { \"level\": \"%s\", \"check\": \"%s\", ",
		count_all(findings) ? "," : "", names[line->level],
		line->check);
	report_put_string(out, "thing", line->thing);
	fputs(", ", out);
	report_put_string(out, "text", line->text);
	if (line->remedy) {
		fputs(", ", out);
		report_put_string(out, "remedy", line->remedy);
	}
	fputs(" }", out);
}

static void put_printable(FILE *out, const char *text)
{
	for (; *text; text++)
		putc((u8)*text < ' ' || *text == 0x7f ? '?' : *text, out);
}

static void print_text(FILE *out, const struct line *line)
{
	static const char *const names[] = { "ok", "WARN", "FAIL" };

	fprintf(out, "%-4s  %-8s  ", names[line->level], line->check);
	put_printable(out, line->thing);
	fputs(": ", out);
	put_printable(out, line->text);
	if (line->remedy) {
		fprintf(out, "\n%16sRemedy: ", "");
		put_printable(out, line->remedy);
	}
	putc('\n', out);
}

static void split_text(struct line *line, char *text)
{
	size_t len = strlen(line->thing);
	char *end;

	if (!strncmp(text, line->thing, len) && !strncmp(text + len, ": ", 2))
		text += len + 2;
	line->text = text;
	if (line->level == FINDING_OK)
		return;
	end = strstr(text, "; ");
	line->remedy = end ? end + 2 : LAST_REMEDY;
	if (end)
		*end = '\0';
}

void findings_begin(struct findings *findings, FILE *out, bool json)
{
	*findings = (struct findings){
		.out = out,
		.json = json,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	if (json)
		fputs("{\n  \"findings\": [", out);
}

void findings_add(struct findings *findings, enum finding_level level,
		  const char *check, const char *thing, const char *format, ...)
{
	struct line line = { .level = level, .check = check, .thing = thing };
	char text[2 * ERROR_TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	split_text(&line, text);

	pthread_mutex_lock(&findings->lock);
	if (!findings->ended) {
		if (findings->json)
			print_json(findings, &line);
		else
			print_text(findings->out, &line);
		fflush(findings->out);
		findings->count[level]++;
	}
	pthread_mutex_unlock(&findings->lock);
}

void findings_end(struct findings *findings)
{
	u32 nr_failures, nr_warnings;

	pthread_mutex_lock(&findings->lock);
	findings->ended = true;
	pthread_mutex_unlock(&findings->lock);

	nr_failures = findings->count[FINDING_FAILURE];
	nr_warnings = findings->count[FINDING_WARNING];
	if (findings->json)
		fprintf(findings->out,
			"\n  ],\n  \"failures\": %u,\n  \"warnings\": %u,\n  \"healthy\": %s\n}\n",
			nr_failures, nr_warnings,
			nr_failures ? "false" : "true");
	else
		fprintf(findings->out, "\n%u failure%s, %u warning%s.\n",
			nr_failures, nr_failures == 1 ? "" : "s", nr_warnings,
			nr_warnings == 1 ? "" : "s");
	fflush(findings->out);
}
