/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a step saw. The reference goes first and its observations are kept; each
 * of the subject's is then compared with the one in the same place.
 * Every @what must outlive the step.
 */
#ifndef DIFFER_RECORD_H
#define DIFFER_RECORD_H

#include "tests/differ/base.h"

#define STEPS_MAX 4096

struct totals {
	long observations;
	long bytes;
};

extern struct totals compared;

void record_begin_round(void);
/* @inode and @other_inode, of the reference, say whose history it is part of. */
void record_begin_step(long number, ino_t inode, ino_t other_inode);
/* Returns whether the sides agreed. If not, it prints how they differ. */
bool record_end_step(void);
/* Whether no call of this step has failed on the reference. */
bool step_succeeded(void);

/* These two add to the step's line in the history. */
void describe(const char *format, ...) __attribute__((format(printf, 1, 2)));
void describe_path(const char *path);
/* The step has turned out to concern this file of the reference. */
void concerns(ino_t inode);

void observe(const char *what, long value);
/* Holds the place of an observation in which the subject may see anything. */
void observe_nothing(void);
/* @position only serves to say where they differ. */
void observe_bytes(const char *what, const void *bytes, size_t len,
		   off_t position);
/* Observes a system call's result or errno, and returns whether it succeeded. */
bool observe_call(const char *what, long result);
/* Something that must hold on each side by itself. */
void require(const char *what, bool holds);

#endif
