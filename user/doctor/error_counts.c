// SPDX-License-Identifier: GPL-2.0
/*
 * The adapters' error counters. They count from the driver's start, so only one that
 * rises during the examination says anything of the present.
 */
#include <glob.h>

#include "user/doctor/exam.h"
#include "user/util/file.h"

#define DEVICES "/sys/class/infiniband/"

/* Each driver names its own, so they are known by these parts. */
static const char *const error_words[] = {
	"_err",		 "error",   "discard",	  "drop",
	"downed",	 "timeout", "out_of_seq", "out_of_buf",
	"duplicate_req", "retrans", "rnr",
};

static bool counts_errors(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(error_words); i++)
		if (strcasestr(name, error_words[i]))
			return true;
	return false;
}

static bool read_count(const char *path, u64 *value)
{
	char *text, *end;
	bool is_number;
	size_t len;

	if (file_read(path, 4096, &text, &len))
		return false;
	*value = strtoull(text, &end, 10);
	is_number = end != text;
	free(text);
	return is_number;
}

void mark_error_counts(struct exam *exam)
{
	glob_t found;

	if (!exam->needs_rdma ||
	    glob(DEVICES "*/ports/*/*counters/*", 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];
		struct error_count count;

		exam_progress(exam);
		if (!counts_errors(basename(path)) ||
		    !read_count(path, &count.value))
			continue;
		count.path = strdup(path);
		if (count.path && vector_push(&exam->error_counts, &count))
			free(count.path);
	}
	globfree(&found);
}

struct port_name {
	char text[96];
};

static struct port_name port_of(const struct error_count *count)
{
	char device[64] = "", number[16] = "";
	struct port_name name = {};

	if (sscanf(count->path, DEVICES "%63[^/]/ports/%15[^/]", device,
		   number) == 2)
		snprintf(name.text, sizeof(name.text), "%s/%s", device, number);
	return name;
}

static void append(struct error *list, const char *name, const char *sign,
		   u64 value)
{
	error_set(list, 0, "%s%s%s %s%llu", list->text, *list->text ? ", " : "",
		  name, sign, value);
}

/* Reports the port of the counter @first, and returns the next port's first. */
static size_t examine_port(struct exam *exam, size_t first)
{
	const struct error_count *counts = exam->error_counts.at;
	struct port_name port = port_of(&counts[first]);
	struct error old = {}, risen = {};
	size_t i;

	for (i = first; i < exam->error_counts.nr &&
			!strcmp(port_of(&counts[i]).text, port.text);
	     i++) {
		const char *name = basename(counts[i].path);
		u64 now;

		exam_progress(exam);
		if (counts[i].value)
			append(&old, name, "", counts[i].value);
		if (read_count(counts[i].path, &now) && now > counts[i].value)
			append(&risen, name, "+", now - counts[i].value);
	}
	if (*old.text)
		exam_ok(exam, "errors", port.text, "counted earlier: %s",
			old.text);
	if (*risen.text)
		exam_warn(
			exam, "errors", port.text,
			"rose during these checks: %s; if no failure explains that, check the cable, and the switch's counters and flow control",
			risen.text);
	else if (!*old.text)
		exam_ok(exam, "errors", port.text, "none counted");
	return i;
}

void examine_error_counts(struct exam *exam)
{
	for (size_t i = 0; i < exam->error_counts.nr;)
		i = examine_port(exam, i);
	vector_for_each(count, &exam->error_counts)
		free(count->path);
	free(exam->error_counts.at);
}
