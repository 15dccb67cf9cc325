// SPDX-License-Identifier: GPL-2.0
/* When a disk counts as full. */
#include "user/doctor/exam.h"

/* Writes are refused a few MiB before the last byte. */
#define FULL_BELOW (8ULL << 20)
#define LOW_BELOW_PERCENT 5

struct size_text {
	char text[24];
};

static struct size_text size_text(u64 bytes)
{
	const char *unit = "KMGTPE";
	double size = bytes / 1024.0;
	struct size_text out;

	for (; size >= 1000; unit++)
		size /= 1024;
	snprintf(out.text, sizeof(out.text), "%.1f %ciB", size, *unit);
	return out;
}

void examine_space(struct exam *exam, const char *thing, u64 free_bytes,
		   u64 total_bytes, const char *remedy)
{
	struct size_text left = size_text(free_bytes);
	struct size_text total = size_text(total_bytes);

	if (free_bytes < FULL_BELOW)
		exam_fail(exam, "space", thing,
			  "the disk is full, with %s of %s free; %s", left.text,
			  total.text, remedy);
	else if (free_bytes < total_bytes / 100 * LOW_BELOW_PERCENT)
		exam_warn(exam, "space", thing,
			  "the disk is nearly full, with %s of %s free; %s",
			  left.text, total.text, remedy);
	else
		exam_ok(exam, "space", thing, "%s of %s free", left.text,
			total.text);
}
