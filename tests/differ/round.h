/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A round starts in an empty directory on each side and depends only on its
 * seed, so a difference late in a long run is quickly repeated.
 */
#ifndef DIFFER_ROUND_H
#define DIFFER_ROUND_H

#include "tests/differ/base.h"

#define ROUND_OPERATIONS 1000

/* Turns off an operation or a class, and returns whether there is one. */
bool ops_turn_off(const char *name);
/* With how often each has run and succeeded, and the subject's time for it. */
void ops_print(void);

/*
 * Runs @count operations, numbered from @first, and compares the trees. They are
 * then removed, unless they differ or @keep is set. Returns whether all agreed.
 */
bool round_run(uint64_t seed, long first, long count, bool keep);
/* Compares the trees that a round has kept. */
bool round_compare(uint64_t seed);

#endif
