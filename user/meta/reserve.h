/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Spare room in the metadata file. Even a deletion needs new pages, so the file
 * is kept longer than its contents, and when the disk is full that room goes to
 * the changes that can free the disk.
 *
 * Only the store's one writer may call these.
 */
#ifndef USER_META_RESERVE_H
#define USER_META_RESERVE_H

#include "proto/base.h"

struct reserve {
	int fd; /* the caller's */
	u32 page_size;
	u64 file_size; /* at least */
};

/* Makes the reserve whole for contents of @used bytes, if the disk has room. */
int reserve_fill(struct reserve *reserve, u64 used);

/* Whether a commit of @growth bytes may draw on a reserve that is not whole. */
bool reserve_admits(const struct reserve *reserve, u64 used, s64 growth);

#endif
