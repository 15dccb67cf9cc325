/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a tool prints: findings as they come, then totals and the verdict. As
 * text, or as one JSON object that is complete whatever went wrong.
 */
#ifndef USER_CHECK_REPORT_H
#define USER_CHECK_REPORT_H

#include <stdio.h>

#include "user/meta/audit.h"

struct report {
	FILE *out;
	bool json;
	bool has_totals;
	u64 nr_faults; /* that remain */
	u64 nr_repaired;
};

void report_begin(struct report *report, FILE *out, bool json);

/* Before the first total. */
void report_finding(struct report *report, const struct finding *finding);
void report_total(struct report *report, const char *key, u64 value);

/* @failure is NULL, or says why the tool could not go on. Only JSON shows it. */
void report_end(struct report *report, const char *failure);

/* A member of a JSON object. Returns false if bytes had to be replaced. */
bool report_put_string(FILE *out, const char *key, const char *text);

#endif
