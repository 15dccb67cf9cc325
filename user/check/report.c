// SPDX-License-Identifier: GPL-2.0
/*
 * The JSON is written by hand: it must not be held in memory, and json-c passes
 * on bytes that are not UTF-8.
 */
#include "user/check/report.h"

#include "user/util/progress.h"
#include "user/util/utf8.h"

bool report_put_string(FILE *out, const char *key, const char *text)
{
	bool exact = true;

	fprintf(out, "\"%s\": \"", key);
	for (const u8 *next = (const u8 *)text; *next;) {
		const u8 *at = next;
		u32 code = utf8_take(&next);

		exact &= code != NOT_UTF8;
		if (code == NOT_UTF8)
			fputs("\\ufffd", out);
		else if (utf8_is_control(code))
			fprintf(out, "\\u%04x", code);
		else if (code == '"' || code == '\\')
			fprintf(out, "\\%c", code);
		else
			fwrite(at, next - at, 1, out);
	}
	putc('"', out);
	return exact;
}

static void put_json_path(FILE *out, const char *path)
{
	fputs(", ", out);
	if (report_put_string(out, "path", path))
		return;
	fputs(", \"path_hex\": \"", out);
	while (*path)
		fprintf(out, "%02x", (u8)*path++);
	putc('"', out);
}

static void put_json_finding(FILE *out, const struct finding *finding)
{
	fprintf(out, "\n    { \"kind\": \"%s\"", finding->kind);
	if (finding->path)
		put_json_path(out, finding->path);
	if (finding->ino)
		fprintf(out, ", \"inode\": %llu", finding->ino);
	if (finding->server) {
		fputs(", ", out);
		report_put_string(out, "server", addr_str(finding->server));
	}
	for (size_t i = 0; i < finding->nr_ranges; i++)
		fprintf(out, ", %s[%llu, %llu]", i ? "" : "\"ranges\": [",
			finding->ranges[i].start, finding->ranges[i].end);
	fputs(finding->nr_ranges ? "], " : ", ", out);
	report_put_string(out, "text", finding->text);
	fprintf(out, ", \"repaired\": %s }",
		finding->repaired ? "true" : "false");
}

static void put_text_finding(FILE *out, const struct finding *finding)
{
	fprintf(out, "%s%s: ", finding->repaired ? "repaired " : "",
		finding->kind);
	if (finding->path) {
		utf8_put_escaped(out, finding->path);
		fputs(", ", out);
	}
	if (finding->ino) {
		fprintf(out, "inode %llu", finding->ino);
		if (finding->server)
			fprintf(out, ", on %s", addr_str(finding->server));
		for (size_t i = 0; i < finding->nr_ranges; i++)
			fprintf(out, "%s %llu-%llu", i ? "" : ", bytes",
				finding->ranges[i].start,
				finding->ranges[i].end - 1);
		fputs(": ", out);
	}
	utf8_put_escaped(out, finding->text);
	putc('\n', out);
}

void report_begin(struct report *report, FILE *out, bool json)
{
	*report = (struct report){ .out = out, .json = json };
}

static void open_findings(struct report *report)
{
	fputs("{\n  \"findings\": [", report->out);
}

void report_finding(struct report *report, const struct finding *finding)
{
	progress_hide();
	if (!report->json) {
		put_text_finding(report->out, finding);
	} else {
		if (report->nr_faults + report->nr_repaired)
			putc(',', report->out);
		else
			open_findings(report);
		put_json_finding(report->out, finding);
	}
	report->nr_faults += !finding->repaired;
	report->nr_repaired += finding->repaired;
}

static void close_findings(struct report *report)
{
	if (report->nr_faults + report->nr_repaired)
		fputs("\n  ", report->out);
	else
		open_findings(report);
	fputs("],\n", report->out);
}

void report_total(struct report *report, const char *key, u64 value)
{
	if (report->json && !report->has_totals)
		close_findings(report);
	report->has_totals = true;
	fprintf(report->out,
		report->json ? "  \"%s\": %llu,\n" : "%-16s %15llu\n", key,
		value);
}

void report_end(struct report *report, const char *failure)
{
	if (!report->json)
		return;
	report_total(report, "repaired", report->nr_repaired);
	report_total(report, "faults", report->nr_faults);
	if (failure) {
		fputs("  ", report->out);
		report_put_string(report->out, "error", failure);
		fputs(",\n", report->out);
	}
	fprintf(report->out, "  \"clean\": %s\n}\n",
		failure || report->nr_faults ? "false" : "true");
}
