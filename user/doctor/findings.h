/* SPDX-License-Identifier: GPL-2.0 */
/* What the doctor finds, printed as it comes: as text, or as one JSON object. */
#ifndef USER_DOCTOR_FINDINGS_H
#define USER_DOCTOR_FINDINGS_H

#include <pthread.h>
#include <stdio.h>

#include "proto/base.h"

enum finding_level {
	FINDING_OK,
	FINDING_WARNING,
	FINDING_FAILURE, /* the cluster cannot be used in full */
	FINDING_NR_LEVELS,
};

/* Any thread may call anything here. */
struct findings {
	FILE *out;
	bool json;
	pthread_mutex_t lock;
	bool ended;
	u32 count[FINDING_NR_LEVELS];
};

void findings_begin(struct findings *findings, FILE *out, bool json);

/*
 * The text is as in a struct error: the cause, a semicolon and the remedy, which
 * only FINDING_OK goes without. "@thing: " before it is dropped.
 */
__attribute__((format(printf, 5, 6))) void
findings_add(struct findings *findings, enum finding_level level,
	     const char *check, const char *thing, const char *format, ...);

/* Gives the verdict. Later findings are dropped. */
void findings_end(struct findings *findings);

#endif
