/* SPDX-License-Identifier: GPL-2.0 */
/* Seeded choices, which favour the boundaries of pages, frames and chunks. */
#ifndef DIFFER_DRAW_H
#define DIFFER_DRAW_H

#include "tests/differ/base.h"

#define DRAW_FROM(array) ((array)[draw(COUNT(array))])

/* Offsets gather around these: 0, 4 GiB, and half of ext4's largest file. */
#define ANCHORS 3
extern const off_t anchors[ANCHORS];

/* Nearly all data lies this close to an anchor. */
#define REACH_BELOW (3 * CHUNK)
#define REACH_ABOVE (9 * CHUNK)

void draw_init(void);
void draw_seed(uint64_t seed);

/* A number below @limit. */
long draw(long limit);
bool one_in(long n);

off_t draw_offset(off_t file_size);
/* At most IO_MAX, and seldom 0. */
size_t draw_length(void);
/* IO_MAX bytes without a zero, at any alignment. */
const char *draw_bytes(void);
/* Room for IO_MAX bytes, at any alignment. The first @len are overwritten. */
char *draw_buffer(size_t len);
/* One of a few, so that they meet. */
const char *draw_name(void);
/* @len letters, up to PATH_MAX. */
const char *letters(size_t len);

#endif
